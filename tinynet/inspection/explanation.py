"""`explain`: show one training step, with each formula, shape and value."""

import re
import textwrap
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.inputs.arrays import Data
from tinynet.inspection.notation import in_ascii
from tinynet.inspection.passes import Passes
from tinynet.training.weighting import has_terms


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
            heads = [in_ascii(_heading(name, array)) for name, array in stage.arrays.items()]
            width = max(22, *map(len, heads)) + 2
            for head, array in zip(heads, stage.arrays.values()):
                lines.append(head.ljust(width) + _abridged(array).replace("\n", "\n" + " " * width))
            blocks.append(
                f"{stage.phase}: {stage.title}\n" + textwrap.indent("\n".join(lines), "  ")
            )
        return in_ascii("\n\n".join(blocks))

    def _repr_html_(self) -> str:
        # In a table, notebooks would give a matrix proportional type, wrapped and set to the right.
        cell = '<td style="text-align:left;vertical-align:top">'
        pre = '<pre style="font-family:monospace;white-space:pre;margin:0;background:none">'
        rows = []
        for stage in self.stages:
            formulas = "".join(f"<br>{escape(formula)}" for formula in stage.formulas)
            arrays = "".join(
                f"<div><b>{escape(_heading(name, array))}</b>"
                f"{pre}{escape(_abridged(array))}</pre></div>"
                for name, array in stage.arrays.items()
            )
            rows.append(
                f"<tr>{cell}<b>{stage.phase}: {escape(stage.title)}</b>{formulas}</td>{cell}"
                f'<div style="display:flex;flex-wrap:wrap;gap:0.5em 2em">{arrays}</div></td></tr>'
            )
        # These classes stop Jupyter from reading $…$ in a user's names as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore" style="width:100%">'
            f'<col style="width:36%">{"".join(rows)}</table>'
        )


def explain(model: Layer, x: Data, y: Data, *, loss: Loss) -> Explanation:
    """Follow `x` down through the layers to the loss, then the gradients back up.

    Each formula is the first line of that method's docstring, so your own layers can show theirs.
    The model is left unchanged.
    """
    run = Passes(model, x, y, loss)
    columns = [f"columns: {textwrap.shorten(', '.join(run.names), 200)}"] if run.names else []
    key = "Shapes are (rows, columns). Each layer calls its own input x and its own output y."
    stages = [Stage("Input", "one row per example", [key, *columns], {"x": run.x})]
    for visit in run.layers:
        values = {name: p.value.copy() for name, p in visit.layer.named_parameters().items()}
        formulas = _formulas(visit.layer, "forward")
        stages.append(Stage("Forward", visit.name, formulas, {**values, "output y": visit.y}))
    stages += _loss_stages(loss, run)
    for visit in reversed(run.layers):
        grads = {f"dL/d{name}": grad for name, grad in visit.grads.items()}
        formulas = _formulas(visit.layer, "backward")
        arrays = {"grad = dL/dy": visit.grad_y, **grads, "dL/dx": visit.grad_x}
        stages.append(Stage("Backward", visit.name, formulas, arrays))
    return Explanation(stages)


def _loss_stages(loss: Loss, run: Passes) -> list[Stage]:
    method = "terms" if has_terms(loss) else "forward"
    forward, backward = _formulas(loss, method), _formulas(loss, "backward")
    given, gradient = "prediction p", "dL/dp"
    if loss.from_logits:  # the built-in docstrings open with the formulas for probabilities
        given, gradient = "logits z", "dL/dz"
        squash, counted = ("softmax", "rows") if loss.takes_classes else ("sigmoid", "entries")
        if _is_ours(loss, method):
            forward.append(f"p = {squash}(z)")
        if _is_ours(loss, "backward"):
            backward = [f"dL/dz = (p − t) / N, for N {counted}."]
    name, last = type(loss).__name__, run.layers[-1]
    return [
        Stage("Loss", name, forward, {given: last.y, "target t": run.target, "L": run.loss}),
        Stage("Backward", name, backward, {gradient: last.grad_y}),
    ]


def _is_ours(loss: Loss, method: str) -> bool:
    return bool(getattr(loss, method).__module__.startswith("tinynet."))


def _formulas(thing: object, method: str) -> list[str]:
    """The first line of the method's own docstring. An inherited one might not describe it."""
    if doc := (getattr(thing, method).__doc__ or "").strip():
        return doc.splitlines()[:1]
    return [f"See {type(thing).__name__}.{method}; a docstring there would be shown here."]


def _heading(name: str, array: Any) -> str:
    return f"{name} {np.shape(array) or ''}"


def _abridged(array: Any) -> str:
    if np.ndim(array) == 0:
        return "None" if array is None else f"{float(array):.9g}"

    def laid_out(width: int) -> str:
        return np.array2string(
            np.asarray(array),
            max_line_width=200,
            threshold=0 if max(np.shape(array)) > 6 else 1000,
            edgeitems=2,
            formatter={"float_kind": lambda value: f"{value + 0.0:.5g}".rjust(width)},
        )

    widest = max(map(len, re.split(r"[][\s]+", laid_out(0))))
    return laid_out(widest + 1)
