"""One piece of hand-written backprop code and its model-labelled verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Case:
    """`make` builds a fresh (forward, backward, arrays); `causes` is empty for right code."""

    name: str
    make: Callable[[], tuple[Callable, Callable | None, dict[str, np.ndarray]]]
    causes: tuple[str, ...] = ()


def normal(seed, scale=1.0, **shapes):
    """Seeded Gaussian arrays, one per named shape."""
    rng = np.random.default_rng(seed)
    return {name: scale * rng.standard_normal(shape) for name, shape in shapes.items()}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)
