"""The network that trains on scaled data, and its twin that works in the user's units."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import tinynet as tn
from tinynet.estimators.outputs import Output
from tinynet.estimators.scaling import InputScale, RateScale, TargetScale
from tinynet.estimators.sparse import over_sparse
from tinynet.inputs.arrays import Array, DType

ACTIVATIONS = {"relu": tn.ReLU, "tanh": tn.Tanh, "logistic": tn.Sigmoid, "identity": None}


class Rows(NamedTuple):
    """Examples, as `fit` takes them."""

    x: Any
    target: Array
    weights: Array | None

    def take(self, rows: Array) -> "Rows":
        weights = None if self.weights is None else self.weights[rows]
        return Rows(self.x[rows], self.target[rows], weights)

    def total_weight(self) -> float:
        return len(self.target) if self.weights is None else float(self.weights.sum())


class Network:
    def __init__(self, inputs: int, hidden: Sequence[int], activation: str, output: Output) -> None:
        self.sizes = [inputs, *hidden, output.width]
        self.activation, self.output = activation, output
        self.x_scale = InputScale(inputs)
        self.y_scale = (RateScale if output.name == "exp" else TargetScale)(output.width)

    def start(self, draws: "np.random.RandomState", dtype: DType) -> None:
        """Draw the weights and biases as scikit-learn does, so that a seed means the same."""
        self.scaled = self._empty(dtype)
        for layer in dense_layers(self.scaled):
            inputs, outputs = layer.weight.value.shape
            limit = np.sqrt((2 if self.activation == "logistic" else 6) / (inputs + outputs))
            for parameter in (layer.weight, layer.bias):
                parameter.value[...] = draws.uniform(-limit, limit, parameter.value.shape)
        if not self.x_scale.constant.all():  # training would never correct these weights
            self.scaled[0].weight.value[self.x_scale.constant] = 0
        self.rng = np.random.default_rng(draws.randint(2**31 - 1))
        self.parameters = _parameters(self.scaled)

    def measure(self, rows: Rows) -> None:
        x_scale, y_scale = copy(self.x_scale), copy(self.y_scale)  # in case the rows are refused
        with np.errstate(all="ignore"):
            x_scale.update(rows.x, rows.weights)
            if not self.output.has_classes:
                y_scale.update(rows.target, rows.weights)
        self.x_scale, self.y_scale = x_scale, y_scale

    def rescale(self, rows: Rows, may_grow: bool) -> None:
        """Measure more rows, and change the weights so that the predictions stay as they were.

        Unless `may_grow`, no weight is made larger. A stream's first rows may span a sliver of a
        column, and a weight drawn for that is far too large for the whole.
        """
        old, (old_gain, old_shift) = self.x_scale, self.y_scale.as_last_layer()
        self.measure(rows)
        new, (gain, shift) = self.x_scale, self.y_scale.as_last_layer()
        weight, bias = (parameter.value for parameter in self.parameters[:2])
        unit = old.unit if may_grow else np.maximum(old.unit, new.unit)
        bias += ((new.centre - old.centre) / unit).dot(weight)
        weight *= (new.unit / unit)[:, None]
        weight, bias = (parameter.value for parameter in self.parameters[-2:])
        gain = gain if may_grow else np.maximum(old_gain, gain)
        weight *= old_gain / gain
        bias[...] = (bias * old_gain + (old_shift - shift)) / gain

    def prepare(self, rows: Rows) -> tuple[tn.Sequential, Rows]:
        """The model and the scaled rows to give to `fit`."""
        dtype, scale = self.parameters[0].value.dtype, self.x_scale
        if sparse.issparse(rows.x):
            matrix = rows.x @ sparse.diags(1 / scale.unit)
            model, x = over_sparse(self.scaled, matrix, scale.centre / scale.unit)
        else:
            model, x = self.scaled, scale.apply(rows.x, dtype)
        return model, Rows(x, self.y_scale.apply(rows.target, dtype), rows.weights)

    def new_model(self) -> tn.Sequential:
        """The same layers, with the last activation too."""
        return tn.Sequential(*self._empty(self.parameters[0].value.dtype), *self.output.layers)

    def fold(self, model: tn.Sequential) -> None:
        """Give `model` our weights for raw data: ((x − centre) / unit) @ W + b is linear in x."""
        values = [parameter.value.astype(np.float64) for parameter in self.parameters]
        values[0] /= self.x_scale.unit[:, None]
        values[1] -= self.x_scale.centre.dot(values[0])
        gain, shift = self.y_scale.as_last_layer()
        values[-2:] = values[-2] * gain, values[-1] * gain + shift
        try:
            _write(_parameters(model), values)
        except KeyboardInterrupt:  # a new weight makes no sense beside an old bias, so finish
            _write(_parameters(model), values)
            raise

    def unfold(self, model: tn.Sequential) -> None:
        """Go on from this model for raw data, whose weights the user may have changed."""
        values = [parameter.value.astype(np.float64) for parameter in _parameters(model)]
        gain, shift = self.y_scale.as_last_layer()
        values[-2:] = values[-2] / gain, (values[-1] - shift) / gain
        values[1] += self.x_scale.centre.dot(values[0])
        values[0] *= self.x_scale.unit[:, None]
        _write(self.parameters, values)

    def _empty(self, dtype: DType) -> tn.Sequential:
        activation = ACTIVATIONS[self.activation]
        return tn.mlp(self.sizes, activation=activation, init="zeros", rng=0, dtype=dtype)


def dense_layers(model: tn.Sequential) -> list[tn.Dense]:
    return [layer for layer in model if isinstance(layer, tn.Dense)]


def _parameters(model: tn.Sequential) -> list[tn.Parameter]:
    """model.parameters(), without the search that each `partial_fit` would pay for twice."""
    return [parameter for layer in dense_layers(model) for parameter in (layer.weight, layer.bias)]


def _write(parameters: list[tn.Parameter], values: list[Array]) -> None:
    for parameter, value in zip(parameters, values):
        parameter.value[...] = value
