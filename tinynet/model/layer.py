"""What every layer inherits: its parameters, names and dtype, and `predict`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, wraps
from inspect import isfunction
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

from tinynet.inputs.arrays import BLOCK_ROWS, Array, Data, NotFiniteError, as_floats, is_finite
from tinynet.inputs.memory import reserve
from tinynet.inputs.settings import float_dtype
from tinynet.model.checks import check_result, checks_its_input
from tinynet.model.columns import ColumnNames, first_layers, input_dtype, last_layers, read_table
from tinynet.model.parameter import BaseParameter
from tinynet.model.tree import (
    LayerError,
    Node,
    attributes,
    dtype_of,
    find_parameters,
    layers_in,
    name_position,
    walk,
)

if TYPE_CHECKING:
    from tinynet.backprop.layer import Parameter

_BLOCK_ENTRIES = 1 << 18  # in the widest array of a block of rows: about a CPU cache's worth
_FEW_ROWS = 1024  # up to this many rows run as one block, whatever the model's widths


class BaseLayer(Node):
    input_names = ColumnNames(first_layers)  # the columns of x and of the target in `fit`,
    output_names = ColumnNames(last_layers)  # if they had names

    def predict(self, x: Data) -> Array:
        """The output alone, for use after training. It works a block of rows at a time."""
        dtype = dtype_of(self)

        def in_own_dtype(rows: Array) -> Array:
            y = np.asarray(self._predict_block(rows))
            return y.astype(dtype, copy=False) if dtype and y.dtype.kind == "f" else y

        y: Array = _in_blocks(in_own_dtype, x, self)
        if y.dtype.kind == "f" and not is_finite(y) and np.isnan(y).any():
            raise NotFiniteError(
                "the prediction holds NaN, though x is finite: the model's weights have diverged, "
                "or its arithmetic has overflowed"
            )
        return y

    def __call__(self, x: Data) -> Array:
        """The same as predict."""
        return self.predict(x)

    def _predict_block(self, x: Array) -> Array:
        """`predict` for one checked block. Dropout, BatchNorm and containers have their own."""
        if self._runs_as is not type(self):
            _check_inner_layers(self)
        return check_result(self.forward(x), self)[0]  # type: ignore[attr-defined]

    def parameters(self) -> list[Parameter]:
        """Every parameter in this layer and those inside it."""
        return list(self.named_parameters().values())

    def named_parameters(self) -> dict[str, Parameter]:
        """Every parameter, under a name like "0.weight"."""
        return find_parameters(self)

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert this layer to float32 or float64, in place, and return it."""
        dtype, parameters = float_dtype(dtype), self.parameters()
        for parameter in parameters:
            for name in ("value", "grad"):
                vars(parameter)[name] = getattr(parameter, name).astype(dtype, copy=False)
        for _, layer in layers_in(self):
            vars(layer).pop("_dtype", None)
            if layer._declared.float64 or (layer is self and not parameters):
                layer._dtype = dtype
            for name, held in attributes(layer).items():
                is_float = isinstance(held, np.ndarray) and held.dtype.kind == "f"
                if is_float and not layer._declared.float64:
                    object.__setattr__(layer, name, held.astype(dtype, copy=False))
        return self

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Your own notes, such as labels and units, which `save` keeps with the model."""
        return {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls._runs_as is None:
            _pair_predict(cls)

    def __setattr__(self, name: str, new: Any) -> None:
        """Refuse `layer.weight = numbers`, where `layer.weight.value` was meant."""
        was_parameter = isinstance(vars(self).get(name), BaseParameter)
        if was_parameter and not isinstance(new, BaseParameter | None):
            raise TypeError(f"{name} is a Parameter: to set its numbers, assign to .{name}.value")
        super().__setattr__(name, new)

    def __repr__(self) -> str:
        if (sizing := getattr(self, self._declared.sized_by, None)) is not None:
            shown = list(map(str, getattr(sizing, "value", sizing).shape))
        else:
            shown = [f"{getattr(self, name):g}" for name in self._declared.settings]
        if self._declared.sized_by and getattr(self, "bias", True) is None:
            shown.append("bias=False")
        return f"{type(self).__name__}({', '.join(shown)})"


def predict_within(layer: Any, x: Array) -> Any:
    """layer.predict(x), without the checks that its container has just made."""
    return layer.predict(x) if _has_own_predict(layer) else layer._predict_block(x)


def _has_own_predict(layer: Any) -> bool:
    return type(layer).predict is not BaseLayer.predict or "predict" in layer.__dict__


def _check_inner_layers(layer: Any) -> None:
    """Predicting by `forward` would leave a Dropout, say, inside this layer switched on."""
    for _, inner in layers_in(layer)[1:]:
        only_forward = (
            type(inner)._predict_block is BaseLayer._predict_block or inner._declared.joins
        )
        if _has_own_predict(inner) or not only_forward:
            raise LayerError(
                f"{{layer}} holds a {type(inner).__name__}, which predicts differently from how it "
                f"trains: give {type(layer).__name__} a predict method that calls its layers' "
                "predict",
                layer,
            )


def _pair_predict(cls: Any) -> None:
    """Make sure that a subclass with a new `forward` does not inherit a `predict` that skips it."""
    wrote_predict, wrote_forward = _owner(cls, "predict"), _owner(cls, "forward")
    is_new = wrote_predict is cls or not issubclass(wrote_predict, BaseLayer)  # or a mixin's
    if is_new and isfunction(cls.predict):
        cls.predict = _reading_columns(cls.predict)
    is_ours = getattr(wrote_forward, "_runs_as", None) is wrote_forward
    if is_ours or cls.__mro__.index(wrote_forward) >= cls.__mro__.index(wrote_predict):
        return
    # Here a user's `forward` is newer than the `predict` that the class inherits.
    if wrote_predict is BaseLayer:
        if cls._declared.joins:  # a container can predict by that `forward`
            cls._predict_block = BaseLayer._predict_block
        elif cls._predict_block is not BaseLayer._predict_block:  # Dropout and BatchNorm cannot
            cls._predict_block = _refuse
    elif not _is_abstract(wrote_predict):  # an abstract class's `predict` suits any subclass
        cls.predict = _refuse


def _is_abstract(cls: type) -> bool:
    """Does it have no `forward`, or only Layer's, which raises?"""
    owner = _owner(cls, "forward")
    return owner is object or BaseLayer in owner.__bases__


def _owner(cls: type, method: str) -> type:
    return next((owner for owner in cls.__mro__ if method in vars(owner)), object)


def _refuse(layer: Any, *arguments: Any, **keywords: Any) -> NoReturn:
    raise LayerError(
        "{layer} has a forward of its own, which its inherited predict would skip: give it a "
        "predict too, in the same class",
        layer,
    )


def _reading_columns(predict: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a user's `predict` so that it gets a checked array, with the columns in order."""

    @wraps(predict)
    def converted(layer: Any, x: Data, *arguments: Any, **keywords: Any) -> Any:
        return _in_blocks(lambda rows: predict(layer, rows, *arguments, **keywords), x, layer)

    return converted


def _in_blocks(function: Callable[[Array], Any], x: Data, model: Any) -> Any:
    """function(x), with only one block's activations in memory at a time."""

    def run(rows: Array) -> Any:
        try:
            return function(rows)
        except ValueError as error:
            name_position(error, model)
            raise

    is_array = type(x) is np.ndarray and x.ndim == 2
    size = _FEW_ROWS if is_array and len(x) <= _FEW_ROWS else block_rows(model)
    if is_array and len(x) <= size and model._runs_as and checks_its_input(model):
        return run(x)
    table, names = read_table(model, x)
    dtype = input_dtype(model, table)

    def block(start: int, rows: int) -> Array:
        floats = as_floats(table[start : start + rows], dtype, "x", names, start)
        return np.array(floats, order="C")  # a copy, as a user's layer may write into its input

    first = run(block(0, size))
    if len(table) <= size:
        return first
    if not (type(first) is np.ndarray and first.dtype.kind == "f" and first.shape[:1] == (size,)):
        return run(block(0, len(table)))  # other results, such as labels, may not join by rows
    reserve(4 * size * _widest(model) * dtype.itemsize)
    output = np.empty((len(table), *first.shape[1:]), first.dtype)
    output[:size] = first
    for start in range(size, len(table), size):
        output[start : start + size] = run(block(start, size))
    return output


def block_rows(model: Any) -> int:
    """How many rows to run through the model at a time."""
    return min(max(_BLOCK_ENTRIES // _widest(model), 32), BLOCK_ROWS)


def _widest(model: Any) -> int:
    shapes = (item.value.shape[1:] for _, item in walk(model) if isinstance(item, BaseParameter))
    return max((width for shape in shapes for width in shape if width), default=1)
