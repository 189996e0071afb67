"""Redraw the pictures in docs/pictures, or those named. The benchmarks draw their own charts."""

import contextlib
import copy
import re
import sys
from pathlib import Path

from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import datasets, plot
from tinynet.command import run_demo
from tinynet.course.demos import DEMOS

FOLDER = Path(__file__).parent / "pictures"


def worked_example():
    model = tn.mlp([2, 2, 2], activation=tn.Sigmoid, output=tn.Sigmoid)
    model[0].weight.value, model[0].bias.value = [[0.15, 0.25], [0.20, 0.30]], [0.35, 0.35]
    model[2].weight.value, model[2].bias.value = [[0.40, 0.50], [0.45, 0.55]], [0.60, 0.60]
    ax = plot.backprop(model, [[0.05, 0.10]], [[0.01, 0.99]], loss=tn.MSE())
    ax.figure.savefig(FOLDER / "worked.png", dpi=150)


def spirals():
    x, y = datasets.spirals(450, classes=3, rng=0)
    model = tn.mlp([2, 6, 4, 3], output=tn.Softmax, rng=0)
    copies = {}

    def keep(history):
        if len(history.loss) % 50 == 1:
            copies[len(history.loss)] = copy.deepcopy(model)

    optimizer = tn.Adam(model.parameters(), 0.03)
    options = {
        "epochs": 1001,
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


def second_lesson():
    """Its own code saves its pictures."""
    page = (FOLDER.parent / "tutorial2.md").read_text(encoding="utf-8")
    with contextlib.chdir(FOLDER):
        exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})


OTHERS = {"worked": worked_example, "spirals": spirals, "tutorial2": second_lesson}

for name in sys.argv[1:] or [*DEMOS, *OTHERS]:
    if name in OTHERS:
        OTHERS[name]()
    else:
        run_demo(name, FOLDER)
