"""The look that every picture shares. Text and outlines follow matplotlib's current style."""

from collections.abc import Iterable
from typing import Any

from matplotlib import pyplot as plt
from matplotlib.colors import hsv_to_rgb, to_hex

# The first seven are Okabe and Ito's, which stay distinct under the common kinds of colour
# blindness. All ten show on white and on black.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    *("#7F7F7F", "#8A4FD0", "#8C5A2B"),
)


def colour(index: int) -> str:
    if index < len(COLOURS):
        return COLOURS[index]
    return to_hex(tuple(hsv_to_rgb((index * 0.618034 % 1, 0.7, 0.85))))  # golden-ratio steps


def marker(index: int) -> str:
    return "o^sDvP*X<>"[index % 10]


def ink() -> Any:
    """Black, or white in a dark style."""
    return plt.rcParams["text.color"]


def axes(ax: Any, *labels: str, size: tuple[float, float] = (5.5, 4.4)) -> Any:
    """`ax`, or new axes of `size` inches, with these two or three axis labels as plain text."""
    solid = len(labels) == 3
    if ax is None:
        figure = plt.figure(figsize=size, layout="constrained")
        ax = figure.add_subplot(projection="3d" if solid else None)
    if solid != (ax.name == "3d"):
        raise ValueError(f'ax must {"" if solid else "not "}be made with projection="3d"')
    for axis, text in zip("xyz", labels):
        getattr(ax, f"set_{axis}label")(text, parse_math=False)
    if not solid:
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def blank_axes(ax: Any, size: tuple[float, float] = (5.5, 4.4)) -> Any:
    """Axes for a diagram, emptied of all but their title, since two diagrams cannot share them."""
    ax = axes(ax, "", "", size=size)
    title = ax.get_title()
    ax.clear()
    ax.set(title=title, xticks=[], yticks=[], frame_on=False)
    return ax


def legend(ax: Any, artists: Iterable[Any] = (), below: int | None = None) -> None:
    """One entry for each label, as plain text even if it holds $ or starts with an underscore.

    It goes inside the axes. With `below`, it goes under them, and under that many lines of labels.
    """
    entries = {one.get_label(): one for one in artists or ax.get_legend_handles_labels()[0]}
    # matplotlib labels an artist "_child…" if nobody else has.
    entries = {text: entry for text, entry in entries.items() if not text.startswith("_child")}
    look: dict[str, Any] = {"frameon": False, "fontsize": "small", "columnspacing": 1}
    if below is not None:
        drop = 1 if ax.name == "3d" else 1 + 1.6 * below  # in font sizes
        look |= {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": drop}
        look["ncols"] = 4
    box = ax.legend(list(entries.values()), ["?"] * len(entries), **look)  # "_a" would be dropped
    for text, label in zip(box.get_texts(), entries):
        text.set(text=label, parse_math=False)
