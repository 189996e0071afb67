"""The process that runs one submission: each of its blocks, then each exercise's check.

Each of those steps is logged as it begins and as it ends, so if the process hangs or dies,
marking.py knows which to blame, and starts another process that leaves that step out.
"""

import __future__

import faulthandler
import json
import os
import random
import sys
import traceback
from collections.abc import Callable
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

import tinynet as tn
from tinynet.course.exercises import track1, track2
from tinynet.course.exercises.blocks import Block, blocks
from tinynet.course.exercises.verdicts import FILENAME, ToDo, Wrong, is_from_tinynet

TRACKS = {1: list(track1.CHECKS), 2: list(track2.STARTERS)}
EXERCISES = TRACKS[1] + TRACKS[2]
PASSED, TO_DO, WRONG, MISSING = "passed", "to do", "WRONG", "missing"
UNWRITTEN = tn.Layer.backward, tn.Loss.backward, tn.Optimizer.step
MEMORY = 2 * 1024**3  # bytes


class Mark(NamedTuple):
    status: str
    reason: str = ""
    report: str = ""


class Worker:
    def __init__(self, job: Path) -> None:
        """`known` holds the marks that earlier processes gave, or died for."""
        file, self.names, self.timeout, known = json.loads(job.read_text())
        self.known = {step: Mark(*mark) for step, mark in known.items()}
        self.log = job.with_name("log").open("w", buffering=1)
        self.crash = os.dup(2)  # the real stderr is kept for last words
        os.dup2(1, 2)
        faulthandler.enable(self.crash)
        self.file = Path(file)
        self.lines: list[str] = []
        self.blocks: list[Block] = []
        sys.modules["submission"] = module = ModuleType("submission")
        module.__file__, sys.argv = file, [file]
        self.work = vars(module)
        sys.path.append(str(self.file.parent))  # last, so that a classmate's random.py is not ours

    def run(self) -> None:
        random.seed(0)  # a file gets the same marks each time
        np.random.seed(0)
        read = self.attempt("reading", self.read)
        definitions = {}
        for block in self.blocks:
            step = f"the statement at line {block.line}"
            mark = self.attempt(step, partial(self.execute, block))
            if block.name in EXERCISES:  # the exercise takes the blame
                definitions[block.name] = mark
                mark = Mark(PASSED)
            self.record(step, mark)
        seeded = np.random.get_state()
        for name in self.names:
            np.random.set_state(seeded)  # as the file left it, whichever checks came before
            mark = definitions.get(name, read)
            if read.status != PASSED:
                mark = Mark(MISSING, read.reason)
            elif mark.status == PASSED and name not in self.work:
                mark = Mark(MISSING, "nothing in the file has this name")
            elif mark.status == PASSED:
                mark = self.attempt(name, partial(self.check, name))
            self.record(name, mark)

    def read(self) -> None:
        try:
            source = decode_source(self.file.read_bytes())
        except (SyntaxError, ValueError, LookupError) as error:
            raise Wrong(f"Python cannot read the file; save it as UTF-8 ({error})") from None
        if "\0" in source:
            raise Wrong("Python cannot read the file; save it as UTF-8 (it holds null bytes)")
        self.lines = source.split("\n")
        self.blocks = list(blocks(self.lines))

    def execute(self, block: Block) -> None:
        lazy = self.work.get("annotations") is __future__.annotations  # set by an earlier block
        flags = __future__.annotations.compiler_flag if lazy else 0
        exec(compile(block.source, FILENAME, "exec", flags, dont_inherit=True), self.work)

    def check(self, name: str) -> None:
        answer = self.work[name]
        for part in answer, getattr(answer, "backward", None), getattr(answer, "step", None):
            if is_from_tinynet(part) and part not in UNWRITTEN:
                raise Wrong("this is tinynet's own code: write yours")
        track = track1 if name in TRACKS[1] else track2
        with np.errstate(all="ignore"):
            track.check(name, self.work, np.random.default_rng(0))

    def attempt(self, step: str, action: Callable[[], None]) -> Mark:
        if step in self.known:
            return self.known[step]
        self.record(step, None)
        # This timer needs no help from the interpreter, so it ends a loop in C as well.
        faulthandler.dump_traceback_later(self.timeout, exit=True, file=self.crash)
        sys.stdin = open(os.devnull)  # noqa: SIM115 (exit() closes the last one)
        try:
            action()
        except MemoryError:  # what was taken may still be held, so start afresh
            os.write(self.crash, b"MemoryError")
            os._exit(1)
        except BaseException as error:
            return self.explain(error)
        return Mark(PASSED)

    def explain(self, error: BaseException) -> Mark:
        if isinstance(error, Wrong):
            return Mark(WRONG, str(error), error.report)
        if isinstance(error, ToDo):
            return Mark(TO_DO, str(error))
        frames = traceback.extract_tb(error.__traceback__)
        own = [(frame.lineno, frame.name) for frame in frames if frame.filename == FILENAME]
        line, function = own[-1] if own else (None, "it")
        if isinstance(error, NotImplementedError):
            return Mark(TO_DO, f"{function} is not written yet")
        if isinstance(error, SyntaxError) and error.filename == FILENAME:
            line, reason = error.lineno, f"{type(error).__name__}: {error.msg}"
        elif isinstance(error, SystemExit):
            reason = "it calls exit()"
        elif isinstance(error, EOFError):
            reason = "it waits for input(), and nobody is there to type"
        else:
            reason = traceback.format_exception_only(error)[0].strip()
        if not line:
            return Mark(WRONG, reason)
        return Mark(WRONG, f"line {line}: {reason}", "".join(self.lines[line - 1 : line]).strip())

    def record(self, step: str, mark: Mark | None) -> None:
        print(json.dumps([step, mark]), file=self.log)


def limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


if __name__ == "__main__":
    limit_memory()
    Worker(Path(sys.argv[1])).run()
    os._exit(0)  # without waiting for threads that the submission started
