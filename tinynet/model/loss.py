"""What every loss inherits, and the check that a flat target never broadcasts against a column."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from inspect import getattr_static
from typing import Any

import numpy as np
from numpy import ndarray

from tinynet.inputs.arrays import FLOATS, Array, Data, DType, as_floats, is_finite, own_dtype
from tinynet.inputs.tables import as_numbers, as_table, check_aligned, column_names
from tinynet.inputs.targets import check_probabilities, matching_target
from tinynet.model.built_ins import Declared


class BaseLoss(Declared):
    from_logits = False
    takes_classes = False  # each row of the prediction is one distribution over classes

    def __call__(self, prediction: Data, target: Data) -> float:
        """The same as forward."""
        return self.forward(prediction, target)  # type: ignore[attr-defined, no-any-return]

    def prepare_target(self, target: Data, shape: tuple[int, int], dtype: DType, /) -> Any:
        """Check the target and give it the prediction's shape, before any other method sees it."""
        return matching_target(target, shape, dtype)

    def __init_subclass__(cls, **keywords: Any) -> None:
        """A user's `forward` and `backward` get their arguments checked, as ours do."""
        super().__init_subclass__(**keywords)
        if cls._runs_as or BaseLoss in cls.__bases__:
            return
        for name in ("forward", "backward"):
            owner = next(owner for owner in cls.__mro__ if name in vars(owner))
            if owner is cls or not issubclass(owner, BaseLoss):  # its own, or a mixin's
                setattr(cls, name, _converting(getattr_static(cls, name)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'from_logits=True' if self.from_logits else ''})"


class PreparedTarget(np.ndarray[Any, Any]):
    """A target that has been through the `prepare_target` of `loss`.

    The mark stops it from being prepared twice. That would cost time at every step of `fit`, and a
    user's `prepare_target` might change it a second time.
    """

    loss: Any = None
    unmarked: Array


class _UsersTarget(PreparedTarget):
    """Arrays made from this keep the mark, so that a user's loss can pass them to `super()`."""

    def __array_finalize__(self, source: Any) -> None:
        self.loss = getattr(source, "loss", None)


def as_prepared(target: Array, loss: object, kind: type[PreparedTarget] = PreparedTarget) -> Array:
    marked = target.view(kind)
    marked.loss, marked.unmarked = loss, target if type(target) is ndarray else np.asarray(target)
    return marked


def as_pair(prediction: Data, target: Data, loss: Any) -> tuple[Array, Array]:
    """The prediction as floats, and the target in the same shape and dtype."""
    if type(target) is PreparedTarget and target.loss is loss and loss._runs_as:
        p, t = prediction, target.unmarked  # from `fit`, which looks for NaN in the loss
    elif loss._runs_as and _is_finite_table(prediction):
        # [:] turns CrossEntropy's class indices into one-hot rows.
        p, t = prediction, loss.prepare_target(target, prediction.shape, prediction.dtype)[:]
    else:
        p, t = as_tables(prediction, target, loss)
    if not loss.from_logits and loss._declared.probabilities:
        check_probabilities(p, rows_sum_to_one=loss.takes_classes)
    if p is not prediction and np.ndim(prediction) < 2:  # a gradient has its argument's shape
        return p.ravel(), t.ravel()
    return p, t


def _is_finite_table(data: Data) -> bool:
    is_table = type(data) is ndarray and data.ndim == 2 and data.dtype in FLOATS
    return is_table and data.size > 0 and is_finite(data)


def as_tables(prediction: Data, target: Data, loss: Any) -> tuple[Array, Array]:
    """Copies of both, as (rows, outputs), since a user's loss may write into them."""
    table, names = as_table(prediction, "prediction")
    if table is not prediction:
        check_aligned(prediction=prediction, y=target)
        if names and set(names) == set(column_names(target, "y") or ()):
            target = as_numbers(target, "y", names)
    if table.ndim < 2:
        table = table.reshape((1, -1) if loss.takes_classes else (-1, 1))
    if not table.size:
        raise ValueError(f"prediction has shape {table.shape}, but at least one row is expected")
    table = as_floats(table, own_dtype(table), "prediction")
    if not (isinstance(target, PreparedTarget) and target.loss is loss):
        target = loss.prepare_target(target, table.shape, table.dtype)[:]
    return np.array(table), np.array(target)


def _converting(method: Any) -> Callable[..., Any]:
    @wraps(method)
    def converted(loss: Any, prediction: Data, target: Data, *args: Any, **kwargs: Any) -> Any:
        p, t = as_tables(prediction, target, loss)
        result = method.__get__(loss)(p, as_prepared(t, loss, _UsersTarget), *args, **kwargs)
        if isinstance(result, PreparedTarget):
            result = np.asarray(result)[()]
        if getattr(result, "ndim", 0) == 2 and np.ndim(prediction) < 2:
            return result.reshape(np.shape(prediction))  # a gradient has its argument's shape
        return result

    return converted if hasattr(method, "__get__") else method
