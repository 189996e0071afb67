"""Choosing one class among several. Every array here is (rows, classes)."""

from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.support.arrays import Array, Data, DType
from tinynet.support.kernels import strictly_inside, sum_columns
from tinynet.support.targets import class_target, probabilities


def shifted(x: Array) -> Array:
    """Each row less its largest entry: the same softmax, and exp cannot overflow."""
    return x - np.maximum.reduce(x, axis=1, keepdims=True)


def softmax(x: Array) -> Array:
    e = np.exp(shifted(x))
    return e / sum_columns(e)


class Softmax(Layer):
    """Turns each row into probabilities that sum to 1."""

    def forward(self, x: Array) -> tuple[Array, Array]:
        """y[j] = exp(x[j]) / Σ_k exp(x[k]), within each row."""
        y = strictly_inside(softmax(x))  # at exactly 0, no gradient could get back through
        return y, y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx[j] = y[j] · (grad[j] − Σ_k grad[k] · y[k]), in terms of the output y.

        x[j] raises its own output and, through the shared sum, lowers them all:
        dy[k]/dx[j] = y[j] · (1 − y[k]) for k = j, and −y[j] · y[k] otherwise.
        """
        direct = grad * y
        return direct - y * sum_columns(direct)


class CrossEntropy(Loss):
    """The loss for one right class per row, given as its index or as a one-hot row.

    It takes probabilities, or with `from_logits` the numbers z for which p = softmax(z).
    """

    _takes_classes = True

    def __init__(self, *, from_logits: bool = False) -> None:
        self.from_logits = from_logits

    def row_losses(self, p: Array, y: Array) -> Array:
        """L = the mean over the rows of −Σ_k y[k] · log p[k]"""
        if self.from_logits:
            z = shifted(p)
            log_p = z - np.log(sum_columns(np.exp(z)))
        else:
            log_p = np.log(probabilities(p))
        return -sum_columns(y * log_p)

    def backward(self, p: Data, y: Data) -> Array:
        """dL/dp = −y / p / N, for N rows.

        Taken on through the softmax, with each row of y summing to 1, dL/dz = (p − y) / N.
        """
        if self.from_logits:
            z = p
            return (softmax(z) - y) / len(z)
        return -y / probabilities(p) / len(p)

    def prepare_target(self, y: Data, shape: tuple[int, int], dtype: DType) -> Any:
        return class_target(y, shape, dtype)
