"""Activations made of two straight pieces, whose slope does not fade for large inputs."""

from __future__ import annotations

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.inputs.arrays import Array, Data
from tinynet.inputs.settings import number
from tinynet.model.checks import as_batch, as_gradient


class ReLU(Layer):
    """Passes positive numbers and zeroes the rest."""

    def forward(self, x: Data) -> tuple[Array, Array]:
        """y = max(x, 0)"""
        x = as_batch(x, self)
        zeros = np.zeros(x.shape, x.dtype)  # NumPy takes four times as long with a bare 0
        y = np.maximum(x, zeros)
        return y, y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx = grad where y > 0, else 0, in terms of the output y."""
        grad = as_gradient(grad, self, y)
        return grad * (y > 0.0)


class LeakyReLU(Layer):
    """A ReLU that keeps a small slope below zero, so that a unit cannot die."""

    def __init__(self, negative_slope: float = 0.01) -> None:
        self.negative_slope = number(negative_slope, "negative_slope", least=-np.inf)

    def forward(self, x: Data) -> tuple[Array, Array]:
        """y = slope · x, where the slope is 1 for x > 0, else negative_slope."""
        x = as_batch(x, self)
        positive = x > 0.0
        slope = positive + ~positive * x.dtype.type(self.negative_slope)  # faster than np.where
        return slope * x, slope

    def backward(self, grad: Array, slope: Array) -> Array:
        """dL/dx = grad · slope, which was chosen by the input x."""
        grad = as_gradient(grad, self, slope)
        return grad * slope
