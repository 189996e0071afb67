import contextlib
import itertools
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinynet as tn
from tests import specimens as s
from tests.helpers import network, train
from tests.specimens import BUGS, CORRECT, X, normal
from tinynet.testing import assert_gradients, check_layer


def blamed(report):
    return [(failure.layer, failure.wrt, failure.cause) for failure in report.failures]


@pytest.mark.parametrize("name", BUGS)
def test_each_bug_is_caught_and_named(name):
    cause, make, x = BUGS[name]
    report = tn.gradcheck(make(), x)
    assert not report and {failure.cause for failure in report.failures} == {cause}


@pytest.mark.parametrize("name", CORRECT)
def test_no_correct_layer_fails(name):
    make, x = CORRECT[name]
    assert_gradients(make(), x)


SHAPES = [
    (np.sin, np.cos),
    (np.tanh, s.tanh_slope),
    (np.abs, np.sign),
    (lambda x: x**3, lambda x: 3 * x * x),
    (lambda x: np.logaddexp(0, x), s.sigmoid),
    (lambda x: x.clip(-1, 1), lambda x: np.abs(x) < 1),
]
inputs = st.builds(
    lambda rows, columns, size: size * normal(rows, columns),
    st.integers(1, 4),
    st.integers(1, 4),
    st.sampled_from([0, 1e-6, 1, 30, 1e9]),
)


def powers(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


@pytest.mark.slow
@given(st.sampled_from(SHAPES), powers(-8, 8), powers(-3, 4), st.sampled_from([0, 1, 1e6]), inputs)
def test_generated_correct_layers_pass(shape, gain, speed, offset, x):
    f, slope = shape
    layer = s.pointwise(
        lambda x: gain * (f(speed * x) + offset), lambda x: gain * speed * slope(speed * x)
    )
    report = tn.gradcheck(layer, x)
    assert not report.failures and (report.ok or offset == 1e6), report  # which can drown a slope


@pytest.mark.slow
@given(st.sampled_from(SHAPES), powers(-8, 8), powers(-6, 0), st.sampled_from([..., 0]), inputs)
def test_generated_bugs_fail(shape, gain, error, where, x):
    f, slope = shape
    layer = s.pointwise(
        lambda x: gain * f(x), lambda x: s.nudged(gain * slope(x), where, 1 + error)
    )
    assert tn.gradcheck(layer, x).failures


def test_the_guilty_layer_alone_is_blamed():
    inner = tn.Sequential(tn.Tanh(), s.Residual(s.Affine(b=None)))
    report = tn.gradcheck(tn.Sequential(tn.Dense(4, 4), inner, tn.Dense(4, 1)), X)
    assert blamed(report) == [("Affine at position 1.1.inner", "b", "missing")]


def test_wiring_is_blamed_on_the_container():
    report = tn.gradcheck(tn.Sequential(tn.Tanh(), s.Residual(tn.Dense(4, 4), skip=0)), X)
    assert blamed(report) == [("Residual at position 1", "input", "missing-path")]
    assert "listed twice" in str(tn.gradcheck(s.twice(s.KeepsOutput()), X))


@pytest.mark.parametrize("rows", [slice(0), None])
def test_a_branch_that_gets_no_rows_is_still_checked(rows):
    class Idle(s.Gain):
        def forward(self, x):
            if rows is not None:
                self.branch.forward(x[rows])
            return super().forward(x)

    layer = Idle()
    layer.branch = s.pointwise(np.cos, np.sin)
    assert blamed(tn.gradcheck(layer, X)) == [("Formula at position branch", "input", "sign")]


def test_a_loss_is_checked_alone_and_behind_a_model():
    summed = s.FormulaLoss(lambda p, y: ((p - y) ** 2).mean(), lambda p, y: 2 * (p - y))
    for report in (
        tn.gradcheck(summed, X[:, :1], np.zeros(5)),
        tn.gradcheck(tn.Dense(4, 1), X, np.zeros(5), loss=summed),
    ):
        assert blamed(report) == [("FormulaLoss", "input", "scale")]
        assert "multiplied by the batch size (5)" in str(report)


def test_guards_against_log_of_zero_pass():
    def clip(p):
        return p.clip(1e-12, 1 - 1e-12)

    loss = s.FormulaLoss(lambda p, y: -(y * np.log(clip(p))).sum(), lambda p, y: -y / clip(p))
    assert_gradients(loss, s.sigmoid(X), s.BITS)
    assert_gradients(s.pointwise(lambda x: np.log(clip(x)), lambda x: 1 / clip(x)), s.sigmoid(X))


def test_a_saturated_model_and_loss_pass():
    assert_gradients(
        tn.mlp([4, 1], output=tn.Sigmoid, rng=0), 100 * X, [0, 1, 0, 1, 1], loss=tn.BCE()
    )


def test_a_running_total_kept_in_the_layer_accumulates():
    def add(layer, grad, x):
        layer.total = getattr(layer, "total", 0) + grad.sum(axis=0)
        return layer.total

    assert blamed(tn.gradcheck(s.Affine(b=add), X)) == [("Affine", "b", "accumulates")]


def test_nan_at_a_kink_fails():
    report = tn.gradcheck(s.pointwise(np.abs, lambda x: x / np.abs(x)), s.BITS)
    assert blamed(report) == [("Formula", "input", "non-finite")]


def test_the_report_gives_the_entry_both_values_and_the_factor():
    report = tn.gradcheck(s.pointwise(np.square, lambda x: x), [[1, 0], [0, 30]])
    (failure,) = report.failures
    assert failure.index == (1, 1) and failure.numeric == pytest.approx(2 * failure.analytic)
    assert "0.5 times" in str(report) and "factor of 2" in failure.advice
    one_row = tn.gradcheck(BUGS["mean for sum, one row"][1](), X[:1])
    assert "batch size (50)" in str(one_row) and "50 rows in place of" in one_row.failures[0].point


def test_a_report_shows_a_losss_own_values_and_the_line_of_a_crash():
    wrong = s.FormulaLoss(lambda p, y: (p * p).sum(), lambda p, y: p + 1)
    (failure,) = tn.gradcheck(wrong, [3], [0]).failures
    assert (failure.analytic, failure.numeric) == pytest.approx((4, 6))
    report = tn.gradcheck(s.Affine(x=lambda layer, g, x: g * layer.b), X)
    assert "g * layer.b" in report.lines[0].text and ".value" in report.failures[0].advice


def test_kinks_are_reported_as_skipped():
    assert "ok, 2 skipped" in str(tn.gradcheck(tn.ReLU(), [[0, 1], [-1, 0]]))


@pytest.mark.parametrize(
    "forward", [np.log, lambda x: x * np.random.default_rng().random(), lambda x: x + 1e30]
)
def test_verifying_nothing_is_not_ok(forward):
    report = tn.gradcheck(s.pointwise(forward, np.ones_like), X)
    assert not report and not report.failures and "not verified, as" in str(report)


def test_everything_is_left_exactly_as_it_was():
    model = tn.Sequential(tn.BatchNorm(2), s.Noisy(), tn.Dropout(rng=0), network()).astype("f")
    optimizer = tn.SGD(model.parameters())
    train(model, optimizer=optimizer)
    x, arrays = X[:, :2].copy(), [p.value for p in model.parameters()]
    before = pickle.dumps((model, x))
    assert_gradients(model, x, [0, 1, 0, 1, 1], loss=tn.BCE())
    assert pickle.dumps((model, x)) == before
    assert all(p.value is array for p, array in zip(model.parameters(), arrays))


@pytest.mark.slow
def test_one_wrong_entry_among_a_quarter_of_a_million_is_found():
    layer = s.Affine(500, 500, w=lambda _, g, x: s.nudged(x.T @ g, (400, 31), 1.000001))
    (failure,) = tn.gradcheck(layer, normal(8, 500)).failures
    assert (failure.wrt, failure.index, failure.cause) == ("w", (400, 31), "approximate")


def test_the_testing_helpers_raise_with_the_report():
    with pytest.raises(AssertionError, match="gradient of input: sign"):
        assert_gradients(s.pointwise(np.cos, np.sin), X)
    check_layer(tn.Tanh, max_examples=3)


@pytest.mark.slow
def test_check_layer_shrinks_a_failure_to_the_smallest_case():
    with pytest.raises(AssertionError, match=r"x = \[\[0.0, 0.0\]\], shape \(1, 2\)"):
        check_layer(lambda n: s.Affine(n, n, w=lambda _, g, x: g.T @ x))
    with pytest.raises(AssertionError, match="no example could be verified"):
        check_layer(lambda: s.pointwise(lambda x: x * np.nan, np.ones_like), max_examples=3)
    check_layer(lambda: s.pointwise(np.log, lambda x: 1 / x))


@pytest.mark.slow
def test_check_layer_leaves_no_folder(tmp_path):
    code = "import tinynet as tn; tn.testing.check_layer(tn.Tanh, max_examples=3)"
    path = {"PYTHONPATH": str(Path(tn.__file__).parent.parent)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | path, check=True)
    assert not list(tmp_path.iterdir())


class Viewing(s.Affine):
    """Works through views of its parameters' arrays."""

    def __init__(self, dtype):
        super().__init__()
        self.astype(dtype)
        self.columns, self.bias = self.w.value.T, self.b.value

    def forward(self, x):
        return (self.columns @ x.T).T + self.bias, x


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_layer_may_keep_views_of_its_parameters(dtype):
    layer = Viewing(dtype)
    assert_gradients(tn.Sequential(layer, tn.Tanh()), X)
    layer.rules["b"] = lambda _, g, x: -g.sum(axis=0)
    assert blamed(tn.gradcheck(layer, X)) == [("Viewing", "b", "sign")]


@pytest.mark.parametrize("hidden", [False, True])
def test_a_zero_gradient_does_not_hide_behind_float32(hidden):
    class Rounding(s.Affine):
        def forward(self, x):
            y = super().forward(x)[0].astype(np.float32)
            return y.astype(float) / 3 * 3.0000000001 if hidden else y, x

    assert_gradients(Rounding(), X)
    layer = Rounding(w=lambda _, g, x: np.zeros((4, 4)))
    assert blamed(tn.gradcheck(layer, X))[0][:2] == ("Rounding", "w")


@pytest.mark.parametrize("seed", range(3))
def test_normalising_identical_rows_passes(seed):
    first, second = tn.Dense(2, 3, rng=seed), tn.Dense(3, 3, rng=seed)
    model = tn.Sequential(first, tn.BatchNorm(3), tn.Tanh(), second, tn.BatchNorm(3))
    assert_gradients(model, np.full((3 + seed, 2), 0.7), rng=seed)


def test_an_update_of_a_plain_array_in_backward_mutates():
    class Learning(tn.Layer):
        w = 2.0

        def forward(self, x):
            return self.w * x, x

        def backward(self, grad, x):
            dx, self.w = self.w * grad, self.w - 0.1 * (grad * x).sum()
            return dx

    assert blamed(tn.gradcheck(Learning(), X)) == [("Learning", "input", "mutates")]


def test_a_row_count_that_the_checker_chose_is_owned_up_to():
    layer = s.Formula(lambda x: 2 * x, lambda g, x, y: 2 * g.reshape(5, 4))
    (failure,) = tn.gradcheck(layer, X).failures
    assert "the checker chose, with 50 rows in place of the given 5" in failure.point


def test_the_users_layers_are_never_patched():
    class Watching(s.Residual):
        def forward(self, x):
            assert "forward" not in vars(inner) and "forward" not in vars(model)
            return super().forward(x)

    inner = s.Gain()
    model = tn.Sequential(Watching(inner))
    assert len(tn.gradcheck(model, X).findings) == 3


@pytest.mark.slow
def test_an_interrupt_at_any_moment_leaves_everything_as_it_was():
    model = tn.Sequential(s.Noisy(), s.Gain(1)).astype("f")
    arrays, before = [p.value for p in model.parameters()], pickle.dumps(model)

    def run(stop):
        """Interrupt at this line of those run; return how many there were."""
        lines = itertools.count()

        def tracer(frame, event, _):
            if event == "line" and next(lines) == stop:
                raise KeyboardInterrupt
            return tracer if "tinynet" in frame.f_globals.get("__name__", "") else None

        previous = sys.gettrace()
        sys.settrace(tracer)
        try:
            with contextlib.suppress(KeyboardInterrupt), np.errstate():
                tn.gradcheck(model, [[1.0]])
        finally:
            sys.settrace(previous)
        return next(lines)

    total = run(-1)
    for stop in [*np.geomspace(1, total, 30).astype(int), *range(total - 300, total, 40)]:
        run(stop)
        assert pickle.dumps(model) == before
        assert all(p.value is array for p, array in zip(model.parameters(), arrays))


@pytest.mark.slow
def test_a_model_whose_sigmoid_is_saturated_both_ways_passes():
    model = tn.mlp([2, 8, 1], activation=tn.LeakyReLU, output=tn.Sigmoid, rng=6)
    for parameter in model.parameters():
        parameter.value *= 150
    assert all(tn.gradcheck(model, s.normal(4, 2, seed=seed)) for seed in range(30))


def test_the_gradient_of_the_logits_in_place_of_bces_gets_a_report():
    class Fused(tn.BCE):
        def backward(self, p, t):
            return (p - t) / p.size

    model = tn.mlp([4, 3, 1], output=tn.Sigmoid, rng=0)
    report = tn.gradcheck(model, X, [0, 1, 0, 1, 1], loss=Fused())
    assert blamed(report) == [("Fused", "input", "unknown")]
    assert report.lines[0].text == "return (p - t) / p.size"


def test_a_fault_of_contract_does_not_hide_a_wrong_gradient():
    layer = s.Affine(w=lambda s, g, x: s.w.grad + x.T @ g, b=lambda s, g, x: -g.sum(axis=0))
    assert blamed(tn.gradcheck(layer, X)) == [
        ("Affine", "w", "accumulates"),
        ("Affine", "b", "sign"),
    ]


def test_a_container_that_spoils_only_a_parameters_gradient_is_caught():
    class Halving(s.Residual):
        def backward(self, grad, cache):
            result = super().backward(grad, cache)
            self.inner.bias.grad /= 2
            return result

    report = tn.gradcheck(Halving(tn.Dense(4, 4, rng=0)), X)
    assert blamed(report) == [("Halving", "inner.bias", "scale")]


def test_the_passes_through_a_layer_do_not_grow_with_depth():
    def passes(depth):
        count = itertools.count()
        first = s.pointwise(lambda x: x + 0 * next(count), np.ones_like)
        assert_gradients(tn.Sequential(first, tn.mlp([4] * depth, rng=0)), X)
        return next(count)

    assert passes(9) < 1.3 * passes(3)
