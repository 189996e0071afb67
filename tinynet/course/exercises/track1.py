"""The checks of track 1, in which students write a network in plain NumPy.

Only `learn_xor` runs on the student's other answers. `Sequential` and `train` are given stand-ins
that are known to be right, so that one mistake costs one mark.
"""

import traceback
from itertools import pairwise
from types import MethodType
from typing import Any

import numpy as np
from numpy.random import Generator

import tinynet as tn
from tinynet.course.exercises import checks, starter1
from tinynet.course.exercises.checks import Check, Work, Wrong, call, compare, output_of, trials
from tinynet.course.exercises.stand_ins import Descent, Line, SquaredError, posing_as
from tinynet.inputs.arrays import Array


def _dense(work: Work, rng: Generator) -> None:
    for x, outputs in zip([*trials(rng), rng.normal(size=(4, 1))], (3, 2, 1)):
        layer = work["Dense"](x.shape[1], outputs, rng)
        if [hasattr(p, "value") for p in layer.parameters()] != [True, True]:
            raise Wrong("parameters() must give two Parameters, as in the starter")
        weight, bias = layer.parameters()
        weight.value = rng.normal(size=(x.shape[1], outputs))
        bias.value = rng.normal(size=bias.value.shape)
        _check_layer(layer, x, x @ weight.value + bias.value, weight=weight, bias=bias)


def _sigmoid(work: Work, rng: Generator) -> None:
    for x in trials(rng):
        _check_layer(work["Sigmoid"](), x, 1 / (1 + np.exp(-x)))


def _tanh(work: Work, rng: Generator) -> None:
    for x in trials(rng):
        _check_layer(work["Tanh"](), x, np.tanh(x))


def _bce(work: Work, rng: Generator) -> None:
    loss = work["BCE"]()
    for shape in (5, 3), (4, 1), (1, 2):
        p, t = rng.uniform(0.05, 0.95, shape), rng.integers(0, 2, shape).astype(float)
        p.flat[:2], t.flat[:2] = (0.004, 0.996), (1, 0)  # confident, and wrong
        # The tolerance is loose, since an answer may guard the log with a small epsilon or a clip.
        value = -np.log(np.where(t, p, 1 - p)).mean()
        compare("the result of forward", call(loss.forward, p=p, t=t), value, 1e-3)
        _check_loss(loss, p.clip(0.05, 0.95), t)  # where such a guard hardly changes the slope


def _sequential(work: Work, rng: Generator) -> None:
    parameter, line = _parameter_class(work), posing_as(work.get("Dense"), Line)
    for x, depth in zip(trials(rng), (4, 1)):
        layers, y = [], x
        for weight, bias in rng.uniform(1, 2, (depth, 2, x.shape[1])):
            layers.append(line(parameter(weight), parameter(bias)))
            y = weight * y + bias
        for layer, next_layer in pairwise(layers):
            layer.next_layer = next_layer
        _check_layer(work["Sequential"](*layers), x, y, weight=layers[0].weight)


def _sgd(work: Work, rng: Generator) -> None:
    checks.check_steps(work["SGD"], _parameter_class(work), lambda grads: grads[-1], rng)


def _train(work: Work, rng: Generator) -> None:
    """Fit a line through the origin, as its weight after each step has a closed form."""
    x, t = np.array([[1.4], [-0.2]]), np.array([[-0.7], [0.1]])  # the best weight is -1
    for epochs, lr in (100, 0.005), (130, 0.002):  # 100 or more, in case of `% (epochs // 100)`
        weight, bias = _parameter_class(work)([1.0]), _parameter_class(work)([0.0])
        model = posing_as(work.get("Sequential"), Line)(weight, bias)
        loss = posing_as(work.get("BCE"), SquaredError)()
        optimizer = posing_as(work.get("SGD"), Descent)([weight], lr)
        try:
            losses = work["train"](model, loss, optimizer, x, t, epochs)
        except Exception as error:
            error.add_note(f"The grader passed its own model, loss and optimizer, and {epochs=}.")
            raise
        gaps = 2 * (1 - 2 * lr) ** np.arange(epochs + 1)  # from the best weight
        if weight.value[0] == 1:
            raise Wrong("the weights never change: each epoch needs a backward, then a step")
        if not np.isclose(weight.value[0] + 1, gaps[-1]):
            raise Wrong(
                f"with {epochs=}, the weights are not where that many steps lead: each "
                "epoch needs one forward, backward and step, in that order, on all the rows"
            )
        compare(f"with {epochs=}, the list of losses", losses, gaps[:-1] ** 2)


def _learn_xor(work: Work, rng: Generator) -> None:
    try:
        model = work["learn_xor"](rng)
    except ValueError as error:
        # Flat targets broadcast in the loss, and the error comes later, from a line that is right.
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_name == "train" and np.shape(frame.f_locals.get("t", 0)) == (4,):
                raise Wrong("t has shape (4,), but must be a column, of shape (4, 1)") from None
        raise
    if not hasattr(model, "forward"):
        raise Wrong("it must return the trained network, and nothing else")
    p = np.ravel(output_of(model, np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])))
    if p.size != 4 or not np.allclose(p, [0, 1, 1, 0], rtol=0, atol=0.1):
        raise Wrong(f"it predicts {p.round(2).tolist()}, which is not within 0.1 of [0, 1, 1, 0]")


CHECKS: dict[str, Check] = {
    "Dense": _dense,
    "Sigmoid": _sigmoid,
    "Tanh": _tanh,
    "BCE": _bce,
    "Sequential": _sequential,
    "SGD": _sgd,
    "train": _train,
    "learn_xor": _learn_xor,
}


def _parameter_class(work: Work) -> Any:
    return work.get("Parameter", starter1.Parameter)


def _check_layer(layer: Any, x: Array, y: Array, **parameters: Any) -> None:
    """Require that forward gives y, and that backward is its derivative."""

    def backward(grad: Array, cache: Any) -> list[Any]:
        grad_x = layer.backward(grad, cache)
        # A .grad that is still zero was never set. Pass None, which the checker reports as missing.
        return [grad_x, *(p.grad if np.any(p.grad) else None for p in parameters.values())]

    compare("the y from forward", output_of(layer, x), y)
    checks.try_backward(layer, x, np.ones_like(y))
    compare("after one backward, the y from forward", output_of(layer, x), y)
    # Given a method, the checker names its report after the student's class.
    forward = MethodType(lambda layer, x: tuple(layer.forward(x)), layer)
    values = {name: p.value for name, p in parameters.items()}
    checks.require(tn.check_backward(forward, backward, x=x, **values))


def _check_loss(loss: Any, p: Array, t: Array) -> None:
    grad = call(loss.backward, p=p, t=t)
    forward = MethodType(lambda loss, p: (loss.forward(p, t.copy()), p), loss)
    report = tn.check_backward(forward, lambda p: loss.backward(p, t.copy()), p=p)
    if any(np.array_equal(grad, (p - t) / count) for count in (1, len(p), p.size)):
        report.failures[0].advice = "p - t is dL/dz, where p = sigmoid(z). Here dL/dp is needed."
    checks.require(report)
