import copy
import pickle
import re
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

import tinynet as tn
from tests.helpers import X, Y
from tests.specimens import normal
from tinynet.estimators import MLPClassifier, MLPRegressor
from tinynet.estimators.network import Poisson
from tinynet.estimators.solvers import Stochastic

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DATA = scale(normal(50, 3))
SIGNAL = scale(DATA @ normal(3, 2, seed=1) + normal(50, 2, seed=2))
TASKS = {
    "two classes": ("MLPClassifier", SIGNAL[:, 0] > 0, {}),
    "three classes": ("MLPClassifier", np.digitize(SIGNAL[:, 0], [-0.5, 0.5]), {}),
    "two labels": ("MLPClassifier", (SIGNAL > 0).astype(int), {}),
    "a quantity": ("MLPRegressor", SIGNAL[:, 0], {}),
    "two quantities": ("MLPRegressor", SIGNAL, {}),
    "counts": ("MLPRegressor", np.exp(SIGNAL[:, 0]).round() / 2, {"loss": "poisson"}),
}
every_solver = pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs", "lm"])
every_task = pytest.mark.parametrize("task", TASKS)


def make(task, module=tn.estimators, **options):
    name, y, own = TASKS[task]
    if not own.keys() <= getattr(module, name)().get_params().keys():
        pytest.skip("this scikit-learn has no Poisson loss")
    return getattr(module, name)(hidden_layer_sizes=5, random_state=0, **own, **options), y


def outputs(estimator, x):
    return getattr(estimator, "predict_proba", estimator.predict)(x)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.slow
def test_xor_on_99_seeds_in_100():
    fits = (MLPClassifier((8,), "tanh", random_state=seed).fit(X, Y) for seed in range(100))
    assert sum(fit.score(X, Y) == 1 for fit in fits) >= 99


@pytest.mark.slow
@pytest.mark.parametrize("load", [datasets.load_digits, datasets.load_breast_cancer])
def test_as_accurate_on_raw_data_as_scikit_learns_is_on_scaled(load):
    def score(model, seed):
        x, x_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=seed)
        return model.fit(x, y).score(x_test, y_test)

    ours, theirs = [], []
    for seed in range(5):
        rival = make_pipeline(StandardScaler(), neural_network.MLPClassifier(random_state=seed))
        ours.append(score(MLPClassifier(random_state=seed), seed))
        theirs.append(score(rival, seed))
    assert np.mean(ours) >= np.mean(theirs) - 0.005  # about one standard error of the difference


@pytest.mark.slow
def test_scikit_learns_own_test_file(tmp_path):
    """Those that fail are listed in docs/estimators.md."""
    (tmp_path / "swap.py").write_text(
        "import sklearn.neural_network as theirs, tinynet.estimators as ours, numpy\n"
        "theirs.MLPClassifier, theirs.MLPRegressor = ours.MLPClassifier, ours.MLPRegressor\n"
        "def pytest_runtest_call(): numpy.random.seed(0)"
    )
    command = [
        "-m",
        "pytest",
        "-p",
        "swap",
        "--tb=no",
        "--pyargs",
        "sklearn.neural_network.tests.test_mlp",
    ]
    printed = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True
    )
    private = "fit gradient learning_rate_warmstart adaptive_learning_rate n_iter_no_change"
    others = "n_iter_no_change_inf nonfinite_params warm_start early_stopping_stratified"
    expected = {*private.split(), *others.split(), "minimum_input_sample_size"}
    assert set(re.findall(r"FAILED \S*::test_(\w+)", printed.stdout)) <= expected
    assert int(re.search(r"(\d+) passed", printed.stdout)[1]) >= 46


@every_task
@pytest.mark.parametrize(
    "options",
    [
        {"epsilon": 0.01, "beta_1": 0.5, "activation": "logistic"},
        {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.2},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.03, "n_iter_no_change": 2},
        {"solver": "sgd", "nesterovs_momentum": False, "tol": 0.003, "activation": "tanh"},
    ],
)
def test_on_scaled_data_every_step_is_scikit_learns(task, options):
    same = {"alpha": 0.5, "batch_size": 16, "learning_rate_init": 0.02, "shuffle": False}
    ours, theirs = (
        make(task, module, max_iter=40, **same, **options)[0].fit(DATA, TASKS[task][1])
        for module in (tn.estimators, neural_network)
    )
    for name in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_"):
        assert getattr(ours, name) == getattr(theirs, name)
    for a, b in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_):
        assert_allclose(a, b, atol=1e-9)
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:scipy.optimize:DeprecationWarning")  # from scikit-learn 1.6
@pytest.mark.parametrize(
    ("task", "solver"), [*((task, "lbfgs") for task in TASKS), ("a quantity", "lm")]
)
def test_full_batch_solvers_find_scikit_learns_minimum(task, solver):
    options = {"alpha": 3, "tol": 1e-9, "max_iter": 3000, "activation": "identity"}
    ours, y = make(task, solver=solver, **options)
    # Its lbfgs is given a loss and a gradient that disagree for several quantities.
    peer = {"solver": "lbfgs"}
    if task == "two quantities":
        peer = {"solver": "sgd", "learning_rate_init": 0.05, "n_iter_no_change": 3000}
    theirs = make(task, neural_network, **peer, **options)[0].fit(DATA, y)
    assert_allclose(outputs(ours.fit(DATA, y), DATA), outputs(theirs, DATA), atol=2e-3)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-4) or task == "two quantities"


@every_task
@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_units_change_nothing_and_coefs_are_in_the_users(task, solver):
    raw = DATA * [1e-6, 1e3, 50] + [0, 1.7e9, -300]
    options = {"solver": solver, "max_iter": 10, "tol": 0, "activation": "tanh"}
    (plain, y), (scaled, _) = make(task, **options), make(task, **options)
    factor = 1e5 if "quantit" in task else 1
    plain.fit(DATA, y), scaled.fit(raw, y * factor)
    assert_allclose(outputs(scaled, raw) / factor, outputs(plain, DATA), atol=1e-6)
    assert scaled.loss_ == pytest.approx(plain.loss_ * factor**2)
    (w1, w2), (b1, b2) = scaled.coefs_, scaled.intercepts_
    assert_allclose(np.tanh(raw @ w1 + b1) @ w2 + b2, scaled.model_[:3](raw))


@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_the_defaults_fit_targets_of_any_size(size, loss):
    x = np.random.default_rng(0).uniform(size=(600, 3))
    y = size * (3 + 5 * x[:, 0] - 2 * x[:, 1])
    assert MLPRegressor(loss=loss, random_state=0).fit(x, y).score(x, y) > 0.99


@every_solver
@pytest.mark.parametrize("copies", [1, 3])
def test_a_small_noisy_table_is_not_overfitted_even_if_its_rows_are_repeated(solver, copies):
    x, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    rows = np.repeat(np.arange(300), copies)
    fitted = MLPRegressor(16 if solver == "lm" else 100, solver=solver, random_state=0)
    assert fitted.fit(x[rows], y[rows] * 1000).score(x[300:], y[300:] * 1000) > 0.42


def test_a_table_of_categories_is_not_taken_for_copies():
    rng = np.random.default_rng(0)
    category, chance = rng.integers(30, size=900), np.tile([0.15, 0.85], 15)
    fitted = MLPClassifier(random_state=0).fit(
        np.eye(30)[category], rng.random(900) < chance[category]
    )
    assert abs(fitted.predict_proba(np.eye(30))[:, 1] - chance).mean() < 0.1


def test_a_lookup_table_with_many_copies_is_learned_whole():
    x, y = np.tile(np.eye(30), (12, 1)), np.tile(normal(30, 1)[:, 0], 12)
    assert MLPRegressor(random_state=0).fit(x, y).score(x, y) > 0.99


def test_rare_large_targets_are_signal():
    x = np.random.default_rng(0).uniform(size=(1500, 3))
    claims = 1e4 * np.maximum(x[:, 0] * x[:, 1] - 0.6, 0)  # nine in ten are 0
    fitted = MLPRegressor(random_state=0).fit(x[:600], claims[:600])
    assert fitted.score(x[600:], claims[600:]) > 0.95


@pytest.mark.parametrize("options", [{}, {"max_iter": 150}])
def test_lm_fits_clean_data_to_five_digits(options):
    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y = x[:, 0] * np.sin(x[:, 1])
    fitted = MLPRegressor((8, 8), "tanh", solver="lm", random_state=0, **options)
    assert np.median(abs(fitted.fit(x[:200], y[:200]).predict(x[200:]) - y[200:])) < 1e-5


@every_solver
@pytest.mark.filterwarnings("error")
def test_xor_is_too_small_to_split_and_is_learned(solver):
    fitted = MLPRegressor(16, solver=solver, random_state=0).fit(X, np.ravel(Y))
    assert fitted.score(X, Y) > 0.95


def test_a_truth_table_is_learned_whole():
    x = np.array(list(np.ndindex(2, 2, 2, 2, 2)))
    y = x.sum(axis=1) % 2
    assert MLPClassifier(random_state=0).fit(x, y).score(x, y) == 1


@pytest.mark.parametrize(
    ("estimator", "x", "y"),
    [
        (MLPClassifier(4, "identity"), X, np.ravel(Y)),  # XOR, with no bend
        (MLPRegressor(), normal(1000, 3), normal(1000, 1, seed=1)[:, 0]),  # noise
    ],
)
def test_a_default_fit_that_is_no_better_than_a_constant_warns(estimator, x, y):
    with pytest.warns(ConvergenceWarning, match="no better than a constant"):
        estimator.set_params(random_state=0).fit(x, y)


def test_each_column_is_scaled_alone_however_small_beside_the_others():
    x = (scale(normal(200, 2)) * [1e6, 1e-4]).astype(np.float32)
    assert MLPRegressor(random_state=0).fit(x, x[:, 1]).score(x, x[:, 1]) > 0.95


def test_a_column_that_was_constant_has_no_effect():
    x = np.column_stack([DATA, np.full(50, 14.62)])
    fitted = MLPRegressor(max_iter=20, random_state=0).fit(x, SIGNAL)
    # The mean's rounding error is all that the column's weights have had to learn from.
    assert_allclose(fitted.predict(x * [1, 1, 1, 1000]), fitted.predict(x), atol=1e-7)


def test_early_stopping_copes_with_a_class_of_one_row():
    y = np.repeat([10, 20, 30, 40], [80, 70, 50, 1])
    x = normal(len(y), 2) + y[:, None] / 2 - 10
    fitted = MLPClassifier(early_stopping=True, tol=0, random_state=0).fit(x, y)
    assert fitted.score(x, y) > 0.98 and fitted.predict(x[-1:]) == 40
    assert len(fitted.validation_scores_) == fitted.n_iter_ and fitted.best_loss_ is None


@pytest.mark.slow
@pytest.mark.parametrize("early_stopping", [False, True])
def test_held_out_rows_keep_their_weights(early_stopping):
    y = (np.arange(3000) < 90).astype(int)
    x, rare = normal(3000, 4) + 0.7 * y[:, None], normal(2000, 4, seed=1) + 0.7
    for seed in range(12):
        model = MLPClassifier((8,), early_stopping=early_stopping, random_state=seed)
        assert model.fit(x, y, sample_weight=np.where(y, 97, 3) / 6).predict(rare).mean() > 0.55


def test_the_default_rule_chooses_the_same_epochs_for_sparse_as_for_dense():
    x, y = np.tile(DATA.clip(0), (2, 1)), np.tile(SIGNAL[:, 0], 2)
    a, b = (MLPRegressor(20, random_state=0).fit(given, y) for given in (x, sparse.csr_matrix(x)))
    assert a.n_iter_ == b.n_iter_
    assert_allclose(a.predict(x), b.predict(x), atol=1e-8)


@every_task
def test_the_validation_score_is_the_estimators_own(task):
    estimator, y = make(task, early_stopping=True, max_iter=1)
    x, y, weights = DATA[:8], y[:8], np.arange(1, 9)  # so few rows are all scored
    estimator.fit(x, y, weights)
    assert estimator.validation_scores_ == [pytest.approx(estimator.score(x, y, weights))]


@every_task
def test_partial_fits_add_up_to_a_fit_across_a_pickle(task):
    (whole, y), (parts, _) = (make(task, max_iter=6, batch_size=16) for _ in range(2))
    x = DATA * 100 + 500
    first = {"classes": np.unique(y)} if isinstance(parts, MLPClassifier) else {}
    for _ in range(6):
        parts = pickle.loads(pickle.dumps(parts.partial_fit(x, y, **first)))
    assert_allclose(outputs(parts, x), outputs(whole.fit(x, y), x), atol=1e-9)
    assert parts.t_ == 300 and len(parts.loss_curve_) == 6


@pytest.mark.parametrize("batch", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 50))])
def test_a_stream_of_raw_rows_finds_its_scale(batch):
    z = normal(batch * 600, 3)
    x, y = z * [1e-4, 1e4, 1] + [0, 1e6, 0], 1e-5 * z.sum(axis=1)
    estimator = MLPRegressor(random_state=0)
    for rows in np.arange(len(x)).reshape(-1, batch):
        estimator.partial_fit(x[rows], y[rows])
    assert estimator.score(x, y) > 0.95


def test_a_stream_whose_column_keeps_growing():
    x = np.column_stack([np.arange(6000), normal(6000, 2)])
    y = x[:, 1] + x[:, 2]
    estimator = MLPRegressor(random_state=0)
    for rows in np.arange(len(x)).reshape(-1, 50):
        estimator.partial_fit(x[rows], y[rows])
    assert estimator.score(x, y) > 0.8


def test_xor_a_row_at_a_time():
    estimator = MLPClassifier(learning_rate_init=0.01, random_state=0)
    for row in np.arange(100) % 4:
        estimator.partial_fit([X[row]], [np.ravel(Y)[row]], classes=[0, 1])
    assert estimator.score(X, Y) == 1


@pytest.mark.parametrize("task", ["three classes", "two quantities", "counts"])
def test_revising_the_scale_changes_no_prediction(task):
    estimator, y = make(task, max_iter=5)
    before = outputs(estimator.fit(DATA, y), DATA)
    wider = y if task == "three classes" else y * 300 + 50
    estimator.set_params(learning_rate_init=1e-15).partial_fit(DATA * 9 + 4, wider)
    assert_allclose(outputs(estimator, DATA), before, atol=1e-9)


@pytest.mark.parametrize("solver", ["lbfgs", "lm"])
def test_warm_starts_of_a_full_batch_solver_add_up_to_one_fit(solver):
    whole, y = make("a quantity", solver=solver, activation="tanh", max_iter=12)
    parts, _ = make("a quantity", solver=solver, activation="tanh", max_iter=3, warm_start=True)
    for _ in range(4):
        parts = pickle.loads(pickle.dumps(parts.fit(DATA * 9, y)))
    assert_allclose(parts.predict(DATA), whole.fit(DATA * 9, y).predict(DATA), atol=1e-6)


@pytest.mark.slow
def test_one_wild_held_out_value_does_not_stop_training():
    x = normal(700, 3)
    y = 2 * x[:, 0] + x[:, 1]
    x[0, 0] = 999
    for seed in range(6):
        assert (
            MLPRegressor(standardize=False, random_state=seed).fit(x, y).score(x[1:], y[1:]) > 0.9
        )


def test_training_goes_on_from_assigned_weights_whatever_the_new_rows():
    source, estimator = (
        MLPRegressor(5, max_iter=9, random_state=s).fit(DATA, SIGNAL) for s in (0, 1)
    )
    estimator.coefs_ = copy.deepcopy(source.coefs_)
    for layer in (0, 1):
        estimator.intercepts_[layer] = source.intercepts_[layer].tolist()
    assert_array_equal(estimator.predict(DATA), source.predict(DATA))
    estimator.set_params(warm_start=True, learning_rate_init=1e-14)
    estimator.fit(DATA * 90 + 400, SIGNAL * 70)
    assert_allclose(estimator.predict(DATA), source.predict(DATA), atol=1e-8)
    with pytest.raises(ValueError, match="shapes"):
        estimator.coefs_ = source.coefs_[:1]


@every_task
@pytest.mark.filterwarnings("ignore:no epoch beat")
@pytest.mark.parametrize(
    "options", [{"batch_size": 16, "early_stopping": True}, {"solver": "lbfgs"}]
)
def test_sparse_gives_what_dense_does(task, options):
    x = np.column_stack([DATA.clip(1) - 1, DATA[:, 0] * 10 + 100, np.zeros(50)])
    (a, y), (b, _) = (make(task, max_iter=8, **options) for _ in range(2))
    weights = np.arange(50) % 3
    a.fit(x, y, weights), b.fit(sparse.coo_array(x), y, weights)
    assert_allclose(outputs(b, sparse.csc_matrix(x)), outputs(a, x), atol=1e-8)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_sparse_is_never_made_dense(solver):
    y = np.arange(20_000) % 2
    columns = 2 * (np.arange(20_000) % 5000) + y
    x = sparse.csr_array((np.ones(20_000, np.float32), (np.arange(20_000), columns)))
    tracemalloc.start()
    score = MLPClassifier(4, solver=solver, max_iter=20, random_state=0).fit(x, y).score(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.95 and peak < 40e6  # dense, it is 800 MB


@pytest.mark.filterwarnings("error")
def test_only_a_limit_that_was_set_warns():
    MLPRegressor(5, solver="lbfgs", tol=0).fit(DATA, SIGNAL)
    MLPRegressor(5, max_iter=500, tol=0.1).fit(DATA, SIGNAL)
    for options in ({"max_iter": 3}, {"max_fun": 3, "solver": "lbfgs"}):
        with pytest.warns(ConvergenceWarning, match=f"{next(iter(options))}=3") as caught:
            MLPRegressor(5, **options).fit(DATA, SIGNAL)
        assert caught[0].filename == __file__


def test_ctrl_c_leaves_the_training_so_far_and_divergence_none_of_it(monkeypatch):
    wild = MLPRegressor(solver="sgd", learning_rate_init=50, activation="identity")
    with pytest.raises(FloatingPointError, match="learning_rate_init"):
        wild.fit(DATA, SIGNAL)
    with pytest.raises(NotFittedError):
        wild.predict(DATA)
    before = wild.set_params(learning_rate_init=0.01, max_iter=5).fit(DATA, SIGNAL).predict(DATA)
    with pytest.raises(ValueError, match="diverged"):
        wild.set_params(learning_rate_init=50, max_iter=50, warm_start=True).fit(DATA, SIGNAL)
    assert_array_equal(wild.predict(DATA), before)
    assert len(wild.loss_curve_) == 5

    expected = MLPRegressor(max_iter=5, random_state=0).fit(DATA * 9, SIGNAL).predict(DATA)
    step, calls = Stochastic.step, iter(range(99))

    def interrupted(optimizer):
        if next(calls) == 5:
            raise KeyboardInterrupt
        step(optimizer)

    monkeypatch.setattr(Stochastic, "step", interrupted)
    estimator = MLPRegressor(max_iter=50, random_state=0)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(DATA * 9, SIGNAL)
    assert_array_equal(estimator.predict(DATA), expected)


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_refused_fit_keeps_the_fitted_model(warm_start):
    x, labels = pd.DataFrame(DATA, columns=list("abc")), np.where(SIGNAL[:, 0] > 0, "yes", "no")
    fitted = MLPClassifier(5, max_iter=5, warm_start=warm_start).fit(x, labels)
    before = fitted.predict(x)
    for refused in [(x * np.nan, labels), (DATA[:, :2] * 1e200, np.arange(50) % 3), (x, SIGNAL)]:
        with pytest.raises(ValueError), warnings.catch_warnings(action="ignore"):
            fitted.fit(*refused)
        assert_array_equal(fitted.predict(x), before)
        assert fitted.n_features_in_ == 3 and fitted.feature_names_in_.tolist() == list("abc")


@every_task
def test_a_saved_network_loads_alone(task, tmp_path):
    estimator, y = make(task, max_iter=2)
    tn.save(estimator.fit(DATA, y).model_, tmp_path / "model.npz")
    loaded = tn.load(tmp_path / "model.npz")
    assert_array_equal(loaded(DATA)[:, -1], outputs(estimator, DATA).reshape(50, -1)[:, -1])
    assert loaded.metadata.get("classes", []) == list(getattr(estimator, "classes_", []))


def test_several_columns_of_labels_must_hold_0_and_1():
    with pytest.raises(ValueError, match="only 0 and 1"):
        MLPClassifier().fit(DATA, 1 + (SIGNAL > 0))


def test_tables_are_matched_by_name_when_training_goes_on():
    x, y = pd.DataFrame(DATA, columns=list("abc")), pd.DataFrame(SIGNAL, columns=list("uv"))
    a, b = (MLPRegressor(random_state=0).partial_fit(x, y) for _ in range(2))
    a.partial_fit(x, y), b.partial_fit(pl.from_pandas(x[list("cab")]), y[list("vu")])
    assert_allclose(a.predict(x), b.predict(x))
    with pytest.raises(ValueError, match="same index labels"):
        a.partial_fit(x, y[::-1])


@pytest.mark.parametrize(
    ("options", "x", "message"),
    [
        ({"hidden_layer_sizes": (3, 0)}, DATA, "hidden_layer_sizes"),
        ({"solver": "newton"}, DATA, "solver"),
        ({"loss": "poisson"}, DATA, "below 0"),
        ({"solver": "lm"}, sparse.csr_array(DATA), "dense"),
        ({"solver": "lm", "hidden_layer_sizes": 2000}, DATA, "5,000"),
        ({}, DATA * 1e200, "too large"),
        ({}, pd.DataFrame({"age": DATA[:, 0], "city": ["Oslo", "Rome"] * 25}), "'city'.*one-hot"),
    ],
)
def test_refusals(options, x, message):
    with pytest.raises(ValueError, match=message):
        MLPRegressor(**options).fit(x, SIGNAL)


def test_the_gradients_of_the_poisson_ending():
    assert tn.gradcheck(tn.Exp(), DATA) and tn.gradcheck(Poisson(), DATA, np.abs(DATA).round())


@pytest.mark.slow
def test_text_labels_and_named_columns_in_a_parallel_search():
    x, y = tn.datasets.moons(120, rng=0)
    table, labels = pd.DataFrame(x, columns=["a", "b"]), np.array(["down", "up"])[y]
    estimator = MLPClassifier(random_state=0)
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


def test_numbered_columns_and_dates():
    table = pd.DataFrame(X)
    fitted = MLPRegressor(max_iter=5).fit(table, Y)
    np.testing.assert_array_equal(fitted.predict(table[[1, 0]]), fitted.predict(X))
    with pytest.raises(ValueError, match="row 0, column 0"):
        fitted.fit(X.astype(int).astype("datetime64[s]"), Y)
    assert not hasattr(fitted, "feature_names_in_")
    years = pd.DataFrame(X, columns=["2023", "2024"])
    assert fitted.fit(years, Y).feature_names_in_.tolist() == ["2023", "2024"]
