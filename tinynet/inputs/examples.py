"""A checked data set, and the batches that it is served in."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tinynet.inputs.arrays import Array, DType, Names

Batch: TypeAlias = tuple[Array, Array, Array | None]  # x, its target, and (rows, 1) weights


@dataclass
class Examples:
    x: Array  # as it was given, so that a large or memory-mapped array is never copied whole
    x_dtype: DType  # what each batch of x is converted to
    target: Any  # gives an array when indexed by rows
    outputs: int  # the model's output width
    weights: Array | None = None  # (rows, 1), with a mean of 1
    names: Names = None  # of x's columns
    target_names: Names = None

    @property
    def rows(self) -> int:
        return len(self.x)

    def take(self, rows: slice | Array = slice(None)) -> Batch:
        """Some rows, or all of them, ready for the model and the loss."""
        x = _take(self.x, rows).astype(self.x_dtype, order="C", copy=False)
        weights = None if self.weights is None else _take(self.weights, rows)
        return x, _take(self.target, rows), weights

    def in_order(self, batch_size: int) -> Iterator[Batch]:
        for start in range(0, self.rows, batch_size):
            yield self.take(slice(start, start + batch_size))

    def shuffled(self, batch_size: int, rng: "np.random.Generator") -> Iterator[Batch]:
        """One epoch of batches."""
        order = rng.permutation(self.rows)
        # Gathering costs a few NumPy calls, so small batches are gathered many at a time.
        span = batch_size * max(1, 32_768 // (batch_size * (self.x.shape[1] + self.outputs)))
        for start in range(0, self.rows, span):
            x, target, weights = self.take(order[start : start + span])
            for first in range(0, len(x), batch_size):
                rows = slice(first, first + batch_size)
                yield x[rows], target[rows], None if weights is None else weights[rows]


def _take(array: Any, rows: slice | Array) -> Array:
    if isinstance(rows, np.ndarray) and isinstance(array, np.ndarray) and array.flags.c_contiguous:
        return array.take(rows, 0)  # many times faster on narrow rows, but would copy other layouts
    taken: Array = array[rows]
    return taken
