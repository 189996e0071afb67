"""The weights that a Dense layer starts from."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tinynet.inputs.arrays import Array, Seed, as_floats
from tinynet.inputs.settings import count, float_dtype
from tinynet.inputs.tables import as_numbers

Init: TypeAlias = "str | Callable[[tuple[int, int], np.random.Generator], ArrayLike]"


def initial_weights(init: Init, inputs: int, outputs: int, seed: Seed, dtype: DTypeLike) -> Array:
    """An (inputs, outputs) array. Random, so that the units can learn different things."""
    shape = (count(inputs, "inputs"), count(outputs, "outputs"))
    rng = np.random.default_rng(seed)
    if callable(init):
        weights = as_numbers(init(shape, rng), "init's result")
        if weights.shape != shape:
            raise ValueError(f"init returned shape {weights.shape}, but {shape} is expected")
    elif not isinstance(init, str):
        raise TypeError("init must be a name or a function; to set weights, assign .weight.value")
    elif init == "glorot":  # keeps the variance of values and gradients similar in every layer
        limit = np.sqrt(6 / (inputs + outputs))
        weights = rng.uniform(-limit, limit, shape)
    elif init == "he":  # larger, to make up for the half of its input that ReLU drops
        weights = rng.normal(0, np.sqrt(2 / inputs), shape)
    elif init == "zeros":
        weights = np.zeros(shape)
    else:
        raise ValueError(f'init must be "glorot", "he", "zeros" or a function, not {init!r}')
    return as_floats(weights, float_dtype(dtype), "init's result")
