"""Layers in a chain: values flow down it, and gradients flow back up."""

from typing import Any

from tinynet.backprop.layer import Layer
from tinynet.support.arrays import Array, Data
from tinynet.support.listing import LayerList


class Sequential(LayerList, Layer):
    """Sequential(*layers) is itself a layer, so it nests. It can be indexed and sliced."""

    def forward(self, x: Data) -> tuple[Array, list[Any]]:
        """Each layer's output is the next one's input."""
        caches = []
        for layer in self.layers:
            x, cache = layer.forward(x)
            caches.append(cache)
        return x, caches

    def backward(self, grad: Array, caches: list[Any]) -> Array:
        """Each layer's dL/dx is the dL/dy of the one before it."""
        for layer, cache in zip(reversed(self.layers), reversed(caches)):
            grad = layer.backward(grad, cache)
        return grad

    def predict(self, x: Data) -> Array:
        for layer in self.layers:
            x = layer.predict(x)
        return x
