"""Bring each column to mean 0 and variance 1 within each batch (Ioffe and Szegedy, 2015)."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from tinynet.backprop.layer import Layer, Parameter
from tinynet.backprop.sums import sum_over_rows
from tinynet.inputs.arrays import Array, Data
from tinynet.inputs.settings import count, float_dtype, number
from tinynet.model.checks import as_batch, as_gradient, check_cache


class BatchNorm(Layer):
    """Normalises by the batch's statistics in training, and by running averages in `predict`."""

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

    def forward(self, x: Data) -> tuple[Array, tuple[Array, Array]]:
        """y = weight · x̂ + bias, with x̂ = (x − mean) / σ and σ = √(variance + eps) per column."""
        x = as_batch(x, self, self.weight.value)
        rows = len(x)
        if rows < 2:  # one row has no variance, so use the running statistics
            return self._normalise(x - self.running_mean, self.running_var)
        mean = sum_over_rows(x) / rows  # (features,)
        centred = x - mean  # (rows, features)
        variance = sum_over_rows(centred * centred) / rows
        unbiased = variance * (rows / (rows - 1))  # the better estimate for data not yet seen
        self.running_mean += self.momentum * (mean - self.running_mean)
        self.running_var += self.momentum * (unbiased - self.running_var)
        return self._normalise(centred, variance)

    def backward(self, grad: Array, cache: tuple[Array, Array]) -> Array:
        """dL/dx = weight / σ · (grad − mean(grad) − x̂ · mean(grad · x̂)), in terms of x̂.

        x reaches x̂ by three paths: directly, through the mean, and through the variance.
        """
        check_cache(cache, tuple, 2, self)
        x_hat, sigma = cache
        grad = as_gradient(grad, self, x_hat)
        rows = len(grad)
        self.weight.grad = sum_over_rows(grad * x_hat)  # (features,)
        self.bias.grad = sum_over_rows(grad)
        if rows > 1:
            grad = grad - self.bias.grad / rows - x_hat * (self.weight.grad / rows)
        return grad * (self.weight.value / sigma)

    def _predict_block(self, x: Array) -> Array:
        """What `predict` runs: forward, with the running statistics in place of the batch's."""
        x = as_batch(x, self, self.weight.value)
        return self._normalise(x - self.running_mean, self.running_var)[0]

    def _normalise(self, centred: Array, variance: Array) -> tuple[Array, tuple[Array, Array]]:
        sigma = np.sqrt(variance + self.eps)
        x_hat = centred / sigma
        return x_hat * self.weight.value + self.bias.value, (x_hat, sigma)
