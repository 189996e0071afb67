"""Run one forward and backward pass, keep every array on the way, and leave the model as it was."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.sequential import Sequential
from tinynet.backprop.step import backpropagate
from tinynet.checks import check_result
from tinynet.data import Array, Data
from tinynet.structure import Snapshot, chain, label, name_position, stand_in
from tinynet.training.pairing import check_model_and_loss
from tinynet.training.reading import read_examples
from tinynet.training.weighting import WeightedLoss


@dataclass(eq=False)
class LayerTrace(Layer):
    """Runs one layer, and keeps copies of what goes through it."""

    position: str
    layer: Layer
    x: Any = None
    y: Any = None
    grad_y: Any = None
    grad_x: Any = None
    grads: dict[str, Array] = field(default_factory=dict)

    def forward(self, x: Array, /) -> tuple[Array, Any]:
        self.x = np.array(x)
        y, cache = check_result(self.layer.forward(x), self.layer)
        self.y = np.array(y)
        return y, cache

    def backward(self, grad: Array, cache: Any, /) -> Array:
        self.grad_y = None if grad is None else np.array(grad)
        grad = self.layer.backward(grad, cache)
        self.grad_x = None if grad is None else np.array(grad)
        self.grads = {name: p.grad.copy() for name, p in self.layer.named_parameters().items()}
        return grad

    @property
    def name(self) -> str:
        return label(self.layer, self.position)

    @property
    def gradient_norm(self) -> float:
        """Of all its parameters together."""
        return math.hypot(*(np.linalg.norm(grad) for grad in self.grads.values()))


class Trace:
    """One step's passes through a stand-in for the model."""

    def __init__(self, model: Layer, x: Data, y: Data, loss: Loss) -> None:
        check_model_and_loss(model, loss)
        with stand_in(model) as model, Snapshot(loss), np.errstate(all="ignore"):
            data = read_examples(model, loss, x, y)
            self.x, self.target, _ = data.take()
            self.names = data.names
            self.layers = [LayerTrace(position, layer) for position, layer in chain(model)]
            on_copies: Any = WeightedLoss(loss, None)
            try:
                prediction = backpropagate(Sequential(*self.layers), on_copies, self.x, self.target)
            except ValueError as error:
                name_position(error, model)
                raise
            self.loss: float = on_copies.forward(prediction, self.target)
