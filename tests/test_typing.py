"""What an editor makes of the docs' programs, and of a misspelled name."""

import pydoc
import re

import pytest

import tinynet as tn
from tests.test_docs import BLOCK, PAGES, ROOT


def programs():
    """Each process of each page, as (file name, source)."""
    for name, page in PAGES.items():
        for number, text in enumerate(page.read_text("utf-8").split("<!-- new process -->")):
            if blocks := [code for code, _ in BLOCK.findall(text)]:
                yield f"page_{name.removesuffix('.md')}_{number}.py", "\n".join(blocks)


@pytest.mark.slow
def test_mypy_passes_the_docs_programs_and_fails_a_misspelled_name(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    for name, source in programs():
        (tmp_path / name).write_text(source, "utf-8")
    (tmp_path / "typos.py").write_text("import tinynet as tn\ntn.Sigmiod()\ntn.plot.netwrok\n")
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    monkeypatch.chdir(tmp_path)
    printed, _, _ = api.run([".", "--ignore-missing-imports", "--follow-imports=silent"])
    assert re.findall(r"^\S+(?=: error)", printed, re.M) == ["typos.py:2", "typos.py:3"], printed


@pytest.mark.parametrize("name", tn.__all__)
def test_help_is_readable(name):
    text = pydoc.plain(pydoc.render_doc(getattr(tn, name)))
    assert getattr(tn, name).__doc__ and max(map(len, text.splitlines())) < 400
    assert "numpy._typing" not in text and "ndarray[" not in text
