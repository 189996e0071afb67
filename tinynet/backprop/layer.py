"""A layer is a function y = f(x) that can also run the chain rule backwards.

Training asks how the loss L changes with each number in the network. For one number x that
affects L only through y, the chain rule answers:

    dL/dx = dL/dy · dy/dx

A layer knows its own dy/dx and nothing of the rest. So it is handed dL/dy by the layer after it,
and hands dL/dx to the layer before it. That relay is backpropagation.

In every file, a row of an array is one example, and a gradient has the shape of the array that
it is taken with respect to.
"""

from typing import Any

from tinynet.support.arrays import Array, Data
from tinynet.support.doors import Guarded


class Layer(Guarded):
    """Subclass this and write `forward` and `backward`.

    Keep each array to be learned in an attribute, as a `Parameter`: it has a `.value` and a
    `.grad`, and `parameters()` finds it.
    """

    def forward(self, x: Array) -> tuple[Array, Any]:
        """Return (y, cache), where the cache is whatever `backward` will need."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(x) method")

    def backward(self, grad: Array, cache: Any, /) -> Array:
        """Given grad = dL/dy, overwrite each parameter's `.grad` and return dL/dx."""
        raise NotImplementedError(f"{type(self).__name__} needs a backward(grad, cache) method")

    def predict(self, x: Data) -> Array:
        """Return y alone, for use after training."""
        return self.forward(x)[0]

    def __call__(self, x: Data) -> Array:
        return self.predict(x)
