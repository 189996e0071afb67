"""Build the usual stack of Dense layers and activations from a list of widths."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from tinynet.backprop.activations import Tanh
from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.sequential import Sequential
from tinynet.support.arrays import Seed
from tinynet.support.initializers import Init

Activation: TypeAlias = Callable[[], Layer] | Layer | None


def mlp(
    sizes: Iterable[int],
    *,
    activation: Activation = Tanh,
    output: Activation = None,
    init: Init = "glorot",
    rng: Seed = None,
    dtype: DTypeLike = np.float64,
) -> Sequential:
    """Dense layers of these widths, with `activation` between them and `output` after the last.

    mlp([2, 8, 1], output=Sigmoid) is Dense(2, 8), Tanh(), Dense(8, 1), Sigmoid().
    """
    shapes = list(pairwise(sizes))
    if not shapes:
        raise ValueError("sizes needs an input and an output width at least, as in [2, 8, 1]")
    rng = np.random.default_rng(rng)
    layers: list[Layer] = []
    for number, (inputs, outputs) in enumerate(shapes, 1):
        layers.append(Dense(inputs, outputs, init=init, rng=rng, dtype=dtype))
        after = activation if number < len(shapes) else output
        if after is not None and not callable(after):
            raise TypeError(f"an activation must be a layer class such as Tanh, not {after!r}")
        if after is not None:
            layer = deepcopy(after) if isinstance(after, Layer) else after()
            layers.append(layer.astype(dtype) if isinstance(layer, Layer) else layer)
    return Sequential(*layers)
