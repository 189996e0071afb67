"""The pieces that `backprop` is drawn with: a value above, in blue, and its gradient below."""

from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from tinynet.inputs.arrays import Array
from tinynet.plot.style import COLOURS, blank_axes

FORWARD, BACKWARD = COLOURS[0], COLOURS[5]
BOX_HEIGHT = 30


def figures(value: float) -> str:
    return f"{value + 0.0:.4g}".replace("-", "−")  # adding 0 turns −0 into 0


class Page:
    """Lengths are in points. The page is scaled as a whole, text and all, to fit the axes."""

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

    def text(self, x: float, y: float, text: str, size: float = 11, **look: Any) -> None:
        look = {"ha": "center", "va": "center", "parse_math": False, **look}
        self.ax.text(x, y, text, fontsize=size * self.scale, **look)

    def number(self, x: float, y: float, value: float, **look: Any) -> None:
        self.text(x, y, figures(value), size=min(11.5, 92 / len(figures(value))), **look)

    def box(self, x: float, y: float, width: float, colour: str, name: str, value: float) -> None:
        """A named number, in a box whose lower left corner is (x, y)."""
        look = {"facecolor": (colour, 0.16), "edgecolor": colour, "linewidth": self.scale}
        self.ax.add_patch(Rectangle((x, y), width, BOX_HEIGHT, **look))
        self.text(x + width / 2, y + 22, name, size=10, weight="bold")
        self.number(x + width / 2, y + 8, value)

    def line(self, xs: list[float], ys: list[float]) -> None:
        self.ax.plot(xs, ys, color="#909090", linewidth=0.9 * self.scale, zorder=1)

    def arrow(self, start: float, end: float, y: float, width: float = 1.3) -> None:
        colour, head = (FORWARD, ">") if end > start else (BACKWARD, "<")
        length = 4.5 * width
        end -= np.sign(end - start) * length / 2
        look = {"marker": head, "markevery": [1], "markersize": length * self.scale, "mew": 0}
        self.ax.plot([start, end], [y, y], color=colour, linewidth=width * self.scale, **look)

    def both_ways(self, left: float, right: float, y: float) -> None:
        self.arrow(left, right, y + 2)
        self.arrow(right, left, y - 2)
