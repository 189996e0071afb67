"""Read the attributes in a version 1 file, which does not say how they were nested.

It has each numeric array under its position, and under "settings" each attribute that JSON could
hold. The model that is being filled supplies the rest of the shape.
"""

import copy
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.model.tree import join
from tinynet.saving.decoding import Decoder

_NOTES = ("metadata", "output_names")  # in version 1 these were a layer's ordinary attributes


def read_attributes(
    record: dict[str, Any], own: dict[str, Any], arrays: Any, position: str, decoder: Decoder
) -> dict[str, Any]:
    """New attributes for the layer at `position`, from its present `own` and its saved `arrays`."""
    if record.get("bias"):
        decoder.read(join(position, "bias"))
    held = {name: None for name in arrays if join(position, name) in decoder.unread} | own
    values = {name: _with_arrays(held[name], join(position, name), decoder) for name in held}
    for name, saved in record["settings"].items():
        if name not in _NOTES:
            values[name] = _with_tuples(saved, own.get(name))
    return values


def read_notes(
    record: dict[str, Any], layer: Layer, position: str, decoder: Decoder
) -> dict[str, Any]:
    """The record's names and metadata, as version 2 has them."""
    settings, notes = record["settings"], {"input_names": record["input_names"]}
    if "output_names" in settings:
        notes["output_names"] = list(map(str, settings["output_names"]))
    if "metadata" in settings:
        notes["metadata"] = _with_tuples(settings["metadata"], vars(layer).get("metadata"))
    elif "metadata" in vars(layer):
        notes["metadata"] = _with_arrays(layer.metadata, join(position, "metadata"), decoder)
    return notes


def check_none_missing(found: list[tuple[str, Any]], decoder: Decoder) -> None:
    for position, item in found:
        if isinstance(item, np.ndarray) and item.dtype.kind in "fiub":
            decoder.read(position)


def _with_arrays(present: Any, path: str, decoder: Decoder) -> Any:
    """`present`, with the file's arrays at their positions in it."""
    if path in decoder.unread:
        return decoder.refill(present, decoder.read(path))
    if not isinstance(present, dict | list | tuple):
        return present
    if not any(key.startswith(f"{path}.") for key in decoder.unread):
        return present
    if isinstance(present, dict):
        new = copy.copy(present)
        for key, item in present.items():
            new[key] = _with_arrays(item, join(path, key), decoder)
        return new
    items = [_with_arrays(item, join(path, index), decoder) for index, item in enumerate(present)]
    while join(path, len(items)) in decoder.unread:  # it had grown
        items.append(_with_arrays(None, join(path, len(items)), decoder))
    return getattr(present, "_make", type(present))(items)


def _with_tuples(saved: Any, present: Any) -> Any:
    """`saved`, with tuples in place of its lists wherever the model has them."""
    if isinstance(saved, dict) and isinstance(present, dict):
        return {key: _with_tuples(item, present.get(key)) for key, item in saved.items()}
    if isinstance(saved, list) and isinstance(present, list | tuple):
        old = dict(enumerate(present))
        items = [_with_tuples(item, old.get(index)) for index, item in enumerate(saved)]
        return tuple(items) if isinstance(present, tuple) else items
    return saved
