import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot as plt
from PIL import Image

import tinynet as tn
from tests.helpers import X, Y, network, train
from tinynet import datasets, plot

AWKWARD = r"_cost in $\oops{ and $"
TABLE = {AWKWARD: X[:, 0], "b": X[:, 1]}
PICTURES = {
    "loss_curves": lambda model, ax: plot.loss_curves(
        {AWKWARD: train(model, validation=(X, Y))}, ax=ax
    ),
    "gradient_norms": lambda model, ax: plot.gradient_norms(
        {AWKWARD: model}, X, Y, loss=tn.BCE(), ax=ax
    ),
    "points": lambda model, ax: plot.points(TABLE, Y, ax=ax),
    "decision_regions": lambda model, ax: plot.decision_regions(
        model, X, Y, ax=ax, mark_errors=True
    ),
    "surface": lambda model, ax: plot.surface(model, TABLE, Y, ax=ax),
    "hidden_space": lambda model, ax: plot.hidden_space(model, TABLE, Y, ax=ax),
    "network": lambda model, ax: plot.network(model, ax=ax),
}


@pytest.mark.parametrize("name", PICTURES)
def test_each_picture_uses_its_axes_and_keeps_text_as_text(name, monkeypatch):
    monkeypatch.setattr(plt, "show", pytest.fail)
    model, settings = network(), dict(matplotlib.rcParams)
    train(model, TABLE)
    ax = plt.figure().add_subplot(projection="3d" if name == "surface" else None)
    assert PICTURES[name](model, ax) is ax
    ax.figure.canvas.draw()  # would raise if the name were read as mathematics
    texts = [text.get_text() for text in ax.figure.findobj(matplotlib.text.Text)]
    assert AWKWARD in texts or name == "hidden_space"
    assert PICTURES[name](model, None) is not ax and dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize("ending", [[], [tn.Sigmoid()]])
def test_the_regions_split_where_the_model_does(ending):
    dense = tn.Dense(2, 1, init=lambda shape, rng: [[1], [0]])
    dense.bias.value -= 0.5
    ax = plot.decision_regions(tn.Sequential(dense, *ending), X, Y, resolution=10)
    assert ax.collections[0].get_array().tolist() == [[False] * 5 + [True] * 5] * 10


def test_the_animation_has_a_frame_for_each_model(tmp_path):
    plot.animation({0: network(0), 50: network(1)}, X, Y).save(tmp_path / "a.gif", writer="pillow")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 2


def test_data_of_another_width_is_refused():
    with pytest.raises(ValueError, match=r"\(4, 3\).*\(rows, 2\)"):
        plot.decision_regions(tn.mlp([3, 1]), np.ones((4, 3)), Y)


@pytest.mark.parametrize(
    "make", [datasets.quadrant_xor, datasets.rings, datasets.moons, datasets.spirals]
)
def test_data_sets_are_seeded_and_neighbours_share_a_class(make):
    x, y = make(400, rng=0)
    np.testing.assert_array_equal(make(400, rng=0)[0], x)
    nearest = np.linalg.norm(x - x[:, None], axis=2).argsort()[:, 1]
    assert x.shape == (400, 2) and 0.4 < y.mean() < 0.6 and (y[nearest] == y).mean() > 0.9


def test_a_noisy_gate_is_its_truth_table_with_noise():
    x, y = datasets.gate("NAND", copies=50, noise=0.05, rng=0)
    assert 0 < (x % 1).min() < (x % 1).max() < 0.05
    np.testing.assert_array_equal(y, 1 - x.astype(int).prod(axis=1))
