"""A user's layers and losses: each is run, or refused, and never passed over."""

import collections
import dataclasses
import functools
import pickle
import sys
import types

import numpy as np
import pandas as pd
import pytest

import tinynet as tn
from tests.helpers import X, Y, network, train, weights
from tests.specimens import Gain, normal

close = np.testing.assert_allclose


def plus_100(forward):
    @functools.wraps(forward)
    def shifted(*arguments):
        y, cache = forward(*arguments)
        return y + 100, cache

    return shifted


def changed(layer, how):
    cls = type(layer)
    if how == "mixin":
        mixin = type("Mixin", (), {"forward": plus_100(cls.forward)})
        layer.__class__ = type("Mine", (mixin, cls), {})
    else:
        child = type("Mine", (cls,), {"forward": plus_100(cls.forward)})
        layer.__class__ = type("Grandchild", (child,), {}) if how == "grandchild" else child
    return layer


every_way = pytest.mark.parametrize("how", ["mixin", "child", "grandchild"])


@every_way
@pytest.mark.parametrize(
    "make", [tn.Tanh, lambda: tn.Dense(2, 2), lambda: tn.mlp([2, 2]), lambda: tn.Concat(tn.Tanh())]
)
def test_predict_runs_a_changed_forward(make, how):
    layer = make()
    around = tn.Concat(layer) if isinstance(layer, tn.Sequential) else tn.Sequential(layer)
    expected = layer(X) + 100
    changed(layer, how)
    for x in (X, X.tolist()):
        close([layer(x), around(x)], [expected] * 2)


class Noisy(tn.Layer):
    def forward(self, x):
        return x + 1, None

    def predict(self, x):
        return x


@every_way
@pytest.mark.parametrize(
    "make", [tn.Dropout, lambda: tn.BatchNorm(2), lambda: tn.Sequential(tn.Dropout()), Noisy]
)
def test_predict_refuses_a_changed_forward_that_it_cannot_run(make, how):
    layer = changed(make(), how)
    with pytest.raises(ValueError, match=r"at position 0.* predict"):
        tn.Concat(layer)(X)


def test_a_forward_and_predict_written_together_are_trusted():
    class Twice(tn.Sequential):
        def forward(self, x):
            y, cache = super().forward(x)
            return 2 * y, cache

        def predict(self, x):
            return 2 * super().predict(x)

    class Rounded(tn.Layer):
        def predict(self, x):
            return self.forward(x)[0].round()

    class Tripled(Rounded):
        def forward(self, x):
            return 3.1 * x, None

    close(Twice(tn.Dropout())(X), 2 * X)
    close(Tripled()(X), 3 * X)
    patched = tn.Sequential(tn.Tanh())
    patched[0].predict = lambda x: x
    close(patched(X), X)


def test_a_users_predict_gets_columns_by_name_and_its_forward_gets_what_was_passed():
    layer, table = Noisy(), pd.DataFrame(X, columns=["a", "b"])
    layer.input_names = ["a", "b"]
    close(layer.predict(table[["b", "a"]]), X)
    assert isinstance(layer.forward(table)[0], pd.DataFrame)


def test_a_loss_inside_a_loss_is_checked_too():
    class TwoHeads(tn.Loss):
        def forward(self, p, t):
            return tn.MSE()(p[:, :1], t[:, 0]) + tn.MSE()(p[:, 1:], t[:, 1])

    assert TwoHeads()(normal(50, 2), normal(50, 2)) == 0


def test_a_users_prepare_target_is_applied_once():
    class Smoothed(tn.BCE):
        def prepare_target(self, y, shape, dtype):
            return 0.8 * super().prepare_target(y, shape, dtype) + 0.1

    class Logged(Smoothed):
        def backward(self, p, t):
            return super().backward(p, 1 * t)

    options = {"batch_size": 3, "rng": 0}
    expected = train(network(), X, 0.8 * Y + 0.1, **options).loss
    for loss in (Smoothed(), Logged()):
        close(train(network(), loss=loss, **options).loss, expected)
        close(loss.backward([0.5], [1]), tn.BCE().backward([0.5], [0.9]), strict=True)


def test_code_that_writes_in_place_changes_neither_the_data_nor_the_history():
    class Centre(Gain):
        def forward(self, x):
            x -= 1
            return super().forward(x)

    class InPlace(tn.MSE):
        def backward(self, p, t):
            t -= p
            p[...] = -2 * t / p.size
            return p

    x, y = X.copy(), Y[:, None] * 1.0
    for model in (tn.Sequential(Centre(2), tn.Dense(2, 1, rng=0)), Centre(1)):
        inputs = x[:, : 1 + isinstance(model, tn.Sequential)].copy()
        expected = tn.MSE()(model(inputs), y)
        history = train(model, inputs, y, loss=InPlace(), lr=0)
        close(history.loss, [expected] * 5)
        assert (inputs == X[:, : inputs.shape[1]]).all() and (y[:, 0] == Y).all()


def test_a_mask_of_minus_infinity_gets_through_a_softmax():
    class Mask(tn.Layer):
        def forward(self, x):
            return np.where([True, False], x, -np.inf), None

    close(tn.Sequential(Mask(), tn.Softmax())(np.ones((3000, 2)))[-1], [1, 0], atol=1e-300)
    with pytest.raises(ValueError, match="row 0, column 1"):
        tn.Softmax()(np.array([[0, np.nan]]))


@dataclasses.dataclass(slots=True, eq=False)
class Slotted(tn.Layer):
    gain: tn.Parameter
    passes: int = 0

    def forward(self, x):
        self.passes += 1
        return x * self.gain.value, x

    def backward(self, grad, x):
        self.gain.grad = (grad * x).sum(axis=0)
        return grad * self.gain.value

    def predict(self, x):
        return x * self.gain.value


def test_a_parameter_in_a_slot_trains():
    layer = Slotted(tn.Parameter([1.0]))
    train(layer, [[1], [2]], [3, 6], loss=tn.MSE(), lr=0.1, epochs=60)
    close(layer([1]), [[3]])
    assert layer.passes == 60  # fit's trial passes leave no trace


@pytest.mark.parametrize(
    "hide",
    [
        lambda p: {p},
        lambda p: {p: 1},
        lambda p: collections.deque([p]),
        lambda p: [types.SimpleNamespace(inner=[p])],
        lambda p: types.SimpleNamespace(layer=Slotted(p)),
    ],
)
def test_a_parameter_that_cannot_be_found_is_refused(hide):
    layer = Gain()
    layer.kept = hide(layer.gain)  # also found where it should be
    assert len(layer.parameters()) == 2
    layer.kept = hide(tn.Parameter(1.0))
    with pytest.raises(
        TypeError, match=r"Gain at position 1 keeps a Parameter in the \w+ at .kept"
    ):
        tn.Sequential(tn.Tanh(), layer)


def test_a_parameter_in_the_class_is_refused():
    class Shared(tn.Layer):
        gain = tn.Parameter(1.0)

    with pytest.raises(TypeError, match="class attribute gain"):
        Shared().parameters()


def test_a_layer_may_hold_its_optimizer_and_a_way_back_to_its_model():
    layer = Gain(2)
    model = tn.Sequential(layer, network())
    layer.optimizer, layer.owner = tn.SGD(model.parameters()), lambda: model
    assert len(layer.parameters()) == 2


def test_a_dropout_is_found_however_far_down_a_list():
    layer = Gain(2)
    layer.parts = [*np.ones((50, 2)), tn.Dropout()]
    with pytest.raises(ValueError, match="holds a Dropout"):
        layer(X)


@pytest.mark.parametrize("rows", [3, 5000])
@pytest.mark.parametrize("decide", [lambda y: y.argmax(axis=1), lambda y: list(map(str, y > 0))])
def test_a_users_predict_may_return_anything(decide, rows):
    class Deciding(tn.Sequential):
        def predict(self, x):
            return decide(super().predict(x))

    x, dense = normal(rows, 2), tn.Dense(2, 2, rng=0)
    np.testing.assert_array_equal(Deciding(dense)(x), decide(dense(x)), strict=True)


def test_a_layer_that_builds_itself_on_first_use_sees_the_real_data():
    class Centre(Gain):
        width = None

        def forward(self, x):
            if self.width != x.shape[1]:
                self.width, self.seen["mean"], self.name = x.shape[1], x.mean(axis=0), "built"
            return super().forward(x - self.seen["mean"])

    layer = Centre(2)
    layer.seen = {}
    train(tn.Sequential(layer, network()))
    close(layer.seen["mean"], X.mean(axis=0))


def test_a_loss_may_keep_what_its_forward_computed():
    class Keeping(tn.Loss):
        def forward(self, p, t):
            self.error = p - t
            return (self.error**2).mean()

        def backward(self, p, t):
            return 2 * self.error / p.size

    ours, theirs = (
        train(network(), loss=loss, sample_weight=[1, 2, 3, 4]) for loss in (tn.MSE(), Keeping())
    )
    close(theirs.loss, ours.loss)


def test_terms_need_not_be_floats():
    class Mistakes(tn.Loss):
        def terms(self, p, t):
            return (p > 0.5) != t

    assert Mistakes()([0, 0, 0, 0], [1, 1, 1, 0]) == 0.75


def test_fit_gives_the_position_of_a_layer_that_got_no_gradient():
    class Forgetful(tn.Tanh):
        def backward(self, grad, y):
            pass

    with pytest.raises(ValueError, match="Dense at position 0 got None"):
        train(network(activation=Forgetful))


def test_a_users_private_names_are_their_own():
    class Stack(tn.Layer):
        def __init__(self):
            self._layers = [tn.Dense(2, 1, rng=0)]

        def forward(self, x):
            return self._layers[0].forward(x)

        def _predict(self):
            raise AssertionError

    assert list(Stack().named_parameters()) == ["_layers.0.weight", "_layers.0.bias"]
    close(Stack()(X), tn.Dense(2, 1, rng=0)(X))


def test_a_subclass_that_only_builds_its_layers_is_built_in():
    class Net(tn.Sequential):
        def __init__(self):
            super().__init__(tn.Dense(2, 1, rng=0))

    model = Net()
    train(
        model,
        y=X[:, 0],
        loss=tn.MSE(),
        optimizer=tn.LevenbergMarquardt(model.parameters()),
        epochs=30,
    )
    close(model(X)[:, 0], X[:, 0], atol=1e-9)


@pytest.mark.parametrize("look", ["gradcheck", "explain", "diagnose", "fit"])
def test_looking_never_takes_a_model_apart(look):
    model = tn.Sequential(Gain(2), tn.BatchNorm(2), network())
    layers = [model, *model, *model[2]]
    keys, broken = [set(vars(layer)) for layer in layers], []

    def watch(*_):  # at every call and return, as a second thread or a Ctrl-C might
        broken.extend(layer for layer, own in zip(layers, keys) if not vars(layer).keys() >= own)

    sys.setprofile(watch)
    try:
        if look == "fit":
            train(model)
        else:
            getattr(tn, look)(model, X, Y, loss=tn.BCE())
    finally:
        sys.setprofile(None)
    assert not broken


def test_a_layers_numbers_and_arrays_are_put_back():
    class Counting(Gain):
        def forward(self, x):
            self.rows += len(x)
            self.last, self.statistics["mean"] = x, x.mean(axis=0)
            self.sums[0] += 1
            return super().forward(x)

    layer = Counting(2)
    layer.rows, layer.statistics, layer.sums = 0, {"mean": np.zeros(2)}, [np.zeros(2)]
    tn.explain(layer, X, X, loss=tn.MSE())
    train(layer, X, X, loss=tn.MSE(), epochs=0)
    assert layer.rows == 0 and not hasattr(layer, "last")
    assert not layer.statistics["mean"].any() and not layer.sums[0].any()


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda m, p, c: tn.BCE()(m.forward(X), Y), "unpack"),
        (lambda m, p, c: tn.BCE()(m[3].forward(p), Y), "unpack"),
        (lambda m, p, c: m[1].forward(m[0].forward(X)), "unpack"),
        (lambda m, p, c: m.backward(p[:1], c), r"Sigmoid.*\(1, 1\).*\(4, 1\)"),
        (lambda m, p, c: m.backward(p.ravel(), c), r"\(4,\).*\(4, 1\)"),
        (lambda m, p, c: m.backward(tn.BCE()(p, Y), c), r"shape \(\).*\(4, 1\)"),
        (lambda m, p, c: m.backward(None, c), "got None for a gradient"),
        (lambda m, p, c: m.backward(p, []), "a list of 0 for its cache.*list of 4"),
        (lambda m, p, c: m.backward(p, (p, c)), "a tuple of 2 for its cache"),
        (lambda m, p, c: m[2].backward(p, X), r"shape \(4, 2\) for its cache.*\(rows, 4\)"),
        (lambda m, p, c: m[1].backward(p, None), "NoneType for its cache"),
        (lambda m, p, c: tn.BatchNorm(1).backward(p, p), "for its cache"),
        (lambda m, p, c: tn.Concat(tn.Tanh()).backward(p, c), "for its cache"),
        (lambda m, p, c: X @ m[0].weight, r"\.value"),
        (lambda m, p, c: 2 * m[0].weight, r"\.value"),
        (lambda m, p, c: m[0].weight.T, r"\.value"),
        (lambda m, p, c: setattr(m[0], "weight", np.ones((2, 4))), r"\.weight\.value"),
    ],
)
def test_an_ordinary_slip_gets_a_plain_sentence(slip, message):
    model = network()
    with pytest.raises((ValueError, TypeError), match=message):
        slip(model, *model.forward(X))


def test_nan_weights_are_not_blamed_on_the_input():
    model = network()
    model[0].bias.value += np.nan
    with pytest.raises(ValueError, match="Dense at position 2 was given NaN or inf by the layers"):
        model(X)


@pytest.mark.parametrize("rows", [1, 3000])
def test_nan_in_the_last_layer_is_not_predicted(rows):
    model = tn.mlp([2, 3, 2], rng=0)
    model[-1].bias.value[1] = np.nan
    with pytest.raises(ValueError, match="the prediction holds NaN"):
        model(np.ones((rows, 2)))


def test_a_parameter_prints_its_numbers_and_its_array_stays_put():
    assert repr(tn.Parameter([1, 2.5])) == "Parameter([1. , 2.5])"
    model = network()
    kept = [p.value for p in model.parameters()]
    train(model, optimizer=tn.Adam(model.parameters()), validation=(X, Y), patience=2)
    model.astype(np.float64)
    assert all(p.value is array for p, array in zip(model.parameters(), kept))
    assert (weights(model) != weights(network())).all()


def test_a_gradient_is_never_a_view_of_another_array():
    parameter, source = tn.Parameter([1, 2]), np.ones((2, 2))
    parameter.grad = source[0]
    parameter.grad *= 3
    assert (source == 1).all()


def test_a_containers_layers_are_fixed():
    with pytest.raises(AttributeError):
        network().layers = ()


def test_a_model_trains_in_a_joblib_worker():
    joblib = pytest.importorskip("joblib")
    x, model = normal(8, 600), tn.mlp([600, 400, 1], rng=0)  # joblib maps arrays this large
    options = {"loss": tn.MSE(), "optimizer": tn.Adam(model.parameters()), "epochs": 2}
    model, options = pickle.loads(pickle.dumps((model, options)))
    (there,) = joblib.Parallel(2)([joblib.delayed(tn.fit)(model, x, x[:, 0], **options)])
    close(there.loss, tn.fit(model, x, x[:, 0], **options).loss)


def test_fits_trial_passes_leave_a_layers_generator_where_a_hand_loop_would():
    class Jitter(Gain):
        def forward(self, x):
            return super().forward(x + self.rng.random(x.shape))

    layer = Jitter(2)
    layer.rng = np.random.default_rng(0)
    train(tn.Sequential(layer, network()))
    assert layer.rng.random() == np.random.default_rng(0).random(5 * X.size + 1)[-1]


def test_the_documented_argument_names_work_as_keywords():
    class Total(tn.Loss):
        def forward(self, prediction, target):
            return float((prediction - target).sum())

    assert Total().forward(prediction=[[1], [2]], target=[0, 1]) == 2
    assert tn.MSE().forward(prediction=[[1], [2]], target=[0, 1]) == 1
    assert tn.mlp([2, 3, 1]).forward(x=X)[0].shape == (4, 1)
