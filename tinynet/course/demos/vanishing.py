"""Backprop multiplies by one factor per layer, so in a deep stack gradients vanish or explode."""

from pathlib import Path
from typing import Any

from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import datasets, plot


def run(picture: Path) -> dict[str, Any]:
    x, y = datasets.moons(200, rng=0)
    sizes, loss = [2, *[32] * 11, 1], tn.BCE()
    models = {
        "Sigmoid": tn.mlp(sizes, activation=tn.Sigmoid, output=tn.Sigmoid, rng=0),
        "Tanh": tn.mlp(sizes, output=tn.Sigmoid, rng=0),
        "Tanh, large weights": tn.mlp(sizes, output=tn.Sigmoid, rng=0),
    }
    for parameter in models["Tanh, large weights"].parameters():
        parameter.value *= 10

    found = {}
    print("Gradient norm        first layer  last layer  diagnose")
    for name, model in models.items():
        prediction, cache = model.forward(x)
        model.backward(loss.backward(prediction, y), cache)
        first, last = ((dense.weight.grad**2).sum() ** 0.5 for dense in (model[0], model[-2]))
        cause = tn.diagnose(model, x, y, loss=loss).problems[0].name
        print(f"{name:19}  {first:11.1e}  {last:10.1e}  {cause}")
        found[name] = first / last, cause
    print(
        "\nA sigmoid's slope is at most 1/4, so each layer shrinks the gradient; tanh's is near 1."
    )
    print("Weights 10 times too large outweigh the slope, and each layer enlarges it.")
    print("The plain Tanh network is healthy: it only has not been trained yet.")

    figure, ax = plt.subplots(figsize=(6.5, 4.4), layout="constrained")
    plot.gradient_norms(models, x, y, loss=loss, ax=ax).set_title(
        "The gradient on its way back through twelve layers"
    )
    figure.savefig(picture)
    plt.close(figure)
    return found
