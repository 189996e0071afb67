import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinynet as tn
from tests.helpers import X, models_and_inputs, network, train, weights
from tests.specimens import Gain, Noisy
from tinynet.saving import archive

VERSION_1 = Path(__file__).parent / "data" / "version1.npz"  # never regenerate this file
ROWS = {"when": [1.7e9 + 300, 1.7e9 - 900], "größe": [160, 181], "age": [30, 52]}


def test_a_version_1_file_opens_whole():
    model = tn.load(VERSION_1)
    expected = [[0.3917019, 0.230907, 0.3773911], [0.2740121, 0.3437021, 0.3822857]]
    np.testing.assert_allclose(model(ROWS), expected, atol=1e-6)
    assert (model(ROWS).dtype, model.input_names) == (np.float32, ("age", "größe", "when"))
    assert (model[2].momentum, model[4].p) == (0.2, 0.25)


@given(models_and_inputs(), st.sampled_from([np.float32, np.float64]))
def test_random_models_round_trip(tmp_path, case, dtype):
    model, x = case
    model.astype(dtype).forward(x)  # moves any running statistics
    tn.save(model, tmp_path / "m")
    loaded = tn.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded(x), model(x), strict=True)
    assert repr(loaded) == repr(model)


def test_a_fresh_process_predicts_the_same(tmp_path):
    model, path = network(), tmp_path / "m.bin"
    train(model, {"a": X[:, 0], "b": X[:, 1]})
    tn.save(model, str(path))
    code = f"import tinynet; print(tinynet.load({str(path)!r})({{'b': 1, 'a': 0}}).item())"
    assert float(subprocess.check_output([sys.executable, "-c", code])) == model([0, 1]).item()
    assert os.listdir(tmp_path) == ["m.bin"]


def test_a_users_layers_load_into_a_model_made_in_code(tmp_path):
    model, fresh = (tn.Sequential(Gain(2), Noisy(), network(seed)) for seed in (0, 1))
    train(model)
    model[1].rescale = 3.5
    tn.save(model.astype(np.float32), tmp_path / "m")
    with pytest.raises(ValueError, match=r"Gain.*into=model"):
        tn.load(tmp_path / "m")
    assert tn.load(tmp_path / "m", into=fresh) is fresh
    np.testing.assert_array_equal(weights(fresh), weights(model), strict=True)
    assert (fresh[1].mean, fresh[1].rescale) == (model[1].mean, 3.5)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path, diverged = tmp_path / "m", network()
    path.write_bytes(b"old")
    diverged[0].bias.value += np.nan
    with pytest.raises(ValueError, match=r"0\.bias holds NaN"):
        tn.save(diverged, path)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "MAX_BYTES", 1000)
        with pytest.raises(ValueError, match="over the limit"):
            tn.save(network(), path)
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(OSError):
        tn.save(network(), path)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"old", ["m"])


def rewrite(source, path, change):
    with np.load(source) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("__header__").item())
    change(header, arrays)
    np.savez(path, __header__=json.dumps(header), **arrays)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was run",)


@pytest.mark.parametrize("into", [False, True])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda h, a: h.update(version=3), "version 3.*upgrade"),
        (lambda h, a: h.update(format="other"), "not tinynet's"),
        (lambda h, a: h["layers"]["1"].update({"class": "os.system"}), "os.system"),
        (lambda h, a: a.pop("2.bias"), "2.bias is missing"),
        (lambda h, a: a.update(more=np.ones(1)), "more is extra"),
        (lambda h, a: a.update({"2.bias": np.ones(2)}), r"2.bias has shape \(2,\)"),
        (lambda h, a: a.update({"2.bias": np.ones(1, "f")}), "not all float64"),
        (lambda h, a: a.update({"2.bias": np.array([np.inf])}), "NaN or inf"),
        (lambda h, a: a.update({"2.bias": np.array([Trap()])}), "a pickle"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, change, cause, into):
    path, target = tmp_path / "bad.npz", network(1)
    tn.save(network(), path)
    rewrite(path, path, change)
    with pytest.raises(ValueError, match=f"bad.npz.*{cause}"):
        tn.load(path, into=target if into else None)
    np.testing.assert_array_equal(weights(target), weights(network(1)))


def test_foreign_files_and_huge_claims_are_refused(tmp_path):
    path, claim = tmp_path / "m.npz", io.BytesIO()
    for content in (b"", b"a,b\n1,2\n", VERSION_1.read_bytes()[:-30]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="empty, cut short or foreign"):
            tn.load(path)
    np.savez(path, x=X)
    with pytest.raises(ValueError, match="no tinynet header"):
        tn.load(path)
    tn.save(network(), path)
    np.lib.format.write_array_header_1_0(
        claim, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with zipfile.ZipFile(path, "a") as file:
        file.writestr("huge.npy", claim.getvalue())
    with pytest.raises(ValueError, match="limit of 1 GiB"):
        tn.load(path)


@settings(max_examples=200)
@given(st.data())
def test_damaged_bytes_are_refused_or_harmless(tmp_path, data):
    content = bytearray(VERSION_1.read_bytes())
    start = data.draw(st.integers(0, len(content)))
    content[start : start + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=9))
    (tmp_path / "m").write_bytes(content)
    try:
        model = tn.load(tmp_path / "m")
    except ValueError as error:
        assert str(tmp_path / "m") in str(error)
    else:
        np.testing.assert_array_equal(model(ROWS), tn.load(VERSION_1)(ROWS))


@settings(max_examples=200)
@given(st.data())
def test_a_damaged_header_is_refused_or_gives_a_working_model(tmp_path, data):
    def change(node, _):
        key = data.draw(st.sampled_from(sorted(node)))
        if isinstance(node[key], dict) and node[key] and data.draw(st.integers(0, 5)):
            return change(node[key], _)
        node[key] = data.draw(st.sampled_from([None, -1, 1e999, "Tanh", [], {}, [[1]], True]))

    rewrite(VERSION_1, tmp_path / "m.npz", change)
    try:
        model = tn.load(tmp_path / "m.npz")
    except ValueError as error:
        assert "m.npz" in str(error)
    else:
        assert np.isfinite(model([30, 160, 1.7e9])).all()


def test_every_kind_of_state_in_a_users_layer_comes_back(tmp_path):
    saved, fresh = Gain(), Gain()
    saved.order, fresh.order = (np.broadcast_to(order, 2) for order in ([1, 0], [0, 1]))
    saved.mean, fresh.mean = np.ones(2), None
    saved.counts, fresh.counts = {"rows": 7}, {"rows": 0}
    tn.save(saved, tmp_path / "m")
    tn.load(tmp_path / "m", into=fresh)
    assert (list(fresh.order), list(fresh.mean), fresh.counts) == ([1, 0], [1, 1], {"rows": 7})
