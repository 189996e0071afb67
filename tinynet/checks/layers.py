"""Check what goes into and comes out of a layer's `forward` and `backward`."""

from collections.abc import Sized
from typing import Any

from numpy import array, ndarray

from tinynet.data import (
    FLOAT32,
    FLOAT64,
    Array,
    Data,
    NotFiniteError,
    as_floats,
    as_numbers,
    column_names,
    is_finite,
    own_dtype,
)
from tinynet.structure import InputSpec, LayerError
from tinynet.structure.inputs import width_error

_FLOATS = (FLOAT32, FLOAT64)


def as_batch(x: Data, layer: Any, weight: Array | None = None) -> Array:
    """`x` as (rows, columns) of floats. Given a weight, in its dtype and as wide as it is long.

    NaN and inf are refused. But an activation takes any float array, as -inf may be a mask.
    """
    if type(x) is ndarray and x.ndim == 2:
        if weight is not None:
            if x.dtype == weight.dtype and x.shape[1] == len(weight) and is_finite(x):
                return x
        elif layer._spec is not None:  # a container
            if layer._spec.first_layer_checks and x.dtype in _FLOATS:
                return x
        elif x.dtype in _FLOATS and layer._dtype is None:
            return x
    try:
        return _converted(x, layer, weight)
    except NotFiniteError as error:
        error.layer = layer
        raise


def _converted(x: Data, layer: Any, weight: Array | None) -> Array:
    if weight is None:
        spec = InputSpec.of(layer)
        return spec.floats(*spec.table(x))
    names = (
        None if type(x) is ndarray and x.dtype.kind == "f" else layer.input_names or column_names(x)
    )
    table = as_numbers(x, "x", names)
    shape = table.shape
    if table.ndim < 2:
        table = table.reshape((-1, 1) if len(weight) == 1 else (1, -1))
    if table.shape[1] != len(weight):
        raise width_error(shape, len(weight), layer)
    return as_floats(table, weight.dtype, "x", names)


def as_gradient(grad: Data, layer: Any, cache: Any, weight: Array | None = None) -> Array:
    """`grad` in the shape and dtype of the layer's output.

    The cache is an array of that shape, or given a weight matrix, the input that it multiplied.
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


def as_output(y: Array, container: Any) -> Array:
    """A copy in the model's dtype, so that changing it cannot spoil a cache or the input."""
    parameter = container._spec.parameter
    return array(y, container._dtype if parameter is None else parameter._value.dtype)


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
