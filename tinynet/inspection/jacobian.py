"""The slopes of a model's predictions with respect to its inputs, from its own backward passes."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer, Parameter
from tinynet.inputs.arrays import Array, Data, as_floats
from tinynet.inputs.settings import check_instance
from tinynet.layers.batch_norm import BatchNorm
from tinynet.layers.dropout import Dropout
from tinynet.model.built_ins import built_in
from tinynet.model.columns import input_dtype, read_table
from tinynet.model.layer import block_rows
from tinynet.model.state import Snapshot
from tinynet.model.tracing import trace
from tinynet.model.tree import dtype_of
from tinynet.optimizers.probing import first_to_differ


def jacobian(model: Layer, x: Data) -> Array:
    """d predict(x)[n, k] / d x[n, i], as (rows, outputs, inputs). The model is left as it was.

    Named columns are matched as in `predict`, and the inputs come in `model.input_names`' order.
    """
    check_instance(model, Layer, "model")
    table, names = read_table(model, x)
    rows = as_floats(table, input_dtype(model, table), "x", names)
    if (parameters := _parameters_if_plain(model)) is not None:
        grads = [parameter.grad for parameter in parameters]
        try:
            return _slopes(model, model, rows)
        finally:
            for parameter, grad in zip(parameters, grads):
                vars(parameter)["grad"] = grad
    with Snapshot(model):
        if len(rows) and (culprit := first_to_differ(model, rows, _row_by_row, as_in_predict)):
            raise ValueError(
                f"{culprit} gives other numbers in forward than it predicts for each row alone, so "
                "its backward cannot give the slopes of predict: put a layer that always acts as "
                "it predicts in its place"
            )
        return _slopes(model, trace(model, as_in_predict)[0].twin, rows)


def _slopes(model: Layer, twin: Layer, x: Array) -> Array:
    """Run each row once for every output k, and backpropagate a grad of 1 from that output alone.

    Every layer treats each row alone, so what arrives at the input is dy[k]/dx for that row.
    """
    first = twin.forward(x[:1].copy())[0]
    outputs, inputs = first.shape[1], x.shape[1]
    one_hot = np.eye(outputs, dtype=first.dtype)
    slopes = np.empty((len(x), outputs, inputs), dtype_of(model) or first.dtype)
    size = max(block_rows(model) // outputs, 1) if len(x) > 1 else 1
    for start in range(0, len(x), size):
        rows = x[start : start + size]
        _, cache = twin.forward(rows.repeat(outputs, axis=0))
        grad = one_hot[np.newaxis].repeat(len(rows), axis=0).reshape(-1, outputs)
        slopes[start : start + size] = twin.backward(grad, cache).reshape(-1, outputs, inputs)
    return slopes


def _parameters_if_plain(model: Any) -> list[Any] | None:
    """Its parameters, if it is all built-in layers that train as they predict; otherwise None.

    Such a model can be run as it is, and only its `.grad`s change. That is several times quicker,
    which matters when an optimizer asks for one point at a time.
    """
    if built_in(model) in (None, Dropout, BatchNorm):
        return None
    found = [held for held in vars(model).values() if isinstance(held, Parameter)]
    for layer in model._joined_layers:
        if (inner := _parameters_if_plain(layer)) is None:
            return None
        found += inner
    return found


def as_in_predict(layer: Any) -> Layer:
    """A layer whose training pass is what this one does in `predict`."""
    if built_in(layer) is Dropout:
        return Dropout(0.0)
    return SettledNorm(layer) if built_in(layer) is BatchNorm else layer


class SettledNorm(Layer):
    """BatchNorm with its running statistics, which are constants, in place of the batch's."""

    def __init__(self, norm: BatchNorm) -> None:
        self.normalise = norm.predict
        self.slope: Array = norm.weight.value / np.sqrt(norm.running_var + norm.eps)

    def forward(self, x: Data, /) -> tuple[Array, None]:
        """y = weight · (x − running_mean) / σ + bias, with σ = √(running_var + eps)."""
        return self.normalise(x), None

    def backward(self, grad: Array, cache: None, /) -> Array:
        """dL/dx = grad · weight / σ, whatever the input and the output."""
        return grad * self.slope


def _row_by_row(layer: Layer, x: Array) -> Array:
    return np.concatenate([np.array(layer.predict(row[None])) for row in x])
