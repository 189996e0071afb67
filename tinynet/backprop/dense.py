"""The fully connected layer: every output is a weighted sum of every input, plus a bias.

`a.dot(b)` is the matrix product `a @ b`, in the spelling that NumPy starts sooner.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tinynet.backprop.initializers import Init, initial_weights
from tinynet.backprop.layer import Layer
from tinynet.backprop.parameter import Parameter
from tinynet.backprop.sums import sum_over_rows
from tinynet.checks import as_batch, as_gradient
from tinynet.data import Array, Data, Seed
from tinynet.structure import BuiltIn


class Dense(Layer):
    """y = x @ weight + bias, where weight is (inputs, outputs) and bias is (outputs,).

    `init` is "glorot", "he", "zeros", or a function (shape, rng) that returns the weights.
    `rng` is a seed or a NumPy Generator. With bias=False, `.bias` is None.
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
        return y, x

    def backward(self, grad: Array, x: Array, *, input_grad: bool = True) -> Any:
        """dL/dW = xᵀ @ grad, dL/db = the sum of grad's rows, and dL/dx = grad @ Wᵀ.

        These are in terms of the input x. W[i, j] reaches output j of every row n, each time
        multiplied by x[n, i], so dL/dW[i, j] = Σ_n x[n, i] · grad[n, j]. The bias is a weight
        whose input is always 1. And x[n, i] reaches every output j of its row, each time
        multiplied by W[i, j], so dL/dx[n, i] = Σ_j grad[n, j] · W[i, j].
        """
        weight = self.weight.value
        grad = as_gradient(grad, self, x, weight)
        self.weight.grad = x.T.dot(grad)  # (inputs, rows) @ (rows, outputs)
        if self.bias is not None:
            self.bias.grad = sum_over_rows(grad)  # (outputs,)
        if not input_grad:  # in `fit` the first layer's x is the data, which does not learn
            return None
        return grad.dot(weight.T)  # (rows, outputs) @ (outputs, inputs)

    def __repr__(self) -> str:
        inputs, outputs = self.weight.value.shape
        return f"{type(self).__name__}({inputs}, {outputs}{'' if self.bias else ', bias=False'})"

    built_in = BuiltIn(sized_by="weight", separable=True, torch="Linear")
