"""Two hidden units solve XOR's four corners, but not XOR over the whole plane."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import datasets, plot
from tinynet.course.demos.restarts import WIDTHS, random_network


def run(picture: Path) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    x, y = datasets.quadrant_xor(2000, rng=rng)
    figure, axes = plt.subplots(1, 4, figsize=(14, 4.3), layout="constrained")
    medians = []
    print("Accuracy over 12 starts\n\nhidden units  worst  median  best")
    for width, ax in zip(WIDTHS, axes):
        models = [random_network(width, tn.Tanh, rng) for _ in range(12)]
        tn.fit_many(models, x, y, loss=tn.BCE(), optimizer=lambda p: tn.SGD(p, lr=0.3), epochs=3000)
        scores = [np.mean(model.predict(x)[:, 0].round() == y) for model in models]
        medians.append(float(np.median(scores)))
        print(f"{width:12}  {min(scores):5.2f}  {medians[-1]:6.2f}  {max(scores):4.2f}")

        middle = np.argsort(scores)[6]
        plot.decision_regions(models[middle], x, y, ax=ax, mark_errors=True)
        ax.set_title(f"{width} units, the median start: {scores[middle]:.0%}")
    print("\nEach unit brings one soft line. Two make a stripe, which only comes near a")
    print("chequerboard; more units can square off its corners.")
    figure.savefig(picture)
    plt.close(figure)
    return {"medians": medians}
