"""An exercise's mark, and the feedback that goes with it."""

import linecache
import re
import traceback
from contextlib import suppress
from types import FrameType
from typing import NamedTuple

import numpy as np

from tinynet.course.exercises.checks import Work, Wrong
from tinynet.course.exercises.files import place

PASSED, TO_DO, WRONG, MISSING = "passed", "to do", "WRONG", "missing"


class Mark(NamedTuple):
    status: str
    reason: str = ""  # one line
    report: str = ""


def explain(error: BaseException, step: str | int, work: Work) -> Mark:
    """The mark for an error: which of the student's lines raised it, and with what values."""
    if isinstance(error, SyntaxError) and error.filename:
        reason = f"{place(error.filename, error.lineno)}: {type(error).__name__}: {error.msg}"
        return Mark(WRONG, reason, linecache.getline(error.filename, error.lineno or 0).strip())
    reason, report = f"{type(error).__name__}: {error}", ""
    if isinstance(error, Wrong):
        reason, report = str(error), error.report
    elif isinstance(error, SystemExit):
        reason = "it calls exit()"
    elif isinstance(error, EOFError):
        reason = "it waits for input(), and nobody is there to type"

    own = [(f, line) for f, line in traceback.walk_tb(error.__traceback__) if f.f_globals is work]
    if isinstance(error, NotImplementedError):
        function = own[-1][0].f_code.co_qualname if own else "it"
        if function == f"{step}.backward":
            return Mark(TO_DO, "forward is right; backward is next")
        return Mark(TO_DO, str(error) or f"{function} is not written yet")
    if not own:
        return Mark(WRONG, reason, report)
    frame, line = own[-1]
    code = linecache.getline(frame.f_code.co_filename, line).strip()
    notes = [*_values(code, frame), *getattr(error, "__notes__", [])]
    reason = f"{place(frame.f_code.co_filename, line)}: {reason}"
    return Mark(WRONG, reason, "\n  ".join([code, *notes]))


def _values(code: str, frame: FrameType) -> list[str]:
    """What each name in a line of code held. That shows a wrong shape, or a forgotten `.value`."""
    notes = []
    for name in dict.fromkeys(re.findall(r"(?<![\w.])[^\W\d]\w*(?:\.(?!T\b)\w+\b(?!\())*", code)):
        with suppress(Exception):  # not every word is a variable
            value = eval(name, frame.f_globals, frame.f_locals)
            if type(value).__name__ == "Parameter":
                notes.append(f"{name} is a Parameter: its array is {name}.value")
            elif isinstance(value, np.ndarray):
                notes.append(f"{name} has shape {value.shape}")
            elif isinstance(value, tuple | list):
                notes.append(f"{name} is a {type(value).__name__} of {len(value)} things")
            elif name in frame.f_locals and isinstance(value, int | float | None):
                notes.append(f"{name} is {value}")
    return notes
