"""Bring each column to mean 0 and variance 1: within each batch, or once from the data."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tinynet.backprop.layer import Layer
from tinynet.support.arrays import FLOAT64, Array, Data, as_floats, as_numbers, column_names
from tinynet.support.doors import working_dtype
from tinynet.support.kernels import sum_rows
from tinynet.support.moments import mean_and_spread
from tinynet.support.parameters import Parameter
from tinynet.support.settings import count, float_dtype, number


class BatchNorm(Layer):
    """Normalises by the batch's own statistics in training, and by their running means after."""

    def __init__(
        self,
        features: int,
        *,
        momentum: float = 0.1,
        eps: float = 1e-5,
        dtype: DTypeLike = np.float64,
    ) -> None:
        features, dtype = count(features, "features"), float_dtype(dtype)
        self.weight = Parameter(np.ones(features, dtype))
        self.bias = Parameter(np.zeros(features, dtype))
        self.running_mean = np.zeros(features, dtype)
        self.running_var = np.ones(features, dtype)
        self.momentum = number(momentum, "momentum", most=1)
        self.eps = number(eps, "eps", least=1e-30)
        self._widths = (features, features)

    def forward(self, x: Array) -> tuple[Array, tuple[Array, Array]]:
        """y = weight · x̂ + bias, with x̂ = (x − mean) / σ and σ = √(variance + eps) per column."""
        rows = len(x)
        if rows == 1:  # one row has no spread of its own
            return self._normalise(x - self.running_mean, self.running_var)
        mean = sum_rows(x) / rows  # (features,)
        centred = x - mean  # (rows, features)
        variance = sum_rows(centred * centred) / rows
        unbiased = variance * (rows / (rows - 1))  # the better estimate for data not yet seen
        self.running_mean += self.momentum * (mean - self.running_mean)
        self.running_var += self.momentum * (unbiased - self.running_var)
        return self._normalise(centred, variance)

    def backward(self, grad: Array, cache: tuple[Array, Array]) -> Array:
        """dL/dx = weight / σ · (grad − mean(grad) − x̂ · mean(grad · x̂)), in terms of x̂.

        x reaches x̂ by three paths: directly, through the mean, and through the variance.
        """
        x_hat, sigma = cache
        rows = len(grad)
        sum_rows(grad * x_hat, out=self.weight.grad)  # (features,)
        sum_rows(grad, out=self.bias.grad)
        if rows > 1:
            grad = grad - self.bias.grad / rows - x_hat * (self.weight.grad / rows)
        return grad * (self.weight.value / sigma)

    def predict(self, x: Data) -> Array:
        return self._normalise(x - self.running_mean, self.running_var)[0]

    def _normalise(self, centred: Array, variance: Array) -> tuple[Array, tuple[Array, Array]]:
        sigma = np.sqrt(variance + self.eps)
        x_hat = centred / sigma
        return x_hat * self.weight.value + self.bias.value, (x_hat, sigma)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.bias.value.size})"


class Standardize(Layer):
    """A fixed shift and scale for each column. Put it first, and the model takes raw data."""

    _wants_float64 = True  # float32 cannot tell 1,700,000,000 from 1,700,000,050

    def __init__(self, mean: ArrayLike, scale: ArrayLike) -> None:
        self.mean = as_floats(as_numbers(mean, "mean"), FLOAT64, "mean").copy()
        self.scale = as_floats(as_numbers(scale, "scale"), FLOAT64, "scale").copy()
        if self.mean.ndim != 1 or self.scale.shape != self.mean.shape or (self.scale <= 0).any():
            raise ValueError("mean and scale must have one entry per column, with scale above 0")
        self._widths = (len(self.mean), len(self.mean))

    @classmethod
    def from_data(cls, x: Data) -> Self:
        """From the mean and standard deviation of each column. A constant column becomes 0."""
        layer = cls(*mean_and_spread(x))
        layer.input_names = column_names(x)
        return layer

    def forward(self, x: Array) -> tuple[Array, None]:
        """y = (x − mean) / scale"""
        y = (x - self.mean) / self.scale  # (rows, features)
        return y.astype(working_dtype.get(), copy=False), None

    def backward(self, grad: Array, cache: None) -> Array:
        """dL/dx = grad / scale, whatever the input and the output."""
        return (grad / self.scale).astype(grad.dtype, copy=False)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.mean)})"
