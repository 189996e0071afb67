"""The checks of track 2, in which students add layers, losses and optimizers to tinynet.

An answer's forward must match the starter's, at random parameters and sizes. `gradcheck` then
compares its backward with that forward.
"""

import inspect
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

import tinynet as tn
from tinynet.course.exercises import checks, starter2
from tinynet.course.exercises.checks import Check, Work, Wrong, call, compare
from tinynet.inputs.arrays import Array


def _adagrad(grads: Array) -> Any:
    return grads[-1] / (np.linalg.norm(grads, axis=0) + 1e-10)


def _rmsprop(grads: Array) -> Any:
    shares = 0.01 * 0.99 ** np.arange(len(grads))[::-1]  # of each step in the average
    return grads[-1] / (np.sqrt(np.tensordot(shares, grads**2, axes=1)) + 1e-8)


RULES = {"Adagrad": _adagrad, "RMSprop": _rmsprop}


def _check(starter: Any, work: Work, rng: Generator) -> None:
    answer, base = work[starter.__name__], starter.__base__
    if not inspect.isclass(answer) or not issubclass(answer, base):
        raise Wrong(f"it must be a subclass of tn.{base.__name__}, as in the starter")
    method = "step" if base is tn.Optimizer else "backward"
    if getattr(answer, method) is getattr(base, method):
        hint = ": indent yours, to put it inside" if method in work else ""
        raise NotImplementedError(f"no {method} in the class yet{hint}")
    if base is tn.Optimizer:
        checks.check_steps(answer, tn.Parameter, RULES[starter.__name__], rng)
        return
    for x in checks.trials(rng):
        (_loss if base is tn.Loss else _layer)(answer, starter, x, rng)


def _loss(answer: Any, starter: Any, p: Array, rng: Generator) -> None:
    y = rng.normal(size=p.shape)
    if starter is starter2.Hinge:
        y = (y > 0).astype(float)
    loss = answer()
    compare("the result of forward", call(loss.forward, p=p, y=y), starter().forward(p, y))
    call(loss.backward, p=p, y=y)  # outside the checker, so that an error shows the student's line
    checks.require(tn.gradcheck(loss, p, y))


def _layer(answer: Any, starter: Any, x: Array, rng: Generator) -> None:
    wanted = inspect.signature(starter).parameters
    arguments = [value for key, value in (("features", x.shape[1]), ("rng", 0)) if key in wanted]
    layer, original = answer(*arguments), starter(*arguments)
    shapes = [p.value.shape for p in original.parameters()]
    if [p.value.shape for p in layer.parameters()] != shapes:
        raise Wrong(f"it must hold tn.Parameters of shapes {shapes}, as in the starter")
    for theirs, ours in zip(layer.parameters(), original.parameters()):
        theirs.value[...] = ours.value[...] = rng.normal(size=ours.value.shape)
    compare("the y from forward", checks.output_of(layer, x), original.forward(x)[0])
    checks.try_backward(layer, x, x / 2)
    checks.require(tn.gradcheck(layer, x))


CHECKS: dict[str, Check] = {
    name: partial(_check, item) for name, item in vars(starter2).items() if inspect.isclass(item)
}
