"""What a model expects of its input (dtype, width, column names), and reading input to suit."""

from typing import Any

import numpy as np

from tinynet.support.arrays import (
    FLOAT64,
    Array,
    Data,
    DType,
    Names,
    as_floats,
    as_numbers,
    column_names,
    own_dtype,
)
from tinynet.support.originals import is_ours
from tinynet.support.parameters import Parameter
from tinynet.support.structure import Node, locate, walk


class Entry:
    """The way into one model, found from its first layers."""

    def __init__(self, model: Node) -> None:
        self.parameter: Parameter | None = None  # the first one, which sets the dtype
        self.sized: Node | None = None  # the first layer of fixed width
        self.width: int | None = None
        self.width_is_certain = True  # false behind a user's layer, which may change the width
        self.wants_float64 = False
        self.is_flat = is_ours(type(model)) and not getattr(model, "_side_by_side", True)
        for _, item in walk(model):
            if isinstance(item, Parameter):
                self.parameter = self.parameter or item
            elif isinstance(item, Node):
                self.wants_float64 |= item._wants_float64
                self.is_flat &= item is model or (is_ours(type(item)) and not item._unnamed)
                if self.sized is None:
                    self.width_is_certain &= is_ours(type(item))
                    if item._widths:
                        self.sized, self.width = item, item._widths[0]
        self.is_flat &= self.parameter is not None and not self.wants_float64

    def table(self, model: Node, x: Data, names: Names = None) -> tuple[Array, DType, Names]:
        """`x` as (rows, columns) but not yet as floats; the dtype to work in; its column names."""
        if type(x) is np.ndarray and x.dtype.kind == "f" and x.ndim == 2:  # the usual case, quickly
            table, names = x, None
        else:
            names = names or input_names(model) or column_names(x)
            table = as_numbers(x, "x", names)
        given = table.shape
        if len(given) < 2:
            table = table.reshape((-1, 1) if self.width == 1 else (1, -1))
        if table.shape[1] != self.width and self.width_is_certain and self.sized is not None:
            raise ValueError(
                f"x has shape {given}, but {locate(self.sized, model)} expects "
                f"(rows, {self.width}): give one example per row and one feature per column"
            )
        return table, self.dtype(model) or own_dtype(table), names

    def dtype(self, model: Node) -> DType | None:
        """The model's dtype; None if it has no parameters and so follows its input."""
        return self.parameter.value.dtype if self.parameter else model._dtype

    def floats(self, rows: Array, dtype: DType, names: Names, first_row: int = 0) -> Array:
        """Rows of a table, checked and converted for the first layer."""
        floats = as_floats(rows, dtype, "x", names, first_row)
        return rows.astype(FLOAT64, copy=False) if self.wants_float64 else floats


def entry_of(model: Node) -> Entry:
    return model._entry or Entry(model)


def input_names(model: Any) -> Names:
    """The column names that this model, or else the layers that first see its input, remember."""
    if model.input_names or not model._unnamed:
        return model.input_names
    found = {input_names(layer) for layer in model._first_layers()} - {None}
    if len(found) > 1:
        raise ValueError(f"the branches were fitted on different columns, {found}: refit them")
    return found.pop() if found else None
