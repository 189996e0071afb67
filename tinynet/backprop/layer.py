"""A layer is a function y = f(x) that can also run the chain rule backwards.

Training asks how the loss L changes with each number in the network. For one number x that
affects L only through y, the chain rule answers:

    dL/dx = dL/dy · dy/dx

A layer knows its own dy/dx and nothing of the rest. So it is handed dL/dy by the layer after it,
and hands dL/dx to the layer before it. That relay is backpropagation.

In every file, x is a layer's input and y its output. A row of an array is one example, and a
gradient has the shape of the array that it is taken with respect to.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

from numpy.typing import DTypeLike

from tinynet.backprop.parameter import Parameter
from tinynet.checks import pair_predict, predict_by_forward
from tinynet.data import Array, Data, DType
from tinynet.structure import (
    BuiltIn,
    ColumnNames,
    InputSpec,
    convert,
    find_parameters,
    first_layers,
    last_layers,
)


class Layer:
    """Subclass this and write `forward` and `backward`.

    Keep each array to be learned in an attribute, as a `Parameter`.
    """

    def forward(self, x: Data, /) -> tuple[Array, Any]:
        """Return (y, cache), where the cache is whatever `backward` will need."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(x) method")

    def backward(self, grad: Array, cache: Any, /) -> Array:
        """Given grad = dL/dy, overwrite each parameter's `.grad` and return dL/dx."""
        raise NotImplementedError(f"{type(self).__name__} needs a backward(grad, cache) method")

    def predict(self, x: Data) -> Array:
        """Return y alone, for use after training: forward(x)[0], a block of rows at a time."""
        return predict_by_forward(self, x)

    def __call__(self, x: Data) -> Array:
        """The same as predict."""
        return self.predict(x)

    def parameters(self) -> list[Parameter]:
        """Every parameter in this layer and those inside it."""
        return list(self.named_parameters().values())

    # The rest is bookkeeping, with no part in backprop.

    def named_parameters(self) -> dict[str, Parameter]:
        """Every parameter, under a name like "0.weight"."""
        return find_parameters(self)

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert this layer to float32 or float64, in place, and return it."""
        convert(self, dtype)
        return self

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Your own notes, such as labels and units, which `save` keeps with the model."""
        return {}

    input_names = ColumnNames(first_layers)  # the columns of x and of the target in `fit`,
    output_names = ColumnNames(last_layers)  # if they had names
    built_in = BuiltIn(base=True)
    _tinynet_kind = "layer"  # how tinynet.structure knows one
    _dtype: DType | None = None  # from astype, for a layer with no parameter to tell it by
    _spec: InputSpec | None = None  # what a container knows of its input

    def __init_subclass__(cls, **keywords: Any) -> None:
        """See to it that an inherited predict never hides a newer forward."""
        super().__init_subclass__(**keywords)
        pair_predict(cls, Layer)

    def __setattr__(self, name: str, new: Any) -> None:
        """Refuse `layer.weight = numbers`, where `layer.weight.value` was meant."""
        if isinstance(vars(self).get(name), Parameter) and not isinstance(new, Parameter | None):
            raise TypeError(f"{name} is a Parameter: to set its numbers, assign to .{name}.value")
        super().__setattr__(name, new)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
