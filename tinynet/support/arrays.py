"""Turn data as people hold it into 2-D float arrays, or say exactly what is wrong with it."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Data: TypeAlias = Any  # an array, nested lists, a DataFrame, a Series or a dict of columns
Names: TypeAlias = tuple[str, ...] | None
Seed: TypeAlias = "int | np.random.Generator | None"

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
CHUNK_ROWS = 2048  # long inputs are handled this many rows at a time, to bound memory


def column_names(data: Data) -> Names:
    """The names of a dict's, DataFrame's or structured array's columns; None for other data."""
    labels = _labels(data)
    return None if labels is None else tuple(map(str, labels))


def as_numbers(data: Data, what: str, names: Names = None) -> Array:
    """A numeric array of at most two dimensions, with named columns in the order of `names`.

    An array that is already numeric is not copied. `what` is the argument's name, for errors.
    """
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        array = data
    elif (labels := _labels(data, names)) is not None:
        array = _join_columns(data, what, labels, names)
    else:
        array = _numeric(data, what)
    if array.ndim > 2:
        raise ValueError(
            f"{what} has shape {array.shape}, but (rows, columns) is expected: "
            f"flatten each example, as in {what}.reshape(len({what}), -1)"
        )
    return array


def as_floats(
    array: Array, dtype: DType, what: str, names: Names = None, first_row: int = 0
) -> Array:
    """`array` in `dtype`, with every value finite."""
    if array.dtype == dtype and math.isfinite(np.vdot(array, array)):  # the quickest test
        return array
    if array.dtype.kind != "f":
        return array.astype(dtype)
    with np.errstate(over="ignore"):
        floats = array.astype(dtype, copy=False)
    finite = np.isfinite(floats)
    if not finite.all():
        index = np.argwhere(~finite)[0]
        value = array[tuple(index)]
        advice = "fill or drop missing and infinite values"
        if np.isfinite(value):
            advice = f"that is too large for {dtype}, so rescale it"
        raise ValueError(f"{what} holds {value} at {_cell(index, names, first_row)}: {advice}")
    return floats


def own_dtype(array: Array) -> DType:
    """The dtype to compute in when no model sets one: float32 stays, the rest is float64."""
    return FLOAT32 if array.dtype == FLOAT32 else FLOAT64


def _labels(data: Data, names: Names = None) -> Sequence[Any] | None:
    if isinstance(data, list | tuple):  # its rows may be records, such as dicts or Series
        keys = list(data[0].keys()) if data and hasattr(data[0], "keys") else []
        return keys if any(isinstance(key, str) for key in keys) else None
    if isinstance(data, np.ndarray):
        fields: Names = data.dtype.names
        return fields
    if isinstance(data, Mapping):
        return list(data)
    if hasattr(data, "columns"):
        return list(data.columns)
    if names and len(names) > 1 and hasattr(data, "keys"):  # a Series: one row of a DataFrame
        labels = list(data.keys())
        if any(isinstance(label, str) for label in labels) or set(names) == set(map(str, labels)):
            return labels
    return None


def _join_columns(data: Data, what: str, labels: Sequence[Any], names: Names) -> Array:
    given = tuple(map(str, labels))
    label_of = dict(zip(given, labels))
    names = names or given
    if not names:
        raise ValueError(f"{what} has no columns")
    if len(label_of) < len(given):
        twice = next(name for name in given if given.count(name) > 1)
        raise ValueError(f"{what} has two columns named {twice!r}: rename or drop one")
    if missing := [name for name in names if name not in label_of]:
        raise ValueError(f"{what} lacks the columns {missing}; it has {list(given)}: add them")
    if names == given and hasattr(data, "columns"):
        whole = np.asarray(data)  # no copy, if the columns share a dtype
        if whole.dtype.kind in "fiub":
            return whole
    if isinstance(data, list | tuple):
        data = {label: [row.get(label) for row in data] for label in labels}
    columns = [_numeric(data[label_of[name]], what, name) for name in names]
    rows = columns[0].size
    for name, column in zip(names, columns):
        if column.shape not in ((rows,), (rows, 1)) and not column.size == rows == 1:
            raise ValueError(
                f"column {name!r} of {what} has shape {column.shape}, but ({rows},) is expected: "
                "give every column one value per row"
            )
    return np.array([column.ravel() for column in columns]).T.copy()  # rows gather faster so


def _numeric(data: Data, what: str, name: str | None = None) -> Array:
    names = None if name is None else (name,)
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, np.ndarray) and hasattr(first, "mask"):
        masked = np.argwhere(np.atleast_1d(np.ma.getmaskarray(np.ma.array(data))))
        if len(masked):
            raise ValueError(f"{what} is masked at {_cell(masked[0], names)}: fill or drop it")
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"the rows of {what} differ in length: give each every column") from None
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind in "USc":  # one piece of text, or complex number, converts every cell
        array = np.asarray(data, dtype=object)
    wrong = {
        kind
        for kind in set(map(type, array.flat))
        if not issubclass(kind, Real | Decimal | np.bool_) or issubclass(kind, np.timedelta64)
    }
    if wrong:
        index, value = next(cell for cell in np.ndenumerate(array) if type(cell[1]) in wrong)
        advice = "give numbers only, so encode dates and fill or drop missing values"
        if isinstance(value, str | bytes):
            advice = (
                f"the text found includes {sorted(set(map(str, array.flat[:1000])))[:6]}; "
                "convert it to numbers (labels with np.unique(labels, return_inverse=True))"
            )
        raise ValueError(f"{what} holds {value!r:.60} at {_cell(index, names)}: {advice}")
    try:
        return array.astype(FLOAT64)
    except OverflowError:
        index = next(index for index, value in np.ndenumerate(array) if abs(value) > 1e308)
        raise ValueError(f"{what} is too large at {_cell(index, names)}: rescale it") from None


def _cell(index: Any, names: Names, first_row: int = 0) -> str:
    row, column = (*index, 0, 0)[:2]
    name = repr(names[column]) if names and column < len(names) else column
    return f"row {row + first_row}, column {name}"
