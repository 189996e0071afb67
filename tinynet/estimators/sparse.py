"""Feed a sparse matrix to a model without ever making it dense."""

from typing import Any

import numpy as np

import tinynet as tn
from tinynet.inputs.arrays import Array

RADIX = 4096  # a row number travels as two digits, as float32 cannot count past 2²⁴


class SparseDense(tn.Layer):
    """Stands in for a first Dense layer, and shares its parameters. Its input is row numbers."""

    def __init__(self, dense: tn.Dense, matrix: Any, centre: Array) -> None:
        self.weight, self.bias = dense.weight, dense.bias
        self.moved = np.flatnonzero(centre)  # few columns, as the sparse ones have a centre of 0
        self.centre = centre[self.moved].astype(dense.weight.value.dtype)
        self.rows_at = matrix.__getitem__  # and not the matrix, which every checkpoint would copy

    def forward(self, digits: Array, /) -> tuple[Array, Any]:
        """y = (x − centre) @ W + b, multiplied out so that x stays sparse."""
        x, weight = self.rows_at(digits.astype(np.intp).dot([RADIX, 1])), self.weight.value
        return x @ weight + (self.bias.value - self.centre.dot(weight[self.moved])), x

    def backward(self, grad: Array, x: Any, /, *, input_grad: bool = True) -> Any:
        """dL/dW = (x − centre)ᵀ @ grad, in terms of the input x. Row numbers have no gradient."""
        self.bias.grad = grad.sum(axis=0)
        self.weight.grad = x.T @ grad
        self.weight.grad[self.moved] -= np.outer(self.centre, self.bias.grad)
        return np.zeros((len(grad), 2), grad.dtype)


def over_sparse(model: tn.Sequential, matrix: Any, centre: Array) -> tuple[tn.Sequential, Array]:
    """A twin of the model, and the input for which it gives model(matrix − centre)."""
    first, *rest = model
    dtype = first.weight.value.dtype
    digits = np.column_stack(np.divmod(np.arange(matrix.shape[0]), RADIX)).astype(dtype)
    layer = SparseDense(first, matrix.astype(dtype, copy=False), centre)
    return tn.Sequential(layer, *rest), digits
