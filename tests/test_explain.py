import pickle
import re

import numpy as np
import pytest

import tinynet as tn
from tests.helpers import X, Y, gradients, hand_step, network
from tests.specimens import Gain, normal
from tinynet.inspection.notation import in_ascii

BCE = tn.BCE()


@pytest.mark.parametrize("look", [tn.explain, tn.diagnose])
def test_looking_leaves_the_model_unchanged(look):
    model = tn.Sequential(Gain(2), tn.BatchNorm(2), tn.Dropout(rng=0), network())
    before = pickle.dumps(model)
    look(model, X, Y, loss=BCE)
    assert pickle.dumps(model) == before


def test_explain_shows_the_real_step():
    model = network()
    explanation = tn.explain(model, X, Y, loss=BCE)
    loss = hand_step(model, BCE, tn.SGD(model.parameters()), X, Y)
    stages = explanation.stages
    assert [stage.phase for stage in stages] == [
        "Input",
        *["Forward"] * 4,
        "Loss",
        *["Backward"] * 5,
    ]
    assert stages[5].arrays["L"] == pytest.approx(loss)
    np.testing.assert_allclose(stages[-1].arrays["dL/dweight"].ravel(), gradients(model)[:8])
    assert "dL/dx = grad * (1 - y^2)" in str(explanation)


def test_explain_abridges_and_escapes():
    x = {f"<b>{column}": normal(500) for column in range(300)}
    layer = type("<i>", (Gain,), {})(300)
    explanation = tn.explain(tn.Sequential(layer, tn.Dense(300, 1)), x, normal(500), loss=tn.MSE())
    html = explanation._repr_html_()
    assert len(str(explanation)) < 5000
    assert "&lt;b&gt;0" in html and "&lt;i&gt;" in html and "<i>" not in html


def test_looking_leaves_an_unpickled_models_statistics_unchanged():
    model = tn.Sequential(tn.BatchNorm(2), network())
    model = pickle.loads(pickle.dumps(model, protocol=5))
    tn.explain(model, X, Y, loss=BCE)
    assert not model[0].running_mean.any()


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("1 / (1 + e⁻ˣ)", "1 / (1 + e^(-x))"),
        ("xᵀ @ grad · (1 − y²)", "x.T @ grad * (1 - y^2)"),
        ("x̂ = x / σ, σ = √(v + ε)", "x_hat = x / sigma, sigma = sqrt(v + epsilon)"),
        ("Σᵢ βxᵢ₁ / √N ≤ Φ", "sum_i beta x_(i1) / sqrt(N) <= Phi"),
        ("größe 年 \ud800", r"gr\xf6\xdfe \u5e74 \ud800"),
    ],
)
def test_mathematics_is_spelled_in_ascii(written, typed):
    assert in_ascii(written) == typed


def test_every_built_in_has_formulas_that_need_no_escapes():
    model = tn.Sequential(
        *(tn.Standardize.from_data(X), tn.BatchNorm(2), tn.Concat(tn.Tanh(), tn.ReLU())),
        *(tn.Dropout(), tn.Tanh(), tn.ReLU(), tn.LeakyReLU(), tn.Sigmoid()),
        *(tn.Dense(4, 2), tn.Softmax()),
    )
    for loss in (tn.MSE(), tn.BCE(), tn.CrossEntropy()):
        explanation = tn.explain(model, X, np.eye(2)[Y], loss=loss)
        assert str(explanation).isascii() and "\\" not in str(explanation)
        assert all(" = " in stage.formulas[0] for stage in explanation.stages[1:])


class Renamed(tn.BCE):
    pass


@pytest.mark.parametrize(
    ("loss", "shown", "formula"),
    [
        (tn.MSE(), "dL/dp = 2 (p - t) / N, for N entries", lambda p, t: 2 * (p - t) / 8),
        (
            tn.BCE(),
            "dL/dp = (p - t) / (p (1 - p)) / N, for N entries",
            lambda p, t: (p - t) / (p * (1 - p)) / 8,
        ),
        (tn.CrossEntropy(), "dL/dp = -t / p / N, for N rows", lambda p, t: -t / p / 4),
        *(
            (
                kind(from_logits=True),
                "p = sigmoid(z); dL/dz = (p - t) / N, for N entries",
                lambda z, t: (1 / (1 + np.exp(-z)) - t) / 8,
            )
            for kind in (tn.BCE, Renamed)
        ),
        (
            tn.CrossEntropy(from_logits=True),
            "p = softmax(z); dL/dz = (p - t) / N, for N rows",
            lambda z, t: (np.exp(z) / np.exp(z).sum(1, keepdims=True) - t) / 4,
        ),
    ],
)
def test_the_formula_of_a_loss_gives_the_numbers_beside_it(loss, shown, formula):
    model = tn.mlp([2, 2], output=tn.Tanh if loss.from_logits else tn.Softmax, rng=0)
    explanation = tn.explain(model, X, np.eye(2)[Y], loss=loss)
    (given, target, _), (gradient,) = (stage.arrays.values() for stage in explanation.stages[3:5])
    assert all(part in str(explanation) for part in shown.split("; "))
    np.testing.assert_allclose(gradient, formula(given, target))


def test_an_override_does_not_show_the_formula_that_it_replaced():
    class Doubled(tn.BCE):
        def backward(self, prediction, target):
            return 2 * super().backward(prediction, target)

    text = str(tn.explain(tn.Dense(2, 1), X, Y, loss=Doubled(from_logits=True)))
    assert "See Doubled.backward" in text and "(p - t)" not in text and "p = sigmoid(z)" in text


def test_matrices_align_whatever_the_names_and_the_sizes_of_the_numbers():
    layer = type("Größe", (Gain,), {})(2)
    layer.länge = tn.Parameter([[-1.23456e-300, 1], [0.5, -0.000123456]])
    text = str(tn.explain(layer, {"年": normal(3), "m²": normal(3)}, normal(3, 2), loss=tn.MSE()))
    rows = re.search(r"^  l\\xe4nge .*\n.*", text, re.MULTILINE)[0].splitlines()
    ends = [[found.end() for found in re.finditer(r"\d(?=[] ])", row)][-2:] for row in rows]
    assert text.isascii() and ends[0] == ends[1]


def test_the_table_sets_its_matrices_in_fixed_width_type():
    blocks = re.findall("<pre.*?>", tn.explain(network(), X, Y, loss=tn.BCE())._repr_html_())
    assert blocks and all("monospace" in block for block in blocks)
