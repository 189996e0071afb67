"""The loss of each epoch, and the tally that works it out cheaply."""

import math
from dataclasses import dataclass, field

import numpy as np

from tinynet.backprop.losses import Loss
from tinynet.support.arrays import Array
from tinynet.training.shortcuts import is_built_in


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


class Tally:
    """Adds up batch losses into epoch means, which it appends to `means`.

    Only the history needs the loss's value, so with `patient` the predictions of many small steps
    are put aside and scored in one call.
    """

    def __init__(self, loss: Loss, means: list[float], patient: bool) -> None:
        self.means = means
        self.first_batch: float | None = None
        self.finite = True
        self.total = 0.0  # so far in the unfinished epoch
        self._rows = 0
        self._loss, self._by_rows = loss, is_built_in(loss)
        self._capacity = 16_384 if patient else 0
        self._waiting: list[tuple[Array, Array, Array | None]] = []
        self._waiting_size = 0
        self._epoch_ends: set[int] = set()

    def record(self, prediction: Array, y: Array, weights: Array | None) -> None:
        self._waiting.append((prediction, y, weights))
        self._waiting_size += prediction.size + 64  # 64, so that tiny batches are not kept long
        if self._waiting_size > self._capacity:
            self.settle()

    def end_epoch(self) -> None:
        if self._waiting:
            self._epoch_ends.add(len(self._waiting))
        else:
            self._close_epoch()

    def settle(self) -> None:
        """Score the batches that are waiting."""
        waiting, ends = self._waiting, self._epoch_ends
        if not waiting:
            return
        self._waiting, self._waiting_size, self._epoch_ends = [], 0, set()
        sizes = [len(batch[0]) for batch in waiting]
        totals = self._totals(waiting, sizes)
        self.finite &= math.isfinite(sum(totals))
        if self.first_batch is None:
            self.first_batch = totals[0] / sizes[0]
        for number, (total, rows) in enumerate(zip(totals, sizes), 1):
            self.total += total
            self._rows += rows
            if number in ends:
                self._close_epoch()

    def _close_epoch(self) -> None:
        self.means.append(self.total / self._rows)
        self.total, self._rows = 0.0, 0

    def _totals(
        self, batches: list[tuple[Array, Array, Array | None]], sizes: list[int]
    ) -> list[float]:
        """Each batch's sum of row losses."""
        p, y, weights = batches[0]
        if not self._by_rows:  # a user's loss gives only a mean, and its batches never wait
            if weights is None:
                return [float(self._loss.forward(p, y)) * len(p)]
            groups = [(weight, weights[:, 0] == weight) for weight in np.unique(weights)]
            return [float(sum(w * on.sum() * self._loss.forward(p[on], y[on]) for w, on in groups))]
        if len(batches) > 1:
            ps, ys, all_weights = zip(*batches)
            p, y = np.concatenate(ps), np.concatenate(ys)
            weights = None if weights is None else np.concatenate(all_weights)
        losses = self._loss.row_losses(p, y)
        if weights is not None:
            losses = losses * weights
        if len(batches) == 1:
            return [float(np.add.reduce(losses, None))]
        starts = np.cumsum([0, *sizes[:-1]])
        totals: list[float] = np.add.reduceat(losses.ravel(), starts).tolist()
        return totals
