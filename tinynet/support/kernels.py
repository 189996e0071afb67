"""Plain array operations, spelled the way that NumPy runs them fastest on small networks."""

from functools import lru_cache
from typing import Any

import numpy as np

from tinynet.support.arrays import FLOAT32, FLOAT64, Array, DType

# NumPy takes a 0-d array sooner than a Python number. float32 leaves either dtype as it is.
ZERO, ONE, FORTY = (np.array(number, FLOAT32) for number in (0, 1, 40))

_OPEN_UNIT_INTERVAL = {
    dtype: (np.finfo(dtype).tiny, 1 - np.finfo(dtype).epsneg) for dtype in (FLOAT32, FLOAT64)
}

# glibc hands freed arrays above 128 KiB back to the system, and each step then pays page faults to
# get them again, until it has once seen a larger block freed. This one is never touched.
np.empty(30 << 20, np.uint8)


def matmul(a: Array, b: Array, out: Array | None = None) -> Array:
    """a @ b."""
    rows = len(a)
    if rows < 64:
        return a.dot(b, out)  # starts sooner than @
    inner, columns = b.shape
    if columns <= 16 and out is None:
        # Stored column by column, a tall and narrow result gives NumPy long inner loops.
        return (b.T * a.T if inner == 1 and rows > 500 else b.T.dot(a.T)).T
    if rows * columns > 10_000 and inner > 1:
        return np.matmul(a, b, out)  # does not clear the result first, as dot does
    return a.dot(b, out)


def log1p(a: Array) -> Array:
    """log(1 + a), accurate for tiny a >= 0."""
    if a.dtype != FLOAT32 or a.size < 1000:
        return np.log1p(a)
    # NumPy vectorises float32 log but not log1p. The second term restores what 1 + a rounded off.
    rounded = 1.0 + a
    return np.log(rounded) + (a - (rounded - 1.0)) / rounded


def take_rows(a: Any, rows: slice | Array) -> Array:
    """a[rows]."""
    if isinstance(rows, np.ndarray) and isinstance(a, np.ndarray) and a.flags.c_contiguous:
        return a.take(rows, 0)  # many times faster on narrow rows, but would copy other layouts
    return np.asarray(a[rows])


def sum_rows(a: Array, out: Array | None = None) -> Array:
    """a.sum(axis=0): the rows added together."""
    return _ones(len(a), a.dtype).dot(a, out)


def sum_columns(a: Array) -> Array:
    """a.sum(axis=1, keepdims=True): the columns added together."""
    columns = a.shape[1]
    return a if columns == 1 else a.dot(_ones(columns, a.dtype))[:, None]


def extremes(a: Array) -> tuple[float, float]:
    """(a.min(), a.max())."""
    if a.size <= 1:
        only = a.item() if a.size else 0.5  # no entry is out of any range
        return only, only
    flat = a.ravel("K")
    return flat.item(flat.argmin()), flat.item(flat.argmax())


def strictly_inside(p: Array) -> Array:
    """Probabilities, with any that rounded to 0 or 1 moved just inside (0, 1)."""
    low, high = extremes(p)
    if low > 1e-37 and high < 1:
        return p
    return p.clip(*_OPEN_UNIT_INTERVAL[p.dtype])


@lru_cache(maxsize=16)
def _ones(length: int, dtype: DType) -> Array:
    return np.ones(length, dtype)
