"""One call of `fit`, with scikit-learn's rules applied between the epochs."""

import math
from dataclasses import dataclass, field

import numpy as np

import tinynet as tn
from tinynet.estimators.network import Network, Rows
from tinynet.estimators.settings import Settings
from tinynet.estimators.solvers import Stochastic, full_batch
from tinynet.estimators.stopping import Stopping
from tinynet.inputs.arrays import NotFiniteError


class DivergedError(FloatingPointError, ValueError):
    """Both what tinynet raises for divergence, and what scikit-learn does."""


@dataclass
class Record:
    """What carries over from one call to the next."""

    losses: list[float] = field(default_factory=list)
    lowest_loss: float = math.inf
    scores: list[float] = field(default_factory=list)  # of the held-out rows
    rows_seen: int = 0
    optimizer: Stochastic | None = None


@dataclass
class Training:
    settings: Settings
    network: Network
    record: Record
    model: tn.Sequential
    rows: Rows
    stopping: Stopping
    verbose: bool | int = False
    losses: list[float] = field(default_factory=list)  # in the user's units, with the penalty
    converged: bool = False

    def run(self, epochs: int) -> None:
        x, target, weights = self.rows
        self.optimizer = self._optimizer()
        try:
            with np.errstate(all="ignore"):
                tn.fit(
                    self.model,
                    x,
                    target,
                    loss=self.network.output.loss,
                    optimizer=self.optimizer,
                    epochs=epochs,
                    batch_size=self.settings._batch(len(x)),
                    shuffle=self.settings.shuffle,
                    sample_weight=weights,
                    on_epoch=self._after_epoch,
                    rng=self.network.rng,
                    progress=False,
                )
        except (FloatingPointError, NotFiniteError) as error:  # the second from held-out rows
            self.record.optimizer = None
            raise DivergedError("training diverged: lower learning_rate_init") from error
        finally:
            if self.stopping.best is not None:
                self.stopping.best.restore()
        self.converged |= getattr(self.optimizer, "converged", False)

    def add_to_record(self) -> None:
        record = self.record
        record.rows_seen = self._rows_seen()
        record.losses += self.losses
        record.lowest_loss = min([record.lowest_loss, *self.losses])
        record.scores += self.stopping.scores

    def is_out_of_evaluations(self) -> bool:
        """The starting point counts as one."""
        optimizer = self.optimizer
        return (
            isinstance(optimizer, tn.LBFGS) and optimizer.evaluations + 1 >= self.settings.max_fun
        )

    def _rows_seen(self) -> int:
        return self.record.rows_seen + len(self.losses) * len(self.rows.target)

    def _optimizer(self) -> tn.Optimizer:
        settings, record, rows = self.settings, self.record, self.rows
        parameters, gain = self.network.parameters, self.network.output.gain
        if not settings._is_stochastic():
            decay = settings.alpha / rows.total_weight()
            return full_batch(parameters, settings.solver, gain * decay, gain * self.stopping.tol)
        if record.optimizer is None or record.optimizer.solver != settings.solver:
            record.optimizer = Stochastic(parameters, settings, gain)
        record.optimizer.plan_epochs(settings.alpha, rows, settings._batch(len(rows.target)))
        return record.optimizer

    def _after_epoch(self, history: tn.History) -> bool:
        optimizer, stopping = self.optimizer, self.stopping
        loss = self.network.output.reported(history.loss[-1])
        if isinstance(optimizer, Stochastic):  # a full-batch optimizer has added its penalty
            loss, optimizer.penalty = loss + optimizer.penalty, 0.0
        self.losses.append(loss * self.network.y_scale.loss_unit())
        stopping.see(loss)
        if self.verbose:
            print(f"Iteration {len(self.losses)}, loss = {self.losses[-1]:.8f}")
            if stopping.scores:
                print(f"Validation score: {stopping.scores[-1]:f}")
        if self.settings.solver == "sgd":
            self._set_next_rate()
        if isinstance(optimizer, Stochastic) or stopping.scores:  # else tol is for the gradient
            self.converged = stopping.has_stalled()
        return self.converged or self.is_out_of_evaluations()

    def _set_next_rate(self) -> None:
        settings, optimizer, stopping = self.settings, self.optimizer, self.stopping
        if settings.learning_rate == "invscaling":
            slowing = (self._rows_seen() + 1) ** settings.power_t
            optimizer.lr = settings.learning_rate_init / slowing
        elif (
            settings.learning_rate == "adaptive" and stopping.has_stalled() and optimizer.lr > 1e-6
        ):
            optimizer.lr /= 5
            stopping.idle_epochs = 0
