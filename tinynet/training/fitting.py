"""`fit` and `fit_stream`: check everything, then repeat the training step."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from functools import cache
from itertools import chain
from typing import TypeAlias

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.inputs.arrays import Data, Seed
from tinynet.inputs.examples import Batch, Examples
from tinynet.inputs.memory import reserve
from tinynet.inputs.settings import count
from tinynet.optimizers.full_batch import FullBatchOptimizer
from tinynet.training.divergence import DivergenceError
from tinynet.training.epochs import Run
from tinynet.training.history import History
from tinynet.training.pairing import check_batches_of_one, check_model_and_loss, check_optimizer
from tinynet.training.reading import read_examples, read_tuple
from tinynet.training.stopping import unseen_classes

Validation: TypeAlias = tuple[Data, Data] | tuple[Data, Data, Data] | None


def fit(
    model: Layer,
    x: Data,
    y: Data,
    *,
    loss: Loss,
    optimizer: Optimizer,
    epochs: int,
    batch_size: int | None = None,
    shuffle: bool = True,
    validation: Validation = None,
    patience: int | None = None,
    sample_weight: Data = None,
    on_epoch: Callable[[History], object] | None = None,
    rng: Seed = None,
    progress: bool | None = None,
) -> History:
    """Train `model` in place to predict the targets `y`, and return the loss of each epoch.

    batch_size     rows per step; None for all the rows at once
    shuffle        whether `rng` puts the rows in a new order for each epoch's batches
    validation     (x, y) or (x, y, weights), to score after each epoch
    patience       stop after this many epochs with no better validation loss, and keep the best
    sample_weight  one weight per row; the loss is then the weighted mean
    on_epoch       called with the History after each epoch; it may return True to stop
    progress       force the bar on or off; by default it shows on long, interactive runs

    A run that diverges goes back to its last good weights and raises FloatingPointError.
    """
    check_model_and_loss(model, loss)
    check_optimizer(optimizer, model.parameters())
    data = read_examples(model, loss, x, y, sample_weight)
    size = min(data.rows, data.rows if batch_size is None else count(batch_size, "batch_size"))
    if size < data.rows:
        _check_mini_batches(model, optimizer, size)
    run = Run(model, loss, optimizer, data, validation, patience, on_epoch)
    if patience and run.held_out and (unseen := unseen_classes(loss, data, run.held_out)):
        message = (
            f"validation holds the classes {unseen!s:.60}, which training lacks, so its loss will "
            "rise and stop the run early: shuffle the rows before you split them"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    _reserve_step(optimizer, data, size)
    run.train(_batches(data, size, shuffle, rng), epochs, progress)
    return run.finish()


def fit_stream(
    model: Layer,
    batches: Iterable[tuple[Data, Data]],
    *,
    loss: Loss,
    optimizer: Optimizer,
    epochs: int,
    steps_per_epoch: int,
    validation: Validation = None,
    patience: int | None = None,
    on_epoch: Callable[[History], object] | None = None,
    progress: bool | None = None,
) -> History:
    """Like `fit`, but each step takes the next (x, y) from `batches`, which may be endless.

    A list, or anything else that can be read again, starts over when it ends.
    """
    check_model_and_loss(model, loss)
    check_optimizer(optimizer, model.parameters())
    needed = count(epochs, "epochs", least=0) * count(steps_per_epoch, "steps_per_epoch")
    if isinstance(batches, Sized) and len(batches) < steps_per_epoch:
        raise ValueError(
            f"batches holds {len(batches)} batches, but steps_per_epoch is {steps_per_epoch}: "
            "ask for fewer, or give a list that holds an epoch's batches"
        )
    pairs = enumerate(_repeated(batches, steps_per_epoch, needed), 1)
    first = read_tuple(model, loss, next(pairs)[1], "batch 1", None)
    _check_mini_batches(model, optimizer, first.rows if needed > 1 else math.inf)
    rest = (read_tuple(model, loss, pair, f"batch {number}", first) for number, pair in pairs)
    stream, users_errstate = chain([first], rest), np.geterr()

    def one_epoch() -> Iterator[Batch]:
        for _ in range(steps_per_epoch):
            with np.errstate(**users_errstate):  # the stream is the user's code
                batch = next(stream).take()
            yield batch

    run = Run(model, loss, optimizer, first, validation, patience, on_epoch)
    _reserve_step(optimizer, first, first.rows)
    run.train(one_epoch, epochs, progress)
    return run.finish()


def fit_quietly(
    model: Layer, loss: Loss, optimizer: Optimizer, data: Examples, epochs: int
) -> tuple[History, bool]:
    """A silent full-batch run, and whether it went well. After divergence its losses are NaN."""
    run = Run(model, loss, optimizer, data)
    try:
        run.train(_batches(data, data.rows, False, None), epochs, progress=False)
    except DivergenceError:
        finite = run.history.loss[: epochs - 1]  # so that it ends in NaN, even after the last step
        run.history.loss = finite + [math.nan] * (epochs - len(finite))
        return run.history, False
    return run.history, not run.warning


def _batches(data: Examples, size: int, shuffle: bool, seed: Seed) -> Callable[[], Iterable[Batch]]:
    """The function that gives one epoch's batches."""
    if size == data.rows:
        return cache(lambda: [data.take()])  # converted once, and only if it is asked for
    if not shuffle:
        return lambda: data.in_order(size)
    rng = np.random.default_rng(seed)
    return lambda: data.shuffled(size, rng)


def _repeated(batches: Iterable[object], at_least: int, needed: int) -> Iterator[object]:
    """Read `batches` again and again, so long as each reading is enough for an epoch."""
    taken = 0
    while True:
        before = taken
        for pair in batches:
            taken += 1
            yield pair
        if taken - before < at_least:
            raise ValueError(
                f"batches ran out after {taken} batches, but epochs * steps_per_epoch is {needed}: "
                "ask for fewer, or give a list that holds an epoch's batches"
            )


def _check_mini_batches(model: Layer, optimizer: Optimizer, rows: float) -> None:
    if isinstance(optimizer, FullBatchOptimizer):
        raise ValueError(
            f"{type(optimizer).__name__} needs all the rows at once, not mini-batches: give them "
            "to fit with no batch_size, or use Adam"
        )
    if rows == 1:
        check_batches_of_one(model)


def _reserve_step(optimizer: Optimizer, data: Examples, rows: int) -> None:
    """A step makes a few arrays for each unit and row, and two for each parameter."""
    values = [parameter.value for parameter in optimizer.parameters]
    units = data.x.shape[1] + sum(value.shape[1] for value in values if value.ndim == 2)
    entries = 4 * rows * units + 2 * sum(value.size for value in values)
    reserve(entries * data.x_dtype.itemsize)
