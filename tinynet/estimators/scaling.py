"""The centre and unit of each column, which bring a table to the size that training needs."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from tinynet.inputs.arrays import BLOCK_ROWS, Array, DType


class Scale:
    """Turns a column into (column − centre) / unit. It changes nothing until it is updated."""

    def __init__(self, columns: int) -> None:
        self.centre, self.unit = np.zeros(columns), np.ones(columns)
        self.constant = np.zeros(columns, bool)
        self._weight = 0.0  # of all the rows so far, and these are over the same rows:
        self._mean, self._variance = np.zeros((2, columns))

    def update(self, table: Any, weights: Array | None) -> None:
        """Take in more rows. A unit or centre that is still about right is kept."""
        rows = table.shape[0]
        weights = np.ones(rows) if weights is None else weights
        size = rows if sparse.issparse(table) else BLOCK_ROWS
        for start in range(0, rows, size):
            self._add(table[start : start + size], weights[start : start + size])
        spread = np.sqrt(self._variance)
        if not np.isfinite(spread).all():
            raise ValueError("the data holds values too large to square, over 1e150: rescale it")
        level, rounding = np.abs(self._mean), np.finfo(table.dtype).eps
        self.constant = spread <= 4 * rounding * level
        spread = np.where(self.constant, level, spread)
        noise = 100 * rounding * spread.max()
        if level.max() <= noise:  # all were centred, as by PCA, whose last columns may be rounding
            self.constant |= spread <= noise
            spread[self.constant] = 0
        centre, unit = self._best(spread)
        unit = np.where(unit > 0, unit, self.unit)
        self.unit = np.where((self.unit / 2 < unit) & (unit < 2 * self.unit), self.unit, unit)
        self.centre = np.where(np.abs(centre - self.centre) <= unit / 2, self.centre, centre)

    def apply(self, table: Array, dtype: DType) -> Array:
        if not self.centre.any() and (self.unit == 1).all():
            return table.astype(dtype, copy=False)
        scaled = np.empty(table.shape, dtype)
        for start in range(0, len(table), BLOCK_ROWS):  # in float64, a block at a time
            rows = slice(start, start + BLOCK_ROWS)
            scaled[rows] = (table[rows] - self.centre) / self.unit
        return scaled

    def _best(self, spread: Array) -> tuple[Array, Array]:
        """The centre and unit that these rows call for."""
        return self._mean, spread

    def _add(self, block: Any, weights: Array) -> None:
        weight = weights.sum()
        shares = weights / weight
        if sparse.issparse(block):
            mean, variance = mean_variance_axis(block.astype(np.float64), 0, weights)
        else:
            offsets = np.subtract(block, block[0], dtype=np.float64)  # exact for a constant
            mean = shares.dot(offsets)
            offsets -= mean
            mean, variance = mean + block[0], shares.dot(offsets * offsets)
        self._weight += weight
        new, shift = weight / self._weight, mean - self._mean
        self._mean = self._mean + new * shift
        self._variance = (1 - new) * (self._variance + new * shift**2) + new * variance


class InputScale(Scale):
    _filled: Any = 0.0  # the share of each column's entries that are not 0

    def _add(self, block: Any, weights: Array) -> None:
        super()._add(block, weights)
        weight = weights.sum()
        new = weight / self._weight
        self._filled = (1 - new) * self._filled + new * (weights / weight @ (block != 0))

    def _best(self, spread: Array) -> tuple[Array, Array]:
        """A rare word or category has a tiny spread, which would make its few entries huge."""
        return self._mean, spread / np.sqrt(np.where(self._filled > 0, self._filled, 1))


class TargetScale(Scale):
    def as_last_layer(self) -> tuple[Array, Array]:
        """The gain and shift that take the last layer's output back to the user's units."""
        return self.unit, self.centre

    def loss_unit(self) -> float:
        """How many times larger the loss is in the user's units."""
        return float(self.unit.dot(self.unit)) / len(self.unit)


class RateScale(TargetScale):
    """For counts, which must stay positive and are predicted as exp(z)."""

    def _best(self, spread: Array) -> tuple[Array, Array]:
        return self.centre, self._mean

    def as_last_layer(self) -> tuple[Array, Array]:
        return np.ones_like(self.unit), np.log(self.unit)

    def loss_unit(self) -> float:
        return float(self.unit.mean())
