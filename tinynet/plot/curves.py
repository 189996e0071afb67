"""Line plots: the loss over the epochs, and the gradient over the layers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.ticker import LogLocator, MaxNLocator

from tinynet import History, Layer, Loss
from tinynet.inputs.arrays import Data
from tinynet.inspection.passes import Passes
from tinynet.plot.reading import check_drawable, check_finite
from tinynet.plot.style import axes, colour, legend, marker


def loss_curves(
    histories: History | list[History] | Mapping[str, History], *, ax: Any = None
) -> Any:
    """The loss of each epoch, for one History or several. Validation is dashed and paler."""
    ax = axes(ax, "epoch", "loss")
    first = _curves_so_far(ax)
    if isinstance(histories, list):
        histories = {f"model {index}": history for index, history in enumerate(histories, first)}
    named = histories if isinstance(histories, Mapping) else {"": histories}
    for index, (name, history) in enumerate(named.items(), first):
        name = str(name) or (f"model {index}" if index else "")
        curves = [(history.loss, "-", 1.0, name or "training")]
        if history.val_loss:
            curves.append((history.val_loss, "--", 0.45, f"{name} validation".strip()))
        for losses, style, alpha, text in curves:
            dots = "o" if len(losses) <= 30 else ""
            epochs = np.arange(1, len(losses) + 1)
            look = {"color": colour(index), "alpha": alpha, "ms": 3}
            ax.plot(epochs, losses, style + dots, label=text, **look)
    values = np.concatenate([line.get_ydata() for line in ax.lines])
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
    if len(ax.lines) > 1 or named is histories:
        legend(ax, ax.lines)
    return ax


def gradient_norms(
    models: Layer | Mapping[str, Layer], x: Data, y: Data, *, loss: Loss, ax: Any = None
) -> Any:
    """The norm of each layer's parameter gradients, for one model or several by name.

    The layers run from last to first, as the gradient does, so a vanishing gradient slopes down.
    """
    named = models if isinstance(models, Mapping) else {"": models}
    curves = {name: _norms(model, x, y, loss) for name, model in named.items()}
    ax = axes(ax, "layer with parameters, from the output back to the input", "gradient norm")
    for index, (name, norms) in enumerate(curves.items(), _curves_so_far(ax)):
        style, text = marker(index) + "-", str(name) or f"model {index}"
        ax.plot(range(1, len(norms) + 1), norms, style, color=colour(index), label=text)
    if any(np.any(np.asarray(line.get_ydata()) > 0) for line in ax.lines):
        ax.set(yscale="log", ylabel="gradient norm (log scale)")
    ax.xaxis.set_inverted(True)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(ax.lines) > 1 or named is models:
        legend(ax, ax.lines)
    return ax


def _norms(model: Layer, x: Data, y: Data, loss: Loss) -> list[float]:
    check_drawable(model)
    norms = [trace.gradient_norm for trace in Passes(model, x, y, loss).layers if trace.grads]
    check_finite(norms, "gradient")
    return norms


def _curves_so_far(ax: Any) -> int:
    """How many colours these axes have used, so that a second call goes on to new ones."""
    return len({to_hex(line.get_color()) for line in ax.lines})
