"""Checks of single arguments: counts, rates, dtypes and instances."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tinynet.inputs.arrays import FLOATS, DType


def count(value: Any, what: str, least: int = 1) -> int:
    """A whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{what} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{what} must be at least {least}, not {value}")
    return int(value)


def number(value: Any, what: str, least: float = 0.0, most: float = math.inf) -> float:
    """A finite number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{what} must be a number, not {value!r}")
    if not (math.isfinite(value) and least <= float(value) <= most):
        raise ValueError(f"{what} must be a finite number from {least:g} to {most:g}, not {value}")
    return float(value)


def float_dtype(dtype: DTypeLike) -> DType:
    """float32 or float64."""
    if np.dtype(dtype) not in FLOATS:
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
    return np.dtype(dtype)


def check_instance(value: object, kind: type, what: str, name: str = "") -> None:
    """Refuse anything but an instance of `kind`, above all a class that was meant to be called."""
    if isinstance(value, type):
        given = value.__name__
        raise TypeError(f"{what} is the class {given}: make an instance, as in {given}()")
    if not isinstance(value, kind):
        raise TypeError(
            f"{what} must be a tinynet.{name or kind.__name__}, not {type(value).__name__}"
        )
