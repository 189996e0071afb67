"""Turn cells into finite floats, or name the first cell that is not one."""

import math
from decimal import Decimal
from functools import lru_cache
from inspect import unwrap
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Data: TypeAlias = Any  # an array, nested lists, a data frame, a Series or a dict of columns
Names: TypeAlias = tuple[str, ...] | None
Seed: TypeAlias = "int | np.random.Generator | None"

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
FLOATS = (FLOAT32, FLOAT64)
BLOCK_ROWS = 2048  # long inputs are handled at most this many rows at a time, to bound memory

# The smallest probability leaves room for 1 / p not to overflow. The largest is the last float
# below 1. They are arrays, which NumPy reads faster than Python's numbers.
PROBABILITY_LIMITS = {
    dtype: (np.array(1000 * np.finfo(dtype).tiny), np.array(1 - np.finfo(dtype).epsneg))
    for dtype in FLOATS
}

ones = lru_cache(maxsize=16)(np.ones)  # np.ones, remembering its last few results
vdot = unwrap(np.vdot)  # skips NumPy's check for other array types, half its time


class NotFiniteError(ValueError):
    """An array holds NaN or inf. In the middle of training, that means divergence."""

    layer: object = None  # the layer that was given the array, if one was


def numeric_array(data: Data, what: str, names: Names = None) -> Array:
    """Nested lists, or an array of any kind, as a numeric array. `what` names it in errors."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, np.ndarray) and hasattr(first, "mask"):
        masked = np.argwhere(np.atleast_1d(np.ma.getmaskarray(np.ma.array(data))))
        if len(masked):
            raise ValueError(f"{what} is masked at {cell(masked[0], names)}: fill or drop it")
    try:
        array = np.asarray(data)
    except ValueError:
        if type(data) is tuple and len(data) == 2 and getattr(first, "ndim", 0) == 2:
            raise unpacking_error(what) from None
        raise ValueError(f"the rows of {what} differ in length: give each every column") from None
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind in "USc":  # one piece of text, or complex number, converts every cell
        array = np.asarray(data, dtype=object)
    _check_cells(array, what, names)
    try:
        return array.astype(FLOAT64)
    except OverflowError:
        index = next(index for index, value in np.ndenumerate(array) if abs(value) > 1e308)
        raise ValueError(f"{what} is too large at {cell(index, names)}: rescale it") from None


def as_floats(
    array: Array, dtype: DType, what: str, names: Names = None, first_row: int = 0
) -> Array:
    """`array` in `dtype`, with every value finite."""
    if array.dtype.kind != "f":
        return array.astype(dtype)
    floats = array
    if array.dtype != dtype:
        with np.errstate(over="ignore"):
            floats = array.astype(dtype)
    if is_finite(floats):
        return floats
    index = np.argwhere(~np.isfinite(floats))[0]
    value = array[tuple(index)]
    advice = "fill or drop missing and infinite values"
    if np.isfinite(value):
        advice = f"that is too large for {dtype}, so rescale it"
    raise NotFiniteError(f"{what} holds {value} at {cell(index, names, first_row)}: {advice}")


def is_finite(array: Array) -> bool:
    """A quicker np.isfinite(array).all(): one NaN or inf spoils the sum of squares."""
    if array.size > 1_000:
        if array.size > 10_000 and array.itemsize == 8:  # BLAS would wake its threads for the sum
            return bool(np.isfinite(array).all())
        array = array.ravel("K")  # or vdot would copy a transposed array
    return math.isfinite(vdot(array, array)) or bool(np.isfinite(array).all())


def extremes(array: Array) -> tuple[float, float]:
    """(array.min(), array.max()), but quicker on a small array. Both are NaN if it holds one."""
    return array.item(array.argmin()), array.item(array.argmax())


def own_dtype(array: Array) -> DType:
    """The dtype to compute in when no model sets one: float32 stays, the rest is float64."""
    return FLOAT32 if array.dtype == FLOAT32 else FLOAT64


def float_copy(values: Data) -> Array:
    array = np.asarray(values)
    return array.astype(own_dtype(array), order="C", casting="same_kind")


def cell(index: Any, names: Names, first_row: int = 0) -> str:
    """Such as "row 2, column 'age'"."""
    row, column = (*index, 0, 0)[:2]
    name = repr(names[column]) if names and column < len(names) else column
    return f"row {row + first_row}, column {name}"


def unpacking_error(what: str) -> ValueError:
    return ValueError(
        f"{what} is a pair, like the (output, cache) that forward returns: unpack it, as in "
        "output, cache = model.forward(x)"
    )


def _check_cells(array: Array, what: str, names: Names) -> None:
    wrong = {
        kind
        for kind in set(map(type, array.flat))
        if not issubclass(kind, Real | Decimal | np.bool_) or issubclass(kind, np.timedelta64)
    }
    if not wrong:
        return
    index, value = next(entry for entry in np.ndenumerate(array) if type(entry[1]) in wrong)
    advice = "give numbers only, so encode dates and fill or drop missing values"
    if isinstance(value, str | bytes):
        # Integer codes suit a target, but in an input they would give categories a false order.
        how = "labels with np.unique(labels, return_inverse=True)"
        if what.lower().split()[-1] == "x":
            how = "categories by one-hot encoding, as with pandas.get_dummies"
        found = sorted(set(map(str, array.flat[:1000])))[:6]
        advice = f"the text found includes {found}; convert it to numbers ({how})"
    raise ValueError(f"{what} holds {value!r:.60} at {cell(index, names)}: {advice}")
