"""Check a target against its prediction's shape and against what the loss can take."""

from typing import Any

import numpy as np

from tinynet.inputs.arrays import Array, Data, DType, as_floats, extremes, ones, own_dtype
from tinynet.inputs.tables import as_numbers


def matching_target(y: Data, shape: tuple[int, int], dtype: DType) -> Array:
    """`y` in the given shape. A flat `y` may stand for one column or one row; none broadcasts."""
    target = as_numbers(y, "y")
    if target.ndim < 2 and 1 in shape and target.size == shape[0] * shape[1]:
        target = target.reshape(shape)
    if target.shape != shape:
        raise ValueError(
            f"y has shape {target.shape}, but the prediction has shape {shape}: give one row of y "
            "per example and one column per output "
            "(class indices need CrossEntropy, or a loss with its own prepare_target)"
        )
    return as_floats(target, dtype, "y")


def binary_target(y: Data, shape: tuple[int, int], dtype: DType) -> Array:
    """`y` in the given shape, with every entry from 0 to 1."""
    fits = type(y) is np.ndarray and y.shape == shape and y.dtype == dtype
    target: Array = y if fits else matching_target(y, shape, dtype)
    low, high = extremes(target)
    if low >= 0 and high <= 1:
        return target
    as_floats(target, dtype, "y")  # raises for NaN, and names its row
    raise ValueError(
        f"y holds {_found(target)}, but targets must be from 0 to 1: recode two labels with "
        "y == positive_label, or give CrossEntropy the indices of several"
    )


class OneHot:
    """Class indices that become one-hot rows only as they are sliced, to save memory."""

    def __init__(self, indices: Array, classes: int, dtype: DType) -> None:
        self.indices, self.classes, self.dtype = indices, classes, dtype

    def __getitem__(self, rows: Any) -> Array:
        indices = self.indices[rows]
        one_hot = np.zeros((len(indices), self.classes), self.dtype)
        one_hot[np.arange(len(indices)), indices] = 1
        return one_hot


def class_target(y: Data, shape: tuple[int, int], dtype: DType) -> Array | OneHot:
    """Class indices, or rows of class probabilities, as rows that each sum to 1."""
    rows, classes = shape
    if classes == 1:
        raise ValueError("CrossEntropy needs one output per class, not 1: use Sigmoid with BCE")
    target = as_numbers(y, "y")
    if target.size == rows and target.shape[1:] in ((), (1,)):
        labels = as_floats(target.ravel(), own_dtype(target), "y")
        low, high = extremes(labels)
        if low < 0 or high >= classes or ((indices := labels.astype(np.intp)) != labels).any():
            raise ValueError(
                f"y holds {_found(labels)}, but {classes} outputs take the class indices 0 to "
                f"{classes - 1}: renumber with np.unique(y, return_inverse=True), or add outputs"
            )
        return OneHot(indices, classes, dtype)
    if target.size != rows * classes:
        raise ValueError(
            f"y has shape {target.shape}, but the prediction has shape {shape}: give "
            f"({rows},) class indices or {shape} one-hot rows"
        )
    target = binary_target(target, shape, dtype)
    advice = "give one-hot rows, or use BCE if a row may have several labels"
    error = _check_row_sums(target, "y", advice)
    if not error or error <= classes * np.finfo(dtype).eps:
        return target
    return np.asarray(target / target.sum(axis=1, keepdims=True))  # the gradient relies on it


def check_probabilities(prediction: Array, rows_sum_to_one: bool) -> None:
    low, high = extremes(prediction)
    if low < 0 or high > 1:
        raise ValueError(
            f"the prediction runs from {low:.6g} to {high:.6g}, but the loss takes probabilities: "
            "end the model with Sigmoid or Softmax, or give the loss from_logits=True"
        )
    if rows_sum_to_one:
        advice = "end the model with Softmax, or give the loss from_logits=True"
        _check_row_sums(prediction, "the prediction", advice)


def _check_row_sums(table: Array, what: str, advice: str) -> float:
    """Refuse a row whose sum is not about 1, and return how far off the worst one is."""
    sums = table.dot(ones(table.shape[1], table.dtype))
    low, high = extremes(sums)
    worst = max(1 - low, high - 1)
    if worst > 0.02:  # room for probabilities typed to two decimals
        row = np.abs(sums - 1).argmax()
        raise ValueError(f"row {row} of {what} sums to {sums[row]:.6g}, not 1: {advice}")
    return worst


def _found(target: Array) -> str:
    labels = [f"{label:g}" for label in np.unique(target)]
    if len(labels) > 8:
        labels = [*labels[:6], "...", labels[-1]]
    return "the labels " + ", ".join(labels)
