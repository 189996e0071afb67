"""Layers side by side: where a value is used more than once, its gradients add."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.checks import (
    as_batch,
    as_gradient,
    as_output,
    check_cache,
    check_result,
    predict_with,
    predict_within,
)
from tinynet.data import Array, Data
from tinynet.structure import BuiltIn, check_layers, select, summary


class Concat(Layer):
    """Concat(*branches) gives each branch the same input and joins their output columns."""

    def __init__(self, *branches: Layer) -> None:
        self._layers: tuple[Any, ...] = branches
        self._spec = check_layers(self, Layer)

    def forward(self, x: Data) -> tuple[Array, Any]:
        """y = [branch₁(x), branch₂(x), …], of shape (rows, the sum of their widths)."""
        x = as_batch(x, self)
        outputs, branches = [], []
        for branch in self._layers:
            output, cache = check_result(branch.forward(x), branch)
            outputs.append(output)
            branches.append((output.shape[1], cache))
        y = as_output(np.concatenate(outputs, axis=1), self)
        return y, (y, branches)

    def backward(self, grad: Array, cache: Any) -> Array:
        """dL/dx = the sum of the branches' dL/dx, each given its own columns of grad."""
        check_cache(cache, tuple, 2, self)
        y, branches = cache
        grad = as_gradient(grad, self, y)
        total: Any = 0.0
        start = 0
        for branch, (width, inner_cache) in zip(self._layers, branches):
            columns = grad[:, start : start + width].copy()
            total = total + branch.backward(columns, inner_cache)
            start += width
        return as_output(total, self)

    def predict(self, x: Data) -> Array:
        return predict_with(self._predict_rows, x, self, Concat)

    def _predict_rows(self, x: Array) -> Array:
        x = as_batch(x, self)
        outputs = [predict_within(branch, x) for branch in self._layers]
        return as_output(np.concatenate(outputs, axis=1), self)

    @property
    def layers(self) -> tuple[Any, ...]:
        """The branches, which are fixed."""
        return self._layers

    def __len__(self) -> int:
        return len(self._layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._layers)

    def __getitem__(self, index: int | slice) -> Any:
        return select(self, index)

    def __repr__(self) -> str:
        return summary(self)

    built_in = BuiltIn(joins="branches")
