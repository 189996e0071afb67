"""Many same-shaped models as one: their rows stacked in one array, their weights in another.

Activations and losses treat each row alone, so they run on the stack as they are. Only Dense needs
a stacked form, which gives each model's rows to that model's weights.
"""

from typing import Any

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.backprop.parameter import Parameter
from tinynet.backprop.sequential import Sequential
from tinynet.backprop.step import step
from tinynet.data import Array, Examples, is_finite
from tinynet.data.memory import reserve
from tinynet.structure import InputSpec, chain
from tinynet.training.divergence import blew_up
from tinynet.training.epochs import takes_input_grad
from tinynet.training.weighting import WeightedLoss, row_losses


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


class StackedDense(Layer):
    """`Dense`, with a model axis in front of every array."""

    def __init__(self, layers: list[Dense], layout: Layout) -> None:
        self.layout = layout
        self.weight = layout.gather([layer.weight for layer in layers])
        self.bias = layers[0].bias and layout.gather([layer.bias for layer in layers])
        self.overflowed = np.zeros(layout.models, bool)

    def forward(self, x: Array, /) -> tuple[Array, Array]:
        layout = self.layout
        weight = layout.view(self.weight.value)  # (models, inputs, outputs)
        y = layout.empty(weight.shape[2], x)
        each_x, each_y = layout.split(x), layout.split(y)
        layout.matmul(each_x, weight, out=each_y)
        if self.bias is not None:
            each_y += layout.view(self.bias.value)
        if not is_finite(y):  # the loss would refuse the whole stack for one model's NaN
            self.overflowed |= ~np.isfinite(each_y).all(axis=(1, 2))
            each_y[self.overflowed] = 0
        return y, each_x

    def backward(self, grad: Array, each_x: Array, /, *, input_grad: bool = True) -> Any:
        layout = self.layout
        weight, each_grad = layout.view(self.weight.value), layout.split(grad)
        layout.matmul(each_x.mT, each_grad, out=layout.view(self.weight.grad))
        if self.bias is not None:
            each_grad.sum(axis=1, keepdims=True, out=layout.view(self.bias.grad))
        if not input_grad:
            return None
        result = layout.empty(weight.shape[1], grad)
        layout.matmul(each_grad, weight.mT, out=layout.split(result))
        return result


class Stack:
    """These models as one Sequential, which the usual step can train."""

    def __init__(self, models: list[Layer], loss: Loss, data: Examples) -> None:
        self.models, self.loss = models, loss
        self.layout = layout = Layout(len(models), data.rows)
        places = zip(*([layer for _, layer in chain(model)] for model in models))
        self.twins = {}  # each stacked parameter, and the ones that it was gathered from
        layers = []
        for place in places:
            layer = place[0]
            if isinstance(layer, Dense):
                layer = StackedDense(list(place), layout)
                self.twins[layer.weight] = [dense.weight for dense in place]
                if layer.bias is not None:
                    self.twins[layer.bias] = [dense.bias for dense in place]
            layers.append(layer)
        self.parameters = list(self.twins)
        self.model = Sequential(*layers)
        InputSpec.of(self.model).first_layer_checks = True  # or a copy of x would lose its layout
        x, target, _ = data.take()
        self.x, self.target = layout.stack(x), layout.stack(target)

    def train(self, optimizer: Optimizer, epochs: int) -> dict[int, Array]:
        """The losses of each model that stayed sound, by its place. The rest stay untrained."""
        layout = self.layout
        # The loss is a mean over every model's rows, where each model wants the mean over its own.
        loss: Any = WeightedLoss(self.loss, np.array(layout.models, self.x.dtype))
        input_grad = not takes_input_grad(self.model)
        widest = max(parameter.value.size // layout.models for parameter in self.parameters)
        reserve(8 * len(self.x) * widest * self.x.itemsize)
        losses = np.zeros((epochs, layout.models))
        with np.errstate(all="ignore"):
            try:
                for epoch in range(epochs):
                    prediction = step(self.model, loss, optimizer, self.x, self.target, input_grad)
                    losses[epoch] = self._losses(prediction)
            finally:  # after Ctrl-C too
                sound = self._sound(optimizer, losses)
                self._hand_back(np.flatnonzero(sound).tolist())
        return {place: losses[:, place] for place in np.flatnonzero(sound).tolist()}

    def _losses(self, prediction: Array) -> Array:
        rows = row_losses(self.loss, prediction, self.target, None)
        return np.asarray(self.layout.split(rows[:, None]).sum(axis=(1, 2)) / self.layout.rows)

    def _sound(self, optimizer: Optimizer, losses: Array) -> Array:
        """Which models have neither blown up nor overflowed."""
        now = self._losses(self.model.forward(self.x)[0])
        sound = np.isfinite(now) & np.isfinite(losses).all(axis=0)
        if len(losses):
            sound &= ~blew_up(np.maximum(now, losses[-1]), losses[0])
        for layer in self.model:
            if isinstance(layer, StackedDense):
                sound &= ~layer.overflowed
        for name in optimizer.built_in.state:
            if isinstance(arrays := getattr(optimizer, name), list):
                for array in arrays:
                    sound &= np.isfinite(self.layout.view(array)).all(axis=(1, 2))
        return np.asarray(sound)

    def _hand_back(self, places: list[int]) -> None:
        """Model by model, so that an interruption here leaves at most one of them half copied."""
        views = [
            (twins, self.layout.view(stacked.value), self.layout.view(stacked.grad))
            for stacked, twins in self.twins.items()
        ]
        for place in places:
            for twins, values, grads in views:
                twins[place].value[...], twins[place].grad[...] = values[place], grads[place]
