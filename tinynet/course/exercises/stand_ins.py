"""Small parts that are known to be right, on which to run a student's `Sequential` and `train`."""

from typing import Any

import numpy as np

from tinynet.course.exercises.checks import Wrong
from tinynet.inputs.arrays import Array


def posing_as(theirs: Any, stand_in: type) -> Any:
    """Make the stand-in inherit any methods that the student's class adds, such as zero_grad."""
    return type(stand_in.__name__, (stand_in, theirs or object), {})


class Line:
    """y = weight * x + bias, entry by entry. It serves as a layer, or as a whole model."""

    layers = ()
    next_layer: "Line | None" = None
    backward_has_run = False

    def __init__(self, weight: Any, bias: Any) -> None:
        self.weight, self.bias = weight, bias

    def parameters(self) -> list[Any]:
        return [self.weight, self.bias]

    def forward(self, x: Array) -> tuple[Array, Any]:
        if not isinstance(x, np.ndarray):
            raise Wrong("each layer returns (y, cache), and the next must be given y alone")
        return self.weight.value * x + self.bias.value, (id(self), x)

    def backward(self, grad: Array, cache: Any) -> Any:
        if self.next_layer and not self.next_layer.backward_has_run:
            raise Wrong("backward must go through the layers in reverse, from last to first")
        if not isinstance(cache, tuple) or not np.array_equal(cache[0], id(self)):
            raise Wrong("each backward must be given the cache that its own forward returned")
        if np.ndim(grad) != 2:
            raise Wrong("backward must be given dL/dy, from the next layer or from loss.backward")
        self.backward_has_run = True
        self.weight.grad, self.bias.grad = (grad * cache[1]).sum(axis=0), grad.sum(axis=0)
        return grad * self.weight.value


class SquaredError:
    """L = mean((p - 2t)²). The 2 makes it asymmetric, so that swapping p and t is noticed."""

    def forward(self, p: Array, t: Array) -> Any:
        if not isinstance(p, np.ndarray):
            raise Wrong("model.forward returns (p, cache), and the loss must be given p alone")
        return np.mean((p - 2 * t) ** 2)

    def backward(self, p: Array, t: Array) -> Any:
        self.forward(p, t)  # for its check of p
        return 2 * (p - 2 * t) / p.size


class Descent:
    def __init__(self, parameters: list[Any], lr: float) -> None:
        self.parameters, self.lr = parameters, lr

    def step(self) -> None:
        for p in self.parameters:
            p.value = p.value - self.lr * p.grad
