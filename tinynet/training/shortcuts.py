"""Make a training step cheaper and more exact, without ever bypassing a user's own method."""

from collections.abc import Callable
from types import MethodType
from typing import Any

from tinynet.backprop.activations import Sigmoid
from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import BCE, Loss
from tinynet.backprop.sequential import Sequential
from tinynet.backprop.step import Step
from tinynet.extended.multiclass import CrossEntropy, Softmax
from tinynet.support.doors import checked_gradient
from tinynet.support.originals import built_in_class
from tinynet.support.structure import join, layers_in

# The output layers that give probabilities, each with the loss whose derivative cancels its own.
PARTNERS: dict[Any, Any] = {Sigmoid: BCE, Softmax: CrossEntropy}


def chain(model: Any, path: str = "") -> list[tuple[str, Any]]:
    """The layers that run one after another, with their positions; Sequentials are opened."""
    if built_in_class(model) is not Sequential:
        return [(path, model)]
    return [link for index, layer in enumerate(model) for link in chain(layer, join(path, index))]


def is_built_in(thing: object) -> bool:
    """Does this layer or loss run tinynet's own code alone?"""
    parts = [layer for _, layer in layers_in(thing)] if isinstance(thing, Layer) else [thing]
    return all(built_in_class(part) not in (None, Layer, Loss) for part in parts)


class Plan:
    """The layers and the loss that stand in for a model and its loss."""

    def __init__(self, model: Layer, loss: Loss) -> None:
        self.layers = [layer for _, layer in chain(model)]
        self.loss = loss
        partner = PARTNERS.get(built_in_class(self.layers[-1]))
        if partner and built_in_class(loss) == partner and not loss.from_logits:
            # Working on the logits gives the exact loss and p − y, however saturated p is.
            self.layers.pop()
            self.loss = partner(from_logits=True)
        self.is_built_in = is_built_in(model) and is_built_in(loss)
        # Between built-in layers doors have nothing left to do, unless one must round to float32.
        wide = [layer for _, layer in layers_in(model) if layer._wants_float64]
        self._without_doors = self.is_built_in and wide in ([], self.layers[:1])

    def step(self, update: Callable[[], None], record: Callable[..., None]) -> Step:
        learning = list(self.layers)
        while learning and is_built_in(learning[0]) and not learning[0].parameters():
            del learning[0]  # no parameter is waiting for its dL/dx
        backwards = [self._direct(layer.backward) for layer in reversed(learning)]
        if learning and built_in_class(first := learning[0]) is Dense:
            backwards[-1] = first.backward_parameters
            if not self._without_doors:  # a user's layer may hand back another dtype
                dtype = first.weight.value.dtype
                backwards[-1] = lambda grad, x: first.backward_parameters(
                    checked_gradient(first, grad, dtype), x
                )
        forwards = [self._direct(layer.forward) for layer in self.layers]
        return Step(forwards, self._direct(self.loss.backward), backwards, update, record)

    def _direct(self, method: Any) -> Callable[..., Any]:
        return MethodType(method.__wrapped__, method.__self__) if self._without_doors else method
