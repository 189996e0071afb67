"""L-BFGS (Nocedal, 1980): learn the loss's curvature from how its gradient has been changing.

Newton's step is −H @ gradient, where H is the inverse of the matrix of second derivatives. A step s
that changed the gradient by y tells us one thing about it: H @ y = s. Scale the pair so that
s · y = 1. Then the BFGS update makes that true, and keeps H symmetric and the step downhill:

    H ← (I − s yᵀ) H (I − y sᵀ) + s sᵀ

H is never formed. Start from gamma · I, and stack the last pairs as the rows of S and Y.
Multiplied out, the updates come to this (Byrd, Nocedal and Schnabel, 1994):

    H = gamma · (I − Sᵀ R⁻ᵀ Y) (I − Yᵀ R⁻¹ S) + Sᵀ R⁻ᵀ R⁻¹ S

where R[i, j] = s_i · y_j if pair i is no newer than pair j, and otherwise 0. That takes a few
products of a matrix and a vector, with no loop over the pairs, so hundreds can be kept.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer, Parameter
from tinynet.inputs.arrays import Array
from tinynet.inputs.examples import Examples
from tinynet.inputs.settings import count
from tinynet.optimizers.full_batch import FullBatchOptimizer, Point, TrainingLoss
from tinynet.optimizers.line_search import line_search, shrink_search
from tinynet.optimizers.objective import Objective


class LBFGS(FullBatchOptimizer):
    """For any model and loss, on all the rows at once. It needs no learning rate.

    `memory` is the number of pairs kept: by default 500 for a small model, and fewer for a large.
    It has converged when no step lowers the loss, or no entry of the gradient exceeds `tol`.
    """

    def __init__(
        self,
        parameters: Iterable[Parameter],
        *,
        memory: int | None = None,
        weight_decay: float | Iterable[float] = 0.0,
        tol: float = 0.0,
    ) -> None:
        super().__init__(parameters, weight_decay=weight_decay, tol=tol)
        size = sum(parameter.value.size for parameter in self.parameters)
        if memory is None:
            memory = max(10, min(500, 4 * size, 500_000 // size))  # so that S and Y stay in cache
        self.memory = count(memory, "memory")
        self.moves = np.zeros((self.memory, size))  # S; a new pair overwrites the oldest
        self.changes = np.zeros((self.memory, size))  # Y
        self.r_inverse = np.zeros((self.memory, self.memory))
        self.gamma = 1.0
        self.pairs = 0  # how many have been learned, overwritten ones included
        self.last_loss = 0.0  # where the last step ended
        self.evaluations = 0  # of the loss, by the line search

    def iterations(
        self, model: Layer, loss: TrainingLoss, data: Examples, **options: Any
    ) -> Iterator[float]:
        objective = Objective(self, model, loss, data, options)
        self._check_not_random(model, objective.x)
        return self._descend(objective.measure, lambda here: self._improve(objective, here))

    def _improve(self, objective: Objective, here: Point) -> Point | None:
        def attempt(weights: Array, ceiling: float) -> Point | float:
            self.evaluations += 1
            return objective.attempt(weights, ceiling)

        noise = self._noise(here.loss)
        lower = None
        # If the loss has jumped, the weights or data were changed, and the pairs are out of date.
        if self.pairs and math.isclose(here.loss, self.last_loss, rel_tol=0.1):
            lower = line_search(attempt, here, -self._times_h(here.gradient), noise)
        if lower is None:  # start afresh: straight downhill, by a length of 1 whatever the scale
            self.pairs = 0
            lower = line_search(attempt, here, -here.gradient / length(here.gradient), noise)
        lower = lower or shrink_search(attempt, here, noise)
        if lower is not None:
            self._learn(lower.weights - here.weights, lower.gradient - here.gradient)
            self.last_loss = lower.loss
            objective.accept(lower)
        return lower

    def _times_h(self, gradient: Array) -> Array:
        """H @ gradient, by the formula above, read from right to left."""
        kept = min(self.pairs, self.memory)
        s, y, r_inverse = self.moves[:kept], self.changes[:kept], self.r_inverse[:kept, :kept]
        a = r_inverse.dot(s.dot(gradient))  # (kept,)
        b = self.gamma * (gradient - a.dot(y))  # (size,)
        return b + (a - y.dot(b)).dot(r_inverse).dot(s)

    def _learn(self, move: Array, change: Array) -> None:
        """Keep this pair. R gains a column c = S @ y, so R⁻¹ gains the column −R⁻¹ @ c."""
        curvature = move.dot(change)
        if not curvature > 1e-10 * length(move) * length(change):
            return  # the loss does not curve upward here, and H must stay positive definite
        s, y = move / math.sqrt(curvature), change / math.sqrt(curvature)
        row, kept = self.pairs % self.memory, min(self.pairs + 1, self.memory)
        r_inverse = self.r_inverse[:kept, :kept]
        self.moves[row], self.changes[row] = s, y
        r_inverse[row, :] = r_inverse[:, row] = 0  # which drops the oldest pair, as R is triangular
        r_inverse[:, row] = -r_inverse.dot(self.moves[:kept].dot(y))
        r_inverse[row, row] = 1
        # gamma sets the step size in the directions that no pair covers. With a long memory those
        # are the flat ones, so it is larger than the usual s · y / y · y, which suits steep ones.
        self.gamma = length(s) / length(y)
        self.pairs += 1


def length(vector: Array) -> float:
    return math.sqrt(vector.dot(vector))
