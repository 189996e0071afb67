"""Lay out marks: for one student, for a class, and for a spreadsheet."""

import csv
import re
from collections import defaultdict
from pathlib import Path

from tinynet.course.exercises.marking import Submission
from tinynet.course.exercises.marks import MISSING, PASSED, TO_DO, WRONG
from tinynet.text import table


def for_student(submission: Submission, names: list[str]) -> str:
    """A line for each exercise, and the full report on the first that has one."""
    marks = submission.marks
    parts = [table([(name, marks[name].status, plain(marks[name].reason)) for name in names])]
    parts += _faults(submission)
    reported = [name for name in names if marks[name].report]
    if reported:
        lines = map(plain, marks[reported[0]].report.split("\n"))
        parts.append("\n  | ".join([f"{reported[0]}:", *lines]))
    total = f"{count(submission, names, PASSED)} of {len(names)} passed."
    if len(reported) > 1:
        total += " Add --only NAME to see the report on one exercise."
    return "\n\n".join([*parts, total])


def for_class(submissions: list[Submission], names: list[str]) -> str:
    """Why marks were lost, then a table of the files. It comes last so that it stays in view."""
    parts = []
    statuses = PASSED, TO_DO, WRONG, MISSING
    rows = [("file", *(status.lower() for status in statuses), "out of")]
    for submission in submissions:
        file = plain(str(submission.file))
        if reasons := _reasons(submission, names):
            parts.append("\n  ".join([file, *reasons]))
        counts = [count(submission, names, status) for status in statuses]
        rows.append((file, *map(str, counts), str(len(names))))
    return "\n\n".join([*parts, table(rows, right=range(1, 6))])


def write_csv(
    path: Path, submissions: list[Submission], names: list[str], unmarked: dict[Path, str]
) -> None:
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as out:
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["file", "passed", "out of", *names, "reasons"])
        for submission in submissions:
            points = [count(submission, [name], PASSED) for name in names]
            reasons = " | ".join(_reasons(submission, names))  # never starts like a formula
            writer.writerow([_as_text(submission.file), sum(points), len(names), *points, reasons])
        for file, why in unmarked.items():
            writer.writerow([_as_text(file), *[""] * (len(names) + 2), f"Not marked: {why}"])


def count(submission: Submission, names: list[str], status: str) -> int:
    return sum(submission.marks[name].status == status for name in names)


def _faults(submission: Submission) -> list[str]:
    return [f"Outside the exercises, {plain(fault)}" for fault in submission.faults()[:5]]


def _reasons(submission: Submission, names: list[str]) -> list[str]:
    lost = defaultdict(list)
    for name in names:
        status, reason, _ = submission.marks[name]
        if status != PASSED:
            lost[TO_DO if status == TO_DO else plain(reason)].append(name)
    return [f"{', '.join(which)}: {why}" for why, which in lost.items()] + _faults(submission)


def plain(text: str) -> str:
    """One short line of printable ASCII, so that a student's text cannot pose as a row of marks."""
    text = re.sub(r"[^ -~]", lambda match: ascii(match[0])[1:-1], text)
    return text if len(text) <= 300 else f"{text[:200]} ... {text[-95:]}"


def _as_text(file: Path) -> str:
    """Put an apostrophe before a name that a spreadsheet could take for a formula or a number."""
    return str(file) if re.fullmatch(r"[\w./\\].*\.[a-zA-Z]+", str(file)) else f"'{file}"
