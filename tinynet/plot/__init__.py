"""Pictures of training and of models.

Each function draws on `ax=`, or on a new figure, and returns the axes (`animation` returns the
animation). None shows a window or changes matplotlib's settings.
"""

from tinynet.plot.animating import animation
from tinynet.plot.curves import gradient_norms, loss_curves
from tinynet.plot.diagram import network
from tinynet.plot.plane import decision_regions, hidden_space, points, surface
from tinynet.plot.step import backprop
from tinynet.plot.style import COLOURS

__all__ = [
    "COLOURS", "animation", "backprop", "decision_regions", "gradient_norms", "hidden_space",
    "loss_curves", "network", "points", "surface",
]  # fmt: skip
