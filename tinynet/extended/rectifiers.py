"""Activations made of two straight pieces, whose slope does not fade for large inputs."""

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.support.arrays import Array
from tinynet.support.kernels import ZERO
from tinynet.support.settings import number


class ReLU(Layer):
    """Passes positive numbers and zeroes the rest."""

    def forward(self, x: Array) -> tuple[Array, Array]:
        """y = max(x, 0)"""
        y = np.maximum(x, ZERO)
        return y, y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx = grad where y > 0, else 0, in terms of the output y."""
        return grad * (y > ZERO)


class LeakyReLU(Layer):
    """A ReLU that keeps a small slope below zero, so that a unit cannot die."""

    def __init__(self, negative_slope: float = 0.01) -> None:
        self.negative_slope = number(negative_slope, "negative_slope", least=-np.inf)

    def forward(self, x: Array) -> tuple[Array, Array]:
        """y = slope · x, where the slope is 1 for x > 0, else negative_slope."""
        positive = x > 0.0
        slope = positive + ~positive * x.dtype.type(self.negative_slope)  # faster than np.where
        return slope * x, slope

    def backward(self, grad: Array, slope: Array) -> Array:
        """dL/dx = grad · slope, which was chosen by the input x."""
        return grad * slope

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.negative_slope:g})"
