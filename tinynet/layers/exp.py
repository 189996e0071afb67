"""The exponential, used as the last layer of a network that predicts counts."""

from __future__ import annotations

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.inputs.arrays import Array, Data
from tinynet.model.checks import as_batch, as_gradient


class Exp(Layer):
    """Turns any number into a positive one."""

    def forward(self, x: Data) -> tuple[Array, Array]:
        """y = exp(x)"""
        x = as_batch(x, self)
        y = np.exp(x)
        return y, y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx = grad · y, in terms of the output y."""
        grad = as_gradient(grad, self, y)
        return grad * y
