import subprocess
import sys

import pytest

import tinynet as tn
from tinynet.command import main
from tinynet.course.demos import DEMOS

HOMEWORK = """
import numpy as np
import tinynet as tn
from tests.specimens import Gain as Right, pointwise

def wrong():
    return pointwise(np.cos, np.sin)

def log():
    return pointwise(np.log, lambda x: 1 / x)

model = tn.mlp([7, 2])
fixed = Right(6)
number = 3

def affine(x, w):
    return x @ w, (x, w)

def affine_backward(dy, cache):
    return dy @ cache[1].T, cache[0].T @ dy

def cost(theta):
    return np.cos(theta).sum(), np.sin(theta)

class Exits(Right):
    def forward(self, x):
        raise SystemExit(0)

class Dies(Right):
    def backward(self, grad, x):
        __import__("os")._exit(0)
"""


def command(*arguments):
    result = subprocess.run(
        [sys.executable, "-m", "tinynet", *map(str, arguments)], capture_output=True, text=True
    )
    return result.returncode, result.stdout, result.stderr


@pytest.fixture
def homework(tmp_path):
    (tmp_path / "work.py").write_text(HOMEWORK)
    (tmp_path / "quits.py").write_text("raise SystemExit(0)")
    return tmp_path / "work.py"


def test_the_demo_says_where_its_picture_is(tmp_path):
    status, output, errors = command("demo", "--out", tmp_path / "new")
    assert (status, errors) == (0, "") and "4 of 4" in output
    assert str(tmp_path / "new" / "xor.png") in output and (tmp_path / "new" / "xor.png").exists()


@pytest.mark.parametrize(
    ("owner", "method", "edit", "verdict"),
    [
        (tn.Tanh, "backward", lambda _, grad, y: 2 * grad * (1 - y * y), "check did not pass."),
        (tn.SGD, "step", lambda _: None, "FAILED: XOR was not learned."),
        (tn.SGD, "step", lambda sgd: sgd.parameters[0].value.fill(1e999), "DivergenceError"),
        (tn.Dense, "forward", lambda dense, x: (x @ dense.weight.value.T, x), "ValueError"),
    ],
)
def test_the_demo_fails_aloud(owner, method, edit, verdict, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(owner, method, edit)
    assert main(["demo", "--out", str(tmp_path)]) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("The demo FAILED") and verdict in last


def test_help_and_version():
    assert command("--version")[1] == f"tinynet {tn.__version__}\n"
    listing = command("demo", "--help")[1]
    assert all(name in listing for name in DEMOS)


def test_gradcheck_covers_every_built_in():
    status, output, _ = command("gradcheck")
    classes = [getattr(tn, name) for name in tn.__all__ if hasattr(getattr(tn, name), "backward")]
    assert status == 0
    assert {c.__name__ for c in classes} - set(output.split()) == {"Layer", "Loss"}


@pytest.mark.parametrize(
    ("name", "flags", "status"),
    [
        ("Right", [], 0),
        ("model", [], 0),
        ("log", [], 0),
        ("fixed", ["--inputs", 6], 0),
        ("wrong", [], 1),
        ("affine,affine_backward", ["x=5,4", "w=4,3"], 0),
        ("cost", ["theta=3"], 1),
    ],
)
def test_gradcheck_grades_a_file(homework, name, flags, status):
    result = command("gradcheck", f"{homework}:{name}", *flags)
    assert result[0] == status and ("FAILED: sign" in result[1]) == bool(status)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "required"),
        ("demo nope", "invalid choice"),
        ("demo --out {}", "work.py"),
        ("gradcheck {}", "FILE.py:NAME"),
        ("gradcheck {}:Absent", "does not define Absent"),
        ("gradcheck {}:number", "expected a layer"),
        ("gradcheck {}:fixed", "--inputs"),
        ("gradcheck {}:Exits", "SystemExit"),
        ("gradcheck {}:Dies", "ended the process"),
        ("gradcheck {}:cost theta", "NAME=SHAPE"),
        ("gradcheck {0.parent}/quits.py:A", "SystemExit"),
        ("gradcheck absent.py:A", "no file absent.py"),
    ],
)
def test_a_mistake_gets_one_line(homework, arguments, message):
    status, _, errors = command(*(word.format(homework) for word in arguments.split()))
    assert status == 2 and errors.count("\n") == 1 and message in errors
