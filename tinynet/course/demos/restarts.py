"""The same network and data end well or badly, depending on the weights that they start from."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import datasets, plot

WIDTHS = (2, 3, 4, 8)


def random_network(
    width: int, activation: type[tn.Layer], rng: np.random.Generator
) -> tn.Sequential:
    return tn.mlp(
        [2, width, 1],
        activation=activation,
        output=tn.Sigmoid,
        init=lambda shape, rng: rng.uniform(-1, 1, shape),
        rng=rng,
        dtype=np.float32,
    )


def run(picture: Path) -> dict[str, Any]:
    x, y = datasets.gate("xor")
    rng, loss = np.random.default_rng(0), tn.BCE()
    shares: dict[str, list[float]] = {"Sigmoid": [], "Tanh": []}
    print(
        "Share of 1,000 networks that get all four rows right\n\nhidden units",
        *(f"{w:5}" for w in WIDTHS),
    )
    for activation, (name, row) in zip((tn.Sigmoid, tn.Tanh), shares.items()):
        for width in WIDTHS:
            models = [random_network(width, activation, rng) for _ in range(1000)]
            histories = tn.fit_many(
                models, x, y, loss=loss, optimizer=lambda p: tn.SGD(p, lr=1), epochs=5000
            )
            solved = [bool((model.predict(x)[:, 0].round() == y).all()) for model in models]
            row.append(float(np.mean(solved)))
            if (name, width) == ("Tanh", 2):
                stuck = solved.index(False)
                examples = {"Solved": models[solved.index(True)], "Stuck": models[stuck]}
                diagnosis = tn.diagnose(models[stuck], x, y, loss=loss, history=histories[stuck])
        print(f"{name:12}", *(f"{share:5.2f}" for share in row))
    print(f"\nExtra units give more chances of a good start. One stuck network:\n\n{diagnosis}")

    figure = plt.figure(figsize=(13, 4.4), layout="constrained")
    ax = figure.add_subplot(1, 3, 1)
    for index, (name, row) in enumerate(shares.items()):
        bars = ax.bar(
            np.arange(4) + 0.4 * index - 0.2, row, 0.4, color=plot.COLOURS[index], label=name
        )
        ax.bar_label(bars, fmt="%.2f", fontsize="small")
    ax.set(title="1,000 starts each", xlabel="hidden units", ylabel="share solved", ylim=(0, 1.19))
    ax.set_xticks(range(4), map(str, WIDTHS))
    ax.legend(frameon=False, ncols=2, loc="upper left")
    ax.spines[["top", "right"]].set_visible(False)
    verdict = ", ".join(problem.name for problem in diagnosis.problems)
    for column, (name, model) in enumerate(examples.items(), 2):
        ax = plot.surface(model, x, y, ax=figure.add_subplot(1, 3, column, projection="3d"))
        ax.set_title(
            f"{name}, 2 Tanh units" + (f"\ndiagnose: {verdict}" if name == "Stuck" else "")
        )
    figure.savefig(picture)
    plt.close(figure)
    return {**shares, "diagnosis": verdict}
