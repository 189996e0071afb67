"""Split a model into the parts that can be blamed, each with the input that it really gets."""

import copy
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.gradients.state import reachable
from tinynet.inputs.arrays import FLOAT64, Array
from tinynet.model.checks import check_result
from tinynet.model.columns import input_width
from tinynet.model.tree import COLLECTIONS, attributes, label, layers_in


@dataclass
class Part:
    name: str
    layer: Layer
    x: Array  # empty if the layer could not be made to run
    inner: tuple[str, ...] = ()  # the names of the parts inside it


def trace(model: Layer, x: Array, rng: "np.random.Generator") -> tuple[list[Part], Array]:
    """Run `model` once. Return its parts, each container after its contents, and its output."""
    names: dict[int, str] = {}
    layers = []
    for position, layer in layers_in(model):
        if id(layer) not in names:
            names[id(layer)] = label(layer, position)
            layers.append(layer)
    inputs: dict[int, Array | None] = {}
    twins = _twins(layers)
    for layer, twin in zip(layers, twins):
        _watch(twin, id(layer), inputs)
    output, _ = check_result(twins[0].forward(x.copy()), model)
    for layer, twin in zip(layers, twins):
        if id(layer) not in inputs:  # a branch that was not taken this time
            with suppress(Exception):
                twin.forward(rng.standard_normal((4, input_width(layer) or x.shape[1])))

    parts = []
    for layer in layers:
        inner = tuple(names.get(id(part), "") for _, part in layers_in(layer)[1:])
        # A helper with a signature of its own, or with no forward, is checked by its container.
        if (given := inputs.get(id(layer))) is not None:
            parts.append(Part(names[id(layer)], layer, given, inner))
        elif id(layer) not in inputs and type(layer).forward is not Layer.forward:
            parts.append(Part(names[id(layer)], layer, np.empty(0), inner))
    return sorted(parts, key=lambda part: len(part.inner)), np.asarray(output, FLOAT64)


def _twins(layers: list[Layer]) -> list[Layer]:
    """Copies that hold each other and share all else, so that the user's own are never patched."""
    twins = {id(layer): object.__new__(type(layer)) for layer in layers}
    shared = {id(item): item for item in reachable(*layers) if not isinstance(item, COLLECTIONS)}
    for layer in layers:
        vars(twins[id(layer)]).update(vars(layer))
        for name, item in copy.deepcopy(
            {**attributes(layer), "_joined_layers": layer._joined_layers}, shared | twins
        ).items():
            object.__setattr__(twins[id(layer)], name, item)
    return list(twins.values())


def _watch(twin: Layer, key: int, inputs: dict[int, Array | None]) -> None:
    """Note the first input that `twin` gets, or None if it is not one array of floats."""
    forward = twin.forward

    def watch(*args: Any, **kwargs: Any) -> Any:
        x = args[0] if len(args) == 1 and not kwargs else None
        plain = isinstance(x, np.ndarray) and x.ndim and x.dtype.kind == "f"
        given = np.array(x, FLOAT64, order="C") if plain else None
        result = forward(*args, **kwargs)
        if given is None or given.size:
            inputs.setdefault(key, given)
        return result

    vars(twin)["forward"] = watch
