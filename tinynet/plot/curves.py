"""Line plots: the loss over the epochs, and the gradient over the layers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.data import Data
from tinynet.inspection.tracing import Trace
from tinynet.plot.style import MARKERS, axes, colour, legend
from tinynet.training.history import History


def loss_curves(
    histories: History | list[History] | Mapping[str, History], *, ax: Any = None
) -> Any:
    """The loss of each epoch, for one History or several. Validation is dashed."""
    ax = axes(ax, "epoch", "loss")
    if isinstance(histories, list):
        histories = {f"model {index}": history for index, history in enumerate(histories)}
    named = histories if isinstance(histories, Mapping) else {"": histories}
    lines = []
    for index, (name, history) in enumerate(named.items()):
        curves = [(history.loss, "-", str(name) or "training")]
        if history.val_loss:
            curves.append((history.val_loss, "--", f"{name} validation".strip()))
        for losses, style, text in curves:
            marker = "o" if len(losses) <= 30 else ""
            epochs = np.arange(1, len(losses) + 1)
            lines += ax.plot(epochs, losses, style + marker, ms=3, color=colour(index), label=text)
    values = np.concatenate([line.get_ydata() for line in lines])
    values = values[np.isfinite(values)]
    if values.size and 0 < 10 * values.min() < values.max():
        ax.set_yscale("log")
        ax.set_ylabel("loss (log scale)")
        if values.max() < 200 * values.min():  # powers of ten alone would give too few labels
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter("")
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    if len(lines) > 1 or named is histories:
        legend(ax, lines)
    return ax


def gradient_norms(
    models: Layer | Mapping[str, Layer], x: Data, y: Data, *, loss: Loss, ax: Any = None
) -> Any:
    """The norm of each layer's parameter gradients, for one model or several by name."""
    named = models if isinstance(models, Mapping) else {"": models}
    runs = [Trace(model, x, y, loss) for model in named.values()]
    ax = axes(ax, "layer with parameters (1 is nearest the input)", "gradient norm (log scale)")
    lines = []
    for index, (name, run) in enumerate(zip(named, runs)):
        norms = [visit.gradient_norm for visit in run.layers if visit.grads]
        style = MARKERS[index % len(MARKERS)] + "-"
        lines += ax.plot(range(1, len(norms) + 1), norms, style, color=colour(index), label=name)
    if any(np.any(np.asarray(line.get_ydata()) > 0) for line in lines):
        ax.set_yscale("log")
    else:
        ax.set_ylabel("gradient norm")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if named is models:
        legend(ax, lines)
    return ax
