"""Run the code in the README and docs, and hold their links and printed output to the truth."""

import importlib
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import tinynet as tn

ROOT = Path(__file__).parent.parent
PAGES = {p.name: p for p in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
EXERCISES = ROOT / "docs" / "exercises"
BLOCK = re.compile(r"```python\n(.*?)```\n(?:```text\n(.*?)```)?", re.DOTALL)
every_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


def run(arguments, folder, **options):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "PYTHONUTF8": "1"}
    return subprocess.run(
        arguments, cwd=folder, env=environment, capture_output=True, encoding="utf-8", **options
    )


def can_run(code):
    """torch and JAX are not among the test dependencies, but .ci/run has them."""
    return all(map(find_spec, re.findall(r"^import (torch|jax)$", code, re.MULTILINE)))


@every_page
def test_python_blocks_run_and_print_what_the_page_shows(page, tmp_path):
    for process in page.read_text(encoding="utf-8").split("<!-- new process -->"):
        blocks = [block for block in BLOCK.findall(process) if can_run(block[0])]
        script = "\nprint(end='\\f')\n".join(code for code, _ in blocks)
        result = run([sys.executable, "-W", "error", "-c", script], tmp_path)
        assert result.returncode == 0, result.stderr
        for (_, shown), printed in zip(blocks, result.stdout.split("\f")):
            assert not shown or printed == shown


@pytest.mark.skipif(os.name == "nt", reason="the commands are for a POSIX shell")
@every_page
def test_shell_blocks_run(page, tmp_path):
    shutil.copytree(EXERCISES, tmp_path / "docs" / "exercises")
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    for line in "".join(blocks).splitlines():
        if "-m venv" not in line:  # .ci/run installs, and these tests are the command's result
            result = run(line, tmp_path, shell=True)
            unsolved = line.startswith("tinynet grade")  # the pages grade a new starter
            assert (result.returncode, result.stderr) == (unsolved, ""), line


@every_page
def test_links_lead_to_files_and_to_the_lines_that_they_quote(page):
    links = re.findall(r"\[([^]]*)\]\(([^)#]+)(?:#L(\d+)|#[^)]*)?\)", page.read_text("utf-8"))
    for text, target, line in links:
        assert (page.parent / target).exists(), target
        if line:
            assert (
                text.strip("`")
                in (page.parent / target).read_text("utf-8").splitlines()[int(line) - 1]
            )


def test_the_reference_names_everything_public():
    modules = [
        importlib.import_module(f"tinynet.{m}")
        for m in ("plot", "datasets", "testing", "estimators")
    ]
    words = set(re.findall(r"\w+", PAGES["reference.md"].read_text("utf-8")))
    assert {name for module in [tn, *modules] for name in module.__all__} <= words
