"""The fully connected layer: every output is a weighted sum of every input, plus a bias.

`a.dot(b)` is the matrix product `a @ b`. On small arrays it is the faster of the two.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tinynet.backprop.initializers import Init, initial_weights
from tinynet.backprop.layer import Layer, Parameter
from tinynet.backprop.sums import sum_over_rows
from tinynet.inputs.arrays import Array, Data, Seed
from tinynet.model.checks import as_batch, as_gradient


class Dense(Layer):
    """y = x @ weight + bias, where weight is (inputs, outputs) and bias is (outputs,).

    The weights start as small random numbers, drawn with the seed or Generator `rng`. `init` names
    the recipe: "glorot", "he", "zeros", or your own function of (shape, rng).
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        bias: bool = True,
        init: Init = "glorot",
        rng: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self.weight = Parameter(initial_weights(init, inputs, outputs, rng, dtype))
        self.bias: Parameter | Any = Parameter(np.zeros(outputs, dtype)) if bias else None

    def forward(self, x: Data) -> tuple[Array, Array]:
        """y[n, j] = Σ_i x[n, i] · W[i, j] + b[j], for example n, input i and output j."""
        weight = self.weight.value
        x = as_batch(x, self, weight)
        y = x.dot(weight)  # (rows, inputs) @ (inputs, outputs)
        if self.bias is not None:
            y += self.bias.value  # (outputs,), added to every row
        return y, x  # the cache is x

    def backward(self, grad: Array, x: Array, *, input_grad: bool = True) -> Any:
        """dL/dW = xᵀ @ grad, dL/db = the sum of grad's rows, and dL/dx = grad @ Wᵀ.

        Where a number affects L by several paths, the chain rule adds them up:

            W[i, j] affects y[n, j] in every row n:      dL/dW[i, j] = Σ_n x[n, i] · grad[n, j]
            b[j] does too, with a slope of 1:            dL/db[j]    = Σ_n grad[n, j]
            x[n, i] affects every y[n, j] in its row:    dL/dx[n, i] = Σ_j grad[n, j] · W[i, j]
        """
        weight = self.weight.value
        grad = as_gradient(grad, self, x, weight)
        self.weight.grad = x.T.dot(grad)  # (inputs, rows) @ (rows, outputs)
        if self.bias is not None:
            self.bias.grad = sum_over_rows(grad)  # grad.sum(axis=0), of shape (outputs,)
        if not input_grad:  # a first layer's x is the data, so training can skip its gradient
            return None
        return grad.dot(weight.T)  # (rows, outputs) @ (outputs, inputs)
