"""Turn whatever a layer holds into JSON values and named arrays, or raise an error naming it."""

import io
import logging
import threading
from collections import deque
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from types import EllipsisType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer, Parameter
from tinynet.inputs.arrays import Array
from tinynet.model.state import GENERATORS
from tinynet.model.tree import attributes, join
from tinynet.saving.archive import ARRAY_KINDS, HEADER
from tinynet.saving.generators import get_state

JSON_SCALARS = (bool, int, float, str, type(None))
# Values that are stored as a list of parts: how to take each apart, and put it together again.
PARTS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "tuple": (list, lambda *items: items),
    "set": (list, lambda *items: set(items)),
    "frozenset": (list, lambda *items: frozenset(items)),
    "deque": (lambda queue: [queue.maxlen, *queue], lambda most, *items: deque(items, most)),
    "slice": (lambda span: [span.start, span.stop, span.step], slice),
    "range": (lambda span: [span.start, span.stop, span.step], range),
    "complex": (lambda number: [number.real, number.imag], complex),
    "ellipsis": (lambda _: [], lambda: ...),
    "bytes": (lambda data: [data.hex()], bytes.fromhex),
    "Path": (lambda path: [str(path)], Path),
    "dtype": (lambda dtype: [dtype.str], np.dtype),
    "ndarray": (  # of objects, such as a frame's labels
        lambda array: [array.shape, *array.flat],
        lambda shape, *items: np.fromiter(items, object).reshape(shape),
    ),
}
_IN_PARTS = (tuple, set, frozenset, deque, slice, range, complex, EllipsisType, bytes)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_PROGRAM = (ModuleType, logging.Logger, io.IOBase, *_LOCKS)


class Encoder:
    """`encode` gives a value's JSON, and adds the arrays in it to `arrays`."""

    def __init__(self, found: list[tuple[str, Any]]) -> None:
        """`found` is the model's walk, as layers and parameters are known by their positions."""
        self.arrays: dict[str, Array] = {}
        self.positions: dict[int, str] = {}
        self._seen: dict[int, tuple[str, Any]] = {}  # each value is held, so that its id stays
        for position, item in found:
            if isinstance(item, Layer | Parameter):
                self.positions.setdefault(id(item), position)
            if isinstance(item, Parameter):
                self._add_array(item.value, position)

    def encode(self, value: Any, path: str) -> Any:
        cls = type(value)
        if cls in JSON_SCALARS:
            return value
        if id(value) in self.positions:
            return {"class": cls.__name__, "position": self.positions[id(value)]}
        if cls in (np.ndarray, np.memmap) and value.dtype.kind in ARRAY_KINDS:
            self._add_array(value, path)
            return {"array": path, "shape": list(value.shape)}
        if _is_numpy_scalar(value):
            return {"scalar": value.item(), "dtype": value.dtype.str}
        if isinstance(value, Enum):
            return {"class": cls.__name__, "member": self.encode(value.value, path)}
        if is_code(value):
            return {"class": name_of(value), "code": True}
        if not isinstance(value, tuple):  # a shared mutable object must load as one object
            if id(value) in self._seen:
                return {"same": self._seen[id(value)][0]}
            self._seen[id(value)] = path, value
        return self._encode_contents(value, path)

    def encode_attributes(self, held: dict[str, Any], path: str) -> dict[str, Any]:
        return {name: self.encode(value, join(path, name)) for name, value in held.items()}

    def _encode_contents(self, value: Any, path: str) -> Any:
        cls = type(value)
        if cls is list:
            return self._encode_each(value, path)
        if cls in GENERATORS:
            return {"class": cls.__name__, "generator": get_state(value)}
        if kind := _kind_in_parts(value):
            return {"class": kind, "parts": self._encode_each(PARTS[kind][0](value), path)}
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return {"class": cls.__name__, "fields": self._encode_each(value, path)}
        if isinstance(value, dict) and not attributes(value):
            entries = [
                [self.encode(key, f"a key of {path}"), self.encode(item, join(path, key))]
                for key, item in value.items()
            ]
            return {"class": cls.__name__, "entries": entries}
        if _is_plain_object(value):
            held = self.encode_attributes(attributes(value), path)
            return {"class": cls.__name__, "attributes": held}
        found = f"an array of {value.dtype}" if cls is np.ndarray else f"of type {cls.__name__}"
        raise ValueError(
            f"{path} is {found}, which a model file cannot hold: keep it in plain arrays, numbers, "
            "text, lists or dicts, or outside the model"
        )

    def _encode_each(self, items: Any, path: str) -> list[Any]:
        return [self.encode(item, join(path, index)) for index, item in enumerate(items)]

    def _add_array(self, array: Array, path: str) -> None:
        if path in self.arrays or path == HEADER:
            raise ValueError(f"two arrays would both be named {path}: rename a key or attribute")
        if not path.isprintable() or "\\" in path or len(path) > 1000:
            raise ValueError(f"{path!a:.60} cannot name an array in a zip file: rename it")
        self.arrays[path] = array


def is_code(value: Any) -> bool:
    """Is this part of the program, such as a function, class or lock, and so no part of a file?"""
    if callable(value):
        return hasattr(value, "__name__") or not _is_plain_object(value)
    return isinstance(value, _PROGRAM)


def name_of(value: Any) -> str:
    """The name by which `load` checks an object that the model, not the file, must supply."""
    if value is None:
        return "nothing"
    if is_code(value) and hasattr(value, "__name__"):
        return f"the function {value.__name__}" if callable(value) else str(value.__name__)
    return type(value).__name__


def _is_numpy_scalar(value: Any) -> bool:
    """Of a kind that JSON holds exactly, which a long double is not."""
    kinds = np.bool_ | np.integer | np.float16 | np.float32 | np.float64 | np.str_
    return isinstance(value, kinds) and not isinstance(value, np.timedelta64)


def _is_plain_object(value: Any) -> bool:
    """An instance of a class that is written in Python is no more than its attributes."""
    cls: Any = type(value)
    if hasattr(cls, "__array__"):  # such as a data frame
        return False
    has_attributes = hasattr(value, "__dict__") or hasattr(cls, "__slots__")
    return cls in (SimpleNamespace, object) or (has_attributes and cls.__new__ is object.__new__)


def _kind_in_parts(value: Any) -> str:
    """Its key in PARTS, or "" if it has none."""
    if isinstance(value, Path):
        return "Path"
    if isinstance(value, np.dtype) and value.kind in ARRAY_KINDS:
        return "dtype"
    if type(value) in _IN_PARTS or (type(value) is np.ndarray and value.dtype == object):
        return type(value).__name__
    return ""


def plain_json(value: Any, path: str) -> Any:
    """`value`, if JSON will give it back equal. NumPy's numbers become Python's."""
    if _is_numpy_scalar(value):
        value = value.item()
    if type(value) is list:
        return [plain_json(item, f"{path}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, dict):
        if others := [key for key in value if not isinstance(key, str)]:
            raise ValueError(f"{path} has the key {others[0]!a}, but JSON's keys are text: use str")
        return {key: plain_json(item, f"{path}[{key!a}]") for key, item in value.items()}
    if type(value) not in JSON_SCALARS or (type(value) is float and not np.isfinite(value)):
        raise ValueError(
            f"{path} is {value!a:.40}, which JSON would not give back: use None, finite numbers, "
            "text, lists and dicts"
        )
    return value
