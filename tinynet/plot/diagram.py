"""A drawing of the network itself."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.inputs.arrays import Array
from tinynet.model.tree import chain
from tinynet.plot.reading import dense_layers
from tinynet.plot.style import COLOURS, blank_axes, ink, legend

MOST_UNITS = 8  # drawn per layer
MOST_NUMBERS = 8  # a layer with more weights than this shows their size by line width alone


def network(model: Layer, *, ax: Any = None) -> Any:
    """Units as circles that hold their biases; weights as lines whose width is their size."""
    dense = dense_layers(model)
    captions = [["input"]]
    for _, layer in chain(model):
        if isinstance(layer, Dense):
            captions.append([])
        captions[-1].append(type(layer).__name__)
    shapes = [layer.weight.value.shape for layer in dense]
    widths = [shapes[0][0], *(shape[1] for shape in shapes)]
    heights = [(min(w, MOST_UNITS) - 1) / 2 - np.arange(min(w, MOST_UNITS)) for w in widths]
    ax = blank_axes(ax)
    largest = max(np.abs(layer.weight.value).max() for layer in dense) or 1
    for column, layer in enumerate(dense):
        weights = layer.weight.value[:MOST_UNITS, :MOST_UNITS]
        _draw_weights(ax, column, heights[column], heights[column + 1], weights, largest)

    size = min(34, 200 / max(map(len, heights)))
    circle: Any = {"markerfacecolor": ax.get_facecolor(), "markeredgecolor": ink()}
    names = model.input_names or [f"x{number + 1}" for number in range(MOST_UNITS)]
    for column, ys in enumerate(heights):
        ax.plot([column] * len(ys), ys, "o", ms=size, clip_on=False, **circle)
        if widths[column] > MOST_UNITS:
            captions[column].append(f"{MOST_UNITS} of {widths[column]}")
        if column and (bias := dense[column - 1].bias):
            for y, value in zip(ys, bias.value):
                ax.text(column, y, f"{value:.2g}", ha="center", va="center", fontsize=size / 3.8)
    for y, name in zip(heights[0], names):
        beside = {"xytext": (-size / 2 - 4, 0), "textcoords": "offset points"}
        ax.annotate(name, (0, y), ha="right", va="center", parse_math=False, **beside)
    ax.set_xticks(range(len(widths)), map("\n".join, captions), parse_math=False)
    ax.margins(0.12)
    ax.tick_params(length=0)
    keys = [
        Line2D([], [], color=COLOURS[1], label="positive weight"),
        Line2D([], [], color=COLOURS[0], linestyle="--", label="negative weight"),
        Line2D([], [], marker="o", linestyle="", label="unit and its bias", **circle),
    ]
    legend(ax, keys, below=max(map(len, captions)))
    return ax


def _draw_weights(
    ax: Any, column: int, starts: Array, ends: Array, weights: Array, largest: float
) -> None:
    flat = weights.ravel()
    lines = [((column, start), (column + 1, end)) for start in starts for end in ends]
    ax.add_collection(
        LineCollection(
            lines,
            colors=[COLOURS[int(weight >= 0)] for weight in flat],
            linestyles=["-" if weight >= 0 else "--" for weight in flat],
            linewidths=0.2 + 3 * np.abs(flat) / largest,
            zorder=1,
        )
    )
    if flat.size <= MOST_NUMBERS:

        def heights(along: float) -> list[float]:
            return [start + along * (end - start) for (_, start), (_, end) in lines]

        def closest_pair(along: float) -> float:
            return min(np.diff(sorted(heights(along))), default=0)

        along = max((0.3, 0.4, 0.5, 0.6, 0.7), key=closest_pair)  # clear of where lines cross
        for height, weight in zip(heights(along), flat):
            spot = column + along, height
            box = {"facecolor": ax.get_facecolor(), "edgecolor": "none", "pad": 1}
            ax.text(*spot, f"{weight:.2g}", ha="center", va="center", fontsize=9, bbox=box)
