"""The checks at the top of a layer's `forward` and `backward`.

Each returns at once if its arguments already fit, converts them if they can be made to, and
otherwise raises an error that says what to do.
"""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy import ndarray

from tinynet.inputs.arrays import (
    FLOATS,
    Array,
    Data,
    NotFiniteError,
    as_floats,
    is_finite,
    own_dtype,
)
from tinynet.inputs.tables import as_numbers
from tinynet.model.columns import input_dtype, read_table, width_error
from tinynet.model.tree import LayerError, dtype_of


def as_batch(x: Data, layer: Any, weight: Array | None = None) -> Array:
    """`x` as (rows, columns) of floats. With a `weight`, x gets its dtype and must fit its shape.

    NaN and inf are refused. But an activation takes any float array, as -inf may be a mask.
    """
    if type(x) is ndarray and x.ndim == 2:
        if weight is not None:
            if x.dtype == weight.dtype and x.shape[1] == len(weight) and is_finite(x):
                return x
        elif x.dtype in FLOATS and (not layer._joined_layers or checks_its_input(layer)):
            return x
    table, names = read_table(layer, x)
    try:
        if weight is None:
            own = dtype_of(layer)
            dtype = own if own and own == table.dtype else input_dtype(layer, table)
            return np.array(as_floats(table, dtype, "x", names))  # a user's layer may write into it
        if table.shape[1] != len(weight):
            raise width_error(np.shape(x), len(weight), layer, layer)
        return as_floats(table, weight.dtype, "x", names)
    except NotFiniteError as error:
        error.layer = layer
        raise


def checks_its_input(model: Any) -> bool:
    """Is this a built-in layer with weights, or a chain that starts with one?"""
    first = model._joined_layers[0] if model._declared.joins == "chain" else model
    return first._runs_as is not None and first._declared.sized_by == "weight"


def as_gradient(grad: Data, layer: Any, cache: Any, weight: Array | None = None) -> Array:
    """`grad` in the shape and dtype of the layer's output.

    Without `weight`, the cache must be an array of the output's shape. With `weight`, the cache is
    the layer's input, and the output's shape is that of cache @ weight.
    """
    if not isinstance(cache, ndarray) or cache.ndim != 2:
        raise _cache_error(layer, cache)
    shape = cache.shape
    if weight is not None:
        inputs, outputs = weight.shape
        if shape[1] != inputs:
            raise _cache_error(layer, cache, f", where its input has shape (rows, {inputs})")
        shape = shape[0], outputs
    if type(grad) is ndarray and grad.shape == shape and grad.dtype is cache.dtype:
        return grad
    if grad is None:
        raise LayerError(
            "{layer} got None for a gradient: the backward after it must return dL/dx", layer
        )
    given = as_numbers(grad, "grad")
    if given.shape != shape:
        raise LayerError(
            f"{{layer}} got a gradient of shape {given.shape}, but the output that made its cache "
            f"has shape {shape}: give dL/doutput, with the cache from the same forward",
            layer,
        )
    return given.astype(own_dtype(cache), copy=False)


def check_result(result: Any, layer: Any) -> tuple[Array, Any]:
    """What a layer's `forward` returned, refused unless it is a pair."""
    if type(result) is not tuple or len(result) != 2:
        raise LayerError(
            "{layer} must return (output, cache) from forward, even a cache of None", layer
        )
    return result


def check_cache(cache: Any, kind: type[Sized], length: int, layer: Any) -> None:
    """Refuse a cache that is not a list, or a tuple, of this length."""
    if type(cache) is not kind or len(cache) != length:
        raise _cache_error(layer, cache, f", where it makes a {kind.__name__} of {length}")


def _cache_error(layer: Any, cache: Any, expected: str = "") -> LayerError:
    found = f"a {type(cache).__name__}"
    if isinstance(cache, ndarray):
        found = f"an array of shape {cache.shape}"
    elif isinstance(cache, list | tuple):
        found += f" of {len(cache)}"
    return LayerError(
        f"{{layer}} got {found} for its cache{expected}: give backward the second thing that its "
        "own forward returned",
        layer,
    )
