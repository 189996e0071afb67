"""Data as people hold it, at every public door."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import tinynet as tn
from tests.helpers import X, Y, network, train, weights
from tests.specimens import Residual


def stream(model, x, y):
    options = {"optimizer": tn.SGD(model.parameters(), 0.5), "epochs": 1, "steps_per_epoch": 2}
    return tn.fit_stream(model, [(x, y)] * 2, loss=tn.BCE(), **options).loss


DOORS = {
    "predict": lambda model, x, y: model.predict(x),
    "forward": lambda model, x, y: model.forward(x)[0],
    "a layer's forward": lambda model, x, y: model[0].forward(x)[0],
    "fit": lambda model, x, y: train(model, x, y).loss,
    "fit in batches": lambda model, x, y: train(model, x, y, batch_size=3, rng=0).loss,
    "validation": lambda model, x, y: train(model, validation=(x, y)).val_loss,
    "fit_stream": stream,
    "fit_many": lambda model, x, y: (
        tn.fit_many([model], x, y, loss=tn.BCE(), optimizer=tn.SGD, epochs=2)[0].loss
    ),
    "gradcheck": lambda model, x, y: tn.gradcheck(model[:1], x).findings[0].error,
    "explain": lambda model, x, y: (
        tn.explain(model, x, y, loss=tn.BCE()).stages[-1].arrays["dL/dx"]
    ),
    "diagnose": lambda model, x, y: tn.diagnose(model, x, y, loss=tn.BCE()).loss,
}
every_door = pytest.mark.parametrize("door", DOORS.values(), ids=DOORS)


def read_only(a):
    return np.broadcast_to(a, a.shape)


def frame(a):
    return pd.DataFrame(a) if a.ndim == 2 else pd.Series(a)


FORMS = [
    np.ndarray.tolist,
    *(lambda a, t=t: a.astype(t) for t in (int, bool, np.uint8, np.float16, "f", ">f8", object)),
    read_only,
    np.asfortranarray,
    np.ma.array,
    lambda a: np.repeat(a, 2, axis=0)[::2],
    lambda a: np.vectorize(Decimal)(a.astype(int).astype(object)),
    frame,
    lambda a: frame(a).astype("Int64"),
    lambda a: frame(a).astype({0: bool} if a.ndim == 2 else "category"),
]


@every_door
def test_every_form_gives_the_result_of_clean_floats(door):
    expected = door(network(), X, Y)
    for form in FORMS:
        np.testing.assert_array_equal(door(network(), form(X), form(Y)), expected)


def holding(value):
    rows = X.tolist()
    rows[2][1] = value
    return rows


BAD = [
    *(
        (holding(v), "row 2, column 1")
        for v in (np.nan, np.inf, None, "1", 1j, 1e39, 10**400, pd.NA)
    ),
    (holding(datetime.date(2020, 1, 1)), "row 2, column 1"),
    (np.array(holding(np.nan), np.float32), "row 2, column 1"),
    (np.ma.masked_equal(holding(7), 7), "masked at row 2, column 1"),
    (list(np.ma.masked_equal(holding(7), 7)), "masked at row 2, column 1"),
    (X.astype(int).astype("datetime64[ns]"), "row 0, column 0"),
    (pd.DataFrame({"a": Y, "b": pd.date_range("2020", periods=4)}), "row 0, column 'b'"),
    (pd.DataFrame({"a": Y, "b": [0, 1, None, 1]}), "row 2, column 'b'"),
    (np.ones((4, 3)), r"\(4, 3\).*\(rows, 2\)"),
    (np.ones((4, 2, 2)), r"\(4, 2, 2\).*reshape"),
    ([[0, 0], [1]], "differ in length"),
    ({"a": [0, 1], "b": [0, 1, 1]}, r"'b'.*\(3,\).*\(2,\)"),
    (pd.DataFrame(X, columns=["a", "a"]), "two columns named 'a'"),
]


@every_door
def test_bad_data_is_named_before_any_weight_changes(door):
    model = network(dtype=np.float32)
    before = weights(model)
    for x, message in BAD:
        with pytest.raises(ValueError, match=message):
            door(model, x, Y)
    np.testing.assert_array_equal(weights(model), before)


def test_a_bad_value_far_down_keeps_its_row_number():
    x = np.zeros((5000, 2))
    x[4321, 1] = np.nan
    for door in (
        network().predict,
        tn.Standardize.from_data,
        lambda x: train(network(), x, x[:, 0]),
    ):
        with pytest.raises(ValueError, match="row 4321, column 1"):
            door(x)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, Y[:3], r"\(3,\).*\(4, 1\)"),
        (X[:0], Y[:0], r"\(0, 2\).*at least one row"),
        (X, [0, np.nan, 1, 0], "y holds nan at row 1"),
    ],
)
def test_mismatched_rows(x, y, message):
    with pytest.raises(ValueError, match=message):
        train(network(), x, y)


def test_a_flat_x_is_one_example_or_the_one_column():
    assert network()([0, 1]).shape == (1, 1)
    assert tn.mlp([1, 3])([0, 1]).shape == (2, 3)
    assert network()(X[:0]).shape == (0, 1)


def test_columns_are_matched_by_name():
    model, table = network(), pd.DataFrame(X, columns=["a", "b"])
    history = train(model, table, validation=(table[["b", "a"]], Y))
    expected = model(X)
    assert history.val_loss[-1] == pytest.approx(tn.BCE()(expected, Y))
    swapped = table[["b", "a"]].assign(note="text")
    for x in (swapped, swapped.to_dict("list"), table[["b", "a"]].to_records()):
        np.testing.assert_array_equal(model(x), expected)
        np.testing.assert_array_equal(tn.Sequential(model[:2], model[2:])(x), expected)
    for row in (swapped.iloc[1], {"b": 1, "a": 0}):
        np.testing.assert_allclose(model(row), expected[[1]])
    assert train(model, swapped, lr=0).loss[0] == pytest.approx(history.val_loss[-1])
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        model(table[["a"]])


def test_standardize_remembers_its_columns_too():
    table = pd.DataFrame({"a": [1.0, 3.0], "b": [100.0, 50.0]})
    model = tn.Sequential(tn.Standardize.from_data(table), tn.Tanh())
    np.testing.assert_allclose(model(table[["b", "a"]]), np.tanh([[-1, 1], [1, -1]]))


def test_names_reach_through_records_and_wrappers():
    table = pd.DataFrame(X, columns=["a", "b"])
    model, swapped = tn.mlp([2, 2], rng=0), table[["b", "a"]]
    train(model, table, X, loss=tn.MSE())
    for rows in (swapped.to_dict("records"), [row for _, row in swapped.iterrows()]):
        np.testing.assert_array_equal(model(rows), model(X))
    np.testing.assert_array_equal(Residual(model)(swapped), X + model(X))
