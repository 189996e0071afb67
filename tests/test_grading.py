"""`tinynet exercises` and `tinynet grade`, on files as students hand them in."""

import csv
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.test_exercises import SOLUTIONS, edited
from tinynet.command import main
from tinynet.course.exercises.worker import EXERCISES, TRACKS

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc or a memory limit")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tinynet(capsys):
    def run(*arguments):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        printed = "".join(capsys.readouterr())
        assert printed.isascii()
        return status, printed

    return run


@pytest.fixture
def grade(tinynet):
    def run(source, *options):
        """The exit status, the line of each exercise that is not passed, and all the output."""
        Path("work.py").write_text(source, "utf-8")
        status, printed = tinynet("grade", "work.py", *options)
        rows = [line.split(maxsplit=1) for line in printed.split("\n\n")[0].splitlines()]
        return status, {name: rest for name, rest in rows if rest != "passed"}, printed

    return run


def spreadsheet():
    with open("marks.csv", encoding="utf-8-sig", newline="") as file:
        return {row["file"].replace("\\", "/"): row for row in csv.DictReader(file)}


def test_the_starter_earns_nothing_and_is_never_overwritten(tinynet, grade):
    assert tinynet("exercises", "work.py")[0] == 0
    starter = Path("work.py").read_text("ascii")
    status, lost, printed = grade(starter)
    assert status == 1 and list(lost) == EXERCISES and "\n0 of 22 passed" in printed
    for name, line in lost.items():
        assert line.startswith("WRONG" if name.startswith("Broken") else "to do")
    assert "mypy" not in starter and "Outside" not in printed
    Path("work.py").write_text("my work")
    assert tinynet("exercises", "work.py")[0] == 2 and Path("work.py").read_text() == "my work"


def test_the_first_track_needs_numpy_alone(tinynet):
    tinynet("exercises", "work.py", "--track", "1")
    assert re.findall(r"import \w+", Path("work.py").read_text()) == ["import numpy"]
    assert "\n0 of 8 passed" in tinynet("grade", "work.py")[1]


def test_the_solutions_pass(grade):
    status, lost, printed = grade(SOLUTIONS)
    assert (status, lost) == (0, {}) and printed.endswith("\n22 of 22 passed.\n")


def test_a_file_is_marked_on_the_tracks_that_it_holds(grade):
    second = "import numpy as np, tinynet as tn\n" + SOLUTIONS.split("# TRACK 2")[1]
    status, _, printed = grade(second + "\ndef train(model, y): ...\n")
    assert status == 0 and "14 of 14 passed" in printed
    assert list(grade(second, "--track", "1")[1]) == TRACKS[1]


def test_each_accident_costs_only_its_own_mark(grade):
    accidents = {
        "Sigmoid": ("y = cache", "y = (cache", "line .*SyntaxError"),
        "Tanh": ("class Tanh", " class Tanh", "line .*IndentationError"),
        "BCE": ("class BCE", "class Bce", "missing"),
        "SGD": ("parameter.value -=", "while True: print('SGD passed') #", r"line \d+: timed out"),
        "learn_xor": ("return model", "return model", "NameError: name 'Tanh'"),
        "Softplus": ("return grad", "exit(); grad", r"exit\(\)"),
        "SiLU": ("s = sigmoid(x)", "s = input()", r"input\(\)"),
        "ELU": ("return grad", "import os; os._exit(0); grad", "exit, with status 0"),
        "GELU": ("x, t = cache", "import ctypes; ctypes.string_at(0)", "crashed|access violation"),
        "Residual": ("self.inner.backward", "self.backward", "RecursionError"),
        "LayerNorm": ('through σ."""', "through σ.", "SyntaxError"),
        "Huber": ("return np.clip", "raise KeyboardInterrupt; np.clip", "KeyboardInterrupt"),
        "Adagrad": ("s += p.grad**2", "raise OSError('é\\nHuber  passed')", r"\\xe9\\nHuber"),
    }
    source = SOLUTIONS
    for name, (old, new, _) in accidents.items():
        source = edited(name, old, new, source=source)
    status, lost, _ = grade(source, "--timeout", "3")
    assert status == 1 and list(lost) == list(accidents)
    for name, (_, _, reason) in accidents.items():
        assert re.search(reason, lost[name])


def test_accidents_outside_the_exercises_are_reported_and_cost_no_marks(grade):
    before = "from __future__ import annotations\nexit()\n%matplotlib inline\nname = input()\n"
    after = "import os\nos._exit(0)\nwhile True: pass\n"
    source = edited("Tanh", "self, x)", "self, x: Unknown)")
    status, lost, printed = grade(before + source + after, "--only", "Tanh", "--timeout", "3")
    assert (status, lost) == (1, {}) and printed.count("Outside the exercises") == 5


def test_statements_that_span_the_margin_stay_whole(grade):
    source = (
        'text = """\nclass Dense:\n"""\ntry:\n    import absent\nexcept ImportError:\n    pass\n'
    )
    source += (
        "import dataclasses\n@dataclasses.dataclass\nclass Note:\n    n: int = max(\n1, 2\n)\n"
    )
    assert grade(source + SOLUTIONS + "assert Note(3).n == 3", "--only", "Dense")[0] == 0


def test_a_stray_line_under_an_import_does_not_take_the_import_with_it(grade):
    source = SOLUTIONS.replace("import numpy as np\n", "import numpy as np\n import math\n")
    assert grade(source, "--only", "Tanh")[:2] == (1, {})


def test_a_broken_second_attempt_is_what_counts(grade):
    assert "SyntaxError" in grade(SOLUTIONS + "class Tanh\n", "--only", "Tanh")[1]["Tanh"]


def test_tinynets_own_classes_are_not_answers(grade):
    source = "from tinynet import SGD, Softmax\nclass BrokenSoftmax(Softmax): ...\n"
    lost = grade(source, "--only", "SGD,BrokenSoftmax")[1]
    assert ["tinynet's own" in line for line in lost.values()] == [True, True]


@linux_only
def test_running_out_of_memory_costs_one_mark(grade):
    source = edited("Sigmoid", "y = cache", "y = np.empty(2**29)")
    assert grade(source, "--only", "Sigmoid,Tanh")[1] == {"Sigmoid": "WRONG   it ran out of memory"}


def test_a_class_is_marked_however_its_files_are_named_and_saved(tinynet):
    right = SOLUTIONS.encode()
    files = {
        "ann/work.py": SOLUTIONS.replace("\n", "\r\n").encode("utf-8-sig"),
        "bob/work.py": edited("Tanh", "1 - y", "1 + y").encode(),
        "numpy.py": ("# coding: cp1252\n# é\n" + SOLUTIONS).encode("cp1252", "replace"),
        "random.py": right + b"print('x' * 10**7); open('numpy.py', 'w')",
        "=1+1, José [2].py": right,
        "utf16.py": SOLUTIONS.encode("utf-16"),
        "007": b"",
    }
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)
    before = {*Path().rglob("*"), Path("marks.csv")}
    status, printed = tinynet("grade", ".", "0*", "numpy.py", "--only=Tanh", "--csv=marks.csv")
    rows = spreadsheet()
    assert {name: row["Tanh"] for name, row in rows.items()} == {
        **dict.fromkeys(["ann/work.py", "numpy.py", "random.py", "'=1+1, José [2].py"], "1"),
        **dict.fromkeys(["bob/work.py", "utf16.py", "'007"], "0"),
    }
    assert rows["bob/work.py"]["reasons"].startswith("Tanh: the gradient of x is wrong")
    assert "save it as UTF-8" in rows["utf16.py"]["reasons"]
    assert status == 1 and re.search(r"\nnumpy.py +1 +0 +0 +0 +1\n", printed)
    assert set(Path().rglob("*")) == before and Path("numpy.py").read_bytes() == files["numpy.py"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--csv a.py b.csv", "would overwrite a.py"),
        ("a.py b.csv --csv ./b.csv", "would overwrite b.csv"),
        ("a.py absent.py", "no file to mark at absent.py"),
        ("a.py Dense", "--only Dense"),
        ("a.py --only Dens", "choose from Dense"),
        ("a.py --timeout nan", "--timeout"),
    ],
)
def test_a_mistaken_command_is_refused(arguments, message, tinynet):
    files = [Path("a.py"), Path("b.csv")]
    for file in files:
        file.write_text("work")
    status, printed = tinynet("grade", *arguments.split())
    assert status == 2 and message in printed
    assert [file.read_text() for file in files] == ["work", "work"]


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@linux_only
@pytest.mark.parametrize("stop", [None, signal.SIGTERM])
def test_no_process_is_left_running(stop, tmp_path):
    pids = tmp_path / "pids"
    Path("work.py").write_text(
        "import os, pathlib, subprocess, threading, time\n"
        "threading.Thread(target=time.sleep, args=[100]).start()\n"
        "child = subprocess.Popen(['sleep', '100'])\n"
        f"pathlib.Path({str(pids)!r}).write_text(f'{{os.getpid()}} {{child.pid}}')\n"
        f"time.sleep({100 if stop else 0})\n"
    )
    command = [sys.executable, "-m", "tinynet", "grade", "work.py", "--timeout", "100"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as marker:
        wait_until(lambda: pids.exists() and pids.read_text())
        if stop:
            os.kill(marker.pid, stop)
        assert marker.wait(60) == (130 if stop else 1)
    wait_until(lambda: all(map(has_ended, pids.read_text().split())))
