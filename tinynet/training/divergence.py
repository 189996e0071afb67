"""Notice a run that has blown up, and go back to the weights from before it."""

import math
from typing import Any

from tinynet.backprop.layer import Layer
from tinynet.optimizers.full_batch import FullBatchOptimizer
from tinynet.structure import Snapshot
from tinynet.training.history import History


class DivergenceError(FloatingPointError):
    """The model is back at its last good weights, and `.history` has the epochs so far."""

    history: History


def diverged(what: str, epoch: int, optimizer: object) -> DivergenceError:
    return DivergenceError(f"{what} stopped being finite in epoch {epoch}: {advice(optimizer)}")


def advice(
    optimizer: object, remedy: str = "scale the inputs (see Standardize) and targets"
) -> str:
    has_rate = not isinstance(optimizer, FullBatchOptimizer)
    return f"lower the learning rate, or {remedy}" if has_rate else remedy


def blew_up(loss: Any, start: Any) -> Any:
    """Has the loss grown far beyond its start? The +1 spares noise on a loss that is near 0."""
    return loss > 10 * abs(start) + 1


class Checkpoints:
    """Copies of the model and the optimizer, of which the last good one is kept.

    A blow-up takes many steps to reach inf, so the last finite weights are useless. A checkpoint
    is good if the epoch that started from it had a loss within twice the best so far.
    """

    def __init__(self, model: Layer, optimizer: Any, losses: list[float]) -> None:
        self._model, self._optimizer, self._losses = model, optimizer, losses
        self._good = self._snapshots()
        self._untried: dict[int, tuple[Snapshot, Snapshot]] = {}  # by epochs done
        self._judged, self._best = 0, math.inf
        # A user's layer may hold inf on purpose, as in a mask.
        self._allowed = set(self._not_finite(self._good)) - set(model.named_parameters())

    def add(self, epochs_done: int) -> None:
        """Take one, or raise if a weight, running statistic or optimizer's sum is not finite."""
        snapshots = self._snapshots()
        for name in self._not_finite(snapshots):
            if name not in self._allowed:
                raise diverged(name, epochs_done, self._optimizer)
        self._judge()
        self._untried[epochs_done] = snapshots

    def restore(self) -> None:
        self._judge()
        lr = getattr(self._optimizer, "lr", None)  # a schedule's choice is the user's, and stays
        for snapshot in self._good:
            snapshot.restore()
        if lr is not None and lr != self._optimizer.lr:
            self._optimizer.lr = lr

    def _judge(self) -> None:
        for epochs_done, loss in enumerate(self._losses[self._judged :], self._judged):
            if loss < self._best:
                self._best = loss
            snapshots = self._untried.pop(epochs_done, None)
            if snapshots and math.isfinite(loss) and loss <= self._best + abs(self._best):
                self._good = snapshots
        self._judged = len(self._losses)

    def _snapshots(self) -> tuple[Snapshot, Snapshot]:
        model = Snapshot(self._model, gradients=False, generators=False)
        if isinstance(self._optimizer, FullBatchOptimizer):  # it keeps only what lowered the loss
            return model, Snapshot()
        return model, Snapshot(self._optimizer, values=False, gradients=False, generators=False)

    def _not_finite(self, snapshots: tuple[Snapshot, Snapshot]) -> list[str]:
        model, optimizer = snapshots
        return model.not_finite() + [f"the optimizer's {name}" for name in optimizer.not_finite()]
