"""Layers side by side: where a value is used more than once, its gradients add."""

from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.support.arrays import Array, Data
from tinynet.support.listing import LayerList


class Concat(LayerList, Layer):
    """Concat(*branches) gives each branch the same input and joins their output columns."""

    _side_by_side = True

    def forward(self, x: Data) -> tuple[Array, list[tuple[int, Any]]]:
        """y = [branch₁(x), branch₂(x), …], of shape (rows, the sum of their widths)."""
        results = [branch.forward(x) for branch in self.layers]
        y = np.concatenate([output for output, _ in results], axis=1)
        return y, [(output.shape[1], cache) for output, cache in results]

    def backward(self, grad: Array, caches: list[tuple[int, Any]]) -> Array:
        """dL/dx = the sum of the branches' dL/dx, each given its own columns of grad."""
        total: Any = 0.0
        start = 0
        for branch, (width, cache) in zip(self.layers, caches):
            total = total + branch.backward(grad[:, start : start + width], cache)
            start += width
        return total

    def predict(self, x: Data) -> Array:
        return np.concatenate([branch.predict(x) for branch in self.layers], axis=1)
