"""Many same-shaped models as one: their rows stacked in one array, their weights in another.

Activations and losses treat each row alone, so they run on the stack as they are. Only Dense needs
a stacked form, which gives each model's rows to that model's weights.
"""

from typing import Any

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer, Parameter
from tinynet.backprop.losses import Loss
from tinynet.backprop.sequential import Sequential
from tinynet.backprop.step import step
from tinynet.inputs.arrays import Array
from tinynet.inputs.examples import Examples
from tinynet.inputs.memory import reserve
from tinynet.model.built_ins import built_in
from tinynet.model.tree import chain
from tinynet.training.divergence import blew_up
from tinynet.training.epochs import backward_options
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

    def gather(self, arrays: list[Array]) -> Array:
        """One array from every model. A bias becomes a matrix of one row."""
        values = np.array(arrays).reshape(self.models, -1, arrays[0].shape[-1])
        return np.ascontiguousarray(values.T) if self.models_inside else values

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
        self.weight = Parameter(layout.gather([layer.weight.value for layer in layers]))
        self.bias = layers[0].bias and Parameter(layout.gather([one.bias.value for one in layers]))

    def forward(self, x: Array, /) -> tuple[Array, Array]:
        layout = self.layout
        weight = layout.view(self.weight.value)  # (models, inputs, outputs)
        y = layout.empty(weight.shape[2], x)
        each_x, each_y = layout.split(x), layout.split(y)
        layout.matmul(each_x, weight, out=each_y)
        if self.bias is not None:
            each_y += layout.view(self.bias.value)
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


class StackedLoss(WeightedLoss):
    """A loss for each model, over its own rows."""

    def __init__(self, loss: Loss, layout: Layout, dtype: Any) -> None:
        # The loss's gradient is for a mean over every model's rows, so scale it up.
        super().__init__(loss, np.array(layout.models, dtype))
        self.layout = layout

    def forward(self, prediction: Array, target: Array) -> Any:
        rows = row_losses(self.loss, prediction, target)
        return self.layout.split(rows[:, None]).sum(axis=(1, 2)) / self.layout.rows


class Stack:
    """These models as one Sequential with one optimizer, which the usual step can train."""

    def __init__(
        self, models: list[Layer], optimizers: list[Any], loss: Loss, data: Examples
    ) -> None:
        self.layout = layout = Layout(len(models), data.rows)
        self.originals: dict[Parameter, list[Parameter]] = {}  # by the stacked parameter
        layers = []
        for place in zip(*([layer for _, layer in chain(model)] for model in models)):
            layer = place[0]
            if isinstance(layer, Dense):
                layer = StackedDense(list(place), layout)
                self.originals[layer.weight] = [dense.weight for dense in place]
                if layer.bias is not None:
                    self.originals[layer.bias] = [dense.bias for dense in place]
            layers.append(layer)
        self.model, self.optimizers = Sequential(*layers), optimizers
        self.optimizer = self._stacked_optimizer()
        x, target, _ = data.take()
        self.x, self.target = layout.stack(x), layout.stack(target)
        self.loss: Any = StackedLoss(loss, layout, x.dtype)

    def train(self, epochs: int) -> dict[int, Array]:
        """Train, and return the losses by model index. A model that diverged is left untrained."""
        models, options = self.layout.models, backward_options(self.model)
        widest = max(parameter.value.size // models for parameter in self.originals)
        reserve(8 * len(self.x) * widest * self.x.itemsize)
        losses = np.zeros((epochs, models))
        with np.errstate(all="ignore"):
            try:
                for epoch in range(epochs):
                    losses[epoch] = step(
                        self.model, self.loss, self.optimizer, self.x, self.target, **options
                    )
            finally:  # after Ctrl-C too
                sound = np.flatnonzero(self._sound(losses)).tolist()
                self._hand_back(sound)
        return {place: losses[:, place] for place in sound}

    def _stacked_optimizer(self) -> Any:
        first = self.optimizers[0]
        stacked = {own[0]: parameter for parameter, own in self.originals.items()}
        settings = {name: getattr(first, name) for name in first._declared.settings}
        cls: Any = built_in(first)
        optimizer = cls([stacked[parameter] for parameter in first.parameters], **settings)
        for name in first._declared.state:
            each = [getattr(one, name) for one in self.optimizers]
            if isinstance(each[0], list):  # of an array for each parameter
                setattr(optimizer, name, [self.layout.gather(list(own)) for own in zip(*each)])
            else:
                setattr(optimizer, name, each[0])
        return optimizer

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self.optimizer, name) for name in self.optimizer._declared.state}

    def _sound(self, losses: Array) -> Array:
        """A mask of the models that did not diverge. The others are trained again, one by one."""
        now = self.loss.forward(self.model.forward(self.x)[0], self.target)
        worst = np.vstack([losses[-1:], now]).max(axis=0)
        sound = ~blew_up(worst, losses[0] if len(losses) else now) & np.isfinite(losses).all(axis=0)
        sums = [
            array for held in self._state().values() if isinstance(held, list) for array in held
        ]
        for array in [*sums, *(parameter.value for parameter in self.originals)]:
            sound &= np.isfinite(self.layout.view(array)).all(axis=(1, 2))
        return np.asarray(sound)

    def _hand_back(self, places: list[int]) -> None:
        """Copy results back model by model, so that Ctrl-C leaves at most one half copied."""
        view, state = self.layout.view, self._state()
        for place in places:
            for stacked, own in self.originals.items():
                own[place].value[...] = view(stacked.value)[place]
                own[place].grad[...] = view(stacked.grad)[place]
            for name, held in state.items():
                if isinstance(held, list):
                    for array, stacked_array in zip(getattr(self.optimizers[place], name), held):
                        array[...] = view(stacked_array)[place]
                else:
                    setattr(self.optimizers[place], name, held)
