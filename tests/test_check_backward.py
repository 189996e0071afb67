import random

import numpy as np
import pytest

import tinynet as tn
from tests.pair_specimens import CASES, Linear
from tests.specimens import X, normal, softmax
from tinynet.testing import assert_gradients


def check(name, seed=0):
    forward, backward, arrays = CASES[name][1](np.random.default_rng(seed))
    return tn.check_backward(forward, backward, **arrays)


SLOW = ("conv ", "lstm ", "rnn", "max_pool ", "spatial_norm ", "attention ", "batch_norm ")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * name.startswith(SLOW)) for name in CASES]
)
def test_right_code_passes_and_each_bug_gets_its_own_name(name):
    cause, report = CASES[name][0], check(name)
    if cause is None:
        assert report.ok, report
    else:
        assert report.failures[0].cause == cause, report
        assert {failure.cause for failure in report.failures} <= {cause, "unknown"}, report
    assert str(report).isascii()


def product(a, b):
    return a * b, (a, b)


def cost(a, b):
    return (a * b).sum()


@pytest.mark.parametrize("factor", [1, 2])
@pytest.mark.parametrize(
    "make",
    [
        lambda k: (product, lambda dy, c: (dy * c[1], k * dy * c[0])),
        lambda k: (product, lambda dy, c: [dy * c[1], k * dy * c[0], None]),
        lambda k: (product, lambda dy, c: {"b": k * dy * c[0], "da": dy * c[1], "dz": 0}),
        lambda k: (lambda a, b: a + b, lambda dy: (dy, k * dy)),
        lambda k: (lambda a, b: [a + b, a.sum()], lambda dy, ds: (dy + ds, k * dy)),
        lambda k: (lambda a, b: (a, b * b, b), lambda da, dy, b: (da, k * 2 * b * dy)),
        lambda k: (lambda a, b: (cost(a, b), (b, k * a)),),
        lambda k: (lambda a, b: (cost(a, b), (a, b)), lambda c: (c[1], k * c[0])),
        lambda k: (lambda a, b: (cost(a, b), (a, b)), lambda d, c: (d * c[1], k * d * c[0])),
        lambda k: (lambda a, b: (a + b).sum(), lambda: (np.ones((2, 3)), np.full((2, 3), k))),
    ],
)
def test_each_convention(make, factor):
    report = tn.check_backward(*make(factor), a=normal(2, 3), b=[[1, 2, 3], [4, 5, 6]])
    assert report.ok == (factor == 1)
    assert [(f.wrt, f.cause) for f in report.failures] == [("b", "scale")] * (factor - 1)


@pytest.mark.parametrize(
    ("forward", "backward", "problem"),
    [
        (lambda a, b: None, lambda dy: dy, "an output of forward must be real numbers"),
        (lambda a, b: ({"a": a}, b), lambda dy, c: dy, "must be real numbers"),
        (lambda a, b, c: a, lambda dy: dy, r"needs c, and got only \(a, b\)"),
        (product, None, "there is no backward"),
        (product, lambda dy, c, lr: dy, r"1 output\(s\) and a cache"),
        (product, lambda dy, c: dy, r"1 gradient\(s\)"),
        (product, lambda dy, c: {"grad_a": dy}, "keyed"),
        (lambda: X, lambda dy: dy, "b is nudged in place"),
        (product, X, "must be functions"),
    ],
)
def test_what_fits_no_convention_is_shown_the_conventions(forward, backward, problem):
    with pytest.raises(TypeError, match=f"(?s){problem}.*The conventions"):
        tn.check_backward(forward, backward, a=normal(2), b=[1, 2])


def test_a_report_uses_the_callers_names_and_indices():
    def backward(dy, cache):
        dx = 2 * dy
        dx[1, 0, 2, 1] = 0
        return dx

    def double(image):
        return 2 * image, None

    (failure,) = tn.check_backward(double, backward, image=normal(2, 2, 3, 2)).failures
    assert (failure.layer, failure.wrt, failure.index) == ("double", "image", (1, 0, 2, 1))
    assert "image[1, 0, 2, 1] reaches output[1, 0, 2, 1] with slope 2," in failure.advice


def test_a_report_gives_the_range_the_digits_the_line_and_a_table():
    assert "where x is above about 6," in check("relu6 with no top").failures[0].advice
    assert "above about -3 and below about 3" in check("hard swish's middle").failures[0].advice
    assert "about 4 digits" in check("rounded log 2").failures[0].advice
    assert check("affine typo").lines[0].text == "db = dy.summ(0)"
    rows = [line.split() for line in check("inner factor").failures[0].table.splitlines()[1:]]
    x, theirs, measured = np.array([row[:3] for row in rows], float).T
    np.testing.assert_allclose([theirs, measured], np.outer([1, 3], np.cos(3 * x)), atol=0.01)


@pytest.mark.parametrize("name", ["in_place", "stateful updates", "stateful rebinds"])
def test_writing_in_place_is_a_note(name):
    report = check(name)
    assert report.ok and "(mutates)" in report.findings[0].notes[0]


def test_an_object_and_the_global_generators_are_left_as_they_were():
    net, x = Linear("rebinds", np.random.default_rng(0)), normal(4, 3)
    W, before = net.W, net.W.copy()
    np.random.seed(1), random.seed(1)
    expected = np.random.rand(), random.random()
    np.random.seed(1), random.seed(1)

    def forward():
        return net.forward(x) + np.random.rand() + random.random()

    assert tn.check_backward(forward, lambda dy: (net.backward(dy), net.dW), x=x, W=W)
    assert net.W is W and (before == W).all() and (x == normal(4, 3)).all()
    assert not hasattr(net, "x") and (np.random.rand(), random.random()) == expected


def test_ok_needs_every_array_verified():
    report = tn.check_backward(
        lambda a, b: (a + np.sin(1e30 * b), None), lambda dy, _: (dy, dy), a=X, b=normal(5, 4)
    )
    assert not report and not report.failures and "measured for b:" in str(report)


def test_an_exit_is_a_failure():
    def leave(x):
        raise SystemExit

    assert tn.check_backward(leave, np.cos, x=X).failures[0].cause == "raises"
    assert tn.check_backward(np.sin, leave, x=X).failures[0].cause == "raises"


def test_assert_gradients_takes_functions():
    assert_gradients(lambda x: (np.sin(x), x), lambda dy, x: dy * np.cos(x), x=X)
    with pytest.raises(AssertionError, match="gradient of x: sign"):
        assert_gradients(lambda x: (np.cos(x), x), lambda dy, x: dy * np.sin(x), x=X)


def test_arrays_named_like_forwards_arguments_may_come_in_any_order():
    def forward(x, w):
        return x @ w, (x, w)

    x, w = np.random.default_rng(0).normal(size=(2, 3, 3))
    report = tn.check_backward(forward, lambda dy, c: (dy @ c[1].T, 2 * c[0].T @ dy), w=w, x=x)
    assert [(failure.wrt, failure.cause) for failure in report.failures] == [("w", "scale")]


@pytest.mark.parametrize("factor", [1, 2])
def test_arrays_go_to_the_arguments_of_their_names(factor):
    a, b = normal(3), normal(3, seed=1)

    def backward(dy):
        return {"da": dy, "db": factor * 3 * dy}

    for forward, arrays in [
        (lambda a, gain=3.0, b=0.0: a + gain * b, {"b": b, "a": a}),
        (lambda *, b, a: a + 3 * b, {"a": a, "b": b}),
        (lambda b, other: other + 3 * b, {"a": a, "b": b}),
        (lambda **p: p["a"] + 3 * p["b"], {"a": a, "b": b}),
        (lambda p: p["a"] + p["gain"] * p["b"], {"p": {"a": a, "b": b, "gain": 3}}),
        (lambda a: a + 3 * b, {"a": a, "b": b}),
    ]:
        report = tn.check_backward(forward, backward, **arrays)
        assert report.findings[0].passed == ["a"] if factor == 2 else report.ok, report


def test_a_cache_never_goes_into_a_learning_rate():
    def backward(dy, lr=0.1):
        assert lr == 0.1
        return 2 * dy

    assert tn.check_backward(lambda x: (2 * x, x), backward, x=X)
    assert tn.check_backward(lambda x: (2 * x, 2), lambda dy, cache=None: cache * dy, x=X)


class Stepping:
    def __init__(self, b_rate=0.05):
        self.W, self.b, self.b_rate = normal(4, 3), normal(3), b_rate

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, dy, lr=0.05):
        dx = dy @ self.W.T
        self.W -= lr * self.x.T @ dy
        self.b = self.b - self.b_rate * dy.sum(axis=0)
        return dx


@pytest.mark.parametrize(("b_rate", "causes"), [(0.05, []), (-0.05, ["sign"]), (0, ["missing"])])
def test_a_backward_that_updates_is_checked_by_the_change(b_rate, causes):
    net = Stepping(b_rate)
    b = net.b
    report = tn.check_backward(net.forward, net.backward, x=X, W=net.W, b=b)
    assert [failure.cause for failure in report.failures] == causes and report.ok == (not causes)
    assert "learning rate of 0.05." in report.findings[0].notes[0]
    assert net.b is b and (normal(4, 3) == net.W).all()


def test_a_training_step_on_outside_variables_is_checked_and_undone():
    W = start = normal(4)
    b = np.zeros(1)

    def step():
        nonlocal W
        error = X @ W + b - 1
        b[0] -= 0.3 * error.sum()
        W = W - 0.3 * X.T @ error
        return error @ error / 2

    report = tn.check_backward(step, W=W, b=b)
    assert report.ok and "rate of 0.3." in report.findings[0].notes[0] and W is start


def test_arrays_of_the_object_that_were_not_given_are_named():
    net = Stepping()
    net.forward(X)
    report = tn.check_backward(net.forward, net.backward, x=X)
    assert report.ok and "Not checked, since they were not given: W, b." in report.findings[0].notes


@pytest.mark.parametrize(("factor", "cause"), [(-1, "sign"), (6, "scale")])
def test_a_factor_that_all_gradients_share_is_reported_once(factor, cause):
    report = tn.check_backward(lambda a, b: (cost(a, b), (factor * b, factor * a)), a=X, b=X + 1)
    (failure,) = report.failures
    assert (failure.wrt, failure.cause) == ("a, b", cause) and "lost minus" not in str(report)
    assert f"{factor} times the true one, so the direction is right" in failure.advice


@pytest.mark.parametrize("seed", range(3))
def test_a_guard_in_a_log_passes_with_a_note(seed):
    x, labels = normal(10, 20, seed=seed), np.eye(10)

    def network(W1, W2):
        hidden = np.maximum(x @ W1, 0)
        p = softmax(hidden @ W2)
        error = (p - labels) / 10
        gradients = x.T @ (error @ W2.T * (hidden > 0)), hidden.T @ error
        return -(labels * np.log(p + 1e-7)).sum() / 10, gradients

    report = tn.check_backward(network, W1=normal(20, 8) / 5, W2=normal(8, 10) / 5)
    assert report.ok and "digits only" in str(report), report


def test_one_fault_does_not_hide_the_next_and_the_table_says_what_passed():
    def backward(dy):
        return dy, -X.T @ dy, dy.sum(axis=0)

    arrays = {"a": normal(5, 2), "W": normal(4, 2), "b": np.zeros((1, 2))}
    report = tn.check_backward(lambda a, W, b: a + X @ W + b, backward, **arrays)
    rows = [row.split() for row in str(report).splitlines()[1:4]]
    assert {row[1]: row[-1] for row in rows} == {"a": "ok", "W": "sign", "b": "shape"}


def test_equal_slopes_are_not_marked_wrong():
    report = tn.check_backward(lambda x: (np.sin(x), x), lambda dy, x: np.cos(x), x=X)
    assert report.failures[0].cause == "ignores-upstream" and not report.failures[0].table
