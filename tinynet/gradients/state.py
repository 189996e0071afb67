"""Rewind whatever a pass changes, so that every pass computes the same function.

Code keeps its state anywhere: on `self`, in a closure, in a global, in NumPy's own generator.
"""

import inspect
import pickle
import random
import sys
import sysconfig
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy as np

from tinynet.gradients.snapshots import Snapshot
from tinynet.model.parameter import BaseParameter
from tinynet.model.tree import PLAIN, Node, members

Result = TypeVar("Result")

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parent.parent / "_")[:-1],  # tinynet's folder, with its closing slash
)


class State:
    """The present state of these things and of the global generators; parameters apart."""

    def __init__(self, things: list[Any]) -> None:
        self._snapshot = Snapshot(things, values=False, gradients=False, generators=False)
        self._own_generators = Snapshot(list(filter(_is_generator, things)))
        self._globals = [(get, put, get()) for get, put in _global_generators()]

    def restore(self) -> None:
        self._snapshot.restore()
        self.restore_generators()

    def restore_generators(self) -> None:
        self._own_generators.restore()
        for _, put, saved in self._globals:
            put(saved)

    def forget_unused_generators(self) -> None:
        """Call after a pass. To rewind a global generator takes longer than a small pass does."""
        self._globals = [
            (get, put, saved)
            for get, put, saved in self._globals
            if pickle.dumps(get()) != pickle.dumps(saved)
        ]


def leaving_unchanged(things: list[Any], work: Callable[[], Result]) -> Result:
    """Do the work, then put these things back, the parameters among them too."""
    state = State([*things, *(vars(thing) for thing in things if isinstance(thing, BaseParameter))])
    try:
        try:
            return work()
        finally:
            state.restore()
    finally:
        state.restore()  # again, in case a Ctrl-C cut the first one short


def reachable(*roots: object) -> list[Any]:
    """Whatever these functions and objects can reach that may hold state."""
    found: dict[int, Any] = {}
    waiting = list(roots)
    while waiting:
        item = waiting.pop()
        if type(item) not in PLAIN and id(item) not in found:
            found[id(item)] = item
            waiting += _members(item)
    return list(found.values())


def is_library_file(file: str) -> bool:
    return file.startswith(_LIBRARIES)


def _members(item: Any) -> Iterable[Any]:
    if isinstance(item, dict | list | tuple):
        return [member for _, member in members(item)]
    if isinstance(item, MethodType):
        return [item.__self__, item.__func__]
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, FunctionType):
        return [] if is_library_file(item.__code__.co_filename) else _variables(item)
    if isinstance(item, type):
        own = [cls for cls in item.__mro__ if _is_users(cls)]
        return [getattr(held, "__func__", held) for cls in own for held in vars(cls).values()]
    if isinstance(item, Node):
        return [type(item), *(member for _, member in members(item))]
    if isinstance(item, ModuleType | BaseParameter) or not hasattr(item, "__dict__"):
        return []
    if _is_users(type(item)) or hasattr(type(item), "backward"):
        return [type(item), vars(item)]
    return []  # a library's own objects, such as a logger, are not ours to rewind


def _variables(function: FunctionType) -> list[Any]:
    """The outside variables that a function names."""
    held = [function.__globals__.get(name) for name in _names(function.__code__)]
    for cell in function.__closure__ or ():
        try:
            held.append(cell.cell_contents)
        except ValueError:  # not assigned yet
            continue
    return [*held, function.__defaults__]


def _names(code: CodeType) -> list[str]:
    inner = filter(inspect.iscode, code.co_consts)  # lambdas and comprehensions
    return [*code.co_names, *(name for part in inner for name in _names(part))]


def _is_users(cls: type) -> bool:
    if cls.__module__ in sys.builtin_module_names:
        return False
    return not is_library_file(getattr(sys.modules.get(cls.__module__), "__file__", None) or "")


def _is_generator(item: Any) -> bool:
    owner = item.__self__ if inspect.isroutine(item) and hasattr(item, "__self__") else item
    return isinstance(owner, np.random.Generator | np.random.RandomState | random.Random)


def _global_generators() -> list[tuple[Callable[[], Any], Callable[[Any], object]]]:
    """How to read and to set each one."""
    generators: list[Any] = [
        (partial(np.random.get_state, legacy=False), np.random.set_state),
        (random.getstate, random.setstate),
    ]
    if torch := sys.modules.get("torch"):
        generators.append(
            (lambda: torch.get_rng_state().numpy(), lambda s: torch.set_rng_state(torch.tensor(s)))
        )
    return generators
