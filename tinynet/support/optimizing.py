"""Check what an optimizer is given."""

from collections.abc import Iterable
from typing import Any

from tinynet.support.originals import remember
from tinynet.support.parameters import Parameter
from tinynet.support.settings import number


class CheckedOptimizer:
    """The part of `Optimizer` that holds its `parameters` and its learning rate, `lr`."""

    def __init__(self, parameters: Iterable[Parameter], lr: float = 1e-3) -> None:
        self.parameters = list(parameters) if isinstance(parameters, Iterable) else []
        if not self.parameters or not all(isinstance(p, Parameter) for p in self.parameters):
            raise ValueError("parameters must be one or more Parameters: give model.parameters()")
        if len(set(map(id, self.parameters))) < len(self.parameters):
            raise ValueError("parameters lists one Parameter twice: give each once")
        self.lr = lr

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        remember(cls)

    @property
    def lr(self) -> float:
        return self._lr

    @lr.setter
    def lr(self, lr: float) -> None:
        self._lr = number(lr, "lr")
