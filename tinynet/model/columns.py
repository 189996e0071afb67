"""Read `x` to suit a model: its column names, its width and its dtype."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tinynet.inputs.arrays import FLOAT64, Array, Data, DType, Names, own_dtype
from tinynet.inputs.tables import as_numbers, as_table
from tinynet.model.built_ins import built_in, widths
from tinynet.model.tree import LayerError, Node, dtype_of, layers_in, locate, walk


def first_layers(model: Any) -> list[Any]:
    """The layers that keep the input's column names: the first that are not activations."""
    if model._declared.joins == "branches":
        return [first for branch in model.layers for first in first_layers(branch)]
    if model._declared.joins == "chain":
        return first_layers(_first_that_minds_columns(model.layers))
    return [model]


def last_layers(model: Any) -> list[Any]:
    """The layer that keeps the output's column names: the last that is not an activation."""
    if model._declared.joins == "chain":
        return last_layers(_first_that_minds_columns(model.layers[::-1]))
    return [model]


def _first_that_minds_columns(layers: tuple[Any, ...]) -> Any:
    return next(filter(_minds_columns, layers), layers[0])


def _minds_columns(layer: Any) -> bool:
    """Does the order of the columns matter to it? Not to a built-in activation or Dropout."""
    if not built_in(layer) or layer._declared.joins == "branches":
        return True
    return bool(layer._declared.sized_by) or any(map(_minds_columns, layer._joined_layers))


class ColumnNames:
    """A model's `input_names` or `output_names`, which are stored on its first or last layers.

    On the model itself, the names would be lost when its layers go into a new Sequential.
    """

    def __init__(self, keepers: Callable[[Any], list[Any]]) -> None:
        self.keepers = keepers

    def __set_name__(self, cls: type, name: str) -> None:
        self.key = f"_{name}"

    def __get__(self, model: Any, cls: type | None = None) -> Names:
        if model is None:
            return None
        found = {vars(layer).get(self.key) for layer in self.keepers(model)} - {None}
        if len(found) > 1:
            raise ValueError(f"the branches were fitted on different columns, {found}: refit them")
        return found.pop() if found else None

    def __set__(self, model: Any, names: Iterable[str] | None) -> None:
        kept = None if names is None else tuple(map(str, names))
        for layer in self.keepers(model):
            vars(layer)[self.key] = kept


def read_table(model: Any, x: Data, names: Names = None) -> tuple[Array, Names]:
    """`x` as (rows, columns) of numbers in the order that the model knows, and their names."""
    if type(x) is np.ndarray and x.dtype.kind in "fiub":
        table, names = as_numbers(x, "x"), None
    elif known := names or model.input_names:
        table, names = as_numbers(x, "x", known), known
    else:
        table, names = as_table(x, "x")
        if names and (known := _fitted_order(model, names)):
            table, names = table[:, [names.index(name) for name in known]], known
    given = table.shape
    if table.ndim < 2:
        table = table.reshape((-1, 1) if input_width(model) == 1 else (1, -1))
    for first in first_layers(model):
        expected = built_in(first) and widths(first)
        if expected and expected[0] != table.shape[1] and _is_reached_directly(first, model):
            raise width_error(given, expected[0], first, model)
    return table, names


def _fitted_order(model: Any, given: tuple[str, ...]) -> Names:
    """A user's container has no names of its own, but a layer inside it may know these."""
    known = (vars(layer).get("_input_names") for _, layer in layers_in(model))
    return next((names for names in known if names and set(names) == set(given)), None)


def _is_reached_directly(first: Any, model: Any) -> bool:
    """A container with a `forward` of its own may change the width on the way."""
    around = (
        layer for _, layer in layers_in(model) if any(first is at for at in first_layers(layer))
    )
    return all(map(built_in, around))


def input_width(model: Any) -> int | None:
    """The input width of the first layer that has a fixed one."""
    sized = (widths(item) for _, item in walk(model) if isinstance(item, Node))
    return next((found[0] for found in sized if found), None)


def input_dtype(model: Any, table: Array) -> DType:
    """The dtype in which the first layer should get this table."""
    dtype = dtype_of(model) or own_dtype(table)
    if dtype == FLOAT64:
        return dtype
    # Standardize needs the digits that float32 would round away.
    exact = any(isinstance(item, Node) and item._declared.float64 for _, item in walk(model))
    return FLOAT64 if exact else dtype


def width_error(shape: tuple[int, ...], width: int, layer: Any, model: Any) -> LayerError:
    where = "{layer}" if model is layer else locate(layer, model)
    return LayerError(
        f"x has shape {shape}, but {where} expects (rows, {width}): give it one example per row, "
        f"with {width} columns and not {shape[-1] if shape else 1}",
        layer,
    )
