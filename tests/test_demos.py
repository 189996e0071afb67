"""Each demo is held to figures that were measured with torch or plain NumPy on the same recipe."""

import importlib

import numpy as np
import pytest
from pytest import approx

import tinynet as tn
from tests.helpers import X, Y
from tinynet.course.demos import stream, xor


@pytest.fixture
def run(tmp_path, capsys):
    def run(name):
        found = importlib.import_module(f"tinynet.course.demos.{name}").run(
            tmp_path / "picture.png"
        )
        assert (tmp_path / "picture.png").stat().st_size > 10_000
        assert capsys.readouterr().out.isascii()
        return found

    return run


def test_xor(run):
    assert run("xor") == {"right": 4, "failures": []}


@pytest.mark.slow
def test_xor_is_learned_from_nearly_every_start():
    models = [tn.mlp([2, 8, 1], output=tn.Sigmoid, rng=seed) for seed in range(100)]
    for model in models:
        xor.train(model)
    assert sum((model(X)[:, 0].round() == Y).all() for model in models) >= 99


@pytest.mark.slow
def test_gates(run):
    assert run("gates") == {
        name: {"accuracy": 1, "loss": approx(loss, abs=0.001), "by hand": 1}
        for name, loss in {"AND": 0.036, "OR": 0.019, "NAND": 0.036}.items()
    }


@pytest.mark.slow
def test_compose(run):
    found = run("compose")
    (zeros, ones), (tuned_zeros, tuned_ones) = found["wired"], found["tuned"]
    assert 0.03 < zeros[0] < zeros[1] < 0.055 and 0.88 < ones[0] < ones[1] < 0.92
    assert tuned_zeros[1] < zeros[0] and tuned_ones[0] > ones[1]


@pytest.mark.slow
def test_linear(run):
    found = run("linear")
    assert found["loss"] == approx(np.log(2)) and found["outputs"] == approx([0.5] * 4)
    assert [name for name, passes in found["passes"].items() if not passes] == ["XOR"]


@pytest.mark.slow
def test_features(run):
    expected = {"loss": approx(0.057, abs=0.002), "Cartesian": approx(0.5, abs=0.15)}
    assert run("features") == {"lifted": 1, "polar": 1, **expected}


@pytest.mark.slow
def test_hidden(run):
    assert {name: [f"{loss:.12g}" for loss in row] for name, row in run("hidden").items()} == {
        "shared bias": ["0.772665997238", "0.66115916441", "0.0175606591511", "0.00271914304694"],
        "bias per unit": [
            "0.772665997238",
            "0.661148076024",
            "0.0159942921065",
            "0.00258270122549",
        ],
    }


@pytest.mark.slow
def test_stream(run):
    """The reference, 0.03 to 0.055, is the range of other starts, so hold the median to it."""
    found = run("stream")
    outputs = [stream.train(seed).predict(stream.CORNERS)[:, 0] for seed in range(1, 10)]
    assert found["right"] == 4 and all((output.round() == Y).all() for output in outputs)
    assert 0.03 < np.median([found["loss"], *(tn.BCE()(output, Y) for output in outputs)]) < 0.055


@pytest.mark.slow
def test_restarts(run):
    assert run("restarts") == {
        "Sigmoid": approx([0.80, 0.99, 1.00, 1.00], abs=0.04),
        "Tanh": approx([0.58, 0.94, 0.99, 1.00], abs=0.04),
        "diagnosis": "flat spot or local minimum",
    }


@pytest.mark.slow
def test_quadrants(run):
    two, three, four, eight = run("quadrants")["medians"]
    assert (two, three, eight) == approx((0.83, 0.89, 0.99), abs=0.02)
    # Four units end near 0.85, 0.92 or 0.97, so a median of 12 starts jumps between the last two.
    assert 0.90 < four < 0.98


def test_vanishing(run):
    (sigmoid, tanh, large), causes = zip(*run("vanishing").values())
    assert causes == ("vanishing gradients", "has not learned", "exploding gradients")
    assert sigmoid < 1e-5 and 0.1 < tanh < 10 and large > 100
