"""A drawing of the network itself."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from tinynet import Dense, Layer
from tinynet.inputs.arrays import Array
from tinynet.model.tree import chain
from tinynet.plot.reading import dense_layers, layer_sizes
from tinynet.plot.style import COLOURS, blank_axes, ink, legend

MOST_UNITS = 8  # drawn per layer
MOST_NUMBERS = 8  # a layer with more weights than this shows their size by line width alone


def network(model: Layer, *, ax: Any = None) -> Any:
    """Units as circles that hold their biases; weights as lines, bolder for a layer's largest."""
    dense = dense_layers(model)
    captions = [["input"]]
    for _, layer in chain(model):
        if isinstance(layer, Dense):
            captions.append([])
        captions[-1].append(type(layer).__name__)
    widths = layer_sizes(dense)
    heights = [(min(w, MOST_UNITS) - 1) / 2 - np.arange(min(w, MOST_UNITS)) for w in widths]
    ax = blank_axes(ax)
    for column, layer in enumerate(dense):
        weights = layer.weight.value[:MOST_UNITS, :MOST_UNITS]
        _draw_weights(ax, column, heights[column], heights[column + 1], weights)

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
        Line2D([], [], color=COLOURS[0], label="negative weight"),
        Line2D([], [], marker="o", linestyle="", label="unit and its bias", **circle),
    ]
    legend(ax, keys, below=max(map(len, captions)))
    return ax


def _draw_weights(ax: Any, column: int, starts: Array, ends: Array, weights: Array) -> None:
    """Small weights are thin and faint, so that the large ones stand out in a wide layer."""
    # Numbers go near the side with more units, where the lines are furthest apart.
    along = 0.7 if len(ends) > len(starts) else 0.3
    box = {"facecolor": ax.get_facecolor(), "edgecolor": "none", "pad": 1}
    for (i, j), weight in np.ndenumerate(weights):
        size = abs(weight) / (np.abs(weights).max() or 1)
        look = {"color": COLOURS[int(weight >= 0)], "alpha": 0.2 + 0.8 * size**2, "zorder": 1}
        ax.plot([column, column + 1], [starts[i], ends[j]], linewidth=0.5 + 2.5 * size, **look)
        if weights.size <= MOST_NUMBERS:
            spot = column + along, starts[i] + along * (ends[j] - starts[i])
            ax.text(*spot, f"{weight:.2g}", ha="center", va="center", fontsize=9, bbox=box)
