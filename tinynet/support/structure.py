"""A model is a tree of layers. Find its layers and parameters, and name their positions."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from tinynet.support.arrays import DType, Names
from tinynet.support.parameters import Parameter, store
from tinynet.support.settings import float_dtype


class Node:
    """The part of `Layer` that knows what a layer holds."""

    input_names: Names = None  # the columns that it was fitted on, if they had names
    _dtype: DType | None = None  # set by astype; matters only where there are no parameters
    _widths: tuple[int, int] | None = None  # a built-in layer's columns in and out, if fixed
    _entry: Any = None  # kept by Sequential and Concat, whose layers are fixed
    _wants_float64: ClassVar[bool] = False  # its input and arrays are never rounded to float32
    _side_by_side: ClassVar[bool] = False  # each layer inside it gets the same input
    _unnamed: ClassVar[str] = ""  # the attribute that is left out of positions

    def named_parameters(self) -> dict[str, Parameter]:
        """Every parameter in this layer and those inside it, under names like "0.weight"."""
        names: dict[int, str] = {}
        found = {path: item for path, item in walk(self) if isinstance(item, Parameter)}
        for name, parameter in found.items():
            if names.setdefault(id(parameter), name) != name:
                raise ValueError(
                    f"{names[id(parameter)]} and {name} are the same parameter, so one backward "
                    "pass would overwrite the other's gradient: make a new layer for each "
                    "position, or write one layer that adds up both gradients"
                )
        return found

    def parameters(self) -> list[Parameter]:
        """Every parameter in this layer and those inside it."""
        return list(self.named_parameters().values())

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert this layer to float32 or float64, in place, and return it."""
        dtype = float_dtype(dtype)
        for parameter in self.parameters():
            store(parameter, parameter.value.astype(dtype), parameter.grad.astype(dtype))
        for _, layer in layers_in(self):
            if layer._entry:
                layer._entry = type(layer._entry)(layer)  # in case a Parameter was replaced
            for name, array in vars(layer).items():
                is_float = isinstance(array, np.ndarray) and array.dtype.kind == "f"
                if is_float and not layer._wants_float64:
                    vars(layer)[name] = array.astype(dtype)
        self._dtype = dtype
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def walk(model: Node) -> list[tuple[str, Any]]:
    """Each layer, parameter and array in `model` with its dotted position, parents first."""
    found: list[tuple[str, Any]] = []
    _visit(model, "", (), found)
    return found


def _visit(item: Any, path: str, above: tuple[int, ...], found: list[tuple[str, Any]]) -> None:
    members: Any
    unnamed = None
    if isinstance(item, Node):
        found.append((path, item))
        members, unnamed = vars(item).items(), item._unnamed or None
    else:
        members = item.items() if isinstance(item, dict) else enumerate(item)
    above += (id(item),)  # a layer may point back at its parent
    for key, member in members:
        if isinstance(member, (Parameter, np.ndarray)):
            found.append((join(path, key), member))
        elif isinstance(member, _HOLDERS) and key != "_widths" and id(member) not in above:
            _visit(member, path if key == unnamed else join(path, key), above, found)


_HOLDERS = (Node, list, tuple, dict)


def join(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def layers_in(model: Node) -> list[tuple[str, Any]]:
    """The model and every layer inside it, each with its position."""
    return [(path, item) for path, item in walk(model) if isinstance(item, Node)]


def label(layer: object, position: str) -> str:
    """Such as "Dense at position 1.0"."""
    return type(layer).__name__ + (f" at position {position}" if position else "")


def locate(layer: object, model: Node) -> str:
    """The label of `layer` within `model`."""
    return label(layer, next((path for path, item in walk(model) if item is layer), ""))


def check_instance(value: object, kind: type, what: str) -> None:
    """Refuse anything but an instance of `kind`, above all a class that was meant to be called."""
    if isinstance(value, type):
        name = value.__name__
        raise TypeError(f"{what} is the class {name}: make an instance, as in {name}()")
    if not isinstance(value, kind):
        raise TypeError(f"{what} must be a tinynet.{kind.__name__}, not {type(value).__name__}")


def check_dtypes(model: Node) -> None:
    """Refuse a model that mixes float32 and float64, or lists a parameter twice."""
    named = model.named_parameters()
    dtypes = [parameter.value.dtype for parameter in named.values()]
    for name, dtype in zip(named, dtypes):
        if dtype != dtypes[0]:
            path, owner = [(p, o) for p, o in layers_in(model) if name.startswith(join(p, ""))][-1]
            raise ValueError(
                f"{label(owner, path)} is {dtype}, but the parameters before it are {dtypes[0]}: "
                f"give every layer the same dtype=, or call .astype(np.{dtypes[0]}) on this one"
            )
