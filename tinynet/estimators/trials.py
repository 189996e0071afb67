"""Decide how long to train, by trial runs that are scored on held-out rows."""

import math

import numpy as np

import tinynet as tn
from tinynet.estimators.holdout import Table, split
from tinynet.estimators.network import Network, Rows
from tinynet.estimators.settings import USUAL_EPOCHS, Settings
from tinynet.estimators.stopping import HeldOut, Stopping
from tinynet.estimators.training import Record, Training
from tinynet.model.state import Snapshot

MOST_STEPS = 5_000
HELD_OUT = 0.2


def choose_epochs(
    settings: Settings, network: Network, model: tn.Sequential, rows: Rows, table: Table
) -> int:
    """The most epochs that the real run, on all the rows, may take."""
    if not settings._is_stochastic() or table == "few rows":
        return settings.max_iter or USUAL_EPOCHS
    steps = settings._steps_per_epoch(len(rows.target))
    most = settings.max_iter or max(USUAL_EPOCHS, MOST_STEPS // steps)
    least = min(settings.max_iter or 1, USUAL_EPOCHS)
    has_own_rule = settings.early_stopping or settings.n_iter_no_change is not None
    if has_own_rule or table == "cases" or least == most:
        return most
    folds = 3 if len(rows.target) < 500 else 1  # a few held-out rows may stop a trial by chance
    best: list[int] = []
    for training, held in split(rows, network.output.has_classes, HELD_OUT, network.rng, folds):
        trial = Trial(settings, network, training, HeldOut(network, model, held))
        with Snapshot(*network.parameters):
            Training(settings, network, Record(), model, training, trial).run(most)
        best.append(trial.best_steps)
        if np.median(best) > 1_000:  # so long a gain is no chance
            break
    if not best:
        return most
    # With more rows to learn from, the real run can use more steps.
    return min(most, max(least, math.ceil(np.median(best) / (1 - HELD_OUT) / steps)))


class Trial(Stopping):
    """Notes the step with the lowest held-out loss, and stalls when the gains become slight."""

    def __init__(self, settings: Settings, network: Network, rows: Rows, held: HeldOut) -> None:
        super().__init__(settings, network, rows, patient=True)
        self._held, self._lowest = held, math.inf
        self._slight = 1e-3 if network.output.has_classes else 1e-4
        self._steps = self.best_steps = 0

    def see(self, training_loss: float, /) -> None:
        self._steps += self.steps_per_epoch
        if self._steps % 5 >= self.steps_per_epoch:  # look only every fifth step, to save time
            self.idle_epochs += 1
            return
        loss = self._held.outputs_and_loss()[1]
        self.tol = self._slight + 0.005 * loss
        super().see(loss)
        if loss < self._lowest:
            self._lowest, self.best_steps = loss, self._steps
