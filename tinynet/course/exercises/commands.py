"""`tinynet exercises` and `tinynet grade`."""

import argparse
import glob
import signal
from importlib.resources import files
from pathlib import Path
from typing import Any

from tinynet.course.exercises import sheets
from tinynet.course.exercises.marking import Marks, mark_all
from tinynet.course.exercises.sheets import plain
from tinynet.course.exercises.worker import EXERCISES, MISSING, PASSED, TRACKS


def add_commands(commands: Any) -> None:
    """Add both to an argparse parser's subcommands. Each sets `run`, which gives an exit status."""
    start = commands.add_parser("exercises", help="write the exercises to a new file")
    start.add_argument("file", type=Path, metavar="FILE", help="such as work.py")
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
        "--timeout",
        type=float,
        default=10,
        metavar="SECONDS",
        help="for each exercise; default: 10",
    )
    grade.set_defaults(run=grade_files)


def write_starter(options: argparse.Namespace) -> int:
    tracks = [options.track] if options.track else TRACKS
    sources = [(files(__package__) / f"starter{track}.py").read_text("ascii") for track in tracks]
    text = "\n\n".join(source.removeprefix("# mypy: ignore-errors\n") for source in sources)
    options.file.parent.mkdir(parents=True, exist_ok=True)
    name = plain(str(options.file))
    try:
        with options.file.open("x", encoding="ascii") as out:
            out.write(text)
    except FileExistsError:
        raise ValueError(f"{name} exists, and may hold work: choose a new name") from None
    print(f"Wrote {name}. Start at the top, and after each part run: tinynet grade {name}")
    return 0


def grade_files(options: argparse.Namespace) -> int:
    if not 0 < options.timeout <= 86_400:
        raise ValueError(f"--timeout must be above 0 and at most a day, not {options.timeout:g}")
    names = _named(options.only) if options.only else TRACKS.get(options.track, EXERCISES)
    submissions = list(dict.fromkeys(file for given in options.files for file in _find(given)))
    if options.csv:
        _claim(options.csv, submissions)

    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)  # to stop the workers too
    try:
        results = mark_all(submissions, names, options.timeout)
    except KeyboardInterrupt:
        return 130
    finally:
        signal.signal(signal.SIGTERM, earlier)

    everyone = list(results.values())
    if not options.only and not options.track:
        names = _held(everyone)
    if options.csv:
        sheets.write_csv(options.csv, results, names)
    if len(results) == 1:
        print(sheets.for_student(everyone[0], names))
    else:
        print(sheets.for_class(results, names))
    all_passed = all(marks[name].status == PASSED for marks in everyone for name in names)
    return 0 if all_passed and not any(map(sheets.faults_outside, everyone)) else 1


def _named(only: str) -> list[str]:
    names = [name.strip() for name in only.split(",")]
    for name in names:
        if name not in EXERCISES:
            raise ValueError(f"there is no exercise {name!a}: choose from {', '.join(EXERCISES)}")
    return list(dict.fromkeys(names))


def _find(given: str) -> list[Path]:
    """A file, the .py files under a folder, or a pattern's matches: Windows expands none."""
    if Path(given).is_file():
        return [Path(given)]
    pattern = f"{glob.escape(given)}/**/*.py" if Path(given).is_dir() else given
    found = [Path(match) for match in sorted(glob.glob(pattern, recursive=True))]
    if found := [path for path in found if path.is_file()]:
        return found
    if given in EXERCISES:
        raise ValueError(f"there is no file {given}: to mark one exercise, write --only {given}")
    raise ValueError(f"found no file to mark at {plain(given)}")


def _claim(out: Path, submissions: list[Path]) -> None:
    """Refuse a bad --csv before the marking. `--csv *.py` would name the first submission."""
    if out.is_file() and (out.resolve().suffix != ".csv" or any(map(out.samefile, submissions))):
        raise ValueError(f"--csv would overwrite {plain(str(out))}: give a name such as marks.csv")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.open("a").close()


def _held(everyone: list[Marks]) -> list[str]:
    """The exercises of each track that some file holds. One name alone may be a coincidence."""
    held = []
    for names in TRACKS.values():
        if any(len(names) - sheets.count(marks, names, MISSING) > 1 for marks in everyone):
            held += names
    return held or EXERCISES
