"""A model is float32 or float64 throughout."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tinynet.data import float_dtype
from tinynet.structure.inputs import InputSpec
from tinynet.structure.parameters import find_parameters
from tinynet.structure.positions import label
from tinynet.structure.walking import attributes, join, layers_in


def convert(model: Any, dtype: DTypeLike) -> None:
    """Convert the model's parameters and float arrays. One that has this dtype stays as it is."""
    dtype = float_dtype(dtype)
    for parameter in find_parameters(model).values():
        parameter._value = parameter.value.astype(dtype, copy=False)
        parameter._grad = parameter.grad.astype(dtype, copy=False)
    vars(model)["_dtype"] = dtype  # matters only where there are no parameters
    for _, layer in layers_in(model):
        if layer._spec is not None:
            layer._spec = InputSpec(layer)
        for name, held in attributes(layer).items():
            is_float = isinstance(held, np.ndarray) and held.dtype.kind == "f"
            if is_float and not layer.built_in.keeps_float64:
                object.__setattr__(layer, name, held.astype(dtype, copy=False))


def check_dtypes(model: Any) -> None:
    """Refuse a model that mixes float32 and float64, or whose parameters cannot all be trained."""
    named = find_parameters(model)
    dtypes = [parameter.value.dtype for parameter in named.values()]
    for name, dtype in zip(named, dtypes):
        if dtype != dtypes[0]:
            path, owner = [(p, o) for p, o in layers_in(model) if name.startswith(join(p, ""))][-1]
            raise ValueError(
                f"{label(owner, path)} is {dtype}, but the parameters before it are {dtypes[0]}: "
                f"give every layer the same dtype=, or call .astype(np.{dtypes[0]}) on this one"
            )
