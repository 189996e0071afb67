"""The slopes of a model's predictions with respect to its inputs, from its own backward passes."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.data import Array, Data
from tinynet.layers.batch_norm import BatchNorm
from tinynet.layers.dropout import Dropout
from tinynet.optimizers.watching import backward_per_output, first_to_differ, rebuilt
from tinynet.structure import InputSpec, built_in_class, check_instance, stand_in


def jacobian(model: Layer, x: Data) -> Array:
    """d predict(x)[n, k] / d x[n, i], as (rows, outputs, inputs). The model is left as it was.

    Named columns are matched as in `predict`, and the inputs come in `model.input_names`' order.
    """
    check_instance(model, Layer, "model")
    spec = InputSpec.of(model)
    table, names = spec.table(x)
    with stand_in(model) as own:
        first = own.predict(spec.floats(table[:1], names))
        slopes = np.empty((len(table), first.shape[1], table.shape[1]), first.dtype)
        twin = rebuilt(own, as_in_predict)
        for start in range(0, len(table), spec.block_rows):
            block = slice(start, start + spec.block_rows)
            rows = spec.floats(table[block], names, start)
            if start == 0 and (culprit := first_to_differ(twin, rows, _predict_row_by_row)):
                raise ValueError(
                    f"{culprit} gives other numbers in forward than it predicts for each row "
                    "alone, so its backward cannot give the slopes of predict: put a layer that "
                    "always acts as it predicts in its place"
                )
            for k, grad in enumerate(backward_per_output(twin, rows)):
                slopes[block, k] = grad
    return slopes


def as_in_predict(layer: Any) -> Layer:
    """A layer whose training pass is what this one does in `predict`."""
    if built_in_class(layer) is Dropout:
        return Dropout(0.0)
    return SettledNorm(layer) if built_in_class(layer) is BatchNorm else layer


class SettledNorm(Layer):
    """BatchNorm with its running statistics, which are constants, in place of the batch's."""

    def __init__(self, norm: BatchNorm) -> None:
        self.norm = norm

    def forward(self, x: Data, /) -> tuple[Array, None]:
        """y = weight · (x − running_mean) / σ + bias, with σ = √(running_var + eps)."""
        return self.norm.predict(x), None

    def backward(self, grad: Array, cache: None, /) -> Array:
        """dL/dx = grad · weight / σ, whatever the input and the output."""
        slope: Array = self.norm.weight.value / np.sqrt(self.norm.running_var + self.norm.eps)
        return grad * slope

    def predict(self, x: Data) -> Array:
        return self.norm.predict(x)


def _predict_row_by_row(layer: Layer, x: Array) -> Array:
    return np.concatenate([np.array(layer.predict(row[None])) for row in x])
