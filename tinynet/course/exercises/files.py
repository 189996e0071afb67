"""Read and write work files. A Python file is treated as a notebook with one cell."""

import ast
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

Cells = dict[str, str]  # each cell's code, under the name that tracebacks will give it

# The start of a statement: an unindented line that does not continue the statement above, or a
# `class` line that was indented by one space by mistake.
START = re.compile(r" class |(?!(else|elif|except|finally)\b)[^\s#)\]}]")
DEFINES = re.compile(r"(?:@.*\n)* ?(?:class|def)\s+(\w+)")


class Statement(NamedTuple):
    cell: str
    line: int
    source: str
    name: str  # of the class or function that it defines, if any


def as_notebook(source: str) -> str:
    """The JSON of a notebook with a cell for each class or function."""
    cells: list[object] = [
        {
            "cell_type": "code",
            "source": code,
            "metadata": {},
            "execution_count": None,
            "outputs": [],
        }
        for code in source.strip().split("\n\n\n")
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4})


def read(file: Path) -> Cells:
    decoded = charset_normalizer.from_path(file).best()
    if decoded is None:
        raise ValueError("it is not text")
    text = re.sub(r"\r\n?", "\n", str(decoded))
    if not text.startswith("{"):
        return {"work file": text}
    try:
        cells = enumerate(json.loads(text)["cells"], 1)
        return {f"cell {n}": "".join(c["source"]) for n, c in cells if c["cell_type"] == "code"}
    except (ValueError, KeyError):
        raise ValueError("it is not Python or a whole notebook") from None


def place(cell: str, line: int | None) -> str:
    return f"line {line}" if cell == "work file" else f"{cell}, line {line}"


def statements(cells: Cells) -> Iterator[Statement]:
    """Cut the code into its top-level statements, so that a mistake in one spares the rest."""
    for cell, code in cells.items():
        lines = code.split("\n")
        # Cut after an import or a %magic too, so that a wrongly indented next line cannot break it.
        ends = [
            end
            for end, (above, line) in enumerate(pairwise(lines), 1)
            if START.match(line) or above.startswith(("import ", "%", "!"))
        ] + [len(lines)]
        start = 0
        while ends:
            # What looks like a start may lie inside a string or brackets, or follow a decorator.
            end = next((end for end in ends if _parses(lines[start:end])), ends[0])
            source = "\n".join(lines[start:end]) + "\n"
            if not source.startswith(("%", "!")):  # a notebook's magics and shell commands
                defines = DEFINES.match(source)
                yield Statement(cell, start + 1, source, defines[1] if defines else "")
            start, ends = end, ends[ends.index(end) + 1 :]


def _parses(lines: list[str]) -> bool:
    try:
        ast.parse("\n".join(lines))
    except (SyntaxError, ValueError):
        return False
    return True
