"""Pair each case with the line that is marked as its slip."""

import inspect
from pathlib import Path

MARK = "  # slip: "


def collect(*modules):
    """List (name, function, file path, line number of the slip) for the cases in the modules."""
    cases = []
    for module in modules:
        lines = Path(module.__file__).read_text(encoding="utf-8").splitlines()
        marked = [number for number, line in enumerate(lines, 1) if MARK in line]
        start = 0
        for name, function in vars(module).items():
            if not name.startswith("case_"):
                continue
            source, first = inspect.getsourcelines(function)
            end = first + len(source)
            slips = [number for number in marked if start <= number < end]
            if len(slips) != 1:
                raise ValueError(f"{name} has {len(slips)} marked lines, and needs exactly one")
            cases.append((name.removeprefix("case_"), function, module.__file__, slips[0]))
            start = end
    return cases
