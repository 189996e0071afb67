"""Each cause is told apart, each remedy cures its case, and healthy models are left in peace."""

import pickle
import threading
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine

import tinynet as tn
from tests.helpers import X, Y
from tinynet.estimators import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore:the loss grew", "ignore:no epoch beat")
BCE, MSE = tn.BCE(), tn.MSE()
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))]
every_seed = pytest.mark.parametrize("seed", SEEDS)
SLOW = "learning rate too low or too few epochs"
ONE_CLASS = "one class always predicted"
ADAM = partial(tn.Adam, lr=0.03)


def sgd(lr, **options):
    return partial(tn.SGD, lr=lr, **options)


def normal(seed, *shape):
    return np.random.default_rng([seed, 7]).normal(size=shape)


@dataclass
class Recipe:
    model: tn.Layer
    x: np.ndarray
    y: np.ndarray
    loss: tn.Loss = BCE
    optimizer: object = ADAM
    epochs: int = 150
    weights: np.ndarray | None = None

    def diagnose(self):
        options = {"loss": self.loss, "sample_weight": self.weights}
        optimizer = self.optimizer(self.model.parameters())
        given = self.model, self.x, self.y
        history = tn.fit(*given, optimizer=optimizer, epochs=self.epochs, **options)
        return tn.diagnose(*given, history=history, **options)


def names(diagnosis):
    return [problem.name for problem in diagnosis.problems]


def net(seed, sizes=(2, 8, 1), gain=1.0, **options):
    model = tn.mlp(sizes, **{"output": tn.Sigmoid, "rng": seed, **options})
    for parameter in model.parameters():
        parameter.value *= gain
    return model


def xor(seed, **options):
    return Recipe(net(seed, **options), X, Y)


def moons(seed, noise=0.1, **options):
    return Recipe(net(seed, **options), *tn.datasets.moons(120, noise=noise, rng=seed))


def rings(seed, **options):
    return Recipe(net(seed, **options), *tn.datasets.rings(120, rng=seed))


def curve(seed, target=lambda x: np.tanh(x[:, 0]), sizes=(2, 8, 1), **options):
    x = normal(seed, 120, 2)
    return Recipe(tn.mlp(sizes, rng=seed, **options), x, target(x), MSE)


def noisy(seed, noise=1.0, **options):
    return curve(seed, lambda x: x[:, 0] + noise * normal(seed + 100, len(x)), **options)


def rare(seed, apart, rows=400):
    y = (np.arange(rows) < rows // 20).astype(int)
    return Recipe(net(seed), normal(seed, rows, 2) + apart * y[:, None], y)


def balanced(y):
    return 1 / np.bincount(y)[y]


def with_first(recipe, *layers):
    return replace(recipe, model=tn.Sequential(*layers, *recipe.model))


def with_inside(recipe, layer):
    return replace(recipe, model=tn.Sequential(*recipe.model[:2], layer, *recipe.model[2:]))


def scaled(recipe):
    return replace(recipe, y=tn.Standardize.from_data(recipe.y)(recipe.y))


def standardized(recipe):
    return with_first(recipe, tn.Standardize.from_data(recipe.x))


def shifted(recipe, bias):
    recipe.model[0].bias.value += bias
    return recipe


class Flipped(tn.Tanh):
    def backward(self, grad, y):
        return -grad * (1 - y * y)


class Uphill(tn.MSE):
    def backward(self, p, t):
        return 2 * (t - p) / p.size


class Skewed(tn.Layer):
    """It does nothing in training, and multiplies by `gain` after."""

    def __init__(self, gain):
        self.gain = gain

    def forward(self, x):
        return x, None

    def backward(self, grad, _):
        return grad

    def predict(self, x):
        return self.gain * x


class Box(tn.Layer):
    def __init__(self, inner):
        self.inner, self.lock = inner, threading.Lock()  # so it cannot be copied

    def forward(self, x):
        return self.inner.forward(x)

    def backward(self, grad, cache):
        return self.inner.backward(grad, cache)


class Pinball(tn.Loss):
    def forward(self, p, t):
        return np.maximum(0.9 * (t - p), 0.1 * (p - t)).mean()

    def backward(self, p, t):
        return np.where(t > p, -0.9, 0.1) / p.size


class Poisson(tn.Loss):
    """Of log rates. It is negative, and not least at the target."""

    def forward(self, p, t):
        return (np.exp(p) - t * p).mean()

    def backward(self, p, t):
        return (np.exp(p) - t) / p.size


class Gaussian(tn.Loss):
    """Two outputs, a mean and a log variance, for one target."""

    def prepare_target(self, target, shape, dtype):
        return np.reshape(target, (-1, 1)).astype(dtype)

    def forward(self, p, t):
        return (p[:, 1:] + (p[:, :1] - t) ** 2 * np.exp(-p[:, 1:])).mean()

    def backward(self, p, t):
        error, precision = p[:, :1] - t, np.exp(-p[:, 1:])
        return np.hstack([2 * error * precision, 1 - error**2 * precision]) / len(p)


def constant(shape, rng):
    return np.full(shape, rng.uniform(0.3, 0.7))


def unit_normal(shape, rng):
    return rng.normal(size=shape)


def slowly(recipe, lr=0.5, epochs=0):
    return replace(recipe, optimizer=sgd(lr), epochs=epochs)


def deep(seed, **options):
    recipe = moons(seed, sizes=(2, *[16] * 8, 1), output=None, **options)
    return replace(recipe, loss=tn.BCE(from_logits=True), optimizer=partial(tn.Adam, lr=0.003))


def far_inputs(seed):
    recipe = moons(seed)
    return replace(recipe, x=recipe.x * [1, 500] + [0, 2000])


def far_targets(seed):
    return slowly(curve(seed, lambda x: -3100 + 4 * x[:, 0]), 0.01, 400)


def uneven_targets(seed):
    return curve(seed, lambda x: x * [5, 0.001], sizes=(2, 8, 2))


def tiny_targets(seed):
    return curve(seed, lambda x: 1e-4 * x[:, 0])


def stale(seed):
    x = normal(seed, 60, 3)
    model = tn.Sequential(tn.BatchNorm(3), tn.Dense(3, 1, rng=seed))
    return Recipe(model, x + 1000, x[:, 0], MSE, sgd(0.2), 20)


def decayed(recipe, decay):
    return replace(recipe, optimizer=sgd(0.3, weight_decay=decay), epochs=400)


def in_branches(recipe):
    return replace(recipe, model=tn.Sequential(tn.Concat(recipe.model[:2]), *recipe.model[2:]))


# The cause, a recipe that has it, and the same recipe with the remedy applied.
SICK = [
    ("no hidden non-linearity", partial(xor, activation=None), xor),
    ("no hidden non-linearity", partial(rings, activation=None), rings),
    (
        "identical hidden units",
        lambda s: slowly(xor(s, init=constant), 0.5, 300),
        lambda s: slowly(xor(s), 0.5, 600),
    ),
    (
        "dead ReLUs",
        lambda s: shifted(moons(s, activation=tn.ReLU), -9),
        lambda s: moons(s, activation=tn.LeakyReLU),
    ),
    (
        "dead ReLUs",
        lambda s: in_branches(shifted(moons(s, activation=tn.ReLU), -9)),
        lambda s: in_branches(moons(s, activation=tn.ReLU)),
    ),
    ("saturated units", lambda s: slowly(rings(s, gain=40)), rings),
    ("vanishing gradients", lambda s: slowly(deep(s, activation=tn.Sigmoid), 0.1, 20), deep),
    (
        "exploding gradients",
        lambda s: slowly(deep(s, activation=tn.ReLU, init=unit_normal)),
        partial(deep, activation=tn.ReLU),
    ),
    ("unscaled inputs", lambda s: slowly(far_inputs(s)), lambda s: standardized(far_inputs(s))),
    (SLOW, lambda s: slowly(xor(s), 1e-3, 200), lambda s: slowly(xor(s), 0.5, 600)),
    (SLOW, lambda s: slowly(rings(s), 0.1, 3), rings),
    (
        "learning rate too high",
        lambda s: slowly(curve(s, sizes=(2, 1)), 1.5, 12),
        lambda s: slowly(curve(s, sizes=(2, 1)), 0.15, 12),
    ),
    ("weights near zero", lambda s: decayed(rings(s), 1), lambda s: decayed(rings(s), 0.001)),
    (
        "flat spot or local minimum",
        lambda s: replace(decayed(rings(s, activation=tn.ReLU), 0.08), epochs=1000),
        lambda s: decayed(rings(s, activation=tn.ReLU), 0.008),
    ),
    ("unscaled targets", far_targets, lambda s: scaled(far_targets(s))),
    ("unscaled targets", uneven_targets, lambda s: scaled(uneven_targets(s))),
    ("unscaled targets", tiny_targets, lambda s: scaled(tiny_targets(s))),
    ("targets out of reach", partial(curve, output=tn.Sigmoid), curve),
    ("targets out of reach", partial(curve, output=tn.ReLU), curve),
    ("wrong backward", partial(xor, activation=Flipped), xor),
    ("wrong backward", lambda s: replace(curve(s), loss=Uphill(), epochs=5), curve),
    ("stale running statistics", stale, lambda s: standardized(stale(s))),
    ("stale running statistics", stale, lambda s: replace(stale(s), epochs=200)),
    (
        "predict differs from forward",
        lambda s: with_first(curve(s), Skewed(0.1)),
        lambda s: with_first(curve(s), Skewed(1)),
    ),
]


@every_seed
@pytest.mark.parametrize(("name", "sick", "cured"), SICK, ids=[case[0] for case in SICK])
def test_each_cause_is_told_apart_and_its_remedy_cures_it(name, sick, cured, seed):
    diagnosis = sick(seed).diagnose()
    assert names(diagnosis) in ([name], [name, ONE_CLASS]) and not diagnosis, diagnosis
    assert "Evidence" in str(diagnosis) and "Remedy" in str(diagnosis)
    after = cured(seed).diagnose()
    assert after and after.loss < 0.6 * after.chance, after


class Clipped(tn.Loss):
    def forward(self, p, t):
        p = p.clip(1e-7, 1 - 1e-7)
        return -(t * np.log(p) + (1 - t) * np.log(1 - p)).mean()

    def backward(self, p, t):
        p = p.clip(1e-7, 1 - 1e-7)
        return (p - t) / (p * (1 - p)) / p.size


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("loss", [BCE, Clipped()])
def test_a_learning_rate_that_is_too_high_is_named_from_the_history_alone(loss, seed):
    def boxed():
        recipe = rings(seed, activation=tn.LeakyReLU)
        return replace(recipe, model=Box(recipe.model), loss=loss)

    recipe = slowly(boxed(), 20, 30)
    assert names(recipe.diagnose())[0] == "learning rate too high"
    without = tn.diagnose(recipe.model, recipe.x, recipe.y, loss=loss)
    assert names(without)[0] == "has not learned" and "history=" in str(without)
    assert slowly(boxed(), 2, 300).diagnose()


@pytest.mark.parametrize("classes", [60, 400])
def test_many_rare_classes_are_no_constant(classes):
    y = np.arange(600) % classes
    model = net(0, (8, classes), output=tn.Softmax)
    recipe = Recipe(model, normal(0, classes, 8)[y], y, tn.CrossEntropy())
    assert not slowly(recipe, 1e-3, 1).diagnose()
    assert replace(recipe, optimizer=partial(tn.Adam, lr=0.2), epochs=60).diagnose()


@every_seed
def test_one_class_is_named_and_weights_cure_it(seed):
    recipe = slowly(rare(seed, 1.5), 0.3, 3)
    recipe.model[0].weight.value *= 0.1
    recipe.model[2].bias.value -= 3
    assert names(recipe.diagnose())[-1] == ONE_CLASS
    assert replace(recipe, weights=balanced(recipe.y), epochs=150).diagnose()
    assert recipe.model(recipe.x[recipe.y == 1]).round().mean() > 0.6


@pytest.mark.parametrize(
    ("loss", "outputs"), [(tn.BCE(from_logits=True), 1), (tn.CrossEntropy(from_logits=True), 2)]
)
def test_one_class_is_mentioned_even_of_the_best_possible_model(loss, outputs):
    recipe = replace(rare(0, 0.2, 2000), model=tn.Dense(2, outputs, rng=0), loss=loss)
    diagnosis = replace(recipe, optimizer=tn.LBFGS).diagnose()
    assert names(diagnosis)[-1] == ONE_CLASS and "class 0, which 95.0%" in str(diagnosis)


def counts(seed):
    recipe = curve(seed, lambda x: np.random.default_rng(seed).poisson(np.exp(2 + x[:, 0] / 2)))
    return replace(recipe, loss=Poisson())


def three_classes(seed):
    y = np.arange(150) % 3
    model = net(seed, (2, 8, 3), output=tn.Softmax)
    return Recipe(model, normal(seed, 150, 2) + y[:, None], y, tn.CrossEntropy())


HEALTHY = {
    "linear": lambda s: Recipe(net(s, (2, 1)), *tn.datasets.gate("and"), epochs=500),
    "linear on a curve": lambda s: moons(s, 0.4, sizes=(2, 1)),
    "noisy labels": lambda s: moons(s, 0.6, activation=tn.Sigmoid),
    "dropout": lambda s: with_inside(moons(s, 0.4), tn.Dropout(0.5, rng=s)),
    "weight decay": lambda s: decayed(noisy(s), 0.1),
    "float32": partial(noisy, dtype=np.float32),
    "L-BFGS": lambda s: replace(noisy(s), optimizer=tn.LBFGS, epochs=20),
    "overlapping classes": three_classes,
    "a user's container": lambda s: replace(noisy(s), model=Box(noisy(s).model)),
    "a quantile": lambda s: replace(noisy(s, 0.7), loss=Pinball()),
    "log rates": counts,
    "a mean and a variance": lambda s: replace(noisy(s, sizes=(2, 8, 2)), loss=Gaussian()),
}


@every_seed
@pytest.mark.parametrize("make", HEALTHY.values(), ids=HEALTHY)
def test_a_healthy_model_is_cleared_once_it_is_trained(make, seed):
    recipe = make(seed)
    for parameter in recipe.model.parameters():
        parameter.value *= 0.3  # with two inputs, full-size random weights can be right by luck
    assert not replace(recipe, epochs=0).diagnose()
    diagnosis = make(seed).diagnose()
    assert diagnosis and "has learned" in str(diagnosis), diagnosis


@every_seed
def test_an_early_stopped_model_is_cleared_with_its_scalers_around_it(seed):
    recipe = noisy(seed, 0.7)
    x, y = 50 * recipe.x + 1000, 1e5 * recipe.y + 3e5
    scale = tn.Standardize.from_data(y)
    model = tn.Sequential(tn.Standardize.from_data(x), *recipe.model)
    options = {"validation": (x[80:], scale(y[80:])), "patience": 30, "epochs": 300}
    tn.fit(model, x[:80], scale(y[:80]), loss=MSE, optimizer=ADAM(model.parameters()), **options)
    assert tn.diagnose(tn.Sequential(model, scale.inverse()), x[:80], y[:80], loss=MSE)


def test_the_exact_least_squares_line_is_cleared_and_the_baselines_are_right():
    x = normal(0, 1000, 5)
    y = x.sum(axis=1) + 2 * normal(1, 1000)
    model = tn.Dense(5, 1)
    model.weight.value = np.linalg.lstsq(x, y[:, None])[0]  # and the bias stays at exactly 0
    diagnosis = tn.diagnose(model, x, y, loss=MSE)
    assert diagnosis and diagnosis.chance == pytest.approx(y.var())
    assert diagnosis.baselines["a linear model"] == pytest.approx(diagnosis.loss, rel=0.03)
    quantile = np.full(1000, np.quantile(y, 0.9))
    chance = tn.diagnose(model, x, y, loss=Pinball()).chance
    assert chance == pytest.approx(Pinball()(quantile, y), rel=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("kind", "load", "loss"),
    [
        (MLPRegressor, partial(load_diabetes, scaled=False), MSE),
        (MLPClassifier, load_wine, tn.CrossEntropy()),
    ],
)
def test_an_estimators_network_is_not_blamed_for_taking_raw_data(kind, load, loss):
    x, y = load(return_X_y=True)
    for options, expected in [({}, []), ({"max_iter": 1}, ["has not learned"])]:
        model = kind((16,), random_state=0, **options).fit(x, y).model_
        assert names(tn.diagnose(model, x, y, loss=loss))[:1] == expected


@pytest.mark.parametrize("copies", [1, 25])
def test_stuck_networks_are_told_from_solved_ones(copies):
    x, y = tn.datasets.gate("xor", copies=copies, noise=0.02, rng=0)
    models = [net(seed, (2, 2, 1)) for seed in range(12)]
    histories = tn.fit_many(models, x, y, loss=BCE, optimizer=sgd(1), epochs=2000)
    stuck = [history.loss[-1] > 0.3 for history in histories]
    found = [names(tn.diagnose(m, x, y, loss=BCE, history=h)) for m, h in zip(models, histories)]
    assert found == [["flat spot or local minimum"] * is_stuck for is_stuck in stuck]
    assert 1 < sum(stuck) < 11


def test_every_output_must_have_learned():
    recipe = curve(0, lambda x: x[:, [0, 1] * 4] * ([0] + [1] * 7), sizes=(2, 16, 8))
    recipe.y = pd.DataFrame(recipe.y, columns=list("abcdefgé"))
    assert recipe.diagnose(), "though its first target never varies"
    recipe.model[-1].weight.value[:, 7] = 0
    diagnosis = replace(recipe, epochs=0).diagnose()
    assert "target 'é'" in diagnosis.problems[0].evidence and str(diagnosis).isascii()


@every_seed
def test_noise_gets_no_cause_and_is_not_cleared_when_part_of_it_is_memorised(seed):
    recipe = curve(seed, lambda x: normal(seed + 100, len(x)))
    assert names(replace(recipe, epochs=0).diagnose()) == ["has not learned"]
    assert names(replace(recipe, epochs=300).diagnose()) == ["unclear"]


@pytest.mark.parametrize(("sign", "expected"), [(-1, []), (1, ["wrong backward"])])
def test_a_users_loss_prepares_its_targets_only_once(sign, expected):
    class OfIndices(tn.Loss):
        def prepare_target(self, target, shape, dtype):
            return np.eye(shape[1])[target]

        def forward(self, p, t):
            return -(t * np.log(p)).sum(axis=1).mean()

        def backward(self, p, t):
            return sign * t / p / len(p)

    recipe = three_classes(0)
    assert recipe.diagnose()
    assert names(tn.diagnose(recipe.model, recipe.x, recipe.y, loss=OfIndices())) == expected


def test_a_target_that_never_varies_is_named():
    assert names(curve(0, lambda x: np.full(len(x), 0.3)).diagnose()) == ["constant target"]


def test_a_list_of_losses_is_no_history():
    with pytest.raises(TypeError, match="history must be"):
        tn.diagnose(net(0), X, Y, loss=BCE, history=[0.7, 0.6])


class Root(tn.Layer):
    def forward(self, x):
        return np.sqrt(x), None


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("array", ["weight", "bias", "running_mean", "running_var"])
def test_numbers_that_are_not_finite_are_named(array, value):
    model = tn.Sequential(tn.Dense(2, 2, rng=0), tn.BatchNorm(2), net(0))
    held = getattr(model[1], array)
    getattr(held, "value", held)[0] = value
    (problem,) = tn.diagnose(model, X, Y, loss=BCE).problems
    assert f"{array} of BatchNorm at position 1" in problem.evidence


@pytest.mark.parametrize("after", [[], [tn.Dense(1, 1, rng=0)]])
@pytest.mark.parametrize("x", [[-1, 1, 1], [1, 1, -1]])
def test_a_layer_that_makes_nan_is_named(x, after):
    model = tn.Sequential(tn.Dense(1, 1, init=constant), Root(), *after)
    (problem,) = tn.diagnose(model, x, [0, 1, 2], loss=MSE).problems
    assert problem.name == "NaN or inf" and "Root at position 1" in problem.evidence


def test_a_model_that_cannot_predict_is_not_cleared():
    model = Box(tn.Sequential(tn.Dropout(0.1), net(0)))
    assert names(tn.diagnose(model, X, Y, loss=BCE)) == ["cannot predict"]


def test_a_wrong_backward_is_located_even_in_a_built_in(monkeypatch):
    monkeypatch.setattr(tn.Tanh, "backward", Flipped.backward)
    assert "Tanh at position 1" in slowly(xor(0)).diagnose().problems[0].evidence


def test_a_users_model_and_its_generators_are_left_unchanged():
    recipe = with_first(noisy(0), Skewed(1), tn.BatchNorm(2), tn.Dropout(0.1, rng=0))
    before = pickle.dumps(recipe.model)
    assert not tn.diagnose(recipe.model, recipe.x, -recipe.y, loss=MSE)
    assert pickle.dumps(recipe.model) == before


def test_the_work_is_bounded_on_a_large_model_and_data_set():
    rows = []

    class Counted(tn.Tanh):
        def forward(self, x, note=rows.append):
            note(len(x))
            return super().forward(x)

    model = tn.Sequential(tn.Dense(100, 500, rng=0), tn.ReLU(), tn.Dense(500, 1, rng=0), Counted())
    x = normal(0, 50_000, 100)
    assert names(tn.diagnose(model, x, np.tanh(x[:, 0]), loss=MSE)) == ["has not learned"]
    assert sum(rows) < len(x)
