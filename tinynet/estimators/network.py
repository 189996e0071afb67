"""The network that trains on scaled data, and its conversion to and from the user's units."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

import tinynet as tn
from tinynet.estimators.scaling import CountScale, InputScale, Scale
from tinynet.inputs.arrays import Array, DType

ACTIVATIONS = {"relu": tn.ReLU, "tanh": tn.Tanh, "logistic": tn.Sigmoid, "identity": None}
# SparseDense gets each row number as two base-4096 digits, since float32 is exact only up to 2²⁴.
RADIX = 4096


class Poisson(tn.Loss):
    """Half the Poisson deviance, where t is the count and z is the log of the predicted rate."""

    def terms(self, z: Array, t: Array) -> Any:
        """L = the mean of t log t − t z − t + exp z"""
        return special.xlogy(t, t) - t * z - t + np.exp(z)

    def backward(self, z: Any, t: Any, /) -> Any:
        """dL/dz = (exp z − t) / N, for N entries."""
        return (np.exp(z) - t) / z.size


# For each of scikit-learn's `out_activation_` names: the loss, the output activation, and that
# activation's inverse. Only prediction uses the activation. In training, the loss is given z, the
# last Dense layer's output.
OUTPUTS: dict[str, tuple[tn.Loss, Any, Any]] = {
    "identity": (tn.MSE(), None, np.asarray),
    "exp": (Poisson(), tn.Exp, np.log),
    "logistic": (tn.BCE(from_logits=True), tn.Sigmoid, special.logit),
    "softmax": (tn.CrossEntropy(from_logits=True), tn.Softmax, np.log),
}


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
    def __init__(self, sizes: list[int], activation: str, output: str, dtype: DType) -> None:
        self.sizes, self.activation, self.output, self.dtype = sizes, activation, output, dtype
        self.has_classes = output in ("logistic", "softmax")
        self.loss, self._last_layer, self._inverse = OUTPUTS[output]
        # Our loss's gradient is `gain` times scikit-learn's. It sums over the outputs where we take
        # the mean, and it halves the squared error.
        self.gain = 1 if output == "softmax" else (2 if output == "identity" else 1) / sizes[-1]
        self.x_scale = InputScale(sizes[0])
        self.y_scale = (CountScale if output == "exp" else Scale)(sizes[-1])
        self.scaled = self._empty()
        self.parameters = self.scaled.parameters()  # a weight, its bias, the next weight, ...

    def measure(self, rows: Rows) -> None:
        self.x_scale.measure(rows.x, rows.weights)
        if not self.has_classes:
            self.y_scale.measure(rows.target, rows.weights)

    def start(self, draws: "np.random.RandomState") -> None:
        """Draw the weights and biases as scikit-learn does, so that a seed means the same."""
        for weight, bias in zip(self.parameters[::2], self.parameters[1::2]):
            limit = np.sqrt((2 if self.activation == "logistic" else 6) / sum(weight.value.shape))
            for parameter in (weight, bias):
                parameter.value[...] = draws.uniform(-limit, limit, parameter.value.shape)
        self.rng = np.random.default_rng(draws.randint(2**31 - 1))
        # Training would never correct a constant column's random weights. But where every column
        # is constant, as in a stream's first row, a layer of zeros would be slow to learn.
        if not self.x_scale.constant.all():
            self.parameters[0].value[self.x_scale.constant] = 0
        for parameter in self.parameters[-2:]:  # predict a constant target exactly, from the start
            parameter.value[..., self.y_scale.constant] = 0

    def scale(self, rows: Rows) -> Rows:
        x, target = self.x_scale.apply(rows.x), self.y_scale.apply(rows.target)
        return Rows(x.astype(self.dtype, copy=False), target.astype(self.dtype), rows.weights)

    def loss_unit(self) -> float:
        """How many times larger the loss is in the user's units."""
        return float(np.mean(self.y_scale.unit ** (1 if self.output == "exp" else 2)))

    def output_for_mean(self, rows: Rows) -> Any:
        """The z that predicts these rows' mean target. Where that z is infinite, ±10 is used."""
        with np.errstate(divide="ignore"):
            z = self._inverse(np.average(rows.target, 0, rows.weights))
        return np.nan_to_num(z, posinf=10, neginf=-10)

    def start_at_mean(self, rows: Rows) -> None:
        """Start by predicting the mean, since a short run would not undo a random last layer."""
        weight, bias = self.parameters[-2:]
        weight.value[...], bias.value[...] = 0, self.output_for_mean(rows)

    def new_model(self) -> tn.Sequential:
        return self._empty(self._last_layer)

    def fold(self, model: tn.Sequential) -> None:
        """Give `model` our weights for raw data: ((x − centre) / unit) @ W + b is linear in x."""
        values = [parameter.value.astype(np.float64) for parameter in self.parameters]
        values[0] /= self.x_scale.unit[:, None]
        values[1] -= self.x_scale.centre.dot(values[0])
        factor, shift = self._output_scale()
        values[-2:] = values[-2] * factor, values[-1] * factor + shift
        for parameter, value in zip(model.parameters(), values):
            parameter.value[...] = value

    def unfold(self, model: tn.Sequential) -> None:
        """The reverse of `fold`: convert `model`'s weights into weights for the scaled data."""
        values = [parameter.value.astype(np.float64) for parameter in model.parameters()]
        factor, shift = self._output_scale()
        values[-2:] = values[-2] / factor, (values[-1] - shift) / factor
        values[1] += self.x_scale.centre.dot(values[0])
        values[0] *= self.x_scale.unit[:, None]
        for parameter, value in zip(self.parameters, values):
            parameter.value[...] = value

    def _output_scale(self) -> tuple[Array | float, Array]:
        """In the user's units, z is z · factor + shift."""
        unit = self.y_scale.unit
        return (1, np.log(unit)) if self.output == "exp" else (unit, self.y_scale.centre)

    def _empty(self, output: Any = None) -> tn.Sequential:
        hidden = ACTIVATIONS[self.activation]
        return tn.mlp(self.sizes, activation=hidden, output=output, init="zeros", dtype=self.dtype)


class SparseDense(tn.Layer):
    """Stands in for a first Dense layer, and shares its parameters. Its input is row numbers."""

    def __init__(self, dense: tn.Dense, matrix: Any) -> None:
        self.weight, self.bias = dense.weight, dense.bias
        self.matrix = matrix.astype(dense.weight.value.dtype, copy=False)

    def forward(self, digits: Array, /) -> tuple[Array, Any]:
        """y = x @ W + b, where x is those rows of the matrix."""
        x = self.matrix[digits.astype(np.intp).dot([RADIX, 1])]
        return x @ self.weight.value + self.bias.value, x

    def backward(self, grad: Array, x: Any, /, *, input_grad: bool = True) -> Any:
        """As for Dense, but row numbers have no gradient."""
        self.weight.grad, self.bias.grad = x.T @ grad, grad.sum(axis=0)
        return np.zeros((len(grad), 2), grad.dtype)


def with_dense_input(model: tn.Sequential, x: Any) -> tuple[tn.Sequential, Array]:
    """A model and an array that give model(x), without ever making a sparse x dense."""
    if not sparse.issparse(x):
        return model, x
    first, *rest = model
    digits = np.column_stack(np.divmod(np.arange(x.shape[0]), RADIX))
    return tn.Sequential(SparseDense(first, x), *rest), digits.astype(first.weight.value.dtype)
