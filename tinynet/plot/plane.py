"""Pictures of data with two columns, and of a model's predictions over that plane."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, ListedColormap

from tinynet import Dense, Layer, Sequential
from tinynet.inputs.arrays import Array, Data
from tinynet.inputs.settings import count
from tinynet.inputs.tables import as_numbers, check_aligned
from tinynet.model.tree import chain
from tinynet.plot.reading import check_drawable, check_finite, classes_of, read_points, read_targets
from tinynet.plot.style import COLOURS, axes, colour, ink, legend, marker

MODEL = "_model"  # labels a model's regions or surface; the underscore keeps it out of legends


def points(x: Data, y: Data, *, ax: Any = None) -> Any:
    """Rows of two or three columns, with a colour and a marker for each class."""
    table, target, names = read_points(x, y, widths=(2, 3))
    labels = classes_of(target)
    ax = axes(ax, *names)
    _scatter(ax, table, labels)
    legend(ax, below=2)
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
    labels = classes_of(target)
    across, up, outputs = _over_grid(model, table, resolution, margin=0.15)
    if threshold is None and outputs.min() >= 0 and outputs.max() <= 1:
        threshold = 0.5
    elif threshold is None:  # logits split at 0, and a regression on 0 and 1 splits at 0.5
        scores = model.predict(table)[:, 0]
        cuts = (0.0, 0.5) if scores.min() < -0.25 else (0.5, 0.0)  # the first wins a tie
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
    legend(ax, below=2)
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
    size = _marker_size(table) / 2
    ax.scatter(*table.T, target, s=size, color=ink(), depthshade=False, label="targets")
    ax.view_init(elev=28, azim=-65)
    ax.set_box_aspect(None, zoom=0.88)
    ax.locator_params(nbins=4)
    legend(ax, below=2)
    return ax


def hidden_space(model: Layer, x: Data, y: Data, *, ax: Any = None) -> Any:
    """The hidden units' outputs for each row, over the last Dense layer's decision regions.

    More than two hidden units are shown along two of the directions that this layer responds to.
    With over three classes, two directions may not settle the class; then no regions are drawn.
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
    plane = _deciding_directions(hidden - centre, weight)
    flat = (hidden - centre) @ plane
    lift = Dense(2, len(weight), init="zeros", dtype=weight.dtype)  # back to the hidden units
    lift.weight.value, lift.bias.value = plane.T, centre
    on_plane = Sequential(lift, head)
    if np.array_equal(on_plane.predict(flat).argmax(axis=1), head.predict(hidden).argmax(axis=1)):
        ax = decision_regions(on_plane, flat, y, ax=ax)
    else:
        ax = points(flat, read_targets(y, len(flat), model), ax=ax)
    return axes(ax, "hidden units, direction 1", "hidden units, direction 2")


def _deciding_directions(hidden: Array, weight: Array) -> Array:
    """Two principal components, as columns. Those that change the class scores come first."""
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
    low, high = table.min(axis=0) - room, table.max(axis=0) + room
    across, up = np.meshgrid(*np.linspace(low, high, count(resolution, "resolution", 2)).T)
    outputs = model.predict(np.column_stack([across.ravel(), up.ravel()]))
    check_finite(outputs, "output")
    return across, up, outputs.reshape(resolution, resolution, -1)


def _remove_earlier_picture(ax: Any) -> None:
    """Clear the last model's picture and points from these axes, or the colours would mix."""
    if any(drawn.get_label() == MODEL for drawn in ax.collections):
        for drawn in list(ax.collections):
            drawn.remove()


def _scatter(ax: Any, table: Array, labels: Array) -> None:
    size = _marker_size(table)
    outline = {"edgecolors": ax.get_facecolor(), "linewidths": size / 100}
    for index in np.unique(labels).astype(int):
        look = {"s": size, "color": colour(index), "marker": marker(index), **outline}
        ax.scatter(*table[labels == index].T, label=f"class {index}", **look)


def _marker_size(table: Array) -> float:
    return float(np.clip(450 / np.sqrt(len(table)), 6, 110))
