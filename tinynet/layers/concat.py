"""Layers side by side: where a value is used more than once, its gradients add."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.inputs.arrays import Array, Data
from tinynet.model.checks import as_batch, as_gradient, check_cache, check_result
from tinynet.model.container import Container
from tinynet.model.layer import predict_within


class Concat(Container, Layer):
    """Concat(*branches) gives each branch the same input and joins their output columns."""

    def forward(self, x: Data) -> tuple[Array, Any]:
        """y = [branch₁(x), branch₂(x), …], of shape (rows, the sum of their widths)."""
        x = as_batch(x, self)
        outputs, branches = [], []
        for branch in self.layers:
            output, cache = check_result(branch.forward(x), branch)
            outputs.append(output)
            branches.append((output.shape[1], cache))
        y = np.concatenate(outputs, axis=1)
        return y, (y, branches)

    def backward(self, grad: Array, cache: Any) -> Array:
        """dL/dx = the sum of the branches' dL/dx, each given its own columns of grad."""
        check_cache(cache, tuple, 2, self)
        y, branches = cache
        grad = as_gradient(grad, self, y)
        total: Any = 0.0
        start = 0
        for branch, (width, inner_cache) in zip(self.layers, branches):
            columns = grad[:, start : start + width].copy()
            total = total + branch.backward(columns, inner_cache)
            start += width
        return total

    def _predict_block(self, x: Array) -> Array:
        """What `predict` runs: forward, but through each branch's `predict`."""
        return np.concatenate([predict_within(branch, x) for branch in self.layers], axis=1)
