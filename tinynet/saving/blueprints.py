"""Describe a model as plain data, and make or fill a model from that description."""

from typing import Any

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.parameter import Parameter
from tinynet.backprop.sequential import Sequential
from tinynet.data import Array
from tinynet.layers.batch_norm import BatchNorm
from tinynet.layers.concat import Concat
from tinynet.layers.dropout import Dropout
from tinynet.layers.standardize import Standardize
from tinynet.structure import BUILT_INS, attributes, built_in_class, join, layers_in, walk

# The only classes that a file can name, with the settings that their constructors take.
SETTINGS = {cls: d.settings for cls, d in BUILT_INS.items() if issubclass(cls, Layer)}
BUILT_IN = {cls.__name__: cls for cls in SETTINGS}
Records = dict[str, dict[str, Any]]  # one record per layer, by position


def arrays_of(model: Layer) -> dict[str, Array]:
    """Parameters, running statistics and any other numeric arrays, by position."""
    found = {p: item.value if isinstance(item, Parameter) else item for p, item in walk(model)}
    return {p: a for p, a in found.items() if isinstance(a, np.ndarray) and a.dtype.kind in "fiub"}


def records_of(model: Layer) -> Records:
    records = {}
    for position, layer in layers_in(model):
        built_in = type(layer) in SETTINGS and built_in_class(layer) is type(layer)
        # A user's layer may keep a running statistic in a plain number, so those are kept too.
        names = SETTINGS[type(layer)] if built_in else set(attributes(layer))
        settings = {name: _plain(getattr(layer, name)) for name in sorted(names)}
        records[position] = {
            "class": type(layer).__name__,
            "built_in": built_in,
            "settings": {name: value for name, value in settings.items() if value is not None},
            "input_names": layer.input_names,
        }
        if type(layer) is Dense:
            records[position]["bias"] = layer.bias is not None
    return records


def build(
    records: Records, arrays: dict[str, Array], position: str, rng: "np.random.Generator"
) -> Layer:
    """The built-in layer at `position`. Sizes come from the arrays, which are known to exist."""
    record = records[position]
    cls = BUILT_IN.get(record["class"])
    if cls is None or not record["built_in"]:
        raise ValueError(
            f"it holds a {record['class']!s:.60}, which is not a built-in layer: make the model "
            "in code and use load(path, into=model)"
        )
    settings = {name: record["settings"][name] for name in SETTINGS[cls]}

    def array(name: str, dimensions: int) -> Array:
        key = join(position, name)
        if key not in arrays or arrays[key].ndim != dimensions:
            raise ValueError(f"its array {key} is missing or not {dimensions}-dimensional")
        return arrays[key]

    if cls in (Sequential, Concat):
        layers: list[Layer] = []
        while (inner := join(position, len(layers))) in records:
            layers.append(build(records, arrays, inner, rng))
        return cls(*layers)
    if cls is Dense:
        return Dense(*array("weight", 2).shape, bias=record["bias"], init="zeros", rng=rng)
    if cls is BatchNorm:
        return BatchNorm(len(array("weight", 1)), **settings)
    if cls is Standardize:
        return Standardize(array("mean", 1), array("scale", 1))
    return Dropout(**settings, rng=rng) if cls is Dropout else cls(**settings)


def check_fit(model: Layer, records: Records, arrays: dict[str, Array]) -> None:
    """Refuse a description that is not of this model's shape, or holds impossible values."""
    layers = dict(layers_in(model))
    for position in {**layers, **records}:
        saved = records[position]["class"] if position in records else "nothing"
        present = type(layers[position]).__name__ if position in layers else "nothing"
        if saved != present:
            where = f"position {position}" if position else "the top"
            raise ValueError(f"it has {saved} at {where}, where the model has {present}")
        record, cls = records[position], type(layers[position])
        names = record["input_names"]
        if names is not None and not (type(names) is list and set(map(type, names)) == {str}):
            raise ValueError(f"its column names are {names!r:.60}, not a list of text")
        if any(_plain(value) is None for value in record["settings"].values()):
            raise ValueError(f"the settings of its {saved} are not plain values")
        if SETTINGS.get(cls):  # the constructor knows which settings are valid
            build(
                {position: {**record, "built_in": True}}, arrays, position, np.random.default_rng()
            )
    own = arrays_of(model)
    for name in {**own, **arrays}:
        holder = None if name in own else _holder(model, name)
        if holder and holder[name.rpartition(".")[2]] is None:
            continue  # a statistic that the layer makes on its first pass
        if name not in arrays or name not in own:
            raise ValueError(f"its array {name} is {'missing' if name in own else 'extra'}")
        if arrays[name].shape != own[name].shape:
            raise ValueError(
                f"its array {name} has shape {arrays[name].shape}, not {own[name].shape}"
            )
        if (arrays[name].dtype.kind == "f") != (own[name].dtype.kind == "f"):
            raise ValueError(f"its array {name} holds {arrays[name].dtype}, not {own[name].dtype}")


def fill(model: Layer, records: Records, arrays: dict[str, Array]) -> None:
    """Copy a description that `check_fit` has passed into the model."""
    own = arrays_of(model)
    for name, array in arrays.items():
        if name in own and own[name].flags.writeable:
            own[name][...] = array
        elif holder := _holder(model, name):
            holder[name.rpartition(".")[2]] = array.copy()
    for _, layer in layers_in(model):
        layer.input_names = None
    for position, layer in layers_in(model):
        record = records[position]
        if record["input_names"]:
            layer.input_names = record["input_names"]
        for name, value in record["settings"].items():
            if name in vars(layer) and (
                _plain(old := vars(layer)[name]) is not None or old is None
            ):
                vars(layer)[name] = tuple(value) if isinstance(old, tuple) else value


def _holder(model: Layer, name: str) -> dict[str, Any] | None:
    """The attributes of the user's layer that has this array as one of them."""
    position, _, attribute = name.rpartition(".")
    layer: Layer | None = dict(layers_in(model)).get(position)
    if layer is None or type(layer) in SETTINGS or attribute not in vars(layer):
        return None
    return vars(layer)


def _plain(value: Any) -> Any:
    """A number, text, or list or dict of them as JSON holds it; None for anything else."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if type(value) in (list, tuple):
        items = [_plain(item) for item in value]
        return None if None in items else items
    if type(value) is dict and all(type(key) is str for key in value):
        entries = {key: _plain(item) for key, item in value.items()}
        return None if None in entries.values() else entries
    return value if type(value) in (bool, int, float, str) else None
