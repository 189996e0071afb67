import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, neural_network
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import tinynet as tn
from tests.helpers import X, Y
from tinynet.estimators import MLPClassifier, MLPRegressor


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_xor_on_99_seeds_in_100():
    fits = (MLPClassifier((8,), "tanh", random_state=seed).fit(X, Y) for seed in range(100))
    assert sum(fit.score(X, Y) == 1 for fit in fits) >= 99


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("load", [datasets.load_digits, datasets.load_breast_cancer])
def test_as_accurate_as_scikit_learns(load):
    def score(kind, seed):
        x, x_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=seed)
        return kind(random_state=seed).fit(x, y).score(x_test, y_test)

    kinds = MLPClassifier, neural_network.MLPClassifier
    ours, theirs = (np.mean([score(kind, seed) for seed in range(5)]) for kind in kinds)
    assert ours >= theirs - 0.005  # about one standard error of the difference


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_alpha_means_what_it_does_in_scikit_learn(solver):
    x, y = datasets.make_regression(50, 3, n_targets=3, bias=5, random_state=0)
    options = {
        "alpha": 20,
        "solver": solver,
        "learning_rate_init": 0.05,
        "tol": 0,
        "max_iter": 2000,
    }
    options |= {"n_iter_no_change": 2000, "random_state": 0, "hidden_layer_sizes": ()}
    ours, theirs = (
        k(**options).fit(x, y / 50) for k in (MLPRegressor, neural_network.MLPRegressor)
    )
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=0.02)


def test_text_labels_and_named_columns_in_a_parallel_search():
    x, y = tn.datasets.moons(120, rng=0)
    table, labels = pd.DataFrame(x, columns=["a", "b"]), np.array(["down", "up"])[y]
    estimator = MLPClassifier(
        max_iter=300, learning_rate_init=0.01, early_stopping=True, random_state=0
    )
    grid = {"mlpclassifier__activation": ["identity", "relu"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=3, n_jobs=2)
    assert search.fit(table, labels).best_score_ > 0.9
    assert isinstance(search.best_estimator_[-1].model_, tn.Sequential)
    for given in (table, table.to_dict("list")):
        assert estimator.fit(given, labels).score(table[["b", "a"]], labels) > 0.9


@pytest.mark.parametrize(
    ("module", "package"), [("estimators", "scikit-learn"), ("interop", "torch")]
)
def test_a_missing_extra_says_what_to_install(module, package):
    code = f"import sys; sys.modules.update(torch=None, sklearn=None); import tinynet.{module}"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert errors.splitlines()[-1].endswith(f"pip install {package}")
    assert errors.count("Traceback") == 1


def test_numbered_columns_dates_and_a_failed_refit():
    table = pd.DataFrame(X)
    fitted = MLPRegressor(max_iter=5).fit(table, Y)
    np.testing.assert_array_equal(fitted.predict(table[[1, 0]]), fitted.predict(X))
    with pytest.raises(ValueError, match="row 0, column 0"):
        fitted.fit(X.astype(int).astype("datetime64[s]"), Y)
    assert not hasattr(fitted, "model_")
