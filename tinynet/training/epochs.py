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
from tinynet.data import Batch, Examples, NotFiniteError, count
from tinynet.optimizers.full_batch import FullBatchOptimizer
from tinynet.structure import InputSpec, Snapshot, is_built_in
from tinynet.training.divergence import Checkpoints, DivergenceError, advice, blew_up, diverged
from tinynet.training.history import History, LossMeter
from tinynet.training.progress import Progress
from tinynet.training.reading import read_tuple, remember_names
from tinynet.training.stopping import EarlyStopping
from tinynet.training.weighting import WeightedLoss, has_terms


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
        self.held_out = None
        if validation is not None:
            self.held_out = read_tuple(model, loss, validation, "validation", data, weighted=True)
            with Snapshot(model, values=False, gradients=False):
                model.predict(self.held_out.x[:2])  # refuse now a model that cannot predict
        self._stopping = None if patience is None else EarlyStopping(model, patience)
        self._on_epoch, self._users_errstate = on_epoch, np.geterr()
        # A user's layer may reuse its output array, which then cannot be put aside.
        self._meter = LossMeter(loss, self.history.loss, has_terms(loss) and is_built_in(model))
        self._last_batch: Batch | None = None
        self._steps = 0
        self._final_loss = math.nan

    def train(
        self, batches: Callable[[], Iterable[Batch]], epochs: int, progress: bool | None
    ) -> None:
        """Each call of `batches` gives one epoch's."""
        bar = Progress(count(epochs, "epochs", least=0), progress)
        if isinstance(self.optimizer, FullBatchOptimizer):
            loss = WeightedLoss(self.loss, self.data.weights)
            options = {"input_grad": False} if takes_input_grad(self.model) else {}
            passes = self._iterate(
                self.optimizer.iterations(self.model, loss, self.data, **options)
            )
        else:
            passes = self._take_steps(batches)
        remember_names(self.model, self.data)
        checkpoints = Checkpoints(self.model, self.optimizer, self.history.loss)
        try:
            with np.errstate(all="ignore"):  # overflow is reported once, as divergence
                self._loop(passes, epochs, checkpoints, bar)
        except DivergenceError as error:
            if not hasattr(error, "history"):  # or it comes from another fit, inside on_epoch
                checkpoints.restore()
                error.history = self.history
            raise
        finally:
            if self._stopping is not None:
                self._stopping.restore()
            bar.close(self.history.loss)

    def _take_steps(self, batches: Callable[[], Iterable[Batch]]) -> Iterator[None]:
        """Train, pausing after each epoch."""
        model, loss, optimizer, meter = self.model, self.loss, self.optimizer, self._meter
        input_grad = not takes_input_grad(model)
        our_loss, our_model = is_built_in(loss), is_built_in(model)
        while True:
            for self._last_batch in batches():
                x, target, weights = self._last_batch
                if not our_model:
                    x = x.copy()  # it may write into its input; our containers see to that
                batch_loss: Any = (
                    loss if our_loss and weights is None else WeightedLoss(loss, weights)
                )
                try:
                    prediction = step(model, batch_loss, optimizer, x, target, input_grad)
                except NotFiniteError:
                    raise self._diverged("the loss") from None
                self._steps += 1
                meter.record(prediction, target, weights)
                if not meter.finite:
                    raise self._diverged("the loss")
            meter.end_epoch()
            yield

    def _iterate(self, losses: Iterator[float]) -> Iterator[None]:
        """The same, for an optimizer that runs the model itself."""
        for loss in losses:
            self._steps += 1
            self.history.loss.append(loss)
            if not math.isfinite(loss):
                raise self._diverged("the loss")
            yield

    def _loop(
        self, passes: Iterator[None], epochs: int, checkpoints: Checkpoints, bar: Progress
    ) -> None:
        watched = self._on_epoch is not None or self._stopping is not None
        if self._stopping is not None and self.held_out is not None:
            self._stopping.should_stop(0, self._validate(self.held_out))
        next_checkpoint = 0
        for epoch, _ in zip(range(1, epochs + 1), passes):
            if self.held_out is not None:
                self.history.val_loss.append(self._validate(self.held_out))
            if self._steps > next_checkpoint and epoch < epochs:
                self._score()
                checkpoints.add(epoch)
                # A checkpoint costs a few small steps. They come sooner early on, or if watched.
                next_checkpoint = self._steps + (
                    min(self._steps // 4, 16) if watched else min(2 * self._steps, 500)
                )
            if watched and self._should_stop(epoch):
                break
            if monotonic() > bar.due:
                self._score()
                bar.show(epoch, self.history.loss[-1])
        self._score()
        checkpoints.add(len(self.history.loss))
        self._final_loss = self._loss_after_last_step()

    def _should_stop(self, epoch: int) -> bool:
        self._score()
        out_of_patience = self._stopping is not None and self._stopping.should_stop(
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
            for x, target, weights in data.in_order(InputSpec.of(self.model).block_rows):
                loss = WeightedLoss(self.loss, weights)
                total += loss.forward(self.model.predict(x), target) * len(x)
        except NotFiniteError:
            total = math.nan
        if math.isnan(total):
            raise self._diverged("the validation loss", finished=True)
        return total / data.rows

    def _loss_after_last_step(self) -> float:
        """No later step will show whether the last one blew up, so score its batch again."""
        if self._last_batch is None:
            return math.nan
        x, target, weights = self._last_batch
        try:
            with Snapshot(self.model, values=False, gradients=False):
                prediction = self.model.forward(x.copy())[0]
            loss = WeightedLoss(self.loss, weights).forward(prediction, target)
        except NotFiniteError:
            loss = math.nan
        if not math.isfinite(loss):
            raise self._diverged("the loss", finished=True)
        return loss

    def _score(self) -> None:
        """Bring the History up to date."""
        self._meter.score()
        if not self._meter.finite:
            raise self._diverged("the loss")

    def _diverged(self, what: str, finished: bool = False) -> DivergenceError:
        """The error, once the History has been cut back to its finite epochs."""
        self._meter.score()
        losses = self.history.loss
        finite = next((i for i, loss in enumerate(losses) if not math.isfinite(loss)), len(losses))
        epoch = finite if finished and finite == len(losses) else finite + 1
        del losses[finite:], self.history.val_loss[finite:]
        return diverged(what, epoch, self.optimizer)

    def finish(self) -> History:
        """The History, after a warning if the run went badly."""
        for message in self.warnings():
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return self.history

    def warnings(self) -> Iterator[str]:
        """What the user should hear about a run that has ended."""
        losses, remedy = self.history.loss, advice(self.optimizer)
        first, last, after = self._meter.first_batch, self._meter.last_batch, self._final_loss
        if not losses:
            return
        if self._stopping is not None:
            if self._stopping.best_epoch == 0:
                yield (
                    "no epoch beat the starting validation loss, so the model keeps its starting "
                    f"weights: {advice(self.optimizer, 'raise patience')}"
                )
        # A first batch may be an easy one, so it gets far more room than a whole first epoch.
        elif blew_up(losses[-1], losses[0]) or losses[-1] > 1e6 * (abs(first) + 1):
            yield f"the loss grew from {first:.4g} to {losses[-1]:.4g}: {remedy}"
        elif blew_up(after, max(losses[0], last)):
            yield f"the loss grew from {last:.4g} to {after:.4g} in the last step: {remedy}"


def takes_input_grad(layer: Any) -> bool:
    """Can this layer's `backward`, and any that it hands the option to, leave out dL/dx?"""
    if "input_grad" not in (getattr(layer.backward, "__kwdefaults__", None) or ()):
        return False
    return layer.built_in.joins != "chain" or takes_input_grad(layer.layers[0])
