"""The bends between Dense layers, without which any stack of them is one linear map.

Each entry of y depends on the same entry of x alone, so the chain rule is a plain product:
dL/dx = grad · dy/dx. All three arrays are (rows, features).
"""

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.support.arrays import Array
from tinynet.support.kernels import FORTY, ONE, strictly_inside


def sigmoid(x: Array) -> Array:
    """1 / (1 + e⁻ˣ), written as eˣ / (1 + eˣ)."""
    e = np.exp(np.minimum(x, FORTY))  # by then the result rounds to 1; more would only overflow
    return e / (ONE + e)


class Sigmoid(Layer):
    """Squashes each number into (0, 1), where it can be read as a probability."""

    def forward(self, x: Array) -> tuple[Array, Array]:
        """y = 1 / (1 + e⁻ˣ)"""
        y = strictly_inside(sigmoid(x))  # at exactly 0 or 1, no gradient could get back through
        return y, y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx = grad · y · (1 − y), in terms of the output y."""
        return grad * y * (1.0 - y)


class Tanh(Layer):
    """Squashes each number into (−1, 1)."""

    def forward(self, x: Array) -> tuple[Array, Array]:
        """y = tanh(x)"""
        y = np.tanh(x)
        return y, y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx = grad · (1 − y²), in terms of the output y."""
        return grad * (1.0 - y * y)
