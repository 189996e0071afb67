"""Predict in blocks of rows, and never pass over a `forward` or a `predict` that a user wrote."""

from collections.abc import Callable
from functools import wraps
from inspect import getattr_static, isfunction, unwrap
from typing import Any, TypeAlias

import numpy as np

from tinynet.checks.layers import check_result
from tinynet.data import BLOCK_ROWS, Array, Data, own_dtype
from tinynet.data.memory import reserve
from tinynet.structure import BUILT_INS, InputSpec, LayerError, name_position
from tinynet.structure.built_ins import is_original

Rows: TypeAlias = Callable[[Array], Array]


def predict_by_forward(layer: Any, x: Data, forward: Any = None) -> Array:
    """The output of `forward`, unless the layer holds one that would then act as in training."""
    forward, spec = forward or layer.forward, InputSpec(layer)
    for inner in spec.layers[1:]:
        if _predicts_differently(inner):
            raise LayerError(
                f"{{layer}} holds a {type(inner).__name__}, which predicts differently from how it "
                f"trains: give {type(layer).__name__} a predict method that calls its layers' "
                "predict",
                layer,
            )
    return _in_blocks(lambda rows: check_result(forward(rows), layer)[0], x, spec)


def predict_with(function: Rows, x: Data, layer: Any, owner: type) -> Array:
    """Apply `function`, which is how the class `owner` predicts, to `x`."""
    forward = _newer_forward(layer, owner)
    if forward is None:
        size = layer._spec.block_rows if layer._spec else BLOCK_ROWS
        if type(x) is np.ndarray and x.ndim == 2 and len(x) <= size and type(layer) in BUILT_INS:
            try:
                return function(x)  # a built-in checks its own input
            except ValueError as error:
                name_position(error, layer)
                raise
        return _in_blocks(function, x, InputSpec.of(layer))
    if owner in BUILT_INS and layer.built_in.joins:  # a container predicts as its layers do
        return predict_by_forward(layer, x, forward)
    raise LayerError(
        f"{{layer}} has a forward of its own, which {owner.__name__}.predict would pass over: "
        "give it a predict too, in the same place",
        layer,
    )


def predict_within(layer: Any, rows: Array) -> Any:
    """layer.predict(rows), without the checking and cutting that its container has just done."""
    declared = BUILT_INS.get(type(layer))
    if declared and not declared.brings_predict and is_original(layer, "predict"):
        return layer.forward(rows)[0]
    return layer.predict(rows)


def pair_predict(cls: Any, base: type) -> None:
    """If this subclass of `base` brings a `predict`, note the `forward` that it was written for.

    A user's `predict` also gets a converter in front, or it would misread reordered columns.
    """
    owner = next(owner for owner in cls.__mro__ if "predict" in vars(owner))
    if owner is not cls and issubclass(owner, base):
        return
    method = getattr_static(cls, "predict")
    if cls not in BUILT_INS and isfunction(method):
        cls.predict = _converting(getattr(method, "unconverted", method), cls)
    cls._paired = cls.forward, cls.predict


def _converting(method: Any, owner: type) -> Callable[..., Array]:
    calls_forward = "forward" in unwrap(method).__code__.co_names

    @wraps(method)
    def convert(layer: Any, x: Data, *args: Any, **kwargs: Any) -> Array:
        def function(rows: Array) -> Any:
            return method(layer, rows, *args, **kwargs)

        if calls_forward:
            return _in_blocks(function, x, InputSpec.of(layer))
        return predict_with(function, x, layer, owner)

    vars(convert)["unconverted"] = method  # dataclass(slots=True) makes the class a second time
    return convert


def _newer_forward(layer: Any, owner: Any) -> Any:
    """A `forward` that came after `owner.predict`, with no `predict` beside it; or None."""
    if "forward" in layer.__dict__ and "predict" not in layer.__dict__:
        return layer.forward
    for cls in type(layer).__mro__:
        if cls is owner:
            break
        if "forward" in vars(cls) and "predict" not in vars(cls):
            return vars(cls)["forward"].__get__(layer)
    forward, predict = owner._paired
    if owner.forward is not forward and owner.predict is predict:
        return owner.forward.__get__(layer)
    return None


def _predicts_differently(layer: Any) -> bool:
    declared = layer.built_in
    return not is_original(layer, "predict") or (declared.brings_predict and not declared.joins)


def _in_blocks(function: Rows, x: Data, spec: InputSpec) -> Array:
    """Only one block's activations are alive at a time, however many rows there are."""
    table, names = spec.table(x)
    dtype, size = spec.dtype or own_dtype(table), spec.block_rows
    if len(table) > size:
        reserve(4 * size * spec.widest * dtype.itemsize)
    for start in range(0, max(len(table), 1), size):
        rows = spec.floats(table[start : start + size], names, start)
        try:
            y = function(rows)
        except ValueError as error:
            name_position(error, spec.layers[0])
            raise
        if len(table) <= size:
            return np.asarray(y, dtype)
        if start == 0:
            output = np.empty((len(table), *y.shape[1:]), dtype)
        output[start : start + size] = y
    return output
