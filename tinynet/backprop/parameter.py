"""A parameter is an array to be learned, beside the gradient of the loss with respect to it."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from tinynet.checks import fitted_to
from tinynet.data import Array, own_dtype, writable


class Parameter:
    """`.value` holds the numbers, and `.grad` holds dL/dvalue from the last backward pass.

    Either may be assigned; its shape and dtype stay. Training writes into `.value`, so a
    reference to it follows along, and `.copy()` keeps it as it is now.
    """

    def __init__(self, value: ArrayLike) -> None:
        array = np.asarray(value)
        self._value = array.astype(own_dtype(array), order="C", casting="same_kind")  # a copy
        self._grad = np.zeros_like(self._value)

    @property
    def value(self) -> Array:
        return self._value

    @value.setter
    def value(self, new: ArrayLike) -> None:
        if new is not self._value:  # `parameter.value -= step` hands back the same array
            self._value = fitted_to(self, new, "value")

    @property
    def grad(self) -> Array:
        return self._grad

    @grad.setter
    def grad(self, new: Any) -> None:
        old = self._grad
        fits = type(new) is np.ndarray and new.shape == old.shape and new.dtype is old.dtype
        self._grad = new if fits and new.base is None else fitted_to(self, new, "grad")

    def __repr__(self) -> str:
        numbers = np.array2string(self._value, separator=", ", prefix="Parameter(")
        return f"Parameter({numbers})"

    # The rest is bookkeeping, with no part in backprop.

    def _forgot_value(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotAnArrayError("a Parameter is not an array: write .value after it for its numbers")

    __array__ = __getitem__ = __neg__ = __pow__ = __matmul__ = _forgot_value
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _forgot_value
    __truediv__ = __rtruediv__ = _forgot_value
    T = shape = property(_forgot_value)
    _tinynet_kind = "parameter"  # how tinynet.structure knows one

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(writable(state))


class NotAnArrayError(TypeError, AttributeError):
    """A Parameter was used where its `.value` was meant."""
