"""The search for the faulty line."""

import sys

import numpy as np
import pytest

import tinynet as tn
from tests.line_specimens import HELPERS, SOURCES, run, slips
from tests.specimens import X, normal
from tinynet.gradients import recording

SLIPS = {(name, text): (source, number) for name, source, number, text in slips()}


@pytest.mark.parametrize("name", SOURCES)
def test_right_networks_pass_and_no_line_is_quoted(name):
    report = run(HELPERS + SOURCES[name])
    assert report.ok and not report.lines, report


@pytest.mark.parametrize(
    "slip",
    [
        ("script", "error = Y - output"),
        ("script", "d1 = back * hidden * (1 - hidden)"),
        ("script", "d1 = back"),
        ("script", "dW1 = X.T @ back"),
        ("dicts and columns", "dW2 = dZ2 @ A1.T"),
        ("dicts and columns", "dZ2 = (A2 - Y.T) * A2 * (1 - A2)"),
        ("dicts and columns", "db1 = np.sum(dZ1, axis=1) / m"),
        ("dicts and columns", "dW1 = dZ1 @ X.T / m"),
        ("penalty and mask", "dhidden[hidden > 0] = 0"),
        ("penalty and mask", "dW2 += 2 * reg * W2"),
        ("helpers and caches", "dA = W.T @ dZ / m"),
        ("layer objects", "return grad"),
        ("updates in place", "return a * (1 - a) ** 2"),
        ("updates in place", "delta1 = error1 * sigmoid_derivative(self.z1)"),
        ("updates in place", "self.W1 -= lr * X.T @ delta1"),
        ("recurrent", "carry = W @ raw"),
        ("gates", "df = dc * new"),
        ("numbers alone", "dz = da * z * (1 - z)"),
        ("tinynet layer", "dgate = grad * h"),
        ("tinynet layer", "self.v.grad += x.T @ da"),
    ],
    ids=": ".join,
)
def test_the_faulty_line_comes_first(slip):
    source, number = SLIPS[slip]
    report = run(source)
    assert (report.lines[0].number, report.lines[0].text) == (number, slip[1]), report
    assert f"line {number}," in str(report) and len(report.lines) <= 4


@pytest.mark.slow
def test_nearly_every_slip_is_quoted_and_most_come_first():
    found = [([line.number for line in run(source).lines], n) for source, n in SLIPS.values()]
    assert np.mean([number in quoted for quoted, number in found]) > 0.95
    assert np.mean([[number] == quoted[:1] for quoted, number in found]) > 0.8


def network(W1, W2):
    hidden = np.tanh(X @ W1)
    error = hidden @ W2 - 1
    dW2 = hidden.T @ error
    back = error @ W2.T
    delta = back * (1 - hidden)
    return (error**2).sum() / 2, (X.T @ delta, dW2)


def check():
    return tn.check_backward(network, W1=normal(4, 3), W2=normal(3, 2))


def test_the_report_says_what_is_right():
    report, back = check(), network.__code__.co_firstlineno + 4
    assert f"W2 is right, and so is `back` on line {back}." in str(report)
    assert f"test_lines.py, line {back + 1}, in network\n    delta = back" in str(report)
    assert "dW2 =" not in str(report)


def test_a_weight_that_is_updated_too_soon_is_quoted():
    def step(W1, W2):
        hidden = np.tanh(X @ W1)
        error = hidden @ W2 - 1
        W2 -= 0.1 * hidden.T @ error
        W1 -= 0.1 * X.T @ (error @ W2.T * (1 - hidden**2))
        return (error**2).sum() / 2

    report = tn.check_backward(step, W1=normal(4, 3), W2=normal(3, 2))
    assert report.lines[0].text.startswith("W2 -=") and report.findings[0].passed == ["W2"]


def test_a_debuggers_tracer_is_put_back():
    def tracer(frame, event, argument):
        return None

    previous = sys.gettrace()
    sys.settrace(tracer)
    try:
        assert check().lines and sys.gettrace() is tracer
    finally:
        sys.settrace(previous)


def test_when_time_runs_out_the_verdict_stands_and_nothing_is_quoted(monkeypatch):
    failures = check().failures
    monkeypatch.setattr(recording, "SECONDS", -1)
    assert check().failures == failures and not check().lines
