"""A progress bar that appears by itself once a run has proved to be long."""

import math
import sys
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
            from tqdm import tqdm  # here, so that short runs do not pay for the import

            # With disable=None tqdm shows in a terminal alone, and a notebook is not one.
            disable = False if self._wanted or "ipykernel" in sys.modules else None
            self._bar = tqdm(total=self._epochs, initial=done, unit="epoch", disable=disable)
        self._bar.set_postfix(loss=f"{loss:.4g}", refresh=False)
        self._bar.update(done - self._bar.n)
        self.due = monotonic() + 0.1

    def close(self, losses: list[float]) -> None:
        if self._bar is not None:
            if losses:
                self.show(len(losses), losses[-1])
            self._bar.close()
