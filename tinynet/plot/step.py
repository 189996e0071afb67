"""One step of backprop as a picture: values going forward, and gradients coming back.

Every number has a place of its own, which no line crosses. Lengths are in points.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.inputs.arrays import Array, Data
from tinynet.inputs.settings import count
from tinynet.inspection.passes import Passes
from tinynet.model.tracing import Trace
from tinynet.plot.page import BACKWARD, BOX_HEIGHT, FORWARD, Page, figures
from tinynet.plot.reading import check_finite, dense_layers

MOST_LAYERS, MOST_UNITS, MOST_WEIGHTS = 4, 8, 25
CELL, UNIT_HEIGHT, EDGE_HEIGHT = 66, 116, 44
CROSS, TRACK, JOIN = 48, 62, 16  # an edge crosses the others, runs level by its numbers, then joins


@dataclass
class Column:
    """A layer of units. Each has a cell for its sum, and one for what its activation gives."""

    dense: Any  # the trace of the Dense layer that feeds it; None for the inputs
    cells: list[tuple[list[str], Array, Array]]  # names, values and gradients, one of each a unit
    caption: str
    left: float = 0

    @property
    def width(self) -> float:
        return CELL * (2 if self.dense else len(self.cells))

    @property
    def middle(self) -> float:
        return self.left + self.width / 2

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def units(self) -> int:
        return len(self.cells[0][0])


def backprop(model: Layer, x: Data, y: Data, *, loss: Loss, ax: Any = None, row: int = 0) -> Any:
    """Each unit's value and gradient, each weight's too, and the loss. The model is unchanged.

    Given several rows, the units show `row`; the loss and the weights' gradients are of them all.
    """
    _check_size(dense_layers(model))
    run = Passes(model, x, y, loss)
    if count(row, "row", least=0) >= len(run.x):
        raise ValueError(f"row is {row}, but x has the rows 0 to {len(run.x) - 1}")
    columns = _columns(run, row, loss.from_logits)
    names = [name if len(name) <= 28 else name[:27] + "…" for name in run.names or ()]
    columns[0].left = 7 * max(map(len, names), default=0)
    for before, column in pairwise(columns):
        column.left = before.right + CROSS + TRACK + JOIN
        column.left += 6 * max(before.units + column.units - 4, 0)  # more edges need more room
    edges = max((before.units + 0.5) * column.units for before, column in pairwise(columns))
    height = max(EDGE_HEIGHT * edges, UNIT_HEIGHT * max(column.units for column in columns))
    page = Page(ax, max(columns[-1].right + CROSS + CELL, 520), height)

    for column in columns:
        _draw_units(page, column)
    for before, column in pairwise(columns):
        _draw_parameters(page, before, column)
    _draw_loss(page, columns[-1], type(loss).__name__, run.loss, run.target[row])
    for name, level in zip(names, page.levels(len(names))):
        page.text(columns[0].left - 4, level, " ".join(name.split()), size=9, ha="right")
    _draw_key(page, row, len(run.x))
    return page.ax


def _check_size(dense: list[Dense]) -> None:
    shapes = [layer.weight.value.shape for layer in dense]
    too_wide = any(max(shape) > MOST_UNITS or np.prod(shape) > MOST_WEIGHTS for shape in shapes)
    if too_wide or len(dense) > MOST_LAYERS:
        widths = "-".join(map(str, [shapes[0][0], *(shape[1] for shape in shapes)]))
        raise ValueError(
            f"model is {widths}, but backprop has room for {MOST_LAYERS} Dense layers, each with "
            f"at most {MOST_WEIGHTS} weights and {MOST_UNITS} units on a side: "
            "use explain or plot.gradient_norms for a larger one"
        )


def _columns(run: Passes, row: int, from_logits: bool) -> list[Column]:
    """Inputs are x. A hidden unit's sum is a and its output h; the last layer's are z and p."""
    groups: list[list[Trace]] = [[]]
    for visit in run.layers:
        if isinstance(visit.layer, Dense):
            groups.append([])
        elif visit.y.shape != visit.x.shape:
            raise ValueError(f"{visit.name} changes the number of units, so it cannot be drawn")
        if visit.grad_x is None:
            raise ValueError(f"{visit.name} gave no gradient to draw: make backward return dL/dx")
        groups[-1].append(visit)
        for numbers in (visit.y, visit.grad_x, *visit.grads.values()):
            check_finite(numbers, f"step through {visit.name}")

    def cell(letter: str, values: Array, grads: Array, first: int = 1) -> Any:
        names = [f"{letter}{first + unit}" for unit in range(values.shape[1])]
        return names, values[row], grads[row]

    def caption(visits: list[Trace]) -> str:
        return ", ".join(type(visit.layer).__name__ for visit in visits)

    inputs, *layers = groups
    columns = [Column(None, [cell("x", run.x, run.layers[0].grad_x)], caption(inputs) or "input")]
    if inputs:  # such as Standardize
        columns[0].cells.append(cell("u", inputs[-1].y, inputs[-1].grad_y))
    for group in layers:
        if group is layers[-1]:
            letters, first = "az" if from_logits else "zp", 1
        else:  # hidden units are numbered on from layer to layer
            letters, first = "ah", 1 + sum(column.units for column in columns[1:])
        cells = [cell(letters[1], group[-1].y, group[-1].grad_y, first)]
        if len(group) > 1:
            cells.insert(0, cell(letters[0], group[0].y, group[0].grad_y, first))
        columns.append(Column(group[0], cells, caption(group)))
    return columns


def _draw_units(page: Page, column: Column) -> None:
    page.text(column.middle, page.height + 16, column.caption, size=_fitting(column.caption, 160))
    width = column.width / len(column.cells)
    for place, cell in enumerate(column.cells):
        left = column.left + width * place
        for level, name, value, grad in zip(page.levels(column.units), *cell):
            page.box(left, level, width, FORWARD, name, value)
            page.box(left, level - BOX_HEIGHT, width, BACKWARD, f"dL/d{name}", grad)


def _draw_parameters(page: Page, before: Column, column: Column) -> None:
    """Each weight on its edge, and each bias at its unit."""
    left, right = column.left - JOIN - TRACK, column.left - JOIN
    middle, dense = (left + right) / 2, column.dense
    page.text(middle, page.height + 22, "weight w", color=FORWARD)
    page.text(middle, page.height + 8, "dL/dw", color=BACKWARD)
    for j, end in enumerate(page.levels(column.units)):
        for i, start in enumerate(page.levels(before.units)):
            track = end + EDGE_HEIGHT * ((before.units - 1) / 2 - i)
            page.line([before.right, left], [start, track])
            page.both_ways(left, right, track)
            page.line([right, column.left], [track, end])
            page.number(middle, track + 11, dense.layer.weight.value[i, j], color=FORWARD)
            page.number(middle, track - 12, dense.grads["weight"][i, j], color=BACKWARD)
        if dense.layer.bias is not None:
            bias, grad = figures(dense.layer.bias.value[j]), figures(dense.grads["bias"][j])
            page.text(column.middle, end + 38, f"bias b = {bias}", size=10, color=FORWARD)
            page.text(column.middle, end - 39, f"dL/db = {grad}", size=10, color=BACKWARD)


def _draw_loss(page: Page, last: Column, name: str, value: float, target: Array) -> None:
    left, level = page.width - CELL, page.height / 2
    for start in page.levels(last.units):
        page.both_ways(last.right, last.right + 24, start)
        page.line([last.right + 24, left], [start, level])
    page.text(left + CELL / 2, page.height + 16, name, size=_fitting(name, CELL))
    page.box(left, level - BOX_HEIGHT / 2, CELL, FORWARD, "loss L", value)
    page.text(left + CELL / 2, level - 26, "target", size=10)
    for line, number in enumerate(np.ravel(target)):
        page.text(left + CELL / 2, level - 39 - 13 * line, figures(number), size=10)


def _draw_key(page: Page, row: int, rows: int) -> None:
    middle, top = page.width / 2, page.height
    page.text(middle, top + 52, "1. Values go forward", color=FORWARD, size=12.5, weight="bold")
    page.arrow(0, page.width, top + 39, width=2.5)
    page.arrow(page.width, 0, -6, width=2.5)
    page.text(middle, -20, "2. Gradients come back", color=BACKWARD, size=12.5, weight="bold")
    rules = [
        "On an edge from h to z, dL/dw = h · dL/dz, and w · dL/dz goes back to add into dL/dh.",
        "Inside a unit, dL/da = dL/dh · the slope of its activation.",
    ]
    if rows > 1:
        rules.append(f"Units show row {row} of {rows}. L, dL/dw and dL/db take in every row.")
    for line, rule in enumerate(rules):
        page.text(middle, -38 - 14 * line, rule, size=10.5)


def _fitting(text: str, width: float) -> float:
    """A font size at which `text` is no wider than `width`."""
    return min(11, 1.5 * width / len(text))
