"""Make something to check, and data to check it on, from a class or function."""

import inspect
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.inputs.arrays import Array
from tinynet.model import columns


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


def input_width(subject: Layer | Loss, wanted: int) -> int:
    """The width that `subject` is known to need, or else the wanted one."""
    if isinstance(subject, Loss):
        return max(wanted, 2) if subject.takes_classes else wanted
    return columns.input_width(subject) or wanted


def arguments(subject: Layer | Loss, x: Array, rng: "np.random.Generator") -> tuple[Array, ...]:
    """What to hand to `gradcheck`: x for a layer; probabilities and labels suit any loss."""
    if isinstance(subject, Layer):
        return (x,)
    rows, width = x.shape
    odds = np.exp(np.column_stack([x, np.zeros(rows)]) if width == 1 else x)
    labels = np.eye(odds.shape[1])[rng.integers(odds.shape[1], size=rows)]
    return (odds / odds.sum(axis=1, keepdims=True))[:, :width], labels[:, :width]
