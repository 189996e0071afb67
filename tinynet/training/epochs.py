"""The loop over epochs, with all that happens between them."""

import math
import warnings
from collections.abc import Callable, Iterable
from time import monotonic

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.support.arrays import Data
from tinynet.support.doors import inside, naming_positions
from tinynet.support.settings import count
from tinynet.support.snapshots import Snapshot
from tinynet.training.divergence import ADVICE, blew_up, check_losses, check_weights
from tinynet.training.examples import Batch, Examples
from tinynet.training.history import History, Tally
from tinynet.training.progress import Progress
from tinynet.training.shortcuts import Plan


class Run:
    """One call of `fit` or `fit_stream`."""

    def __init__(
        self,
        model: Layer,
        loss: Loss,
        optimizer: Optimizer,
        data: Examples,
        validation: tuple[Data, Data] | None = None,
        patience: int | None = None,
        on_epoch: Callable[[History], object] | None = None,
    ) -> None:
        if on_epoch is not None and not callable(on_epoch):
            raise TypeError(f"on_epoch must be a function of the History, not {on_epoch!r}")
        if patience is not None and validation is None:
            raise ValueError("patience watches the validation loss: give validation=(x, y) too")
        self.history = History()
        self._model, self._data, self._on_epoch = model, data, on_epoch
        self._patience = None if patience is None else count(patience, "patience")
        self._held_out = None
        if validation is not None:
            self._held_out = Examples.from_pair(model, loss, validation, "validation", data)
            with Snapshot(model, parameters=False):
                model.predict(self._held_out.x[:2])  # refuse now a model that cannot predict
        self._plan = plan = Plan(model, loss)
        self._tally = Tally(plan.loss, self.history.loss, patient=plan.is_built_in)
        self._val_tally = Tally(plan.loss, self.history.val_loss, patient=plan.is_built_in)
        self._step = plan.step(optimizer.step, self._tally.record)
        # A user's stream and callback run outside this context, so their input is checked.
        self._inside = inside(data.dtype).run
        self._best: Snapshot | None = None
        self._best_epoch, self._best_loss = 0, math.inf

    def train(
        self, one_epoch: Callable[[], Iterable[Batch]], epochs: int, progress: bool | None
    ) -> None:
        epochs = count(epochs, "epochs", least=0)
        bar = Progress(epochs, progress)
        if self._data.names:
            self._model.input_names = self._data.names
        try:
            with naming_positions(self._model):
                self._loop(one_epoch, epochs, bar)
        finally:
            bar.close(self.history.loss)
            if self._best is not None:
                self._best.restore()

    def finish(self) -> History:
        """The History, after a last look for signs that the run blew up."""
        losses = self.history.loss
        check_weights(self._model, len(losses))
        if losses and blew_up(losses, start := self._tally.first_batch or 0.0):
            message = f"the loss grew from {start:.4g} to {losses[-1]:.4g}: {ADVICE}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return self.history

    def _loop(self, one_epoch: Callable[[], Iterable[Batch]], epochs: int, bar: Progress) -> None:
        run_inside, step, tally = self._inside, self._step.run, self._tally
        watched = self._on_epoch is not None or self._patience is not None
        for epoch in range(1, epochs + 1):
            for x, y, weights in one_epoch():
                run_inside(step, x, y, weights)
                if not tally.finite:
                    self._settle()
            tally.end_epoch()
            if self._held_out is not None:
                run_inside(self._validate, self._held_out)
            if watched and self._should_stop(epoch):
                break
            if monotonic() > bar.due:
                self._settle()
                bar.show(epoch, self.history.loss[-1])
        self._settle()

    def _validate(self, data: Examples) -> None:
        for x, y, _ in data.in_order():
            for layer in self._plan.layers:
                x = layer.predict(x)
            self._val_tally.record(x, y, None)
        self._val_tally.end_epoch()

    def _settle(self) -> None:
        """Bring the History up to date, and raise if the run has diverged."""
        self._inside(self._tally.settle)
        self._inside(self._val_tally.settle)
        if not self._tally.finite:
            check_losses(self.history.loss, self._tally.total)

    def _should_stop(self, epoch: int) -> bool:
        self._settle()
        if self._patience is not None and self.history.val_loss[-1] < self._best_loss:
            self._best_epoch, self._best_loss = epoch, self.history.val_loss[-1]
            self._best = Snapshot(self._model)
        answer = self._on_epoch(self.history) if self._on_epoch is not None else None
        # Only True stops, so that a one-line callback may return whatever its last call did.
        if answer is True or answer is np.True_:
            return True
        return self._patience is not None and epoch - self._best_epoch >= self._patience


def fit_alone(
    model: Layer, loss: Loss, optimizer: Optimizer, data: Examples, epochs: int
) -> History:
    """A silent full-batch run. If it diverges, the epochs that it did not reach are NaN."""
    run, everything = Run(model, loss, optimizer, data), [data.take()]
    try:
        run.train(lambda: everything, epochs, progress=False)
    except FloatingPointError:
        run.history.loss += [math.nan] * (epochs - len(run.history.loss))
    return run.history
