"""The checks of the second track, in which students add layers, losses and optimizers to tinynet.

An answer's forward must match the starter's, at random parameters and sizes; `gradcheck` then
holds its backward to that forward.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

import tinynet as tn
from tinynet.data import Array
from tinynet.course.exercises import starter2
from tinynet.course.exercises.verdicts import (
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

STARTERS: dict[str, Any] = {
    name: item for name, item in vars(starter2).items() if inspect.isclass(item)
}


def _adagrad(grads: Array) -> Any:
    return grads[-1] / (np.linalg.norm(grads, axis=0) + 1e-10)


def _rmsprop(grads: Array) -> Any:
    shares = 0.01 * 0.99 ** np.arange(len(grads))[::-1]  # of each step in the average
    return grads[-1] / (np.sqrt(np.tensordot(shares, grads**2, axes=1)) + 1e-8)


RULES: dict[str, Callable[[Array], Array]] = {"Adagrad": _adagrad, "RMSprop": _rmsprop}


def check(name: str, work: Work, rng: Generator) -> None:
    answer, starter = work[name], STARTERS[name]
    base = starter.__base__
    if not inspect.isclass(answer) or not issubclass(answer, base):
        raise Wrong(f"it must be a subclass of tn.{base.__name__}, as in the starter")
    method = "step" if name in RULES else "backward"
    if getattr(answer, method) is getattr(base, method):
        hint = ": indent yours, to put it inside" if method in work else ""
        raise ToDo(f"no {method} in the class yet{hint}")
    if name in RULES:
        check_steps(answer, tn.Parameter, RULES[name], rng)
        return
    for x in trials(rng):
        if base is tn.Loss:
            _check_loss(answer(), starter(), x, rng)
        else:
            _check_layer(answer, starter, x, rng)


def _check_loss(loss: Any, original: Any, p: Array, rng: Generator) -> None:
    y = rng.integers(0, 2, p.shape).astype(float)
    if isinstance(original, starter2.Huber):  # its targets are any numbers
        y = rng.normal(size=p.shape)
    compare("the result of forward", call(loss.forward, p=p, y=y), original.forward(p, y))
    call(loss.backward, p=p, y=y)  # outside the checker, so that an error shows the student's line
    require(tn.gradcheck(loss, p, y))


def _check_layer(answer: Any, starter: Any, x: Array, rng: Generator) -> None:
    wanted = inspect.signature(starter).parameters
    arguments = [value for key, value in (("features", x.shape[1]), ("rng", 0)) if key in wanted]
    layer, original = answer(*arguments), starter(*arguments)
    found, expected = layer.named_parameters(), original.named_parameters()
    if found.keys() != expected.keys() and len(found) == len(expected):  # renamed: go by order
        found = dict(zip(expected, found.values()))
    for name, parameter in expected.items():
        shape = parameter.value.shape
        if name not in found or found[name].value.shape != shape:
            raise Wrong(f"self.{name} must be a tn.Parameter of shape {shape}, as in the starter")
        parameter.value[...] = found[name].value[...] = rng.normal(size=shape)
    compare("the y from forward", output_of(layer, x), original.forward(x)[0])
    gradient_of(layer, x, x / 2)  # outside the checker, so that an error shows the student's line
    require(tn.gradcheck(layer, x))
