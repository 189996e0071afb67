"""Choosing one class among several. Every array here is (rows, classes)."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinynet.backprop.activations import clip_probability
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.sums import sum_within_rows
from tinynet.inputs.arrays import Array, Data, DType
from tinynet.inputs.targets import class_target
from tinynet.model.checks import as_batch, as_gradient
from tinynet.model.loss import as_pair


def less_largest(x: Array) -> Array:
    """Subtract each row's largest entry: the softmax is the same, and exp cannot overflow."""
    if x.ndim == 1:
        return x - x.max()
    largest = x[np.arange(len(x)), x.argmax(axis=1)]  # x.max(axis=1), which is slow on short rows
    return x - largest[:, np.newaxis]


def softmax(x: Array) -> Array:
    e = np.exp(less_largest(x))
    return e / sum_within_rows(e)


def log_softmax(x: Array) -> Array:
    """log(softmax(x)), which stays exact where the softmax would round to 0."""
    x = less_largest(x)
    return x - np.log(sum_within_rows(np.exp(x)))


class Softmax(Layer):
    """Turns each row into probabilities that sum to 1."""

    def forward(self, x: Data) -> tuple[Array, Array]:
        """y[j] = exp(x[j]) / Σ_k exp(x[k]), within each row."""
        x = as_batch(x, self)
        y = clip_probability(softmax(x))
        return y, y

    def backward(self, grad: Array, y: Array) -> Array:
        """dL/dx[j] = y[j] · (grad[j] − Σ_k grad[k] · y[k]), in terms of the output y.

        x[j] raises its own output and, through the shared sum, lowers them all:
        dy[k]/dx[j] = y[j] · (1 − y[k]) for k = j, and −y[j] · y[k] otherwise.
        """
        grad = as_gradient(grad, self, y)
        direct = grad * y
        return direct - y * sum_within_rows(direct)


class CrossEntropy(Loss):
    """The loss for one right class per row, given as its index or as a one-hot row t.

    It takes probabilities, or with `from_logits` the logits z in their place, where p = softmax(z).
    """

    takes_classes = True

    def __init__(self, *, from_logits: bool = False) -> None:
        self.from_logits = from_logits

    def terms(self, p: Array, t: Array) -> Array:
        """Each row's term = −Σ_k t[k] · log p[k], and L is their mean."""
        log_p = log_softmax(p) if self.from_logits else np.log(clip_probability(p))
        return -sum_within_rows(t * log_p)

    def backward(self, prediction: Data, target: Data) -> Array:
        """dL/dp = −t / p / N, for N rows.

        Taken on through the softmax, with each row of t summing to 1, dL/dz = (p − t) / N.
        """
        p, t = as_pair(prediction, target, self)
        rows = p.size // p.shape[-1]
        if self.from_logits:
            return (softmax(p) - t) / rows
        return -t / clip_probability(p) / rows

    def prepare_target(self, target: Data, shape: tuple[int, int], dtype: DType) -> Any:
        return class_target(target, shape, dtype)
