"""The sums that Levenberg-Marquardt needs, taken a block of rows at a time.

Dense.backward adds up the rows' gradients: dL/dW[i, j] = Σ_n x[n, i] · grad[n, j]. Leave out the
sum, and start the backward pass with a grad of 1 in output k and 0 elsewhere. If every layer treats
each row alone, the terms are then the entries of J:

    dy[n, k]/dW[i, j] = x[n, i] · grad[n, j]        dy[n, k]/db[j] = grad[n, j]

A row of weight w counts w times in each sum, as if its residuals and slopes were multiplied by √w.
"""

from __future__ import annotations

import math

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer, Parameter
from tinynet.inputs.arrays import BLOCK_ROWS, Array, NotFiniteError
from tinynet.inputs.examples import Examples
from tinynet.model.built_ins import built_in
from tinynet.model.tracing import Trace, trace
from tinynet.optimizers.full_batch import (
    FullBatchOptimizer,
    Point,
    read_values,
    write_values,
)
from tinynet.optimizers.probing import first_to_differ, forward_output


class LeastSquares:
    """A model and its data, refused unless J can be found as above."""

    def __init__(self, optimizer: FullBatchOptimizer, model: Layer, data: Examples) -> None:
        self.optimizer, self.model, self.data = optimizer, model, data
        self.parameters = optimizer.parameters
        self.entries = data.rows * data.outputs  # N
        traces = trace(model)
        self.positions = [_owner(parameter, traces).position for parameter in self.parameters]
        if mixer := first_to_differ(model, data.take(slice(32))[0], _forward_row_by_row):
            raise ValueError(
                f"{mixer} mixes the rows of a batch, but LevenbergMarquardt needs each row's own "
                "slopes: use LBFGS"
            )

    def measure(self) -> Point:
        """The point where the model is now."""
        # Trace it afresh for each iteration, as on_epoch may have changed a layer's settings.
        traces = {one.position: one for one in trace(self.model)}
        self.twin, self.owners = traces[""].twin, [traces[at] for at in self.positions]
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
                factors = self._factors(x, weighted)  # backprop from r gives Jᵀ @ r, with no J made
                total += np.concatenate([seen.T.dot(grad).ravel() for seen, grad in factors])
        except (NotFiniteError, FloatingPointError, OverflowError):
            squares = math.inf
        pull = self.optimizer.decay_per_weight() * weights  # the penalty's gradient
        loss = squares / self.entries + float(pull.dot(weights)) / 2
        return Point(weights, loss, total * (2 / self.entries) + pull)

    def curvature(self) -> Array:
        """2/N · Jᵀ @ J where the model is now, plus the penalty's curvature."""
        size = sum(parameter.value.size for parameter in self.parameters)
        total = np.zeros((size, size))
        for x, _, row_weights in self.data.in_order(BLOCK_ROWS):
            root = 1.0 if row_weights is None else np.sqrt(row_weights, dtype=np.float64)
            room = np.empty((size, len(x)))
            for output in range(self.data.outputs):
                grad = np.zeros((len(x), self.data.outputs))
                grad[:, output] = 1
                slopes, used = _nonzero_slopes(self._factors(x, grad * root), room)
                where = ... if used.all() else np.ix_(used, used)
                total[where] += slopes @ slopes.T  # NumPy sees the symmetry, and does half the work
        total *= 2 / self.entries
        np.fill_diagonal(total, total.diagonal() + self.optimizer.decay_per_weight())
        return total

    def _factors(self, x: Array, grad: Array) -> list[tuple[Array, Array]]:
        """Backpropagate `grad`, and give the x and grad that each parameter's layer saw.

        A bias is a weight whose x is always 1. They are float64 in any model, as solving would
        magnify float32's rounding of their sums.
        """
        y, cache = self.twin.forward(x.copy())  # afresh, as a backward may use up its cache
        self.twin.backward(grad.astype(y.dtype), cache)
        ones = np.ones((len(x), 1))
        return [
            (
                np.asarray(owner.x, np.float64) if parameter.value.ndim == 2 else ones,
                np.asarray(owner.grad_y, np.float64),
            )
            for parameter, owner in zip(self.parameters, self.owners)
        ]


def _nonzero_slopes(factors: list[tuple[Array, Array]], room: Array) -> tuple[Array, Array]:
    """Jᵀ for one output, written into `room`, and which of the weights it has a row for.

    The units that do not affect this output are left out. In the last layer that is all but one.
    """
    used, start = [], 0
    for x, grad in factors:
        x, grad = x.T.copy(), grad.T.copy()  # rows last, for speed
        units = grad.any(axis=1)
        grad = grad[units]
        part = room[start : start + len(x) * len(grad)].reshape(len(x), *grad.shape)
        np.multiply(x[:, None], grad, out=part)
        used.append(np.tile(units, len(x)))
        start += len(x) * len(grad)
    return room[:start], np.concatenate(used)


def _owner(parameter: Parameter, traces: list[Trace]) -> Trace:
    """The Dense layer that holds this parameter, with only built-in containers around it."""
    opened = (one for one in traces if not (built_in(one.layer) and one.layer._joined_layers))
    owner = next(one for one in opened if any(p is parameter for p in one.layer.parameters()))
    if built_in(owner.layer) is not Dense:
        raise ValueError(
            f"{owner.name} has parameters, but LevenbergMarquardt trains those of Dense layers in "
            "Sequential and Concat alone: use LBFGS"
        )
    return owner


def _forward_row_by_row(layer: Layer, x: Array) -> Array:
    return np.concatenate([forward_output(layer, row[None]) for row in x])
