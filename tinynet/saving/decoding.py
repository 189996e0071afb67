"""Turn a file's JSON and arrays back into values, changing nothing until all is known to fit."""

import copy
from collections import Counter, OrderedDict
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from tinynet.inputs.arrays import Array
from tinynet.model.tree import attributes, join, slots
from tinynet.saving.encoding import JSON_SCALARS, PARTS, is_code, name_of
from tinynet.saving.generators import make_generator, same_algorithm, set_state

# The classes that `load` can make empty and then fill. Any other must be there in the model.
_EMPTY = {cls.__name__: cls for cls in (dict, OrderedDict, Counter, SimpleNamespace)}


class MismatchError(ValueError):
    """The file has a layer, function or object that only code can make, and the model has not."""

    def __init__(self, saved: str, path: str, present: Any) -> None:
        where = path or "the top"
        super().__init__(f"it has {saved:.60} at {where}, where the model has {name_of(present)}")
        self.saved, self.path = saved, path


class Decoder:
    """Undoes `Encoder`. Whatever would alter an existing object is put off, in `changes`."""

    def __init__(self, arrays: dict[str, Array], rng: "np.random.Generator | None") -> None:
        """With `rng`, the model's generators are kept, and the saved states are ignored."""
        self.arrays, self.rng = arrays, rng
        self.unread = set(arrays)
        self.by_position: dict[str, Any] = {}  # the model's layers and parameters
        self.changes: list[Callable[[], object]] = []
        self._decoded: dict[str, Any] = {}
        self._claimed: dict[int, Any] = {}

    def decode(self, saved: Any, present: Any, path: str) -> Any:
        """The value for `path`, where the model now has `present`, which is reused if it fits."""
        if type(saved) in JSON_SCALARS:
            return saved
        if type(saved) is dict and "same" in saved:
            if saved["same"] not in self._decoded:
                raise ValueError(f"{path} points back at what holds it: take it out")
            return self._decoded[saved["same"]]
        value = self._decoded[path] = self._decode(saved, present, path)
        return value

    def decode_attributes(self, saved: dict[str, Any], thing: Any, path: str) -> dict[str, Any]:
        own = attributes(thing)
        return {name: self.decode(saved[name], own.get(name), join(path, name)) for name in saved}

    def read(self, name: str) -> Array:
        if name not in self.arrays:
            raise ValueError(f"its array {name} is missing")
        self.unread.discard(name)
        return self.arrays[name]

    def claim(self, present: Any, filling: Any) -> Any:
        """Reserve `present` for this saved value, and return the value that reserved it first.

        The model may use one object in two places where the saved model had two objects.
        """
        return self._claimed.setdefault(id(present), filling)

    def refill(self, present: Any, array: Array) -> Array:
        """Plan to copy `array` into `present`, to keep references valid. Failing that, a copy."""
        fits = type(present) is np.ndarray and present.flags.writeable
        if fits and (present.shape, present.dtype) == (array.shape, array.dtype):
            first = self.claim(present, array)
            if first is array or first.tobytes() == array.tobytes():
                self.changes.append(partial(np.copyto, present, array))
                return present  # type: ignore[no-any-return]
        return array.copy(order="K")

    def assign(self, thing: Any, values: dict[str, Any]) -> None:
        """Plan to set these attributes, bypassing any `__setattr__` or property of the user's."""
        in_slots = slots(thing)
        for name, value in values.items():
            if name in in_slots:
                self.changes.append(partial(object.__setattr__, thing, name, value))
            else:
                self.changes.append(partial(vars(thing).__setitem__, name, value))

    def drop_others(self, thing: Any, own: dict[str, Any], saved: Any, path: str) -> None:
        """Deal with the attributes that `thing` has and the saved one had not."""
        for name, held in own.items():
            if name in saved or is_code(held):
                continue
            if hasattr(type(thing), name):  # the saved one had the class's default
                self.changes.append(partial(_forget, thing, name))
            elif isinstance(held, np.ndarray):
                raise ValueError(f"its array {join(path, name)} is missing")

    def _decode(self, saved: Any, present: Any, path: str) -> Any:
        match saved:
            case list():
                return self._decode_each(saved, present, path)
            case {"array": name, "shape": shape}:
                check_shape(self.read(name), tuple(shape), name)
                return self.refill(present, self.read(name))
            case {"scalar": value, "dtype": dtype} if type(value) in JSON_SCALARS:
                return np.dtype(dtype).type(value)
            case {"class": kind, "position": position}:
                if kind == "Parameter":
                    self.read(position)
                return _supplied(self.by_position.get(position), kind, path)
            case {"class": kind, "code": True}:
                return _supplied(present, kind, path)
            case {"class": kind, "member": value}:
                return type(_supplied(present, kind, path))(self.decode(value, None, path))
            case {"class": kind, "generator": state}:
                return self._decode_generator(kind, state, present, path)
            case {"class": kind, "parts": list(parts)}:
                take_apart, put_together = PARTS[kind]
                old = take_apart(present) if name_of(present) == kind != "ndarray" else None
                return put_together(*self._decode_each(parts, old, path))
            case {"class": kind, "fields": list(fields)}:
                present = _supplied(present, kind, path)
                return present._make(self._decode_each(fields, present, path))
            case {"class": kind, "entries": list(entries)}:
                return self._decode_dict(entries, _supplied(present, kind, path), path)
            case {"class": kind, "attributes": dict(held)}:
                thing = _supplied(present, kind, path)
                if self.claim(thing, held) is not held:
                    thing = copy.copy(thing)
                self._decoded[path] = thing  # now, as its attributes may point back at it
                self.assign(thing, self.decode_attributes(held, thing, path))
                self.drop_others(thing, attributes(thing), held, path)
                return thing
        raise ValueError(f"its value at {path} is damaged")

    def _decode_each(self, saved: list[Any], present: Any, path: str) -> list[Any]:
        old = dict(enumerate(present)) if isinstance(present, list | tuple) else {}
        return [self.decode(item, old.get(i), join(path, i)) for i, item in enumerate(saved)]

    def _decode_dict(self, entries: list[Any], present: Any, path: str) -> Any:
        new = copy.copy(present)  # of the same class, and with a defaultdict's function
        new.clear()
        for saved_key, item in entries:
            key = self.decode(saved_key, next(iter(present), None), f"a key of {path}")
            new[key] = self.decode(item, present.get(key), join(path, key))
        return new

    def _decode_generator(self, kind: str, state: Any, present: Any, path: str) -> Any:
        new = make_generator(kind, state, path)
        if self.rng is not None and present is not None:
            return present
        if same_algorithm(present, new) and self.claim(present, new) is new:
            self.changes.append(partial(set_state, present, state))  # `fit` may share it
            return present
        return new


def _forget(thing: Any, name: str) -> None:
    if name in attributes(thing):  # a layer at two positions is met twice
        object.__delattr__(thing, name)


def _supplied(present: Any, kind: str, path: str) -> Any:
    """What the model has here, which must be of the kind that was saved."""
    if name_of(present) == kind:
        return present
    if kind in _EMPTY:
        return _EMPTY[kind]()
    raise MismatchError(kind, path, present)


def check_shape(array: Any, shape: tuple[int, ...], name: str) -> None:
    if not isinstance(array, np.ndarray):
        raise ValueError(f"its array {name} is missing")
    if array.shape != shape:
        raise ValueError(f"its array {name} has shape {array.shape}, not {shape}")


def check_floats(array: Array, name: str) -> None:
    if array.dtype.kind != "f":
        raise ValueError(f"its array {name} holds {array.dtype}, not floats")
    if not np.isfinite(array).all():
        raise ValueError(f"its array {name} holds NaN or inf")


def check_statistic(array: Any, like: Array, name: str) -> None:
    """Check a saved array of a built-in layer or optimizer. `like` is that array in a new one."""
    check_shape(array, like.shape, name)
    check_floats(array, name)
    if {"running_var", "squares"} & set(name.split(".")[-2:]) and (array < 0).any():
        raise ValueError(f"its array {name} holds a negative variance")
