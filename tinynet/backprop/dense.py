"""The fully connected layer: every output is a weighted sum of every input, plus a bias."""

import numpy as np
from numpy.typing import DTypeLike

from tinynet.backprop.layer import Layer
from tinynet.support.arrays import Array, Seed
from tinynet.support.initializers import Init, initial_weights
from tinynet.support.kernels import matmul, sum_rows
from tinynet.support.parameters import Parameter


class Dense(Layer):
    """y = x @ weight + bias.

    `init` is "glorot", "he", "zeros", or a function (shape, rng) that returns the weights.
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
        self.bias = Parameter(np.zeros(outputs, dtype)) if bias else None
        self._widths = (int(inputs), int(outputs))

    def forward(self, x: Array) -> tuple[Array, Array]:
        """y[n, j] = Σ_i x[n, i] · W[i, j] + b[j], for example n, input i and output j."""
        y = matmul(x, self.weight.value)  # (rows, inputs) @ (inputs, outputs)
        if self.bias is not None:
            y += self.bias.value[None]  # (1, outputs), added to every row
        return y, x

    def backward(self, grad: Array, x: Array) -> Array:
        """dL/dx = grad @ Wᵀ.

        x[n, i] reaches every output j of its row, each time multiplied by W[i, j],
        so dL/dx[n, i] = Σ_j grad[n, j] · W[i, j].
        """
        self.backward_parameters(grad, x)
        return matmul(grad, self.weight.value.T)  # (rows, outputs) @ (outputs, inputs)

    def backward_parameters(self, grad: Array, x: Array) -> None:
        """dL/dW = xᵀ @ grad and dL/db = the sum of grad's rows, in terms of the input x.

        W[i, j] reaches output j of every row n, each time multiplied by x[n, i],
        so dL/dW[i, j] = Σ_n x[n, i] · grad[n, j]. The bias is a weight whose input is always 1.
        """
        matmul(x.T, grad, out=self.weight.grad)  # (inputs, rows) @ (rows, outputs)
        if self.bias is not None:
            sum_rows(grad, out=self.bias.grad)  # (outputs,)

    def __repr__(self) -> str:
        inputs, outputs = self.weight.value.shape
        return f"{type(self).__name__}({inputs}, {outputs}{'' if self.bias else ', bias=False'})"
