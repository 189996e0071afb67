"""Activations are non-linear functions. Without them, a stack of Dense layers is still linear.

Each entry of y depends on the same entry of x alone, so the chain rule is a plain product:
dL/dx = grad · dy/dx. All three arrays have the same shape.
"""

from __future__ import annotations

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.inputs.arrays import PROBABILITY_LIMITS, Array, Data
from tinynet.model.checks import as_batch, as_gradient


class Tanh(Layer):
    """Squashes each number into (−1, 1)."""

    def forward(self, x: Data) -> tuple[Array, Array]:
        """y = tanh(x)"""
        x = as_batch(x, self)
        y = np.tanh(x)
        return y, y  # the cache is y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx = grad · (1 − y²), in terms of the output y."""
        grad = as_gradient(grad, self, y)
        return grad * (1.0 - y * y)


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


def sigmoid(x: Array) -> Array:
    """1 / (1 + e⁻ˣ), computed as eˣ / (eˣ + 1), which is the same."""
    e = np.exp(np.minimum(x, 40.0))  # a huge x would overflow, and at 40 the result is already 1
    return e / (1.0 + e)


def clip_probability(p: Array) -> Array:
    """Keep probabilities strictly between 0 and 1, even where they have rounded to 0 or 1.

    At exactly 0 or 1 the slope p · (1 − p) is zero, so a wrong answer could never be corrected.
    """
    just_above_0, just_below_1 = PROBABILITY_LIMITS[p.dtype]
    return p.clip(just_above_0, just_below_1)
