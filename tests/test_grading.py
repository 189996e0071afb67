"""`tinynet exercises` and `tinynet grade`, on files as students hand them in."""

import csv
import json
import os
import re
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import nbformat
import pytest

from tests.test_exercises import SOLUTIONS, edited
from tinynet.command import main
from tinynet.course.exercises.commands import EXERCISES, TRACKS

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc or a memory limit")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):  # the command sets variables for the processes it starts
        yield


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


def test_the_first_track_needs_numpy_alone_and_runs_before_it_is_finished(tinynet, capsys):
    tinynet("exercises", "work.py", "--track", "1")
    assert re.findall(r"import \w+", Path("work.py").read_text()) == ["import numpy"]
    assert "\n0 of 8 passed" in tinynet("grade", "work.py")[1]
    runpy.run_path("work.py", run_name="__main__")
    assert "not finished" in capsys.readouterr().out


def test_the_starter_can_be_a_notebook(tinynet):
    tinynet("exercises", "work.ipynb", "--track", "1")
    notebook = json.loads(Path("work.ipynb").read_text())
    nbformat.validate(notebook)
    assert "tinynet grade work.ipynb" in notebook["cells"][0]["source"]
    assert notebook["cells"][2]["source"].startswith("class Dense")
    assert tinynet("grade", "work.ipynb")[1].count("to do") == 8


def test_a_notebook_is_marked_by_its_code_cells(tinynet):
    code, markdown = nbformat.v4.new_code_cell, nbformat.v4.new_markdown_cell
    answers = edited("Tanh", "y = cache", "y = cahce").split("# TRACK 2")[0].split("\n\n\n")
    cells = [
        markdown("# Homework\nclass Dense is below."),
        code("!pip install numpy\n%matplotlib inline"),
        code('class Dense:\n    """A first attempt, left unfinished'),
        *(code("%%time\n" + answer) for answer in answers),
        code("print('%d'\n      % 1)\nplot(losses)\ndisplay(1)"),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "work.ipynb")
    printed = tinynet("grade", "work.ipynb")[1]
    assert re.search(r"Tanh +WRONG +cell 8, line 12: NameError", printed)
    assert "| y = cahce" in printed and "6 of 8 passed" in printed  # learn_xor needs Tanh
    assert re.findall("Outside the exercises, (.*): NameError", printed) == ["cell 16, line 3"]
    assert printed.count("Outside") == 1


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
        "SGD": (
            "parameter.value -=",
            "import time; print('SGD passed'); time.sleep(100) #",
            "over 2 s",
        ),
        "learn_xor": ("return model", "return model", "NameError: name 'Tanh'"),
        "Softplus": ("return grad", "exit(); grad", r"exit\(\)"),
        "SiLU": ("s = sigmoid(x)", "s = input()", r"input\(\)"),
        "ELU": ("return grad", "import os; os._exit(0); grad", "crashed"),
        "Residual": ("self.inner.backward", "self.backward", "RecursionError"),
        "LayerNorm": ('through σ."""', "through σ.", "SyntaxError"),
        "Adagrad": ("s += p.grad**2", "raise OSError('é\\nHuber  passed')", r"\\xe9\\nHuber"),
    }
    source = SOLUTIONS
    for name, (old, new, _) in accidents.items():
        source = edited(name, old, new, source=source)
    status, lost, _ = grade(source, "--timeout", "2")
    assert status == 1 and list(lost) == list(accidents)
    for name, (_, _, reason) in accidents.items():
        assert re.search(reason, lost[name])


def test_accidents_outside_the_exercises_are_reported_and_cost_no_marks(grade):
    before = "from __future__ import annotations\nexit()\n%matplotlib inline\nname = input()\n"
    after = "import os\nos._exit(0)\nimport time\ntime.sleep(100)\n"
    source = edited("Tanh", "self, x)", "self, x: Unknown)")
    status, lost, printed = grade(before + source + after, "--only", "Tanh", "--timeout", "2")
    assert (status, lost) == (1, {}) and printed.count("Outside the exercises") == 4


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


def test_a_class_imported_from_tinynet_is_not_taken_for_an_answer(grade):
    assert "missing" in grade("from tinynet import SGD", "--only", "SGD")[1]["SGD"]


@linux_only
def test_running_out_of_memory_costs_one_mark(grade):
    source = edited("Sigmoid", "y = cache", "y = np.empty(2**29)")
    assert list(grade(source, "--only", "Sigmoid,Tanh")[1]) == ["Sigmoid"]


def test_a_class_is_marked_however_its_files_are_named_and_saved(tinynet):
    right = SOLUTIONS.encode()
    files = {
        "ann/work.py": SOLUTIONS.replace("\n", "\r\n").encode("utf-8-sig"),
        "bob/work.py": edited("Tanh", "1 - y", "1 + y").encode(),
        "numpy.py": ("# It\u2019s José\n" + SOLUTIONS).encode("cp1252", "replace"),
        "random.py": right + b"print('x' * 10**7); open('numpy.py', 'w')",
        "=1+1, José [2].PY": right,
        "utf16.py.txt": SOLUTIONS.encode("utf-16"),
        "empty.py": b"",
        "007": right,
        "eve.zip": b"PK\x05\x06" + bytes(18),
        "cut.ipynb": b'{"cells": [',
    }
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)
    before = {*Path().rglob("*"), Path("marks.csv")}
    status, printed = tinynet("grade", ".", "0*", "numpy.py", "--only=Tanh", "--csv=marks.csv")
    rows = spreadsheet()
    assert {name: row["Tanh"] for name, row in rows.items()} == {
        **dict.fromkeys(["ann/work.py", "numpy.py", "random.py", "'=1+1, José [2].PY"], "1"),
        **dict.fromkeys(["bob/work.py", "empty.py"], "0"),
        **dict.fromkeys(["'007", "eve.zip", "cut.ipynb"], ""),
        "utf16.py.txt": "1",
    }
    assert rows["bob/work.py"]["reasons"].startswith("Tanh: line 63: the gradient of x is wrong")
    assert re.findall("Not marked: (.*?):", printed) == ["007", "cut.ipynb", "eve.zip"]
    assert status == 1 and re.search(r"\nnumpy.py +1 +0 +0 +0 +1\n", printed)
    assert set(Path().rglob("*")) == before and Path("numpy.py").read_bytes() == files["numpy.py"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--csv a.py b.csv", "would overwrite a.py"),
        ("a.py absent.py", "no file to mark at absent.py"),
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
@pytest.mark.parametrize("stop", [None, signal.SIGINT])
def test_no_process_is_left_running(stop, tmp_path):
    pid = tmp_path / "pid"
    Path("work.py").write_text(
        "import os, pathlib, threading, time\n"
        "threading.Thread(target=time.sleep, args=[100]).start()\n"
        f"pathlib.Path({str(pid)!r}).write_text(str(os.getpid()))\n"
        f"time.sleep({100 if stop else 0})\n"
    )
    # A shell starts its background jobs with Ctrl-C ignored.
    code = "import signal, runpy; signal.signal(2, signal.default_int_handler); "
    command = [sys.executable, "-c", code + "runpy.run_module('tinynet', run_name='__main__')"]
    with subprocess.Popen([*command, "grade", "work.py", "--timeout", "100"]) as marker:
        wait_until(lambda: pid.exists() and pid.read_text())
        if stop:
            os.kill(marker.pid, stop)
        assert marker.wait(60) == (130 if stop else 1)
    wait_until(lambda: has_ended(pid.read_text()))
