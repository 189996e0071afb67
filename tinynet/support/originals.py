"""Tell tinynet's own methods from a user's, so that no shortcut bypasses an override."""

from typing import Any

_METHODS = ("forward", "backward", "predict", "row_losses", "backward_parameters", "step")
_originals: dict[type, dict[str, Any]] = {}


def is_ours(cls: type) -> bool:
    """Is this class one of the built-in layers, losses and optimizers?"""
    return cls.__module__.startswith(("tinynet.backprop.", "tinynet.extended."))


def remember(cls: type) -> None:
    """Note a built-in class's methods as they are now, before anybody can patch them."""
    if is_ours(cls):
        _originals[cls] = {name: getattr(cls, name) for name in _METHODS if hasattr(cls, name)}


def built_in_class(thing: object) -> type | None:
    """The built-in class that `thing` behaves as, or None if any method has been replaced."""
    cls = next((cls for cls in type(thing).__mro__ if cls in _originals), None)
    if cls is None:
        return None
    for name, method in _originals[cls].items():
        if getattr(getattr(thing, name), "__func__", None) is not method:
            return None
    return cls
