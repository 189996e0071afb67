"""Sums, each written as a product with ones, which NumPy runs many times faster than `sum`."""

from tinynet.inputs.arrays import Array, ones, vdot  # quicker forms of np.ones and np.vdot


def sum_over_rows(a: Array) -> Array:
    """a.sum(axis=0): from (rows, columns) to (columns,)."""
    return ones(len(a), a.dtype).dot(a)


def sum_within_rows(a: Array) -> Array:
    """a.sum(axis=-1, keepdims=True): from (rows, columns) to (rows, 1)."""
    return a.dot(ones((a.shape[-1], 1), a.dtype))


def mean(a: Array) -> float:
    """a.mean(), over all the entries."""
    size = a.size
    if size > 10_000 or a.dtype.kind != "f":  # a product would round more, or not count booleans
        return float(a.mean())
    return float(vdot(ones(size, a.dtype), a)) / size
