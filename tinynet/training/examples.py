"""A checked data set, and the batches that it is served in."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from tinynet.backprop.activations import Sigmoid
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.extended.multiclass import Softmax
from tinynet.support.arrays import (
    CHUNK_ROWS,
    FLOAT64,
    Array,
    Data,
    Names,
    as_floats,
    as_numbers,
    column_names,
)
from tinynet.support.entry import entry_of
from tinynet.support.kernels import take_rows
from tinynet.support.snapshots import Snapshot
from tinynet.support.structure import label
from tinynet.support.targets import check_distributions
from tinynet.training.shortcuts import chain

Batch: TypeAlias = tuple[Array, Array, Array | None]  # x, y and (rows, 1) weights


class Examples:
    """`x` and `y`, checked against a model and its loss. An array `x` is not copied.

    `like` is data that was checked earlier, whose columns these must match.
    """

    def __init__(
        self,
        model: Layer,
        loss: Loss,
        x: Data,
        y: Data,
        sample_weight: Data = None,
        like: "Examples | None" = None,
    ) -> None:
        entry = entry_of(model)
        self.x, self.dtype, names = entry.table(model, x, names=like.names if like else None)
        self.names: Names = names
        self.rows = len(self.x)
        if not self.rows:
            raise ValueError(f"x has shape {self.x.shape}, but at least one row is expected")
        if like and self.x.shape[1] != like.x.shape[1]:
            raise ValueError(
                f"x has shape {self.x.shape}, but (rows, {like.x.shape[1]}) is expected"
            )
        for start in range(0, self.rows, CHUNK_ROWS):
            first = entry.floats(self.x[start : start + CHUNK_ROWS], self.dtype, names, start)
        self._x_dtype = first.dtype
        self.outputs: int = like.outputs if like else _output_width(model, loss, self.x[:2])
        self._y_names: Names = like._y_names if like else column_names(y)
        if self._y_names:
            y = as_numbers(y, "y", self._y_names)
        self.y = loss.prepare_target(y, (self.rows, self.outputs), self.dtype)
        self.weights = None if sample_weight is None else self._row_weights(sample_weight)

    @classmethod
    def from_pair(
        cls, model: Layer, loss: Loss, pair: Any, what: str, like: "Examples | None"
    ) -> "Examples":
        """From an (x, y) pair, which errors call `what`."""
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(f"{what} must be an (x, y) pair, not {pair!r:.60}")
        try:
            return cls(model, loss, pair[0], pair[1], like=like)
        except ValueError as error:
            raise ValueError(f"in {what}, {error}") from error

    def take(self, rows: Any = slice(None)) -> Batch:
        """Some rows, or all of them, ready for the first layer."""
        x = take_rows(self.x, rows).astype(self._x_dtype, copy=False)
        weights = None if self.weights is None else take_rows(self.weights, rows)
        return x, take_rows(self.y, rows), weights

    def in_order(self) -> Iterable[Batch]:
        return (self.take(slice(i, i + CHUNK_ROWS)) for i in range(0, self.rows, CHUNK_ROWS))

    def shuffled(self, batch_size: int, rng: "np.random.Generator") -> Iterator[Batch]:
        """One epoch of batches."""
        order = rng.permutation(self.rows)
        # Gathering costs a few NumPy calls, so small batches are gathered many at a time.
        span = batch_size * max(1, 32_768 // (batch_size * (self.x.shape[1] + self.outputs)))
        for start in range(0, self.rows, span):
            x, y, weights = self.take(order[start : start + span])
            for first in range(0, len(x), batch_size):
                rows = slice(first, first + batch_size)
                yield x[rows], y[rows], None if weights is None else weights[rows]

    def _row_weights(self, sample_weight: Data) -> Array:
        """Weights that average 1, so that a plain mean over the rows is the weighted mean."""
        weights = as_numbers(sample_weight, "sample_weight")
        if weights.shape not in ((self.rows,), (self.rows, 1)):
            raise ValueError(
                f"sample_weight has shape {weights.shape}, but ({self.rows},) is expected: "
                "give one weight per row"
            )
        weights = as_floats(weights.reshape(-1, 1), FLOAT64, "sample_weight")
        if weights.min() < 0:
            raise ValueError(
                f"sample_weight holds {weights.min():g} at row {weights.argmin()}: "
                "weights must not be negative"
            )
        if not weights.any():
            raise ValueError("sample_weight is all zero: give some row a weight above zero")
        weights = weights / weights.max()  # so that the mean cannot overflow
        return np.asarray(weights / weights.mean(), self.dtype)


def _output_width(model: Layer, loss: Loss, sample: Array) -> int:
    """Try the model on a few rows, leaving no trace."""
    with Snapshot(model, parameters=False), np.errstate(all="ignore"):
        output, _ = model.forward(sample.copy())
    position, last = chain(model)[-1]
    if output.ndim != 2 or len(output) != len(sample):
        raise ValueError(
            f"{label(last, position)} gave shape {output.shape} for {len(sample)} rows, but "
            "(rows, outputs) is expected"
        )
    if output.shape[1] == 1 and isinstance(last, Softmax):
        raise ValueError(f"{label(last, position)} has one unit, so it is always 1: use Sigmoid")
    if loss._takes_classes and isinstance(last, Sigmoid):
        raise ValueError(f"the model ends in {label(last, position)}, but {loss!r} needs Softmax")
    check_distributions(loss, output)
    return int(output.shape[1])
