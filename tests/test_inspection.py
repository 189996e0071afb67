import pickle

import numpy as np
import pytest

import tinynet as tn
from tests.helpers import X, Y, gradients, hand_step, network
from tests.specimens import Gain, normal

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
    assert "dL/dx = grad · (1 − y²)" in str(explanation)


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
