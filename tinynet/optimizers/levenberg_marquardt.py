"""Levenberg-Marquardt: solve a linear least-squares problem at every step.

List the N residuals, prediction − target, as r, and their slopes with respect to the weights as J,
of shape (N, weights). For a short step, r becomes r + J @ step. The loss r · r / N is then a
parabola, with

    gradient = 2/N · Jᵀ @ r        curvature = 2/N · Jᵀ @ J

Add ½ · damping · |step|², to keep the step short enough for that to hold. The lowest point is

    step = −(curvature + damping · I)⁻¹ @ gradient

But a network's valleys bend, and the residuals after a long step are not r + J @ step. So measure
them, and solve again for what is left over, with the same J and the same matrix:

    step ← step − (curvature + damping · I)⁻¹ @ (2/N · Jᵀ @ r(weights + step) + damping · step)

From step = 0, this gives the first formula. Its second round is the geodesic acceleration of
Transtrum and Sethna (2012), and later ones follow the bend further. Each costs a few passes, far
less than a new Jᵀ @ J.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer, Parameter
from tinynet.backprop.losses import MSE
from tinynet.inputs.arrays import Array
from tinynet.inputs.examples import Examples
from tinynet.model.built_ins import built_in
from tinynet.optimizers.cholesky import solver
from tinynet.optimizers.full_batch import FullBatchOptimizer, Point, TrainingLoss
from tinynet.optimizers.least_squares import LeastSquares

MOST_WEIGHTS = 5_000  # the curvature then takes 200 MB, and solving with it three times as much
MOST_ROUNDS = 6
LEAST_DAMPING = 1e-30  # as a fraction of the mean curvature


class LevenbergMarquardt(FullBatchOptimizer):
    """For MSE and the parameters of Dense layers, up to 5,000 weights. It needs no learning rate.

    It has converged when no step lowers the loss, or no entry of the gradient exceeds `tol`.
    """

    def __init__(
        self,
        parameters: Iterable[Parameter],
        *,
        weight_decay: float | Iterable[float] = 0.0,
        tol: float = 0.0,
    ) -> None:
        super().__init__(parameters, weight_decay=weight_decay, tol=tol)
        size = sum(parameter.value.size for parameter in self.parameters)
        if size > MOST_WEIGHTS:
            raise ValueError(
                f"parameters hold {size:,} numbers, but LevenbergMarquardt trains {MOST_WEIGHTS:,} "
                "at most, as its memory grows with their square: use LBFGS, or a smaller model"
            )
        self.damping = 0.0  # until the first iteration chooses one

    def iterations(
        self, model: Layer, loss: TrainingLoss, data: Examples, **options: Any
    ) -> Iterator[float]:
        if built_in(loss.loss) is not MSE:
            raise ValueError(
                f"loss is {type(loss.loss).__name__}, but LevenbergMarquardt minimises the "
                "built-in MSE alone: use LBFGS"
            )
        self._check_not_random(model, data.take(slice(32))[0])
        problem = LeastSquares(self, model, data)
        return self._descend(problem.measure, lambda here: self._improve(problem, here))

    def _improve(self, problem: LeastSquares, here: Point) -> Point | None:
        curvature = problem.curvature()
        mean = float(curvature.diagonal().mean())
        least = LEAST_DAMPING * mean
        noise = self._noise(here.loss)
        # Too much damping hides the flat directions, so try again from the least before giving up.
        for damping in (max(self.damping or mean, least), least):
            growth = 2.0
            while 0 < damping < math.inf:
                there, promised = follow_valley(problem, here, curvature, damping)
                fall = here.loss - there.loss
                if fall > noise:
                    # Nielsen's (1999) rule: the nearer the fall is to `promised`, the less damping.
                    kept = fall / max(promised, fall)
                    self.damping = damping * max(1 / 3, 1 - (2 * kept - 1) ** 3)
                    return there
                if promised <= noise:
                    break  # more damping would only promise less
                damping, growth = damping * growth, min(2 * growth, 10)
        return None


def follow_valley(
    problem: LeastSquares, here: Point, curvature: Array, damping: float
) -> tuple[Point, float]:
    """Where the rounds lead with this damping, and the fall in loss that the parabola predicts."""
    damped = curvature.copy()
    np.fill_diagonal(damped, damped.diagonal() + damping)
    try:
        solve = solver(damped)
    except np.linalg.LinAlgError:  # the damping is too small to outweigh rounding error
        return here, math.inf
    step = -solve(here.gradient)
    promised = float(step.dot(damping * step - here.gradient)) / 2
    there = problem.attempt(here.weights, here.weights + step)
    for _ in range(MOST_ROUNDS - 1):
        step -= solve(there.gradient + damping * step)
        further = problem.attempt(here.weights, here.weights + step)
        if not further.loss < there.loss:
            break
        there = further
    return there, promised
