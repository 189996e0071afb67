"""Patience: stop when the validation loss has stopped falling, and keep the best weights."""

import math

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import BCE, Loss
from tinynet.inputs.arrays import Array
from tinynet.inputs.examples import Examples
from tinynet.inputs.settings import count
from tinynet.model.state import Snapshot


class EarlyStopping:
    """The starting weights count as epoch 0, so training never leaves a model worse."""

    def __init__(self, model: Layer, patience: int) -> None:
        self._model, self._patience = model, count(patience, "patience")
        self.best_epoch, self._best_loss = 0, math.inf
        self._best: Snapshot | None = None

    def should_stop(self, epoch: int, val_loss: float) -> bool:
        if val_loss < self._best_loss:
            self._best = Snapshot(self._model)
            self.best_epoch, self._best_loss = epoch, val_loss
        return epoch - self.best_epoch >= self._patience

    def restore(self) -> None:
        if self._best is not None:
            self._best.restore()


def unseen_classes(loss: Loss, training: Examples, validation: Examples) -> list[int]:
    """The classes that are only in the validation rows. Training makes their loss go up."""
    if not (loss.takes_classes or isinstance(loss, BCE)):
        return []
    unseen = _present(validation, loss) & ~_present(training, loss)
    classes: list[int] = np.flatnonzero(unseen).tolist()
    return classes


def _present(data: Examples, loss: Loss) -> Array:
    shares: Array = np.zeros(1)
    size = max(1, 100_000 // data.outputs)
    for start in range(0, data.rows, size):
        target = data.target[start : start + size]
        if not loss.takes_classes and data.outputs == 1:
            target = np.hstack([1 - target, target])
        if data.weights is not None:
            target = target * data.weights[start : start + size]
        shares = shares + target.sum(axis=0)
    return shares > 0
