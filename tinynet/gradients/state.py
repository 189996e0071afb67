"""Find what a piece of code holds, and rewind it, so that every pass computes the same function.

Code keeps its state on `self`, in lists and dicts, in a closure, in a global, or in a generator.
"""

import inspect
import pickle
import random
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial, reduce
from pathlib import Path
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, TypeVar

import numpy as np

from tinynet.backprop.layer import Parameter
from tinynet.model import tree
from tinynet.model.state import GENERATORS, Snapshot

Result = TypeVar("Result")
Keys = tuple[Any, ...]  # the way from a root to something inside it

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parent.parent / "_")[:-1],  # tinynet's folder, with its closing slash
    "<frozen",
)


def is_users_file(file: str) -> bool:
    return not file.startswith(_LIBRARIES)


def members(item: Any) -> dict[Any, Any]:
    """What a collection or an object holds, or the variables of a running function."""
    if isinstance(item, FrameType):
        return _globals(item.f_code, item.f_globals) | item.f_locals
    is_open = isinstance(item, tree.COLLECTIONS) or _is_users_class(item.__class__)
    return dict(tree.members(item)) if is_open else {}


def members_and_code(item: Any) -> dict[Any, Any]:
    """The same, and also an object's methods and the outside variables that a function names."""
    if isinstance(item, MethodType):
        return {"self": item.__self__, "function": item.__func__}
    if isinstance(item, partial):
        return {"function": item.func, "args": item.args, "keywords": item.keywords}
    if isinstance(item, FunctionType) and is_users_file(item.__code__.co_filename):
        found = _globals(item.__code__, item.__globals__) | {"__defaults__": item.__defaults__}
        for name, cell in zip(item.__code__.co_freevars, item.__closure__ or ()):
            with suppress(ValueError):  # the variable is not assigned yet
                found[name] = cell.cell_contents
        return found
    if isinstance(item, type):
        own = filter(_is_users_class, reversed(item.__mro__))
        return {(c, k): getattr(v, "__func__", v) for c in own for k, v in vars(c).items()}
    return members(item) | ({"__class__": type(item)} if _is_users_class(item.__class__) else {})


def walk(root: Any, inside: Any = members_and_code) -> Iterator[tuple[Keys, Any, Any]]:
    """Each thing that `root` can reach, nearest first, as (keys, holder, thing)."""
    holders: list[tuple[Keys, Any]] = [((), root)]
    seen = {id(root)}
    for keys, holder in holders:
        for key, item in inside(holder).items():
            if isinstance(item, str | int | None):
                continue
            yield (*keys, key), holder, item
            if not isinstance(item, np.ndarray | float) and id(item) not in seen:
                seen.add(id(item))
                holders.append(((*keys, key), item))


def follow(root: Any, keys: Keys, inside: Any = members_and_code) -> Any:
    """What is now at the end of these keys, or None."""
    return reduce(lambda holder, key: inside(holder).get(key), keys, root)


def reachable(*roots: object) -> list[Any]:
    return list({id(item): item for _, _, item in walk(roots) if type(item) is not float}.values())


class State:
    """The present state of these things, and of the global random generators."""

    def __init__(self, things: list[Any]) -> None:
        self._undo = [undo for thing in things for undo in _undoers(thing)]
        self._own_generators = Snapshot(*(t for t in things if isinstance(t, GENERATORS)))
        self._global_generators = [(get, put, get()) for get, put in _global_generators()]

    def restore(self, generators: bool = True) -> None:
        for undo in self._undo:
            undo()
        if generators:
            self.restore_generators()

    def restore_generators(self) -> None:
        self._own_generators.restore()
        for _, put, saved in self._global_generators:
            put(saved)

    def forget_unused_generators(self) -> None:
        """Stop restoring the global generators that the last pass did not use, as that is slow."""
        self._global_generators = [
            (get, put, saved)
            for get, put, saved in self._global_generators
            if pickle.dumps(get()) != pickle.dumps(saved)
        ]


def leaving_unchanged(things: list[Any], work: Callable[[], Result]) -> Result:
    """Do the work with NumPy's warnings off, then put these things back."""
    state = State(things)
    try:
        try:
            with np.errstate(all="ignore"):
                return work()
        finally:
            state.restore()
    finally:
        state.restore()  # again, in case a Ctrl-C cut the first one short


def _undoers(item: Any) -> Iterator[Callable[[], object]]:
    if isinstance(item, np.ndarray) and item.flags.writeable:
        yield partial(np.copyto, item, item.copy())
    elif isinstance(item, list):
        yield partial(item.__setitem__, slice(None), list(item))
    elif isinstance(item, dict):
        yield partial(_refill, item, dict(item))
    elif isinstance(item, FunctionType) and is_users_file(item.__code__.co_filename):
        yield partial(item.__globals__.update, _globals(item.__code__, item.__globals__))
        for cell in item.__closure__ or ():
            with suppress(ValueError):
                yield partial(setattr, cell, "cell_contents", cell.cell_contents)
    elif _is_users_class(item.__class__) and not isinstance(item, type):
        yield from _undoers(getattr(item, "__dict__", None))
        for slot in tree.attributes(item).keys() & tree.slots(item):
            yield partial(object.__setattr__, item, slot, getattr(item, slot))


def _refill(current: dict[Any, Any], saved: dict[Any, Any]) -> None:
    dict.update(current, saved)  # a Counter's own update would add up
    if len(current) > len(saved):
        for key in current.keys() - saved.keys():
            del current[key]


def _globals(code: CodeType, namespace: dict[str, Any]) -> dict[str, Any]:
    """The global variables that this code names, in its lambdas and comprehensions too."""
    found = {name: namespace[name] for name in code.co_names if name in namespace}
    for inner in filter(inspect.iscode, code.co_consts):
        found |= _globals(inner, namespace)
    return found


@cache
def _is_users_class(cls: type) -> bool:
    """A library's own objects, such as a logger, are not ours to look into."""
    if cls.__module__.partition(".")[0] in sys.stdlib_module_names:
        return cls.__name__ == "SimpleNamespace"
    file = getattr(sys.modules.get(cls.__module__), "__file__", None) or ""
    return is_users_file(file) or issubclass(cls, Parameter) or hasattr(cls, "backward")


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
