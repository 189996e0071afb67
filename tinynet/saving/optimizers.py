"""Keep a built-in optimizer's settings and state, so that a run can go on where it stopped."""

import math
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from tinynet.backprop.optimizers import Optimizer
from tinynet.model.built_ins import built_in
from tinynet.model.tree import join
from tinynet.saving.decoding import Decoder, check_statistic
from tinynet.saving.encoding import Encoder

PREFIX = "__optimizer__"  # of its arrays' names


def describe_optimizer(optimizer: Optimizer, encoder: Encoder) -> dict[str, Any]:
    names = optimizer._declared.settings + optimizer._declared.state
    held = {name: getattr(optimizer, name) for name in names}
    return {
        "class": type(optimizer).__name__,
        "parameters": _positions(optimizer, encoder.positions),
        "attributes": encoder.encode_attributes(held, PREFIX),
    }


def plan_optimizer(record: Any, optimizer: Optimizer, decoder: Decoder) -> None:
    """Check the record against `optimizer`, and queue the writes in the decoder's `changes`."""
    if record is None:
        raise ValueError("it has no optimizer: leave out optimizer=, or give one to save as well")
    cls: Any = type(optimizer)
    own = _positions(optimizer, {id(item): at for at, item in decoder.by_position.items()})
    if record["class"] != cls.__name__:
        raise ValueError(f"its optimizer is {record['class']!s:.60}, not {cls.__name__}")
    if record["parameters"] != own:
        raise ValueError(
            f"its optimizer trains {record['parameters']!a:.200}, but this one {own!a:.200}: "
            "give it the same parameters, in that order"
        )

    def saved(name: str) -> Any:
        return decoder.decode(record["attributes"][name], None, join(PREFIX, name))

    try:  # the constructor checks the settings, and shows what state goes with them
        new = cls(optimizer.parameters, **{name: saved(name) for name in cls._declared.settings})
    except (TypeError, ValueError) as error:
        raise ValueError(f"its {cls.__name__} is not valid: {error}") from None
    values = {name: getattr(new, name) for name in cls._declared.settings}
    for name in cls._declared.state:
        values[name] = saved(name)
        _check_state(values[name], getattr(new, name), join(PREFIX, name))
    decoder.changes += [partial(setattr, optimizer, name, value) for name, value in values.items()]


def _positions(optimizer: Optimizer, positions: dict[int, str]) -> list[str]:
    """Where in the model each of the optimizer's parameters is."""
    if built_in(optimizer) is not type(optimizer):
        raise ValueError(
            f"optimizer ({type(optimizer).__name__}) is your own, and only a "
            "built-in one's state is known: leave out optimizer="
        )
    if any(id(parameter) not in positions for parameter in optimizer.parameters):
        raise ValueError(
            "optimizer has parameters that are not this model's: make it from model.parameters()"
        )
    return [positions[id(parameter)] for parameter in optimizer.parameters]


def _check_state(value: Any, fresh: Any, name: str) -> None:
    """Refuse state of another kind or size than a fresh optimizer's."""
    if isinstance(fresh, np.ndarray):
        check_statistic(value, fresh, name)
    elif isinstance(fresh, list):
        if type(value) is not list or len(value) != len(fresh):
            raise ValueError(f"its {name} is not a list of {len(fresh)}")
        for index, (item, like) in enumerate(zip(value, fresh)):
            _check_state(item, like, join(name, index))
    elif isinstance(fresh, int):
        if not isinstance(value, int | np.integer) or value < 0:
            raise ValueError(f"its {name} is {value!a:.60}, not a count")
    elif isinstance(fresh, float) and (not isinstance(value, Real) or math.isnan(value)):
        raise ValueError(f"its {name} is {value!a:.60}, not a number")
