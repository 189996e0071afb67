import collections
import dataclasses
import datetime
import enum
import functools
import io
import json
import logging
import os
import pickle
import random
import re
import stat
import subprocess
import sys
import threading
import types
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinynet as tn
from tests.data import every_kind, own_layers
from tests.helpers import X, models_and_inputs, network, train, weights
from tests.specimens import Gain, Noisy
from tinynet.model.built_ins import BUILT_INS
from tinynet.saving import archive

DATA = Path(__file__).parent / "data"  # never regenerate the model files here
VERSION_1, VERSION_2 = DATA / "version1.npz", DATA / "version2.npz"
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX files and signals")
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


def saved(model, **options):
    file = io.BytesIO()
    tn.save(model, file, **options)
    return file


def state(*things):
    return pickle.dumps(things)


# Frozen files


def test_a_version_1_file_of_a_users_layers_opens_whole():
    model = tn.load(DATA / "version1_own_layers.npz", into=own_layers.fresh_model())
    expected = own_layers.used_model()
    np.testing.assert_allclose(model(own_layers.X)[0], [-0.46699519305470, -0.92121024823466])
    for name in ("temperature", "mean", "seen", "stats", "window", "counts", "metadata"):
        assert repr(getattr(model[2], name)) == repr(getattr(expected[2], name))
    assert (model.input_names, model.output_names) == (("a", "b"), ("p", "q"))
    assert (model[0].passes, model[0][2].p, list(model.classes)) == (1, 0.3, [3, 5])


def test_a_version_2_file_opens_whole_and_resumes():
    model, rows = tn.load(VERSION_2), {"größe": [160, 181], "age": [30, 52]}
    np.testing.assert_allclose(
        model(rows), [[0.305713, -0.780436], [-0.429058, 0.941968]], atol=1e-5
    )
    assert (model.metadata, model.output_names) == ({"units": {"größe": "cm"}}, ("low", "high"))
    assert model.notes == {(1, 2): [None, 0.5, {3}, slice(1, 2)]} and model.classes[1] == "high"
    assert model[3].rng is model[5].rng and model(rows).dtype == np.float32
    optimizer = tn.Adam(model.parameters()[1:])
    tn.load(VERSION_2, into=model, optimizer=optimizer)
    assert (optimizer.lr, optimizer.betas, optimizer.steps) == (0.02, (0.8, 0.99), 5)
    tn.fit(model, rows, [[0, 1], [1, 0]], loss=tn.MSE(), optimizer=optimizer, epochs=2)
    np.testing.assert_allclose(
        model(rows), [[0.217289, -0.311792], [-0.282722, 0.422812]], atol=1e-4
    )


def test_a_version_2_file_with_every_kind_of_attribute_opens_whole():
    model = tn.load(DATA / "version2_every_kind.npz", into=every_kind.fresh_model())
    keeper, expected = model[1], every_kind.used_model()[1]
    for name in ("gains", "code", "supplied", "slot", "values", "shared"):
        assert repr(getattr(keeper, name)) == repr(getattr(expected, name))
    assert keeper.parent is model and keeper.shared[0] is keeper.shared[1]
    assert keeper.inner[0].bias.value.tolist() == [2, 2]
    assert [g.random() for g in keeper.generators] == [g.random() for g in expected.generators]


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("SGD", 0.10623338866365004),
        ("Adam", 1.6272242554620178),
        ("LBFGS", 0.02497130213744927),
        ("LevenbergMarquardt", 0.018001972734196337),
    ],
)
def test_a_version_2_run_of_each_optimizer_goes_on_as_it_did_in_its_release(name, loss):
    model = tn.mlp([1, 3, 1])
    optimizer = getattr(tn, name)(model.parameters())
    tn.load(DATA / f"version2_{name}.npz", into=model, optimizer=optimizer)
    assert every_kind.train(model, optimizer).loss[-1] == pytest.approx(loss, rel=1e-8)


# What a layer may hold


class Holder(tn.Layer):
    temperature = 1.0

    def __init__(self, held=None):
        self.held = held


class Slotted(tn.Layer):
    __slots__ = ("count", "mean")


@dataclasses.dataclass(frozen=True, slots=True)
class Moments:
    mean: object = None


Mode = enum.Enum("Mode", "SUM MEAN")
Pair = collections.namedtuple("Pair", "low high")
VALUES = [
    *(None, float("inf"), 2**80, 1 + 2j, b"\0b", "é\0", np.float32(0.1), np.uint8(3), np.True_),
    *((1, (2.0, None), [()]), {1: "a", "1": None, (2, 3): {None: [1]}}, {"same": 1}, {3}),
    *(np.s_[..., 1:], range(3), np.dtype("f4"), Path("a/b"), collections.deque([np.ones(1)], 4)),
    *(collections.Counter("aab"), collections.OrderedDict(b=1), types.SimpleNamespace(a=[1])),
    *(np.array(["ä", "bc"]), np.array([1j]), np.array(["2020-01-01"], "M8[D]"), np.array(2.5)),
    *(np.empty((0, 3)), np.array([np.nan]), np.eye(3)[::2].T, np.array([[1, "a", None]], object)),
    *([np.ones(2, "f2"), {0: np.arange(3)}], np.broadcast_to(1, 2)),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_values_come_back_on_a_users_layer_and_on_a_built_in(value):
    for before in (None, np.zeros(2), [np.zeros(1), 5]):
        assert repr(tn.load(saved(Holder(value)), into=Holder(before)).held) == repr(value)
    model = network()
    model.extra = model[0].extra = value
    loaded = tn.load(saved(model))
    assert repr(loaded.extra) == repr(loaded[0].extra) == repr(value)


@pytest.mark.parametrize(
    ("value", "before"),
    [
        (Mode.MEAN, Mode.SUM),
        (Pair(1, np.ones(2)), Pair(0, None)),
        (Moments(np.ones(2)), Moments()),
        (collections.defaultdict(list, a=[1]), collections.defaultdict(list, b=[2])),
        ({"f": np.tanh, "n": (np.sin, 2)}, {"f": np.tanh, "n": (np.sin, 0)}),
        *((same, same) for same in (np, np.float32, logging.getLogger("a"), threading.Lock())),
        (functools.partial(np.clip, a_min=0),) * 2,
    ],
)
def test_the_model_supplies_the_code_and_the_file_the_state(value, before):
    file = saved(Holder(value))
    assert repr(tn.load(file, into=Holder(before)).held) == repr(value)
    with pytest.raises(ValueError, match=r"at held.*where the model has"):
        tn.load(file, into=Holder(np.cos))


def test_slots_and_class_defaults_come_back():
    layer, default = Slotted(), Holder()
    layer.count, layer.mean = 3, np.ones(2)
    loaded = tn.load(saved(layer), into=Slotted())
    assert (loaded.count, list(loaded.mean)) == (3, [1, 1])
    changed = Holder()
    changed.temperature = 2.5
    assert tn.load(saved(changed), into=Holder()).temperature == 2.5
    assert tn.load(saved(default), into=changed).temperature == 1.0


def test_what_was_apart_comes_back_apart_and_what_was_shared_shared():
    one, moments, table = np.zeros(2), Moments(), {"a": 1}
    model = Holder([np.ones(2), np.full(2, 2.0), Moments(1), Moments(2), table, table])
    model.parent = model
    into = Holder([one, one, moments, moments])
    tn.load(saved(model), into=into)
    assert repr(into.held) == repr(model.held)
    assert into.held[0] is one and into.held[4] is into.held[5] and into.parent is into


def test_a_reference_to_a_parameters_array_does_not_overwrite_it():
    model, into = Gain(2), Gain(2)
    for layer in (model, into):
        layer.start, layer.view = layer.gain.value, layer.gain.value[:1]
    model.gain.value = [2, 3]  # which leaves both behind
    tn.load(saved(model), into=into)
    assert (list(into.gain.value), list(into.start)) == ([2, 3], [1, 1])


def test_one_layer_at_two_positions_comes_back():
    model = tn.Sequential(*[tn.LeakyReLU(0.1)] * 2)
    assert tn.load(saved(model))([-3.0]) == tn.load(saved(model), into=model)([-3.0]) == model([-3])


@pytest.mark.parametrize(
    "make",
    [
        *(np.random.default_rng, np.random.RandomState, random.Random),
        lambda seed: np.random.Generator(np.random.MT19937(seed)),
        lambda seed: np.random.Generator(np.random.Philox(seed)),
        lambda seed: np.random.Generator(np.random.SFC64(seed)),
    ],
)
def test_generators_go_on_from_where_they_were(make):
    layer, own = Holder(make(0)), make(1)
    layer.held.random()
    file, expected = saved(layer), layer.held.random()
    assert tn.load(file, into=Holder(own)).held is own and own.random() == expected
    assert tn.load(file, into=Holder(np.random.default_rng())).held.random() == expected
    assert tn.load(file, into=Holder(make(1)), rng=5).held.random() == make(1).random()


def test_rng_seeds_rebuilt_dropouts():
    loaded = tn.load(saved(tn.Dropout(rng=0)), rng=5)
    assert loaded.rng.random() == np.random.default_rng(5).random()


def loop():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.ma.masked_array([1, 2], [0, 1]), "held is of type MaskedArray"),
        ({"a": [np.zeros(1, "i4,f4")]}, r"held\.a\.0 is an array of"),
        (datetime.date(2020, 1, 1), "held is of type date"),
        (iter([1]), "held is of type list_iterator"),
        ({1: np.ones(1), "1": np.ones(1)}, r"both be named held\.1"),
        ({"a\0b": np.ones(1)}, "held.*cannot name an array"),
        (loop(), r"held\.0 points back"),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(tmp_path, value, cause):
    (tmp_path / "m").write_bytes(b"old")
    with pytest.raises(ValueError, match=cause):
        tn.save(Holder(value), tmp_path / "m")
    assert (tmp_path / "m").read_bytes() == b"old"


@pytest.mark.parametrize("value", [print, tn.MSE(), tn.Tanh(), tn.Parameter([1.0]), Mode.SUM])
def test_code_on_a_built_in_is_refused_by_name(value):
    model = network()
    model[1].extra = value
    with pytest.raises(ValueError, match=r"1\.extra"):
        saved(model)


def test_impossible_values_are_neither_saved_nor_loaded(tmp_path):
    path, model = tmp_path / "m.npz", tn.Sequential(tn.BatchNorm(2), tn.Dropout())
    tn.save(model, path)
    rewrite(path, path, lambda h, a: a.update({"0.running_var": np.array([1.0, -1.0])}))
    for into in (None, model):
        with pytest.raises(ValueError, match=r"0\.running_var holds a negative variance"):
            tn.load(path, into=into)
    model[1].p = 1.5
    with pytest.raises(ValueError, match=r"Dropout at 1.*p must be"):
        saved(model)
    model[1].p, model[0].running_mean[0] = 0.5, np.nan
    with pytest.raises(ValueError, match=r"0\.running_mean holds NaN"):
        saved(model)


@pytest.mark.parametrize(
    ("model", "into"),
    [
        (tn.Dense(2, 2), tn.Dense(2, 2, bias=False)),
        (tn.Dense(2, 2, bias=False), tn.Dense(2, 2)),
        (tn.Standardize([0], [1]), tn.Standardize([0, 0], [1, 1])),
        (tn.Sequential(tn.Tanh()), tn.Sequential(tn.Tanh(), tn.Tanh())),
        (Holder(), Holder(tn.Parameter([1.0]))),
        (Holder(tn.Parameter([1.0])), Holder()),
    ],
)
def test_a_model_of_another_shape_is_refused_and_unchanged(model, into):
    before = state(into)
    with pytest.raises(ValueError, match="cannot load"):
        tn.load(saved(model), into=into)
    assert state(into) == before


def test_load_writes_into_the_existing_arrays():
    model, into = tn.BatchNorm(2), tn.BatchNorm(2)
    train(model, y=X, loss=tn.MSE())
    weight, mean = into.weight.value, into.running_mean
    tn.load(saved(model), into=into)
    assert into.weight.value is weight and into.running_mean is mean
    np.testing.assert_array_equal([weight, mean], [model.weight.value, model.running_mean])


# Names and metadata


def test_names_and_metadata_travel_and_replace_those_of_into():
    model, other = tn.mlp([2, 3, 2]), tn.mlp([2, 3, 2])
    model.input_names, model.output_names = "ab", "uv"
    model.metadata = {"labels": ["é", None], "n": np.int64(3), "deep": {"x": [0.1, True]}}
    model[0].metadata["unit"] = "kg"
    blank = saved(other)
    for loaded in (tn.load(saved(model)), tn.load(saved(model), into=other)):
        assert (loaded.input_names, loaded.output_names) == (("a", "b"), ("u", "v"))
        assert (loaded.metadata, loaded[0].metadata) == (model.metadata, {"unit": "kg"})
    tn.load(blank, into=other)
    assert (other.input_names, other.output_names, other.metadata) == (None, None, {})


@pytest.mark.parametrize("value", [(1, 2), {1: 2}, [float("nan")], np.ones(2), {3}, print])
def test_metadata_that_would_not_come_back_equal_is_refused(value):
    model = network()
    model.metadata["odd"] = value
    with pytest.raises(ValueError, match=r"metadata\['odd'\]"):
        saved(model)


# Resuming

OPTIMIZERS = {
    tn.SGD: {"lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 0.01},
    tn.Adam: {"lr": 0.02, "betas": (0.8, 0.9), "eps": 1e-6},
    tn.LBFGS: {"memory": 4, "weight_decay": 1e-4},
    tn.LevenbergMarquardt: {"weight_decay": [1e-3, 0, 1e-3]},
}


def test_every_built_in_optimizer_is_resumed_below():
    classes = (getattr(tn, name) for name in BUILT_INS)
    assert {cls for cls in classes if issubclass(cls, tn.Optimizer)} == set(OPTIMIZERS)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("cls", OPTIMIZERS)
def test_a_resumed_run_equals_the_unbroken_one(cls, dtype):
    x, y = tn.datasets.moons(rng=0)

    def start(seed, **settings):
        rng = np.random.default_rng(seed)
        middle = [tn.Dropout(0.2, rng=rng), tn.BatchNorm(5), tn.Dropout(0.1, rng=rng)]
        layers = [tn.Dense(2, 5, rng=rng), tn.Tanh(), *middle, tn.Dense(5, 1, rng=rng)]
        if cls not in (tn.SGD, tn.Adam):
            del layers[2:5]
        model = tn.Sequential(*layers).astype(dtype)
        return model, cls(model.parameters()[1:], **settings)  # the first is frozen

    def run(model, optimizer, epochs):
        def schedule(_):
            optimizer.lr *= 0.9

        return train(
            model, x, y, loss=tn.MSE(), optimizer=optimizer, epochs=epochs, on_epoch=schedule
        )

    unbroken, first, second = start(0, **OPTIMIZERS[cls]), start(0, **OPTIMIZERS[cls]), start(1)
    expected = run(*unbroken, 12).loss
    run(*first, 6)
    file = saved(first[0], optimizer=first[1])
    tn.load(file, into=second[0], optimizer=second[1])
    assert run(*second, 6).loss == expected[6:] and len(expected) == 12
    np.testing.assert_array_equal(weights(second[0]), weights(unbroken[0]), strict=True)
    np.testing.assert_array_equal(second[0](x), unbroken[0](x))
    np.testing.assert_array_equal(tn.load(file)(x), first[0](x))


def test_a_generator_on_the_model_resumes_mini_batches():
    def start():
        model = network()
        model.shuffle = np.random.default_rng(0)
        return model, {"optimizer": tn.Adam(model.parameters()), "rng": model.shuffle}

    (first, options), (second, others) = start(), start()
    train(first, batch_size=2, **options)
    tn.load(
        saved(first, optimizer=options["optimizer"]), into=second, optimizer=others["optimizer"]
    )
    assert train(second, batch_size=2, **others) == train(first, batch_size=2, **options)


def entry(header, name, value):
    header["optimizer"]["attributes"][name] = value


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda h, a: h.pop("optimizer"), "no optimizer"),
        (lambda h, a: h["optimizer"].update({"class": "SGD"}), "is SGD, not Adam"),
        (lambda h, a: h["optimizer"]["parameters"].reverse(), "same parameters"),
        (lambda h, a: entry(h, "lr", -1), "lr must be"),
        (lambda h, a: entry(h, "steps", -1), "steps is -1"),
        (lambda h, a: entry(h, "sums", []), "sums is not a list of 4"),
        (lambda h, a: a["__optimizer__.squares.3"].fill(-1), "negative variance"),
        (lambda h, a: a["__optimizer__.sums.3"].fill(np.nan), "NaN"),
        (lambda h, a: a.update(more=np.ones(1)), "more is extra"),
    ],
)
def test_a_failed_resume_changes_neither_model_nor_optimizer(tmp_path, change, cause):
    path, model, into = tmp_path / "m.npz", network(dtype=np.float32), network(1)
    train(model, optimizer=(trained := tn.Adam(model.parameters(), 0.1)))
    tn.save(model, path, optimizer=trained)
    rewrite(path, path, change)
    optimizer = tn.Adam(into.parameters())
    before = state(into, optimizer)
    with pytest.raises(ValueError, match=cause):
        tn.load(path, into=into, optimizer=optimizer)
    assert state(into, optimizer) == before


def test_an_optimizer_that_cannot_be_resumed_is_refused():
    model = network()
    with pytest.raises(ValueError, match="not this model's"):
        saved(model, optimizer=tn.Adam(network().parameters()))
    with pytest.raises(ValueError, match=r"Mine.*your own"):
        saved(model, optimizer=type("Mine", (tn.Adam,), {})(model.parameters()))
    with pytest.raises(ValueError, match="needs into="):
        tn.load(saved(model), optimizer=tn.Adam(model.parameters()))


@posix
def test_the_checkpoint_recipe_survives_a_kill(tmp_path):
    page = (DATA.parent.parent / "docs" / "recipes.md").read_text("utf-8")
    setup, *blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    recipe = setup + next(block for block in blocks if "def train(" in block)
    # This child stalls at the worst moment: its third draft is written, but not yet in place.
    stall = """
import os, time
synced = []
def stall(_):
    synced.append(1)
    if len(synced) == 3:
        print(flush=True)
        time.sleep(60)
os.fsync = stall
"""
    command = [sys.executable, "-c", f"{stall}{recipe}train('killed.npz')"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.kill()
    assert child.returncode == -9 and tn.load(tmp_path / "killed.npz").metadata == {"epochs": 100}
    again = f"{recipe}train('killed.npz'); train('unbroken.npz')"
    subprocess.run([sys.executable, "-c", again], cwd=tmp_path, check=True)
    killed, unbroken = (tn.load(tmp_path / name) for name in ("killed.npz", "unbroken.npz"))
    np.testing.assert_array_equal(weights(killed), weights(unbroken))
    assert killed.metadata == {"epochs": 300}


def test_load_builds_each_layer_once(monkeypatch):
    built, file, original = [], saved(tn.Sequential(tn.BatchNorm(2))), tn.BatchNorm.__init__

    @functools.wraps(original)
    def counted(*arguments, **keywords):
        built.append(original(*arguments, **keywords))

    monkeypatch.setattr(tn.BatchNorm, "__init__", counted)
    tn.load(file)
    assert len(built) == 1


# Paths and open files


@posix
def test_open_files_and_pipes_are_read_and_left_open(tmp_path):
    model = network()
    with (tmp_path / "m").open("w+b") as file:
        tn.save(model, file)
        assert (tn.load(file)(X) == model(X)).all() and not file.closed
    with (tmp_path / "m").open() as text, pytest.raises(TypeError, match="binary"):
        tn.load(text)
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        tn.save(model, pipe)
    with open(reading, "rb") as pipe:
        assert (tn.load(pipe)(X) == model(X)).all()


@posix
def test_links_and_permissions_stay(tmp_path):
    link, real = tmp_path / "link", tmp_path / "real"
    link.symlink_to(real)
    tn.save(network(), link)
    real.chmod(0o600)
    tn.save(network(1), link)
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o600
    np.testing.assert_array_equal(weights(tn.load(real)), weights(network(1)))


@posix
def test_only_a_plain_writable_file_is_replaced(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "kept").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda path, _: path.name != "kept")  # root may write any
    causes = {"pipe": "pipe or", "": "a folder", "loop": "a loop", "no/m": "exist", "kept": "read-"}
    for name, cause in causes.items():
        with pytest.raises(OSError, match=cause):
            tn.save(network(), tmp_path / name)
    assert sorted(os.listdir(tmp_path)) == ["kept", "loop", "pipe"]
    assert (tmp_path / "pipe").is_fifo() and (tmp_path / "kept").read_bytes() == b"old"


# Fuzzing

frozen_files = st.sampled_from([VERSION_1, VERSION_2])
leaves = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4)
)
nested = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(leaves | st.tuples(leaves), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=100)
@given(nested, nested)
def test_any_nesting_of_plain_values_comes_back(value, before):
    assert repr(tn.load(saved(Holder(value)), into=Holder(before)).held) == repr(value)


@settings(max_examples=200)
@given(frozen_files, st.data())
def test_damaged_bytes_are_refused_or_harmless(source, data):
    content = bytearray(source.read_bytes())
    start = data.draw(st.integers(0, len(content)) | st.integers(-1500, -1))  # the index is last
    content[start : start + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=9))
    try:
        model = tn.load(io.BytesIO(content))
    except ValueError as error:
        assert str(error).startswith("cannot load") and str(error).isascii()
    else:
        np.testing.assert_array_equal(model(ROWS), tn.load(source)(ROWS))


def places(node):
    """Each (container, key) in a JSON value."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(max_examples=400)
@given(frozen_files, st.booleans(), st.data())
def test_a_damaged_header_or_array_changes_nothing_or_gives_a_working_model(source, fill, data):
    def change(header, arrays):
        everywhere = list(places(header))
        node, key = data.draw(st.sampled_from(everywhere))
        name = data.draw(st.sampled_from(sorted(arrays)))
        match data.draw(st.integers(0, 5)):
            case 0:
                del node[key]
            case 1:  # something that is valid elsewhere
                other, other_key = data.draw(st.sampled_from(everywhere))
                node[key] = json.loads(json.dumps(other[other_key]))
            case 2:
                array = arrays[name]
                odd = [array[:1], array[None], array.astype(str), np.zeros(array.shape, int)]
                arrays[name] = data.draw(st.sampled_from(odd))
            case _:
                node[key] = data.draw(
                    st.sampled_from([None, -1, 1e999, "Tanh", [], {}, [[1]], True])
                )

    rewrite(source, file := io.BytesIO(), change)
    into = tn.load(source) if fill else None
    optimizer = tn.Adam(into.parameters()[1:]) if fill and source is VERSION_2 else None
    before = state(into, optimizer)
    try:
        model = tn.load(file, into=into, optimizer=optimizer)
    except ValueError as error:
        assert str(error).startswith("cannot load") and state(into, optimizer) == before
    else:
        x = np.array([[30, 160, 1.7e9], [52, 181, 1.7e9]])[:, : len(model[0].mean)]
        y, cache = model.forward(x)
        model.backward(y, cache)
        if optimizer:
            optimizer.step()
        assert np.isfinite(model(x)).all()
