"""The base class of `Parameter`, which catches common mistakes such as a forgotten `.value`."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy import ndarray

from tinynet.inputs.arrays import Array, Data
from tinynet.inputs.memory import writable


class AssignmentError(ValueError):
    """What was assigned to a parameter's `.value` or `.grad` does not fit it."""

    def __init__(self, message: str, parameter: Any = None, assigned: Any = None) -> None:
        super().__init__(message)
        self.parameter, self.assigned = parameter, assigned


class NotAnArrayError(TypeError, AttributeError):
    """A Parameter was used where its `.value` was meant."""


class BaseParameter:
    if TYPE_CHECKING:  # each reads as an array, and may be assigned anything that converts to one

        @property
        def value(self) -> Array: ...
        @value.setter
        def value(self, new: Data) -> None: ...
        @property
        def grad(self) -> Array: ...
        @grad.setter
        def grad(self, new: Data) -> None: ...

    def __setattr__(self, name: str, new: Any) -> None:
        """Keep the shape and dtype of `.value` and `.grad`, by storing a converted copy."""
        held = self.__dict__
        old = held.get(name, new)  # the constructor's arrays have nothing to fit, so they pass
        # Each backward pass assigns a new array that fits, and that needs no copy. A view of
        # another array does, or a change to the gradient would change that array too.
        is_new = name == "grad" and type(new) is ndarray and new.base is None
        if (is_new and new.shape == old.shape and new.dtype is old.dtype) or new is old:
            held[name] = new
        else:
            held[name] = self._fitted(new, old, name) if name in ("value", "grad") else new

    def _fitted(self, new: Any, old: Array, name: str) -> Array:
        if new is None or np.shape(new) != old.shape:
            found = "None" if new is None else f"shape {np.shape(new)}"
            message = f"a parameter of shape {old.shape} cannot take a .{name} of {found}"
            raise AssignmentError(message, self, new)
        return np.array(new, old.dtype.type, order="C")

    def _forgot_value(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotAnArrayError("a Parameter is not an array: write .value after it for its numbers")

    __array__ = __getitem__ = __neg__ = __pow__ = __matmul__ = _forgot_value
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _forgot_value
    __truediv__ = __rtruediv__ = _forgot_value
    T = shape = property(_forgot_value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(writable(state))

    def __repr__(self) -> str:
        return f"Parameter({np.array2string(self.value, separator=', ', prefix='Parameter(')})"
