"""Optimizers that see the whole data set, and decide for themselves how far to step."""

from __future__ import annotations

from collections.abc import Iterator

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.data import Examples


class FullBatchOptimizer(Optimizer):
    """One gradient is not enough for these, so `fit` hands them the model, loss and data."""

    def iterations(self, model: Layer, loss: Loss, data: Examples) -> Iterator[float]:
        """Refuse at once what cannot be trained; then, for each item taken, make one iteration.

        Each item is the training loss before its iteration. They end on convergence.
        """
        raise NotImplementedError

    def step(self) -> None:
        raise TypeError(f"{type(self).__name__} runs the model itself, so give it to fit")
