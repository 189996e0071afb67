"""An optimizer moves each parameter a little way against its gradient, so that the loss falls.

The update rules and their defaults are torch's. Each rule treats every entry alike, so a `Pack`
hands it the values and gradients of all the parameters at once, as flat arrays.
"""

from collections.abc import Iterable

from tinynet.support.optimizing import CheckedOptimizer
from tinynet.support.parameters import Pack, Parameter
from tinynet.support.settings import number


class Optimizer(CheckedOptimizer):
    """Subclass this and write `step`. Optimizer(parameters, lr) keeps both as attributes."""

    def step(self) -> None:
        """Update each parameter's `.value` from its `.grad`."""
        raise NotImplementedError(f"{type(self).__name__} needs a step() method")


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
        self._pack = Pack(self.parameters, memories=1)

    def step(self) -> None:
        for value, grad, velocity in self._pack.blocks():
            if self.weight_decay:  # as if the loss had a term ½ · weight_decay · value²
                grad = grad + self.weight_decay * value
            if self.momentum:  # follow a fading sum of past gradients
                velocity *= self.momentum
                velocity += grad
                grad = grad + self.momentum * velocity if self.nesterov else velocity
            value -= self.lr * grad
