"""The loop over epochs, with all that happens between them."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from time import monotonic
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.backprop.step import step
from tinynet.inputs.arrays import Array, NotFiniteError
from tinynet.inputs.examples import Batch, Examples
from tinynet.inputs.settings import count
from tinynet.model.built_ins import built_in
from tinynet.model.layer import block_rows
from tinynet.model.loss import as_prepared
from tinynet.model.state import Snapshot
from tinynet.model.tree import LayerError, name_position
from tinynet.optimizers.full_batch import FullBatchOptimizer
from tinynet.training.divergence import Guard, advice
from tinynet.training.history import History
from tinynet.training.progress import Progress
from tinynet.training.reading import read_tuple, remember_names
from tinynet.training.stopping import EarlyStopping
from tinynet.training.weighting import WeightedLoss


class Run:
    """One call of `fit` or `fit_stream`."""

    def __init__(
        self,
        model: Layer,
        loss: Loss,
        optimizer: Optimizer,
        data: Examples,
        validation: Any = None,
        patience: int | None = None,
        on_epoch: Callable[[History], object] | None = None,
    ) -> None:
        if on_epoch is not None and not callable(on_epoch):
            raise TypeError(f"on_epoch must be a function of the History, not {on_epoch!r}")
        if patience is not None and validation is None:
            raise ValueError("patience watches the validation loss: give validation=(x, y) too")
        self.model, self.loss, self.optimizer, self.data = model, loss, optimizer, data
        self.history = History()
        self.warning = ""  # what the user should hear about a run that has ended
        self.held_out = None
        if validation is not None:
            self.held_out = read_tuple(model, loss, validation, "validation", data, weighted=True)
            self._block_rows = block_rows(model)
        self._stopping = None if patience is None else EarlyStopping(model, patience)
        self._on_epoch, self._users_errstate = on_epoch, np.geterr()
        self._guard = Guard(model, optimizer, self.history)
        self._last_batch: Batch | None = None
        self._steps = 0
        self._first_step = self._last_step = math.nan  # their losses

    def train(
        self, batches: Callable[[], Iterable[Batch]], epochs: int, progress: bool | None
    ) -> None:
        """Train for up to `epochs` epochs. Each call of `batches` gives one epoch's batches."""
        bar = Progress(count(epochs, "epochs", least=0), progress)
        options = backward_options(self.model)
        if isinstance(self.optimizer, FullBatchOptimizer):
            loss = WeightedLoss(self.loss, self.data.weights)
            losses = self.optimizer.iterations(self.model, loss, self.data, **options)
        else:
            losses = self._epochs_of_steps(batches, options)
        remember_names(self.model, self.data)
        try:
            with np.errstate(all="ignore"):  # overflow is reported once, as divergence
                self._loop(losses, epochs, bar)
        finally:
            if self._stopping is not None:
                self._stopping.restore()
            bar.close(self.history.loss)

    def finish(self) -> History:
        if self.warning:
            warnings.warn(self.warning, RuntimeWarning, stacklevel=3)
        return self.history

    def _epochs_of_steps(
        self, batches: Callable[[], Iterable[Batch]], options: dict[str, bool]
    ) -> Iterator[float]:
        """Train, and after each epoch give its mean loss over the rows."""
        model, optimizer, is_ours = self.model, self.optimizer, built_in(self.model)
        loss: Any = self.loss
        last_batch = None
        while True:
            mean, rows = 0.0, 0
            for batch in batches():
                if batch is not last_batch:  # a full batch is the same one every time
                    x, target, weights = self._last_batch = last_batch = batch
                    size = len(x)
                    if weights is not None:
                        loss = WeightedLoss(self.loss, weights)
                    target = as_prepared(target, loss)
                # A user's layer may write into x. If it is in a Sequential, that makes the copy.
                given = x if is_ours else x.copy()
                try:
                    value = float(step(model, loss, optimizer, given, target, **options))
                except NotFiniteError:
                    value = math.nan
                except LayerError as error:
                    name_position(error, model)
                    raise
                self._last_step = value
                if not self._steps:
                    self._first_step = value
                self._steps += 1
                rows += size
                mean += (value - mean) * (size / rows)
                if not math.isfinite(value):
                    break
            yield mean

    def _loop(self, losses: Iterator[float], epochs: int, bar: Progress) -> None:
        history, guard, stopping = self.history, self._guard, self._stopping
        if self.held_out is not None:  # this also refuses at once a model that cannot predict
            start = self._validate(self.held_out)
            if stopping is not None:
                stopping.should_stop(0, start)
        is_watched = self._on_epoch is not None or stopping is not None
        # A checkpoint takes as long as several small steps, so take fewer as the run goes on.
        widest_gap = 16 if is_watched else 500
        next_checkpoint = 1
        for epoch, loss in zip(range(1, epochs + 1), losses):
            guard.see_epoch(loss)
            history.loss.append(loss)
            if self.held_out is not None:
                history.val_loss.append(self._validate(self.held_out))
            done = self._steps or epoch  # a full-batch optimizer makes one iteration an epoch
            if done >= next_checkpoint and epoch < epochs:
                guard.checkpoint()
                next_checkpoint = done + min(2 * done, widest_gap)
            if is_watched and self._should_stop(epoch):
                break
            if monotonic() > bar.due:
                bar.show(epoch, loss)
        if history.loss:
            guard.checkpoint()
            self.warning = self._review()

    def _should_stop(self, epoch: int) -> bool:
        stopping = self._stopping
        out_of_patience = stopping is not None and stopping.should_stop(
            epoch, self.history.val_loss[-1]
        )
        if self._on_epoch is None:
            return out_of_patience
        try:
            with np.errstate(**self._users_errstate):
                answer = self._on_epoch(self.history)
        except NotFiniteError:
            self._loss_after_last_step()  # raises if the fault is the model's, not the callback's
            raise
        # Only True stops, so that a one-line callback may return whatever its last call did.
        return out_of_patience or answer is True or answer is np.True_

    def _validate(self, data: Examples) -> float:
        total = 0.0
        try:
            for x, target, weights in data.in_order(self._block_rows):
                loss = WeightedLoss(self.loss, weights)
                total += loss.forward(self.model.predict(x), target) * len(x)
        except NotFiniteError:
            total = math.nan
        if total == math.inf:  # one wild validation row can do that to a healthy run
            return total
        return self._guard.check(total / data.rows, "the validation loss")

    def _loss_after_last_step(self) -> float:
        """No later step will show whether the last one blew up, so score its batch again."""
        if self._last_batch is None:
            return self.history.loss[-1]
        x, target, weights = self._last_batch
        try:
            loss = WeightedLoss(self.loss, weights).forward(self._trial_pass(x), target)
        except NotFiniteError:
            loss = math.nan
        return self._guard.check(loss, "the loss")

    def _trial_pass(self, x: Array) -> Array:
        with Snapshot(self.model):
            return np.array(self.model.forward(x.copy())[0])

    def _review(self) -> str:
        """A warning for a run that went badly, or else ""."""
        at_the_end, optimizer = self._loss_after_last_step(), self.optimizer
        if (
            isinstance(optimizer, FullBatchOptimizer)
            and optimizer.converged
            and self._is_constant()
        ):
            optimizer.converged = False
            return (
                "training got stuck with the model giving every row the same prediction: scale the "
                "inputs (see Standardize) and targets, or lower any weight_decay"
            )
        if self._stopping is None:
            return self._guard.growth(self._first_step, self._last_step, at_the_end)
        if self._stopping.best_epoch == 0:
            return (
                "no epoch beat the starting validation loss, so the model keeps its starting "
                f"weights: {advice(optimizer, 'raise patience')}"
            )
        return ""

    def _is_constant(self) -> bool:
        """Does the prediction stay the same, to six digits, where x and the target vary?"""
        x, target, _ = self.data.take(slice(None, None, 1 + self.data.rows // 2048))
        x_range, y_range, p_range = (
            np.ptp(a, axis=0).max() for a in (x, target, self._trial_pass(x))
        )
        return bool(x_range > 0 and p_range < 1e-6 * y_range)


def backward_options(model: Layer) -> dict[str, bool]:
    """{"input_grad": False} if the model's `backward` and its first layer's accept it, else {}."""
    if "input_grad" not in (getattr(model.backward, "__kwdefaults__", None) or ()):
        return {}
    is_chain = model._declared.joins == "chain"
    return backward_options(model._joined_layers[0]) if is_chain else {"input_grad": False}
