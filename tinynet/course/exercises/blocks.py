"""Cut a file into its top-level statements, so that a mistake in one spares the rest."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

# A line at the margin that does not continue a statement, or a class that slipped one space off it.
_START = re.compile(r" class |(?!(else|elif|except|finally)\b)[^\s#)\]}]")
_DEFINES = re.compile(r"(?:@.*\n)* ?(?:class|def)\s+(\w+)")


class Block(NamedTuple):
    line: int
    source: str  # after blank lines, so that its line numbers are the file's
    name: str  # of the class or function that it defines, if any


def blocks(lines: list[str]) -> Iterator[Block]:
    """Each is the shortest run of lines that parses or, if none does, runs to the next start."""
    # Cut after an import too: everything needs it, so it must not fall with the line below.
    pairs = enumerate(pairwise(lines), 1)
    ends = [i for i, (above, line) in pairs if _START.match(line) or above.startswith("import ")]
    ends.append(len(lines))
    start = 0
    while ends:
        # What looks like a start may lie inside a string or brackets, or follow a decorator.
        end = next((end for end in ends if _parses(lines[start:end])), ends[0])
        text = "\n".join(lines[start:end]) + "\n"
        defines = _DEFINES.match(text)
        yield Block(start + 1, "\n" * start + text, defines[1] if defines else "")
        start, ends = end, ends[ends.index(end) + 1 :]


def _parses(lines: list[str]) -> bool:
    try:
        ast.parse("\n".join(lines))
    except (SyntaxError, ValueError):
        return False
    return True
