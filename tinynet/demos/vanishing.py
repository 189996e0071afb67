"""Backprop multiplies by one factor per layer, so in a deep stack the gradient fades or swells."""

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

    ratios = {}
    print("Gradient norm        first layer  last layer  diagnose")
    for name, model in models.items():
        prediction, cache = model.forward(x)
        model.backward(loss.backward(prediction, y), cache)
        first, last = ((dense.weight.grad**2).sum() ** 0.5 for dense in (model[0], model[-2]))
        problems = [problem.name for problem in tn.diagnose(model, x, y, loss=loss).problems]
        print(f"{name:19}  {first:11.1e}  {last:10.1e}  {', '.join(problems)}")
        ratios[name] = first / last
    print(
        "\nA sigmoid's slope is at most 1/4, so each layer shrinks the gradient; tanh's is near 1."
    )
    print("Weights 10 times too large outweigh the slope, and each layer swells it.")
    print("None has been trained yet, which is all that ails the plain Tanh network.")

    figure, ax = plt.subplots(figsize=(6.5, 4.4), layout="constrained")
    plot.gradient_norms(models, x, y, loss=loss, ax=ax).set_title(
        "The gradient on its way back through twelve layers"
    )
    figure.savefig(picture)
    plt.close(figure)
    return ratios
