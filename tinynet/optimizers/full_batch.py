"""Optimizers that see the whole data set, and decide for themselves how far to step.

They treat the parameters as one long float64 vector, the weights, and minimise

    L(weights) = the loss + ½ · Σ weight_decay · weights²
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from tinynet.backprop.layer import Layer, Parameter
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.inputs.arrays import Array
from tinynet.inputs.examples import Examples
from tinynet.inputs.settings import number
from tinynet.layers.dropout import Dropout
from tinynet.model.tree import label, layers_in
from tinynet.optimizers.probing import first_to_differ, forward_output


class TrainingLoss(Protocol):
    """The user's `loss`, as `fit` hands it over, with any row weights applied."""

    loss: Loss

    def forward(self, prediction: Array, target: Array, /) -> float: ...
    def backward(self, prediction: Array, target: Array, /) -> Array: ...


class Point(NamedTuple):
    weights: Array
    loss: float  # L, and so with the penalty
    gradient: Array  # dL/dweights


class FullBatchOptimizer(Optimizer):
    """One gradient is not enough for these, so `fit` hands them the model, loss and data."""

    def __init__(
        self,
        parameters: Iterable[Parameter],
        *,
        weight_decay: float | Iterable[float] = 0.0,
        tol: float = 0.0,
    ) -> None:
        super().__init__(parameters)
        self.weight_decay = weight_decay
        self.tol = number(tol, "tol")
        self.converged = False

    @property
    def weight_decay(self) -> Any:
        """One number for all the parameters, or one for each. It may be assigned at any time."""
        return self._weight_decay

    @weight_decay.setter
    def weight_decay(self, decay: float | Iterable[float]) -> None:
        if isinstance(decay, str) or not np.iterable(decay):
            self._weight_decay: Any = number(decay, "weight_decay")
            return
        each = tuple(number(one, "each of weight_decay") for one in decay)
        if len(each) != len(self.parameters):
            raise ValueError(
                f"weight_decay has {len(each)} numbers, but there are {len(self.parameters)} "
                "parameters: give one number, or one for each"
            )
        self._weight_decay = each

    def iterations(
        self, model: Layer, loss: TrainingLoss, data: Examples, **options: Any
    ) -> Iterator[float]:
        """Check that the model can be trained, and return an iterator that trains it.

        Each `next` makes one iteration, and gives L as it was before it. The iterator ends on
        convergence. `options` are passed on to the model's `backward`.
        """
        raise NotImplementedError

    def step(self) -> None:
        raise TypeError(f"{type(self).__name__} runs the model itself, so give it to fit")

    def _descend(
        self, measure: Callable[[], Point], improve: Callable[[Point], Point | None]
    ) -> Iterator[float]:
        """Measure the present point and move to a lower one, until there is none to be found."""
        self.converged = False
        while not self.converged:
            here = measure()
            if not math.isfinite(here.loss + here.gradient.dot(here.gradient)):
                yield math.nan  # which fit reports
                return
            lower = None
            try:
                if np.abs(here.gradient).max() > self.tol:
                    lower = improve(here)
            finally:  # even Ctrl-C must not leave the model at a point that was only being tried
                write_values(self.parameters, (lower or here).weights)
            self.converged = lower is None
            yield here.loss

    def decay_per_weight(self) -> Any:
        """weight_decay, in a form that multiplies the weights."""
        if isinstance(self.weight_decay, float):
            return self.weight_decay
        return np.array(self.weight_decay).repeat([p.value.size for p in self.parameters])

    def _noise(self, loss: float) -> float:
        """A fall in the loss as small as this may be rounding alone."""
        return float(np.finfo(self.parameters[0].value.dtype).eps) * abs(loss)

    def _check_not_random(self, model: Layer, x: Array) -> None:
        """Refuse a random layer, since it would make the losses at two points incomparable."""
        layers = layers_in(model)
        dropouts = [label(one, at) for at, one in layers if isinstance(one, Dropout) and one.p]
        random = dropouts[0] if dropouts else first_to_differ(model, x, forward_output)
        if random:
            raise ValueError(
                f"{random} gives another output each time, but {type(self).__name__} needs a loss "
                "that repeats: remove the layer and set weight_decay, or use Adam"
            )


def read_values(parameters: list[Parameter]) -> Array:
    return np.concatenate([p.value.ravel() for p in parameters], dtype=np.float64)


def read_grads(parameters: list[Parameter]) -> Array:
    return np.concatenate([p.grad.ravel() for p in parameters], dtype=np.float64)


def write_values(parameters: list[Parameter], weights: Array) -> None:
    start = 0
    for parameter in parameters:
        value = parameter.value
        value[...] = weights[start : start + value.size].reshape(value.shape)
        start += value.size
