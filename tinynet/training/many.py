"""`fit_many`: train many small models at once, each as `fit` would alone."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer, Parameter
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.inputs.arrays import Array, Data
from tinynet.inputs.settings import check_instance, count
from tinynet.model.built_ins import built_in
from tinynet.model.tree import chain, label, walk
from tinynet.training.divergence import advice
from tinynet.training.fitting import fit_quietly
from tinynet.training.history import History
from tinynet.training.pairing import check_model_and_loss, check_optimizer
from tinynet.training.reading import read_examples, remember_names
from tinynet.training.stacks import Stack

_STACK_ENTRIES = 100_000  # per array; a larger stack would fall out of the CPU's cache


class _StackHistory(History):
    """Builds `.loss` on first use, since making millions of Python floats is slow."""

    def __init__(self, losses: Array) -> None:
        self._losses, self.val_loss = losses, []

    @cached_property
    def loss(self) -> list[float]:  # type: ignore[override]
        losses: list[float] = self._losses.tolist()
        return losses


def fit_many(
    models: Iterable[Layer],
    x: Data,
    y: Data,
    *,
    loss: Loss,
    optimizer: Callable[[list[Parameter]], Optimizer],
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
    data = read_examples(models[0], loss, x, y)
    optimizers = [optimizer(list(own)) for own in parameters]
    stackable = built_in(loss) and all(x._declared.stacks for _, x in chain(models[0]))

    groups: dict[Any, list[int]] = defaultdict(list)
    for index, (made, own) in enumerate(zip(optimizers, parameters)):
        check_optimizer(made, own)
        if stackable and built_in(made) and made._declared.stacks:
            groups[_recipe(made, own)].append(index)
    for model in models:
        remember_names(model, data)

    histories: dict[int, History] = {}
    widest = max(max(p.value.shape) * data.rows + p.value.size for p in parameters[0])
    for members in groups.values():
        stacks = min(len(members), math.ceil(len(members) * widest / _STACK_ENTRIES))
        for part in np.array_split(members, stacks):
            stack = Stack([models[i] for i in part], [optimizers[i] for i in part], loss, data)
            losses = stack.train(epochs)
            histories |= {int(part[place]): _StackHistory(row) for place, row in losses.items()}
    # What cannot be stacked trains alone. So does what diverged, to find its last good weights.
    lost = []
    for index, model in enumerate(models):
        if index not in histories:
            histories[index], went_well = fit_quietly(model, loss, optimizers[index], data, epochs)
            if not went_well:
                lost.append(index)
    if lost:
        message = (
            f"{len(lost)} of the models diverged, at {lost!s:.60}: {advice(optimizers[lost[0]])}"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return [histories[index] for index in range(len(models))]


def _check_models(models: list[Layer]) -> list[list[Parameter]]:
    """Refuse what cannot be trained side by side, and return each model's parameters."""
    first: list[object] = []
    parameters = []
    for index, model in enumerate(models):
        check_instance(model, Layer, f"models[{index}]")
        shape: list[object] = [model.input_names, model.output_names]
        own = []
        for position, item in walk(model):
            if isinstance(item, Parameter):
                shape.append((position, item.value.shape, item.value.dtype.name))
                own.append(item)
            elif not isinstance(item, Layer):
                continue
            elif built_in(item):
                declared = item._declared
                settings = declared.settings if declared.stacks else ()  # a stack shares these
                shape.append((label(item, position), *(getattr(item, name) for name in settings)))
            else:
                raise ValueError(
                    f"models[{index}] holds {label(item, position)}, which fit_many cannot "
                    "batch as it is not a built-in layer: train each model with fit"
                )
        parameters.append(own)
        first = first or shape
        if shape != first:
            pairs = zip([*shape, "nothing"], [*first, "nothing"])
            found, expected = next(pair for pair in pairs if pair[0] != pair[1])
            raise ValueError(
                f"models[{index}] has {found} where models[0] has {expected}: call fit_many once "
                "for each architecture and dtype"
            )
    if len({id(p) for own in parameters for p in own}) < sum(map(len, parameters)):
        raise ValueError("models share a layer, or list one model twice: make each one afresh")
    return parameters


def _recipe(optimizer: Optimizer, parameters: list[Parameter]) -> Any:
    """A key that is equal for optimizers that can be stacked: everything except their arrays."""
    held = (
        getattr(optimizer, name)
        for name in optimizer._declared.settings + optimizer._declared.state
    )
    numbers = tuple(value for value in held if not isinstance(value, list))
    return built_in(optimizer), numbers, tuple(map(parameters.index, optimizer.parameters))
