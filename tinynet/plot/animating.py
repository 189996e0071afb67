"""Decision regions over time."""

import base64
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from matplotlib import pyplot as plt
from matplotlib.animation import FuncAnimation

from tinynet import Layer
from tinynet.inputs.arrays import Data
from tinynet.inputs.settings import number
from tinynet.plot.plane import decision_regions
from tinynet.plot.reading import check_drawable
from tinynet.plot.style import axes


class Animation(FuncAnimation):
    """In a notebook it plays as a GIF, which needs no script, network or video encoder."""

    _fig: Any

    def _repr_html_(self) -> str:
        with TemporaryDirectory() as folder:
            file = Path(folder, "animation.gif")
            self.save(file, writer="pillow")
            gif = base64.b64encode(file.read_bytes()).decode()
        plt.close(self._fig)  # or the notebook would show it too, as a still frame
        return f'<img src="data:image/gif;base64,{gif}" alt="Decision regions, epoch by epoch">'


def animation(
    models: Mapping[int, Layer], x: Data, y: Data, *, ax: Any = None, fps: float = 8
) -> FuncAnimation:
    """The decision regions as they were learned, from copies of the model by epoch.

    Gather them in `on_epoch` with copy.deepcopy. The result plays in a notebook, and
    .save("learning.gif") writes it to a file.
    """
    if not models:
        raise ValueError("models is empty: give a copy of the model for each epoch to show")
    if not number(fps, "fps"):
        raise ValueError("fps is 0: give the frames to show each second, such as 8")
    for model in models.values():
        check_drawable(model)
    screen = axes(ax, "", "")
    figure = screen.figure.canvas.figure  # the whole one, if the axes are in a subfigure

    def draw(epoch: int) -> Any:
        decision_regions(models[epoch], x, y, ax=screen, resolution=200)
        screen.set_title(f"epoch {epoch}", parse_math=False)

    draw(next(iter(models)))
    if ax is None and "inline" in plt.get_backend():
        plt.close(figure)  # a notebook shows every open figure when its cell ends
    return Animation(figure, draw, frames=list(models), interval=1000 / fps)
