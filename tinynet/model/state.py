"""Remember the state of a model or optimizer, and restore it in place.

The state is its parameters, arrays, numbers and generators, in attributes, lists and dicts. A
user's records are not state: what is appended to a list stays there, and so does anything in a list
or dict that a user attached to a built-in layer, such as `model.log`.
"""

import random
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from tinynet.inputs.arrays import Array, is_finite
from tinynet.model.built_ins import built_in
from tinynet.model.parameter import BaseParameter
from tinynet.model.tree import COLLECTIONS, Node, attributes, walk

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Snapshot:
    """The present state of these things. As a `with` block, it restores them on leaving."""

    def __init__(self, *things: object) -> None:
        self._undo: list[Callable[[], object]] = []
        self._arrays: dict[str, Array] = {}
        self._done: set[int] = set()
        for thing in things:
            for position, item in walk(thing):
                if id(item) not in self._done:
                    self._done.add(id(item))
                    self._remember(item, position, is_root=item is thing)

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def not_finite(self) -> list[str]:
        """The positions of the arrays that held NaN or inf."""
        floats = ((at, array) for at, array in self._arrays.items() if array.dtype.kind == "f")
        return [position for position, array in floats if not is_finite(array)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.restore()

    def _remember(self, item: Any, position: str, is_root: bool) -> None:
        undo = self._undo
        if isinstance(item, BaseParameter):
            self._arrays[position] = value = item.value.copy()
            undo.append(partial(_refill, item, value, item.grad.copy()))
        elif isinstance(item, np.ndarray):
            if item.flags.writeable:
                self._arrays[position] = copy = item.copy()
                undo.append(partial(np.copyto, item, copy))
        elif isinstance(item, Node) and built_in(item):
            self._remember_built_in(item)
        elif isinstance(item, list):
            undo.append(partial(item.__setitem__, slice(len(item)), item.copy()))
        elif isinstance(item, dict):
            undo.append(partial(_reset_dict, item, dict(item)))
        elif isinstance(item, np.random.Generator):
            undo.append(partial(setattr, item.bit_generator, "state", item.bit_generator.state))
        elif isinstance(item, np.random.RandomState):
            undo.append(partial(item.set_state, item.get_state()))
        elif type(item) is random.Random:
            undo.append(partial(item.setstate, item.getstate()))
        elif isinstance(item, Node) or is_root:
            undo.append(partial(_reset_attributes, item, attributes(item)))

    def _remember_built_in(self, layer: Node) -> None:
        """A built-in layer keeps no state in lists or dicts, so any that it has are a user's."""
        own = {}
        for name, held in attributes(layer).items():
            if isinstance(held, COLLECTIONS):
                self._done.update(id(x) for _, x in walk(held) if isinstance(x, COLLECTIONS))
            else:
                own[name] = held
        self._undo.append(partial(vars(layer).update, own))


def _refill(parameter: BaseParameter, value: Array, grad: Array) -> None:
    parameter.value[...] = value
    parameter.grad[...] = grad


def _reset_dict(current: dict[Any, Any], before: dict[Any, Any]) -> None:
    for key, held in before.items():  # and not `update`, which a Counter would add up
        current[key] = held
    for key in current.keys() - before.keys():
        del current[key]


def _reset_attributes(thing: object, before: dict[str, Any]) -> None:
    now = attributes(thing)
    for name in now.keys() - before.keys():
        object.__delattr__(thing, name)
    for name, held in before.items():
        if name not in now or now[name] is not held:
            object.__setattr__(thing, name, held)
