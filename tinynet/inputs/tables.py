"""Read data that has named columns: frames (through narwhals), dicts and records."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from tinynet.inputs.arrays import (
    BLOCK_ROWS,
    FLOAT32,
    FLOAT64,
    Array,
    Data,
    Names,
    cell,
    numeric_array,
    unpacking_error,
)

_NEVER_FRAMES = (np.ndarray, float, int, list, tuple, np.generic, type(None), Mapping)


def as_numbers(data: Data, what: str, names: Names = None) -> Array:
    """A numeric array of at most two dimensions, with named columns in the order of `names`.

    An array that is already numeric is not copied. `what` is the argument's name, for errors.
    """
    if type(data) is np.ndarray and data.dtype.kind in "fiub" and data.ndim <= 2:
        return data
    return as_table(data, what, names)[0]


def as_table(data: Data, what: str, names: Names = None) -> tuple[Array, Names]:
    """As `as_numbers`, and also the names of the array's columns, if the data has any."""
    if _is_numpy_backed(data):  # this takes a quarter of the time that narwhals does
        given = tuple(map(str, data.columns.tolist()))
        if names in (None, given) and len(set(given)) == len(given):
            return data.to_numpy(), given
    table = _in_narwhals(data, what)
    labels = _labels(table, names)
    array = _column(table, what) if labels is None else _join(table, labels, what, names)
    if array.ndim > 2:
        if type(data) is tuple and len(data) == 2:
            raise unpacking_error(what)
        raise ValueError(
            f"{what} has shape {array.shape}, but (rows, columns) is expected: "
            f"flatten each example, as in {what}.reshape(len({what}), -1)"
        )
    return array, None if labels is None else names or tuple(map(str, labels))


def column_names(data: Data, what: str = "x") -> Names:
    """The names of the columns; None for data that has none."""
    labels = _labels(_in_narwhals(data, what))
    return None if labels is None else tuple(map(str, labels))


def check_aligned(**arguments: Data) -> None:
    """Refuse pandas objects that hold the same index labels in different orders.

    pandas would pair their rows by label and NumPy by position, and either may be what was meant.
    """
    indexes = [found for what, data in arguments.items() for found in _indexes(data, what)]
    distinct: dict[str, Any] = {}
    for what, index in indexes:
        if not any(index.equals(other) for other in distinct.values()):
            distinct[what] = index
    for (first, a), (second, b) in combinations(distinct.items(), 2):
        if len(a) == len(b) and set(a) == set(b):
            raise ValueError(
                f"{first} and {second} hold the same index labels in another order. If one was "
                "given a new index, as after scaling, align them by position with "
                f"{second}.set_axis({first}.index); if one was sorted or shuffled, by label with "
                f"{second}.loc[{first}.index]"
            )


def _indexes(data: Data, what: str) -> Iterator[tuple[str, Any]]:
    if isinstance(data, Mapping):
        for label, column in data.items():
            if not isinstance(column, _NEVER_FRAMES):
                yield from _indexes(column, f"{what}[{label!r}]")
    elif hasattr(getattr(data, "index", None), "equals"):
        yield what, data.index


def _in_narwhals(data: Data, what: str) -> Any:
    """A frame or series from any library, behind narwhals' one interface; other data as it is."""
    if isinstance(data, _NEVER_FRAMES):
        return data
    import narwhals  # here, so that programs with no frames never load it

    try:
        table = narwhals.from_native(data, allow_series=True, pass_through=True)
    except narwhals.exceptions.DuplicateError:
        labels = data.column_names if narwhals.dependencies.is_pyarrow_table(data) else data.columns
        _check_distinct(tuple(map(str, labels)), what)
        raise
    if isinstance(table, narwhals.LazyFrame):
        raise TypeError(f"{what} is a lazy frame: compute it first, as with .collect()")
    if table is data and hasattr(data, "columns") and not _is_frame(table):
        raise TypeError(
            f"{what} is a {type(data).__name__}, whose columns cannot be matched by name: give a "
            "pandas or polars DataFrame, or a pyarrow Table"
        )
    return table


def _is_numpy_backed(data: Data) -> bool:
    """Is this a pandas frame whose columns all have one numeric dtype of NumPy's?"""
    kinds = set(data.dtypes.tolist()) if hasattr(data, "iloc") and data.ndim == 2 else ()
    return len(kinds) == 1 and all(isinstance(k, np.dtype) and k.kind in "fiub" for k in kinds)


def _is_frame(table: Any) -> bool:
    return hasattr(table, "to_native") and hasattr(table, "columns")


def _is_series(table: Any) -> bool:
    return hasattr(table, "to_native") and not hasattr(table, "columns")


def _labels(table: Any, names: Names = None) -> list[Any] | None:
    if isinstance(table, list | tuple):  # its rows may be records, such as dicts or Series
        keys = list(table[0].keys()) if table and hasattr(table[0], "keys") else []
        return keys if any(isinstance(key, str) for key in keys) else None
    if isinstance(table, np.ndarray | np.void):
        return list(table.dtype.names) if table.dtype.names else None
    if isinstance(table, Mapping):
        return list(table)
    if _is_frame(table):
        return list(table.columns)
    if names and len(names) > 1 and _is_series(table):  # it may be one row of a pandas frame
        labels = list(getattr(table.to_native(), "index", ()))
        if any(isinstance(label, str) for label in labels) or set(names) == set(map(str, labels)):
            return labels
    return None


def _join(table: Any, labels: list[Any], what: str, names: Names) -> Array:
    """The columns called `names`, side by side, at the cost of one float copy at most."""
    given = tuple(map(str, labels))
    _check_distinct(given, what)
    label_of = dict(zip(given, labels))
    names = names or given
    if not names:
        raise ValueError(f"{what} has no columns")
    if missing := [name for name in names if name not in label_of]:
        other = what == "x" and len(missing) == len(names)
        advice = "for another table, set model.input_names = None" if other else "add them"
        raise ValueError(f"{what} lacks the columns {missing}; it has {list(given)}: {advice}")

    if _is_frame(table):
        place = {name: number for number, name in enumerate(given)}
        chosen = table if names == given else table[:, [place[name] for name in names]]
        kinds = set(chosen.schema.values())
        all_numbers = all(kind.is_float() or kind.is_integer() for kind in kinds)
        # One to_numpy() call is quicker and often copies nothing, but it copies mixed dtypes twice.
        if all_numbers and (len(kinds) == 1 or len(table) <= BLOCK_ROWS):
            return numeric_array(chosen.to_numpy(), what, names)
        columns = [chosen[:, number] for number in range(len(names))]
    elif isinstance(table, list | tuple):
        columns = [[row.get(label_of[name]) for row in table] for name in names]
    else:
        source = table.to_native() if _is_series(table) else table
        picked = {name: source[label_of[name]] for name in names}
        check_aligned(**{what: picked})
        columns = [_in_narwhals(column, what) for column in picked.values()]
    return _side_by_side(columns, what, names)


def _side_by_side(columns: list[Any], what: str, names: tuple[str, ...]) -> Array:
    all_float32 = all(str(getattr(values, "dtype", "")).lower() == "float32" for values in columns)
    for number, (name, values) in enumerate(zip(names, columns)):
        column = _column(values, what, name)
        if number == 0:
            rows = column.size
            joined = np.empty((rows, len(names)), FLOAT32 if all_float32 else FLOAT64)
        if column.shape not in ((rows,), (rows, 1)) and not column.size == rows == 1:
            raise ValueError(
                f"column {name!r} of {what} has shape {column.shape}, but ({rows},) is expected: "
                "give every column one value per row"
            )
        joined[:, number] = column.ravel()
    return joined


def _column(values: Any, what: str, name: str | None = None) -> Array:
    names = None if name is None else (name,)
    if _is_series(values):
        # A missing number converts to NaN, but a missing category may become a huge number.
        if not values.dtype.is_numeric() and values.null_count():
            row = values.is_null().arg_true().item(0)
            raise ValueError(
                f"{what} holds nan at {cell([row], names)}: fill or drop missing values"
            )
        # Dates and durations are refused below, and the first is enough for that.
        values = values.head(1).to_list() if values.dtype.is_temporal() else values.to_numpy()
    return numeric_array(values, what, names)


def _check_distinct(names: tuple[str, ...], what: str) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"{what} has two columns named {twice!r}: rename or drop one")
