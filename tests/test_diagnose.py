import numpy as np
import pytest

import tinynet as tn
from tests.helpers import X, Y, train
from tests.specimens import normal

BCE = tn.BCE()


def net(seed, sizes=(2, 8, 1), gain=1.0, **options):
    model = tn.mlp(sizes, output=tn.Sigmoid, rng=seed, **options)
    for parameter in model.parameters():
        parameter.value *= gain
    return model


def trained(model, x, y, epochs):
    train(model, x, y, epochs=epochs)
    return model


def dead(seed):
    model = net(seed, activation=tn.ReLU)
    model[0].bias.value -= 9
    return model


def constant(shape, rng):
    return np.full(shape, rng.uniform(0.3, 0.7))


DEEP = (2, *[16] * 9, 1)
SICK = {
    "no hidden non-linearity": lambda s, x, y: (trained(net(s, activation=None), X, Y, 300), X, Y),
    "identical hidden units": lambda s, x, y: (trained(net(s, init=constant), X, Y, 300), X, Y),
    "dead ReLUs": lambda s, x, y: (dead(s), x, y),
    "saturated units": lambda s, x, y: (net(s, gain=40), *tn.datasets.rings(rng=s)),
    "vanishing gradients": lambda s, x, y: (net(s, DEEP, activation=tn.Sigmoid), x, y),
    "exploding gradients": lambda s, x, y: (
        tn.mlp(DEEP, activation=tn.ReLU, init=lambda shape, rng: rng.normal(size=shape), rng=s),
        x,
        y,
    ),
    "unscaled inputs": lambda s, x, y: (net(s), x * [1, 500] + [0, 2000], y),
    "flat spot or local minimum": lambda s, x, y: (net(s, gain=0.01), X, Y),
}


@pytest.mark.parametrize("name", SICK)
def test_diagnose_tells_each_problem_apart(name):
    for seed in range(15):
        model, x, y = SICK[name](seed, *tn.datasets.moons(rng=seed))
        loss = tn.BCE(from_logits=isinstance(model[-1], tn.Dense))
        diagnosis = tn.diagnose(model, x, y, loss=loss)
        assert [problem.name for problem in diagnosis.problems] == [name], (seed, diagnosis)
        assert "Evidence" in str(diagnosis) and "Remedy" in str(diagnosis)


def test_diagnose_tells_stuck_networks_from_solved_ones():
    models = [net(seed, (2, 2, 1)) for seed in range(30)]
    histories = tn.fit_many(models, X, Y, loss=BCE, optimizer=lambda p: tn.SGD(p, 1), epochs=4000)
    stuck = [history.loss[-1] > 0.3 for history in histories]
    found = [[p.name for p in tn.diagnose(model, X, Y, loss=BCE).problems] for model in models]
    assert found == [["flat spot or local minimum"] * is_stuck for is_stuck in stuck]
    assert 3 < sum(stuck) < 27


@pytest.mark.parametrize("epochs", [0, 30, 1500])
@pytest.mark.parametrize(
    "case",
    [
        lambda s: (net(s), X, Y),
        lambda s: (net(s, (2, 16, 16, 1), activation=tn.ReLU), *tn.datasets.moons(60, rng=s)),
        lambda s: (net(s, activation=tn.Sigmoid), *tn.datasets.moons(100, noise=0.6, rng=s)),
        lambda s: (net(s, (2, 1)), *tn.datasets.moons(100, noise=0.4, rng=s)),
        lambda s: (net(s, (2, 1)), *tn.datasets.gate("and")),
    ],
)
def test_diagnose_finds_nothing_wrong_with_a_healthy_model(case, epochs):
    for seed in range(12):
        model, x, y = case(seed)
        diagnosis = tn.diagnose(trained(model, x, y, epochs), x, y, loss=BCE)
        assert diagnosis and "Nothing is wrong" in str(diagnosis), (seed, diagnosis)


@pytest.mark.filterwarnings("ignore:the loss grew")
def test_diagnose_on_runs_that_went_wrong():
    x, loss = normal(60, 3), tn.MSE()
    stale, blown = tn.Sequential(tn.BatchNorm(3), tn.Dense(3, 1, rng=0)), tn.mlp([3, 32, 1], rng=0)
    train(stale, x + 1000, x[:, 0], loss=loss, lr=0.2, epochs=20)
    train(blown, x, 100 * x[:, 0], loss=loss, lr=0.2, epochs=40)
    cases = [
        (stale, x + 1000, x[:, 0]),
        (blown, x, 100 * x[:, 0]),
        (tn.Dense(3, 1, rng=0), x, x[:, 0] + 50),
    ]
    names = [tn.diagnose(*case, loss=loss).problems[0].name for case in cases]
    assert names == ["stale running statistics", "saturated units", "loss far above chance"]
