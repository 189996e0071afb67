"""One step of backprop as a picture: values going forward, and gradients coming back.

Lengths are in points. Every number has a place of its own, which no line crosses.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from tinynet import Dense, Layer, Loss
from tinynet.inputs.arrays import Array, Data
from tinynet.inputs.settings import count
from tinynet.inspection.passes import Passes
from tinynet.model.tracing import Trace
from tinynet.plot.reading import check_finite, dense_layers, layer_sizes
from tinynet.plot.style import COLOURS, blank_axes

MOST_LAYERS, MOST_UNITS, MOST_WEIGHTS = 4, 8, 25
FORWARD, BACKWARD = COLOURS[0], COLOURS[5]
BOX, BOX_HEIGHT, UNIT_HEIGHT, EDGE_HEIGHT = 62, 30, 116, 44
# From left to right, an edge crosses the others, runs level through its weight, and joins its unit.
CROSS, LEVEL, JOIN = 30, 3 * BOX - 16, 12


@dataclass
class Cell:
    """One number for each unit of a layer, such as h1 and h2, and their gradients."""

    letter: str
    values: Array
    grads: Array


@dataclass
class Column:
    """A layer of units, with a cell for their sums and one for what their activation gives."""

    dense: Any  # the trace of the Dense layer that feeds it; None for the inputs
    cells: list[Cell]
    caption: str
    first: int = 1  # the number of its first unit
    left: float = 0

    @property
    def right(self) -> float:
        return self.left + BOX * (2 if self.dense else len(self.cells))

    @property
    def units(self) -> int:
        return len(self.cells[0].values)


class Page:
    """Axes measured in points, and scaled as a whole, text and all, to fit the figure."""

    def __init__(self, ax: Any, width: float, height: float) -> None:
        """The network lies between the heights 0 and `height`, with margins for captions."""
        self.width, self.height = width, height
        size = np.array([width + 8, height + 138])
        self.ax = blank_axes(ax, size=tuple(size / 72))
        self.ax.set(xlim=(-4, width + 4), ylim=(-75, height + 63))
        if ax is None:
            self.ax.set_position((0, 0, 1, 1))
        self.scale = min(self.ax.bbox.size * 72 / self.ax.figure.dpi / size)

    def levels(self, units: int) -> Array:
        """The height of each unit's middle, from the top."""
        return np.linspace(self.height, 0, 2 * units + 1)[1::2]

    def text(
        self, x: float, y: float, text: str, size: float = 11, room: float = np.inf, **look: Any
    ) -> None:
        size = min(size, 1.5 * room / max(len(text), 1))  # a character is 2/3 as wide as its size
        look = {"ha": "center", "va": "center", "parse_math": False, **look}
        self.ax.text(x, y, text, fontsize=size * self.scale, **look)

    def box(self, x: float, y: float, width: float, colour: str, value: float, name: str) -> None:
        """A number under its name, if it has one, in a box whose lower left corner is (x, y)."""
        look = {"facecolor": (colour, 0.16), "edgecolor": colour, "linewidth": self.scale}
        self.ax.add_patch(Rectangle((x, y), width, BOX_HEIGHT if name else 17, **look))
        if name:
            self.text(x + width / 2, y + 22, name, size=10, weight="bold")
        self.text(x + width / 2, y + 8, _digits(value), room=BOX - 4)

    def line(self, xs: list[float], ys: list[float]) -> None:
        self.ax.plot(xs, ys, color="#909090", linewidth=0.9 * self.scale, zorder=1)

    def arrow(self, start: float, end: float, y: float, width: float = 1.3) -> None:
        colour, head = (FORWARD, ">") if end > start else (BACKWARD, "<")
        length = 4.5 * width
        end -= np.sign(end - start) * length / 2
        look = {"marker": head, "markevery": [1], "markersize": length * self.scale, "mew": 0}
        self.ax.plot([start, end], [y, y], color=colour, linewidth=width * self.scale, **look)


def backprop(model: Layer, x: Data, y: Data, *, loss: Loss, ax: Any = None, row: int = 0) -> Any:
    """Each unit's and weight's value and gradient, and what travels along each edge.

    Given several rows, the units and edges show `row`; the loss and the weights' gradients are of
    them all. The model is unchanged.
    """
    sizes = layer_sizes(dense_layers(model))
    most_weights = max(inputs * outputs for inputs, outputs in pairwise(sizes))
    if max(sizes) > MOST_UNITS or most_weights > MOST_WEIGHTS or len(sizes) - 1 > MOST_LAYERS:
        raise ValueError(
            f"model is {'-'.join(map(str, sizes))}, but backprop has room for {MOST_LAYERS} Dense "
            f"layers, each with at most {MOST_WEIGHTS} weights and {MOST_UNITS} units on a side: "
            "use explain or plot.gradient_norms for a larger one"
        )
    run = Passes(model, x, y, loss)
    if count(row, "row", least=0) >= len(run.x):
        raise ValueError(f"row is {row}, but x has the rows 0 to {len(run.x) - 1}")
    columns = _columns(run, row, loss.from_logits)
    names = [name if len(name) <= 28 else name[:27] + "…" for name in run.names or ()]
    columns[0].left = 7 * max(map(len, names), default=0)
    for before, column in pairwise(columns):
        column.left = before.right + CROSS + LEVEL + JOIN
        column.left += 6 * max(before.units + column.units - 4, 0)  # more edges need more room
    edges = max((inputs + 0.5) * outputs for inputs, outputs in pairwise(sizes))
    height = max(EDGE_HEIGHT * edges, UNIT_HEIGHT * max(sizes))
    page = Page(ax, max(columns[-1].right + CROSS + BOX, 560), height)

    for column in columns:
        _draw_units(page, column)
    for before, column in pairwise(columns):
        _draw_edges(page, before, column)
    _draw_loss(page, columns[-1], type(loss).__name__, run.loss, run.target[row])
    for name, level in zip(names, page.levels(len(names))):
        page.text(columns[0].left - 4, level, " ".join(name.split()), size=9, ha="right")
    _draw_key(page, row, len(run.x))
    return page.ax


def _columns(run: Passes, row: int, from_logits: bool) -> list[Column]:
    """Inputs are x. A hidden unit's sum is a and its output h; the last layer's are z and p."""
    groups: list[list[Trace]] = [[]]  # each Dense layer starts a new group
    for trace in run.layers:
        if isinstance(trace.layer, Dense):
            groups.append([])
        elif trace.y.shape != trace.x.shape:
            raise ValueError(f"{trace.name} changes the number of units, so it cannot be drawn")
        if trace.grad_x is None:
            raise ValueError(f"{trace.name} gave no gradient to draw: make backward return dL/dx")
        groups[-1].append(trace)
        for numbers in (trace.y, trace.grad_x, *trace.grads.values()):
            check_finite(numbers, f"step through {trace.name}")

    def output(letter: str, trace: Trace) -> Cell:
        return Cell(letter, trace.y[row], trace.grad_y[row])

    def caption(traces: list[Trace]) -> str:
        return ", ".join(type(trace.layer).__name__ for trace in traces) or "input"

    inputs, *layers = groups
    columns = [Column(None, [Cell("x", run.x[row], run.layers[0].grad_x[row])], caption(inputs))]
    if inputs:  # such as Standardize
        columns[0].cells.append(output("u", inputs[-1]))
    for group in layers:
        if group is layers[-1]:
            letters, first = "az" if from_logits else "zp", 1
        else:  # hidden units are numbered on from layer to layer
            letters, first = "ah", 1 + sum(column.units for column in columns[1:])
        sums = [output(letters[0], group[0])] if len(group) > 1 else []
        cells = [*sums, output(letters[1], group[-1])]
        columns.append(Column(group[0], cells, caption(group), first))
    return columns


def _draw_units(page: Page, column: Column) -> None:
    middle, levels = (column.left + column.right) / 2, page.levels(column.units)
    page.text(middle, page.height + 16, column.caption, room=column.right - column.left + 20)
    width = (column.right - column.left) / len(column.cells)
    for place, cell in enumerate(column.cells):
        left = column.left + width * place
        for unit, level in enumerate(levels):
            name = f"{cell.letter}{column.first + unit}"
            page.box(left, level, width, FORWARD, cell.values[unit], name)
            page.box(left, level - BOX_HEIGHT, width, BACKWARD, cell.grads[unit], f"dL/d{name}")
    if column.dense and column.dense.layer.bias is not None:
        biases, grads = column.dense.layer.bias.value, column.dense.grads["bias"]
        for level, bias, grad in zip(levels, biases, grads):
            page.text(middle, level + 38, f"bias b = {_digits(bias)}", size=10, color=FORWARD)
            page.text(middle, level - 39, f"dL/db = {_digits(grad)}", size=10, color=BACKWARD)


def _draw_edges(page: Page, before: Column, column: Column) -> None:
    """Each weight in a box on its edge, between the products that it sends forward and back."""
    source, total = before.cells[-1], column.cells[0]
    left, right = column.left - JOIN - LEVEL, column.left - JOIN
    middle, room = (left + right) / 2, (LEVEL - BOX) / 2
    back, ahead = left + room / 2, right - room / 2  # where the two products are written
    page.text(middle, page.height + 22, "weight w", color=FORWARD)
    page.text(middle, page.height + 8, "dL/dw", color=BACKWARD)
    page.text(ahead, page.height + 22, f"w · {source.letter}", color=FORWARD)
    page.text(back, page.height + 8, f"w · dL/d{total.letter}", color=BACKWARD)
    for j, end in enumerate(page.levels(column.units)):
        for i, start in enumerate(page.levels(before.units)):
            y = end + EDGE_HEIGHT * ((before.units - 1) / 2 - i)
            w = column.dense.layer.weight.value[i, j]
            page.box(left + room, y, BOX, FORWARD, w, "")
            page.box(left + room, y - 17, BOX, BACKWARD, column.dense.grads["weight"][i, j], "")
            page.line([before.right, left], [start, y])
            page.arrow(left + room, left, y)
            page.text(back, y - 10, _digits(w * total.grads[j]), 9.5, room=room, color=BACKWARD)
            page.arrow(right - room, right, y)
            page.text(ahead, y + 9, _digits(w * source.values[i]), 9.5, room=room, color=FORWARD)
            page.line([right, column.left], [y, end])


def _draw_loss(page: Page, last: Column, name: str, value: float, target: Array) -> None:
    left, level = page.width - BOX, page.height / 2
    for start in page.levels(last.units):
        page.line([last.right, left], [start, level])
    page.text(left + BOX / 2, page.height + 16, name, room=BOX)
    page.box(left, level - BOX_HEIGHT / 2, BOX, FORWARD, value, "loss L")
    for line, text in enumerate(["target", *map(_digits, np.ravel(target))]):
        page.text(left + BOX / 2, level - 26 - 13 * line, text, size=10)


def _draw_key(page: Page, row: int, rows: int) -> None:
    middle, top = page.width / 2, page.height
    page.text(middle, top + 52, "1. Values go forward", color=FORWARD, size=12.5, weight="bold")
    page.arrow(0, page.width, top + 39, width=2.5)
    page.arrow(page.width, 0, -6, width=2.5)
    page.text(middle, -20, "2. Gradients come back", color=BACKWARD, size=12.5, weight="bold")
    rules = [
        "An edge from h to z adds w · h into z, and w · dL/dz into dL/dh.",
        "Its weight keeps dL/dw = h · dL/dz. In a unit, dL/da = dL/dh · the activation's slope.",
    ]
    if rows > 1:
        rules.append(f"This is row {row} of {rows}, but L, dL/dw and dL/db cover every row.")
    for line, rule in enumerate(rules):
        page.text(middle, -38 - 14 * line, rule, size=10.5)


def _digits(value: float) -> str:
    return f"{value + 0.0:.4g}".replace("-", "−")  # adding 0 turns −0 into 0
