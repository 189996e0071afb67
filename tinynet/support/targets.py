"""Check what enters a loss, and give the target the shape of the prediction."""

from functools import wraps
from inspect import isfunction
from typing import Any

import numpy as np

from tinynet.support.arrays import Array, Data, DType, as_floats, as_numbers, own_dtype
from tinynet.support.doors import Method, working_dtype
from tinynet.support.kernels import extremes, strictly_inside, sum_columns
from tinynet.support.originals import remember


class GuardedLoss:
    """The part of `Loss` that checks the arguments of each subclass's `forward` and `backward`."""

    from_logits = False
    _takes_classes = False  # each row of the prediction is one distribution over classes

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in ("forward", "backward"):
            if isfunction(method := vars(cls).get(name)):
                setattr(cls, name, _door(method))
        remember(cls)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'from_logits=True' if self.from_logits else ''})"


def _door(method: Method) -> Method:
    @wraps(method)
    def checked(loss: Any, prediction: Data, target: Data, *args: Any, **kwargs: Any) -> Any:
        if working_dtype.get() is not None:
            return method(loss, prediction, target, *args, **kwargs)
        table, target = read_pair(loss, prediction, target)
        token = working_dtype.set(table.dtype)
        try:
            result = method(loss, table, target, *args, **kwargs)
        finally:
            working_dtype.reset(token)
        if getattr(result, "ndim", 0) == 2 and np.ndim(prediction) < 2:
            return result.reshape(np.shape(prediction))  # a gradient has its argument's shape
        return result

    return checked


def read_pair(loss: Any, prediction: Data, target: Data) -> tuple[Array, Array]:
    """A prediction and its target as 2-D float arrays, checked against the loss."""
    table = as_numbers(prediction, "prediction")
    if table.ndim < 2:
        table = table.reshape((1, -1) if loss._takes_classes else (-1, 1))
    if not table.size:
        raise ValueError(f"prediction has shape {table.shape}, but at least one row is expected")
    table = as_floats(table, own_dtype(table), "prediction")
    check_distributions(loss, table)
    return table, loss.prepare_target(target, table.shape, table.dtype)[:]


def matching_target(y: Data, shape: tuple[int, int], dtype: DType) -> Array:
    """`y` in the given shape. A flat `y` may stand for one column or one row; none broadcasts."""
    target = as_numbers(y, "y")
    given = target.shape
    if target.ndim < 2 and 1 in shape and target.size == shape[0] * shape[1]:
        target = target.reshape(shape)
    if target.shape != shape:
        raise ValueError(
            f"y has shape {given}, but the prediction has shape {shape}: give one row of y per "
            "example and one column per output "
            "(class indices need CrossEntropy, or a loss with its own prepare_target)"
        )
    return as_floats(target, dtype, "y")


def binary_target(y: Data, shape: tuple[int, int], dtype: DType) -> Array:
    target = matching_target(y, shape, dtype)
    low, high = extremes(target)
    if low < 0 or high > 1:
        raise ValueError(
            f"y holds {_found(target)}, but targets must be from 0 to 1: recode two labels with "
            "y == positive_label, or give CrossEntropy the indices of several"
        )
    return target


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
    _check_sums(target, "y", "give one-hot rows, or use BCE if a row may have several labels")
    sums = sum_columns(target)
    return target if (sums == 1).all() else target / sums  # p − y is the gradient only at 1


def probabilities(prediction: Array) -> Array:
    """The prediction, refused if it is outside [0, 1] and kept off 0 and 1 themselves."""
    low, high = extremes(prediction)
    if low < 0 or high > 1:
        raise ValueError(
            f"the prediction runs from {low:.6g} to {high:.6g}, but the loss takes probabilities: "
            "end the model with Sigmoid or Softmax, or give the loss from_logits=True"
        )
    return strictly_inside(prediction)


def check_distributions(loss: GuardedLoss, prediction: Array) -> None:
    """Refuse rows that a loss would take for class probabilities when they are not."""
    if loss._takes_classes and not loss.from_logits and prediction.shape[1] > 1:
        advice = "end the model with Softmax, or give the loss from_logits=True"
        _check_sums(probabilities(prediction), "the prediction", advice)


def _check_sums(table: Array, what: str, advice: str) -> None:
    sums = sum_columns(table).ravel()
    row = int(np.abs(sums - 1).argmax())
    if abs(sums[row] - 1) > 0.02:  # room for probabilities typed to two decimals
        raise ValueError(f"row {row} of {what} sums to {sums[row]:.6g}, not 1: {advice}")


def _found(target: Array) -> str:
    labels = [f"{label:g}" for label in np.unique(target)]
    return "the labels " + ", ".join(labels if len(labels) < 9 else [*labels[:6], "…", labels[-1]])
