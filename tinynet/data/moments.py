"""Each column's mean and standard deviation, exact for constants and safe for huge values."""

from collections.abc import Iterator

import numpy as np

from tinynet.data.arrays import BLOCK_ROWS, FLOAT64, Array, Data, as_floats
from tinynet.data.tables import as_numbers, column_names


def mean_and_spread(x: Data) -> tuple[Array, Array]:
    """The spread of a constant column is given as 1. A flat `x` is one column."""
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
    constant = reach <= 4 * np.spacing(np.abs(mean))  # 0.1 + 0.2 beside 0.3 is no variation
    reach[constant] = 1
    squares = sum(((rows / reach) ** 2).sum(axis=0) for rows in less(mean))
    return mean, np.where(constant, 1.0, reach * np.sqrt(squares / len(table)))
