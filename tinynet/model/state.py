"""Remember the state of a model or optimizer, and put it back without taking anything apart.

The state is its parameters, its arrays, the attributes that are numbers, and its generators.
Nothing else is touched, so a list that a user has been appending to keeps its records.
"""

import random
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np

from tinynet.inputs.arrays import Array, is_finite
from tinynet.model.parameter import BaseParameter
from tinynet.model.tree import COLLECTIONS, Node, attributes, members, walk

_VALUES = (np.ndarray, np.generic, int, float, type(None))  # None may later become an array


class Snapshot:
    """The present state of these things. As a `with` block, it restores them on leaving."""

    def __init__(self, *things: object) -> None:
        self._undo: list[Callable[[], object]] = []
        self._arrays: dict[str, Array] = {}
        seen = set()
        for thing in things:
            for position, item in walk(thing):
                if id(item) not in seen:
                    seen.add(id(item))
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
        elif isinstance(item, list | dict):
            arrays = [(key, held) for key, held in members(item) if isinstance(held, np.ndarray)]
            undo.append(partial(_put_back, item, arrays))
        elif isinstance(item, np.random.Generator):
            undo.append(partial(setattr, item.bit_generator, "state", item.bit_generator.state))
        elif isinstance(item, np.random.RandomState):
            undo.append(partial(item.set_state, item.get_state()))
        elif type(item) is random.Random:
            undo.append(partial(item.setstate, item.getstate()))
        elif isinstance(item, Node) or (is_root and not isinstance(item, COLLECTIONS)):
            undo.append(partial(_reassign, item, attributes(item)))


def _refill(parameter: BaseParameter, value: Array, grad: Array) -> None:
    parameter.value[...] = value
    parameter.grad[...] = grad


def _put_back(collection: Any, arrays: list[tuple[Any, Array]]) -> None:
    for key, array in arrays:
        with suppress(IndexError):  # the list has since been shortened
            collection[key] = array


def _reassign(thing: object, before: dict[str, Any]) -> None:
    for name, held in attributes(thing).items():
        if name not in before:
            if isinstance(held, _VALUES):
                object.__delattr__(thing, name)
        elif held is not before[name] and _is_state(before[name]) and _is_state(held):
            object.__setattr__(thing, name, before[name])


def _is_state(held: object) -> bool:
    """An array or number, or a list, tuple or dict of arrays, such as an optimizer's sums."""
    if isinstance(held, COLLECTIONS):
        return any(isinstance(member, np.ndarray) for _, member in members(held))
    return isinstance(held, _VALUES)
