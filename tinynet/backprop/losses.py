"""A loss is one number for how wrong a prediction is. Its gradient is where backprop starts.

The prediction p, the target y and the gradient dL/dp are all (rows, outputs).
"""

from typing import Any

import numpy as np

from tinynet.backprop.activations import sigmoid
from tinynet.support.arrays import Array, Data, DType
from tinynet.support.kernels import log1p, sum_columns
from tinynet.support.targets import GuardedLoss, binary_target, matching_target, probabilities


class Loss(GuardedLoss):
    """Subclass this and write `forward` and `backward`."""

    def forward(self, prediction: Data, target: Data) -> float:
        """L, the mean over the rows of each row's loss."""
        return float(self.row_losses(prediction, target).sum()) / len(prediction)

    def backward(self, prediction: Data, target: Data, /) -> Array:
        """dL/dprediction."""
        raise NotImplementedError(f"{type(self).__name__} needs a backward(prediction, target)")

    def row_losses(self, p: Array, y: Array) -> Array:
        """The (rows, 1) losses that the default `forward` averages."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(prediction, target)")

    def prepare_target(self, y: Data, shape: tuple[int, int], dtype: DType) -> Any:
        """Check `y` and give it the prediction's shape, before `forward` or `backward` sees it."""
        return matching_target(y, shape, dtype)

    def __call__(self, prediction: Data, target: Data) -> float:
        return self.forward(prediction, target)


class MSE(Loss):
    """Mean squared error, for predicting quantities."""

    def row_losses(self, p: Array, y: Array) -> Array:
        """L = the mean of (p − y)²"""
        return sum_columns((p - y) ** 2) / p.shape[1]

    def backward(self, p: Data, y: Data) -> Array:
        """dL/dp = 2 (p − y) / N, for N entries."""
        return (p - y) * (2.0 / p.size)


class BCE(Loss):
    """Binary cross-entropy, for yes-or-no targets.

    It takes probabilities, or with `from_logits` the logits z, for which p = sigmoid(z).
    """

    def __init__(self, *, from_logits: bool = False) -> None:
        self.from_logits = from_logits

    def row_losses(self, p: Array, y: Array) -> Array:
        """L = the mean of −y log p − (1 − y) log(1 − p)"""
        if self.from_logits:
            z = p  # put p = sigmoid(z) in the formula, and arrange it so that exp cannot overflow
            losses = np.maximum(z, 0.0) - y * z + log1p(np.exp(-np.abs(z)))
        else:
            p = probabilities(p)
            losses = -y * np.log(p) - (1.0 - y) * np.log1p(-p)
        return sum_columns(losses) / p.shape[1]

    def backward(self, p: Data, y: Data) -> Array:
        """dL/dp = (p − y) / (p (1 − p)) / N, for N entries.

        The sigmoid's own derivative is p (1 − p), which cancels: dL/dz = (p − y) / N.
        """
        if self.from_logits:
            z = p
            return (sigmoid(z) - y) / z.size
        p = probabilities(p)
        return (p - y) / (p * (1.0 - p)) / p.size

    def prepare_target(self, y: Data, shape: tuple[int, int], dtype: DType) -> Array:
        return binary_target(y, shape, dtype)
