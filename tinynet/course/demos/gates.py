"""One neuron draws one straight line, which is enough for AND, OR and NAND."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import datasets, plot

BY_HAND = {"AND": ([1, 1], -1.5), "OR": ([1, 1], -0.5), "NAND": ([-1, -1], 1.5)}


def noisy_gate(name: str) -> tuple[Any, Any]:
    """200 rows: the first 150 are for training and the rest for testing."""
    return datasets.gate(name, copies=50, noise=0.05, rng=0)


def train_neuron(x: Any, y: Any) -> tuple[tn.Sequential, tn.History, float]:
    """The neuron, its history and its test accuracy."""
    neuron = tn.Sequential(tn.Dense(x.shape[1], 1, rng=0), tn.Sigmoid())
    optimizer = tn.SGD(neuron.parameters(), lr=0.01)
    history = tn.fit(neuron, x[:150], y[:150], loss=tn.BCE(), optimizer=optimizer, epochs=50_000)
    return neuron, history, float(np.mean(neuron.predict(x[150:])[:, 0].round() == y[150:]))


def run(picture: Path) -> dict[str, Any]:
    figure, axes = plt.subplots(2, 3, figsize=(11, 6.5), layout="constrained", sharey="row")
    found = {}
    print("gate  test accuracy    loss  learned weights, bias   set by hand")
    for (name, (weights, bias)), above, below in zip(BY_HAND.items(), *axes):
        x, y = noisy_gate(name)
        neuron, history, accuracy = train_neuron(x, y)
        (w1, w2), (b,) = neuron[0].weight.value[:, 0], neuron[0].bias.value
        by_hand = np.mean((x @ weights + bias > 0) == y)
        print(
            f"{name:4}  {accuracy:13.0%}  {history.loss[-1]:.4f}  ({w1:5.2f}, {w2:5.2f}), {b:5.2f}"
            f"   {tuple(weights)}, {bias}: {by_hand:.0%} right"
        )
        found[name] = {"accuracy": accuracy, "loss": history.loss[-1], "by hand": by_hand}

        plot.decision_regions(neuron, x, y, ax=above).set_title(f"{name} (dashed: set by hand)")
        above.axline((0, -bias / weights[1]), slope=-1, color="black", linestyle="--", linewidth=1)
        above.set(xlim=(-0.15, 1.2), ylim=(-0.15, 1.2))
        plot.loss_curves(history, ax=below)
    print("\nTraining finds nearly the hand-set lines. Its larger weights make it more confident.")
    figure.savefig(picture)
    plt.close(figure)
    return found
