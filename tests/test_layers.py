import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given

import tinynet as tn
from tests.helpers import X, Y, gradients, hand_step, models_and_inputs, network, train, weights
from tests.specimens import Formula, Gain, Residual, normal
from tinynet.gradients.command import built_in_factories
from tinynet.testing import assert_gradients, check_layer


@pytest.mark.parametrize("factory", built_in_factories())
def test_gradients_of_every_built_in(factory):
    check_layer(factory, max_examples=25)


@given(models_and_inputs())
def test_gradients_of_random_stacks(case):
    assert_gradients(*case)


@given(models_and_inputs(row_wise=True))
def test_a_batch_equals_its_rows(case):
    model, x = case
    y, cache = model.forward(x)
    grad = normal(*y.shape)
    dx = model.backward(grad, cache)
    whole = [p.grad.copy() for p in model.parameters()]
    for row in range(len(x)):
        one, cache = model.forward(x[[row]])
        np.testing.assert_allclose(one[0], y[row], atol=1e-9)
        np.testing.assert_allclose(model.backward(grad[[row]], cache)[0], dx[row], atol=1e-9)
        whole = [rest - p.grad for rest, p in zip(whole, model.parameters())]
    assert all(np.abs(rest).max() < 1e-9 for rest in whole)


@given(models_and_inputs())
def test_float32_stays_float32_and_inputs_stay_unchanged(case):
    model, x = case
    x = x.astype(np.float32)
    x.flags.writeable = False
    model.astype(np.float32)
    y, cache = model.forward(x)
    grad = np.ones_like(y)
    grad.flags.writeable = False
    arrays = [y, model.backward(grad, cache), model.predict(x), model.predict(x.tolist())]
    arrays += [array for p in model.parameters() for array in (p.value, p.grad)]
    assert {array.dtype for array in arrays} == {np.dtype(np.float32)}
    np.testing.assert_array_equal(arrays[2], arrays[3])


@pytest.mark.parametrize("rows", [63, 64, 700, 5000])
@pytest.mark.parametrize("sizes", [(2, 8, 1), (40, 300, 17)])
def test_every_memory_layout_gives_the_textbook_result(rows, sizes):
    model, x = tn.mlp(sizes, rng=0), normal(rows, sizes[0])
    (w1, _, w2, _), grad = [p.value for p in model.parameters()], normal(rows, sizes[2], seed=1)
    y, cache = model.forward(x)
    hidden = np.tanh(x @ w1)
    inner = grad @ w2.T * (1 - hidden**2)
    np.testing.assert_allclose(model.backward(grad, cache), inner @ w1.T, atol=1e-10)
    np.testing.assert_allclose(model[0].weight.grad, x.T @ inner, atol=1e-10)
    np.testing.assert_allclose([y, model(x)], [hidden @ w2] * 2, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_huge_logits_are_finite_and_silent(dtype):
    x = np.array([[-1000, 1000, -80]], dtype)
    for layer in (tn.Sigmoid(), tn.Tanh(), tn.Softmax()):
        y, cache = layer.forward(x)
        assert np.isfinite([y, layer.backward(np.ones_like(y), cache)]).all()
    assert tn.Sigmoid()(x)[0, 2] == pytest.approx(np.exp(-80.0), rel=1e-6, abs=0)


def test_initial_weights():
    glorot, he = (tn.Dense(300, 100, init=name, rng=0).weight.value for name in ("glorot", "he"))
    assert np.abs(glorot).max() == pytest.approx((6 / 400) ** 0.5, rel=1e-3)
    assert he.std() == pytest.approx((2 / 300) ** 0.5, rel=0.02)
    assert not tn.Dense(2, 2, init="zeros").weight.value.any()
    assert (tn.Dense(2, 3, init=lambda shape, rng: np.full(shape, 7)).weight.value == 7).all()
    first, _, second = tn.mlp([3, 3, 3], rng=0)
    assert (first.weight.value != second.weight.value).all()


def test_parameters_are_found_and_named():
    class Holder(tn.Layer):
        def __init__(self):
            self.encoder = tn.mlp([2, 3, 1])
            self.more = {"a": [tn.Parameter([1, 2])]}
            self.parent = self

    assert list(Holder().named_parameters()) == [
        *("encoder.0.weight", "encoder.0.bias", "encoder.2.weight", "encoder.2.bias", "more.a.0")
    ]


def test_assignment_keeps_dtype_and_shape_and_reaches_the_optimizer():
    layer = tn.Dense(1, 2, dtype=np.float32)
    optimizer = tn.SGD(layer.parameters(), lr=1)
    old = layer.bias.value
    layer.bias.value, layer.bias.grad = [1, 2], [3, 5]
    optimizer.step()
    assert layer.bias.value.dtype == np.float32
    assert (layer.bias.value.tolist(), old.tolist()) == ([-2, -3], [0, 0])
    for name in ("value", "grad"):
        with pytest.raises(ValueError, match=r"\(2,\).*\(1, 2\)"):
            setattr(layer.bias, name, [[1, 2]])


def test_sequential_slices_and_prints():
    model = tn.Sequential(tn.mlp([2, 8]), tn.Tanh(), tn.Dense(8, 1))
    assert len(model) == 3 and model[1:][1] is model[-1]
    assert repr(model).splitlines()[3].split() == ["0.0", "Dense(2,", "8)", "(rows,", "8)", "24"]


def test_a_concat_in_front_changes_the_width():
    assert tn.Sequential(tn.Concat(tn.Tanh(), tn.ReLU()), tn.Dense(4, 1))(X).shape == (4, 1)


class NoCache(tn.Layer):
    def forward(self, x):
        return x


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (lambda: [tn.Dense(2, 8), tn.Dense(4, 1)], r"Dense at position 1.*4.*8"),
        (lambda: [tn.Dense(2, 8), Gain(8), tn.Dense(4, 1)], r"Dense at position 2.*4.*8"),
        (lambda: [tn.Dense(2, 1), Gain(1), tn.BatchNorm(3)], r"BatchNorm at position 2"),
        (lambda: [tn.Dense(2, 8), tn.Tanh], r"position 1 is the class Tanh"),
        (lambda: [tn.Tanh(), tn.Sequential(NoCache())], r"NoCache at position 1.0 must return"),
        (lambda: [tn.Dense(2, 2), tn.Dense(2, 1, dtype="f")], r"Dense at position 1 is float32"),
        (lambda: [tn.Dense(2, 2)] * 2, r"0.weight and 1.weight are the same"),
    ],
)
def test_a_broken_model_names_the_layer(layers, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tn.Sequential(*layers()).predict(X[:2])


def test_a_prediction_between_forward_and_backward_changes_nothing():
    model, found = network(), []
    for interrupt in (False, True):
        y, cache = model.forward(X)
        if interrupt:
            model.predict(X + 5)
            y[...] = 0
        model.backward(np.ones_like(y), cache)
        found.append(gradients(model))
    np.testing.assert_array_equal(*found)


def test_predict_is_the_same_from_eight_threads():
    model = tn.Sequential(tn.Dense(2, 64), tn.Dropout(), tn.BatchNorm(64), tn.Dense(64, 1))
    x = normal(3000, 2)
    with ThreadPoolExecutor(8) as pool:
        assert all(np.array_equal(y, model(x)) for y in pool.map(model.predict, [x] * 16))


def test_a_container_without_predict_is_refused_only_when_it_predicts():
    model = tn.Sequential(tn.Dense(2, 1), Residual(tn.Sequential(tn.Dropout())), tn.Sigmoid())
    train(model)
    with pytest.raises(ValueError, match="Residual at position 1 holds a Dropout"):
        model.predict(X)


def test_predict_never_bypasses_a_users_forward(monkeypatch):
    class Doubling:
        def forward(self, x):
            y, cache = super().forward(x)
            return 2 * y, cache

    class Doubled(Doubling, tn.Sequential):
        pass

    np.testing.assert_array_equal(Doubled(tn.Tanh())(X), 2 * np.tanh(X))
    patched, plain = tn.mlp([2, 2, 1]), tn.mlp([2, 2, 1])
    patched[1].forward = lambda x: (0 * x, None)
    assert not patched(X).any()
    monkeypatch.setattr(tn.Tanh, "forward", lambda self, x: (0 * x, None))
    assert not plain(X).any()


def test_a_users_float64_does_not_leak_into_a_float32_model():
    widen = Formula(lambda x: x * np.ones(1), lambda grad, x, y: grad * np.ones(1))
    model = tn.mlp([2, 3, 1], activation=widen, output=tn.Sigmoid, rng=0, dtype=np.float32)
    train(model)
    assert model(X).dtype == weights(model).dtype == np.float32


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda both: pickle.loads(pickle.dumps(both))])
@pytest.mark.parametrize("make", [tn.Adam, lambda p: tn.SGD(p, 0.1, momentum=0.9)])
def test_a_copy_trains_like_the_original_and_apart_from_it(clone, make):
    model = network()
    optimizer = make(model.parameters())
    train(model, optimizer=optimizer)
    twin, twins_optimizer = clone((model, optimizer))
    before = weights(model)
    train(twin, optimizer=twins_optimizer)
    np.testing.assert_array_equal(weights(model), before)
    train(model, optimizer=optimizer)
    np.testing.assert_array_equal(weights(model), weights(twin))


def test_two_optimizers_and_astype_share_the_parameters():
    model, plain = network(), network()
    optimizers = [tn.SGD(model.parameters(), 0.5) for _ in range(2)]
    model.astype(np.float32)
    for optimizer in 3 * optimizers:
        hand_step(model, tn.BCE(), optimizer, X, Y)
    train(plain, epochs=6)
    np.testing.assert_allclose(weights(model), weights(plain), atol=1e-6)


@pytest.mark.parametrize("activation", [tn.LeakyReLU, tn.Dropout(0), tn.Tanh().astype("f")])
def test_astype_leaves_no_layer_in_float32(activation):
    model = tn.mlp([2, 4, 1], activation=activation, rng=0, dtype=np.float32).astype(np.float64)
    assert model[1](X).dtype == model[1].forward(X)[0].dtype == np.float64


def test_predict_on_many_rows_needs_little_memory():
    model, x = tn.mlp([4, 256, 256, 1], activation=tn.ReLU), np.ones((200_000, 4), np.uint8)
    tracemalloc.start()
    y = model.predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6 and np.allclose(y, model(x[0]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_standardize_timestamps_and_constants(dtype):
    x = np.column_stack([1.7e9 + 1e3 * normal(1000), np.full(1000, 14.62)])
    identity = tn.Dense(2, 2, init=lambda shape, rng: np.eye(2), dtype=dtype)
    model = tn.Sequential(tn.Standardize.from_data(x), identity)
    exact = (x[:, 0] - x[:, 0].mean()) / x[:, 0].std()
    for y in (model(x), model.forward(x)[0], model.astype(dtype)(x)):
        assert y.dtype == dtype and not y[:, 1].any()
        np.testing.assert_allclose(y[:, 0], exact, atol=1e-6)
    target = np.column_stack([exact, x[:, 1] * 0])
    assert train(model, x, target, loss=tn.MSE(), batch_size=100, lr=0.01).loss[-1] < 1e-12


def test_mlp_gives_each_dropout_its_own_masks():
    model, again = (tn.mlp([4, 9, 9, 1], activation=tn.Dropout(rng=0)) for _ in range(2))
    masks = [layer.forward(np.ones((50, 9)))[0] for layer in (model[1], model[3], again[1])]
    assert (masks[0] == masks[1]).mean() < 0.6 and (masks[0] == masks[2]).all()
