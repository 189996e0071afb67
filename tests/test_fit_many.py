import copy

import numpy as np
import pytest

import tinynet as tn
from tests.helpers import X, Y, network, train, weights
from tests.specimens import Gain, normal
from tinynet.backprop.step import step
from tinynet.training import stacks


class Normalised(tn.Optimizer):
    """Couples the entries of a parameter, so it would be wrong on a stack."""

    def step(self):
        for p in self.parameters:
            p.value -= self.lr * p.grad / np.linalg.norm(p.grad)


@pytest.mark.parametrize(("models", "rows"), [(1, 5), (3, 40), (25, 4)])
@pytest.mark.parametrize(
    ("make", "loss", "optimizer"),
    [
        (network, tn.BCE(), lambda p: tn.SGD(p, 0.5, momentum=0.9, weight_decay=0.01)),
        (network, tn.MSE(), lambda p: tn.Adam(p[2:], 0.01)),
        (network, tn.BCE(), lambda p: Normalised(p, 0.1)),
        (network, tn.BCE(), lambda p: tn.SGD(p, 0.1 + (p[0].value[0, 0] > 0))),
        (
            lambda s: tn.mlp([2, 5, 3], activation=tn.ReLU, output=tn.Softmax, rng=s),
            tn.CrossEntropy(),
            tn.Adam,
        ),
        (
            lambda s: tn.Sequential(
                tn.LeakyReLU(),
                tn.mlp([2, 3], output=tn.Softmax, rng=s),
                tn.Dense(3, 1, bias=False, rng=s),
            ),
            tn.BCE(from_logits=True),
            lambda p: tn.SGD(p, 0.5),
        ),
        (
            lambda s: tn.Sequential(tn.BatchNorm(2), tn.Dropout(rng=s), network(s)),
            tn.BCE(),
            tn.Adam,
        ),
    ],
)
def test_each_model_ends_as_it_would_alone(make, loss, optimizer, models, rows):
    x, y = tn.datasets.moons(rows, rng=0)
    together = [make(seed) for seed in range(models)]
    apart = copy.deepcopy(together)
    histories = tn.fit_many(together, x, y, loss=loss, optimizer=optimizer, epochs=20)
    for model, history, twin in zip(together, histories, apart, strict=True):
        alone = train(twin, x, y, loss=loss, optimizer=optimizer(twin.parameters()), epochs=20)
        assert history.loss == pytest.approx(alone.loss, rel=1e-9)
        np.testing.assert_allclose(weights(model), weights(twin), atol=1e-9)


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize("front", [tn.Tanh(), tn.Dropout(0)])
def test_one_that_diverges_does_not_spoil_the_rest(count, front):
    models = [tn.Sequential(front, tn.mlp([2, 2, 1], activation=None, rng=s)) for s in range(count)]
    models[1][1][0].weight.value *= 1e4
    twin = copy.deepcopy(models[2])
    with pytest.warns(RuntimeWarning, match=r"1 of the models diverged, at \[1\]"):
        histories = tn.fit_many(models, X, Y, loss=tn.MSE(), optimizer=tn.SGD, epochs=300)
    assert np.isnan(histories[1].loss[-1]) and len(histories[1].loss) == 300
    assert np.isfinite(models[1](X)).all()
    train(twin, loss=tn.MSE(), lr=1e-3, epochs=300)
    np.testing.assert_allclose(weights(models[2]), weights(twin))


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ([tn.Sequential(Gain(2), network())], "Gain at position 0"),
        ([network(), tn.mlp([2, 5, 1], output=tn.Sigmoid)], r"models\[1\].*\(2, 5\)"),
        ([network(), network(activation=tn.ReLU)], "ReLU at position 1"),
        ([network(activation=tn.LeakyReLU(s)) for s in (0.1, 0.2)], "0.2"),
        ([network()] * 2, "twice"),
    ],
)
def test_what_cannot_be_batched_is_refused_by_name(models, message):
    with pytest.raises(ValueError, match=message):
        tn.fit_many(models, normal(4, 2), Y, loss=tn.BCE(), optimizer=tn.SGD, epochs=1)


def test_a_model_that_blows_up_in_the_last_step_is_reported_too():
    models = [tn.Dense(2, 1, rng=seed) for seed in range(3)]
    with pytest.warns(RuntimeWarning, match="3 of the models diverged"):
        tn.fit_many(models, 1000 * X, Y, loss=tn.MSE(), optimizer=tn.SGD, epochs=1)


def test_models_share_each_step_and_remember_their_columns(monkeypatch):
    steps, models = [], [network(seed) for seed in range(30)]
    monkeypatch.setattr(stacks, "step", lambda *a, **k: steps.append(1) or step(*a, **k))
    table = {"a": X[:, 0], "b": X[:, 1]}
    tn.fit_many(models, table, Y, loss=tn.BCE(), optimizer=tn.SGD, epochs=7)
    assert len(steps) == 7 and {model.input_names for model in models} == {("a", "b")}


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("make", [tn.Adam, lambda p: tn.SGD(p, 0.1, momentum=0.9)])
def test_optimizers_go_on_from_their_state_and_keep_it(make, count):
    models, twin = [network(seed) for seed in range(count)], network()
    optimizers = {model[0].weight: make(model.parameters()) for model in models}
    for _ in range(2):
        tn.fit_many(models, X, Y, loss=tn.BCE(), optimizer=lambda p: optimizers[p[0]], epochs=5)
    train(models[0], optimizer=optimizers[models[0][0].weight])
    train(twin, optimizer=make(twin.parameters()), epochs=15)
    np.testing.assert_allclose(weights(models[0]), weights(twin))


def test_no_models_and_what_is_not_a_model():
    options = {"loss": tn.BCE(), "optimizer": tn.SGD, "epochs": 1}
    assert tn.fit_many([], X, Y, **options) == []
    with pytest.raises(TypeError, match=r"models\[1\] is the class Tanh"):
        tn.fit_many([network(), tn.Tanh], X, Y, **options)


def test_divergence_in_the_very_last_step_ends_the_history_in_nan():
    models = [tn.mlp([2, 2, 1], activation=None, rng=0, dtype=np.float32)]
    with pytest.warns(RuntimeWarning, match="1 of the models diverged"):
        (history,) = tn.fit_many(
            models, X, Y, loss=tn.MSE(), optimizer=lambda p: tn.SGD(p, 1e30), epochs=1
        )
    assert np.isnan(history.loss).tolist() == [True]


def test_the_model_axis_stays_innermost_in_every_product(monkeypatch):
    """A copy in another layout changes no number, but more than doubles the time."""
    einsum, strides = np.einsum, []

    def watched(formula, a, b, out):
        strides.extend(array.strides[0] for array in (a, b, out))
        einsum(formula, a, b, out=out)

    monkeypatch.setattr(np, "einsum", watched)
    models = [tn.mlp([2, 3, 2], rng=seed) for seed in range(20)]
    tn.fit_many(models, X, X, loss=tn.MSE(), optimizer=tn.SGD, epochs=2)
    assert set(strides) == {8}
