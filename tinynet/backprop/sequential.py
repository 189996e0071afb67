"""Layers in a chain: values flow down it, and gradients flow back up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tinynet.backprop.layer import Layer
from tinynet.checks import (
    as_batch,
    as_output,
    check_cache,
    check_result,
    predict_with,
    predict_within,
)
from tinynet.data import Array, Data
from tinynet.structure import BuiltIn, check_layers, name_position, select, summary


class Sequential(Layer):
    """Sequential(*layers) is itself a layer, so it nests. It can be indexed and sliced."""

    def __init__(self, *layers: Layer) -> None:
        self._layers: tuple[Any, ...] = layers
        self._spec = check_layers(self, Layer)

    def forward(self, x: Data) -> tuple[Array, Any]:
        """Each layer's output is the next one's input."""
        x = as_batch(x, self)
        caches = []
        try:
            for layer in self._layers:
                x, cache = check_result(layer.forward(x), layer)
                caches.append(cache)
        except ValueError as error:
            name_position(error, self)  # "Dense" becomes "Dense at position 2"
            raise
        return as_output(x, self), caches

    def backward(self, grad: Array, caches: Any, *, input_grad: bool = True) -> Any:
        """Each layer's dL/dx is the dL/dy of the one before it."""
        check_cache(caches, list, len(self._layers), self)
        try:
            for index in reversed(range(len(caches))):
                layer, cache = self._layers[index], caches[index]
                if index == 0 and not input_grad:  # as in Dense.backward
                    return layer.backward(grad, cache, input_grad=False)
                grad = layer.backward(grad, cache)
        except ValueError as error:
            name_position(error, self)
            raise
        return grad if grad is None else as_output(grad, self)

    def predict(self, x: Data) -> Array:
        """As forward, but through each layer's predict, a block of rows at a time."""
        return predict_with(self._predict_rows, x, self, Sequential)

    def _predict_rows(self, x: Array) -> Array:
        x = as_batch(x, self)
        for layer in self._layers:
            x = predict_within(layer, x)  # layer.predict(x)
        return as_output(x, self)

    # The rest is bookkeeping, with no part in backprop.

    @property
    def layers(self) -> tuple[Any, ...]:
        """They are fixed. For other layers, make another: Sequential(first, *model)."""
        return self._layers

    def __len__(self) -> int:
        return len(self._layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._layers)

    def __getitem__(self, index: int | slice) -> Any:
        return select(self, index)

    def __repr__(self) -> str:
        return summary(self)

    built_in = BuiltIn(joins="chain", separable=True, torch="Sequential")
