"""Mark a file in a process of its own, so that a hang or a crash costs only the step that it is in.

A step is one of the file's statements, or one exercise's check. The process marks each step wrong
before it begins, and corrects that when it ends. If the process dies, another does the other steps.
"""

import __future__

import faulthandler
import linecache
import multiprocessing
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import numpy as np

from tinynet.course.exercises import files, track1, track2
from tinynet.course.exercises.checks import Work
from tinynet.course.exercises.marks import MISSING, PASSED, WRONG, Mark, explain

CHECKS = track1.CHECKS | track2.CHECKS
MEMORY = 2 * 1024**3  # bytes
SETTINGS = {
    "PYTHONSAFEPATH": "1",  # a student's random.py in the current folder is not imported
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONBREAKPOINT": "0",
    "MPLBACKEND": "Agg",  # plt.show() returns at once
    "OMP_NUM_THREADS": "1",
}


class Submission:
    def __init__(self, file: Path) -> None:
        self.file, self.cells = file, files.read(file)
        self.statements = list(files.statements(self.cells))
        self.marks: dict[str | int, Mark] = {}  # by an exercise's name, or a statement's number

    def faults(self) -> list[str]:
        """Why statements outside the exercises failed."""
        marks = [self.marks[n] for n, each in enumerate(self.statements) if each.name not in CHECKS]
        return [mark.reason for mark in marks if mark.status == WRONG]

    def mark(self, names: list[str], timeout: float) -> None:
        os.environ.update(SETTINGS)
        while not all(name in self.marks for name in names):
            before = self.marks
            receiver, sender = multiprocessing.Pipe(duplex=False)
            with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                process = multiprocessing.get_context("spawn").Process(
                    target=self._run, args=(names, timeout, folder, sender), daemon=True
                )
                process.start()
                sender.close()
                with receiver, suppress(EOFError):  # the process has ended
                    while True:
                        self.marks = receiver.recv()
                process.join()
            if self.marks == before:
                raise OSError(f"the process that marks {self.file} failed")

    def _run(self, names: list[str], timeout: float, folder: str, sender: Connection) -> None:
        def attempt(step: str | int, where: str, action: Callable[[], None]) -> Mark:
            if step in self.marks and self.marks[step].status == WRONG:
                return self.marks[step]
            reason = f"it took over {timeout:g} s or crashed: is there an endless or long loop?"
            sender.send(self.marks | {step: Mark(WRONG, where + reason)})
            np.random.seed(0)  # a file gets the same marks each time
            # This timer needs no help from the interpreter, so it ends a loop in C as well.
            faulthandler.dump_traceback_later(timeout, exit=True, file=2)
            try:
                action()
                self.marks[step] = Mark(PASSED)
            except MemoryError:  # the memory may still be in use, so let a new process go on
                raise
            except (Exception, SystemExit) as error:
                self.marks[step] = explain(error, step, work)
            faulthandler.cancel_dump_traceback_later()
            return self.marks[step]

        def execute(statement: files.Statement) -> None:
            flags = __future__.annotations.compiler_flag  # the file may have asked for this
            source = "\n" * (statement.line - 1) + statement.source
            exec(compile(source, statement.cell, "exec", flags), work)

        work = self._prepare_process(folder)
        definitions = {}
        for number, statement in enumerate(self.statements):
            where = f"{files.place(statement.cell, statement.line)}: "
            definitions[statement.name] = attempt(number, where, partial(execute, statement))
        for name in names:
            if name in definitions and definitions[name].status != PASSED:
                self.marks[name] = definitions[name]
            elif getattr(work.get(name), "__module__", "tinynet").startswith("tinynet"):
                self.marks[name] = Mark(MISSING, "the file does not define this name")
            elif name not in self.marks:
                attempt(name, "", partial(CHECKS[name], work, np.random.default_rng(0)))
        sender.send(self.marks)
        os._exit(0)  # without waiting for threads that the file started

    def _prepare_process(self, folder: str) -> Work:
        """Limit the memory, discard what is printed or written, and give the file a namespace."""
        if sys.platform == "linux":
            import resource

            with suppress(ValueError):  # there is a lower limit already
                resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
        for descriptor in 1, 2:
            os.dup2(sys.stdout.fileno(), descriptor)
        for cell, code in self.cells.items():  # so that reports can quote its lines
            linecache.cache[cell] = (len(code), None, code.splitlines(keepends=True), cell)
        sys.modules["submission"] = module = ModuleType("submission")
        module.__file__ = str(self.file.absolute())
        # The usual exit() would close stdin for the later steps, and notebooks have display().
        vars(module).update(exit=sys.exit, display=print)
        sys.path.append(str(self.file.absolute().parent))  # for the student's own modules
        os.chdir(folder)
        return vars(module)
