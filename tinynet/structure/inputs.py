"""What a model expects of its input (dtype, width, column names), and reading input to suit."""

from typing import Any

import numpy as np

from tinynet.data import (
    BLOCK_ROWS,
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
from tinynet.structure.built_ins import BUILT_INS, is_built_in
from tinynet.structure.columns import first_layers
from tinynet.structure.positions import LayerError, locate
from tinynet.structure.walking import is_layer, is_parameter, walk

_BLOCK_ENTRIES = 1 << 18  # in the widest array of a block of rows: about a CPU cache's worth


class InputSpec:
    """Containers, whose layers are fixed, keep theirs; `InputSpec.of` finds or makes one."""

    def __init__(self, model: Any) -> None:
        items = [item for _, item in walk(model, quick=True)]
        parameters = list(filter(is_parameter, items))
        self.layers = list(filter(is_layer, items))  # the model first
        self._sized: Any = next((layer for layer in self.layers if layer.built_in.sized_by), None)
        self.parameter = parameters[0] if parameters else None
        self.keeps_float64 = any(layer.built_in.keeps_float64 for layer in self.layers)
        # A user's layer may write into its input, or count on it being stored row by row.
        self.copies = any(type(layer) not in BUILT_INS for layer in self.layers)
        first = model.layers[0] if model.built_in.joins == "chain" else model
        # A first layer with weights converts and checks an array itself, so its container need not.
        self.first_layer_checks = bool(first.built_in.sized_by) and not (
            self.copies or self.keeps_float64
        )
        widths = [max(p.value.shape[1:], default=1) for p in parameters]
        self.units, self.widest = sum(widths), max(widths, default=1)
        self.parameter_entries = sum(p.value.size for p in parameters)
        self.block_rows = min(max(_BLOCK_ENTRIES // max(self.widest, 1), 32), BLOCK_ROWS)

    @classmethod
    def of(cls, model: Any) -> "InputSpec":
        return model._spec or cls(model)

    @property
    def dtype(self) -> DType | None:
        """The model's dtype; None if it has no parameters and so follows its input."""
        holder = self.parameter
        dtype: DType | None = self.layers[0]._dtype if holder is None else holder._value.dtype
        return dtype

    @property
    def width(self) -> int | None:
        """The input width of the first layer that has a fixed one."""
        return None if self._sized is None else int(self._sized.built_in.widths(self._sized)[0])

    def input_dtype(self, table: Array) -> DType:
        """The dtype in which the first layer should get this table."""
        dtype = self.dtype
        if dtype is None:
            return own_dtype(table)
        return FLOAT64 if self.keeps_float64 else dtype

    def table(self, x: Data, names: Names = None) -> tuple[Array, Names]:
        """`x` as (rows, columns), but not yet as floats; and the names of those columns."""
        if type(x) is np.ndarray and x.dtype.kind in "fiub":
            names = None
        else:
            names = names or self.layers[0].input_names or self._inner_order(column_names(x))
        table = as_numbers(x, "x", names)
        given, width = table.shape, self.width
        if table.ndim < 2:
            table = table.reshape((-1, 1) if width == 1 else (1, -1))
        if width is not None and table.shape[1] != width and self._width_is_certain():
            raise width_error(given, width, self._sized, self.layers[0])
        return table, names

    def floats(self, rows: Array, names: Names = None, first_row: int = 0) -> Array:
        """Rows of a table, checked and converted for the first layer."""
        floats = as_floats(rows, self.input_dtype(rows), "x", names, first_row)
        return np.array(floats, order="C", copy=True if self.copies else None)

    def _width_is_certain(self) -> bool:
        """A Concat or a user's layer on the way to the first sized one may change the width."""
        sized = self._sized
        number = next(number for number, layer in enumerate(self.layers) if layer is sized)
        meets_input = any(layer is sized for layer in first_layers(self.layers[0]))
        return meets_input and all(map(is_built_in, self.layers[: number + 1]))

    def _inner_order(self, given: Names) -> Names:
        """The given names, in the order of any layer inside that was fitted on just these."""
        for layer in self.layers if given else ():
            known: Names = vars(layer).get("_input_names")
            if known and set(known) == set(given or ()):
                return known
        return given


def width_error(shape: tuple[int, ...], width: int, layer: Any, model: Any = None) -> LayerError:
    where = "{layer}" if model is None else locate(layer, model)
    return LayerError(
        f"x has shape {shape}, but {where} expects (rows, {width}): give it one example per row, "
        f"with {width} columns and not {shape[-1] if shape else 1}",
        layer,
    )
