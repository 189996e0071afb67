"""What every optimizer inherits: checks of its parameters and settings."""

from collections.abc import Iterable
from typing import Any

from tinynet.inputs.memory import writable
from tinynet.inputs.settings import number
from tinynet.model.built_ins import Declared
from tinynet.model.parameter import BaseParameter


class BaseOptimizer(Declared):
    @property
    def lr(self) -> float:
        """The learning rate, which sets the size of a step. It may be assigned at any time."""
        return self._lr

    @lr.setter
    def lr(self, lr: float) -> None:
        self._lr = number(lr, "lr")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(writable(state))


def as_parameter_list(parameters: Iterable[Any]) -> list[Any]:
    listed = list(parameters) if isinstance(parameters, Iterable) else []
    if not listed or not all(isinstance(item, BaseParameter) for item in listed):
        raise ValueError("parameters must be one or more Parameters: give model.parameters()")
    if len(set(map(id, listed))) < len(listed):
        raise ValueError("parameters lists one Parameter twice: give each once")
    return listed


def check_options(sgd: Any) -> None:
    if sgd.nesterov and not sgd.momentum:
        raise ValueError("nesterov=True needs a momentum above 0, such as 0.9")
    sgd.momentum = number(sgd.momentum, "momentum", most=1)
    sgd.weight_decay = number(sgd.weight_decay, "weight_decay")
