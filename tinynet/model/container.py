"""What `Sequential` and `Concat` share: holding, checking, slicing and printing their layers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tinynet.inputs.arrays import Array
from tinynet.inputs.settings import check_instance
from tinynet.model.built_ins import built_in, widths
from tinynet.model.layer import BaseLayer, predict_within
from tinynet.model.tree import join, label, layers_in
from tinynet.text import table


class Container(BaseLayer):
    def __init__(self, *layers: BaseLayer) -> None:
        name = type(self).__name__
        if not layers:
            raise ValueError(f"{name} needs at least one layer")
        for position, layer in enumerate(layers):
            if isinstance(layer, list | tuple):
                raise TypeError(f"give the layers one by one, as in {name}(*layers)")
            check_instance(layer, BaseLayer, f"the layer at position {position}", "Layer")
        self._joined_layers = layers
        check_dtypes(self)
        _follow_widths(self, None, "", {})

    @property
    def layers(self) -> tuple[Any, ...]:
        """They are fixed. For other layers, make another: Sequential(first, *model)."""
        return self._joined_layers

    def _predict_block(self, x: Array) -> Array:
        for layer in self._joined_layers:
            x = predict_within(layer, x)
        return x

    def __len__(self) -> int:
        return len(self._joined_layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._joined_layers)

    def __getitem__(self, index: int | slice) -> Any:
        """One layer, or for a slice a new container that shares the layers."""
        if not isinstance(index, slice):
            return self._joined_layers[index]
        ours = next(cls for cls in type(self).__mro__ if Container in cls.__bases__)
        # Use Sequential or Concat itself, since a subclass's constructor may take other arguments.
        return ours(*self._joined_layers[index])

    def __repr__(self) -> str:
        """A table of the layers, with their output shapes and sizes."""
        outputs: dict[str, tuple[Any, int | None]] = {}
        _follow_widths(self, None, "", outputs)
        rows = [("", "layer", "output", "parameters")]
        for position, (layer, width) in outputs.items():
            name = type(layer).__name__ if layer._joined_layers else repr(layer)
            rows.append((position, name, f"(rows, {width or '?'})", f"{_size(layer):,}"))
        return f"{type(self).__name__}, {_size(self):,} parameters\n{table(rows, right=(3,))}"


def check_dtypes(model: Any) -> None:
    """Refuse a model that mixes float32 and float64, or whose parameters cannot all be trained."""
    named = model.named_parameters()
    dtypes = [parameter.value.dtype for parameter in named.values()]
    for name, dtype in zip(named, dtypes):
        if dtype != dtypes[0]:
            owners = [(at, one) for at, one in layers_in(model) if name.startswith(join(at, ""))]
            position, owner = owners[-1]
            raise ValueError(
                f"{label(owner, position)} is {dtype}, but the parameters before it are "
                f"{dtypes[0]}: give every layer the same dtype=, or call .astype(np.{dtypes[0]}) "
                "on this one"
            )


def _follow_widths(
    container: Any, width: int | None, path: str, outputs: dict[str, tuple[Any, int | None]]
) -> int | None:
    """Check each layer's width against its input's, and note its output's, where they are known."""
    side_by_side = container._declared.joins == "branches"
    each = []
    for index, layer in enumerate(container.layers):
        position = join(path, index)
        outputs[position] = layer, None  # so that a container comes before its layers
        if not built_in(layer):
            output = None
        elif layer._joined_layers:
            output = _follow_widths(layer, width, position, outputs)
        else:
            inputs, output = widths(layer) or (width, width)
            if width not in (None, inputs):
                raise ValueError(
                    f"{label(layer, position)} expects shape (rows, {inputs}), but would get "
                    f"(rows, {width}): make its inputs equal the outputs before it"
                )
        outputs[position] = layer, output
        each.append(output)
        if not side_by_side:
            width = output
    if side_by_side:
        return None if None in each else sum(filter(None, each))
    return width


def _size(layer: Any) -> int:
    return sum(parameter.value.size for parameter in layer.parameters())
