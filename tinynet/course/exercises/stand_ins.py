"""Small parts that are known to be right, on which to run a student's `Sequential` and `train`."""

from typing import Any

import numpy as np

from tinynet.data import Array
from tinynet.course.exercises import starter1
from tinynet.course.exercises.verdicts import Work, Wrong, is_from_tinynet


def parameter_class(work: Work) -> Any:
    return work.get("Parameter", starter1.Parameter)


def wave(work: Work, features: int, rng: np.random.Generator) -> Any:
    """A layer with y = sin(weight · x + bias), entry by entry."""
    weight, bias = (parameter_class(work)(rng.normal(size=features)) for _ in range(2))

    def forward(x: Array) -> tuple[Array, Any]:
        if not isinstance(x, np.ndarray):
            raise Wrong("each layer returns (y, cache), and the next must be given y alone")
        return np.sin(weight.value * x + bias.value), (layer, x)

    def backward(grad: Array, cache: Any) -> Any:
        x = _unpack(cache, layer)
        grad = grad * np.cos(weight.value * x + bias.value)
        weight.grad, bias.grad = (grad * x).sum(axis=0), grad.sum(axis=0)
        return grad * weight.value

    layer = _posing_as(work.get("Dense"), forward=forward, backward=backward)
    layer.weight, layer.bias, layer.parameters = weight, bias, lambda: [weight, bias]
    return layer


def line(work: Work, w: Any, lr: float) -> tuple[Any, Any, Any]:
    """The model p = w · x, the loss mean((p − 2t)²), and gradient descent on w."""

    def forward(x: Array) -> tuple[Array, Any]:
        return w.value * x, (model, x)

    def backward(grad: Array, cache: Any) -> Any:
        if np.ndim(grad) != 2:
            raise Wrong("model.backward must be given dL/dp, which comes from loss.backward")
        w.grad = (grad * _unpack(cache, model)).sum(axis=0)
        return grad * w.value

    def error(p: Array, t: Array) -> Any:
        if not isinstance(p, np.ndarray):
            raise Wrong("model.forward returns (p, cache), and the loss must be given p alone")
        return p - 2 * t  # the 2 tells (p, t) from (t, p)

    def step() -> None:
        w.value = w.value - lr * w.grad

    model = _posing_as(work.get("Sequential"), forward=forward, backward=backward)
    model.layers, model.parameters = [], lambda: [w]
    loss = _posing_as(
        work.get("BCE"),
        forward=lambda p, t: np.mean(error(p, t) ** 2),
        backward=lambda p, t: 2 * error(p, t) / p.size,
    )
    return model, loss, _posing_as(work.get("SGD"), step=step, parameters=[w], lr=lr)


def _unpack(cache: Any, owner: Any) -> Any:
    if not isinstance(cache, tuple) or cache[0] is not owner:
        raise Wrong("each backward must be given the cache that its own forward returned")
    return cache[1]


def _posing_as(theirs: Any, **attributes: Any) -> Any:
    """An object of the student's class, so that methods they added, like zero_grad, are there."""
    own = isinstance(theirs, type) and not is_from_tinynet(theirs)
    stand_in: Any = object.__new__(type("StandIn", (theirs,) if own else (), {}))
    vars(stand_in).update(attributes)
    return stand_in
