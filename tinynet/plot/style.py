"""The one look that every picture shares."""

from collections.abc import Sequence
from typing import Any

from matplotlib import pyplot as plt

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
MARKERS = "o^sDvP*X<>"


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def axes(ax: Any, *labels: str) -> Any:
    """`ax` or new axes, with these two or three axis labels as plain text."""
    solid = len(labels) == 3
    if ax is None:
        figure = plt.figure(figsize=(5.5, 4.4), layout="constrained")
        ax = figure.add_subplot(projection="3d" if solid else None)
    if solid != (ax.name == "3d"):
        raise ValueError(f'ax must {"" if solid else "not "}be made with projection="3d"')
    for axis, text in zip("xyz", labels):
        getattr(ax, f"set_{axis}label")(text, parse_math=False)
    if not solid:
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Any, handles: Sequence[Any], below: bool = False) -> None:
    """Labels stay plain text, even those that hold $ or start with an underscore."""
    drop = -0.03 if ax.name == "3d" else -0.15
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, drop), "ncols": 4} if below else {}
    box = ax.legend(
        handles, ["?"] * len(handles), frameon=False, fontsize="small", columnspacing=1, **place
    )
    for text, handle in zip(box.get_texts(), handles):
        text.set(text=handle.get_label(), parse_math=False)
