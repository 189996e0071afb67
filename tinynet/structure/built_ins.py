"""What a built-in layer, loss or optimizer declares about itself, beside its own code.

Saving, `fit_many`, interop and the command read these declarations, and keep no lists of classes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

BUILT_INS: dict[type, "BuiltIn"] = {}  # each built-in class, the three base classes apart
_METHODS = ("forward", "backward", "predict", "terms", "prepare_target", "step", "iterations")


@dataclass
class BuiltIn:
    """Assign one to `built_in` in the body of the class."""

    settings: tuple[str, ...] = ()  # attributes that the constructor takes under the same names
    state: tuple[str, ...] = ()  # the attributes that an optimizer's steps change
    variances: tuple[str, ...] = ()  # arrays, or lists of them, that can never be negative
    sized_by: str = ""  # a layer's array whose first and last lengths are its widths in and out
    joins: Literal["", "chain", "branches"] = ""  # how a container joins its `layers`
    keeps_float64: bool = False  # the layer's input and arrays are never rounded to float32
    separable: bool = False  # it treats each row (an optimizer: each entry) alone, so models stack
    torch: str = ""  # the layer's twin in torch.nn, or in tinynet.interop if torch has none
    example: Callable[..., Any] | None = None  # makes one from (inputs, rng), if widths cannot
    base: bool = False  # it is only there to be subclassed

    cls: type = field(init=False)
    methods: dict[str, Any] = field(init=False)  # as they were written, before any patch
    brings_predict: bool = field(init=False)

    def __set_name__(self, cls: type, name: str) -> None:
        self.cls = cls
        self.methods = {name: getattr(cls, name) for name in _METHODS if hasattr(cls, name)}
        self.brings_predict = "predict" in vars(cls) and not self.base
        if not self.base:
            BUILT_INS[cls] = self

    def widths(self, layer: object) -> tuple[int, int] | None:
        """The columns that the layer takes and gives; None if it works on any number."""
        if not self.sized_by:
            return None
        held = getattr(layer, self.sized_by)
        shape = getattr(held, "value", held).shape
        return shape[0], shape[-1]


def is_original(thing: Any, method: str) -> bool:
    """Is this method still the one that tinynet wrote, neither overridden nor patched?"""
    as_written = thing.built_in.methods[method]
    return getattr(type(thing), method) is as_written and method not in thing.__dict__


def built_in_class(thing: Any) -> type | None:
    """The built-in class that `thing` behaves as; None if it is a user's or has been patched."""
    declared = getattr(thing, "built_in", None)
    if not isinstance(declared, BuiltIn) or declared.base:
        return None
    return declared.cls if all(is_original(thing, name) for name in declared.methods) else None


def is_built_in(thing: Any) -> bool:
    """Does this layer, loss or optimizer itself run tinynet's own code alone?"""
    return built_in_class(thing) is not None
