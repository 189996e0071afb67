"""Two memory helpers: make repeated allocation fast, and make unpickled arrays writable."""

from typing import Any

import numpy as np


def reserve(size: int) -> None:
    """Make it cheap to allocate and free about `size` bytes of arrays, again and again.

    glibc hands large freed arrays back to the system, and each step then pays page faults to get
    them again. That can take three times as long as the step's arithmetic. Once glibc has seen a
    larger block freed, it keeps the smaller ones, so this allocates such a block and frees it.
    The block is never written to, so it takes no real memory.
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
