"""See inside a model's passes: what each layer is given, and each row's own slopes.

`backward` is linear in its grad. Give it 1 in output column k and 0 elsewhere, and the "loss" that
it differentiates is Σ_n y[n, k]. If every layer treats each row alone, then row n of any layer's
input reaches only y[n, k], so row n of the gradient there is the slope of y[n, k] itself. One
backward pass per output thus gives the slopes of all the rows, kept apart.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.checks import check_result
from tinynet.data import Array
from tinynet.layers.batch_norm import BatchNorm
from tinynet.structure import Snapshot, is_built_in, layers_in, locate


def backward_per_output(model: Layer, x: Array) -> Iterator[Array]:
    """For each output k in turn, run that pass and give dy[n, k]/dx[n, i], as (rows, inputs)."""
    y, cache = model.forward(x.copy())
    for k in range(y.shape[1]):
        if k:  # a user's backward may have used up the cache
            y, cache = model.forward(x.copy())
        grad = np.zeros_like(y)
        grad[:, k] = 1
        yield model.backward(grad, cache)


class Watched(Layer):
    """Runs a layer, and keeps the last `x` and `grad` that it was given."""

    def __init__(self, layer: Layer) -> None:
        self.layer = layer

    def forward(self, x: Any, /) -> tuple[Array, Any]:
        self.x = x
        return check_result(self.layer.forward(x), self.layer)

    def backward(self, grad: Array, cache: Any, /) -> Array:
        self.grad = grad
        return self.layer.backward(grad, cache)


def rebuilt(model: Any, replace: Callable[[Layer], Layer]) -> Layer:
    """New containers in the model's arrangement, holding replace(layer) for each of its layers."""
    if model.built_in.joins and is_built_in(model):
        container: Layer = model.built_in.cls(*(rebuilt(layer, replace) for layer in model))
        return container
    return replace(model)


def watch(model: Layer, wanted: Callable[[Layer], bool]) -> tuple[Layer, list[Watched]]:
    """A model that runs the very same layers, with the wanted ones watched; and those."""
    watched: list[Watched] = []

    def replace(layer: Layer) -> Layer:
        if not wanted(layer):
            return layer
        watched.append(Watched(layer))
        return watched[-1]

    return rebuilt(model, replace), watched


def may_remember(layer: Layer) -> bool:
    """Might this layer's output depend on other rows, in this batch or in earlier ones?"""
    return isinstance(layer, BatchNorm) or not is_built_in(layer)


def first_to_differ(model: Layer, x: Array, other_way: Callable[[Layer, Array], Array]) -> str:
    """Name the first layer whose forward differs from other_way(layer, batch); "" if none does.

    Each is tried on 32 rows of the input that it gets from `x`.
    """
    if not any(may_remember(layer) for _, layer in layers_in(model)):
        return ""
    twin, suspects = watch(model, may_remember)
    with Snapshot(model, values=False, gradients=False), np.errstate(all="ignore"):
        twin.forward(x[np.arange(32) % len(x)])
        for suspect in suspects:
            # Rows of zeros, or rows all alike, would hide a difference, so scatter them a little.
            scatter = np.random.default_rng(0).uniform(0, 0.1, suspect.x.shape)
            batch = suspect.x + scatter.astype(suspect.x.dtype)
            try:
                y = forward_output(suspect.layer, batch)
            except (ValueError, AssertionError):  # it takes only certain numbers, such as ids
                batch = suspect.x
                y = forward_output(suspect.layer, batch)
            other = other_way(suspect.layer, batch)
            rounding = np.finfo(np.result_type(y, 1.0)).eps ** 0.5 * np.nanmax(abs(y), initial=0)
            if not np.allclose(y, other, rtol=0, atol=rounding, equal_nan=True):
                return locate(suspect.layer, model)
    return ""


def forward_output(layer: Layer, x: Array) -> Array:
    return np.array(layer.forward(x.copy())[0])  # copies, as a user's layer may work in place
