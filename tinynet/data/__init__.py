"""What enters: data as people hold it becomes checked arrays, or an error that says why not."""

from tinynet.data.arrays import (
    BLOCK_ROWS,
    FLOAT32,
    FLOAT64,
    Array,
    Data,
    DType,
    Names,
    NotFiniteError,
    Seed,
    as_floats,
    extremes,
    is_finite,
    ones,
    own_dtype,
)
from tinynet.data.examples import Batch, Examples
from tinynet.data.memory import writable
from tinynet.data.settings import count, float_dtype, number
from tinynet.data.tables import as_numbers, check_aligned, column_names
from tinynet.data.targets import binary_target, class_target, matching_target

__all__ = [
    "BLOCK_ROWS",
    "FLOAT32",
    "FLOAT64",
    "Array",
    "Batch",
    "DType",
    "Data",
    "Examples",
    "Names",
    "NotFiniteError",
    "Seed",
    "as_floats",
    "as_numbers",
    "binary_target",
    "check_aligned",
    "class_target",
    "column_names",
    "count",
    "extremes",
    "float_dtype",
    "is_finite",
    "matching_target",
    "number",
    "ones",
    "own_dtype",
    "writable",
]
