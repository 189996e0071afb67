"""Split a model into the parts that can be blamed, each with the input that it really gets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.support.arrays import FLOAT64, Array
from tinynet.support.doors import LayerError
from tinynet.support.structure import label, layers_in, locate


@dataclass
class Part:
    name: str
    layer: Layer
    x: Array
    inner: tuple[str, ...] = ()  # the names of the parts inside it


def trace(model: Layer, x: Array) -> tuple[list[Part], Array]:
    """Run `model` once. Return its parts, each container after its contents, and its output."""
    positions: dict[int, tuple[str, Layer]] = {}
    for position, layer in layers_in(model):
        positions.setdefault(id(layer), (position, layer))
    parts: dict[str, Part] = {}

    def watched(name: str, layer: Layer, forward: Callable[..., Any]) -> Callable[..., Any]:
        def watch(*args: Any, **kwargs: Any) -> Any:
            # A helper with a signature of its own is checked as a piece of its container.
            plain = len(args) == 1 and not kwargs and isinstance(args[0], np.ndarray)
            given = args[0].copy() if plain and args[0].dtype.kind == "f" else None
            result = forward(*args, **kwargs)
            if given is not None and given.ndim and name not in parts:
                inner = (label(part, positions[id(part)][0]) for _, part in layers_in(layer)[1:])
                parts[name] = Part(name, layer, given.astype(FLOAT64), tuple(inner))
            return result

        return watch

    own = {key: vars(layer).get("forward") for key, (_, layer) in positions.items()}
    for position, layer in positions.values():
        vars(layer)["forward"] = watched(label(layer, position), layer, layer.forward)
    try:
        output, _ = model.forward(x.copy())
    except LayerError as error:
        error.where = locate(error.layer, model)
        raise
    finally:
        for key, (_, layer) in positions.items():
            del vars(layer)["forward"]
            if own[key]:
                vars(layer)["forward"] = own[key]
    return list(parts.values()), np.asarray(output, FLOAT64)


class LossLayer(Layer):
    """A loss and its target, seen as a layer with one output."""

    def __init__(self, loss: Loss, target: Array) -> None:
        self.loss, self._target = loss, target

    def target(self, rows: int) -> Array:
        """A fresh copy of the target, its rows repeated as needed."""
        return self._target[np.arange(rows) % len(self._target)]

    def forward(self, x: Array) -> tuple[Array, Any]:
        target = self.target(len(x))
        return np.reshape(self.loss.forward(x, target), (1, 1)), (x, target)

    def backward(self, grad: Array, cache: Any) -> Any:
        gradient = self.loss.backward(*cache)
        return None if gradient is None else np.multiply(gradient, grad.item())
