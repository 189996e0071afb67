"""The loss L is one number for how wrong a prediction is. Its gradient is where backprop starts.

The prediction p is the last layer's output, and the target t is the right answer. Both are
(rows, outputs). Each entry has its own error, or term, and L is the mean of those N terms.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tinynet.backprop.activations import clip_probability, sigmoid
from tinynet.backprop.sums import mean
from tinynet.inputs.arrays import Array, Data, DType
from tinynet.inputs.targets import binary_target
from tinynet.model.loss import BaseLoss, as_pair


class Loss(BaseLoss):
    """Subclass this and write `backward`, and either `terms` or `forward`."""

    def forward(self, prediction: Data, target: Data) -> float:
        """L = the mean of the terms"""
        p, t = as_pair(prediction, target, self)
        return mean(self.terms(p, t))

    def terms(self, p: Array, t: Array, /) -> Array:
        """Each entry's own error. Keeping them apart lets training count some examples more."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(prediction, target)")

    def backward(self, prediction: Data, target: Data, /) -> Array:
        """dL/dp, which is the `grad` for the last layer."""
        raise NotImplementedError(f"{type(self).__name__} needs a backward(prediction, target)")


class MSE(Loss):
    """Mean squared error, for predicting quantities."""

    def terms(self, p: Array, t: Array) -> Array:
        """Each term = (p − t)², and L is their mean."""
        return (p - t) ** 2

    def backward(self, prediction: Data, target: Data) -> Array:
        """dL/dp = 2 (p − t) / N, for N entries."""
        p, t = as_pair(prediction, target, self)
        return (p - t) * (2 / p.size)


class BCE(Loss):
    """Binary cross-entropy, for a target of 1 (yes) or 0 (no), where p is the probability of yes.

    Its term is −log p for a yes and −log(1 − p) for a no, so a confident mistake costs most.
    `from_logits` is explained at the end of this file. Skip it on a first reading.
    """

    def __init__(self, *, from_logits: bool = False) -> None:
        self.from_logits = from_logits

    def terms(self, p: Array, t: Array) -> Array:
        """Each term = −t log p − (1 − t) log(1 − p), and L is their mean."""
        if self.from_logits:
            return terms_from_logits(p, t)
        p = clip_probability(p)  # log 0 would be infinite
        return -t * np.log(p) - (1.0 - t) * np.log1p(-p)  # log1p(a) is log(1 + a)

    def backward(self, prediction: Data, target: Data) -> Array:
        """dL/dp = (p − t) / (p (1 − p)) / N, for N entries.

        A term's derivative is −t / p + (1 − t) / (1 − p). This is that, over one denominator.
        """
        p, t = as_pair(prediction, target, self)
        if self.from_logits:
            return gradient_from_logits(p, t)
        p = clip_probability(p)
        return (p - t) / (p * (1.0 - p)) / p.size

    def prepare_target(self, target: Data, shape: tuple[int, int], dtype: DType) -> Any:
        """Refuse a target that is not from 0 to 1."""
        return binary_target(target, shape, dtype)


# A Sigmoid's input z is called a logit. With from_logits=True you leave the last Sigmoid off the
# model, and BCE is given z in place of p = sigmoid(z). Combined, the two formulas become simpler.


def terms_from_logits(z: Array, t: Array) -> Array:
    """Each term = log(1 + eᶻ) − t z, which is BCE's term with sigmoid(z) put in for p."""
    # log(1 + eᶻ) = max(z, 0) + log(1 + e^−|z|), and in that form exp cannot overflow.
    return np.maximum(z, 0.0) - t * z + np.log1p(np.exp(-abs(z)))


def gradient_from_logits(z: Array, t: Array) -> Array:
    """dL/dz = dL/dp · p (1 − p) = (p − t) / N, as the Sigmoid's slope cancels the denominator."""
    return (sigmoid(z) - t) / z.size
