"""Record what goes into and out of each layer, without touching the model itself."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tinynet.inputs.arrays import Array
from tinynet.model.tree import COLLECTIONS, Node, attributes, join, label, members


@dataclass(eq=False)
class Trace:
    """Copies of what went through one layer in its last forward and backward pass."""

    position: str
    layer: Any
    twin: Any = None  # what is run in the layer's place
    ran: bool = False
    x: Any = None  # None unless `forward` was given just one array
    y: Any = None
    grad_y: Any = None
    grad_x: Any = None
    grads: dict[str, Array] = field(default_factory=dict)  # by parameter; see `Passes`

    @property
    def name(self) -> str:
        return label(self.layer, self.position)

    @property
    def gradient_norm(self) -> float:
        """Of all its parameters together."""
        return math.hypot(*(np.linalg.norm(grad) for grad in self.grads.values()))


def trace(model: Any, replace: Callable[[Any], Any] = lambda layer: layer) -> list[Trace]:
    """A Trace for the model and each layer in it, parents first. Run the first one's `twin`.

    A twin is a shallow copy of replace(layer). It shares that layer's parameters and arrays, but
    holds twins in place of the layers inside it.
    """
    traces: list[Trace] = []

    def twin_of(item: Any, position: str, above: tuple[int, ...]) -> Any:
        if not isinstance(item, (Node, *COLLECTIONS)) or id(item) in above:
            return item
        above = (*above, id(item))
        if isinstance(item, Node):
            traces.append(own := Trace(position, item))
            item = replace(item)
        held = dict(members(item))
        inner = {key: twin_of(member, join(position, key), above) for key, member in held.items()}
        changed = {key: twin for key, twin in inner.items() if twin is not held[key]}
        if isinstance(item, Node):
            own.twin = _recording(_with_members(item, changed), own)
            return own.twin
        return _with_members(item, changed) if changed else item

    twin_of(model, "", ())
    return traces


def _with_members(item: Any, changed: dict[Any, Any]) -> Any:
    """A shallow copy of a layer, list, tuple or dict, with these members replaced."""
    if isinstance(item, tuple):
        return getattr(item, "_make", tuple)(changed.get(i, old) for i, old in enumerate(item))
    if not isinstance(item, Node):
        new = copy.copy(item)
        for key, member in changed.items():
            new[key] = member
        return new
    twin = object.__new__(type(item))
    vars(twin).update(vars(item))
    if item._joined_layers:
        twin._joined_layers = tuple(changed.pop(i) for i in range(len(item._joined_layers)))
    for name, member in (attributes(item) | changed).items():
        object.__setattr__(twin, name, member)
    return twin


def _recording(twin: Any, own: Trace) -> Any:
    run_forward, run_backward = twin.forward, twin.backward

    def forward(*arguments: Any, **keywords: Any) -> Any:
        own.x = _copy(arguments[0]) if len(arguments) == 1 and not keywords else None
        result = run_forward(*arguments, **keywords)
        own.ran, own.y = True, _copy(result[0]) if type(result) is tuple and result else None
        return result

    def backward(*arguments: Any, **keywords: Any) -> Any:
        own.grad_y = _copy(arguments[0]) if arguments else None
        result = run_backward(*arguments, **keywords)
        own.grad_x = _copy(result)
        return result

    vars(twin).update(forward=forward, backward=backward)
    return twin


def _copy(array: Any) -> Array | None:
    return np.array(array) if isinstance(array, np.ndarray) else None
