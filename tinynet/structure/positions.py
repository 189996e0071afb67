"""Say which layer an error is about, and where in the model it stands."""

from typing import Any

from tinynet.data import NotFiniteError
from tinynet.structure.columns import first_layers
from tinynet.structure.walking import walk


class LayerError(ValueError):
    """A fault at one layer. `text` has a {layer} in it, for the layer's name and position."""

    def __init__(self, text: str, layer: object = None) -> None:
        super().__init__(text.replace("{layer}", label(layer, "")))
        self.text, self.layer = text, layer


def label(layer: object, position: str) -> str:
    """Such as "Dense at position 1.0"."""
    return type(layer).__name__ + (f" at position {position}" if position else "")


def locate(layer: object, model: Any) -> str:
    """The label of `layer` within `model`."""
    positions = (path for path, item in walk(model, quick=True) if item is layer)
    return label(layer, next(positions, ""))


def name_position(error: ValueError, model: Any) -> None:
    """Reword an error that came from inside `model`, to give the layer's position."""
    if isinstance(error, LayerError):
        error.args = (error.text.replace("{layer}", locate(error.layer, model)),)
    elif isinstance(error, NotFiniteError) and error.layer not in (
        None,
        model,
        *first_layers(model),
    ):
        error.args = (
            f"{locate(error.layer, model)} was given NaN or inf by the layers before it, though x "
            "is finite: their weights have diverged, or their arithmetic has overflowed",
        )
