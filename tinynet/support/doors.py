"""Check what enters a layer from outside, once, so that layer bodies hold only mathematics.

Every `forward`, `backward` and `predict`, a user's included, is wrapped in a door when its class
is defined. The outermost call converts and checks the data; calls made inside it skip that work.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import wraps
from inspect import isfunction
from typing import Any, TypeAlias

import numpy as np

from tinynet.support.arrays import CHUNK_ROWS, Array, DType, as_numbers, own_dtype
from tinynet.support.entry import entry_of
from tinynet.support.express import express_predict
from tinynet.support.originals import is_in_library, is_ours, remember
from tinynet.support.structure import Node, check_dtypes, layers_in, locate

Method: TypeAlias = Callable[..., Any]

# The dtype of the model that is running, or None outside any model.
working_dtype: ContextVar[DType | None] = ContextVar("working_dtype", default=None)


class LayerError(ValueError):
    """A fault in one layer. The outermost door adds the layer's position to the message."""

    def __init__(self, layer: object, problem: str = "") -> None:
        super().__init__(layer, problem)
        self.layer, self.problem, self.where = layer, problem, type(layer).__name__

    def __str__(self) -> str:
        return f"{self.where} {self.problem}"


class Guarded(Node):
    """The part of `Layer` that fits each subclass with doors."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, door in _DOORS.items():
            if isfunction(method := vars(cls).get(name)):
                setattr(cls, name, wraps(method)(door(method, is_in_library(cls))))
        remember(cls)


def inside(dtype: DType) -> Context:
    """A context to `.run` checked data in: doors stand open and NumPy does not warn."""
    context = copy_context()
    context.run(working_dtype.set, dtype)
    context.run(np.seterr, all="ignore")
    return context


@contextmanager
def naming_positions(model: Node) -> Iterator[None]:
    """Add the layer's position in `model` to a LayerError raised in this block."""
    try:
        yield
    except LayerError as error:
        error.where = locate(error.layer, model)
        raise


def _forward_door(method: Method, ours: bool) -> Method:
    def forward(layer: Node, x: Any, *args: Any, **kwargs: Any) -> Any:
        if working_dtype.get() is None:
            return _forward_from_outside(lambda *given: forward(*given, *args, **kwargs), layer, x)
        result = method(layer, _row_major(x), *args, **kwargs)
        if type(result) is not tuple or len(result) != 2:
            raise LayerError(
                layer, "must return (output, cache) from forward, even a cache of None"
            )
        return result

    return _built_in_door(method, _forward_from_outside) if ours else forward


def _backward_door(method: Method, ours: bool) -> Method:
    def backward(layer: Node, grad: Any, *args: Any, **kwargs: Any) -> Any:
        dtype = working_dtype.get()
        if dtype is None:
            return _backward_from_outside(
                lambda *given: backward(*given, *args, **kwargs), layer, grad
            )
        if ours:
            return method(layer, checked_gradient(layer, grad, dtype), *args, **kwargs)
        return method(layer, _row_major(checked_gradient(layer, grad)), *args, **kwargs)

    return backward


def _predict_door(method: Method, ours: bool) -> Method:
    def predict(layer: Node, x: Any, *args: Any, **kwargs: Any) -> Any:
        if working_dtype.get() is None:
            return _predict_from_outside(lambda *given: predict(*given, *args, **kwargs), layer, x)
        return method(layer, _row_major(x), *args, **kwargs)

    def default_predict(layer: Node, x: Any) -> Any:
        if working_dtype.get() is None:
            return _predict_from_outside(default_predict, layer, x)
        if not is_ours(type(layer)):
            _refuse_training_pass(layer, default_predict)
        return method(layer, x)

    if not ours:
        return predict
    is_default = method.__qualname__ == "Layer.predict"
    return default_predict if is_default else _built_in_door(method, _predict_from_outside)


_DOORS = {"forward": _forward_door, "backward": _backward_door, "predict": _predict_door}


def _built_in_door(method: Method, from_outside: Method) -> Method:
    def door(layer: Node, x: Any) -> Any:
        dtype, widths = working_dtype.get(), layer._widths
        if dtype is None:
            return from_outside(door, layer, x)
        # The layer before may be a user's, so this much is checked even inside.
        is_plain = type(x) is np.ndarray and x.dtype is dtype
        if not is_plain or (widths and (x.ndim != 2 or x.shape[1] != widths[0])):
            x = _fitted(layer, x, dtype)
        return method(layer, x)

    return door


def _forward_from_outside(forward: Method, model: Node, x: Any) -> tuple[Array, Any]:
    entry = entry_of(model)
    x, dtype, names = entry.table(model, x)
    if not len(x):
        raise ValueError(f"x has shape {x.shape}, but at least one row is expected")
    y, cache = _enter(forward, model, dtype, entry.floats(x, dtype, names))
    return np.array(y, dtype, order="C"), cache  # a copy, as the cache may be y itself


def _backward_from_outside(backward: Method, model: Node, grad: Any) -> Array | None:
    grad = as_numbers(grad, "grad")
    if grad.ndim != 2:
        raise ValueError(f"grad has shape {grad.shape}, but the output's is expected")
    dtype = entry_of(model).dtype(model) or own_dtype(grad)
    grad = _enter(backward, model, dtype, grad.astype(dtype, copy=False))
    return None if grad is None else np.asarray(grad, dtype, order="C")


def _predict_from_outside(predict: Method, model: Node, x: Any) -> Array:
    if (quick := express_predict(model, x)) is not None:
        return quick
    entry = entry_of(model)
    table, dtype, names = entry.table(model, x)
    if len(table) <= CHUNK_ROWS:
        return np.array(
            _enter(predict, model, dtype, entry.floats(table, dtype, names)), dtype, order="C"
        )
    for start in range(0, len(table), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        y = _enter(predict, model, dtype, entry.floats(table[rows], dtype, names, start))
        if start == 0:
            output = np.empty((len(table), *y.shape[1:]), dtype)
        output[rows] = y
    return output


def _enter(method: Method, model: Node, dtype: DType, array: Array) -> Any:
    if not is_ours(type(model)):  # built-in containers were checked when they were made
        check_dtypes(model)
    token = working_dtype.set(dtype)
    try:
        return method(model, array)
    except LayerError:
        with naming_positions(model):  # entered only now, as it costs a microsecond
            raise
    finally:
        working_dtype.reset(token)


def _fitted(layer: Any, x: Array, dtype: DType) -> Array:
    """`x` for a built-in layer, whatever the layer before it returned."""
    if not layer._widths:
        return x if type(x) is np.ndarray and x.dtype.kind == "f" else np.asarray(x, dtype)
    x = np.asarray(x, None if layer._wants_float64 else dtype)
    if x.ndim != 2 or x.shape[1] != layer._widths[0]:
        raise LayerError(layer, f"expects shape (rows, {layer._widths[0]}) but got {x.shape}")
    return x


def checked_gradient(layer: Node, grad: Any, dtype: DType | None = None) -> Any:
    if grad is None:
        raise LayerError(layer, "got None for a gradient: the backward after it must return dL/dx")
    return grad if dtype is None else np.asarray(grad, dtype)


def _row_major(x: Any) -> Any:
    """A user's layer may count on `ravel` and `reshape` giving views."""
    return np.asarray(x, order="C") if isinstance(x, np.ndarray) else x


def _refuse_training_pass(layer: Any, default_predict: Method) -> None:
    """The default `predict` runs `forward`, which is wrong around a layer such as Dropout."""
    for _, inner in layers_in(layer)[1:]:
        predict = type(inner).predict
        is_plain_container = inner._unnamed and predict.__module__.startswith("tinynet.")
        if predict is not default_predict and not is_plain_container:
            raise LayerError(
                layer,
                f"holds a {type(inner).__name__}, which predicts differently from how it trains: "
                f"give {type(layer).__name__} a predict method that calls its layers' predict",
            )
