"""Check what goes into a loss, so that a flat target can never broadcast against a column."""

from collections.abc import Callable
from functools import wraps
from inspect import getattr_static
from typing import Any

import numpy as np
from numpy import ndarray

from tinynet.data import (
    FLOAT32,
    FLOAT64,
    Array,
    Data,
    DType,
    as_floats,
    as_numbers,
    check_aligned,
    column_names,
    extremes,
    is_finite,
    own_dtype,
)
from tinynet.data.targets import check_row_sums
from tinynet.structure.built_ins import BUILT_INS, is_original


def as_pair(prediction: Data, target: Data, loss: Any) -> tuple[Array, Array]:
    """The prediction as finite floats, and the target in the same shape and dtype."""
    if type(prediction) is ndarray and prediction.ndim == 2 and type(loss) in BUILT_INS:
        dtype = prediction.dtype
        if dtype in (FLOAT32, FLOAT64) and prediction.size and is_finite(prediction):
            target = loss.prepare_target(target, prediction.shape, dtype)
            return prediction, target if type(target) is ndarray else target[:]
    table, target = as_tables(prediction, target, loss)
    if np.ndim(prediction) < 2:  # a gradient has its argument's shape
        return table.ravel(), np.asarray(target).ravel()
    return table, np.asarray(target)


def as_tables(prediction: Data, target: Data, loss: Any) -> tuple[Array, Array]:
    """As `as_pair`, but always (rows, outputs)."""
    table = as_numbers(prediction, "prediction")
    if table is not prediction:
        check_aligned(prediction=prediction, y=target)
        names = column_names(prediction, "prediction")
        if names and set(names) == set(column_names(target, "y") or ()):
            target = as_numbers(target, "y", names)
    if table.ndim < 2:
        table = table.reshape((1, -1) if loss.takes_classes else (-1, 1))
    if not table.size:
        raise ValueError(f"prediction has shape {table.shape}, but at least one row is expected")
    table = as_floats(table, own_dtype(table), "prediction")
    return table, prepared(target, loss, table.shape, table.dtype)[:]


class PreparedTarget(np.ndarray[Any, Any]):
    """What a user's own `prepare_target` has made. Preparing it again might change it again."""

    loss: object = None

    def __array_finalize__(self, source: Any) -> None:
        self.loss = getattr(source, "loss", None)  # so that a batch of it is marked too


def prepared(target: Data, loss: Any, shape: tuple[int, ...], dtype: DType) -> Any:
    """`loss.prepare_target(target, …)`, applied once however many calls the target goes through."""
    if is_original(loss, "prepare_target"):
        return loss.prepare_target(target, shape, dtype)
    if not (isinstance(target, PreparedTarget) and target.loss is loss):
        target = np.asarray(loss.prepare_target(target, shape, dtype)[:]).view(PreparedTarget)
        target.loss = loss
    return target


def check_probabilities(prediction: Array, rows_sum_to_one: bool = False) -> None:
    low, high = extremes(prediction)
    if low < 0 or high > 1:
        raise ValueError(
            f"the prediction runs from {low:.6g} to {high:.6g}, but the loss takes probabilities: "
            "end the model with Sigmoid or Softmax, or give the loss from_logits=True"
        )
    if rows_sum_to_one:
        advice = "end the model with Softmax, or give the loss from_logits=True"
        check_row_sums(prediction.reshape(-1, prediction.shape[-1]), "the prediction", advice)


def convert_arguments(cls: type, base: type) -> None:
    """Put `as_tables` in front of the `forward` and `backward` of a user's subclass of `base`."""
    for name in ("forward", "backward"):
        owner = next(owner for owner in cls.__mro__ if name in vars(owner))
        is_new = owner is cls or not issubclass(owner, base)  # its own, or a mixin's
        if is_new and cls not in BUILT_INS:
            setattr(cls, name, _converting(getattr_static(cls, name)))


def _converting(method: Any) -> Callable[..., Any]:
    @wraps(method)
    def convert(loss: Any, prediction: Data, target: Data, *args: Any, **kwargs: Any) -> Any:
        result = method.__get__(loss)(*as_tables(prediction, target, loss), *args, **kwargs)
        if isinstance(result, PreparedTarget):
            result = np.asarray(result)[()]
        if getattr(result, "ndim", 0) == 2 and np.ndim(prediction) < 2:
            return result.reshape(np.shape(prediction))  # a gradient has its argument's shape
        return result

    return convert if hasattr(method, "__get__") else method
