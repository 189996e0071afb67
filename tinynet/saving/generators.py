"""The state of a generator of random numbers, as JSON values."""

import json
import random
from typing import Any

import numpy as np

_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


def get_state(generator: Any) -> Any:
    if type(generator) is random.Random:
        return generator.getstate()
    if type(generator) is np.random.RandomState:
        state = generator.get_state(legacy=False)
    else:
        state = generator.bit_generator.state
    return json.loads(json.dumps(state, default=np.ndarray.tolist))


def set_state(generator: Any, state: Any) -> None:
    if type(generator) is random.Random:
        version, words, gauss = state
        generator.setstate((version, tuple(words), gauss))
    elif type(generator) is np.random.RandomState:
        generator.set_state(state)
    else:
        generator.bit_generator.state = state


def make_generator(kind: str, state: Any, path: str) -> Any:
    """A new generator of the class named `kind`, in this state."""
    generator: Any = random.Random()
    if kind != "Random":
        # NumPy does not check that these two indices are in range.
        in_range = state["state"].get("pos", 0) in range(625)
        in_range &= state.get("buffer_pos", 0) in range(5)
        if state["bit_generator"] not in _BIT_GENERATORS or not in_range:
            raise ValueError(f"{path} is not in a state of one of NumPy's own generators")
        bits = getattr(np.random, state["bit_generator"])(0)
        generator = (np.random.Generator if kind == "Generator" else np.random.RandomState)(bits)
    set_state(generator, state)
    return generator


def same_algorithm(one: Any, other: Any) -> bool:
    """Can `one` take the state of `other`?"""
    if type(one) is not type(other):
        return False
    if type(one) is random.Random:
        return True
    return bool(get_state(one)["bit_generator"] == get_state(other)["bit_generator"])
