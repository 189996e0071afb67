"""Plain array operations, spelled the way that NumPy runs them fastest on small networks."""

from functools import lru_cache

import numpy as np

from tinynet.support.arrays import FLOAT32, FLOAT64, Array, DType

_OPEN_UNIT_INTERVAL = {
    dtype: (np.finfo(dtype).tiny, 1 - np.finfo(dtype).epsneg) for dtype in (FLOAT32, FLOAT64)
}

# glibc hands freed arrays above 128 KiB back to the system, and each step then pays page faults to
# get them again, until it has once seen a larger block freed. This one is never touched.
np.empty(30 << 20, np.uint8)


def matmul(a: Array, b: Array) -> Array:
    """a @ b."""
    rows = len(a)
    if rows >= 64 and b.shape[1] <= 16:
        # Stored column by column, a tall and narrow result gives NumPy long inner loops.
        return b.T.dot(a.T).T
    return a.dot(b)


def sum_rows(a: Array, out: Array | None = None) -> Array:
    """a.sum(axis=0): the rows added together."""
    return _ones(len(a), a.dtype).dot(a, out)


def sum_columns(a: Array) -> Array:
    """a.sum(axis=1, keepdims=True): the columns added together."""
    columns = a.shape[1]
    return a if columns == 1 else a.dot(_ones(columns, a.dtype))[:, None]


def extremes(a: Array) -> tuple[float, float]:
    """(a.min(), a.max())."""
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
