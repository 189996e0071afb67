"""Pictures of data with two columns, and of what a model makes of that plane."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.colors import LinearSegmentedColormap, ListedColormap

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.sequential import Sequential
from tinynet.data import FLOAT64, Array, Data, as_floats, as_numbers, column_names, count
from tinynet.plot.style import COLOURS, MARKERS, axes, colour, legend
from tinynet.structure import chain


def points(x: Data, y: Data, *, ax: Any = None) -> Any:
    """Rows of two or three columns, with a colour and a marker for each class."""
    table, labels, names = _read(x, y, widths=(2, 3))
    ax = axes(ax, *names)
    legend(ax, _scatter(ax, table, labels), below=True)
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
    table, labels, names = _read(x, y, model)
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
    tints = ListedColormap([colour(index) for index in range(classes)])
    shading = {"cmap": tints, "vmin": -0.5, "vmax": classes - 0.5, "alpha": 0.22}
    ax.pcolormesh(across, up, classify(outputs), rasterized=True, **shading)
    handles = _scatter(ax, table, labels)
    if mark_errors and (wrong := classify(model.predict(table)) != labels).any():
        mark = {"marker": "x", "s": 14, "linewidths": 0.8, "color": "black"}
        handles.append(ax.scatter(*table[wrong].T, label="misclassified", **mark))
    ax.set(xlim=(across.min(), across.max()), ylim=(up.min(), up.max()))
    legend(ax, handles, below=True)
    return ax


def surface(model: Layer, x: Data, y: Data, *, ax: Any = None, output: int = 0) -> Any:
    """One of the model's outputs as a height over the plane, with the targets as points."""
    table, target, names = _read(x, y, model, classes=False)
    across, up, outputs = _over_grid(model, table, 50, margin=0.05)
    if target.shape[1] < outputs.shape[-1]:  # class indices
        target = target == np.arange(outputs.shape[-1])
    ax = axes(ax, *names, "output")
    ax.computed_zorder = False  # matplotlib would hide the points behind the surface
    shades = LinearSegmentedColormap.from_list("", [COLOURS[0], "#A0A0A0", COLOURS[1]])
    heights, target = outputs[..., output], target[:, output]
    low, high = min(heights.min(), target.min()), max(heights.max(), target.max())
    ax.plot_surface(across, up, heights, cmap=shades, vmin=low, vmax=high, antialiased=False)
    dots = ax.scatter(*table.T, target, color="black", s=_size(table) / 2, depthshade=False)
    dots.set_label("targets")
    ax.view_init(elev=28, azim=-65)
    ax.set_box_aspect(None, zoom=0.88)
    ax.locator_params(nbins=4)
    legend(ax, [dots], below=True)
    return ax


def hidden_space(model: Layer, x: Data, y: Data, *, ax: Any = None) -> Any:
    """The data as the last Dense layer sees it, and in two dimensions the line that it draws.

    More than two hidden units are shown along their two directions of greatest variance.
    """
    layers = [layer for _, layer in chain(model)]
    last = max((i for i, layer in enumerate(layers) if isinstance(layer, Dense)), default=0)
    if not last or len(layers[last].weight.value) < 2:
        raise ValueError("the model needs two or more hidden units before its last Dense layer")
    body = Sequential(*layers[:last])
    body.input_names = model.input_names
    hidden, names = body.predict(x), ["hidden unit 1", "hidden unit 2"]
    if hidden.shape[1] > 2:
        hidden = hidden - hidden.mean(axis=0)
        hidden = hidden @ np.linalg.eigh(hidden.T @ hidden)[1][:, :-3:-1]
        ax = points(hidden, y, ax=ax)
        names = [f"hidden units, principal direction {number}" for number in (1, 2)]
    else:
        ax = decision_regions(Sequential(*layers[last:]), hidden, y, ax=ax)
    return axes(ax, *names)


def animation(
    models: Mapping[int, Layer], x: Data, y: Data, *, ax: Any = None, fps: float = 8
) -> FuncAnimation:
    """The decision regions as they were learned, from copies of the model by epoch.

    Gather them in `on_epoch` with copy.deepcopy, then call .save("learning.gif") on the result.
    """
    if not models:
        raise ValueError("models is empty: give a copy of the model for each epoch to show")
    ax = axes(ax, "", "")

    def draw(epoch: int) -> Any:
        ax.clear()
        decision_regions(models[epoch], x, y, ax=ax, resolution=200).set_title(f"epoch {epoch}")

    draw(next(iter(models)))
    return FuncAnimation(ax.figure, draw, frames=list(models), interval=1000 / fps)


def _read(
    x: Data, y: Data, model: Layer | None = None, widths: Sequence[int] = (2,), classes: bool = True
) -> tuple[Array, Array, Sequence[str]]:
    """The points, their class indices (or targets), and the names of the axes."""
    names = (None if model is None else model.input_names) or column_names(x)
    table = as_floats(np.atleast_2d(as_numbers(x, "x", names)), FLOAT64, "x", names)
    if table.shape[1] not in widths or not len(table):
        raise ValueError(f"x has shape {table.shape}, but this picture needs (rows, 2)")
    target = as_floats(np.atleast_1d(as_numbers(y, "y")), FLOAT64, "y")
    if len(target) != len(table):
        raise ValueError(f"y has shape {target.shape}, but x has {len(table)} rows")
    target = target.reshape(len(table), -1)
    if classes:
        target = target.argmax(axis=1) if target.shape[1] > 1 else target[:, 0]
        if (target < 0).any() or (target % 1).any():
            raise ValueError(f"y holds {np.unique(target)[:6]}, but classes are 0, 1, 2 and so on")
    return table, target, names or [f"x{column + 1}" for column in range(table.shape[1])]


def _over_grid(
    model: Layer, table: Array, resolution: int, margin: float
) -> tuple[Array, Array, Array]:
    room = margin * np.where(np.ptp(table, axis=0) > 0, np.ptp(table, axis=0), 1)
    ticks = np.linspace(
        table.min(0) - room, table.max(0) + room, count(resolution, "resolution", 2)
    )
    across, up = np.meshgrid(*ticks.T)
    outputs = model.predict(np.column_stack([across.ravel(), up.ravel()]))
    return across, up, outputs.reshape(resolution, resolution, -1)


def _scatter(ax: Any, table: Array, labels: Array) -> list[Any]:
    return [
        ax.scatter(
            *table[labels == index].T,
            s=_size(table),
            color=colour(index),
            marker=MARKERS[index % len(MARKERS)],
            edgecolors="white",
            linewidths=_size(table) / 100,
            label=f"class {index}",
        )
        for index in np.unique(labels).astype(int)
    ]


def _size(table: Array) -> float:
    return float(np.clip(450 / np.sqrt(len(table)), 6, 110))
