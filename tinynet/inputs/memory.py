"""Two things that the memory behind an array can spoil: speed, and writing to it."""

from typing import Any

import numpy as np


def reserve(size: int) -> None:
    """Make it cheap to allocate and free about `size` bytes of arrays, again and again.

    glibc hands large freed arrays back to the system, and each step then pays page faults to get
    them again, up to three times its arithmetic. It stops once it has seen a larger block freed.
    This block is never touched, so it takes no real memory.
    """
    if size > 128 << 10:
        np.empty(min(size, 31 << 20), np.uint8)  # glibc ignores blocks of 32 MiB and more


def writable(state: Any) -> Any:
    """Unpickled attributes, with copies in place of the read-only memory maps that joblib sends."""
    if isinstance(state, np.ndarray):
        return state if state.flags.writeable else np.array(state)
    if type(state) is list:
        state[:] = map(writable, state)
    elif type(state) is dict:
        state.update({key: writable(value) for key, value in state.items()})
    return state
