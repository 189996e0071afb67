"""Split a model into the parts that can be blamed, each with the input that it really gets."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.data import FLOAT64, Array
from tinynet.structure import InputSpec, label, layers_in


@dataclass
class Part:
    name: str
    layer: Layer
    x: Array  # empty if the layer could not be made to run
    inner: tuple[str, ...] = ()  # the names of the parts inside it


def trace(model: Layer, x: Array, rng: "np.random.Generator") -> tuple[list[Part], Array]:
    """Run `model` once. Return its parts, each container after its contents, and its output."""
    names: dict[int, str] = {}
    layers = []
    for position, layer in layers_in(model):
        if id(layer) not in names:
            names[id(layer)] = label(layer, position)
            layers.append(layer)
    inputs: dict[int, Array | None] = {}
    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(_watched(layer, inputs))
        output, _ = model.forward(x.copy())
        for layer in layers:
            if id(layer) not in inputs:  # a branch that was not taken this time
                with suppress(Exception):
                    layer.forward(rng.standard_normal((4, InputSpec(layer).width or x.shape[1])))

    parts = []
    for layer in layers:
        inner = tuple(names.get(id(part), "") for _, part in layers_in(layer)[1:])
        # A helper with a signature of its own, or with no forward, is checked by its container.
        if (given := inputs.get(id(layer))) is not None:
            parts.append(Part(names[id(layer)], layer, given, inner))
        elif id(layer) not in inputs and type(layer).forward is not Layer.forward:
            parts.append(Part(names[id(layer)], layer, np.empty(0), inner))
    return sorted(parts, key=lambda part: len(part.inner)), np.asarray(output, FLOAT64)


@contextmanager
def _watched(layer: Layer, inputs: dict[int, Array | None]) -> Iterator[None]:
    """Note the first input that `layer` gets, or None if it is not one array of floats."""
    forward, patched = layer.forward, "forward" in vars(layer)

    def watch(*args: Any, **kwargs: Any) -> Any:
        x = args[0] if len(args) == 1 and not kwargs else None
        plain = isinstance(x, np.ndarray) and x.ndim and x.dtype.kind == "f"
        given = np.array(x, FLOAT64) if plain else None
        result = forward(*args, **kwargs)
        if given is None or given.size:
            inputs.setdefault(id(layer), given)
        return result

    vars(layer)["forward"] = watch
    try:
        yield
    finally:
        del vars(layer)["forward"]
        if patched:
            vars(layer)["forward"] = forward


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
