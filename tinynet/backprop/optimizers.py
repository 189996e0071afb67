"""An optimizer moves each parameter a little way against its gradient, so that the loss falls."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tinynet.backprop.layer import Parameter
from tinynet.model.optimizer import BaseOptimizer, as_parameter_list, check_options


class Optimizer(BaseOptimizer):
    """Subclass this and write `step`."""

    def __init__(self, parameters: Iterable[Parameter], lr: float = 1e-3) -> None:
        self.parameters: list[Parameter] = as_parameter_list(parameters)
        self.lr = lr  # the learning rate, which sets the size of a step

    def step(self) -> None:
        """Update each parameter's `.value` from its `.grad`."""
        raise NotImplementedError(f"{type(self).__name__} needs a step() method")


class SGD(Optimizer):
    """Stochastic gradient descent: value ← value − lr · grad.

    It is stochastic when each step's batch is a random sample of the rows. The three options
    follow torch's rules. They are off by default, so skip them on a first reading.
    """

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
        self.momentum, self.nesterov, self.weight_decay = momentum, nesterov, weight_decay
        check_options(self)
        self.velocities = [np.zeros_like(parameter.value) for parameter in self.parameters]

    def step(self) -> None:
        # The same number as self.lr. NumPy multiplies by it twice as fast when it is an array.
        lr = np.array(self.lr, self.parameters[0].value.dtype)
        for parameter, velocity in zip(self.parameters, self.velocities):
            value, grad = parameter.value, parameter.grad
            if self.weight_decay:  # pull toward 0, as if L also had ½ · weight_decay · value²
                grad = grad + self.weight_decay * value
            if self.momentum:  # follow the velocity, which is a decaying sum of past gradients
                velocity *= self.momentum
                velocity += grad
                # Nesterov's form looks one such update further ahead.
                grad = grad + self.momentum * velocity if self.nesterov else velocity
            value -= lr * grad  # -= changes the parameter's own array
