"""What the checks of both tracks share.

A check returns if the answer is right. It raises `Wrong` if not, or `NotImplementedError` if the
answer is not written yet.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinynet.course.exercises.files import place
from tinynet.gradients.reports import Report
from tinynet.inputs.arrays import Array

Work = dict[str, Any]  # what a submission defines, by name
Check = Callable[[Work, np.random.Generator], None]


class Wrong(Exception):
    """Why an answer is wrong, in one line, and perhaps a longer report."""

    def __init__(self, reason: str, report: str = "") -> None:
        super().__init__(reason)
        self.report = report


def trials(rng: np.random.Generator) -> list[Array]:
    """A batch of large inputs and a row of small ones. All sizes differ, to expose a wrong axis."""
    rows, width, other_width = rng.permutation([4, 5, 6, 7])[:3]
    return [rng.uniform(-6, 6, (rows, width)), rng.uniform(-0.01, 0.01, (1, other_width))]


def call(method: Callable[..., Any], **arrays: Array) -> Any:
    """Call a student's method on copies of the arrays, which it must leave as they are."""
    copies = {name: array.copy() for name, array in arrays.items()}
    result = method(*copies.values())
    for name, array in arrays.items():
        if not np.array_equal(copies[name], array):
            raise Wrong(f"it changes {name} in place: write {name} = {name} * a, not {name} *= a")
    return result


def output_of(layer: Any, x: Array) -> Any:
    result = call(layer.forward, x=x)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise Wrong("forward must return two things: y, and the cache")
    return result[0]


def try_backward(layer: Any, x: Array, grad: Array) -> None:
    """Run backward outside the checker first, so that an error shows the values on its line."""
    cache = layer.forward(x.copy())[1]
    grad_x = call(lambda grad: layer.backward(grad, cache), grad=grad)
    if grad_x is None or isinstance(grad_x, tuple):
        raise Wrong("backward must return dL/dx, and nothing else")


def compare(what: str, found: Any, expected: Any, tolerance: float = 1e-6) -> None:
    """Require the expected shape, and each entry to within a fraction `tolerance` of its size."""
    if found is None:
        raise Wrong(f"{what} is None: is a `return` missing?")
    if isinstance(found, tuple) and len(found) == 2:
        raise Wrong(f"{what} is two things, where one is expected")
    found, expected = np.asarray(found, dtype=float), np.asarray(expected)
    if found.shape != expected.shape:
        raise Wrong(f"{what} has shape {found.shape}, but should have shape {expected.shape}")
    close = np.isclose(found, expected, rtol=tolerance, atol=1e-9)
    if close.all():
        return
    index = tuple(np.argwhere(~close)[0].tolist())
    factor = found[index] / expected[index]
    if found.size > 1 and factor and np.allclose(found, factor * expected, rtol=tolerance):
        raise Wrong(f"{what} is {factor:.6g} times what it should be, at shape {found.shape}")
    entry = f" at {list(index)}" if index else ""
    raise Wrong(f"{what} is {found[index]:.7g}{entry}, but should be {expected[index]:.7g}")


def require(report: Report) -> None:
    """Require that a gradient check passed. If not, show its lines and its first failure."""
    if report.failures:
        first, lines = report.failures[0], report.lines[:2]
        places = [place(line.file, line.number) for line in lines]
        quotes = [
            f"See {at}, in {line.function}:\n  {line.text}\n" for at, line in zip(places, lines)
        ]
        reason = f"the gradient of {first.wrt} is wrong (cause: {first.cause})"
        raise Wrong(": ".join([*places[:1], reason]), "".join(quotes) + str(first))
    if not report:
        raise Wrong("the gradients could not be verified", str(report))


def check_steps(
    optimizer: Any, parameter: Any, rule: Callable[[Array], Array], rng: np.random.Generator
) -> None:
    """Run a student's optimizer class for six steps, and check the change that each one makes.

    `rule` takes a parameter's gradients so far, stacked, and gives what the last step should
    subtract at a learning rate of 1.
    """
    for lr in rng.uniform(0.05, 0.9, 2).tolist():
        parameters = [parameter(rng.normal(size=shape)) for shape in [(2, 3), (2, 3), (4,)]]
        grads = [rng.normal(size=(6, *p.value.shape)) * 3 for p in parameters]
        grads[-1] *= [1, 1e-4, 1e-9, 0]  # a wrong epsilon matters only for tiny gradients
        answer = optimizer(list(parameters), lr)
        for step in range(6):
            before = [p.value.copy() for p in parameters]
            for p, grad in zip(parameters, grads):
                p.grad = grad[step].copy()
            answer.step()
            for i, p in enumerate(parameters):
                what = f"on step {step + 1}, the change in parameters[{i}].value"
                compare(what, p.value - before[i], -lr * rule(grads[i][: step + 1]))
