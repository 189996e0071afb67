"""Check a data set against the model and loss that it is for."""

from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.inputs.arrays import (
    BLOCK_ROWS,
    FLOAT64,
    Array,
    Data,
    DType,
    Names,
    as_floats,
    own_dtype,
)
from tinynet.inputs.examples import Examples
from tinynet.inputs.tables import as_numbers, check_aligned, column_names
from tinynet.inputs.targets import check_probabilities
from tinynet.layers.softmax import Softmax
from tinynet.model.built_ins import built_in
from tinynet.model.checks import check_result
from tinynet.model.columns import input_dtype, read_table
from tinynet.model.state import Snapshot
from tinynet.model.tree import chain, dtype_of, label, name_position


def read_examples(
    model: Layer,
    loss: Loss,
    x: Data,
    y: Data,
    sample_weight: Data = None,
    like: Examples | None = None,
) -> Examples:
    """Check x and y, without copying an array x. With `like`, the columns must match that set's."""
    check_aligned(x=x, y=y, sample_weight=sample_weight)
    table, names = read_table(model, x, like.names if like else None)
    if not len(table):
        raise ValueError(f"x has shape {table.shape}, but at least one row is expected")
    if like and table.shape[1] != like.x.shape[1]:
        raise ValueError(f"x has shape {table.shape}, but (rows, {like.x.shape[1]}) is expected")
    x_dtype, dtype = input_dtype(model, table), dtype_of(model) or own_dtype(table)
    if table.dtype.kind == "f":
        for start in range(0, len(table), BLOCK_ROWS):
            as_floats(table[start : start + BLOCK_ROWS], x_dtype, "x", names, start)
    outputs = like.outputs if like else _output_width(model, loss, table[:2].astype(x_dtype))
    target_names = (like and like.target_names) or target_order(model, y)
    if target_names:
        y = as_numbers(y, "y", target_names)
        if built_in(loss):  # a user's own may take NaN, for a missing target
            y = as_floats(y, dtype, "y", target_names)
    target = loss.prepare_target(y, (len(table), outputs), dtype)
    weights = None if sample_weight is None else _row_weights(sample_weight, len(table), dtype)
    return Examples(table, x_dtype, target, outputs, weights, names, target_names)


def read_tuple(
    model: Layer, loss: Loss, given: Any, what: str, like: Examples | None, weighted: bool = False
) -> Examples:
    """From (x, y), or if `weighted` perhaps (x, y, weights), which errors call `what`."""
    if not isinstance(given, tuple | list) or len(given) not in ((2, 3) if weighted else (2,)):
        forms = "an (x, y) pair or (x, y, weights)" if weighted else "an (x, y) pair"
        raise TypeError(f"{what} must be {forms}, not {given!r:.60}")
    try:
        x, y, weights = (*given, None)[:3]
        return read_examples(model, loss, x, y, weights, like)
    except ValueError as error:
        raise ValueError(f"in {what}, {error}") from error


def remember_names(model: Layer, data: Examples) -> None:
    if data.names:
        model.input_names = data.names
    if data.target_names and len(data.target_names) == data.outputs:
        model.output_names = data.target_names


def target_order(model: Layer, y: Data) -> Names:
    """y's column names: in the model's order if it was fitted on these names, else as given."""
    given = column_names(y, "y")
    known = model.output_names if given else None
    return known if known and set(known) == set(given or ()) else given


def _row_weights(sample_weight: Data, rows: int, dtype: DType) -> Array:
    """Weights that average 1, so that a plain mean over the rows is the weighted mean."""
    weights = as_numbers(sample_weight, "sample_weight")
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but ({rows},) is expected: "
            "give one weight per row"
        )
    weights = as_floats(weights.reshape(-1, 1), FLOAT64, "sample_weight")
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight holds {weights.min():g} at row {weights.argmin()}: "
            "weights must not be negative"
        )
    if not weights.any():
        raise ValueError("sample_weight is all zero: give some row a weight above zero")
    weights = weights / weights.max()  # so that the mean cannot overflow
    return np.asarray(weights / weights.mean(), dtype)


def _output_width(model: Layer, loss: Loss, sample: Array) -> int:
    """Try the model on a few rows, leaving no trace."""
    with Snapshot(model), np.errstate(all="ignore"):
        try:
            output = np.asarray(check_result(model.forward(sample), model)[0])
        except ValueError as error:
            name_position(error, model)
            raise
    position, last = chain(model)[-1]
    if output.ndim != 2 or len(output) != len(sample):
        raise ValueError(
            f"{label(last, position)} gave shape {output.shape} for {len(sample)} rows, but "
            "(rows, outputs) is expected"
        )
    if output.shape[1] == 1 and isinstance(last, Softmax):
        raise ValueError(f"{label(last, position)} has one unit, so it is always 1: use Sigmoid")
    if loss.takes_classes and not loss.from_logits and output.shape[1] > 1:
        check_probabilities(output, rows_sum_to_one=True)
    return int(output.shape[1])
