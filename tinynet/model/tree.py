"""A model is a tree of layers. One walk over it finds everything, each with its dotted position."""

from collections import deque
from collections.abc import Iterable, Iterator
from types import MemberDescriptorType, ModuleType
from typing import Any

from tinynet.inputs.arrays import DType, NotFiniteError
from tinynet.model.built_ins import Declared, built_in
from tinynet.model.parameter import BaseParameter

PLAIN = frozenset((bool, int, float, str, bytes, type(None)))
COLLECTIONS = (list, tuple, dict)
_NOTES = frozenset(("metadata", "_dtype", "_input_names", "_output_names", "_joined_layers"))


class Node(Declared):
    """A layer, as the walk sees it."""

    _joined_layers: tuple[Any, ...] = ()  # a container's
    _dtype: DType | None = None  # set by `astype` on a layer with no parameters to show its dtype


def attributes(thing: Any) -> dict[str, Any]:
    """An object's attributes and slots. For a layer, those named in _NOTES are left out."""
    found = dict(getattr(thing, "__dict__", ()))
    if not _NOTES.isdisjoint(found) and isinstance(thing, Node):
        found = {name: held for name, held in found.items() if name not in _NOTES}
    if hasattr(thing, "__slots__"):
        found |= {name: getattr(thing, name) for name in slots(thing) if hasattr(thing, name)}
    return found


def slots(thing: object) -> list[str]:
    if not hasattr(thing, "__slots__"):
        return []
    defined = [member for cls in type(thing).__mro__ for member in vars(cls).items()]
    return [name for name, member in defined if isinstance(member, MemberDescriptorType)]


def members(item: Any) -> Iterable[tuple[Any, Any]]:
    """The (key, value) pairs directly inside a list, tuple, dict, layer or other object."""
    if not isinstance(item, COLLECTIONS):
        return [*enumerate(getattr(item, "_joined_layers", ())), *attributes(item).items()]
    if PLAIN.issuperset(map(type, item.values() if isinstance(item, dict) else item)):
        return ()  # a vocabulary or a log, say, which may be long
    return item.items() if isinstance(item, dict) else enumerate(item)


def walk(item: Any, position: str = "", above: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yield (position, value) for `item` and all it holds except numbers and text, parents first.

    It looks inside layers, lists, tuples and dicts. `above` has the parents' ids, to avoid cycles.
    """
    yield position, item
    above = (*above, id(item))
    prefix = position and f"{position}."
    for key, member in members(item):
        if type(member) in PLAIN:
            continue
        if not isinstance(member, (Node, *COLLECTIONS)):
            yield f"{prefix}{key}", member
        elif id(member) not in above:
            yield from walk(member, f"{prefix}{key}", above)


def join(position: str, key: object) -> str:
    return f"{position}.{key}" if position else str(key)


def layers_in(model: Any) -> list[tuple[str, Any]]:
    """The model and every layer inside it, each with its position."""
    return [(position, item) for position, item in walk(model) if isinstance(item, Node)]


def chain(model: Any, position: str = "") -> list[tuple[str, Any]]:
    """The layers that run one after another, with their positions. Sequentials are opened."""
    if model._declared.joins != "chain" or not built_in(model):
        return [(position, model)]
    return [link for i, layer in enumerate(model) for link in chain(layer, join(position, i))]


def dtype_of(model: Any) -> DType | None:
    """The dtype of its parameters. None if it has none, and so uses its input's dtype."""
    # Every `predict` calls this, so look for a weight at the top level before walking the model.
    for layer in model._joined_layers or (model,):
        if isinstance(weight := layer.__dict__.get("weight"), BaseParameter):
            return weight.value.dtype
    for _, item in walk(model):
        if isinstance(item, BaseParameter):
            return item.value.dtype
    dtype: DType | None = model._dtype
    return dtype


def find_parameters(model: Any) -> dict[str, Any]:
    """Every Parameter by position. One that would be trained wrongly, or not at all, is refused."""
    items = list(walk(model))
    found = {position: item for position, item in items if isinstance(item, BaseParameter)}
    names: dict[int, str] = {}
    for name, parameter in found.items():
        if names.setdefault(id(parameter), name) != name:
            raise ValueError(
                f"{names[id(parameter)]} and {name} are the same parameter, so one backward "
                "pass would overwrite the other's gradient: make a new layer for each "
                "position, or write one layer that adds up both gradients"
            )
    seen = set(names)
    for position, layer in items:
        if isinstance(layer, Node) and built_in(layer) is not type(layer):
            shared = {name: held for cls in type(layer).__mro__ for name, held in vars(cls).items()}
            for name, held in (shared | attributes(layer)).items():
                if _hides_parameter(held, layer, seen):
                    place = f"the class attribute {name}"
                    if name in attributes(layer):
                        place = f"the {type(held).__name__} at .{name}"
                    raise TypeError(
                        f"{label(layer, position)} keeps a Parameter in {place}, where it would "
                        "never be trained or saved: keep it, or its layer, in an attribute of "
                        "self, or in a list, tuple or dict there"
                    )
    return found


def _hides_parameter(held: Any, layer: Any, seen: set[int], depth: int = 6) -> bool:
    """Does `held`, such as a set or a helper object, contain a Parameter that is not in `seen`?"""
    if type(held) in PLAIN or id(held) in seen or not depth:
        return False
    seen.add(id(held))
    if isinstance(held, BaseParameter):
        return True
    # A layer may refer to its optimizer, or to the model around it, and they hold other parameters.
    is_owner = isinstance(held, Node) and any(inner is layer for _, inner in layers_in(held))
    if is_owner or hasattr(type(held), "step") or isinstance(held, type | ModuleType):
        return False
    inside = [member for _, member in members(held)]
    if isinstance(held, set | frozenset | deque | dict):
        inside += held
    return any(_hides_parameter(member, layer, seen, depth - 1) for member in inside)


def label(layer: object, position: str) -> str:
    """Such as "Dense at position 1.0"."""
    return type(layer).__name__ + (f" at position {position}" if position else "")


def locate(layer: object, model: Any) -> str:
    """The label of `layer` within `model`."""
    return label(layer, next((position for position, item in walk(model) if item is layer), ""))


class LayerError(ValueError):
    """A fault at one layer. `text` has a {layer} in it, for the layer's name and position."""

    def __init__(self, text: str, layer: object = None) -> None:
        super().__init__(text.replace("{layer}", label(layer, "")))
        self.text, self.layer = text, layer


def name_position(error: ValueError, model: Any) -> None:
    """Reword an error that came from inside `model`, to give the layer's position."""
    takes_x = map(id, (None, model, *model._joined_layers[:1]))
    if isinstance(error, LayerError):
        error.args = (error.text.replace("{layer}", locate(error.layer, model)),)
    elif isinstance(error, NotFiniteError) and id(error.layer) not in takes_x:
        error.args = (
            f"{locate(error.layer, model)} was given NaN or inf by the layers before it, though x "
            "is finite: their weights have diverged, or their arithmetic has overflowed",
        )
