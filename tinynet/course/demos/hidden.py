"""Three hidden units learn XOR. A custom layer gives all the units of a layer one shared bias."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import plot

X, Y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]


class SharedBias(tn.Layer):
    def __init__(self) -> None:
        self.bias = tn.Parameter(1.0)

    def forward(self, x: Any) -> tuple[Any, None]:
        """y = x + b, with the same number b for every unit."""
        return x + self.bias.value, None

    def backward(self, grad: Any, cache: None) -> Any:
        """dL/db = the sum of all of grad, since b reaches every entry; dL/dx = grad."""
        self.bias.grad = grad.sum()
        return grad


def make_model(shared: bool) -> tn.Sequential:
    draws = np.random.RandomState(2345)
    layers: list[tn.Layer] = []
    for shape in ((2, 3), (3, 1)):
        dense = tn.Dense(*shape, bias=not shared, init="zeros")
        dense.weight.value = draws.uniform(-1, 1, shape)
        if dense.bias is not None:
            dense.bias.value += 1
        layers += [dense, SharedBias(), tn.Sigmoid()] if shared else [dense, tn.Sigmoid()]
    return tn.Sequential(*layers)


def draw_unit(hidden_layer: tn.Layer, unit: int, ax: Any) -> None:
    """Shade the plane by one unit's output, and mark the line where that is 0.5."""
    x1, x2 = np.meshgrid(*[np.linspace(-0.25, 1.25, 100)] * 2)
    h = hidden_layer.predict(np.column_stack([x1.ravel(), x2.ravel()]))[:, unit].reshape(x1.shape)
    ax.pcolormesh(x1, x2, h, cmap="gray", vmin=-1, vmax=1)
    ax.contour(x1, x2, h, [0.5], colors="black", linewidths=1)
    plot.points(X, Y, ax=ax)


def run(picture: Path) -> dict[str, Any]:
    models = {"shared bias": make_model(shared=True), "bias per unit": make_model(shared=False)}
    report = tn.gradcheck(models["shared bias"], X)
    print(f"The custom layer's gradient check: {'passed' if report else report}\n")
    histories = {
        name: tn.fit(
            model, X, Y, loss=tn.BCE(), optimizer=tn.SGD(model.parameters(), 0.1), epochs=50_000
        )
        for name, model in models.items()
    }
    steps = (1, 1000, 10_000, 50_000)
    found = {
        name: [history.loss[step - 1] for step in steps] for name, history in histories.items()
    }
    print("loss before step", *(f"{name:>17}" for name in found))
    for step, *losses in zip(steps, *found.values()):
        print(f"{step:16,}", *(f"{loss:17.12g}" for loss in losses))
    print("\nThe loss lingers near ln 2 until the hidden units find useful features, then falls.")

    model = models["shared bias"]
    figure = plt.figure(figsize=(12, 8), layout="constrained")
    halves = figure.add_gridspec(2)
    above, below = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    above.suptitle("What each hidden unit has learned, from 0 (grey) to 1 (white)")
    for unit, ax in enumerate(above.subplots(1, 3)):
        draw_unit(model[:3], unit, ax)
        ax.set_title(f"h{unit + 1}, with weight {model[3].weight.value[unit, 0]:.1f} in the output")
    ax = plot.loss_curves(histories["shared bias"], ax=below.add_subplot(1, 2, 1))
    ax.set(title="A plateau, then the fall", xscale="log", xlabel="epoch (log scale)")
    ax.axhline(np.log(2), color="grey", linestyle=":")
    ax.text(steps[-1], 0.75, "ln 2, a coin toss", horizontalalignment="right")
    ax = plot.surface(model, X, Y, ax=below.add_subplot(1, 2, 2, projection="3d"))
    ax.set_title("The output: the sigmoid of their weighted sum")
    figure.savefig(picture)
    plt.close(figure)
    return found
