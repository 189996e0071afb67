"""The four ways that a network can end, by scikit-learn's names for `out_activation_`.

Each trains on z, the last Dense layer's output, and adds its activation only to predict.
"""

from typing import Any

import numpy as np
from scipy.special import xlogy

import tinynet as tn
from tinynet.inputs.arrays import Array, Data
from tinynet.model.checks import as_batch, as_gradient
from tinynet.model.loss import as_pair


class Exp(tn.Layer):
    def forward(self, x: Data) -> tuple[Array, Array]:
        """y = exp(x)"""
        y = np.exp(as_batch(x, self))
        return y, y

    def backward(self, grad: Array, y: Array) -> Any:
        """dL/dx = grad · y, in terms of the output y."""
        return as_gradient(grad, self, y) * y


class Poisson(tn.Loss):
    """Half the deviance of counts t, from the log z of their predicted rate."""

    def terms(self, z: Array, t: Array) -> Any:
        """L = the mean of t log t − t z − t + exp z"""
        return xlogy(t, t) - t * z - t + np.exp(z)

    def backward(self, prediction: Data, target: Data) -> Any:
        """dL/dz = (exp z − t) / N, for N entries."""
        z, t = as_pair(prediction, target, self)
        return (np.exp(z) - t) / z.size


class Output:
    """`gain` is our loss's gradient over that of scikit-learn, which adds up the outputs."""

    def __init__(self, name: str, width: int) -> None:
        self.name, self.width = name, width
        endings: dict[str, tuple[list[tn.Layer], tn.Loss, float]] = {
            "identity": ([], tn.MSE(), 2 / width),
            "exp": ([Exp()], Poisson(), 1 / width),
            "logistic": ([tn.Sigmoid()], tn.BCE(from_logits=True), 1 / width),
            "softmax": ([tn.Softmax()], tn.CrossEntropy(from_logits=True), 1.0),
        }
        self.layers, self.loss, self.gain = endings[name]
        self.has_classes = name in ("logistic", "softmax")

    def reported(self, loss: float) -> float:
        """Our loss as scikit-learn reports it. Its squared error alone is a mean over outputs."""
        return loss / (2 if self.name == "identity" else self.gain)

    def score(self, z: Array, target: Array, weights: Array | None) -> float:
        """Accuracy or R², as the estimator's `score` would give it."""
        if self.name == "softmax":
            return float(np.average(z.argmax(axis=1) == target[:, 0], weights=weights))
        if self.name == "logistic":
            return float(np.average(((z > 0) == target).all(axis=1), weights=weights))
        guesses = np.exp(z) if self.name == "exp" else z, np.average(target, 0, weights)
        error, variance = (np.average((target - guess) ** 2, 0, weights) for guess in guesses)
        return float(np.where(variance > 0, 1 - error / variance, 0).mean())
