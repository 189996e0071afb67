"""The loss of each epoch, and the meter that works it out cheaply."""

import math
from dataclasses import dataclass, field

import numpy as np

from tinynet.backprop.losses import Loss
from tinynet.data import Array
from tinynet.training.weighting import WeightedLoss, row_losses


@dataclass(repr=False)
class History:
    """One entry per epoch. `loss` is the mean over the epoch's rows, each before its own update.

    `val_loss` is taken after the epoch, and is empty without validation data.
    """

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)

    def __repr__(self) -> str:
        curves = (("loss", self.loss), ("val_loss", self.val_loss))
        ends = [f", {name} {curve[0]:.4g} to {curve[-1]:.4g}" for name, curve in curves if curve]
        return f"History({len(self.loss)} epochs{''.join(ends)})"


class LossMeter:
    """Adds up batch losses into epoch means, which it appends to `means`.

    No step needs the loss's value, only its gradient. So with `in_bulk`, the predictions of many
    small steps are put aside and scored in one call.
    """

    def __init__(self, loss: Loss, means: list[float], in_bulk: bool) -> None:
        self.means = means
        self.first_batch = self.last_batch = math.nan  # the mean loss of each, once it is scored
        self.finite = True
        self._loss = loss
        self._total, self._rows = 0.0, 0  # so far in the unfinished epoch
        self._capacity = 16_384 if in_bulk else 0
        self._waiting: list[tuple[Array, Array, Array | None]] = []
        self._waiting_size = 0
        self._epoch_ends: set[int] = set()  # places in `_waiting`

    def record(self, prediction: Array, target: Array, weights: Array | None) -> None:
        self._waiting.append((prediction, target, weights))
        self._waiting_size += prediction.size + 64  # 64, so that tiny batches are not kept long
        if self._waiting_size > self._capacity:
            self.score()

    def end_epoch(self) -> None:
        if self._waiting:
            self._epoch_ends.add(len(self._waiting))
        else:
            self._close_epoch()

    def score(self) -> None:
        """Score the batches that are waiting."""
        waiting, ends = self._waiting, self._epoch_ends
        if not waiting:
            return
        self._waiting, self._waiting_size, self._epoch_ends = [], 0, set()
        sizes = [len(prediction) for prediction, _, _ in waiting]
        totals = self._totals(waiting, sizes)
        self.finite &= math.isfinite(sum(totals))
        if math.isnan(self.first_batch):
            self.first_batch = totals[0] / sizes[0]
        self.last_batch = totals[-1] / sizes[-1]
        for number, (total, rows) in enumerate(zip(totals, sizes), 1):
            self._total += total
            self._rows += rows
            if number in ends:
                self._close_epoch()

    def _close_epoch(self) -> None:
        self.means.append(self._total / self._rows)
        self._total, self._rows = 0.0, 0

    def _totals(
        self, batches: list[tuple[Array, Array, Array | None]], sizes: list[int]
    ) -> list[float]:
        """Each batch's sum of row losses."""
        prediction, target, weights = batches[0]
        if len(batches) == 1:
            return [WeightedLoss(self._loss, weights).forward(prediction, target) * sizes[0]]
        predictions, targets, all_weights = zip(*batches)
        weights = None if weights is None else np.concatenate(all_weights)
        losses = row_losses(
            self._loss, np.concatenate(predictions), np.concatenate(targets), weights
        )
        totals: list[float] = np.add.reduceat(losses, np.cumsum([0, *sizes[:-1]])).tolist()
        return totals
