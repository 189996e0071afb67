"""Remember a model's state and put it back: parameters, running statistics and generators."""

import random
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from tinynet.support.parameters import Parameter
from tinynet.support.structure import Node
from tinynet.support.targets import GuardedLoss


class Snapshot:
    """The present state of layers or losses. As a `with` block, it restores them on leaving."""

    def __init__(self, *things: object, parameters: bool = True) -> None:
        self._with_parameters = parameters
        self._undo: list[Callable[[], object]] = []
        self._seen: set[int] = set()
        self._modules: set[str] = set()
        self._visit(things)

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.restore()

    def _visit(self, item: Any) -> None:
        if id(item) in self._seen:
            return
        self._seen.add(id(item))
        members: Any = ()
        if isinstance(item, Parameter):
            if self._with_parameters:
                self._undo.append(partial(_refill, item, item.value.copy(), item.grad.copy()))
        elif isinstance(item, np.ndarray):
            if item.flags.writeable:
                self._undo.append(partial(np.copyto, item, item.copy()))
        elif isinstance(item, np.random.Generator):
            bits = item.bit_generator
            self._undo.append(partial(setattr, bits, "state", bits.state))
        elif isinstance(item, np.random.RandomState):
            self._undo.append(partial(item.set_state, item.get_state()))
        elif isinstance(item, random.Random):
            self._undo.append(partial(item.setstate, item.getstate()))
        elif isinstance(getattr(item, "__self__", None), np.random.Generator):
            members = [item.__self__]  # such as self.draw = rng.normal
        elif isinstance(item, dict):
            self._undo += [item.clear, partial(item.update, dict(item))]
            members = item.values()
        elif isinstance(item, list):
            self._undo.append(partial(item.__setitem__, slice(None), list(item)))
            members = item
        elif isinstance(item, tuple):
            members = item
        elif isinstance(item, Node | GuardedLoss | SimpleNamespace):
            self._modules.add(type(item).__module__)
            members = [vars(item)]
        elif type(item).__module__ in self._modules and hasattr(item, "__dict__"):
            members = [vars(item)]  # a helper object, written beside the layer that holds it
        for member in members:
            self._visit(member)


def _refill(parameter: Parameter, value: Any, grad: Any) -> None:
    parameter.value[...], parameter.grad[...] = value, grad
