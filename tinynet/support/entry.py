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
from tinynet.support.structure import Node, join, layers_in, locate, walk


class Entry:
    """The way into one model, found from its first layers."""

    def __init__(self, model: Node) -> None:
        items = walk(model)
        layers = [(position, item) for position, item in items if isinstance(item, Node)]
        # The first parameter sets the dtype, and the first layer of fixed width sets the width.
        self.parameter = next((item for _, item in items if isinstance(item, Parameter)), None)
        self.sized: Node | None = None
        self.width: int | None = None
        self.width_is_certain = False
        for number, (position, layer) in enumerate(layers):
            if layer._widths:
                self.sized, self.width = layer, layer._widths[0]
                # A user's layer on the way may change the width, and so does a Concat.
                self.width_is_certain = all(
                    is_ours(type(before))
                    and (not before._side_by_side or position.startswith(join(path, "")))
                    for path, before in layers[: number + 1]
                )
                break
        self.wants_float64 = any(layer._wants_float64 for _, layer in layers)
        self.is_flat = (  # one plain Sequential of built-in layers
            self.parameter is not None
            and not (self.wants_float64 or model._side_by_side)
            and all(is_ours(type(x)) and bool(x._unnamed) == (x is model) for _, x in layers)
        )

    def table(self, model: Node, x: Data, names: Names = None) -> tuple[Array, DType, Names]:
        """`x` as (rows, columns) but not yet as floats; the dtype to work in; its column names."""
        if type(x) is np.ndarray and x.dtype.kind == "f" and x.ndim == 2:  # the usual case, quickly
            table, names = x, None
        else:
            names = names or input_names(model) or _inner_order(model, column_names(x))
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


def _inner_order(model: Node, given: Names) -> Names:
    """The given names, in the order of any layer inside that was fitted on just these columns."""
    known = (layer.input_names for _, layer in layers_in(model)) if given else ()
    return next((names for names in known if names and set(names) == set(given or ())), given)


def entry_of(model: Node) -> Entry:
    return model._entry or Entry(model)


def input_names(model: Any) -> Names:
    """The column names that this model, or else the layers that first see its input, remember."""
    own: Names = model.input_names
    if own or not model._unnamed:
        return own
    found = {input_names(layer) for layer in model._first_layers()} - {None}
    if len(found) > 1:
        raise ValueError(f"the branches were fitted on different columns, {found}: refit them")
    return found.pop() if found else None
