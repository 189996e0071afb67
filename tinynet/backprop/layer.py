"""A layer is a function y = f(x) that can also run the chain rule backwards.

A network is a chain of layers that turns an input into a prediction. Training adjusts the numbers
inside the layers until the predictions match known answers. The loss L says how wrong they still
are, so training needs the slope of L with respect to each number. For a number x that affects L
only through y, the chain rule gives it:

    dL/dx = dL/dy · dy/dx

A layer knows its own dy/dx and nothing of the rest. So it is handed dL/dy by the layer after it,
and hands dL/dx to the layer before it. Passing the gradient back like this is backpropagation.

In every file:
- x is a layer's input and y its output. Each row is one example, and a batch is an array of rows.
- A gradient has the shape of the array that it belongs to: dL/dx has the shape of x.
- You can read past whatever is imported from tinynet.inputs and tinynet.model. `Array` and `Data`
  are type hints, the functions check arguments, and the base classes do chores such as printing.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tinynet.inputs.arrays import Array, Data, float_copy
from tinynet.model.layer import BaseLayer
from tinynet.model.parameter import BaseParameter


class Layer(BaseLayer):
    """Subclass this and write `forward` and `backward`.

    Keep each array to be learned in an attribute, as a `Parameter`. Then `layer.parameters()`
    lists them, and `layer.predict(x)` gives y alone.
    """

    def forward(self, x: Data, /) -> tuple[Array, Any]:
        """Return (y, cache). The cache is whatever `backward` will need, such as x or y."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(x) method")

    def backward(self, grad: Array, cache: Any, /) -> Array:
        """Given grad = dL/dy, overwrite each parameter's `.grad` and return dL/dx."""
        raise NotImplementedError(f"{type(self).__name__} needs a backward(grad, cache) method")


class Parameter(BaseParameter):
    """An array to be learned, beside its gradient."""

    def __init__(self, value: Data) -> None:
        self.value = float_copy(value)
        self.grad = np.zeros_like(self.value)  # dL/dvalue, from the last backward pass
