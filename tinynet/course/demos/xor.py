"""Check a small network's gradients, then teach it XOR."""

from pathlib import Path
from typing import Any

from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import datasets, plot


def train(model: tn.Layer) -> tn.History:
    optimizer = tn.SGD(model.parameters(), lr=0.5)
    return tn.fit(model, *datasets.gate("xor"), loss=tn.BCE(), optimizer=optimizer, epochs=2000)


def run(picture: Path) -> dict[str, Any]:
    x, y = datasets.gate("xor")
    model = tn.mlp([2, 8, 1], activation=tn.Tanh, output=tn.Sigmoid, rng=0)

    report = tn.gradcheck(model, x, y, loss=tn.BCE())
    print(f"Each hand-written gradient, against slopes measured numerically:\n\n{report}\n")

    history = train(model)
    first, *_, last = history.loss
    print(f"In {len(history.loss):,} steps the loss went from {first:.4f} to {last:.4f}.\n")
    outputs = model.predict(x)[:, 0]
    print("x1  x2  target  output")
    for (x1, x2), target, output in zip(x, y, outputs):
        print(f"{x1:2.0f}  {x2:2.0f}  {target:6}  {output:.4f}")
    right = int((outputs.round() == y).sum())
    print(f"\n{right} of 4 right.")

    failures = []
    if not report.ok:
        failures.append("the gradient check did not pass")
    if right < 4:
        failures.append("XOR was not learned")
    else:
        print("No straight line splits these points; the hidden layer bends one.")

    figure, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
    plot.loss_curves(history, ax=axes[0]).set_title("A 2-8-1 network, training on XOR")
    plot.decision_regions(model, x, y, ax=axes[1]).set_title("Its decision regions")
    figure.savefig(picture)
    plt.close(figure)
    return {"right": right, "failures": failures}
