"""Measure error against time, and write the tables and chart of docs/regression.md."""

import argparse
import re
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib import pyplot as plt
from sklearn.datasets import load_diabetes
from threadpoolctl import threadpool_limits

import tinynet as tn
from benchmarks.functions import HELD_OUT, TUNING, sample
from benchmarks.timing import markdown
from benchmarks.trainers import TRAINERS
from tinynet.plot import COLOURS

DOCS = Path(__file__).parent.parent / "docs"
OURS = ("LevenbergMarquardt", "LBFGS")


class Clock:
    """Counts processor time, and stops while it scores the model on new rows."""

    def __init__(self, limit, test):
        self.limit, self.test = limit, test
        self.curve = []  # of (seconds, error)
        self.due, self.start = limit / 500, time.process_time()

    def seconds(self):
        return time.process_time() - self.start

    def score(self, predict):
        now = self.seconds()
        self.curve.append((now, error(predict, *self.test)))
        self.due, self.start = 1.15 * now, time.process_time() - now

    def is_up(self, predict):
        if self.due < self.seconds() < self.limit:
            self.score(predict)
        return self.seconds() >= self.limit


def error(predict, x, y):
    return float(np.sqrt(np.mean((predict(x) - y) ** 2)))


def split(x, y, rows):
    """The first rows and the rest, both standardised by the first."""
    x, y = (tn.Standardize.from_data(table[:rows])(table) for table in (x, y))
    return (x[:rows], y[:rows]), (x[rows:], y[rows:])


def network(x):
    return tn.mlp([x.shape[1], 16, 16, 1], rng=0)


def race(train, test, seconds):
    """Each trainer's curve of error on new rows, and its final model."""
    curves, models = {}, {}
    for name, trainer in TRAINERS.items():
        clock = Clock(seconds, test)
        models[name] = trainer(network(train[0]), *train, clock)
        clock.score(models[name])
        curves[name] = clock.curve
    return curves, models


def smooth(functions, seconds):
    """The table, and the curves by function and trainer."""
    races = {}
    for name, (function, low, high) in functions.items():
        train, test = split(*sample(function, low, high, 12_000), 2_000)
        races[f"{name}, {len(low)} inputs"] = race(train, test, seconds)[0]
    errors = {name: [curve[-1][1] for curve in curves.values()] for name, curves in races.items()}
    means = dict(zip(TRAINERS, map(geometric_mean, zip(*errors.values()))))
    errors["Geometric mean"] = means.values()
    rows = [[name, *(f"{e:.1e}".replace("e-0", "e-") for e in row)] for name, row in errors.items()]
    for ours in OURS:
        ratios = [
            f"{mean / means[ours]:,.{1 if mean < 10 * means[ours] else 0}f}×"
            for mean in means.values()
        ]
        ratios = ["" if name in OURS else ratio for name, ratio in zip(means, ratios)]
        rows.append([f"As a multiple of {ours}'s", *ratios])
    return markdown(["Function", *TRAINERS], rows), races


def remedies(train):
    """Models that are kept from overfitting, with no look at the test rows."""
    x, y = train
    cut = len(x) * 4 // 5
    most, rest = (x[:cut], y[:cut]), (x[cut:], y[cut:])

    def fit(model, make, data, decay=0.0, **options):
        optimizer = make(model.parameters(), weight_decay=decay)
        tn.fit(
            model, *data, loss=tn.MSE(), optimizer=optimizer, epochs=200, progress=False, **options
        )
        return model

    models = {}
    for name in OURS:
        stopping = {"validation": rest, "patience": 10}
        models[f"{name}, `patience=10`"] = fit(network(x), getattr(tn, name), most, **stopping)
    decays = (0.003, 0.01, 0.03, 0.1, 0.3)
    best = min(decays, key=lambda decay: error(fit(network(x), tn.LBFGS, most, decay), *rest))
    models["LBFGS, `weight_decay`"] = fit(network(x), tn.LBFGS, train, best)
    models["A linear model"] = fit(tn.Dense(x.shape[1], 1, rng=0), tn.LBFGS, train)
    models["Always the mean"] = lambda x: 0.0
    return models


def noisy(splits, seconds):
    """The table, and the last split's curves."""
    x, y = load_diabetes(return_X_y=True)
    errors = {}
    for seed in range(splits):
        order = np.random.default_rng(seed).permutation(len(x))
        train, test = split(x[order], y[order, None], 330)
        curves, models = race(train, test, seconds)
        for name, model in (models | remedies(train)).items():
            errors.setdefault(name, []).append([error(model, *train), error(model, *test)])
    rows = [[name, *(f"{e:.2f}" for e in np.mean(pairs, 0))] for name, pairs in errors.items()]
    return markdown(["Diabetes", "Error on training rows", "Error on new rows"], rows), curves


def chart(races, path):
    figure, grid = plt.subplots(2, 3, figsize=(11, 6.4), layout="constrained")
    for ax, (title, curves) in zip(grid.flat, races.items()):
        for colour, (name, curve) in zip(COLOURS, curves.items()):
            style = {"linewidth": 2.4} if name in OURS else {"linewidth": 1.3, "linestyle": "--"}
            ax.loglog(*zip(*curve), marker="o", color=colour, markevery=[-1], label=name, **style)
        ax.set_title(title, fontsize="medium")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.spines[["top", "right"]].set_visible(False)
    ax.set_yscale("linear")  # the last is the noisy table, whose errors are all near 1
    figure.supylabel("RMS error on new rows / standard deviation of the target", fontsize="medium")
    grid[1, 1].set_xlabel("seconds, on one core")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False
    )
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="check results only; write nothing")
    parser.add_argument("--tuning", action="store_true", help="print the tuning set; write nothing")
    options = parser.parse_args()
    # This also warms up each trainer, so that none is charged for its imports.
    train, test = split(*sample(*TUNING["Borehole"], 400), 200)
    race(train, test, 0.05)
    if options.quick:
        for name, curve in race(train, test, 0.3)[0].items():
            if not curve[-1][1] < error(network(train[0]), *test) / 2:
                raise AssertionError(f"{name} did not learn")
        print("accuracy: every trainer learns")
        return
    table, races = smooth(TUNING if options.tuning else HELD_OUT, 5)
    print(table)
    if options.tuning:
        return
    noisy_table, races["Diabetes, a noisy table"] = noisy(5, 0.5)
    print(f"\n{noisy_table}")
    page = DOCS / "regression.md"
    text = page.read_text(encoding="utf-8")
    for name, block in {"smooth": table, "noisy": noisy_table}.items():
        block = f"<!-- {name} -->\n{block}\n<!-- end -->"
        text = re.sub(f"<!-- {name} -->.*?<!-- end -->", block, text, flags=re.DOTALL)
    page.write_text(text, encoding="utf-8")
    chart(races, DOCS / "pictures" / "accuracy.png")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
