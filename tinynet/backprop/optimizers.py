"""An optimizer moves each parameter a little way against its gradient, so that the loss falls.

The update rules and their defaults are torch's.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tinynet.backprop.parameter import Parameter
from tinynet.checks import as_parameter_list
from tinynet.data import number, writable
from tinynet.structure import BuiltIn


class Optimizer:
    """Subclass this and write `step`."""

    def __init__(self, parameters: Iterable[Parameter], lr: float = 1e-3) -> None:
        self.parameters: list[Parameter] = as_parameter_list(parameters)
        self.lr = lr

    def step(self) -> None:
        """Update each parameter's `.value` from its `.grad`."""
        raise NotImplementedError(f"{type(self).__name__} needs a step() method")

    @property
    def lr(self) -> float:
        """The learning rate, which sets the size of a step. It may be assigned at any time."""
        return self._lr

    @lr.setter
    def lr(self, lr: float) -> None:
        self._lr = number(lr, "lr")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(writable(state))

    built_in = BuiltIn(base=True)


class SGD(Optimizer):
    """Gradient descent: value ← value − lr · grad. On a first reading, skip the options."""

    def __init__(
        self,
        parameters: Iterable[Parameter],
        lr: float = 1e-3,
        *,
        momentum: float = 0.0,
        nesterov: bool = False,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(parameters, lr)
        if nesterov and not momentum:
            raise ValueError("nesterov=True needs a momentum above 0, such as 0.9")
        self.momentum = number(momentum, "momentum", most=1)
        self.nesterov = nesterov
        self.weight_decay = number(weight_decay, "weight_decay")
        self.velocities = [np.zeros_like(parameter.value) for parameter in self.parameters]

    def step(self) -> None:
        lr = np.array(self.lr, self.parameters[0].value.dtype)  # converted once, not at each use
        for parameter, velocity in zip(self.parameters, self.velocities):
            value, grad = parameter.value, parameter.grad
            if self.weight_decay:  # as if the loss had a term ½ · weight_decay · value²
                grad = grad + self.weight_decay * value
            if self.momentum:  # follow a fading sum of past gradients
                velocity *= self.momentum
                velocity += grad
                grad = grad + self.momentum * velocity if self.nesterov else velocity
            value -= lr * grad  # -= changes the parameter's own array

    built_in = BuiltIn(
        settings=("lr", "momentum", "nesterov", "weight_decay"),
        state=("velocities",),
        separable=True,
    )
