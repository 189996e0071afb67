"""Bring each column to mean 0 and variance 1, by a shift and scale measured once from the data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.inputs.arrays import BLOCK_ROWS, FLOAT32, FLOAT64, Array, Data, Names, as_floats
from tinynet.inputs.tables import as_numbers, column_names
from tinynet.model.checks import as_batch, as_gradient


class Standardize(Layer):
    """A fixed shift and scale for each column. Put it first, and the model takes raw data.

    It computes in float64, as float32 cannot tell 1,700,000,000 from 1,700,000,050.
    """

    def __init__(self, mean: Data, scale: Data) -> None:
        names = _labels(mean) or _labels(scale)
        self.mean = _one_per_column(mean, "mean", names)
        self.scale = _one_per_column(scale, "scale", names)
        if self.mean.ndim != 1 or self.scale.shape != self.mean.shape or (self.scale <= 0).any():
            raise ValueError("mean and scale must have one entry per column, with scale above 0")
        self.input_names = names

    @classmethod
    def from_data(cls, x: Data) -> Self:
        """From the mean and standard deviation of each column. A constant column becomes 0."""
        layer = cls(*mean_and_spread(x))
        layer.input_names = column_names(x)
        return layer

    def forward(self, x: Data) -> tuple[Array, Array]:
        """y = (x − mean) / scale"""
        dtype = self._dtype or (
            FLOAT32 if type(x) is np.ndarray and x.dtype == FLOAT32 else FLOAT64
        )
        x = as_batch(x, self, self.mean)
        y = ((x - self.mean) / self.scale).astype(dtype, copy=False)  # (rows, features)
        return y, y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx = grad / scale, whatever the input and the output."""
        grad = as_gradient(grad, self, y)
        return (grad / self.scale).astype(grad.dtype, copy=False)

    def inverse(self) -> Standardize:
        """The layer that undoes this one: x = y · scale + mean = (y + mean / scale) · scale."""
        layer = Standardize(-self.mean / self.scale, 1 / self.scale)
        layer.input_names, layer.output_names = self.output_names, self.input_names
        return layer


def mean_and_spread(x: Data) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, with a deviation of 1 for a constant column."""
    table, names = as_numbers(x, "x"), column_names(x)
    if not table.size:
        raise ValueError(f"x has shape {table.shape}, but at least one row is expected")
    table = table.reshape(-1, 1) if table.ndim < 2 else table

    def less(centre: Array) -> Iterator[Array]:
        for start in range(0, len(table), BLOCK_ROWS):
            yield as_floats(table[start : start + BLOCK_ROWS], FLOAT64, "x", names, start) - centre

    # Measured from the first row, a constant column is exactly zero.
    first = as_floats(table[:1], FLOAT64, "x", names)[0]
    mean = first + sum(rows.sum(axis=0) for rows in less(first)) / len(table)
    reach = np.max([np.abs(rows).max(axis=0) for rows in less(mean)], axis=0)
    constant = reach <= 4 * np.spacing(np.abs(mean))  # it varies only by rounding error
    reach[constant] = 1
    squares = sum(((rows / reach) ** 2).sum(axis=0) for rows in less(mean))
    return mean, np.where(constant, 1.0, reach * np.sqrt(squares / len(table)))


def _labels(values: Data) -> Names:
    """The keys of a dict or of a Series, such as frame.mean(), or a one-row frame's columns."""
    if isinstance(values, Mapping) or not hasattr(values, "keys"):
        return column_names(values)
    keys = list(values.keys())
    return None if keys == list(range(len(keys))) else tuple(map(str, keys))


def _one_per_column(values: Data, what: str, names: Names) -> Array:
    numbers = as_numbers(values, what, names)
    if hasattr(values, "keys") and len(numbers) == 1:
        numbers = numbers.ravel()
    return np.array(as_floats(numbers, FLOAT64, what))
