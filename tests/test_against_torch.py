"""torch is the oracle for values, since a gradient check cannot see a wrong forward pass."""

import numpy as np
import pytest

import tinynet as tn
from benchmarks.record_torch import CASES, RECORD, STEPS, in_torch
from tests.helpers import gradients, hand_step


def recorded(name):
    with np.load(RECORD) as record:
        return {key.split("/")[1]: record[key] for key in record if key.startswith(f"{name}/")}


def live(name):
    pytest.importorskip("torch")
    return in_torch(name)


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("oracle", [recorded, live])
@pytest.mark.parametrize("name", CASES)
def test_outputs_gradients_and_curve(name, oracle, by_hand):
    theirs = oracle(name)
    layers, loss_name, optimizer_name, settings = CASES[name]
    model = tn.Sequential(
        *(
            tn.Dense(*layer)
            if isinstance(layer, tuple)
            else getattr(tn, layer)(*[4] * (layer == "BatchNorm"))
            for layer in layers
        )
    )
    ends = np.cumsum([p.value.size for p in model.parameters()])
    for parameter, value in zip(model.parameters(), np.split(theirs["start"], ends)):
        parameter.value = value.reshape(parameter.value.shape)
    kind, _, logits = loss_name.partition(" ")
    loss = getattr(tn, kind)(**({"from_logits": True} if logits else {}))
    x, y = theirs["x"], theirs["y"]

    output, cache = model.forward(x)
    ours = {"output": output, "dx": model.backward(loss.backward(output, y), cache)}
    ours["grads"] = gradients(model)
    optimizer = getattr(tn, optimizer_name)(model.parameters(), **settings)
    if by_hand:
        ours["curve"] = [hand_step(model, loss, optimizer, x, y) for _ in range(STEPS)]
    else:
        ours["curve"] = tn.fit(model, x, y, loss=loss, optimizer=optimizer, epochs=STEPS).loss
    ours["prediction"] = model.predict(x)
    for key, value in ours.items():
        np.testing.assert_allclose(value, theirs[key], rtol=0, atol=1e-9, err_msg=key)


def test_dropout_keeps_and_scales_as_torch_does():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    theirs = torch.nn.Dropout(0.3)(torch.ones(400, 250, dtype=torch.float64)).numpy()
    ours, _ = tn.Dropout(0.3, rng=0).forward(np.ones((400, 250)))
    assert np.unique(ours) == pytest.approx(np.unique(theirs))
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.01)


def test_matt_mazurs_step():
    model = tn.mlp([2, 2, 2], activation=tn.Sigmoid, output=tn.Sigmoid)
    model[0].weight.value, model[0].bias.value = [[0.15, 0.25], [0.20, 0.30]], [0.35, 0.35]
    model[2].weight.value, model[2].bias.value = [[0.40, 0.50], [0.45, 0.55]], [0.60, 0.60]
    x, y = [0.05, 0.10], [0.01, 0.99]
    assert model(x)[0] == pytest.approx([0.75136507, 0.772928465], abs=5e-10)
    history = tn.fit(
        model, x, y, loss=tn.MSE(), optimizer=tn.SGD(model.parameters(), 0.5), epochs=1
    )
    assert history.loss == pytest.approx([0.298371109], abs=5e-10)
    assert model[0].weight.value[0, 0] == pytest.approx(0.149780716, abs=5e-10)
    assert model[2].weight.value[0, 0] == pytest.approx(0.35891648, abs=5e-9)
