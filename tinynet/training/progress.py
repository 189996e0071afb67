"""A progress bar that appears by itself once a run has proved to be long."""

import math
import sys
from importlib import import_module
from time import monotonic
from typing import Any


class Progress:
    DELAY = 2.0  # seconds

    def __init__(self, epochs: int, wanted: bool | None) -> None:
        if wanted not in (None, True, False):
            raise ValueError(f"progress must be True, False or None, not {wanted!r}")
        self._epochs, self._wanted = epochs, wanted
        self._bar: Any = None
        self.due = monotonic() + {None: self.DELAY, True: 0.0, False: math.inf}[wanted]

    def show(self, done: int, loss: float) -> None:
        if self._bar is None:
            screen = _screen(forced=bool(self._wanted))
            if screen is None:
                self.due = math.inf
                return
            from tqdm import tqdm  # here, so that short runs do not pay for the import

            self._bar = tqdm(total=self._epochs, initial=done, unit="epoch", file=screen)
        self._bar.set_postfix(loss=f"{loss:.4g}", refresh=False)
        self._bar.update(done - self._bar.n)
        self.due = monotonic() + 0.1

    def close(self, losses: list[float]) -> None:
        if self._bar is not None:
            if losses:
                self.show(len(losses), losses[-1])
            self._bar.close()


def _screen(forced: bool) -> Any:
    """Where a bar can be seen: in a notebook's cell, in a terminal, or else nowhere."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _NotebookLine()
    if sys.stderr is None or getattr(sys.stderr, "closed", False):
        return None
    is_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    return sys.stderr if forced or is_terminal else None


class _NotebookLine:
    """A file for tqdm that rewrites one output of the cell, where stderr would leave a trail."""

    encoding = "utf-8"
    _output: Any = None

    def write(self, text: str) -> None:
        if not text.startswith("\r") or text == "\r":
            return  # tqdm starts each new state of the bar so; the rest only moves the cursor
        line = {"text/plain": text.strip()}
        if self._output is None:
            self._output = import_module("IPython.display").display(line, raw=True, display_id=True)
        else:
            self._output.update(line, raw=True)

    def flush(self) -> None:
        pass
