"""`fit` and `fit_stream`: check everything once, then repeat the training step."""

from collections.abc import Callable, Iterable

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.extended.normalization import BatchNorm
from tinynet.support.arrays import Data, Seed
from tinynet.support.settings import count
from tinynet.support.structure import layers_in
from tinynet.training.epochs import Run
from tinynet.training.examples import Batch, Examples
from tinynet.training.history import History
from tinynet.training.pairing import check_model_and_loss, check_optimizer


def fit(
    model: Layer,
    x: Data,
    y: Data,
    *,
    loss: Loss,
    optimizer: Optimizer,
    epochs: int,
    batch_size: int | None = None,
    validation: tuple[Data, Data] | None = None,
    patience: int | None = None,
    sample_weight: Data = None,
    on_epoch: Callable[[History], object] | None = None,
    rng: Seed = None,
    progress: bool | None = None,
) -> History:
    """Train `model` in place, and return the loss of each epoch.

    batch_size     rows per step, shuffled by `rng` every epoch; None for all the rows at once
    validation     an (x, y) pair to score after each epoch
    patience       stop after this many epochs with no better validation loss, and keep the best
    sample_weight  one weight per row; the loss is then the weighted mean
    on_epoch       called with the History after each epoch; it may return True to stop
    progress       force the bar on or off; by default it shows on long, interactive runs
    """
    check_model_and_loss(model, loss)
    check_optimizer(optimizer, model.parameters())
    data = Examples(model, loss, x, y, sample_weight)
    size = data.rows if batch_size is None else count(batch_size, "batch_size")
    if size == 1 < data.rows and any(type(layer) is BatchNorm for _, layer in layers_in(model)):
        raise ValueError("BatchNorm has nothing to measure at batch_size=1: use larger batches")
    run = Run(model, loss, optimizer, data, validation, patience, on_epoch)
    if size >= data.rows:
        everything = [data.take()]
        run.train(lambda: everything, epochs, progress)
    else:
        generator = np.random.default_rng(rng)
        run.train(lambda: data.shuffled(size, generator), epochs, progress)
    return run.finish()


def fit_stream(
    model: Layer,
    batches: Iterable[tuple[Data, Data]],
    *,
    loss: Loss,
    optimizer: Optimizer,
    epochs: int,
    steps_per_epoch: int,
    validation: tuple[Data, Data] | None = None,
    patience: int | None = None,
    on_epoch: Callable[[History], object] | None = None,
    progress: bool | None = None,
) -> History:
    """Like `fit`, but each step takes the next (x, y) from `batches`, which may be endless."""
    check_model_and_loss(model, loss)
    check_optimizer(optimizer, model.parameters())
    needed = count(epochs, "epochs") * count(steps_per_epoch, "steps_per_epoch")
    stream = iter(batches)
    taken = 0

    def read(like: Examples | None) -> Examples:
        nonlocal taken
        pair = next(stream, None)
        if pair is None:
            raise ValueError(
                f"batches ran out after {taken} batches, but epochs × steps_per_epoch is {needed}: "
                "ask for fewer, or repeat the data with itertools.cycle"
            )
        taken += 1
        return Examples.from_pair(model, loss, pair, f"batch {taken}", like)

    first = read(None)
    unused = [first]

    def one_epoch() -> Iterable[Batch]:
        for _ in range(steps_per_epoch):
            x, y, _weights = (unused.pop() if unused else read(first)).take()
            yield x, y.copy(), None  # y is scored later, and the stream may reuse its array

    run = Run(model, loss, optimizer, first, validation, patience, on_epoch)
    run.train(one_epoch, epochs, progress)
    return run.finish()
