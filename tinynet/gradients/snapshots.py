"""Remember the state of a model or optimizer, and put it back without ever taking it apart."""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from tinynet.inputs.arrays import Array, is_finite
from tinynet.model.built_ins import built_in
from tinynet.model.parameter import BaseParameter
from tinynet.model.tree import COLLECTIONS, PLAIN, Node, attributes, join, layers_in, members, slots

Model = TypeVar("Model")


class Snapshot:
    """The present state of these things. As a `with` block, it restores them on leaving.

    The keywords say whether that includes parameters' values, their gradients, and generators.
    """

    def __init__(
        self, *things: object, values: bool = True, gradients: bool = True, generators: bool = True
    ) -> None:
        self._values, self._gradients, self._generators = values, gradients, generators
        self._undo: list[Callable[[], object]] = []
        self._copies: dict[str, Array] = {}
        self._seen: set[int] = set()
        for thing in things:
            self._visit(thing, "", is_root=True)

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def not_finite(self) -> list[str]:
        """The positions of the arrays that hold NaN or inf."""
        floats = ((path, a) for path, a in self._copies.items() if a.dtype.kind == "f")
        return [path for path, array in floats if not is_finite(array)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.restore()

    def _visit(self, item: Any, path: str, is_root: bool = False) -> None:
        if type(item) in PLAIN or id(item) in self._seen:
            return
        self._seen.add(id(item))
        inside: Any = ()
        if isinstance(item, np.ndarray):
            if item.flags.writeable:
                self._copies[path] = saved = item.copy()
                self._undo.append(partial(np.copyto, item, saved))
        elif isinstance(item, COLLECTIONS):
            if isinstance(item, dict):
                self._undo.append(partial(_restore_dict, item, dict(item)))
            elif isinstance(item, list):
                self._undo.append(partial(item.__setitem__, slice(None), list(item)))
            inside = members(item)
        elif isinstance(item, BaseParameter):
            if self._values:
                self._copies[path] = value = item.value.copy()
                self._undo.append(partial(_refill, item, "value", value))
            if self._gradients:
                self._undo.append(partial(_refill, item, "grad", item.grad.copy()))
        elif is_root or isinstance(item, Node) or _is_record(item):
            held = attributes(item)
            self._undo.append(partial(_restore_attributes, item, held))
            if self._generators and not built_in(item):  # it may use the global ones
                inside = [("", np.random.rand), ("", random.random)]
            inside = [*inside, *members(item)]
        elif self._generators and (rewind := _rewinder(item)):
            self._undo.append(rewind)
        for key, member in inside:
            self._visit(member, join(path, key))


@contextmanager
def stand_in(model: Model) -> Iterator[Model]:
    """A model to run and to nudge, after which `model` is as it was.

    Built-in layers are copied, so that not even another thread sees a change. A user's layer may
    hold what cannot be copied, so it runs itself, and its state is put back afterwards.
    """
    if all(built_in(layer) is type(layer) for _, layer in layers_in(model)):
        yield copy.deepcopy(model)
    else:
        with Snapshot(model):
            yield model


def _refill(parameter: Any, name: str, saved: Array) -> None:
    getattr(parameter, name)[...] = saved


def _restore_dict(current: dict[Any, Any], saved: dict[Any, Any]) -> None:
    current.update(saved)
    for key in current.keys() - saved.keys():
        del current[key]


def _restore_attributes(thing: object, saved: dict[str, Any]) -> None:
    for name in attributes(thing).keys() - saved.keys():
        object.__delattr__(thing, name)
    for name, value in saved.items():
        if name in slots(thing):
            object.__setattr__(thing, name, value)
        else:
            vars(thing)[name] = value


def _is_record(item: object) -> bool:
    """Is this a helper object that holds data alone, such as running statistics?"""
    data: Any = (*PLAIN, np.ndarray, np.generic, np.random.Generator, dict, list, tuple)
    if not hasattr(item, "__dict__") or isinstance(item, type | random.Random):
        return False
    held = vars(item).values()
    return bool(held) and all(isinstance(value, data) for value in held)


def _rewinder(item: Any) -> Callable[[], object] | None:
    """What puts a generator of random numbers back; None for anything else."""
    item = getattr(item, "__self__", item)  # such as self.draw = rng.normal
    if isinstance(item, np.random.Generator):
        return partial(setattr, item.bit_generator, "state", item.bit_generator.state)
    if isinstance(item, np.random.RandomState):
        return partial(item.set_state, item.get_state())
    if isinstance(item, random.Random) and not isinstance(item, random.SystemRandom):
        return partial(item.setstate, item.getstate())
    return None
