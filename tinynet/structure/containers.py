"""What `Sequential` and `Concat` share: checking, slicing and printing a list of layers."""

from typing import Any

from tinynet.structure.built_ins import BUILT_INS
from tinynet.structure.dtypes import check_dtypes
from tinynet.structure.inputs import InputSpec
from tinynet.structure.positions import label
from tinynet.structure.text import table
from tinynet.structure.walking import check_instance, join


def check_layers(container: Any, base: type) -> InputSpec:
    """Refuse layers that cannot work together, and return what they expect of their input."""
    name = type(container).__name__
    if not container.layers:
        raise ValueError(f"{name} needs at least one layer")
    for position, layer in enumerate(container.layers):
        if isinstance(layer, list | tuple):
            raise TypeError(f"give the layers one by one, as in {name}(*layers)")
        check_instance(layer, base, f"the layer at position {position}")
    check_dtypes(container)
    _follow_widths(container, None, "", {})
    return InputSpec(container)


def select(container: Any, index: int | slice) -> Any:
    """One layer, or for a slice a new container that shares the layers."""
    if isinstance(index, slice):
        return container.built_in.cls(*container.layers[index])
    return container.layers[index]


def summary(container: Any) -> str:
    """A table of the layers, with their output shapes and sizes."""
    outputs: dict[str, tuple[Any, int | None]] = {}
    _follow_widths(container, None, "", outputs)
    rows = [("", "layer", "output", "parameters")]
    for position, (layer, width) in outputs.items():
        name = type(layer).__name__ if layer.built_in.joins else repr(layer)
        rows.append((position, name, f"(rows, {width or '?'})", f"{_size(layer):,}"))
    title = f"{type(container).__name__}, {_size(container):,} parameters"
    return f"{title}\n{table(rows, right=(3,))}"


def _follow_widths(
    container: Any, width: int | None, path: str, outputs: dict[str, tuple[Any, int | None]]
) -> int | None:
    """Check each layer's width against its input's, and note its output's, where they are known."""
    side_by_side = container.built_in.joins == "branches"
    widths = []
    for index, layer in enumerate(container.layers):
        position = join(path, index)
        outputs[position] = layer, None  # so that a container comes before its layers
        if type(layer) not in BUILT_INS:
            output = None
        elif layer.built_in.joins:
            output = _follow_widths(layer, width, position, outputs)
        else:
            inputs, output = layer.built_in.widths(layer) or (width, width)
            if width not in (None, inputs):
                raise ValueError(
                    f"{label(layer, position)} expects shape (rows, {inputs}), but would get "
                    f"(rows, {width}): make its inputs equal the outputs before it"
                )
        outputs[position] = layer, output
        widths.append(output)
        if not side_by_side:
            width = output
    if side_by_side:
        return None if None in widths else sum(filter(None, widths))
    return width


def _size(layer: Any) -> int:
    return sum(parameter.value.size for parameter in layer.parameters())
