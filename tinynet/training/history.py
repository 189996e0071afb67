"""The loss of each epoch, and the meter that works it out cheaply."""

import math
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from tinynet.backprop.losses import Loss
from tinynet.data import Array, Batch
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
        self._waiting: list[Batch] = []  # each a prediction, its target and its weights
        self._epoch_ends: list[int] = []  # how many batches were waiting as each epoch ended
        self._capacity = self._room = 16_384 if in_bulk else 0  # entries

    def record(self, prediction: Array, target: Array, weights: Array | None) -> None:
        self._waiting.append((prediction, target, weights))
        self._room -= prediction.size + 64  # 64, so that tiny batches are not kept long
        if self._room < 0:
            self.score()

    def end_epoch(self) -> None:
        self._epoch_ends.append(len(self._waiting))

    def score(self) -> None:
        """Score the batches that are waiting, and bring `means` up to date."""
        waiting, ends = self._waiting, self._epoch_ends
        self._waiting, self._epoch_ends, self._room = [], [], self._capacity
        sizes = [len(batch[0]) for batch in waiting]
        totals = self._totals(waiting, sizes) if waiting else []
        if waiting:
            self.finite &= math.isfinite(sum(totals))
            self.last_batch = totals[-1] / sizes[-1]
            if math.isnan(self.first_batch):
                self.first_batch = totals[0] / sizes[0]
        total, rows, done = self._total, self._rows, 0
        for end in ends:
            while done < end:
                total, rows, done = total + totals[done], rows + sizes[done], done + 1
            self.means.append(total / rows)
            total, rows = 0.0, 0
        self._total, self._rows = total + sum(totals[done:]), rows + sum(sizes[done:])

    def _totals(self, batches: list[Batch], sizes: list[int]) -> list[float]:
        """Each batch's sum of row losses."""
        prediction, target, weights = batches[0]
        if len(batches) == 1:
            return [WeightedLoss(self._loss, weights).forward(prediction, target) * sizes[0]]
        predictions, targets, all_weights = zip(*batches)
        prediction, target = np.concatenate(predictions), np.concatenate(targets)
        weights = None if weights is None else np.concatenate(all_weights)
        losses = row_losses(self._loss, prediction, target, weights)
        totals: list[float] = np.add.reduceat(losses, [0, *accumulate(sizes[:-1])]).tolist()
        return totals
