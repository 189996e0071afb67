"""A run that blows up, or is interrupted, leaves a model that can be used."""

import pickle

import numpy as np
import pytest

import tinynet as tn
from tests.helpers import X, Y, interrupted, network, peak_megabytes, train, weights
from tests.specimens import Gain, normal

x = normal(100, 3)
y = x[:, 0]
MSE = tn.MSE()


def relus(dtype=np.float64):
    return tn.mlp([3, 8, 1], activation=tn.ReLU, rng=0, dtype=dtype)


@pytest.mark.parametrize("batch_size", [None, 25])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_divergence_leaves_the_last_good_weights_a_working_optimizer_and_the_history(
    dtype, batch_size
):
    model = relus(dtype)
    optimizer, seen = tn.SGD(model.parameters(), 0.02, momentum=0.5), []

    def slip(history):
        seen.append(weights(model))
        optimizer.lr = 50 if len(history.loss) >= 200 else 0.02

    options = {"loss": MSE, "optimizer": optimizer, "batch_size": batch_size, "rng": 0}
    with pytest.raises(FloatingPointError, match=r"in epoch 2\d\d") as caught:
        train(model, x, y, epochs=999, on_epoch=slip, validation=(x, y), **options)
    history = pickle.loads(pickle.dumps(caught.value)).history
    assert len(history.loss) >= 200 and np.isfinite(history.loss).all()
    assert any((weights(model) == earlier).all() for earlier in seen[180:200])
    assert optimizer.lr == 50
    optimizer.lr = 0.02
    assert max(train(model, x, y, epochs=20, **options).loss) < 1.5 * history.loss[180]


def test_an_unwatched_run_goes_back_to_before_the_rise_and_not_to_the_start():
    class Slipping(tn.SGD):
        steps = 0

        def step(self):
            self.steps += 1
            self.lr = 0.05 if self.steps < 1500 else 50
            super().step()

    model = relus()
    optimizer = Slipping(model.parameters())
    with pytest.raises(FloatingPointError) as caught:
        train(model, x, y, loss=MSE, optimizer=optimizer, epochs=9999)
    assert MSE(model(x), y) <= caught.value.history.loss[990] and 990 < optimizer.steps < 1500


def test_a_blow_up_in_the_last_step_is_reported():
    with pytest.warns(RuntimeWarning, match="in the last step"):
        train(tn.Dense(3, 1, rng=0), 100 * x, y, loss=MSE, lr=1, epochs=1)
    model = relus(np.float32)
    with pytest.raises(FloatingPointError, match="the loss stopped being finite in epoch 1"):
        train(model, x, y, loss=MSE, lr=1e20, epochs=1)
    assert (weights(model) == weights(relus(np.float32))).all()


def test_a_weight_that_the_loss_does_not_show_is_checked_at_the_end():
    class Spoiling(tn.SGD):
        def step(self):
            self.parameters[1].value[0] = np.inf  # tanh hides it

    model = network()
    with pytest.raises(FloatingPointError, match=r"0\.bias stopped being finite in epoch 1"):
        train(model, optimizer=Spoiling(model.parameters()), epochs=1)
    assert np.isfinite(weights(model)).all()


def test_running_statistics_and_optimizer_state_that_overflow_are_reported():
    huge = x * [1e20, 1, 1]
    model = tn.Sequential(tn.BatchNorm(3), tn.Dense(3, 1, rng=0)).astype(np.float32)
    with pytest.raises(FloatingPointError, match=r"0\.running_var"):
        train(model, huge, y, loss=MSE, lr=0.01)
    assert np.isfinite(model(x)).all()
    model = tn.Dense(3, 1, init="zeros", dtype=np.float32)
    optimizer = tn.Adam(model.parameters(), 1e-30)
    with pytest.raises(FloatingPointError, match="the optimizer's squares"):
        train(model, huge, y, loss=MSE, optimizer=optimizer)
    optimizer.lr = 0.1
    assert train(model, x, y, loss=MSE, optimizer=optimizer, epochs=200).loss[-1] < 1e-6


def test_a_users_own_inf_and_a_callbacks_own_nan_are_not_divergence():
    layer = Gain(2)
    layer.mask = np.array([0, -np.inf])
    model = tn.Sequential(layer, network())
    train(model)
    with pytest.raises(ValueError, match="x holds nan"):
        train(model, on_epoch=lambda _: model([np.nan, 0]))


def test_a_callback_that_meets_the_blow_up_first_still_ends_in_divergence():
    model = tn.mlp([3, 8, 8, 1], activation=None, rng=0, dtype=np.float32)
    with pytest.raises(FloatingPointError), np.errstate(all="ignore"):
        train(model, x, y, loss=MSE, lr=1e25, on_epoch=lambda _: model(x))
    assert np.isfinite(model(x)).all()


def test_a_row_of_no_weight_cannot_blow_up():
    model, options = tn.Dense(1, 1, init="zeros", dtype=np.float32), {"loss": MSE, "lr": 0.1}
    assert train(model, [1, 1], [1, 1e30], sample_weight=[1, 0], **options).loss[0] == 1


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.slow
@pytest.mark.parametrize("many", [False, True])
def test_ctrl_c_at_any_moment_leaves_a_usable_model(many):
    def run():
        if many:
            options = {"loss": tn.BCE(), "optimizer": lambda p: tn.SGD(p, 0.5), "epochs": 20}
            return tn.fit_many([model, network(1)], X, Y, **options)
        return train(model, validation=(X, Y), patience=9, epochs=6, lr=0.1)

    moved = 0
    for after in range(0, 10**6, 37):
        model = network() if many else tn.Sequential(Gain(2), tn.Dropout(0.01, rng=0), network())
        start = weights(model)
        if not interrupted(run, after):
            break
        moved += (weights(model) != start).any()
        assert tn.BCE()(model(X), Y) < 1 and len(train(model, epochs=1).loss) == 1
        assert np.geterr()["over"] == "warn"
    assert moved > 10


@pytest.mark.parametrize(("lr", "batch_size", "epochs"), [(1.2, None, 8), (3, 10, 1)])
def test_a_finite_blow_up_warns_with_the_loss_that_it_started_from(lr, batch_size, epochs):
    model, ones = tn.Dense(1, 1, init="zeros"), np.ones(100)
    with pytest.warns(RuntimeWarning, match=r"the loss grew from 4 to \S+: lower the learning"):
        train(model, 0 * ones, 2 * ones, loss=MSE, lr=lr, batch_size=batch_size, epochs=epochs)


def test_a_long_run_keeps_only_a_few_checkpoints():
    model = tn.Dense(300, 300, rng=0)
    options = {"loss": MSE, "lr": 1e-3, "epochs": 300, "on_epoch": lambda _: None}
    peak = peak_megabytes(lambda: train(model, normal(2, 300), normal(2, 300), **options))
    assert peak < 15 * model.weight.value.nbytes / 1e6


def test_an_optimizer_with_no_learning_rate_is_put_back_too():
    class Plain:
        def __init__(self, parameters):
            self.parameters = parameters

        def step(self):
            for parameter in self.parameters:
                parameter.value -= 50 * parameter.grad

    model = relus()
    with pytest.raises(FloatingPointError):
        train(model, x, y, loss=MSE, optimizer=Plain(model.parameters()), epochs=999)
    assert (weights(model) == weights(relus())).all()


def test_a_users_optimizer_goes_back_with_its_dict_of_velocities():
    class Heavy(tn.Optimizer):
        def step(self):
            for index, p in enumerate(self.parameters):
                self.velocities[index] = 0.9 * self.velocities.get(index, 0) + p.grad
                p.value -= self.lr * self.velocities[index]

    model = relus()
    optimizer = Heavy(model.parameters(), 50)
    optimizer.velocities = {}
    with pytest.raises(FloatingPointError):
        train(model, x, y, loss=MSE, optimizer=optimizer, epochs=999)
    optimizer.lr = 0.02
    assert train(model, x, y, loss=MSE, optimizer=optimizer, epochs=200).loss[-1] < 0.01


def test_a_validation_loss_of_nan_from_finite_predictions_is_reported():
    class Root(tn.MSE):
        def forward(self, prediction, target):
            return super().forward(prediction, target) + float(np.sqrt(target).sum())

    with pytest.raises(FloatingPointError, match="the validation loss"):
        train(network(), loss=Root(), validation=(X, np.full(4, -1)), epochs=3)


def test_a_validation_loss_that_overflows_does_not_end_a_healthy_run():
    history = train(relus(np.float32), x, y, loss=MSE, lr=0.01, validation=(x, 1e30 * y))
    assert history.val_loss == [np.inf] * 5 and history.loss[-1] < history.loss[0]
