"""Check what is assigned to a Parameter, and what is given to an optimizer."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tinynet.data import Array, own_dtype
from tinynet.structure.walking import is_parameter


class AssignmentError(ValueError):
    """What was assigned to a parameter's `.value` or `.grad` does not fit it."""

    def __init__(self, message: str, parameter: Any = None, assigned: Any = None) -> None:
        super().__init__(message)
        self.parameter, self.assigned = parameter, assigned


def fitted_to(parameter: Any, new: Any, name: str) -> Array:
    """A copy of `new` in the parameter's dtype, refused unless it has the parameter's shape."""
    old = parameter.value
    if new is None or np.shape(new) != old.shape:
        found = "None" if new is None else f"shape {np.shape(new)}"
        message = f"a parameter of shape {old.shape} cannot take a .{name} of {found}"
        raise AssignmentError(message, parameter, new)
    return np.array(new, own_dtype(old), order="C")


def as_parameter_list(parameters: Iterable[Any]) -> list[Any]:
    listed = list(parameters) if isinstance(parameters, Iterable) else []
    if not listed or not all(map(is_parameter, listed)):
        raise ValueError("parameters must be one or more Parameters: give model.parameters()")
    if len(set(map(id, listed))) < len(listed):
        raise ValueError("parameters lists one Parameter twice: give each once")
    return listed
