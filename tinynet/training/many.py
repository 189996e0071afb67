"""`fit_many`: train many small models at once, each exactly as `fit` would alone."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from tinynet.backprop.activations import Sigmoid, Tanh
from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import SGD, Optimizer
from tinynet.backprop.step import Step
from tinynet.extended.adam import Adam
from tinynet.extended.multiclass import Softmax
from tinynet.extended.rectifiers import LeakyReLU, ReLU
from tinynet.support.arrays import Array, Data
from tinynet.support.doors import inside
from tinynet.support.entry import input_names
from tinynet.support.originals import built_in_class
from tinynet.support.settings import count
from tinynet.support.structure import check_instance, label, walk
from tinynet.training.divergence import ADVICE, blew_up
from tinynet.training.epochs import fit_alone
from tinynet.training.examples import Examples
from tinynet.training.history import History
from tinynet.training.pairing import check_model_and_loss, check_optimizer
from tinynet.training.shortcuts import Plan, chain, is_built_in
from tinynet.training.stacks import Layout, StackedDense

_STACKABLE = (Dense, Sigmoid, Tanh, ReLU, LeakyReLU, Softmax)
_SETTINGS: dict[Any, tuple[str, ...]] = {
    SGD: ("lr", "momentum", "nesterov", "weight_decay"),
    Adam: ("lr", "betas", "eps", "weight_decay"),
}
_STACK_ENTRIES = 100_000  # per array; a larger stack would fall out of the CPU's cache


class _StackHistory(History):
    """Makes its list when first asked, as millions of floats take longer to box than to compute."""

    def __init__(self, losses: Array) -> None:
        self.losses, self.val_loss = losses, []

    @cached_property
    def loss(self) -> list[float]:  # type: ignore[override]
        losses: list[float] = self.losses.tolist()
        return losses


def fit_many(
    models: Iterable[Layer],
    x: Data,
    y: Data,
    *,
    loss: Loss,
    optimizer: Callable[[list[Any]], Optimizer],
    epochs: int,
) -> list[History]:
    """Train same-shaped models of built-in layers in place, on the full batch.

    `optimizer` makes one from a model's parameters: lambda parameters: SGD(parameters, lr=1).
    Dense layers and activations under a built-in loss and optimizer share their array operations;
    other models are trained one after another. A model that diverges gets a warning, not an error.
    """
    if isinstance(models, Layer):
        raise TypeError("models must be a list of models; to train one, use fit")
    if not callable(optimizer):
        raise TypeError("optimizer must be a function, such as lambda p: SGD(p, lr=0.1)")
    models, epochs = list(models), count(epochs, "epochs", least=0)
    if not models:
        return []
    parameters = _check_models(models)
    check_model_and_loss(models[0], loss)
    data = Examples(models[0], loss, x, y)
    optimizers = [optimizer(list(own)) for own in parameters]
    stackable = is_built_in(loss) and all(isinstance(x, _STACKABLE) for _, x in chain(models[0]))

    groups: dict[Any, list[int]] = defaultdict(list)
    for index, (made, own) in enumerate(zip(optimizers, parameters)):
        check_optimizer(made, own)
        groups[_recipe(made, own) if stackable else None].append(index)
    histories: dict[int, History] = {}
    for recipe, members in groups.items():
        if recipe is None:
            for index in members:
                histories[index] = fit_alone(models[index], loss, optimizers[index], data, epochs)
            continue
        widest = max(max(p.value.shape) * data.rows + p.value.size for p in parameters[0])
        stacks = min(len(members), math.ceil(len(members) * widest / _STACK_ENTRIES))
        for stack in np.array_split(members, stacks):
            losses = _fit_stack([models[index] for index in stack], loss, recipe, data, epochs)
            histories.update(zip(stack.tolist(), map(_StackHistory, losses.T)))
    for model in models:
        model.input_names = data.names or model.input_names
    results = [histories[index] for index in range(len(models))]
    if lost := [i for i, history in enumerate(results) if _diverged(history, parameters[i])]:
        message = f"{len(lost)} of the models diverged, at {lost!s:.60}: {ADVICE}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return results


def _check_models(models: list[Layer]) -> list[list[Any]]:
    """Refuse what cannot be trained side by side, and return each model's parameters."""
    shapes, parameters = [], []
    for index, model in enumerate(models):
        check_instance(model, Layer, f"models[{index}]")
        shape: list[object] = [input_names(model)]
        parameters.append(list[Any]())
        for position, item in walk(model):
            if isinstance(item, Layer):
                if built_in_class(item) in (None, Layer):
                    raise ValueError(
                        f"models[{index}] holds {label(item, position)}, which fit_many cannot "
                        "batch as it is not a built-in layer: train each model with fit"
                    )
                shape.append((label(item, position), getattr(item, "negative_slope", None)))
            elif not isinstance(item, np.ndarray):
                shape.append((position, item.value.shape, item.value.dtype.char))
                parameters[-1].append(item)
        shapes.append(shape)
        if shape != shapes[0]:
            pairs = zip([*shape, "nothing"], [*shapes[0], "nothing"])
            own, first = next(pair for pair in pairs if pair[0] != pair[1])
            raise ValueError(
                f"models[{index}] has {own} where models[0] has {first}: call fit_many once for "
                "each architecture and dtype"
            )
    if len({id(p) for own in parameters for p in own}) < sum(map(len, parameters)):
        raise ValueError("models share a layer, or list one model twice: make each one afresh")
    return parameters


def _recipe(optimizer: Any, parameters: list[Any]) -> Any:
    """How to make this optimizer again for a stack. A user's may couple entries, so has none."""
    cls = built_in_class(optimizer)
    if cls not in _SETTINGS:
        return None
    settings = tuple((name, getattr(optimizer, name)) for name in _SETTINGS[cls])
    return cls, settings, tuple(map(parameters.index, optimizer.parameters))


def _fit_stack(models: list[Layer], loss: Loss, recipe: Any, data: Examples, epochs: int) -> Array:
    """Returns the (epochs, models) losses."""
    plan, layout = Plan(models[0], loss), Layout(len(models), data.rows)
    columns = zip(*([layer for _, layer in chain(model)] for model in models))
    layers: list[Any] = [
        StackedDense(list(column), layout) if isinstance(layer, Dense) else layer
        for layer, column in zip(plan.layers, columns)
    ]
    dense = [layer for layer in layers if isinstance(layer, StackedDense)]
    parameters = [parameter for layer in dense for parameter in layer.parameters]
    cls, settings, trained = recipe
    optimizer = cls([parameters[index] for index in trained], **dict(settings))
    totals = []

    def record(prediction: Array, y: Array, _: object) -> None:
        totals.append(np.add.reduce(layout.split(plan.loss.row_losses(prediction, y)), axis=1))

    backwards = [layer.backward for layer in layers[: layers.index(dense[0]) : -1]]
    backwards.append(dense[0].backward_parameters)
    forwards = [layer.forward for layer in layers]
    step = Step(forwards, plan.loss.backward, backwards, optimizer.step, record)
    x, y, _ = data.take()
    x, y = layout.stack(x), layout.stack(y)
    # The loss is a mean over every model's rows, where each model wants the mean over its own.
    weight = np.array(len(models), data.dtype)
    run_inside = inside(data.dtype).run
    try:
        for _ in range(epochs):
            run_inside(step.run, x, y, weight)
    finally:
        for layer in dense:
            layer.hand_back()
    return np.reshape(np.divide(totals, data.rows), (epochs, len(models)))


def _diverged(history: History, parameters: list[Any]) -> bool:
    losses: Any = history.losses if isinstance(history, _StackHistory) else history.loss
    if not all(np.isfinite(parameter.value).all() for parameter in parameters):
        return True
    return len(losses) > 0 and (not math.isfinite(losses[-1]) or blew_up(losses, losses[0]))
