"""Make any built-in layer from its declaration and the names in its constructor."""

import inspect
from functools import cache
from typing import Any

from tinynet.inputs.arrays import Array, DType


@cache
def _signature(cls: Any) -> inspect.Signature:
    return inspect.signature(cls)


def make_layer(
    cls: Any, settings: dict[str, Any], arrays: dict[str, Array], dtype: DType, rng: Any
) -> Any:
    """A layer of the right size for these arrays, which the caller then copies in.

    The constructor checks the settings, so this is also how they are found to be valid.
    """
    offered = {"init": "zeros", "dtype": dtype, "rng": rng, **settings}
    sized_by = cls._declared.sized_by
    sizes = list(arrays[sized_by].shape) if sized_by in arrays else []
    arguments = {}
    for name, parameter in _signature(cls).parameters.items():
        if name in offered:
            arguments[name] = offered[name]
        elif parameter.default is True:  # as bias=True, it asks for the array of that name
            arguments[name] = name in arrays
        elif parameter.default is parameter.empty:  # an array, as `mean`, or a size, as `inputs`
            if name not in arrays and not sizes:
                raise ValueError(f"its array {sized_by} is missing, or has too few dimensions")
            arguments[name] = arrays[name] if name in arrays else sizes.pop(0)
    return cls(**arguments)
