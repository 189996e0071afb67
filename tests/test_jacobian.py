import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import tinynet as tn
from tests.helpers import models_and_inputs
from tests.test_full_batch import Centre, Gain, Noise, Sine, X


def test_it_is_torchs_jacobian_of_predict():
    torch = pytest.importorskip("torch")
    x, norm = [3, -200] + X[:7] * [0.1, 50], tn.BatchNorm(5)
    scale, back = tn.Standardize.from_data(x), tn.Standardize([1, 2, 3], [4, 5, 6]).inverse()
    first, skip, last = tn.Dense(2, 4, rng=0), tn.Dense(2, 1, rng=1), tn.Dense(5, 3, rng=2)
    branches = tn.Concat(tn.Sequential(first, Sine(), tn.Dropout(0.5)), skip)
    model = tn.Sequential(scale, branches, norm, tn.Tanh(), last, back)
    norm.weight.value = [1, -2, 3, 0, 0.5]
    model.forward(x)  # so that the running statistics are not 0 and 1

    def predict(row):
        def dense(layer, h):
            return h @ torch.tensor(layer.weight.value) + torch.tensor(layer.bias.value)

        h = (row - torch.tensor(scale.mean)) / torch.tensor(scale.scale)
        h = torch.cat([dense(first, h).sin(), dense(skip, h)])
        arrays = norm.running_mean, norm.running_var, norm.weight.value, norm.bias.value
        h = torch.nn.functional.batch_norm(h[None], *map(torch.tensor, arrays))[0]
        return dense(last, h.tanh()) * torch.tensor([4, 5, 6])

    theirs = [torch.autograd.functional.jacobian(predict, row) for row in torch.tensor(x)]
    assert_allclose(tn.jacobian(model, x), torch.stack(theirs), atol=1e-12)


@given(models_and_inputs())
def test_any_model_is_left_alone_and_its_slopes_are_those_of_predict(case):
    model, x = case
    x = x + np.random.default_rng(0).normal(size=x.shape)  # away from the kinks at 0
    before = pickle.dumps(model)
    slopes = tn.jacobian(model, x)
    assert pickle.dumps(model) == before
    differences = [(model(x + h) - model(x - h)) / 2e-6 for h in 1e-6 * np.eye(x.shape[1])]
    assert_allclose(slopes, np.stack(differences, axis=2), rtol=1e-5, atol=1e-6)


def test_a_users_layers_keep_their_gradients_and_the_caller_keeps_x():
    model, x = tn.Sequential(Sine(), Gain(), tn.Dense(2, 2, rng=0)), X.copy()
    assert_allclose(tn.jacobian(model, x), np.cos(X)[:, None] * model[2].weight.value.T)
    assert_allclose(tn.jacobian(Sine(), x), np.cos(X)[:, None] * np.eye(2))
    assert not any(p.grad.any() for p in model.parameters())
    assert_array_equal(x, X)


@pytest.mark.parametrize(("x", "rows"), [([1, 2], 1), (X[:0], 0), (np.tile(X, (99, 1)), 11_880)])
def test_any_number_of_rows_in_the_models_dtype(x, rows):
    model = tn.Dense(2, 3, rng=0, dtype=np.float32)
    right = np.broadcast_to(model.weight.value.T, (rows, 3, 2))
    assert_array_equal(tn.jacobian(model, x), right, strict=True)


def test_columns_are_matched_by_name():
    table = pd.DataFrame(X, columns=["a", "b"])
    model = tn.Sequential(tn.Standardize.from_data(table), tn.mlp([2, 4, 1], rng=0))
    assert_array_equal(tn.jacobian(model, table[["b", "a"]]), tn.jacobian(model, X))


class Halving(tn.Layer):
    def forward(self, x):
        return x / 2, None

    def backward(self, grad, _):
        return grad / 2

    def predict(self, x):
        return x


@pytest.mark.parametrize("layer", [Centre(), Noise(), Halving()], ids=repr)
def test_a_layer_whose_backward_cannot_give_them_is_refused_even_at_zero(layer):
    with pytest.raises(ValueError, match=f"{type(layer).__name__} at position 1 "):
        tn.jacobian(tn.Sequential(tn.Dense(2, 2), layer), [0, 0])


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="row 1"):
        tn.jacobian(tn.Dense(2, 1), [[0, 0], [0, np.nan]])
    with pytest.raises(ValueError, match=r"\(rows, 2\)"):
        tn.jacobian(tn.Dense(2, 1), np.ones((4, 3)))
