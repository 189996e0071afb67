"""Tell tinynet's own methods from a user's, so that no shortcut bypasses an override."""

from typing import Any

_METHODS = ("forward", "backward", "predict", "row_losses", "backward_parameters", "step")
ORIGINALS: dict[type, dict[str, Any]] = {}


# Is this class one of the built-in layers, losses and optimizers?
is_ours = ORIGINALS.__contains__


def is_in_library(cls: type) -> bool:
    """`is_ours`, for a class that is still being defined."""
    return cls.__module__.startswith(("tinynet.backprop.", "tinynet.extended."))


def remember(cls: type) -> None:
    """Note a built-in class's methods as they are now, before anybody can patch them."""
    if is_in_library(cls):
        ORIGINALS[cls] = {name: getattr(cls, name) for name in _METHODS if hasattr(cls, name)}


def built_in_class(thing: object) -> type | None:
    """The built-in class that `thing` behaves as, or None if any method has been replaced."""
    cls = next(filter(is_ours, type(thing).__mro__), None)
    if cls is None:
        return None
    for name, method in ORIGINALS[cls].items():
        if getattr(getattr(thing, name), "__func__", None) is not method:
            return None
    return cls
