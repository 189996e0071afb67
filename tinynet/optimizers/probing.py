"""Find a layer that is random or mixes the rows of a batch, by running it in two ways."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.inputs.arrays import Array
from tinynet.layers.batch_norm import BatchNorm
from tinynet.model.built_ins import built_in
from tinynet.model.state import Snapshot
from tinynet.model.tracing import trace
from tinynet.model.tree import layers_in


def may_remember(layer: Layer) -> bool:
    """Might this layer's output depend on other rows, in this batch or in earlier ones?"""
    return built_in(layer) in (None, BatchNorm)


def first_to_differ(
    model: Layer,
    x: Array,
    other_way: Callable[[Layer, Array], Array],
    replace: Callable[[Layer], Layer] = lambda layer: layer,
) -> str:
    """Name the first layer whose forward differs from other_way(layer, batch); "" if none does.

    Each is tried on 32 rows of the input that it gets from `x`. `replace` is as for `trace`.
    """
    if not any(may_remember(layer) for _, layer in layers_in(model)):
        return ""
    traces = trace(model, replace)
    with Snapshot(model), np.errstate(all="ignore"):
        traces[0].twin.forward(x[np.arange(32) % len(x)])
        suspects = [(one, one.x) for one in traces if may_remember(one.layer) and one.x is not None]
        for suspect, given in suspects:
            # Rows of zeros, or rows all alike, would hide a difference, so scatter them a little.
            batch = given + np.random.default_rng(0).uniform(0, 0.1, given.shape).astype(
                given.dtype
            )
            try:
                y = forward_output(suspect.twin, batch)
            except (ValueError, AssertionError):  # it takes only certain numbers, such as ids
                batch = given
                y = forward_output(suspect.twin, batch)
            other = other_way(suspect.twin, batch)
            rounding = np.finfo(np.result_type(y, 1.0)).eps ** 0.5 * np.nanmax(abs(y), initial=0)
            if not np.allclose(y, other, rtol=0, atol=rounding, equal_nan=True):
                return suspect.name
    return ""


def forward_output(layer: Layer, x: Array) -> Array:
    return np.array(layer.forward(x.copy())[0])  # copies, as a user's layer may work in place
