"""Lay out marks: for one student, for a class, and for a spreadsheet."""

import csv
import re
import textwrap
from collections import defaultdict
from pathlib import Path

from tinynet.course.exercises.marking import Marks
from tinynet.course.exercises.worker import EXERCISES, MISSING, PASSED, TO_DO, WRONG
from tinynet.structure.text import table


def for_student(marks: Marks, names: list[str]) -> str:
    """A line for each exercise, and the full report on the first that is not passed."""
    parts = [table([(name, marks[name].status, plain(marks[name].reason)) for name in names])]
    parts += faults_outside(marks)
    first = next((name for name in names if marks[name].status != PASSED), None)
    if first and marks[first].report:
        report = "\n".join(map(plain, marks[first].report.split("\n")))
        parts.append(f"{first}:\n{textwrap.indent(report, '  | ')}")
    total = f"{count(marks, names, PASSED)} of {len(names)} passed."
    if any(marks[name].report for name in names if name != first):
        total += " Add --only NAME to see the report on one exercise."
    return "\n\n".join([*parts, total])


def for_class(results: dict[Path, Marks], names: list[str]) -> str:
    """Why marks were lost, then a row for each file: last, as that stays on the screen."""
    parts = []
    statuses = PASSED, TO_DO, WRONG, MISSING
    rows = [("file", *(status.lower() for status in statuses), "out of")]
    for file, marks in results.items():
        if reasons := _reasons(marks, names):
            parts.append("\n  ".join([plain(str(file)), *reasons]))
        counts = [count(marks, names, status) for status in statuses]
        rows.append((plain(str(file)), *map(str, counts), str(len(names))))
    return "\n\n".join([*parts, table(rows, right=range(1, 6))])


def write_csv(path: Path, results: dict[Path, Marks], names: list[str]) -> None:
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as out:
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["file", "passed", "out of", *names, "reasons"])
        for file, marks in results.items():
            points = [int(marks[name].status == PASSED) for name in names]
            reasons = " | ".join(_reasons(marks, names))  # each starts with a word of ours
            writer.writerow([_as_text(str(file)), sum(points), len(names), *points, reasons])


def count(marks: Marks, names: list[str], status: str) -> int:
    return sum(marks[name].status == status for name in names)


def faults_outside(marks: Marks) -> list[str]:
    """The first few statements that failed, other than the exercises themselves."""
    steps = [step for step in marks if step not in EXERCISES]
    reasons = [marks[step].reason for step in steps if marks[step].status == WRONG]
    return [f"Outside the exercises, {plain(reason)}" for reason in reasons[:5]]


def _reasons(marks: Marks, names: list[str]) -> list[str]:
    lost = defaultdict(list)
    for name in names:
        status, reason, _ = marks[name]
        if status != PASSED:
            lost[TO_DO if status == TO_DO else plain(reason)].append(name)
    return [f"{', '.join(which)}: {why}" for why, which in lost.items()] + faults_outside(marks)


def plain(text: str) -> str:
    """One short line of printable ASCII, so that a student's text cannot pose as a row of marks."""
    text = re.sub(r"[^ -~]", lambda match: ascii(match[0])[1:-1], text)
    return text if len(text) <= 300 else f"{text[:200]} ... {text[-95:]}"


def _as_text(name: str) -> str:
    """Put an apostrophe before a name that a spreadsheet could take for a formula or a number."""
    return name if re.fullmatch(r"[\w./\\].*\.[a-zA-Z]+", name) else f"'{name}"
