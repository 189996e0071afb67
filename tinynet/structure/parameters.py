"""Find a model's parameters, and refuse one that would be left untrained or trained wrongly."""

import dis
import gc
import inspect
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from tinynet.structure.built_ins import BUILT_INS
from tinynet.structure.positions import label
from tinynet.structure.walking import attributes, is_layer, is_parameter, layers_in, walk

_SEARCH_DEPTH = 6  # references; further than that lies the rest of the program


def find_parameters(model: Any) -> dict[str, Any]:
    """Every Parameter in attributes, and in lists, tuples and dicts there, by position."""
    items = walk(model)
    found = {path: item for path, item in items if is_parameter(item)}
    names: dict[int, str] = {}
    for name, parameter in found.items():
        if names.setdefault(id(parameter), name) != name:
            raise ValueError(
                f"{names[id(parameter)]} and {name} are the same parameter, so one backward "
                "pass would overwrite the other's gradient: make a new layer for each "
                "position, or write one layer that adds up both gradients"
            )
    seen = {id(item) for _, item in items if not isinstance(item, np.ndarray)}
    for position, layer in items:
        if type(layer) not in BUILT_INS and is_layer(layer):
            for place, held in _places(layer):
                if _hides_parameter(held, layer, seen):
                    raise TypeError(
                        f"{label(layer, position)} keeps a Parameter in {place}, where it would "
                        "never be trained or saved: keep it, or its layer, in an attribute of "
                        "self, or in a list, tuple or dict there"
                    )
    return found


def _places(layer: Any) -> Iterator[tuple[str, Any]]:
    """Wherever a user's layer might keep something, with words for each place."""
    for name, held in attributes(layer).items():
        yield f"the {type(held).__name__} at .{name}", held
    for cls in type(layer).__mro__:
        for name, held in vars(cls).items():
            if name != "built_in" and not name.startswith("__") and not hasattr(held, "__get__"):
                yield f"the class attribute {name}", held
    backward = inspect.unwrap(type(layer).backward)
    if isinstance(backward, FunctionType):
        cells = zip(backward.__code__.co_freevars, backward.__closure__ or ())
        outside = {name: backward.__globals__.get(name) for name in _globals_read(backward)}
        outside |= {name: held for name, cell in cells for held in gc.get_referents(cell)}
        for name, held in outside.items():
            if is_parameter(held):
                yield f"the outside variable {name}", held


def _globals_read(function: FunctionType) -> set[str]:
    return {step.argval for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL"}


def _hides_parameter(held: object, layer: Any, seen: set[int]) -> bool:
    """Can a Parameter that is not in `seen` be reached from `held`?"""
    frontier = [held]
    for _ in range(_SEARCH_DEPTH):
        fresh = {id(item): item for item in frontier if id(item) not in seen}
        if any(map(is_parameter, fresh.values())):
            return True
        seen.update(fresh)
        frontier = [inner for item in fresh.values() for inner in _references(item, layer)]
    return False


def _references(item: Any, layer: Any) -> list[Any]:
    if isinstance(item, type | ModuleType) or hasattr(type(item), "step"):
        return []  # an optimizer holds other layers' parameters too
    if is_layer(item) and any(inner is layer for _, inner in layers_in(item)):
        return []  # and so does the model around this layer
    if isinstance(item, FunctionType):
        return [*(item.__closure__ or ()), *(item.__defaults__ or ())]
    if isinstance(item, np.ndarray):
        return list(item.flat) if item.dtype == object else []
    return list(filter(gc.is_tracked, gc.get_referents(item)))  # numbers and text are untracked
