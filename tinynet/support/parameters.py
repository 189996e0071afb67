"""`Parameter`, and the flat storage that lets an optimizer update many parameters at once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tinynet.support.arrays import Array, own_dtype


class AssignmentError(ValueError):
    """What was assigned to a parameter's `.value` or `.grad` does not fit it."""

    def __init__(self, message: str, parameter: Any = None, assigned: Any = None) -> None:
        super().__init__(message)
        self.parameter, self.assigned = parameter, assigned


class Parameter:
    """An array to be learned, `.value`, and the gradient of the loss with respect to it, `.grad`.

    Either may be assigned or written in place; its shape and dtype stay. Training rewrites both
    in place, so use `.copy()` to keep one.
    """

    value: Array
    grad: Array

    def __init__(self, value: ArrayLike) -> None:
        array = np.asarray(value)
        array = array.astype(own_dtype(array), order="C", casting="same_kind")
        store(self, array, np.zeros_like(array))

    def __setattr__(self, name: str, new: Any) -> None:
        if name in ("value", "grad"):
            old = getattr(self, name)
            if new is old:  # `p.value -= step` has already done its work
                return
            if new is None or np.shape(new) != old.shape:
                found = "None" if new is None else f"shape {np.shape(new)}"
                message = f"a parameter of shape {old.shape} cannot take a .{name} of {found}"
                raise AssignmentError(message, self, new)
            if name == "grad":
                old[...] = new
                return
            new = np.array(new, old.dtype, order="C")  # the old value may be kept to put back
        object.__setattr__(self, name, new)

    def __repr__(self) -> str:
        return f"Parameter(shape={self.value.shape}, dtype={self.value.dtype})"


def store(parameter: Parameter, value: Array, grad: Array) -> None:
    """Make these very arrays the parameter's storage."""
    object.__setattr__(parameter, "value", value)
    object.__setattr__(parameter, "grad", grad)


class Pack:
    """Parameters laid end to end, so that one NumPy call covers them all.

    Each parameter becomes a view into two flat arrays, of values and of gradients. Beside them
    lie `memories` more arrays that start at zero, for an optimizer's running averages.
    """

    BLOCK = 32_768  # entries updated at a time: a block's temporaries stay in the CPU's cache

    def __init__(self, parameters: list[Parameter], memories: int) -> None:
        self._parameters = parameters
        size = sum(parameter.value.size for parameter in parameters)
        self._memories = np.zeros((memories, size), parameters[0].value.dtype)
        self._gather()

    def blocks(self) -> list[tuple[Array, ...]]:
        """Slices of (values, gradients, *memories) that together cover every entry."""
        for parameter in self._parameters:
            # Assignment, astype, pickling or another optimizer may have moved a parameter out.
            if parameter.value.base is not self._values:
                self._gather()
                break
        return self._blocks

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_values": np.empty(0), "_blocks": []}  # views cannot be copied

    def _gather(self) -> None:
        if len({parameter.value.dtype for parameter in self._parameters}) > 1:
            raise ValueError("the parameters mix float32 and float64: call the model's astype")
        self._values = values = np.concatenate([p.value.ravel() for p in self._parameters])
        grads = np.concatenate([p.grad.ravel() for p in self._parameters])
        self._memories = self._memories.astype(values.dtype, copy=False)
        start = 0
        for parameter in self._parameters:
            span, shape = slice(start, start + parameter.value.size), parameter.value.shape
            store(parameter, values[span].reshape(shape), grads[span].reshape(shape))
            start = span.stop
        self._blocks = [
            tuple(flat[start : start + self.BLOCK] for flat in (values, grads, *self._memories))
            for start in range(0, values.size, self.BLOCK)
        ]
