"""The bends between Dense layers, without which any stack of them is one linear map.

Each entry of y depends on the same entry of x alone, so the chain rule is a plain product:
dL/dx = grad · dy/dx. All three arrays are (rows, features).
"""

from __future__ import annotations

from functools import cache

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.checks import as_batch, as_gradient
from tinynet.data import Array, Data, DType
from tinynet.structure import BuiltIn


def sigmoid(x: Array) -> Array:
    """1 / (1 + e⁻ˣ), written as eˣ / (1 + eˣ)."""
    e = np.exp(np.minimum(x, 40.0))  # by 40 the result has rounded to 1, and more could overflow
    return e / (1.0 + e)


def clip_probability(p: Array) -> Array:
    """Move a probability that has rounded to 0 or 1 just inside them.

    At exactly 0 or 1, its logarithm is infinite and the slope p · (1 − p) is zero, so a
    confidently wrong answer could never be corrected.
    """
    return p.clip(*probability_limits(p.dtype))


@cache
def probability_limits(dtype: DType) -> tuple[Array, Array]:
    """Just above 0, with room for 1 / p not to overflow; and the last number below 1."""
    floats = np.finfo(dtype)
    return np.array(1000 * floats.tiny), np.array(1 - floats.epsneg)


class Sigmoid(Layer):
    """Squashes each number into (0, 1), where it can be read as a probability."""

    def forward(self, x: Data) -> tuple[Array, Array]:
        """y = 1 / (1 + e⁻ˣ)"""
        x = as_batch(x, self)
        y = clip_probability(sigmoid(x))
        return y, y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx = grad · y · (1 − y), in terms of the output y."""
        grad = as_gradient(grad, self, y)
        return grad * y * (1.0 - y)

    built_in = BuiltIn(separable=True, torch="Sigmoid")


class Tanh(Layer):
    """Squashes each number into (−1, 1)."""

    def forward(self, x: Data) -> tuple[Array, Array]:
        """y = tanh(x)"""
        x = as_batch(x, self)
        y = np.tanh(x)
        return y, y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx = grad · (1 − y²), in terms of the output y."""
        grad = as_gradient(grad, self, y)
        return grad * (1.0 - y * y)

    built_in = BuiltIn(separable=True, torch="Tanh")
