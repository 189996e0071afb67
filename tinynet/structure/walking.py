"""A model is a tree of layers. Find everything in it, each with its dotted position.

This package lies below `Layer` and `Parameter`, so it knows them by the flags that they carry.
"""

from types import MemberDescriptorType
from typing import Any

import numpy as np

from tinynet.structure.built_ins import is_built_in

BOOKKEEPING = {"metadata", "_spec", "_dtype", "_input_names", "_output_names"}
PLAIN = {bool, int, float, str, bytes, type(None)}
COLLECTIONS = (list, tuple, dict)


def is_layer(item: object) -> bool:
    return getattr(type(item), "_tinynet_kind", "") == "layer"


def is_parameter(item: object) -> bool:
    return getattr(type(item), "_tinynet_kind", "") == "parameter"


def attributes(thing: object) -> dict[str, Any]:
    """What an object holds, in slots too, without tinynet's own bookkeeping."""
    found = vars(thing).copy()
    for name in BOOKKEEPING & found.keys():
        del found[name]
    for name in slots(thing):
        if hasattr(thing, name):
            found[name] = getattr(thing, name)
    return found


def slots(thing: object) -> list[str]:
    if not hasattr(thing, "__slots__"):
        return []
    members = [member for cls in type(thing).__mro__ for member in vars(cls).items()]
    return [name for name, member in members if isinstance(member, MemberDescriptorType)]


def walk(model: Any, quick: bool = False) -> list[tuple[str, Any]]:
    """Each layer, parameter and array in `model` with its position, parents first.

    With `quick`, arrays are left out, and so is a list or dict that opens with eight members that
    hold no layer or parameter: it is a table of the user's, perhaps a huge one.
    """
    found: list[tuple[str, Any]] = []
    _visit(model, "", (), quick, found)
    return found


def _visit(item: Any, path: str, above: tuple[int, ...], quick: bool, found: list[Any]) -> None:
    """`item` is a layer, list, tuple or dict. `above` is kept, as one may point at its parent."""
    members: Any
    is_table, listing = isinstance(item, COLLECTIONS), None
    if not is_table:
        found.append((path, item))
        members = attributes(item).items()
        listing = "_layers" if item.built_in.joins else None  # their positions are "0", "1", …
    elif quick or not holds_plain_values(item):
        members = item.items() if isinstance(item, dict) else enumerate(item)
    else:
        return
    above, before = (*above, id(item)), len(found)
    for number, (key, member) in enumerate(members):
        if quick and is_table and number == 8 and len(found) == before:
            break
        if type(member) in PLAIN or id(member) in above:
            continue
        if isinstance(member, np.ndarray):
            if not quick:
                found.append((join(path, key), member))
        elif isinstance(member, COLLECTIONS) or is_layer(member):
            _visit(
                member, path if listing and key == listing else join(path, key), above, quick, found
            )
        elif is_parameter(member):
            found.append((join(path, key), member))


def holds_plain_values(collection: Any) -> bool:
    values = collection.values() if isinstance(collection, dict) else collection
    return set(map(type, values)) <= PLAIN


def join(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def layers_in(model: Any, quick: bool = False) -> list[tuple[str, Any]]:
    """The model and every layer inside it, each with its position."""
    return [(path, item) for path, item in walk(model, quick) if is_layer(item)]


def chain(model: Any, path: str = "") -> list[tuple[str, Any]]:
    """The layers that run one after another, with their positions; Sequentials are opened."""
    if model.built_in.joins != "chain" or not is_built_in(model):
        return [(path, model)]
    return [link for index, layer in enumerate(model) for link in chain(layer, join(path, index))]


def check_instance(value: object, kind: type, what: str) -> None:
    """Refuse anything but an instance of `kind`, above all a class that was meant to be called."""
    if isinstance(value, type):
        name = value.__name__
        raise TypeError(f"{what} is the class {name}: make an instance, as in {name}()")
    if not isinstance(value, kind):
        raise TypeError(f"{what} must be a tinynet.{kind.__name__}, not {type(value).__name__}")
