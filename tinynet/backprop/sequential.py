"""Layers in a chain: values flow down it, and gradients flow back up."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.inputs.arrays import Array, Data
from tinynet.model.checks import as_batch, check_cache, check_result
from tinynet.model.container import Container


class Sequential(Container, Layer):
    """Sequential(a, b, c) keeps its arguments in `self.layers`, and is itself a layer."""

    def forward(self, x: Data) -> tuple[Array, Any]:
        """Each layer's output is the next one's input."""
        x = as_batch(x, self)
        caches = []
        for layer in self.layers:
            x, cache = check_result(layer.forward(x), layer)
            caches.append(cache)
        return np.array(x), caches  # a copy, so that changing the output cannot change a cache

    def backward(self, grad: Array, caches: Any, *, input_grad: bool = True) -> Any:
        """Each layer's dL/dx is the dL/dy of the one before it."""
        layers = self.layers
        check_cache(caches, list, len(layers), self)
        for index in reversed(range(len(layers))):
            layer, cache = layers[index], caches[index]
            # The first layer's x is the data, so training does not need its gradient. Training asks
            # to skip it only if that layer's backward takes the option, as Dense's does.
            if index == 0 and not input_grad:
                return layer.backward(grad, cache, input_grad=False)
            grad = layer.backward(grad, cache)
        return grad
