"""Standardise each column: subtract a centre (its mean), and divide by a unit (its deviation)."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from tinynet.inputs.arrays import Array


class Scale:
    """Turns a column into (column − centre) / unit. Until it has measured, it changes nothing."""

    def __init__(self, columns: int) -> None:
        self.centre, self.unit = np.zeros(columns), np.ones(columns)
        self.constant = np.zeros(columns, bool)
        self._moments = StandardScaler(with_mean=False)
        self._nonzero = np.zeros(columns)  # how many entries have not been 0, by their weights

    def measure(self, table: Any, weights: Array | None) -> None:
        """Update the statistics with more rows. A centre or unit that is still close is kept."""
        if abs(table).max() > np.float64(1e150):
            raise ValueError("the data holds values too large to square, over 1e150: rescale it")
        self._moments.partial_fit(table.astype(np.float64, copy=False), sample_weight=weights)
        self._nonzero += (np.ones(table.shape[0]) if weights is None else weights) @ (table != 0)
        mean, deviation = self._moments.mean_, np.sqrt(self._moments.var_)
        self.constant = deviation <= 1e-14 * abs(mean)  # it varies only by rounding error
        centre, unit = self._choose(mean, np.where(self.constant, abs(mean), deviation))
        unit = np.where(unit > 0, unit, self.unit)
        self.unit = np.where((self.unit / 2 < unit) & (unit < 2 * self.unit), self.unit, unit)
        self.centre = np.where(abs(centre - self.centre) <= unit / 2, self.centre, centre)

    def _choose(self, mean: Array, deviation: Array) -> tuple[Array, Array]:
        return mean, deviation

    def apply(self, table: Any) -> Any:
        if not sparse.issparse(table):
            scaled = table - self.centre
            scaled /= self.unit
            return scaled
        # A column that is mostly zero keeps a centre of 0, so this fills in few entries.
        centres = sparse.csr_array(np.ones((table.shape[0], 1))) @ sparse.csr_array([self.centre])
        return (sparse.csr_array(table) - centres) @ sparse.diags_array(1 / self.unit)


class InputScale(Scale):
    def _choose(self, mean: Array, deviation: Array) -> tuple[Array, Array]:
        """Give a larger unit to a column that is mostly zero, such as a rare word or category.

        Its standard deviation is tiny, so dividing by that would make its nonzero entries huge.
        """
        share = self._nonzero / self._moments.n_samples_seen_
        return mean, deviation / np.sqrt(np.where(share > 0, share, 1))


class CountScale(Scale):
    def _choose(self, mean: Array, deviation: Array) -> tuple[Array, Array]:
        """Counts must not go below 0, so they are only divided by their mean."""
        return self.centre, mean
