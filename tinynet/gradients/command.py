"""`tinynet gradcheck`: check every built-in, or something in a file."""

import argparse
import inspect
import re
import runpy
import sys
from pathlib import Path
from typing import Any

import numpy as np

import tinynet
from tinynet.backprop.activations import Tanh
from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.gradients.functions import ConventionError
from tinynet.gradients.layers import gradcheck
from tinynet.gradients.pairs import check_backward, required_arguments
from tinynet.gradients.reports import Report
from tinynet.inputs.arrays import Array
from tinynet.inputs.settings import count
from tinynet.model.built_ins import BUILT_INS
from tinynet.model.columns import input_width

Shapes = dict[str, tuple[int, ...]]


def run(options: argparse.Namespace) -> int:
    """Print the report, and return the exit status."""
    inputs = options.inputs
    if inputs is not None:
        count(inputs, "--inputs")
    if options.target is None:  # a report's last finding is the one for the outermost layer
        reports = [_check_layer(factory, inputs) for factory in built_in_factories()]
        report = Report([f for r in reports for f in (r.findings[-1:] if r else r.findings)])
    else:
        report = _in_another_process(options.target, dict(map(_shape, options.shapes)), inputs)
    print(report)
    return 0 if report else 1


def built_in_factories() -> list[Any]:
    """A class or function that makes each built-in layer and loss."""
    factories: list[Any] = []
    for name, declared in BUILT_INS.items():
        cls = getattr(tinynet, name)
        if declared.joins:
            factories.append(lambda n, rng, cls=cls: cls(Dense(n, 3, rng=rng), Tanh()))
        elif name == "Standardize":
            factories.append(lambda n, rng, cls=cls: cls.from_data(rng.normal(size=(9, n))))
        elif issubclass(cls, Layer | Loss):
            factories.append(cls)
        if declared.probabilities:
            factories.append(lambda cls=cls: cls(from_logits=True))
    return factories


def build(factory: Any, inputs: int, others: int, rng: "np.random.Generator") -> Layer | Loss:
    """Call `factory` with what it requires: the input width, any other widths, and `rng`."""
    made = factory
    if callable(factory) and not isinstance(factory, Layer | Loss):
        arguments = inspect.signature(factory).parameters.values()
        widths = sum(
            a.default is a.empty and a.kind < a.VAR_POSITIONAL and a.name != "rng"
            for a in arguments
        )
        keywords = {"rng": rng} if any(a.name == "rng" for a in arguments) else {}
        made = factory(*([inputs] + [others] * widths)[:widths], **keywords)
    if not isinstance(made, Layer | Loss):
        raise TypeError(f"expected a layer, a loss or a function that makes one, not {made!r:.60}")
    return made


def fitting_width(subject: Layer | Loss, wanted: int) -> int:
    """The width that `subject` is known to need, or else the wanted one."""
    if isinstance(subject, Loss):
        return max(wanted, 2) if subject.takes_classes else wanted
    return input_width(subject) or wanted


def arguments(subject: Layer | Loss, x: Array, rng: "np.random.Generator") -> tuple[Array, ...]:
    """The arguments for `gradcheck`: x for a layer, or probabilities and labels for a loss."""
    if isinstance(subject, Layer):
        return (x,)
    rows, columns = x.shape
    odds = np.exp(np.column_stack([x, np.zeros(rows)]) if columns == 1 else x)
    labels = np.eye(odds.shape[1])[rng.integers(odds.shape[1], size=rows)]
    return (odds / odds.sum(axis=1, keepdims=True))[:, :columns], labels[:, :columns]


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    if not re.fullmatch(r"\w+=[1-9]\d*([,x][1-9]\d*)*", text):
        raise ValueError(f"expected an array's NAME=SHAPE, such as x=5,4, not {text}")
    name, _, lengths = text.partition("=")
    return name, tuple(map(int, re.split("[,x]", lengths)))


def _in_another_process(target: str, shapes: Shapes, inputs: int | None) -> Report:
    """Check in a child process, so that an exit in the file's code is never taken for a pass."""
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    try:
        with ProcessPoolExecutor(1) as pool:
            return pool.submit(_check_target, target, shapes, inputs).result()
    except BrokenProcessPool:
        raise ValueError(f"{target} ended the process before the check was done") from None


def _check_target(target: str, shapes: Shapes, inputs: int | None) -> Report:
    found = _find(target)
    try:
        if shapes or len(found) == 2:
            return _check_pair(found, shapes, inputs)
        return _check_layer(found[0], inputs)
    except ConventionError as error:
        raise ValueError(f"{target}: {str(error).splitlines()[0]}") from error
    except (Exception, SystemExit) as error:
        message = f"{target} raised {error!r}"
        if isinstance(error, ValueError):
            message += "; if it needs another input width, give --inputs"
        raise ValueError(message) from error


def _check_layer(factory: Any, inputs: int | None) -> Report:
    rng = np.random.default_rng(0)
    subject = build(factory, inputs or 4, 3, rng)
    x = rng.standard_normal((5, inputs or fitting_width(subject, 4)))
    report = gradcheck(subject, *arguments(subject, x, rng))
    if not report and not report.failures:  # perhaps it takes positive input alone, like a log
        return gradcheck(subject, *arguments(subject, rng.uniform(0.1, 0.9, x.shape), rng))
    return report


def _check_pair(functions: list[Any], shapes: Shapes, inputs: int | None) -> Report:
    rng = np.random.default_rng(0)
    shapes = shapes or dict.fromkeys(required_arguments(functions[0]) or "x", (5, inputs or 4))
    arrays: dict[str, Any] = {name: rng.standard_normal(shape) for name, shape in shapes.items()}
    report = check_backward(*functions, **arrays)
    if not report and not report.failures:  # as for a layer
        arrays = {name: rng.uniform(0.1, 0.9, shape) for name, shape in shapes.items()}
        return check_backward(*functions, **arrays)
    return report


def _find(target: str) -> list[Any]:
    file, _, listed = target.rpartition(":")
    names = listed.split(",")
    if not file or len(names) > 2 or not all(name.isidentifier() for name in names):
        raise ValueError(f"expected FILE.py:NAME or FILE.py:FORWARD,BACKWARD, not {target}")
    if not Path(file).is_file():
        raise ValueError(f"there is no file {file}")
    sys.path.insert(0, str(Path(file).resolve().parent))  # as `python FILE.py` would
    try:
        defined = runpy.run_path(file)
    except (Exception, SystemExit) as error:
        raise ValueError(f"running {file} raised {type(error).__name__}: {error}") from error
    for name in names:
        if name not in defined:
            raise ValueError(f"{file} does not define {name}")
    return [defined[name] for name in names]
