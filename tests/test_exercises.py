"""The checks pass right answers in any style, and fail wrong ones."""

import linecache
import re
from pathlib import Path

import numpy as np
import pytest

from tinynet.course.exercises import track2
from tinynet.course.exercises.marking import CHECKS
from tinynet.course.exercises.marks import PASSED, TO_DO, WRONG, Mark, explain

SOLUTIONS = (Path(__file__).parent.parent / "docs/exercises/solutions.py").read_text("utf-8")


def edited(name, *changes, source=SOLUTIONS):
    """The source with each pair of (old, new) text replaced inside one class or function."""
    block = part = re.search(rf"^(class|def) {name}\b.*?(?=\n\n\n|\Z)", source, re.S | re.M)[0]
    for old, new in zip(changes[::2], changes[1::2]):
        assert old in part, old
        part = part.replace(old, new)
    return source.replace(block, part)


def mark(name, source):
    """What the grader gives, without a process of its own."""
    work = {"__name__": "submission"}
    linecache.cache["work file"] = (len(source), None, source.splitlines(True), "work file")
    exec(compile(source, "work file", "exec"), work)
    try:
        with np.errstate(all="ignore"):
            CHECKS[name](work, np.random.default_rng(0))
    except Exception as error:
        return explain(error, name, work)
    return Mark(PASSED)


NEXT = "\n        "
STEP = "\n        optimizer.step()"
MISTAKES = [  # the exercise, a part of the reason, and the changes that spoil it
    ("Dense", "y from forward", " + self.bias.value", "", "grad.sum(axis=0)", "0 * grad[0]"),
    ("Dense", "two things", "self.bias.value, x", "self.bias.value"),
    ("Dense", "bias is wrong .cause: scale", "grad.sum(", "grad.mean("),
    ("Dense", "bias is wrong .cause: shape", "axis=0", "axis=0, keepdims=True"),
    ("Dense", "weight is wrong", "x.T @ grad", "grad.T @ x"),
    ("Dense", "weight is wrong", "self.weight.grad =", "self.weight.grad +="),
    ("Dense", "weight is wrong .cause: missing.$", "self.weight.grad =", "weight_grad ="),
    ("Dense", "shape", "x @ self.weight.value + self.bias.value",
     "np.squeeze(x @ self.weight.value + self.bias.value)"),
    ("Dense", "must return dL/dx", "return grad @", "grad @"),
    ("Dense", "two Parameters", "[self.weight, self.bias]", "[self.weight]"),
    ("Dense", "after one backward", "x = cache", "x = cache; self.bias.value -= 0.1"),
    ("Sigmoid", "y from forward", "np.exp(-x)", "np.exp(x)"),
    ("Sigmoid", "y from forward", "np.exp(-x)", "np.exp(-x.clip(-4, 4))"),
    ("Sigmoid", "input-for-output", "return y, y", "return y, x"),
    ("Sigmoid", "x is wrong", "grad * y", "y"),
    ("Sigmoid", "grad in place", "return grad * y * (1 - y)", "grad *= y - y * y; return grad"),
    ("Tanh", "x in place", "np.tanh(x)", "np.tanh(x, out=x)"),
    ("Tanh", "x is wrong", "1 - y * y", "1 - np.tanh(y) ** 2"),
    ("BCE", "forward", "np.mean", "np.sum", " / p.size", ""),
    ("BCE", "forward", "np.log(", "np.log2("),
    ("BCE", "forward", "return np.mean", "p = p.clip(0.01, 0.99); return np.mean"),
    ("BCE", "p is wrong .cause: scale", "p.size", "len(p)"),
    ("BCE", "p is wrong", " / (p * (1 - p))", ""),
    ("BCE", "p is wrong .cause: sign", "(p - t) /", "(t - p) /"),
    ("Sequential", "its own forward", "reversed(cache)", "cache"),
    ("Sequential", "in reverse", "reversed(self.layers), reversed(cache)", "self.layers, cache"),
    ("Sequential", "x is wrong", "grad = layer", "layer"),
    ("Sequential", "y alone", "x, cache = layer", "x = cache = layer"),
    ("Sequential", "after one", "for layer, own in zip(reversed(self.layers)",
     f"self.layers.reverse(){NEXT}for layer, own in zip(self.layers"),
    ("SGD", "-1 times", "-=", "+="),
    ("SGD", "times", "self.lr * ", "0.1 * "),
    ("SGD", r"parameters\[2\]", "in self.parameters:", "in self.parameters[:2]:"),
    ("train", "never change", "optimizer.step()", "optimizer.step"),
    ("train", "that many steps", "range(epochs)", "range(epochs + 1)"),
    ("train", "that many steps", "loss.backward(p, t)", "loss.backward(t, p)"),
    ("train", "that many steps", STEP, "", "range(epochs):", "range(epochs):" + STEP),
    ("train", "loss.backward", "loss.backward(p, t)", "losses[-1]"),
    ("train", "list of losses", "loss.forward(p, t)", "loss.forward(t, p)"),
    ("train", "list of losses", "return losses", "return losses[-1]"),
    ("learn_xor", "within 0.1", "Tanh(), ", ""),
    ("learn_xor", "within 0.1", "epochs=1000", "epochs=20"),
    ("learn_xor", "must return", "return model", "return model.forward(x)[0]"),
    ("learn_xor", "within 0.1", "epochs=1000", "epochs=0"),
    ("learn_xor", "^t has shape .4,., but must be a column", "[[0.0], [1.0], [1.0], [0.0]]",
     "[0, 1, 1, 0]"),
    ("Softplus", "y from forward", "np.logaddexp(0, x)", "x", "grad * sigmoid(x)", "grad"),
    ("Softplus", "subclass", "(tn.Layer)", ""),
    ("SiLU", "input is wrong", "s + x * s", "x * s"),
    ("ELU", "input is wrong", "y + 1)", "np.exp(y))"),
    ("GELU", "input is wrong", "3 * self.K", "self.K"),
    ("Residual", "input is wrong", "grad + self", "self"),
    ("Residual", "must hold", "tn.mlp([features, 8, features], rng=rng)", "tn.Tanh()"),
    ("TiedAutoencoder", "weight is wrong", " + (code.T @ grad).T", ""),
    ("LayerNorm", "y from forward", "self.gain.value * ", "", " * self.gain.value", "",
     "(grad * x_hat).sum(axis=0)", "np.zeros(grad.shape[1])"),
    ("LayerNorm", "must hold", "tn.Parameter(np.ones(features))", "np.ones(features)",
     "self.gain.value", "self.gain", "self.gain.grad", "_"),
    ("LayerNorm", "y from forward", " + 1e-5", ""),
    ("LayerNorm", "input is wrong", " * self.gain.value", ""),
    ("LayerNorm", "input is wrong", "g.mean(axis=1, keepdims=True)", "g.sum(1)[:, None] / 4"),
    ("Huber", "is wrong", "np.clip(p - y, -1, 1)", "(p - y)"),
    ("Huber", "scale", "p.size", "len(p)"),
    ("Huber", "is wrong", "p - y, -1", "p - y * y, -1"),
    ("Hinge", "is wrong", "s * p < 1", "s * p < 0"),
    ("Hinge", "is wrong", "s * p < 1", "abs(p) < 1"),
    ("Adagrad", "step 2", "s += ", "s = s + "),
    ("Adagrad", "step 1", "np.sqrt(s) + 1e-10", "np.sqrt(s + 1e-10)"),
    ("Adagrad", "nan|should be", " + 1e-10)", ")"),
    ("Adagrad", "times", "self.lr", "0.1"),
    ("RMSprop", "step 2", "s *= 0.99", "pass"),
    ("RMSprop", "step 1", "+ 1e-8", "+ 1e-10"),
    ("BrokenSigmoid", "input-for-output", "y = sigmoid(x)", "y = x"),
    ("BrokenDense", "must hold", "tn.Parameter", "np.array", ".value", "", ".grad", "_"),
    ("BrokenDense", "must hold", "tn.Parameter(np.z", "(np.z", "bias.value", "bias"),
    ("BrokenDense", "bias is wrong", "grad.sum(axis=0)", "grad.mean(axis=0) * 5"),
    ("BrokenSoftmax", "input is wrong", ".sum(axis=1, keepdims=True))", ".sum())"),
]  # fmt: skip
RIGHT = [
    ("Dense", "zeros(outputs)", "zeros((1, outputs))", "axis=0", "axis=0, keepdims=True"),
    ("Dense", "x.T @ grad", "sum(np.outer(a, b) for a, b in zip(x, grad))"),
    ("Dense", ".grad =", ".grad[...] =", "self.weight", "self.W", "self.bias", "self.b"),
    ("Dense", "return x @", "self.x = x; return x @", ", x\n", ", 0\n", "= cache", "= self.x"),
    ("Dense", "value, x", "value, {'x': x}", "x = cache", "x = cache.pop('x')"),
    ("Sigmoid", "np.exp(-x)", "np.exp(-np.clip(x, -30, 30))"),
    ("Sigmoid", "1 / (1 + np.exp(-x))", "np.vectorize(lambda a: 1 / (1 + np.e**-a))(x)"),
    ("Tanh", "return y, y", "return [y, x]", "* (1 - y * y)", "/ np.cosh(cache) ** 2"),
    ("Tanh", "np.tanh(x)", "(np.exp(x) - np.exp(-x)) / (np.exp(x) + np.exp(-x))"),
    ("Tanh", "Tanh:", "Tanh(tn.Layer):"),
    ("BCE", "log(p)", "log(p + 1e-7)", "log(1 - p)", "log(1 - p + 1e-7)"),
    ("BCE", "log(p)", "log(p + 1e-6)", "log(1 - p)", "log(1 - p + 1e-6)"),
    ("BCE", "return ", "p = np.clip(p, 1e-7, 1 - 1e-7); return "),
    ("BCE", "(p * (1 - p))", "(p * (1 - p) + 1e-8)"),
    ("BCE", "-t * np.log(p) - (1 - t) * np.log(1 - p)", "-np.log(np.where(t == 1, p, 1 - p))"),
    ("Sequential", "reversed(cache)", "self.layers", "grad, own)", "grad, cache.pop())"),
    ("Sequential", "self.layers for", "self.layers if isinstance(layer, Dense) for"),
    ("SGD", "parameter.value -=", "parameter.value = parameter.value -"),
    ("SGD", "* parameter.grad", "* parameter.grad; parameter.grad.fill(0)"),
    ("train", "return losses", "return np.array(losses)", "(p, t))", "(p, t).item())"),
    ("train", "return losses", "return tuple(losses)"),
    ("train", "for _", "for i", STEP, f"{STEP}{NEXT}if i % (epochs // 10) == 0: print(losses[-1])"),
    ("train", "for _", "for i", STEP, f"{STEP}{NEXT}if i % (epochs // 100) == 0: print(p)"),
    ("learn_xor", "Tanh()", "Sigmoid()", "lr=0.5", "lr=2", "1000", "3000"),
    ("Softplus", "grad * sigmoid(x)", "grad * np.exp(x) / (1 + np.exp(x))"),
    ("ELU", "np.where(y > 0, 1, y + 1)", "(np.minimum(y, 0) + 1)"),
    ("LayerNorm", "self.gain", "self.gamma", "self.bias", "self.beta"),
    ("Huber", "np.clip(p - y, -1, 1)", "np.where(abs(p - y) <= 1, p - y, np.sign(p - y))"),
    ("Hinge", "np.where(s * p < 1, -s, 0)", "-s * (1 - s * p >= 0)"),
    ("RMSprop", "s *= 0.99", "s[:] = s - s / 100", "p.value -=", "p.value = p.value -"),
]  # fmt: skip


@pytest.mark.parametrize("case", MISTAKES, ids=lambda case: case[0])
def test_a_wrong_answer_fails_with_its_reason(case):
    name, reason, *changes = case
    given = mark(name, edited(name, *changes))
    assert given.status == WRONG and re.search(reason, given.reason)


@pytest.mark.parametrize("case", RIGHT, ids=lambda case: case[0])
def test_a_right_answer_in_another_style_passes(case):
    assert mark(case[0], edited(*case)) == Mark(PASSED)


@pytest.mark.parametrize(
    ("name", "old", "new", "note"),
    [
        ("Dense", "x @ self.weight.value", "x @ self.weight", "its array is self.weight.value"),
        ("Dense", "+ self.bias.value", "+ self.bias", "its array is self.bias.value"),
        ("Dense", "self.weight.value.T", "self.weight.T", "its array is self.weight.value"),
        ("Dense", "x.T @ grad", "x @ grad", "grad has shape"),
        ("SGD", "parameter.value -=", "parameter -=", "its array is parameter.value"),
        ("train", "optimizer.step()", "optimizer.step(1 / (epochs // 1000))", "epochs=100"),
        ("TiedAutoencoder", "grad @ self.weight.value", "grad @ self.weight", "is a Parameter"),
    ],
)
def test_an_error_is_shown_with_its_line_and_what_that_held(name, old, new, note):
    source = edited(name, old, new)
    _, reason, report = mark(name, source)
    line = source.split("\n")[int(re.match(r"line (\d+): ", reason)[1]) - 1]
    assert new in line and report.startswith(line.strip()) and note in report


@pytest.mark.parametrize(
    ("name", "old", "new", "advice"),
    [
        ("Dense", "weight.grad =", "weight.grad +=", "Assign with =, not +="),
        ("Dense", "grad.sum(", "grad.mean(", "row count"),
        ("Tanh", "(1 - y * y)", "(1 - y)", "measured"),
        ("BCE", "(p - t) / (p * (1 - p)) / p.size", "p - t", "is dL/dz"),
        ("BCE", "p.size", "len(p)", "3 times"),
        ("GELU", "3 * self.K", "self.K", "measured"),
    ],
)
def test_a_wrong_backward_has_its_line_quoted_under_its_class(name, old, new, advice):
    source = edited(name, old, new)
    _, reason, report = mark(name, source)
    line = source.split("\n")[int(re.match(r"line (\d+): ", reason)[1]) - 1]
    assert new in line and f"in {name}.backward:\n  {line.strip()}\n" in report
    assert f"{name}, gradient of" in report and advice in report


def test_train_may_use_methods_that_the_student_added():
    source = edited("train", STEP, STEP + "; optimizer.clear()", "loss.forward(", "loss(")
    source += "SGD.clear = lambda self: [p.grad.fill(0) for p in self.parameters]\n"
    source += "BCE.__call__ = lambda self, p, y: self.forward(p, y)"
    assert mark("train", source) == Mark(PASSED)


@pytest.mark.parametrize("name", ["Sequential", "train"])
def test_sequential_and_train_do_not_lean_on_other_answers(name):
    assert mark(name, SOLUTIONS + "Dense.forward = BCE.backward = SGD.step = None") == Mark(PASSED)


def test_forward_is_graded_before_backward_is_written():
    source = edited("Tanh", "y = cache", "raise NotImplementedError")
    assert mark("Tanh", source) == Mark(TO_DO, "forward is right; backward is next")
    assert mark("learn_xor", source) == Mark(TO_DO, "Tanh.backward is not written yet")


@pytest.mark.slow
@pytest.mark.parametrize("name", track2.RULES)
def test_the_optimizers_rules_are_torchs(name):
    torch = pytest.importorskip("torch")
    grads = np.random.default_rng(0).normal(size=(5, 3)) * [1, 1e-4, 1e-9]
    value = torch.zeros(3, dtype=torch.float64)
    optimizer = getattr(torch.optim, name)([value], lr=1)
    for step, grad in enumerate(grads, 1):
        value.zero_().grad = torch.tensor(grad)
        optimizer.step()
        np.testing.assert_allclose(-value.numpy(), track2.RULES[name](grads[:step]), rtol=1e-12)
