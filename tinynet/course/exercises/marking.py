"""Mark submissions, each in a process of its own, whatever their code does to that process."""

import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from tinynet.course.exercises.verdicts import FILENAME
from tinynet.course.exercises.worker import WRONG, Mark

Marks = dict[str, Mark]  # by step: an exercise's name, or a statement outside the exercises

# -P keeps the current folder off the path, and -B writes no __pycache__ among the submissions.
_COMMAND = [sys.executable, "-P", "-B", "-Xutf8", "-Wignore", "-m", "tinynet.course.exercises.worker"]
_SETTINGS = {
    "MPLBACKEND": "Agg",  # plt.show() returns at once
    "PYTHONBREAKPOINT": "0",
    "PYTHONHASHSEED": "0",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


def mark_all(files: list[Path], names: list[str], timeout: float) -> dict[Path, Marks]:
    from tqdm import tqdm

    stop = Event()
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        jobs = {file: pool.submit(_mark, file, names, timeout, stop) for file in files}
        hidden = None if len(files) > 1 else True  # None shows it in a terminal alone
        done = as_completed(jobs.values())
        for job in tqdm(done, total=len(files), unit="file", ascii=True, disable=hidden):
            job.result()
    finally:  # after Ctrl-C too, leave nothing running
        stop.set()
        pool.shutdown(cancel_futures=True)
    return {file: job.result() for file, job in jobs.items()}


def _mark(file: Path, names: list[str], timeout: float, stop: Event) -> Marks:
    """Run workers until every exercise has a mark. Each that dies loses the step it was on."""
    marks: Marks = {}
    known: Marks = {}
    while not stop.is_set() and not all(name in marks for name in names):
        with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            folder = Path(temporary)
            (folder / "job").write_text(json.dumps([str(file.absolute()), names, timeout, known]))
            status, last_words = _run_worker(folder, stop)
            log = (folder / "log").read_text() if (folder / "log").exists() else ""
        records = [json.loads(line) for line in log.split("\n")[:-1]]
        begun = [step for step, mark in records if mark is None]
        if not records:
            raise OSError(f"the grader could not start: {last_words[-300:]}")
        marks |= {step: Mark(*mark) for step, mark in records if mark}
        known |= {name: marks[name] for name in names if name in marks}
        if begun:
            known.setdefault(begun[-1], Mark(WRONG, _cause_of_death(status, last_words, timeout)))
    return marks


def _run_worker(folder: Path, stop: Event) -> tuple[int, str]:
    """Its exit status and stderr. What the submission prints, and any files it makes, are lost."""
    (folder / "scratch").mkdir()
    path = [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH", "")]  # this same tinynet
    with (folder / "stderr").open("wb") as stderr:
        worker = subprocess.Popen(
            [*_COMMAND, folder / "job"],
            cwd=folder / "scratch",
            env=os.environ | _SETTINGS | {"PYTHONPATH": os.pathsep.join(filter(None, path))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            start_new_session=True,
        )
    while worker.poll() is None and not stop.is_set():
        stop.wait(0.01)
    if sys.platform == "win32":
        worker.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # nothing of the group is left
            os.killpg(worker.pid, signal.SIGKILL)
    return worker.wait(), (folder / "stderr").read_text(errors="replace")


def _cause_of_death(status: int, last_words: str, timeout: float) -> str:
    line = re.search(rf'"{FILENAME}", (line \d+)', last_words)
    where = f"{line[1]}: " if line else ""
    if "Timeout (" in last_words:
        return f"{where}timed out after {timeout:g} s: is there an endless loop?"
    if "MemoryError" in last_words:
        return "it ran out of memory"
    if "fatal" in last_words.lower() or status < 0:
        return f"{where}it crashed Python"
    return f"it made Python exit, with status {status}"
