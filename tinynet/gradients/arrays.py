"""Norms and other small array helpers, safe from overflow and NaN."""

import numpy as np

from tinynet.inputs.arrays import Array

Arrays = dict[str, Array]

EPSILON = float(np.finfo(np.float64).eps)
EPSILON_32 = float(np.finfo(np.float32).eps)


def random_direction(shape: tuple[int, ...], rng: "np.random.Generator") -> Array:
    """Random signs and sizes from 0.5 to 1, so that every entry counts and errors do not cancel."""
    draws = rng.uniform(-0.5, 0.5, shape)
    return np.asarray(draws + np.copysign(0.5, draws))


def largest(array: Array) -> float:
    """The largest finite magnitude."""
    return float(np.abs(array).max(initial=0.0, where=np.isfinite(array)))


def norm(array: Array) -> float:
    """The Euclidean norm."""
    scale = largest(array)
    return scale and scale * float(np.linalg.norm(array / scale))


def root_mean_square(array: Array) -> float:
    return norm(array) / float(np.sqrt(max(array.size, 1)))


def same(a: Array, b: Array, tolerance: float = 1e-11) -> bool:
    """Are they equal, apart from rounding error?"""
    return a.shape == b.shape and np.allclose(a, b, 0, tolerance * largest(b), equal_nan=True)


def is_float32(array: Array) -> bool:
    """Were these rounded to float32? Numbers such as 0.25 or 1e6, exact anyway, do not count."""
    is_short = (array * 1024 % 1 == 0).all()
    return not is_short and np.array_equal(array.astype(np.float32), array, equal_nan=True)


def position(entry: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The index of an entry of the flattened array."""
    return tuple(map(int, np.unravel_index(entry, shape)))
