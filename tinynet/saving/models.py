"""Describe a model as one record for each layer, and make or fill a model from those records."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

import tinynet
from tinynet.backprop.layer import Layer, Parameter
from tinynet.inputs.arrays import FLOAT64, Array
from tinynet.inputs.settings import float_dtype
from tinynet.model.built_ins import BUILT_INS, built_in, widths
from tinynet.model.tree import attributes, dtype_of, join, label, walk
from tinynet.saving import version1
from tinynet.saving.building import make_layer
from tinynet.saving.decoding import (
    Decoder,
    MismatchError,
    check_floats,
    check_shape,
    check_statistic,
)
from tinynet.saving.encoding import Encoder, plain_json

NAMES = ("input_names", "output_names")


def describe_layer(layer: Layer, position: str, encoder: Encoder) -> dict[str, Any]:
    record = {
        "class": type(layer).__name__,
        "built_in": built_in(layer) is type(layer),
        "attributes": encoder.encode_attributes(attributes(layer), position),
    }
    for key in NAMES:
        if names := vars(layer).get(f"_{key}"):  # only on the layer that stores them
            record[key] = list(names)
    metadata = plain_json(vars(layer).get("metadata", {}), join(position, "metadata"))
    if metadata != {}:
        record["metadata"] = metadata
    if layer._dtype is not None:
        record["dtype"] = layer._dtype.name
    return record


class ModelReader:
    """Checks a file against a model, and queues the writes to it in the decoder's `changes`."""

    def __init__(self, header: dict[str, Any], decoder: Decoder) -> None:
        self.records: dict[str, Any] = header["layers"]
        self.version = header["version"]
        self.dtype = None if header["dtype"] is None else float_dtype(header["dtype"])
        self.decoder = decoder
        self.arrays: dict[str, dict[str, Array]] = defaultdict(dict)  # by position, then by name
        for key, array in decoder.arrays.items():
            position, _, name = key.rpartition(".")
            self.arrays[position][name] = array
        self._made: dict[str, Layer] = {}

    def build(self, position: str = "") -> Layer:
        """A new built-in layer of the class, size and settings that the file has here."""
        record = self.records[position]
        cls: Any = getattr(tinynet, record["class"]) if record["class"] in BUILT_INS else object
        if not (issubclass(cls, Layer) and record["built_in"]):
            raise ValueError(
                f"it holds a {record['class']!s:.60}, which is not a built-in layer: make the "
                "model in code and use load(path, into=model)"
            )
        if not cls._declared.joins:
            return self._make(cls, position)
        inner: list[Layer] = []
        while join(position, len(inner)) in self.records:
            inner.append(self.build(join(position, len(inner))))
        container: Layer = cls(*inner)
        return container

    def plan(self, model: Layer) -> None:
        found = list(walk(model))
        layers = {position: item for position, item in found if isinstance(item, Layer)}
        for position in {**layers, **self.records}:
            saved = self.records[position]["class"] if position in self.records else "nothing"
            if position not in layers or saved != type(layers[position]).__name__:
                raise MismatchError(saved, position, layers.get(position))
        parameters = model.named_parameters()
        self.decoder.by_position = layers | parameters
        if self.dtype is not None and self.dtype != dtype_of(model):
            self.decoder.changes.append(partial(model.astype, self.dtype))
        for position, parameter in parameters.items():
            self._check_parameter(parameter, position)
        for position, layer in layers.items():
            self._plan_attributes(layer, position)
        if self.version == 1:
            version1.check_none_missing(found, self.decoder)
        for position, layer in reversed(layers.items()):  # so an outer layer's names prevail
            self._plan_notes(layer, position)
        for position, parameter in parameters.items():  # last, as an attribute may be a view of one
            self.decoder.changes.append(partial(_write, parameter, self.decoder.read(position)))

    def _saved(self, position: str) -> Any:
        return self.records[position]["settings" if self.version == 1 else "attributes"]

    def _make(self, cls: Any, position: str) -> Layer:
        if position not in self._made:
            saved = self._saved(position)
            settings = {
                name: self.decoder.decode(saved[name], None, join(position, name))
                for name in cls._declared.settings
            }
            arrays, dtype = self.arrays[position], self.dtype or FLOAT64
            try:
                self._made[position] = make_layer(cls, settings, arrays, dtype, self.decoder.rng)
            except (TypeError, ValueError) as error:
                where = position or "the top"
                raise ValueError(f"its {cls.__name__} at {where} is not valid: {error}") from None
        return self._made[position]

    def _check_parameter(self, parameter: Parameter, position: str) -> None:
        array = self.decoder.read(position)
        check_shape(array, parameter.value.shape, position)
        check_floats(array, position)
        if self.dtype is None or array.dtype != self.dtype:
            raise ValueError(f"its weights are not all {self.dtype}, as its header says")
        self.decoder.claim(parameter.value, array)

    def _plan_attributes(self, layer: Layer, position: str) -> None:
        record, arrays, own = self.records[position], self.arrays[position], attributes(layer)
        if self.version == 1:
            values = version1.read_attributes(record, own, arrays, position, self.decoder)
        else:
            values = self.decoder.decode_attributes(record["attributes"], layer, position)
            self.decoder.drop_others(layer, own, values, position)
        for name, held in own.items():
            if isinstance(held, Parameter | Layer) and values.get(name, held) is not held:
                raise MismatchError(type(values[name]).__name__, join(position, name), held)
        if built_in(layer) is type(layer):
            self._check_built_in(layer, position, own, values)
        self.decoder.assign(layer, values)

    def _check_built_in(
        self, layer: Layer, position: str, own: dict[str, Any], values: dict[str, Any]
    ) -> None:
        """Refuse what this layer's own code could not run with."""
        for name in values.keys() - own.keys():
            if hasattr(layer, name):
                raise ValueError(f"it would hide {name} of {label(layer, position)}")
        if layer._declared.joins:
            return
        new = self._make(type(layer), position)
        if widths(new) != widths(layer):
            raise ValueError(f"it has {new!r} at {position or 'the top'}, but the model {layer!r}")
        for name, made in attributes(new).items():
            key, value = join(position, name), values.get(name, own.get(name))
            if isinstance(made, np.ndarray):
                check_shape(value, made.shape, key)
                check_statistic(self.decoder.read(key), made, key)
            elif name not in layer._declared.settings and type(value) is not type(made):
                raise MismatchError(type(value).__name__, key, own.get(name))

    def _plan_notes(self, layer: Layer, position: str) -> None:
        """Column names, metadata, and the dtype that a Standardize rounds to."""
        record = self.records[position]
        if self.version == 1:
            record = version1.read_notes(record, layer, position, self.decoder)
        elif layer._declared.float64:
            dtype = float_dtype(record["dtype"]) if "dtype" in record else None
            self.decoder.assign(layer, {"_dtype": dtype})
        self.decoder.assign(layer, {f"_{key}": None for key in NAMES})
        for key in NAMES:
            names = record.get(key)
            if names is None:
                continue
            if type(names) is not list or any(type(name) is not str for name in names):
                raise ValueError(f"its {key} are {names!a:.60}, not a list of text")
            self.decoder.changes.append(partial(setattr, layer, key, names))
        if "metadata" in record or "metadata" in vars(layer):
            self.decoder.assign(layer, {"metadata": record.get("metadata", {})})


def _write(parameter: Parameter, array: Array) -> None:
    parameter.value[...] = array
