import random

import numpy as np
import pytest

import tinynet as tn
from tests.pair_specimens import CASES, Linear
from tests.specimens import X, normal
from tinynet.testing import assert_gradients


def check(name, seed=0):
    forward, backward, arrays = CASES[name][1](np.random.default_rng(seed))
    return tn.check_backward(forward, backward, **arrays)


@pytest.mark.parametrize("name", CASES)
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
        (lambda a: a, lambda dy: dy, r"cannot take \(a, b\)"),
        (product, None, "there is no backward"),
        (product, lambda dy: dy, r"1 output\(s\) and a cache"),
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
    assert "between about -3 and 3" in check("hard swish's middle").failures[0].advice
    assert "about 4 digits" in check("rounded log 2").failures[0].advice
    assert "db = dy.summ(0)" in check("affine typo").failures[0].advice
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
