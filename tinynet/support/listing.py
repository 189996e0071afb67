"""What `Sequential` and `Concat` share: a checked, indexable, printable list of layers."""

from collections.abc import Iterator
from typing import Any

from tinynet.support.doors import Guarded
from tinynet.support.entry import Entry
from tinynet.support.originals import is_ours
from tinynet.support.structure import check_dtypes, check_instance, join, label
from tinynet.support.text import table


class LayerList(Guarded):
    _unnamed = "layers"

    def __init__(self, *layers: Any) -> None:
        if not layers:
            raise ValueError(f"{type(self).__name__} needs at least one layer")
        for position, layer in enumerate(layers):
            if isinstance(layer, list | tuple):
                raise TypeError(f"give the layers one by one, as in {type(self).__name__}(*layers)")
            check_instance(layer, _base_layer(type(self)), f"the layer at position {position}")
        self.layers = layers
        check_dtypes(self)
        self._follow_widths(None, "", [])
        if is_ours(type(self)):
            self._entry = Entry(self)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        layer: Any = cls
        if is_ours(cls) or layer.forward.__module__.startswith("tinynet."):
            return
        if layer.predict.__module__.startswith("tinynet."):
            layer.predict = _base_layer(cls).predict  # the inherited one would skip this forward

    def __len__(self) -> int:
        return len(self.layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __getitem__(self, index: int | slice) -> Any:
        """One layer, or for a slice a new container that shares the layers."""
        if not isinstance(index, slice):
            return self.layers[index]
        part = next(filter(is_ours, type(self).__mro__))(*self.layers[index])
        if self._side_by_side or index.indices(len(self))[0] == 0:
            part.input_names = self.input_names
        return part

    def __repr__(self) -> str:
        rows = [("", "layer", "output", "parameters")]
        entry = Entry(self)
        self._follow_widths(entry.width if entry.width_is_certain else None, "", rows)
        return f"{type(self).__name__}, {_size(self):,} parameters\n{table(rows, right=(3,))}"

    def _first_layers(self) -> tuple[Any, ...]:
        return self.layers if self._side_by_side else self.layers[:1]

    def _follow_widths(self, width: int | None, path: str, rows: list[Any]) -> int | None:
        """Check each layer's width against the last, add its row to a table, return the last."""
        outputs = []
        for index, layer in enumerate(self.layers):
            position, inner_rows = join(path, index), list[Any]()
            if not is_ours(type(layer)):
                output = None
            elif isinstance(layer, LayerList):
                output = layer._follow_widths(width, position, inner_rows)
            elif layer._widths and width not in (None, layer._widths[0]):
                raise ValueError(
                    f"{label(layer, position)} expects shape (rows, {layer._widths[0]}), but would "
                    f"get (rows, {width}): make its inputs equal the outputs before it"
                )
            else:
                output = layer._widths[1] if layer._widths else width
            name = type(layer).__name__ if isinstance(layer, LayerList) else repr(layer)
            rows += [(position, name, f"(rows, {output or '?'})", f"{_size(layer):,}"), *inner_rows]
            outputs.append(output)
            width = width if self._side_by_side else output
        if self._side_by_side:
            return None if None in outputs else sum(filter(None, outputs))
        return width


def _base_layer(cls: type) -> Any:
    """`Layer` itself, which this file sits below."""
    return next(base for base in cls.__mro__ if base.__qualname__ == "Layer" and is_ours(base))


def _size(layer: Guarded) -> int:
    return sum(parameter.value.size for parameter in layer.parameters())
