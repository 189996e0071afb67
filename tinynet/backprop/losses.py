"""A loss is one number for how wrong a prediction is. Its gradient is where backprop starts.

The prediction p, the target t and the gradient dL/dp are all (rows, outputs).
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinynet.backprop.activations import clip_probability, sigmoid
from tinynet.checks import as_pair, check_probabilities, convert_arguments
from tinynet.data import Array, Data, DType, binary_target, matching_target
from tinynet.structure import BuiltIn


class Loss:
    """Subclass this and write `forward` and `backward`."""

    def forward(self, prediction: Data, target: Data) -> float:
        """L, the mean of the terms."""
        p, t = as_pair(prediction, target, self)
        return float(self.terms(p, t).mean())

    def terms(self, p: Array, t: Array, /) -> Array:
        """What `forward` averages, row by row. With these, `fit` scores many steps at once."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(prediction, target)")

    def backward(self, prediction: Data, target: Data, /) -> Array:
        """dL/dprediction."""
        raise NotImplementedError(f"{type(self).__name__} needs a backward(prediction, target)")

    def prepare_target(self, target: Data, shape: tuple[int, int], dtype: DType, /) -> Any:
        """Check the target and give it the prediction's shape, before the methods above see it."""
        return matching_target(target, shape, dtype)

    def __call__(self, prediction: Data, target: Data) -> float:
        return self.forward(prediction, target)

    # The rest of this class is bookkeeping, with no part in backprop.

    from_logits = False
    takes_classes = False  # each row of the prediction is one distribution over classes
    built_in = BuiltIn(base=True)

    if TYPE_CHECKING:  # so that editors let your own forward choose its arguments' names

        def forward(self, prediction: Data, target: Data, /) -> float: ...  # type: ignore[misc]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        convert_arguments(cls, Loss)  # your own loss gets its arguments checked, as ours do

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'from_logits=True' if self.from_logits else ''})"


class MSE(Loss):
    """Mean squared error, for predicting quantities."""

    def terms(self, p: Array, t: Array) -> Array:
        """L = the mean of (p − t)²"""
        return (p - t) ** 2

    def backward(self, prediction: Data, target: Data) -> Array:
        """dL/dp = 2 (p − t) / N, for N entries."""
        p, t = as_pair(prediction, target, self)
        return (p - t) * (2 / p.size)

    built_in = BuiltIn()


class BCE(Loss):
    """Binary cross-entropy, for yes-or-no targets.

    It takes probabilities, or with `from_logits` the logits z, for which p = sigmoid(z).
    """

    def __init__(self, *, from_logits: bool = False) -> None:
        self.from_logits = from_logits

    def terms(self, p: Array, t: Array) -> Array:
        """L = the mean of −t log p − (1 − t) log(1 − p)"""
        if self.from_logits:
            z = p  # put p = sigmoid(z) in the formula, and arrange it so that exp cannot overflow
            return np.maximum(z, 0.0) - t * z + np.log1p(np.exp(-np.abs(z)))
        check_probabilities(p)
        p = clip_probability(p)
        return -t * np.log(p) - (1.0 - t) * np.log1p(-p)  # log1p(a) is log(1 + a)

    def backward(self, prediction: Data, target: Data) -> Array:
        """dL/dp = (p − t) / (p (1 − p)) / N, for N entries.

        The sigmoid's own derivative is p (1 − p), which cancels: dL/dz = (p − t) / N.
        """
        p, t = as_pair(prediction, target, self)
        if self.from_logits:
            z = p
            return (sigmoid(z) - t) / z.size
        check_probabilities(p)
        p = clip_probability(p)
        return (p - t) / (p * (1.0 - p)) / p.size

    def prepare_target(self, target: Data, shape: tuple[int, int], dtype: DType) -> Array:
        return binary_target(target, shape, dtype)

    built_in = BuiltIn(settings=("from_logits",))
