"""Score the estimators' defaults on raw tables, beside scikit-learn's on raw and scaled ones."""

import warnings

import numpy as np

import tinynet as tn
from benchmarks.timing import duration, markdown


def run(bench):
    if not bench.has("sklearn"):
        return "Skipped: scikit-learn is not installed."
    from sklearn.model_selection import KFold, cross_validate

    rows = []
    for name, (x, y) in list(tables().items())[: bench.size(99)]:
        scores, seconds = [], []
        for make in rivals("MLPRegressor" if y.dtype.kind == "f" else "MLPClassifier"):
            with warnings.catch_warnings(action="ignore"):
                runs = [
                    cross_validate(make(seed), x, y, cv=KFold(5, shuffle=True, random_state=seed))
                    for seed in range(bench.size(2, 1))
                ]
            scores.append(np.mean([one["test_score"] for one in runs]))
            seconds.append(np.median([one["fit_time"] for one in runs]))
        shown = [f"{score:.3f}" if score > -10 else "below −10" for score in scores]
        if scores[0] < scores[1] - 0.03:
            shown[0] = f"**{shown[0]}**"
        rows.append([name, "{:,} × {}".format(*x.shape), *shown, *map(duration, seconds[:2])])
    sides = "tinynet", "scikit-learn, scaled", "scikit-learn, raw"
    return markdown(["Table", "Size", *sides, "Our fit", "Its fit, scaled"], rows)


def rivals(kind):
    from sklearn import neural_network
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    def raw(seed):
        return getattr(neural_network, kind)(random_state=seed)

    def scaled(seed):
        pipeline = make_pipeline(StandardScaler(), raw(seed))
        if kind == "MLPClassifier":
            return pipeline
        return TransformedTargetRegressor(pipeline, transformer=StandardScaler())

    return lambda seed: getattr(tn.estimators, kind)(random_state=seed), scaled, raw


def tables():
    """Those marked † were among the tables on which the defaults were chosen."""
    from sklearn import datasets as d

    rng = np.random.default_rng(7)
    diabetes = d.load_diabetes(return_X_y=True, scaled=False)
    cancer, wine = d.load_breast_cancer().data, d.load_wine().data
    area, year = rng.lognormal(4.5, 0.5, 800), rng.integers(1900, 2025, 800)
    district = rng.geometric(0.2, 800).clip(max=20) - 1
    price = 3e3 * area * np.exp(rng.normal(0, 0.3, 20)[district] + (year - 2000) / 300)
    houses = (
        np.column_stack([area, year, np.eye(20)[district]]),
        price * rng.lognormal(0, 0.15, 800),
    )
    x, y = d.make_hastie_10_2(3000, random_state=7)
    hastie = x * 10.0 ** np.arange(-5, 5), y.astype(int)
    classes = {"n_informative": 5, "flip_y": 0.1, "random_state": 7}
    return {
        "Diabetes, targets × 1,000 †": (diabetes[0], diabetes[1] * 1000),
        "Friedman 2 †": d.make_friedman2(500, noise=10, random_state=0),
        "Friedman 3, noisy": d.make_friedman3(300, noise=0.15, random_state=7),
        "Linear, noisy": d.make_sparse_uncorrelated(60, random_state=7),
        "Linear, three targets": d.make_regression(300, 20, n_targets=3, noise=80, random_state=7),
        "Made-up house prices": houses,
        "Wine's alcohol": (wine[:, 1:], wine[:, 0]),
        "Tumours' texture": (np.delete(cancer, [1, 11, 21], axis=1), cancer[:, 1]),
        "Wine's class †": d.load_wine(return_X_y=True),
        "Breast cancer †": d.load_breast_cancer(return_X_y=True),
        "Digits": d.load_digits(return_X_y=True),
        "Hastie 10.2, mixed units": hastie,
        "Circles": d.make_circles(100, noise=0.1, random_state=7),
        "Gaussian quantiles": d.make_gaussian_quantiles(
            n_samples=500, n_features=4, random_state=7
        ),
        "Wide, noisy": d.make_classification(120, 200, **classes),
        "One row in ten positive": d.make_classification(1000, 15, weights=[0.9], **classes),
    }
