import itertools
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import tinynet as tn
from tests.helpers import X, Y, hand_step, network, peak_megabytes, train, weights
from tests.specimens import FormulaLoss, Gain, Residual, normal
from tinynet.training.progress import Progress


def stateful():
    layers = tn.Dense(2, 4, rng=0), tn.BatchNorm(4), tn.Dropout(0.2, rng=1), tn.Dense(4, 1, rng=2)
    return tn.Sequential(*layers, tn.Sigmoid())


def test_fit_is_the_hand_written_loop_over_shuffled_batches():
    x, y = tn.datasets.moons(9000, rng=0)  # enough for several gathers and several tallies
    model, twin, rng = network(), network(), np.random.default_rng(3)
    history = train(model, x, y, batch_size=7, epochs=2, rng=3)
    optimizer = tn.SGD(twin.parameters(), 0.5)
    for loss in history.loss:
        batches = np.split(rng.permutation(9000), range(7, 9000, 7))
        total = sum(len(b) * hand_step(twin, tn.BCE(), optimizer, x[b], y[b]) for b in batches)
        assert loss == pytest.approx(total / 9000)
    np.testing.assert_allclose(weights(model), weights(twin), atol=1e-6)


@pytest.mark.parametrize("batch_size", [4, 99, None])
def test_the_epoch_loss_is_a_mean_over_rows(batch_size):
    model, y = tn.Dense(1, 1, init="zeros"), [0, 0, 0, 0, 5**0.5]
    history = train(model, np.ones(5), y, loss=tn.MSE(), lr=0, batch_size=batch_size)
    assert history.loss == pytest.approx([1.0] * 5)


def test_ten_short_fits_equal_one_long_one_even_with_a_last_batch_of_one_row():
    x, y = tn.datasets.moons(21, rng=0)
    found = []
    for fits, epochs in ((10, 1), (1, 10)):
        model, rng = stateful(), np.random.default_rng(0)
        options = {"optimizer": tn.Adam(model.parameters(), 0.05), "batch_size": 10, "rng": rng}
        losses = [train(model, x, y, epochs=epochs, **options).loss for _ in range(fits)]
        found.append(np.concatenate([*losses, model(x)[:, 0]]))
    np.testing.assert_allclose(*found, rtol=1e-12)
    assert found[0][9] < 0.8 * found[0][0]


def test_weights_act_as_repeats():
    weighted, repeated, counts = network(), network(), [2, 0, 1, 3]
    a = train(weighted, sample_weight=counts)
    b = train(repeated, np.repeat(X, counts, axis=0), np.repeat(Y, counts))
    np.testing.assert_allclose([*a.loss, *weights(weighted)], [*b.loss, *weights(repeated)])


def test_weights_still_count_in_batches_of_one():
    model = tn.Dense(1, 1, init="zeros")
    options = {"loss": tn.MSE(), "lr": 0.002, "epochs": 1500, "batch_size": 1, "rng": 0}
    train(model, [0, 0], [0, 1], sample_weight=[1, 9], **options)
    assert model.bias.value == pytest.approx([0.9], abs=0.01)


@pytest.mark.parametrize(("epochs", "ran"), [(20, 20), (99, 25)])
def test_patience_leaves_the_best_weights_and_statistics(epochs, ran):
    model, predictions = stateful(), []
    optimizer = tn.SGD(model.parameters(), 0.01)
    model[3].bias.value += 20

    def steer(history):  # toward the validation labels until epoch 15, then away
        predictions.append(model[:-1](X))
        model[3].bias.value -= 1 if len(history.loss) < 15 else -1

    options = {"optimizer": optimizer, "validation": (X, 0 * Y), "patience": 10, "on_epoch": steer}
    history = train(model, epochs=epochs, **options)
    assert (len(history.loss), np.argmin(history.val_loss)) == (ran, 14)
    np.testing.assert_array_equal(model[:-1](X), predictions[14])


def test_on_epoch_can_schedule_and_stop():
    model, seen = network(), []
    optimizer = tn.SGD(model.parameters(), 0.5)

    def watch(history):
        seen.append(model.predict([0, 1]).item())
        optimizer.lr = 0
        return len(history.loss) == 3

    assert len(train(model, optimizer=optimizer, on_epoch=watch).loss) == 3
    assert len(set(seen)) == 1


def test_ctrl_c_leaves_the_training_so_far():
    def interrupt(history):
        if len(history.loss) == 3:
            raise KeyboardInterrupt

    model, twin = network(), network()
    with pytest.raises(KeyboardInterrupt):
        train(model, on_epoch=interrupt)
    train(twin, epochs=3)
    np.testing.assert_array_equal(model(X.tolist()), twin(X))


@pytest.mark.parametrize("batch_size", [None, 1])
def test_divergence_is_prompt_and_names_the_epoch(batch_size):
    options = {"loss": tn.MSE(), "lr": 0.01, "batch_size": batch_size, "rng": 0}
    with pytest.raises(
        FloatingPointError, match=r"in epoch \d\d: lower the learning rate, or scale"
    ):
        train(tn.Dense(1, 1, rng=0), [[300], [700]], [150, 250], epochs=10**9, **options)
    with pytest.warns(RuntimeWarning, match="the loss grew"):
        train(tn.Dense(1, 1, rng=0), [[300], [700]], [150, 250], epochs=3, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": tn.SGD(network().parameters())}, "not this model's"),
        ({"optimizer": tn.SGD}, "must be an instance"),
        ({"loss": tn.BCE}, "the class BCE"),
        ({"lr": -1}, "lr must be"),
        ({"lr": np.nan}, "lr must be"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"epochs": 1.5}, "epochs must be a whole number"),
        ({"patience": 3}, "give validation"),
        ({"validation": X}, r"\(x, y\) pair"),
        ({"sample_weight": [1, -1, 1, 1]}, "-1 at row 1"),
        ({"sample_weight": [0, 0, 0, 0]}, "all zero"),
        ({"sample_weight": [1, 1]}, r"\(2,\).*\(4,\)"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train(network(), **options)


def test_batch_norm_refuses_batches_of_one():
    with pytest.raises(ValueError, match=r"BatchNorm.*batch_size=1"):
        train(stateful(), batch_size=1)


def test_a_parameter_left_out_of_the_optimizer_is_frozen():
    model = network()
    train(model, optimizer=tn.SGD(model[2:].parameters(), 0.5))
    assert (weights(model) != weights(network())).tolist() == [False] * 12 + [True] * 5


@pytest.mark.parametrize("how", ["subclass", "instance", "class"])
@pytest.mark.parametrize("which", [0, 3, "loss"])
def test_no_shortcut_bypasses_a_users_backward(which, how, monkeypatch):
    model, loss, calls = network(), tn.BCE(), []
    thing = loss if which == "loss" else model[which]
    original = type(thing).backward

    def spy(self, *args):
        calls.append(self)
        return original(self, *args)

    if how == "subclass":
        thing.__class__ = type("Mine", (type(thing),), {"backward": spy})
    elif how == "instance":
        thing.backward = lambda *args: spy(thing, *args)
    else:
        monkeypatch.setattr(type(thing), "backward", spy)
    train(model, loss=loss)
    assert calls.count(thing) == 5


def test_a_memory_mapped_data_set_is_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", normal(40_000, 100))
    x, model = np.load(tmp_path / "x.npy", mmap_mode="r"), tn.mlp([100, 200], output=tn.Softmax)
    tracemalloc.start()
    train(model, x, np.arange(40_000) % 200, loss=tn.CrossEntropy(), batch_size=100, epochs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 5


def fit_stream(model, batches, **options):
    optimizer = tn.SGD(model.parameters(), 0.5)
    return tn.fit_stream(model, batches, loss=tn.BCE(), optimizer=optimizer, **options)


def test_a_stream_may_reuse_its_arrays_and_loses_no_batch():
    def batches(x, y):
        for row in itertools.count():
            x[0], y[0] = X[row % 4], Y[row % 4]
            yield x, y

    model, twin, stream = network(), network(), batches(np.zeros((1, 2)), np.zeros(1))
    losses = [fit_stream(model, stream, epochs=1, steps_per_epoch=3).loss[0] for _ in range(2)]
    optimizer = tn.SGD(twin.parameters(), 0.5)
    steps = [hand_step(twin, tn.BCE(), optimizer, X[row % 4], Y[row % 4]) for row in range(6)]
    assert losses == pytest.approx([np.mean(steps[:3]), np.mean(steps[3:])])


def test_a_stream_that_runs_out_or_goes_bad_says_where():
    with pytest.raises(ValueError, match="after 7 batches"):
        fit_stream(network(), iter([(X, Y)] * 7), epochs=2, steps_per_epoch=5)
    with pytest.raises(ValueError, match="in batch 2, x holds nan"):
        fit_stream(network(), [(X, Y), (X * np.nan, Y)], epochs=1, steps_per_epoch=2)


@pytest.mark.parametrize(
    ("place", "delay", "progress", "shown"),
    [
        ("terminal", 0, None, True),
        ("log", 0, None, False),
        ("terminal", 999, None, False),
        ("terminal", 0, False, False),
        ("log", 999, True, True),
    ],
)
def test_the_progress_bar(place, delay, progress, shown, monkeypatch, capsys):
    monkeypatch.setattr(Progress, "DELAY", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    train(network(), progress=progress)
    assert ("5/5" in capsys.readouterr().err) == shown


def test_import_loads_numpy_alone():
    code = (
        "import sys; before = set(sys.modules); import tinynet; "
        "new = {name.split('.')[0] for name in set(sys.modules) - before}; "
        "print(*sorted(new - sys.stdlib_module_names))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if "cython" not in name] == ["numpy", "tinynet"]


def test_validation_uses_predict_and_takes_weights():
    model, shares = stateful(), [0, 1, 1, 2]
    history = train(model, validation=(X, Y, shares))
    rows = np.repeat(np.arange(4), shares)
    assert history.val_loss[-1] == pytest.approx(tn.BCE()(model(X[rows]), Y[rows]))


def test_only_true_stops_a_run():
    for answer, epochs in ((1, 5), ("done", 5), (np.True_, 1), (True, 1)):
        assert len(train(network(), on_epoch=lambda _, a=answer: a).loss) == epochs


def test_patience_counts_the_starting_weights_and_says_so():
    model = network()
    with pytest.warns(RuntimeWarning, match="no epoch beat the starting"):
        history = train(
            model, X, 0 * Y, validation=(X, 1 + 0 * Y, Y), patience=3, epochs=99, loss=tn.MSE()
        )
    assert len(history.loss) == 3 and (weights(model) == weights(network())).all()


@pytest.mark.filterwarnings("ignore:no epoch beat")
@pytest.mark.parametrize(
    ("output", "loss", "weights"),
    [(tn.Softmax, tn.CrossEntropy(), None), (tn.Sigmoid, tn.BCE(), 1 - Y)],
)
def test_patience_warns_of_a_class_that_training_lacks(output, loss, weights):
    model = tn.mlp([2, 2 if output is tn.Softmax else 1], output=output, rng=0)
    options = {"loss": loss, "validation": (X, Y), "patience": 2}
    with pytest.warns(RuntimeWarning, match=r"classes \[1\], which training lacks"):
        train(model, X, 0 * Y if weights is None else Y, sample_weight=weights, **options)
    train(model, **options)


def test_patience_rewinds_the_model_and_keeps_the_users_records():
    model = stateful()
    model.states, model.outputs = [], {}

    def note(history):
        model.states.append(model[2].rng.bit_generator.state)
        model.outputs[len(history.loss)] = model(X)
        model.metadata["epochs"] = len(history.loss)

    history = train(model, validation=(X, Y), patience=3, epochs=999, on_epoch=note)
    assert model[2].rng.bit_generator.state == model.states[np.argmin(history.val_loss)]
    assert len(model.states) == len(model.outputs) == len(history.loss) < 999
    assert model.metadata == {"epochs": len(history.loss)}


def test_the_history_holds_what_the_loss_returned():
    returned = []

    class Spread(tn.MSE):
        def terms(self, p, t):
            terms = super().terms(p, t) / (1 + t.var())  # it looks at its whole batch
            returned.append(terms.mean())
            return terms

    assert train(network(), loss=Spread()).loss == returned[:5]
    returned.clear()
    history = train(network(), loss=Spread(), batch_size=2, epochs=1, rng=1)
    assert history.loss == pytest.approx([np.mean(returned[:2])])


def test_a_list_of_batches_is_read_on_and_then_again():
    model, twin = network(), network()
    batches = [(X[[row]], Y[[row]]) for row in range(3)]
    fit_stream(model, batches, epochs=4, steps_per_epoch=2)
    fit_stream(twin, itertools.cycle(batches), epochs=4, steps_per_epoch=2)
    np.testing.assert_array_equal(weights(model), weights(twin))
    with pytest.raises(ValueError, match="holds 3 batches"):
        fit_stream(model, batches, epochs=1, steps_per_epoch=4)
    np.testing.assert_array_equal(weights(model), weights(twin))


def test_a_stream_gets_fits_checks():
    with pytest.raises(ValueError, match=r"BatchNorm at position 1.*batch_size=1"):
        fit_stream(stateful(), itertools.repeat((X[:1], Y[:1])), epochs=1, steps_per_epoch=9)
    with pytest.raises(ValueError, match=r"in batch 2, x has shape \(4, 3\)"):
        model = tn.Sequential(Gain(2), network())
        fit_stream(model, [(X, Y), (np.ones((4, 3)), Y)], epochs=1, steps_per_epoch=2)


def test_memory_follows_the_batch():
    x, labels, wide = normal(2048, 10), np.arange(2048), tn.mlp([10, 5000], output=tn.Softmax)
    options = {"loss": tn.CrossEntropy(), "epochs": 1, "batch_size": 32, "validation": (x, labels)}
    assert peak_megabytes(lambda: train(wide, x, labels, **options)) < 25
    assert peak_megabytes(lambda: wide(x)) < 1.2 * 2048 * 5000 * 8 / 1e6
    own = FormulaLoss(lambda p, t: ((p - t) ** 2).mean(), lambda p, t: 2 * (p - t) / p.size)
    x = normal(8000, 2)
    options = {"loss": own, "epochs": 1, "lr": 0.01, "sample_weight": np.abs(x[:, 1])}
    assert peak_megabytes(lambda: train(tn.mlp([2, 8, 1]), x, x[:, 0], **options)) < 10


def test_a_model_that_cannot_predict_is_refused_before_validation_would_find_out():
    model = tn.Sequential(Residual(tn.Dropout()), network())
    with pytest.raises(ValueError, match="holds a Dropout"):
        train(model, validation=(X, Y))
    np.testing.assert_array_equal(weights(model), weights(network()))


def test_no_epochs_is_no_training():
    model = network()
    history = train(model, epochs=0, validation=(X, Y), patience=1)
    assert history.loss == [] and (weights(model) == weights(network())).all()


def test_a_built_in_loss_scores_weighted_rows_in_one_call():
    calls, x = [], normal(3000, 2)

    class Counted(tn.MSE):
        def terms(self, p, t):
            calls.append(len(p))
            return super().terms(p, t)

    train(network(), x, x[:, 0], loss=Counted(), sample_weight=np.abs(x[:, 1]), epochs=1)
    assert set(calls) == {3000}
