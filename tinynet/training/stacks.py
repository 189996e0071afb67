"""Many same-shaped models as one: their rows stacked in one array, their weights in another.

Activations and losses treat each row alone, so they run on the stack as they are. Only Dense needs
a stacked form, which gives each model's rows to that model's weights.
"""

from typing import Any

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.support.arrays import Array
from tinynet.support.parameters import Parameter


class Layout:
    """Where the model axis lies in memory. NumPy is fast only along a long innermost axis."""

    def __init__(self, models: int, rows: int) -> None:
        self.models, self.rows = models, rows
        self.models_inside = models > 4 * rows

    def stack(self, table: Array) -> Array:
        """(rows, columns), repeated for every model."""
        stacked = self.empty(table.shape[1], table)
        self.split(stacked)[...] = table
        return stacked

    def empty(self, columns: int, like: Array) -> Array:
        return np.empty((columns, self.models * self.rows), like.dtype).T

    def split(self, stacked: Array) -> Array:
        """(models · rows, columns) seen as (models, rows, columns)."""
        if self.models_inside:
            return stacked.T.reshape(-1, self.rows, self.models).T
        return stacked.T.reshape(-1, self.models, self.rows).transpose(1, 2, 0)

    def gather(self, parameters: list[Parameter]) -> Parameter:
        """One parameter from every model. A bias becomes a matrix of one row."""
        values = np.array([np.atleast_2d(parameter.value) for parameter in parameters])
        return Parameter(values.T if self.models_inside else values)

    def view(self, array: Array) -> Array:
        """A gathered array, seen with the model axis first."""
        return array.T if self.models_inside else array

    def matmul(self, a: Array, b: Array, out: Array) -> None:
        """out[m] = a[m] @ b[m] for each model m."""
        if a.shape[2] == 1:
            np.multiply(a, b, out=out)
        elif self.models_inside:
            np.einsum("mik,mkj->mij", a, b, out=out)
        else:
            np.matmul(a, b, out=out)


class StackedDense:
    """`Dense`, with a model axis in front of every array."""

    def __init__(self, layers: list[Dense], layout: Layout) -> None:
        self._layout = layout
        self._members = [list(group) for group in zip(*(layer.parameters() for layer in layers))]
        self.parameters = [layout.gather(group) for group in self._members]

    def forward(self, x: Array) -> tuple[Array, Array]:
        layout = self._layout
        weight, *bias = [layout.view(parameter.value) for parameter in self.parameters]
        y = layout.empty(weight.shape[2], x)
        x, each_y = layout.split(x), layout.split(y)
        layout.matmul(x, weight, out=each_y)
        if bias:
            each_y += bias[0]
        return y, x

    def backward(self, grad: Array, x: Array) -> Array:
        layout = self._layout
        self.backward_parameters(grad, x)
        weight = layout.view(self.parameters[0].value)
        result = layout.empty(weight.shape[1], grad)
        layout.matmul(layout.split(grad), weight.mT, out=layout.split(result))
        return result

    def backward_parameters(self, grad: Array, x: Array) -> Any:
        layout = self._layout
        weight_grad, *bias_grad = [layout.view(parameter.grad) for parameter in self.parameters]
        grad = layout.split(grad)
        layout.matmul(x.mT, grad, out=weight_grad)
        if bias_grad:
            np.add.reduce(grad, axis=1, keepdims=True, out=bias_grad[0])

    def hand_back(self) -> None:
        """Copy the values and gradients to the models that they came from."""
        for stacked, members in zip(self.parameters, self._members):
            values, grads = self._layout.view(stacked.value), self._layout.view(stacked.grad)
            for member, value, grad in zip(members, values, grads):
                member.value[...], member.grad[...] = value, grad
