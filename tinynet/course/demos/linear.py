"""No single layer learns XOR, whether by gradient descent or by the perceptron rule."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import datasets, plot

MOST_PASSES = 1000


def perceptron_passes(x: Any, y: Any) -> int | None:
    """How many passes over the rows it takes to get one with no mistakes; None if none comes."""
    weights, bias = np.zeros(2), 0.0
    for passes in range(1, MOST_PASSES + 1):
        mistakes = 0
        for row, target in zip(x, y):
            error = target - int(row @ weights + bias > 0)
            weights, bias = weights + error * row, bias + error
            mistakes += error != 0
        if not mistakes:
            return passes
    return None


def run(picture: Path) -> dict[str, Any]:
    x, y = datasets.gate("xor")
    model = tn.Sequential(tn.Dense(2, 1, rng=0), tn.Sigmoid())
    optimizer = tn.SGD(model.parameters(), lr=0.1)
    history = tn.fit(model, x, y, loss=tn.BCE(), optimizer=optimizer, epochs=30_000)
    outputs = model.predict(x)[:, 0]
    print(f"One neuron on XOR ends at a loss of {history.loss[-1]:.4f} (ln 2 is a coin toss),")
    print(f"with the outputs {outputs.round(4).tolist()}.\n")

    passes = {
        name: perceptron_passes(*datasets.gate(name)) for name in ("AND", "OR", "NAND", "XOR")
    }
    for name, count in passes.items():
        result = f"stops after {count} passes" if count else f"never stops ({MOST_PASSES:,} passes)"
        print(f"The perceptron rule on {name:4} {result}")
    print("\nIf two points are on one side of a line, so is the segment between them.")
    print("XOR's two segments cross, and the crossing cannot be on both sides.")

    figure, ax = plt.subplots(figsize=(5.2, 5), layout="constrained")
    for label in (0, 1):
        ax.plot(*x[y == label].T, color=plot.COLOURS[label], zorder=0)
    plot.points(x, y, ax=ax).set_title("Both classes' segments pass through the centre")
    ax.plot(0.5, 0.5, "o", color="black")
    ax.annotate("in both classes?", (0.5, 0.5), xytext=(14, -4), textcoords="offset points")
    figure.savefig(picture)
    plt.close(figure)
    return {"loss": history.loss[-1], "outputs": outputs, "passes": passes}
