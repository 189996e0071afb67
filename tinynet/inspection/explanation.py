"""`explain`: one training step laid open, with each formula, shape and value."""

import inspect
import textwrap
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.data import Data
from tinynet.inspection.tracing import Trace
from tinynet.structure import BUILT_INS


@dataclass
class Stage:
    phase: str
    title: str
    formulas: list[str]
    arrays: dict[str, Any]


@dataclass(repr=False)
class Explanation:
    """Text in a terminal, and a table in a notebook."""

    stages: list[Stage]

    def __repr__(self) -> str:
        blocks = []
        for stage in self.stages:
            lines = list(stage.formulas)
            heads = [f"{name} {np.shape(array) or ''}" for name, array in stage.arrays.items()]
            width = max(22, *map(len, heads)) + 2
            for head, array in zip(heads, stage.arrays.values()):
                lines.append(head.ljust(width) + _abridged(array).replace("\n", "\n" + " " * width))
            blocks.append(
                f"{stage.phase}: {stage.title}\n" + textwrap.indent("\n".join(lines), "  ")
            )
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        cell = '<td style="text-align:left;vertical-align:top">'
        rows = []
        for stage in self.stages:
            formulas = "".join(f"<br><code>{escape(formula)}</code>" for formula in stage.formulas)
            arrays = "".join(
                f"<div><code><b>{escape(name)}</b> {np.shape(array) or ''}</code>"
                f'<pre style="margin:0 0 0.5em">{escape(_abridged(array))}</pre></div>'
                for name, array in stage.arrays.items()
            )
            rows.append(
                f"<tr>{cell}{stage.phase}</td>{cell}<b>{escape(stage.title)}</b>{formulas}</td>"
                f'{cell}<div style="display:flex;flex-wrap:wrap;gap:0 2em">{arrays}</div></td></tr>'
            )
        # These classes stop Jupyter from reading $…$ in a user's names as mathematics.
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'


def explain(model: Layer, x: Data, y: Data, *, loss: Loss) -> Explanation:
    """Follow `x` down through the layers to the loss, then the gradients back up.

    Each formula is the first line of that method's docstring, so your own layers can show theirs.
    The model is left unchanged.
    """
    run = Trace(model, x, y, loss)
    columns = [f"columns: {textwrap.shorten(', '.join(run.names), 200)}"] if run.names else []
    key = "Shapes are (rows, columns). Each layer calls its own input x and its own output y."
    stages = [Stage("Input", "one row per example", [key, *columns], {"x": run.x})]
    for visit in run.layers:
        values = {name: p.value.copy() for name, p in visit.layer.named_parameters().items()}
        formulas = _formulas(visit.layer, "forward")
        stages.append(Stage("Forward", visit.name, formulas, {**values, "output y": visit.y}))
    name, last = type(loss).__name__, run.layers[-1]
    arrays = {"prediction p": last.y, "target t": run.target, "L": run.loss}
    formulas = _formulas(loss, "forward") or _formulas(loss, "terms")
    logits = loss.from_logits and (type(loss) in BUILT_INS)
    given_logits = ["The prediction is the logits z; p is their sigmoid or softmax."]
    stages.append(Stage("Loss", name, formulas + given_logits * logits, arrays))
    if logits:
        stages[-1].arrays = {"logits z": arrays.pop("prediction p"), **arrays}
        stages.append(Stage("Backward", name, ["dL/dz = (p − t) / N"], {"dL/dz": last.grad_y}))
    else:
        stages.append(Stage("Backward", name, _formulas(loss, "backward"), {"dL/dp": last.grad_y}))
    for visit in reversed(run.layers):
        grads = {f"dL/d{name}": grad for name, grad in visit.grads.items()}
        formulas = _formulas(visit.layer, "backward")
        arrays = {"grad = dL/dy": visit.grad_y, **grads, "dL/dx": visit.grad_x}
        stages.append(Stage("Backward", visit.name, formulas, arrays))
    return Explanation(stages)


def _formulas(thing: object, *methods: str) -> list[str]:
    """The first docstring line of each method, unless a base class supplies the method."""
    found = []
    for name in methods:
        owner = next((cls for cls in type(thing).__mro__ if name in vars(cls)), None)
        if owner in (None, Layer, Loss):
            continue
        if doc := vars(owner)[name].__doc__:
            found.append(inspect.cleandoc(doc).partition("\n")[0])
        elif owner and owner not in BUILT_INS:
            found.append(f"See {owner.__name__}.{name}; a docstring there would be shown here.")
    return found


def _abridged(array: Any) -> str:
    if np.ndim(array) == 0:
        return "None" if array is None else f"{float(array):.9g}"
    array = np.asarray(array)
    return np.array2string(
        array,
        max_line_width=200,
        threshold=0 if max(array.shape) > 6 else 1000,
        edgeitems=2,
        formatter={"float_kind": lambda value: f"{value + 0.0:10.5g}"},
    )
