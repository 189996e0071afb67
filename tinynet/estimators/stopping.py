"""The rules that say when a run has stalled: by its own loss, or by held-out rows."""

import math

import numpy as np

import tinynet as tn
from tinynet.estimators.network import Network, Rows
from tinynet.estimators.settings import USUAL_PATIENCE, Settings
from tinynet.inputs.arrays import Array
from tinynet.model.state import Snapshot
from tinynet.training.weighting import row_losses

PATIENCE_IN_STEPS = 200  # on little data an epoch is a step or two, and ten of them show nothing


class Stopping:
    """Counts the epochs since the training loss last fell by `tol`.

    In scikit-learn it must do so in one epoch. If `patient`, small falls add up, for longer.
    """

    def __init__(self, settings: Settings, network: Network, rows: Rows, patient: bool) -> None:
        # tol is meant in the user's units, but a tiny target must not stop the run at once.
        self.tol = settings.tol / max(1, network.y_scale.loss_unit())
        self.patient, self.patience = patient, settings.n_iter_no_change or USUAL_PATIENCE
        self.steps_per_epoch = settings._steps_per_epoch(len(rows.target))
        if patient:
            self.patience = max(self.patience, PATIENCE_IN_STEPS // self.steps_per_epoch)
        self.level, self.idle_epochs = math.inf, 0
        self.scores: list[float] = []  # of held-out rows, if there are any
        self.best: Snapshot | None = None  # the weights to end on, if not the last

    def see(self, loss: float, /) -> None:
        has_fallen = loss < self.level - self.tol
        self.idle_epochs = 0 if has_fallen else self.idle_epochs + 1
        if has_fallen or not self.patient:
            self.level = min(self.level, loss)

    def has_stalled(self) -> bool:
        return self.idle_epochs > self.patience


class HeldOut:
    """Rows that the model does not train on."""

    def __init__(self, network: Network, model: tn.Sequential, rows: Rows) -> None:
        self.output, self.model, self.rows = network.output, model, rows
        shape, dtype = (len(rows.target), self.output.width), rows.target.dtype
        self._target = self.output.loss.prepare_target(rows.target, shape, dtype)[:]
        self._ceiling = math.nan

    def outputs_and_loss(self) -> tuple[Array, float]:
        """A row's loss is capped, or one wild value in it would decide when training stops."""
        z = self.model.predict(self.rows.x)
        losses = row_losses(self.output.loss, z, self._target, None)
        if not np.isfinite(losses).all():
            raise FloatingPointError
        if math.isnan(self._ceiling):
            self._ceiling = 20 * float(np.quantile(losses, 0.8, method="lower")) + 1
        mean = np.average(np.minimum(losses, self._ceiling), weights=self.rows.weights)
        return z, self.output.reported(float(mean))


class EarlyStopping(Stopping):
    """Goes by the held-out loss instead, as a few rows' accuracy moves in jumps and by luck."""

    def __init__(
        self, settings: Settings, network: Network, rows: Rows, patient: bool, held: HeldOut
    ) -> None:
        super().__init__(settings, network, rows, patient)
        self.tol = settings.tol  # like a score, the scaled loss has no units
        self._held, self._parameters, self._lowest = held, network.parameters, math.inf

    def see(self, training_loss: float, /) -> None:
        held = self._held
        z, loss = held.outputs_and_loss()
        super().see(loss)
        self.scores.append(held.output.score(z, held.rows.target, held.rows.weights))
        if loss < self._lowest:
            self._lowest, self.best = loss, Snapshot(*self._parameters)
