"""Decide whether a run has blown up, and go back to the weights from before it."""

import math
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.model.state import Snapshot
from tinynet.optimizers.full_batch import FullBatchOptimizer
from tinynet.training.history import History


class DivergenceError(FloatingPointError):
    """The model is back at its last good weights, and `.history` has the epochs so far."""

    history: History


def blew_up(loss: Any, start: Any) -> Any:
    """Is the loss NaN, or far above its start? The +1 allows for noise in a loss near 0."""
    return np.logical_not(loss <= 10 * abs(start) + 1)


def advice(optimizer: object, remedy: str = "") -> str:
    remedy = remedy or "scale the inputs (see Standardize) and targets"
    has_rate = not isinstance(optimizer, FullBatchOptimizer)
    return f"lower the learning rate, or {remedy}" if has_rate else remedy


class Guard:
    """Watches one run, and keeps a checkpoint to go back to.

    A blow-up takes many steps to reach inf, so the last finite weights are useless. A checkpoint
    is good if the epoch that started from it had a loss within twice the best so far.
    """

    def __init__(self, model: Layer, optimizer: Any, history: History) -> None:
        self._model, self._optimizer, self._history = model, optimizer, history
        self._best = math.inf
        self._good = self._snapshot()
        self._untried: Snapshot | None = None
        # A user's layer may hold inf on purpose, as in a mask.
        self._allowed = set(self._good.not_finite())
        if self._allowed:
            self._allowed -= model.named_parameters().keys()

    def see_epoch(self, loss: float) -> None:
        """Call with an epoch's loss, before that goes into the History."""
        if not math.isfinite(loss):
            raise self._give_up("the loss", len(self._history.loss) + 1)
        if loss < self._best:
            self._best = loss
        if self._untried is not None and loss <= self._best + abs(self._best):
            self._good = self._untried
        self._untried = None

    def check(self, value: float, what: str) -> float:
        """Call with a loss that was measured after an epoch."""
        if not math.isfinite(value):
            raise self._give_up(what, len(self._history.loss))
        return value

    def checkpoint(self) -> None:
        """Take a checkpoint. Raise if a weight, a statistic or an optimizer's sum is not finite."""
        self._untried = self._snapshot()
        for name in self._untried.not_finite():
            if name not in self._allowed:
                if hasattr(self._optimizer, name.partition(".")[0]):
                    name = f"the optimizer's {name}"
                raise self._give_up(name, len(self._history.loss))

    def growth(self, first_step: float, last_step: float, at_the_end: float) -> str:
        """A warning if the loss blew up but stayed finite, or else ""."""
        losses, remedy = self._history.loss, advice(self._optimizer)
        # The first batch may be an easy one, so the limit against its loss is far looser.
        if blew_up(losses[-1], losses[0]) or losses[-1] > 1e6 * (abs(first_step) + 1):
            return f"the loss grew from {first_step:.4g} to {losses[-1]:.4g}: {remedy}"
        if blew_up(at_the_end, max(losses[0], last_step)):
            return (
                f"the loss grew from {last_step:.4g} to {at_the_end:.4g} in the last step: {remedy}"
            )
        return ""

    def _snapshot(self) -> Snapshot:
        if isinstance(self._optimizer, FullBatchOptimizer):  # it keeps only what lowered the loss
            return Snapshot(self._model)
        return Snapshot(self._model, self._optimizer)

    def _give_up(self, what: str, epoch: int) -> DivergenceError:
        lr = getattr(self._optimizer, "lr", None)  # keep any rate that the user's schedule has set
        self._good.restore()
        if lr is not None and lr != self._optimizer.lr:
            self._optimizer.lr = lr
        error = DivergenceError(
            f"{what} stopped being finite in epoch {epoch}: {advice(self._optimizer)}"
        )
        error.history = self._history
        return error
