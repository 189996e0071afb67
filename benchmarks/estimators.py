"""Time the estimators beside scikit-learn's, on the same work from the same starting weights."""

import warnings
from functools import partial

import numpy as np

import tinynet as tn
from benchmarks.timing import agree, duration, markdown, speed_up


def run(bench):
    if not bench.has("sklearn"):
        return "Skipped: scikit-learn is not installed."
    from sklearn import neural_network

    rows = []
    for name, (work, (x, y), count) in tasks(bench).items():
        sides = {"ours": tn.estimators, "theirs": neural_network}
        with warnings.catch_warnings(action="ignore"):  # each stops at its limit
            seconds, fitted = bench.race({k: work(m, x, y, count) for k, m in sides.items()}, 7)
        if not bench.quick:  # a few steps leave the scores to the order of the batches
            agree(*(float(estimator.score(x, y)) for estimator in fitted.values()), 0.05, name)
        ours, theirs = seconds["ours"] / count, seconds["theirs"] / count
        rows.append([name, duration(ours), duration(theirs), speed_up(theirs, ours)])
    return markdown(["Work", "tinynet", "scikit-learn", "Speed-up"], rows)


def tasks(bench):
    from scipy import sparse
    from sklearn import datasets
    from sklearn.preprocessing import scale

    x, y = datasets.load_digits(return_X_y=True)
    digits, digits32 = (x / 16, y), ((x / 16).astype(np.float32), y)
    x, y = datasets.load_iris(return_X_y=True)
    iris = scale(x), y
    friedman = tuple(map(scale, datasets.make_friedman1(bench.size(20_000, 500), random_state=0)))
    count = bench.size(4_000, 200)
    words = sparse.random(count, 5 * count, 0.002, "csr", random_state=0), np.arange(count) % 4
    regress, lbfgs = partial(fitting, kind="MLPRegressor"), partial(fitting, solver="lbfgs", tol=0)
    size = bench.size
    return {
        "An epoch of digits, float32": (fitting, digits32, size(50)),
        "An epoch of digits, float64": (fitting, digits, size(50)),
        "An epoch of iris": (fitting, iris, size(200)),
        "An epoch of Friedman 1, 20,000 rows": (regress, friedman, size(20)),
        "An epoch of 4,000 × 20,000, sparse": (fitting, words, size(4)),
        "An `lbfgs` iteration, digits": (lbfgs, digits, size(40)),
        "An `lbfgs` iteration, iris": (lbfgs, iris, size(60)),
        "`partial_fit`, 10 rows of digits": (partial(streaming, rows=10), digits, size(400)),
        "`partial_fit`, all the digits": (partial(streaming, rows=1797), digits, size(50)),
    }


def fitting(module, x, y, epochs, kind="MLPClassifier", **options):
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController()
    made = getattr(module, kind)(
        max_iter=epochs, n_iter_no_change=epochs, random_state=0, **options
    )

    def fit():
        # With several threads, SciPy's and NumPy's compete and slow scikit-learn's lbfgs fivefold.
        with pools.limit(limits=1 if options.get("solver") == "lbfgs" else None):
            made.fit(x, y)
        if made.n_iter_ != epochs:
            raise AssertionError(f"{made} stopped after {made.n_iter_} epochs")
        return made

    return lambda: fit


def streaming(module, x, y, calls, rows):
    def stream():
        made, classes = module.MLPClassifier(random_state=0), np.unique(y)
        for batch in np.arange(calls * rows).reshape(calls, rows) % len(x):
            made.partial_fit(x[batch], y[batch], classes=classes)
        return made

    return lambda: stream
