"""Column names are kept by the layers that meet the columns, so regrouping them loses nothing."""

from collections.abc import Callable, Iterable
from typing import Any

from tinynet.data import Names
from tinynet.structure.built_ins import BUILT_INS


def first_layers(model: Any) -> list[Any]:
    """The layers that first tell the input's columns apart."""
    if model.built_in.joins == "branches":
        return [first for branch in model.layers for first in first_layers(branch)]
    if model.built_in.joins == "chain":
        return first_layers(_first_that_minds_columns(model.layers))
    return [model]


def last_layers(model: Any) -> list[Any]:
    """The layer that last tells the output's columns apart."""
    if model.built_in.joins == "chain":
        return last_layers(_first_that_minds_columns(model.layers[::-1]))
    return [model]


def _first_that_minds_columns(layers: tuple[Any, ...]) -> Any:
    return next(filter(_minds_columns, layers), layers[0])


def _minds_columns(layer: Any) -> bool:
    """False of a built-in activation, which treats every column alike."""
    if type(layer) not in BUILT_INS or layer.built_in.joins == "branches":
        return True
    if layer.built_in.joins == "chain":
        return any(map(_minds_columns, layer.layers))
    return bool(layer.built_in.sized_by)


class ColumnNames:
    """An attribute of a model that is kept in the layers that `keepers(model)` gives."""

    def __init__(self, keepers: Callable[[Any], list[Any]]) -> None:
        self.keepers = keepers

    def __set_name__(self, cls: type, name: str) -> None:
        self.key = f"_{name}"

    def __get__(self, model: Any, cls: type | None = None) -> Names:
        if model is None:
            return None
        found = {vars(layer).get(self.key) for layer in self.keepers(model)} - {None}
        if len(found) > 1:
            raise ValueError(f"the branches were fitted on different columns, {found}: refit them")
        return found.pop() if found else None

    def __set__(self, model: Any, names: Iterable[str] | None) -> None:
        kept = None if names is None else tuple(map(str, names))
        for layer in self.keepers(model):
            vars(layer)[self.key] = kept
