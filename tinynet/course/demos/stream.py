"""Learn XOR from an endless stream of random batches whose columns have names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import plot

CORNERS, Y = {"x2": [0, 1, 0, 1], "x1": [0, 0, 1, 1]}, [0, 1, 1, 0]  # matched by name, not order


def batches(rng: np.random.Generator) -> Iterator[tuple[Any, Any]]:
    while True:
        x1, x2 = rng.integers(0, 2, (2, 32))
        yield {"x1": x1, "x2": x2}, x1 ^ x2


def train(seed: int) -> tn.Sequential:
    rng = np.random.default_rng(seed)
    model = tn.mlp([2, 8, 1], output=tn.Sigmoid, rng=rng)
    optimizer = tn.SGD(model.parameters(), lr=0.01)
    tn.fit_stream(
        model, batches(rng), loss=tn.BCE(), optimizer=optimizer, epochs=10, steps_per_epoch=1000
    )
    return model


def run(picture: Path) -> dict[str, Any]:
    model = train(seed=0)
    outputs = model.predict(CORNERS)
    right, loss = int((outputs[:, 0].round() == Y).sum()), tn.BCE()(outputs, Y)
    print(f"After 10,000 random batches of 32: {right} of 4 corners right, loss {loss:.4f}.")
    print(f"The model remembers its columns, {model.input_names}, so their order does not matter.")
    print("It saw the corners alone: what it says between them is its own guess.")

    figure, ax = plt.subplots(figsize=(5.2, 5), layout="constrained")
    plot.decision_regions(model, CORNERS, Y, ax=ax, resolution=50)
    ax.set_title("Rounded predictions on a 50 × 50 grid")
    figure.savefig(picture)
    plt.close(figure)
    return {"right": right, "loss": loss}
