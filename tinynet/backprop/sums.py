"""Sums, each written as a product with ones, which NumPy runs many times faster than `sum`."""

from tinynet.inputs.arrays import Array, ones  # np.ones, remembering its last few results


def sum_over_rows(a: Array) -> Array:
    """a.sum(axis=0): from (rows, columns) to (columns,)."""
    return ones(len(a), a.dtype).dot(a)


def sum_within_rows(a: Array) -> Array:
    """a.sum(axis=-1, keepdims=True): from (rows, columns) to (rows, 1)."""
    return a.dot(ones((a.shape[-1], 1), a.dtype))


def mean(a: Array) -> float:
    """a.mean(), over all the entries."""
    if a.size > 10_000:  # NumPy's own is then as fast, and rounds less
        return float(a.mean())
    return float(ones(a.size, a.dtype).dot(a.ravel())) / a.size
