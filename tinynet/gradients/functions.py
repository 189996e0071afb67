"""What the checker checks: a function of named arrays, and a backward that gives its gradients.

The outputs, flattened and joined, are weighted by a random upstream gradient and summed. That makes
one number, whose gradient should be backward(upstream): the vector-Jacobian product.
"""

import math
from typing import Any

import numpy as np

from tinynet.gradients.arrays import EPSILON, EPSILON_32, Arrays, is_float32, random_direction
from tinynet.gradients.reports import Failure
from tinynet.gradients.state import State
from tinynet.inputs.arrays import FLOAT64, Array

GIVEN, NEARBY, RANDOM, FAR = "the given point", "a nearby point", "a random point", "a far point"


class ConventionError(TypeError):
    """The code takes or returns something that the checker cannot make sense of."""


class Function:
    """`pairs.py` and `layers.py` subclass this, to say how their kind of code is called."""

    tolerance: float  # the error allowed in an entry, as a share of the gradient's largest entry
    in_model = False  # if True, it must take any number of rows and leave its inputs unchanged
    takes_upstream = True  # False for a loss whose backward takes none; it is then taken to be 1
    by_entry = True  # measure the entries one by one, where there are few
    backward_code: object = None  # searched for the faulty line even if it is tinynet's own
    learning_rate = 1.0  # of a backward that updates arrays in place of returning their gradients

    def __init__(self, name: str, given: Arrays, inputs: list[str], state: list[Any]) -> None:
        self.name, self.given = name, given
        self.inputs = inputs  # the arrays that may be moved far from their given values
        self.state = state  # everything that a pass might change
        self.updated: set[str] = set()  # arrays whose gradient is read from backward's update
        self.writes: dict[str, str] = {}  # by array, what a pass was seen to change in place
        self.faults: dict[str, Failure] = {}  # by array, faults such as a wrong shape

    def load(self, values: Arrays) -> Arrays:
        """The arrays that the code will read, set to these values."""
        return {name: value.copy() for name, value in values.items()}

    def forward(self, arrays: Arrays) -> tuple[list[Array], Any]:
        """The outputs and the cache."""
        raise NotImplementedError

    def backward(self, upstreams: list[Array], cache: Any) -> dict[str, Any]:
        """Each array's gradient, or None."""
        raise NotImplementedError

    def check_overwrites(self, point: "Point") -> None:
        """Add a fault if backward must overwrite the old gradients, and does not."""

    def centre(self, shape: tuple[int, ...]) -> Array:
        """The middle of the region in which to draw the first input."""
        return np.zeros(shape)

    def add_fault(self, wrt: str, cause: str, advice: str) -> None:
        self.faults.setdefault(wrt, Failure(self.name, wrt, cause, advice))


class Point:
    """A function at one set of values. Every pass starts from the state in which it was made."""

    def __init__(
        self, function: Function, values: Arrays, name: str, rng: "np.random.Generator"
    ) -> None:
        self.function, self.values, self.name = function, values, name
        self.state = State(function.state)
        arrays = function.load(values)
        outputs, _ = function.forward(arrays)
        self.state.forget_unused_generators()
        self.shapes = [output.shape for output in outputs]
        self.output = joined(outputs)
        self.is_cost = self.output.size == 1
        coarse = any(array.dtype == np.float32 for array in [*outputs, *arrays.values()])
        self.epsilon = EPSILON_32 if coarse or is_float32(self.output) else EPSILON
        self.upstream = np.ones(self.output.shape)
        if function.takes_upstream:
            self.upstream = random_direction(self.output.shape, rng)
        self.gradients: Arrays = {}
        self.noise: dict[str, float] = {}  # the rounding error of each gradient
        self.unset: set[str] = set()  # arrays for which backward gave no gradient
        self.far_array = ""  # at a far point, the name of the array that was given large values

    def forward(self, changed: Arrays | None = None, rewind: bool = True) -> Array:
        """The output with some arrays changed; NaN where the code refuses them."""
        arrays = self.start(self.values | (changed or {}), rewind)
        try:
            return joined(self.function.forward(arrays)[0]).reshape(self.output.shape)
        except Exception:
            return np.full(self.output.shape, math.nan)

    def backward(self, upstream: Array, rewind: bool = True) -> Arrays:
        """Every gradient, from a forward and a backward pass."""
        arrays, upstreams = self.start(self.values, rewind), self.split(upstream)
        before = {name: array.copy() for name, array in arrays.items()}
        _, cache = self.function.forward(arrays)
        self._note_writes("forward", arrays, before)
        results = self.function.backward(upstreams, cache)
        self._note_writes("backward", arrays, before)
        if not np.array_equal(joined(upstreams), upstream, equal_nan=True):
            what = "backward changes the upstream gradient in place"
            self.function.writes.setdefault(next(iter(arrays)), what)
        return {name: self._as_gradient(name, results[name]) for name in self.values}

    def start(self, values: Arrays, rewind: bool = True) -> Arrays:
        """Get ready for a pass. Even without rewinding, it makes the same random draws."""
        if rewind:
            self.state.restore()
        else:
            self.state.restore_generators()
        return self.function.load(values)

    def split(self, upstream: Array) -> list[Array]:
        """A flat upstream gradient, as one new array for each output."""
        pieces = np.split(upstream, np.cumsum([math.prod(shape) for shape in self.shapes])[:-1])
        return [piece.reshape(shape).copy() for piece, shape in zip(pieces, self.shapes)]

    def _note_writes(self, method: str, arrays: Arrays, before: Arrays) -> None:
        for name, array in arrays.items():
            if not np.array_equal(array, before[name]):
                self.function.writes.setdefault(name, f"{method} changes {name} in place")

    def _as_gradient(self, wrt: str, result: Any) -> Array:
        shape = self.values[wrt].shape
        if result is None:
            self.unset.add(wrt)  # a fault only if the true gradient is not zero
            return np.zeros(shape)
        gradient = np.array(result, FLOAT64, order="C")
        if gradient.shape == shape or gradient.size == math.prod(shape) == 1:
            return gradient.reshape(shape)
        fact = f"backward gives shape {gradient.shape} for {wrt}, which has shape {shape}."
        if gradient.ndim:
            advice = f"{fact} Look at each sum's axis= and keepdims=, and for a transpose."
            self.function.add_fault(wrt, "shape", advice)
        else:
            self.function.add_fault(wrt, "axis", f"{fact} Look for a sum that needs an axis=.")
        return np.full(shape, math.nan)


def joined(arrays: list[Array]) -> Array:
    return np.concatenate([array.ravel() for array in arrays], dtype=FLOAT64)
