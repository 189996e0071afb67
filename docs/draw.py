"""Redraw the pictures in docs/pictures, or those named. The benchmarks draw their own charts."""

import copy
import sys
from pathlib import Path

from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import datasets, plot
from tinynet.command import run_demo
from tinynet.demos import DEMOS

FOLDER = Path(__file__).parent / "pictures"


def worked_example():
    model = tn.mlp([2, 2, 2], activation=tn.Sigmoid, output=tn.Sigmoid)
    model[0].weight.value, model[0].bias.value = [[0.15, 0.25], [0.20, 0.30]], [0.35, 0.35]
    model[2].weight.value, model[2].bias.value = [[0.40, 0.50], [0.45, 0.55]], [0.60, 0.60]
    ax = plot.backprop(model, [[0.05, 0.10]], [[0.01, 0.99]], loss=tn.MSE())
    ax.figure.savefig(FOLDER / "worked.png", dpi=170)


def spirals():
    x, y = datasets.spirals(450, classes=3, rng=0)
    model = tn.mlp([2, 16, 16, 3], output=tn.Softmax, rng=0)
    copies = {}

    def keep(history):
        if len(history.loss) % 20 == 1:
            copies[len(history.loss)] = copy.deepcopy(model)

    optimizer = tn.Adam(model.parameters(), 0.01)
    options = {
        "epochs": 401,
        "validation": datasets.spirals(150, classes=3, rng=1),
        "on_epoch": keep,
    }
    history = tn.fit(model, x, y, loss=tn.CrossEntropy(), optimizer=optimizer, **options)
    plot.animation(copies, x, y).save(FOLDER / "learning.gif", writer="pillow", dpi=80)
    figure, axes = plt.subplots(1, 3, figsize=(14, 4.6), layout="constrained")
    plot.loss_curves(history, ax=axes[0]).set_title("loss_curves")
    plot.hidden_space(model, x, y, ax=axes[1]).set_title("hidden_space: the spirals, untangled")
    plot.network(model, ax=axes[2]).set_title("network")
    figure.savefig(FOLDER / "spirals.png")


OTHERS = {"worked": worked_example, "spirals": spirals}

for name in sys.argv[1:] or [*DEMOS, *OTHERS]:
    if name in OTHERS:
        OTHERS[name]()
    else:
        run_demo(name, FOLDER)
