"""`tinynet exercises` and `tinynet grade`."""

import argparse
import glob
import os
from importlib import resources
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from tinynet.course.exercises import files, sheets, track1, track2
from tinynet.course.exercises.marking import Submission
from tinynet.course.exercises.marks import PASSED
from tinynet.course.exercises.sheets import plain

TRACKS = {1: list(track1.CHECKS), 2: list(track2.CHECKS)}
EXERCISES = TRACKS[1] + TRACKS[2]
ENDINGS = ".py", ".py.txt", ".ipynb"


def add_commands(commands: Any) -> None:
    """Add both to an argparse parser's subcommands. Each sets `run`, which gives an exit status."""
    start = commands.add_parser("exercises", help="write the exercises to a new file")
    start.add_argument("file", type=Path, metavar="FILE", help="such as work.py or work.ipynb")
    start.add_argument("--track", type=int, choices=TRACKS, help="default: both")
    start.set_defaults(run=write_starter)

    grade = commands.add_parser(
        "grade",
        help="mark the exercises; exit 1 unless all pass",
        description="Mark the exercises. This runs each file's code with your rights: "
        "it is not a sandbox.",
    )
    grade.add_argument("files", nargs="+", metavar="FILE", help="files, patterns or folders")
    grade.add_argument("--csv", type=Path, metavar="OUT", help="also write the marks to this file")
    which = grade.add_mutually_exclusive_group()
    which.add_argument("--track", type=int, choices=TRACKS, help="default: those in the files")
    which.add_argument("--only", metavar="NAME,...", help="these exercises, such as Dense,Tanh")
    grade.add_argument(
        "--timeout", type=float, default=10, metavar="SECONDS", help="per exercise; default: 10"
    )
    grade.set_defaults(run=grade_files)


def write_starter(options: argparse.Namespace) -> int:
    tracks = [options.track] if options.track else TRACKS
    starters = [resources.files(__package__) / f"starter{track}.py" for track in tracks]
    text = "\n\n".join(starter.read_text("ascii") for starter in starters)
    text = text.replace("# mypy: ignore-errors\n", "").replace("work.py", plain(options.file.name))
    name = plain(str(options.file))
    if options.file.exists():
        raise ValueError(f"{name} exists, and may hold work: choose a new name")
    options.file.parent.mkdir(parents=True, exist_ok=True)
    options.file.write_text(files.as_notebook(text) if name.lower().endswith(".ipynb") else text)
    print(f"Wrote {name}. Start at the top, and after each part run: tinynet grade {name}")
    return 0


def grade_files(options: argparse.Namespace) -> int:
    from tqdm import tqdm  # only now, so that the other commands start quickly

    if not 0 < options.timeout <= 86_400:
        raise ValueError(f"--timeout must be above 0 and at most a day, not {options.timeout:g}")
    found = dict.fromkeys(f for given in options.files for f in _find(given) if f != options.csv)
    submissions, unmarked = [], {}
    for file in found:
        try:
            # A file that is given alone is marked whatever its name.
            if len(found) > 1 and not file.name.lower().endswith(ENDINGS):
                raise ValueError(f"its name does not end in {', '.join(ENDINGS)}")
            submissions.append(Submission(file))
        except (OSError, ValueError) as error:
            unmarked[file] = plain(str(error))
    names = _chosen(options, submissions)
    if options.csv:
        _claim(options.csv)

    with ThreadPool(min(os.cpu_count() or 1, 8)) as pool:
        marked = pool.imap_unordered(lambda each: each.mark(names, options.timeout), submissions)
        list(tqdm(marked, total=len(submissions), unit="file", delay=2, leave=False, disable=None))

    if options.csv:
        sheets.write_csv(options.csv, submissions, names, unmarked)
    if len(submissions) == 1:
        print(sheets.for_student(submissions[0], names))
    elif submissions:
        print(sheets.for_class(submissions, names))
    for file, why in unmarked.items():
        print(f"Not marked: {plain(str(file))}: {why}")
    failed = any(s.faults() or sheets.count(s, names, PASSED) < len(names) for s in submissions)
    return 1 if failed or not submissions else 0


def _find(given: str) -> list[Path]:
    """A file, a folder's files, or a pattern's matches (Windows shells do not expand patterns)."""
    if Path(given).is_file():
        return [Path(given)]
    pattern = f"{glob.escape(given)}/**" if Path(given).is_dir() else given
    found = [Path(match) for match in sorted(glob.glob(pattern, recursive=True))]
    if found := [path for path in found if path.is_file() and "__pycache__" not in path.parts]:
        return found
    raise ValueError(f"found no file to mark at {plain(given)}")


def _chosen(options: argparse.Namespace, submissions: list[Submission]) -> list[str]:
    """The exercises asked for. By default, each track with two or more exercises in some file."""
    if options.track:
        return TRACKS[options.track]
    if options.only:
        names = list(dict.fromkeys(name.strip() for name in options.only.split(",")))
        if unknown := [name for name in names if name not in EXERCISES]:
            raise ValueError(f"no exercise is {unknown[0]!a}: choose from {', '.join(EXERCISES)}")
        return names
    defined = [{statement.name for statement in s.statements} for s in submissions]
    held = [track for track in TRACKS.values() if any(len(d & set(track)) > 1 for d in defined)]
    return [name for track in held for name in track] or EXERCISES


def _claim(out: Path) -> None:
    """Check --csv before marking starts. `--csv *.py` must not overwrite the first submission."""
    if out.is_file() and out.resolve().suffix != ".csv":
        raise ValueError(f"--csv would overwrite {plain(str(out))}: give a name such as marks.csv")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.open("a").close()
