"""Build the usual stack of Dense layers and activations from a list of widths."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import deepcopy
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from tinynet.backprop.activations import Tanh
from tinynet.backprop.dense import Dense
from tinynet.backprop.initializers import Init
from tinynet.backprop.layer import Layer, Parameter
from tinynet.backprop.sequential import Sequential
from tinynet.inputs.arrays import Seed
from tinynet.model.tree import walk

Activation: TypeAlias = Callable[[], Layer] | Layer | None
_ARRAYS = (np.ndarray, Parameter)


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
        if after is None:
            continue
        if not callable(after):
            raise TypeError(f"an activation must be a layer class such as Tanh, not {after!r}")
        layer = _another(after) if isinstance(after, Layer) else after()
        if isinstance(layer, Layer) and any(isinstance(a, _ARRAYS) for _, a in walk(layer)):
            layer.astype(dtype)
        layers.append(layer)
    return Sequential(*layers)


def _another(layer: Layer) -> Layer:
    """A copy with new random generators. Otherwise two Dropouts would make the same masks."""
    children = {
        id(held): held.spawn(1)[0]
        for _, held in walk(layer)
        if isinstance(held, np.random.Generator)
    }
    return deepcopy(layer, children)
