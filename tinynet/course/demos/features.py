"""One neuron is enough, if it is given features in which a line or plane separates the classes."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot as plt

from tinynet import datasets, plot
from tinynet.course.demos.gates import noisy_gate, train_neuron


def run(picture: Path) -> dict[str, Any]:
    figure = plt.figure(figsize=(11.5, 7.4), layout="constrained")
    grid = figure.add_gridspec(2, 2, width_ratios=(2, 1))

    x, y = noisy_gate("XOR")
    lifted = np.column_stack([x, x[:, 0] * x[:, 1]])
    neuron, history, accuracy = train_neuron(lifted, y)
    found = {"lifted": accuracy, "loss": history.loss[-1]}
    print(f"XOR from (x1, x2, x1*x2): test accuracy {accuracy:.0%}, loss {history.loss[-1]:.4f}")
    ax = figure.add_subplot(grid[:, 0], projection="3d")
    plot.points(dict(zip(["x1", "x2", "x1·x2"], lifted.T)), y, ax=ax)
    (w1, w2, w3), (b,) = neuron[0].weight.value[:, 0], neuron[0].bias.value
    x1, x2 = np.meshgrid([0, 1.05], [0, 1.05])
    ax.plot_surface(x1, x2, -(w1 * x1 + w2 * x2 + b) / w3, color="grey", alpha=0.35, shade=False)
    for a, c in ((0, 0), (0, 1), (1, 0), (1, 1)):
        heights = [a * c, -(w1 * a + w2 * c + b) / w3]  # a stalk from each corner to the plane
        ax.plot([a, a], [c, c], heights, color=plot.COLOURS[a ^ c], linewidth=2)
    ax.set_title("With x1·x2 as a height, XOR's class 0 is above a plane and class 1 below")
    ax.view_init(elev=12, azim=-52)
    ax.set_box_aspect(None, zoom=0.95)
    ax.set(xticks=[0, 1], yticks=[0, 1], zticks=[0, 1])

    x, y = datasets.rings(200, rng=0)
    polar = np.column_stack([np.hypot(*x.T), np.arctan2(x[:, 1], x[:, 0])])
    views = [("Cartesian", x, "x1", "x2"), ("polar", polar, "radius", "angle")]
    for row, (name, features, across, up) in enumerate(views):
        neuron, _, found[name] = train_neuron(features, y)
        print(f"Rings in {name} coordinates: test accuracy {found[name]:.0%}")
        ax = plot.decision_regions(neuron, features, y, ax=figure.add_subplot(grid[row, 1]))
        ax.set(title=f"Rings, {name}: {found[name]:.0%} right", xlabel=across, ylabel=up)

    print("\nThe neuron is the same each time; only the features differ. A hidden layer's job is")
    print("to find such features by itself.")
    figure.savefig(picture)
    plt.close(figure)
    return found
