"""The sums that Levenberg-Marquardt needs, taken a block of rows at a time.

Dense.backward adds up the rows' gradients: dL/dW[i, j] = Σ_n x[n, i] · grad[n, j]. Leave out the
sum, and start the backward pass from output k alone, and the terms are the entries of J:

    dy[n, k]/dW[i, j] = x[n, i] · grad[n, j]        dy[n, k]/db[j] = grad[n, j]

A row of weight w counts w times in each sum, as if its residuals and slopes were multiplied by √w.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.parameter import Parameter
from tinynet.data import Array, Examples, NotFiniteError
from tinynet.optimizers.full_batch import FullBatchOptimizer, Point, read_values, write_values
from tinynet.optimizers.watching import (
    Watched,
    backward_per_output,
    first_to_differ,
    forward_output,
    watch,
)
from tinynet.structure import built_in_class, locate

BLOCK_ROWS = 2_000


class LeastSquares:
    """A model and its data, refused unless J can be found as above."""

    def __init__(self, optimizer: FullBatchOptimizer, model: Layer, data: Examples) -> None:
        self.optimizer, self.model, self.data = optimizer, model, data
        self.parameters = optimizer.parameters
        self.entries = data.rows * data.outputs  # N
        self.twin, watched = watch(model, lambda layer: bool(layer.parameters()))
        self.owners = [_owner(parameter, watched, model) for parameter in self.parameters]
        if mixer := first_to_differ(model, data.take(slice(32))[0], _forward_row_by_row):
            raise ValueError(
                f"{mixer} mixes the rows of a batch, but LevenbergMarquardt needs each row's own "
                "slopes: use LBFGS"
            )

    def measure(self) -> Point:
        """The point where the model is now."""
        weights = read_values(self.parameters)
        return self.attempt(weights, weights)

    def attempt(self, start: Array, weights: Array) -> Point:
        """The point at `weights`, with a gradient made from its own r and the J at `start`."""
        write_values(self.parameters, weights)
        weights = read_values(self.parameters)  # as rounded, if the model is float32
        squares, total = 0.0, np.zeros(len(weights))
        try:
            for x, target, row_weights in self.data.in_order(BLOCK_ROWS):
                write_values(self.parameters, weights)
                residuals = np.subtract(forward_output(self.model, x), target, dtype=np.float64)
                weighted = residuals if row_weights is None else residuals * row_weights
                squares += float(np.vdot(weighted, residuals))
                write_values(self.parameters, start)
                for r, factors in zip(weighted.T, self._factors(x)):  # Jᵀ @ r, with no J made
                    parts = [seen.T.dot(grad * r[:, None]).ravel() for seen, grad in factors]
                    total += np.concatenate(parts)
        except (NotFiniteError, FloatingPointError, OverflowError):
            squares = math.inf
        pull = self.optimizer.decay_per_weight() * weights  # the penalty's gradient
        loss = squares / self.entries + float(pull.dot(weights)) / 2
        return Point(weights, loss, total * (2 / self.entries) + pull)

    def curvature(self) -> Array:
        """2/N · Jᵀ @ J where the model is now, plus the penalty's curvature."""
        sizes = [parameter.value.size for parameter in self.parameters]
        total = np.zeros((sum(sizes), sum(sizes)))
        for x, _, row_weights in self.data.in_order(BLOCK_ROWS):
            root = 1.0 if row_weights is None else np.sqrt(row_weights, dtype=np.float64)
            slopes = np.empty((len(total), len(x)))  # Jᵀ, for these rows and one output
            parts = np.split(slopes, np.cumsum(sizes[:-1], dtype=int))  # one for each parameter
            for factors in self._factors(x):
                for part, (seen, grad) in zip(parts, factors):
                    seen, grad = seen.T.copy(), (grad * root).T.copy()  # rows last, for speed
                    np.multiply(seen[:, None], grad, out=part.reshape(len(seen), *grad.shape))
                total += slopes @ slopes.T  # NumPy sees the symmetry, and does half the work
        total *= 2 / self.entries
        np.fill_diagonal(total, total.diagonal() + self.optimizer.decay_per_weight())
        return total

    def _factors(self, x: Array) -> Iterator[list[tuple[Array, Array]]]:
        """For each output, each parameter's x and grad. A bias is a weight whose x is always 1.

        They are float64 in any model, as solving would magnify float32's rounding of their sums.
        """
        ones = np.ones((len(x), 1))
        for _ in backward_per_output(self.twin, x):
            yield [
                (
                    np.asarray(owner.x, np.float64) if parameter.value.ndim == 2 else ones,
                    np.asarray(owner.grad, np.float64),
                )
                for parameter, owner in zip(self.parameters, self.owners)
            ]


def _owner(parameter: Parameter, watched: list[Watched], model: Layer) -> Watched:
    owner = next(one for one in watched if any(p is parameter for p in one.parameters()))
    if built_in_class(owner.layer) is not Dense:
        raise ValueError(
            f"{locate(owner.layer, model)} has parameters, but LevenbergMarquardt trains those of "
            "Dense layers in Sequential and Concat alone: use LBFGS"
        )
    return owner


def _forward_row_by_row(layer: Layer, x: Array) -> Array:
    return np.concatenate([forward_output(layer, row[None]) for row in x])
