from itertools import combinations, pairwise

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex
from PIL import Image

import tinynet as tn
from tests.helpers import X, Y, network, train, weights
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
    "backprop": lambda model, ax: plot.backprop(model, TABLE, Y, loss=tn.BCE(), ax=ax),
}
WITH_DATA = {
    "points": lambda model, x, y: plot.points(x, y),
    "decision_regions": plot.decision_regions,
    "surface": plot.surface,
    "hidden_space": plot.hidden_space,
    "gradient_norms": lambda *given: plot.gradient_norms(*given, loss=tn.BCE()),
    "backprop": lambda *given: plot.backprop(*given, loss=tn.BCE()),
}


def new_axes(name, figure):
    return figure.add_subplot(projection="3d" if name == "surface" else None)


def pixels(ax):
    ax.figure.canvas.draw()
    return np.array(ax.figure.canvas.buffer_rgba())


def overlapping(ax):
    ax.figure.draw_without_rendering()
    boxes = {text: text.get_window_extent() for text in ax.texts}
    return [(a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])]


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", PICTURES)
def test_each_picture_uses_its_axes_and_keeps_text_as_text(name, monkeypatch):
    monkeypatch.setattr(plt, "show", pytest.fail)
    model, settings = network(), dict(matplotlib.rcParams)
    train(model, TABLE)
    ax = new_axes(name, plt.figure().subfigures(1, 2)[0])
    assert PICTURES[name](model, ax) is ax
    ax.figure.canvas.draw()  # would raise if the name were read as mathematics
    texts = [text.get_text() for text in ax.figure.findobj(matplotlib.text.Text)]
    assert AWKWARD in texts or name == "hidden_space"
    assert PICTURES[name](model, None) is not ax and dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize("name", PICTURES)
def test_each_picture_shows_on_a_dark_style(name):
    with plt.style.context("dark_background"):
        ax = PICTURES[name](network(), None)
    colours = [text.get_color() for text in ax.texts]
    colours += [line.get_markerfacecolor() for line in ax.lines if line.get_marker() == "o"]
    colours += [text.get_bbox_patch().get_facecolor() for text in ax.texts if text.get_bbox_patch()]
    if name == "network":  # white numbers, on black circles and labels
        assert [to_hex(c) == "#ffffff" for c in colours].count(True) == len(ax.texts)
    else:
        colours += [
            dots.get_facecolor()[0] for dots in ax.collections if dots.get_label()[0] != "_"
        ]
        assert "#000000" not in map(to_hex, colours)


@pytest.mark.parametrize("name", ["decision_regions", "hidden_space", "network", "backprop"])
def test_a_second_model_takes_the_place_of_the_first(name):
    once, twice = plt.subplots()[1], plt.subplots()[1]
    PICTURES[name](network(1), twice)
    assert np.array_equal(*(pixels(PICTURES[name](network(), ax)) for ax in (once, twice)))


def test_curves_and_points_add_to_their_axes():
    _, (losses, norms, dots) = plt.subplots(3)
    for seed in (0, 1):
        plot.loss_curves(train(network(seed)), ax=losses)
        plot.gradient_norms(network(seed), X, Y, loss=tn.BCE(), ax=norms)
        plot.points(X, Y + seed, ax=dots)
    for ax in (losses, norms):
        assert len({line.get_color() for line in ax.lines}) == len(key(ax)) == 2
    assert norms.xaxis_inverted() and key(dots) == ["class 0", "class 1", "class 2"]


def test_a_users_contour_does_not_shift_the_legend():
    ax = plt.subplots()[1]
    ax.contour([[0, 1], [1, 2]])
    assert key(plot.points(X, Y, ax=ax)) == ["class 0", "class 1"]


@pytest.mark.parametrize("classes", [10, 25])
def test_each_class_has_its_own_colour(classes):
    ax = plot.points(np.ones((classes, 2)), range(classes))
    assert len({to_hex(dots.get_facecolor()[0]) for dots in ax.collections}) == classes


@pytest.mark.parametrize("position", [0, 2])
def test_a_nan_model_is_refused(position):
    model = network()
    model[position].weight.value[0, 0] = np.nan
    draws = [draw for name, draw in WITH_DATA.items() if name != "points"]
    draws += [
        lambda *_: plot.network(model),
        lambda *_: plot.animation({0: network(), 1: model}, X, Y),
    ]
    for draw in draws:
        with pytest.raises(ValueError, match=f"{position}.weight holds NaN"):
            draw(model, X, Y)


@pytest.mark.parametrize("name", WITH_DATA)
def test_tables_give_one_picture_and_misaligned_rows_none(name):
    pd, pl, pa = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])
    draw, model, columns = WITH_DATA[name], network(), {"a": X[:, 0], "b": X[:, 1]}
    train(model, columns)
    expected = pixels(draw(model, columns, Y))
    if name != "points":  # a model finds its columns by name
        columns = {"b": X[:, 1], "a": X[:, 0]}
    for frame, series in (
        (pd.DataFrame, pd.Series),
        (pl.DataFrame, pl.Series),
        (pa.table, pa.array),
    ):
        assert np.array_equal(pixels(draw(model, frame(columns), series(Y))), expected)
    with pytest.raises(ValueError, match="another order"):
        draw(model, pd.DataFrame(columns), pd.Series(Y).sort_values())


def test_named_targets_are_matched_to_their_outputs():
    model = tn.mlp([2, 2], output=tn.Sigmoid, rng=0)
    train(model, X, {"no": 1 - Y, "yes": Y})
    swapped = plot.decision_regions(model, X, {"yes": Y, "no": 1 - Y})
    assert np.array_equal(pixels(swapped), pixels(plot.decision_regions(model, X, Y)))


@pytest.mark.parametrize("outputs", [1, 2, 3])
def test_in_the_hidden_space_each_point_lies_in_the_region_of_its_prediction(outputs):
    x, model = datasets.spirals(90, rng=0)[0], tn.mlp([2, 9, 9, outputs], output=tn.Sigmoid, rng=0)
    scores = model(x)
    predicted = scores.argmax(1) if outputs > 1 else scores[:, 0].round()
    mesh, *classes = plot.hidden_space(model, x, predicted).collections
    corners = mesh.get_coordinates()
    for label, dots in zip(np.unique(predicted), classes):
        across, up = np.array(dots.get_offsets()).T
        cells = corners[:, 0, 1].searchsorted(up) - 1, corners[0, :, 0].searchsorted(across) - 1
        assert np.mean(mesh.get_array()[cells] == label) > 0.9  # the rest straddle a border


def test_backprop_shows_the_published_step():
    model = tn.mlp([2, 2, 2], activation=tn.Sigmoid, output=tn.Sigmoid)
    model[0].weight.value, model[0].bias.value = [[0.15, 0.25], [0.20, 0.30]], [0.35, 0.35]
    model[2].weight.value, model[2].bias.value = [[0.40, 0.50], [0.45, 0.55]], [0.60, 0.60]
    before = weights(model)
    ax = plot.backprop(model, [[0.05, 0.10]], [[0.01, 0.99]], loss=tn.MSE())
    texts = [text.get_text() for text in ax.texts]
    after = dict(pairwise(texts))
    expected = {"h1": "0.5933", "p2": "0.7729", "loss L": "0.2984", "dL/dz2": "−0.0381"}
    expected |= {"dL/dh1": "0.03635", "0.4": "0.08217", "0.45": "0.08267", "0.15": "0.0004386"}
    assert {name: after[name] for name in expected} == expected
    # Along the edge of weight 0.4, w · dL/dz1 goes back and w · h1 goes forward.
    assert texts[texts.index("0.4") :][:4] == ["0.4", "0.08217", "0.0554", "0.2373"]
    assert np.array_equal(weights(model), before)


def test_backprop_on_a_batch_shows_one_row_and_says_so():
    model = network()
    texts = [text.get_text() for text in plot.backprop(model, X, Y, loss=tn.BCE(), row=2).texts]
    after = dict(pairwise(texts))
    assert (
        float(after["p1"]) == pytest.approx(model(X)[2, 0], rel=1e-3) and "row 2 of 4" in texts[-1]
    )
    assert float(after["loss L"]) == pytest.approx(tn.BCE()(model(X), Y), rel=1e-3)


@pytest.mark.parametrize("figure_size", [None, (6.4, 4.8)])
@pytest.mark.parametrize(
    "sizes", [(1, 1), (2, 2, 2), (2, 3, 1), (3, 4, 4, 2), (2, 8, 1), (8, 3, 8), (1, 5, 5, 1, 5)]
)
def test_no_labels_of_backprop_overlap(sizes, figure_size):
    x = {f"a name that is too long to show whole {n}": [-1.234e-5, 1e-5] for n in range(sizes[0])}
    model = tn.Sequential(tn.LeakyReLU(), tn.mlp(sizes, output=tn.Sigmoid, rng=0))
    ax = figure_size and plt.subplots(figsize=figure_size, dpi=200)[1]
    ax = plot.backprop(model, x, np.full((2, sizes[-1]), 0.1234), loss=tn.MSE(), ax=ax)
    assert not overlapping(ax)
    corners = [corner for text in ax.texts for corner in text.get_window_extent().corners()]
    assert all(ax.bbox.contains(*corner) for corner in corners)


@pytest.mark.parametrize("sizes", [(2, 2, 2), (2, 3, 2), (2, 4, 2), (1, 8, 1)])
def test_no_labels_of_network_overlap(sizes):
    ax = plot.network(tn.mlp(sizes, rng=0))
    assert not overlapping(ax)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (tn.mlp([2, 9, 1]), "2-9-1.*8 units"),
        (tn.mlp([2, 6, 6, 1]), "25 weights"),
        (tn.mlp([2, 2, 2, 2, 2, 1]), "4 Dense layers"),
        (tn.Concat(tn.Dense(2, 1)), "plain chains"),
        (tn.Sequential(tn.Concat(tn.Tanh(), tn.Tanh()), tn.Dense(4, 1)), "number of units"),
    ],
)
def test_backprop_refuses_what_it_cannot_draw(model, message):
    with pytest.raises(ValueError, match=message):
        plot.backprop(model, X, Y, loss=tn.MSE())


@pytest.mark.parametrize("ending", [[], [tn.Sigmoid()]])
def test_the_regions_split_where_the_model_does(ending):
    dense = tn.Dense(2, 1, init=lambda shape, rng: [[1], [0]])
    dense.bias.value -= 0.5
    ax = plot.decision_regions(tn.Sequential(dense, *ending), X, Y, resolution=10)
    assert ax.collections[0].get_array().tolist() == [[False] * 5 + [True] * 5] * 10


def test_the_animation_has_a_frame_for_each_model(tmp_path):
    ax = plt.figure().subfigures(1, 2)[0].subplots()
    plot.animation({0: network(0), 50: network(1)}, X, Y, ax=ax).save(
        tmp_path / "a.gif", writer="pillow"
    )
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
