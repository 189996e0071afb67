"""Pictures of data with two columns, and of what a model makes of that plane."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, ListedColormap

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.sequential import Sequential
from tinynet.inputs.arrays import Array, Data
from tinynet.inputs.settings import count
from tinynet.inputs.tables import as_numbers, check_aligned
from tinynet.model.tree import chain
from tinynet.plot.reading import (
    check_drawable,
    check_finite,
    class_indices,
    read_points,
    read_targets,
)
from tinynet.plot.style import COLOURS, MARKERS, axes, colour, ink, legend

MODEL = "_child: model"  # the label of a model's regions or surface, which legends leave out


def points(x: Data, y: Data, *, ax: Any = None) -> Any:
    """Rows of two or three columns, with a colour and a marker for each class."""
    table, target, names = read_points(x, y, widths=(2, 3))
    labels = class_indices(target)
    ax = axes(ax, *names)
    _scatter(ax, table, labels)
    legend(ax, ax.collections, below=2)
    return ax


def decision_regions(
    model: Layer,
    x: Data,
    y: Data,
    *,
    ax: Any = None,
    threshold: float | None = None,
    resolution: int = 300,
    mark_errors: bool = False,
) -> Any:
    """The class that the model gives each point of the plane, under the data.

    A single output means class 1 above `threshold`: by default 0.5, or 0 for logits.
    """
    table, target, names = read_points(x, y, model)
    labels = class_indices(target)
    across, up, outputs = _over_grid(model, table, resolution, margin=0.15)
    if threshold is None:
        threshold = 0.5
        if outputs.min() < 0 or outputs.max() > 1:  # logits, or a regression on 0 and 1
            scores = model.predict(table)[:, 0]
            cuts = (0.0, 0.5) if scores.min() < -0.25 else (0.5, 0.0)
            threshold = max(cuts, key=lambda cut: np.sum((scores > cut) == labels))

    def classify(scores: Array) -> Array:
        return scores.argmax(axis=-1) if scores.shape[-1] > 1 else scores[..., 0] > threshold

    ax, classes = axes(ax, *names), max(outputs.shape[-1], 2)
    _remove_earlier_picture(ax)
    tints = ListedColormap([colour(index) for index in range(classes)])
    shading = {"cmap": tints, "vmin": -0.5, "vmax": classes - 0.5, "alpha": 0.22}
    ax.pcolormesh(across, up, classify(outputs), rasterized=True, label=MODEL, **shading)
    _scatter(ax, table, labels)
    if mark_errors and (wrong := classify(model.predict(table)) != labels).any():
        mark = {"marker": "x", "s": 14, "linewidths": 0.8, "color": ink()}
        ax.scatter(*table[wrong].T, label="misclassified", **mark)
    ax.set(xlim=(across.min(), across.max()), ylim=(up.min(), up.max()))
    legend(ax, ax.collections, below=2)
    return ax


def surface(model: Layer, x: Data, y: Data, *, ax: Any = None, output: int = 0) -> Any:
    """One of the model's outputs as a height over the plane, with the targets as points."""
    table, target, names = read_points(x, y, model)
    across, up, outputs = _over_grid(model, table, 50, margin=0.05)
    if not -outputs.shape[-1] <= output < outputs.shape[-1]:
        raise ValueError(f"output is {output}, but the model's are 0 to {outputs.shape[-1] - 1}")
    if target.shape[1] < outputs.shape[-1]:  # class indices
        target = target == np.arange(outputs.shape[-1])
    ax = axes(ax, *names, "output")
    _remove_earlier_picture(ax)
    ax.computed_zorder = False  # matplotlib would hide the points behind the surface
    shades = LinearSegmentedColormap.from_list("", [COLOURS[0], "#A0A0A0", COLOURS[1]])
    heights, target = outputs[..., output], target[:, output]
    low, high = min(heights.min(), target.min()), max(heights.max(), target.max())
    look = {"cmap": shades, "vmin": low, "vmax": high, "antialiased": False}
    ax.plot_surface(across, up, heights, label=MODEL, **look)
    dots = ax.scatter(*table.T, target, color=ink(), s=_size(table) / 2, depthshade=False)
    dots.set_label("targets")
    ax.view_init(elev=28, azim=-65)
    ax.set_box_aspect(None, zoom=0.88)
    ax.locator_params(nbins=4)
    legend(ax, [dots], below=2)
    return ax


def hidden_space(model: Layer, x: Data, y: Data, *, ax: Any = None) -> Any:
    """The data as the last Dense layer sees it, over the regions that it divides them into.

    More than two hidden units are shown along two of the directions that this layer responds to.
    With over three classes two may be too few, and then the regions are left out.
    """
    check_drawable(model)
    check_aligned(x=x, y=y)
    layers = [layer for _, layer in chain(model)]
    last = max((i for i, layer in enumerate(layers) if isinstance(layer, Dense)), default=0)
    if not last or len(layers[last].weight.value) < 2:
        raise ValueError("the model needs two or more hidden units before its last Dense layer")
    x = as_numbers(x, "x", model.input_names)
    hidden, weight = Sequential(*layers[:last]).predict(x), layers[last].weight.value
    check_finite(hidden, "hidden layer")
    head = Sequential(*layers[last:])
    if len(weight) == 2:
        return axes(decision_regions(head, hidden, y, ax=ax), "hidden unit 1", "hidden unit 2")

    centre = hidden.mean(axis=0)
    plane = _telling_plane(hidden - centre, weight)
    flat = (hidden - centre) @ plane
    lift = Dense(2, len(weight), init="zeros", dtype=weight.dtype)  # back to the hidden units
    lift.weight.value, lift.bias.value = plane.T, centre
    on_plane = Sequential(lift, head)
    if np.array_equal(on_plane.predict(flat).argmax(axis=1), head.predict(hidden).argmax(axis=1)):
        ax = decision_regions(on_plane, flat, y, ax=ax)
    else:
        ax = points(flat, read_targets(y, len(flat), model), ax=ax)
    return axes(ax, "hidden units, direction 1", "hidden units, direction 2")


def _telling_plane(hidden: Array, weight: Array) -> Array:
    """Two directions, as columns: first those that decide the class, each kind by its variance."""
    if weight.shape[1] > 1:
        weight = weight - weight.mean(axis=1, keepdims=True)  # only differences of scores count
    basis, rank = np.linalg.svd(weight)[0], np.linalg.matrix_rank(weight, rtol=1e-5)
    directions = []
    for part in (basis[:, :rank], basis[:, rank:]):
        along = hidden @ part
        directions.append(part @ np.linalg.eigh(along.T @ along)[1][:, ::-1])
    return np.hstack(directions)[:, :2]


def _over_grid(
    model: Layer, table: Array, resolution: int, margin: float
) -> tuple[Array, Array, Array]:
    room = margin * np.where(np.ptp(table, axis=0) > 0, np.ptp(table, axis=0), 1)
    ticks = np.linspace(
        table.min(0) - room, table.max(0) + room, count(resolution, "resolution", 2)
    )
    across, up = np.meshgrid(*ticks.T)
    outputs = model.predict(np.column_stack([across.ravel(), up.ravel()]))
    check_finite(outputs, "output")
    return across, up, outputs.reshape(resolution, resolution, -1)


def _remove_earlier_picture(ax: Any) -> None:
    """Two models' colours would mix, so the later takes the place of the earlier and its points."""
    if any(drawn.get_label() == MODEL for drawn in ax.collections):
        for drawn in list(ax.collections):
            drawn.remove()


def _scatter(ax: Any, table: Array, labels: Array) -> None:
    for index in np.unique(labels).astype(int):
        ax.scatter(
            *table[labels == index].T,
            s=_size(table),
            color=colour(index),
            marker=MARKERS[index % len(MARKERS)],
            edgecolors=ax.get_facecolor(),
            linewidths=_size(table) / 100,
            label=f"class {index}",
        )


def _size(table: Array) -> float:
    return float(np.clip(450 / np.sqrt(len(table)), 6, 110))
