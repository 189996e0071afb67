"""pandas, polars and pyarrow agree, and column names hold wherever the layers go."""

import datetime
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tinynet as tn
from tests.helpers import X, Y, network, train
from tests.specimens import Gain, normal

close = np.testing.assert_allclose
every_library = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


def table(rows=30):
    return pd.DataFrame(normal(rows, 2), columns=["a", "b"])


def regress(model, x, y, **options):
    return train(model, x, y, **{"loss": tn.MSE(), "lr": 0.2, "epochs": 200, **options})


@every_library
@pytest.mark.parametrize("kind", [int, float, bool, Decimal])
def test_columns_are_read_by_name(frame, kind):
    a, b, y = ([kind(int(value)) for value in column] for column in (*X.T, Y))
    model, targets = network(), frame({"label": y})
    history = train(model, frame({"a": a, "b": b}), targets["label"])
    assert history.loss == train(network()).loss and model.input_names == ("a", "b")
    assert (model(frame({"note": list("wxyz"), "b": b, "a": a})) == model(X)).all()
    assert tn.BCE()(model(X), targets) == tn.BCE()(model(X), Y)


@every_library
@pytest.mark.parametrize(
    ("column", "row"),
    [
        ([1, None], 1),
        ([1.5, None], 1),
        ([1.5, np.nan], 1),
        ([True, None], 1),
        (["x", "y"], 0),
        ([datetime.date(2020, 1, 1)] * 2, 0),
        ([datetime.datetime(2020, 1, 1)] * 2, 0),
        ([datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)] * 2, 0),
        ([datetime.timedelta(1)] * 2, 0),
        ([datetime.time(1)] * 2, 0),
    ],
)
def test_gaps_text_dates_and_durations_are_named(frame, column, row):
    data = frame({"a": [0.0, 1.0], "odd": column})
    for read in (network(), tn.Standardize.from_data):
        with pytest.raises(ValueError, match=f"row {row}, column 'odd'"):
            read(data)
    with pytest.raises(ValueError, match=f"y holds .* row {row}"):
        train(network(), X[:2], data["odd"])


def test_categories_are_their_values_and_a_gap_is_refused():
    band = pd.cut([15, 30, 95], [0, 18, 90], labels=[5, 7])
    coded = pa.array([5, 7, None]).dictionary_encode()
    for data in (pd.DataFrame({"band": band}), pa.table({"band": coded}), {"band": band}):
        with pytest.raises(ValueError, match="row 2, column 'band'"):
            tn.ReLU()(data)
    for data in (pd.DataFrame({"band": band[:2]}), pa.table({"band": coded[:2]})):
        assert tn.ReLU()(data).tolist() == [[5], [7]]


def test_a_lazy_frame_and_a_repeated_name_are_refused():
    with pytest.raises(TypeError, match="collect"):
        network()(pl.DataFrame({"a": [1], "b": [2]}).lazy())
    with pytest.raises(ValueError, match="two columns named 'a'"):
        network()(pa.table([[1], [2]], names=["a", "a"]))


def test_a_table_whose_names_cannot_be_read_is_refused():
    with pytest.raises(TypeError, match=r"RecordBatch.*by name"):
        network()(pa.RecordBatch.from_pydict({"a": [1], "b": [2]}))


def test_any_label_may_name_a_column():
    x, model = pd.DataFrame(normal(9, 3), columns=[1.0, np.nan, 2.0]) > 0, tn.mlp([3, 1])
    regress(model, x, normal(9), epochs=1)
    close(model(x.iloc[:, ::-1]), model(x.to_numpy()))


@every_library
def test_a_mixed_frame_costs_one_float_copy(frame):
    columns = {f"c{i}": normal(50_000, seed=i) for i in range(20)}
    data, model = frame({**columns, "flag": columns["c0"] > 0}), tn.mlp([21, 1])
    model(data)
    tracemalloc.start()
    model(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * 50_000 * 21 * 8


def test_narwhals_is_loaded_only_for_a_frame():
    code = (
        "import sys, tinynet as tn; m = tn.mlp([1, 1]); o = tn.SGD(m.parameters()); "
        "tn.fit(m, {'a': [1, 2]}, [1, 2], loss=tn.MSE(), optimizer=o, epochs=1); m(3); "
        "sys.exit('narwhals' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_same_index_in_another_order_is_refused():
    x = table()
    shuffled, model = x.sample(frac=1, random_state=0), tn.mlp([2, 1], rng=0)
    stream = {"loss": tn.MSE(), "optimizer": tn.SGD(model.parameters()), "epochs": 1}
    for call in (
        lambda: regress(model, shuffled, x.a),
        lambda: regress(model, x, x.a, sample_weight=shuffled.b.abs()),
        lambda: regress(model, x.to_numpy(), x.a, sample_weight=shuffled.b.abs()),
        lambda: regress(model, x, x.a, validation=(x, shuffled.a)),
        lambda: regress(model, dict(x.items()), shuffled[["a"]]),
        lambda: model({"a": x.a, "b": shuffled.b}),
        lambda: tn.MSE()(x.a, shuffled.a),
        lambda: tn.explain(model, shuffled, x.a, loss=tn.MSE()),
        lambda: tn.fit_stream(model, [(shuffled, x.a)], steps_per_epoch=1, **stream),
    ):
        with pytest.raises(ValueError, match=r"another order.*\.loc\["):
            call()
    for y in (x.a.loc[shuffled.index], shuffled.a.to_numpy(), shuffled.a.set_axis(x.index + 99)):
        assert regress(model, shuffled, y).loss[-1] < 1e-12


@pytest.mark.parametrize("front", [[], [tn.Dropout(0)], [Gain(2)], [tn.Concat(tn.Tanh())]])
def test_names_survive_regrouping_and_an_interruption(front):
    def interrupt(_):
        raise KeyboardInterrupt

    x, model = table(), tn.Sequential(*front, tn.mlp([2, 4, 1], rng=0))
    with pytest.raises(KeyboardInterrupt):
        regress(model, x, x.a, on_epoch=interrupt)
    for regrouped in (tn.Sequential(*model), tn.Concat(model), tn.Sequential(*front, *model[-1])):
        assert regrouped.input_names == ("a", "b")
        close(regrouped(x[["b", "a"]]), model(x.to_numpy()))


def test_one_activation_may_lead_models_with_different_columns():
    shared = tn.Tanh()
    for name in ("a", "b"):
        model = tn.Sequential(shared, tn.Dense(1, 1))
        regress(model, table()[[name]], table().a, epochs=1)
        assert model.input_names == (name,)


def test_the_columns_of_y_keep_their_outputs():
    x, model = table(), tn.mlp([2, 2], rng=0)
    y = pd.DataFrame({"u": x.a, "v": -x.b})
    regress(model, x, y)
    history = regress(tn.Sequential(*model), x, y[["v", "u"]], validation=(x, y))
    assert max(history.loss + history.val_loss) < 1e-12
    regress(model, x, pd.DataFrame({"v": x.b, "w": x.a}), epochs=400)
    close(model(x), x[["b", "a"]], atol=1e-6)
    assert model.output_names == ("v", "w")


def test_standardize_keeps_the_labels_of_its_arguments():
    x = table() * [1, 50] + [1000, 0]
    expected = (x - x.mean()) / x.std()
    for mean, scale in ((x.mean(), x.std()[::-1]), (dict(x.mean()), x.std().to_numpy())):
        close(tn.Standardize(mean, scale)(x[["b", "a"]]), expected)
    assert tn.Standardize(pd.Series([1, 2]), pd.Series([3, 4])).input_names is None


def test_standardize_inverse_undoes_it():
    y = pd.DataFrame({"when": 1.7e9 + 1e3 * normal(50), "gap": 1e-9 * normal(50), "same": 14.62})
    scale = tn.Standardize.from_data(y)
    close(scale.inverse()(scale(y)), y, rtol=1e-13, atol=1e-24)
    assert tn.Sequential(tn.Dense(1, 3), scale.inverse()).output_names == tuple(y.columns)


def test_a_loss_matches_two_frames_by_name_and_a_gap_in_y_is_named():
    x = table()
    assert tn.MSE()(x, x[["b", "a"]]) == 0
    with pytest.raises(ValueError, match="y holds nan at row 0, column 'b'"):
        regress(tn.mlp([2, 2]), x, x.assign(b=np.nan))
