"""The checks of the first track, in which students write a network in plain NumPy.

Only `learn_xor` runs on the student's other answers. `Sequential` and `train` are given
stand-ins, so that one mistake costs one mark.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np
from numpy.random import Generator

import tinynet as tn
from tinynet.data import Array
from tinynet.course.exercises import stand_ins
from tinynet.course.exercises.verdicts import (
    FILENAME,
    ToDo,
    Work,
    Wrong,
    call,
    check_steps,
    compare,
    gradient_of,
    output_of,
    require,
    trials,
)
from tinynet.inputs.arrays import Array


def check(name: str, work: Work, rng: Generator) -> None:
    with _own_code_only():
        CHECKS[name](work, rng)


def _dense(work: Work, rng: Generator) -> None:
    for x, outputs in zip([*trials(rng), rng.normal(size=(4, 1))], (3, 2, 1)):
        layer = work["Dense"](x.shape[1], outputs, rng)
        parameters = [p for p in layer.parameters() if hasattr(p, "value")]
        parameters.sort(key=lambda p: -p.value.ndim)  # the weight first
        shapes = [np.atleast_2d(p.value).shape for p in parameters]  # the bias may be a row
        if shapes != [(x.shape[1], outputs), (1, outputs)]:
            raise Wrong(
                "parameters() must give two Parameters: "
                "a weight of shape (inputs, outputs) and a bias of shape (outputs,)"
            )
        weight, bias = parameters
        for p in parameters:
            p.value = rng.normal(size=p.value.shape)
        _check_layer(layer, x, x @ weight.value + bias.value, weight=weight, bias=bias)


def _sigmoid(work: Work, rng: Generator) -> None:
    for x in trials(rng):
        _check_layer(work["Sigmoid"](), x, (1 + np.tanh(x / 2)) / 2)


def _tanh(work: Work, rng: Generator) -> None:
    for x in trials(rng):
        _check_layer(work["Tanh"](), x, np.tanh(x))


def _bce(work: Work, rng: Generator) -> None:
    # Loosely, as a small epsilon or clip that guards the log is right too.
    for shape in (5, 3), (4, 1), (1, 2):
        p, t = rng.uniform(0.05, 0.95, shape), rng.integers(0, 2, shape).astype(float)
        p.flat[:2], t.flat[:2] = (0.004, 0.996), (1, 0)  # confident, and wrong
        loss = work["BCE"]()
        what = f"for p of shape {shape}, the result of"
        right = np.where(t, p, 1 - p)  # the probability given to the right answer
        compare(f"{what} forward", call(loss.forward, p=p, t=t), -np.log(right).mean(), 1e-3)
        with _backward_may_wait():
            grad = call(loss.backward, p=p, t=t)
        compare(f"{what} backward", grad, (1 - 2 * t) / right / p.size, 1e-3)


def _sequential(work: Work, rng: Generator) -> None:
    for x, depth in zip(trials(rng), (4, 1)):
        layers = [stand_ins.wave(work, x.shape[1], rng) for _ in range(depth)]
        y = x
        for layer in layers:
            y = layer.forward(y)[0]
        model = work["Sequential"](*layers)
        expected = [id(p) for layer in layers for p in layer.parameters()]
        if sorted(map(id, model.parameters())) != sorted(expected):
            raise Wrong("parameters() must give the parameters of every layer")
        weights = {f"layers[{i}].weight": layer.weight for i, layer in enumerate(layers)}
        _check_layer(model, x, y, **weights)


def _sgd(work: Work, rng: Generator) -> None:
    check_steps(work["SGD"], stand_ins.parameter_class(work), lambda grads: grads[-1], rng)


def _train(work: Work, rng: Generator) -> None:
    """Fit p = w · x under L = mean((p − 2t)²), where the path of w has a closed form."""
    for epochs in 5, 1, 12:
        start, best, lr = rng.uniform(1, 2), rng.uniform(-2, -1), rng.uniform(0.05, 0.2)
        w = stand_ins.parameter_class(work)([start])
        x = np.array([[1.4], [-0.2]])  # the mean of x² is 1
        losses = work["train"](*stand_ins.line(work, w, lr), x, best * x / 2, epochs)
        gaps = (start - best) * (1 - 2 * lr) ** np.arange(epochs + 1)
        if w.value[0] == start:
            raise Wrong("the weights never change: each epoch needs a backward, then a step")
        if not np.isclose(w.value[0] - best, gaps[-1]):
            raise Wrong(
                f"with epochs={epochs}, the weights are not where that many steps lead: each "
                "epoch needs one forward, backward and step, in that order, on all the rows"
            )
        losses = list(losses) if isinstance(losses, tuple) else losses
        compare(f"with epochs={epochs}, the list of losses", losses, gaps[:-1] ** 2)


def _learn_xor(work: Work, rng: Generator) -> None:
    with _own_code_only() as called:
        model = work["learn_xor"](np.random.default_rng(0))  # as the starter's last lines do
    if not hasattr(model, "forward"):
        raise Wrong("it must return the trained network, and nothing else")
    if not {"train", "backward", "step"} <= called:
        raise Wrong("the network must learn, through your train, backward and step")
    p = np.ravel(output_of(model, np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])))
    if p.size != 4 or not np.allclose(p, [0, 1, 1, 0], rtol=0, atol=0.1):
        raise Wrong(f"it predicts {p.round(2).tolist()}, which is not within 0.1 of [0, 1, 1, 0]")


CHECKS: dict[str, Callable[[Work, Generator], None]] = {
    "Dense": _dense,
    "Sigmoid": _sigmoid,
    "Tanh": _tanh,
    "BCE": _bce,
    "Sequential": _sequential,
    "SGD": _sgd,
    "train": _train,
    "learn_xor": _learn_xor,
}


def _check_layer(layer: Any, x: Array, y: Array, **parameters: Any) -> None:
    """Require that forward gives y, and that backward is its derivative."""

    def backward(grad: Array) -> list[Any]:
        return [gradient_of(layer, x, grad), *(p.grad for p in parameters.values())]

    compare("the y from forward", output_of(layer, x), y)
    with _backward_may_wait():
        backward(np.ones_like(y))  # outside the checker, so that an error shows the student's line
    compare("after one backward, the y from forward", output_of(layer, x), y)
    values = {name: p.value for name, p in parameters.items()}
    require(tn.check_backward(lambda: np.asarray(output_of(layer, x)), backward, x=x, **values))


@contextmanager
def _backward_may_wait() -> Iterator[None]:
    try:
        yield
    except NotImplementedError:
        raise ToDo("forward is right; backward is next") from None


@contextmanager
def _own_code_only() -> Iterator[set[str]]:
    """Collect the names of the functions called, and refuse work that is left to tinynet."""
    called: set[str] = set()

    def watch(frame: FrameType, event: str, argument: object) -> None:
        name = frame.f_code.co_name
        called.add(name)
        if name in ("forward", "backward", "predict", "__call__", "step", "fit"):
            module = frame.f_globals.get("__name__", "")
            by_student = frame.f_back and frame.f_back.f_code.co_filename == FILENAME
            if by_student and module.startswith("tinynet.") and module != stand_ins.__name__:
                raise Wrong(f"it calls tinynet's {name}: in this track, write it in plain NumPy")

    earlier = sys.gettrace()
    sys.settrace(watch)
    try:
        yield called
    finally:
        sys.settrace(earlier)
