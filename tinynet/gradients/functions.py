"""What the checker checks: a function of named arrays, with a backward that claims its gradients.

The outputs, flattened and joined, are weighted by a random upstream gradient and summed. That makes
one number, whose gradient should be backward(upstream).
"""

import math
import re
import traceback
from pathlib import Path
from typing import Any

import numpy as np

from tinynet.gradients.arrays import (
    EPSILON,
    EPSILON_32,
    Arrays,
    is_float32,
    largest,
    norm,
    random_direction,
)
from tinynet.gradients.slopes import Ladder
from tinynet.gradients.state import State, is_library_file
from tinynet.inputs.arrays import FLOAT64, Array

GIVEN, NEARBY, RANDOM, FAR = "the given point", "a nearby point", "a random point", "a far point"


class ContractError(Exception):
    """The code broke a rule that holds whatever the mathematics: (wrt, cause, advice)."""


class ConventionError(TypeError):
    """The code takes or returns something that the checker cannot make sense of."""


class Function:
    """`pairs.py` and `layers.py` subclass this, to say how their kind of code is called."""

    takes_upstream = True  # a loss's backward may not, and then the upstream gradient is 1
    any_rows = False  # the first array may have any number of rows
    thorough = True  # measure entries one by one, where there are few
    leeway = 1e-5  # the relative error allowed at the points that the checker chooses

    def __init__(self, name: str, given: Arrays, roaming: list[str], things: list[Any]) -> None:
        self.name, self.given = name, given
        self.roaming = roaming  # the arrays that may be moved far from their given values
        self.things = things  # whatever holds the code's state
        self.notes: dict[str, None] = {}  # in order, and each once

    def load(self, values: Arrays) -> Arrays:
        """The arrays that the code will read, set to these values."""
        return {name: value.copy() for name, value in values.items()}

    def forward(self, arrays: Arrays) -> tuple[list[Array], Any]:
        """The outputs and the cache."""
        raise NotImplementedError

    def backward(self, upstreams: list[Array], cache: Any) -> dict[str, Any]:
        """Each array's gradient, or None."""
        raise NotImplementedError

    def on_write(self, wrt: str, what: str) -> None:
        """Called when a pass has changed something that it was given."""
        self.notes[f"{what} (mutates). The check undid that after each pass."] = None

    def check_contract(self, point: "Point") -> None:
        """Raise ContractError if the code breaks a rule of its own kind."""

    def centre(self, shape: tuple[int, ...]) -> Array:
        """The middle of the region in which to draw the first roaming array."""
        return np.zeros(shape)


class Point:
    """A function at one set of values. Every pass starts from the state in which it was made."""

    def __init__(
        self, function: Function, values: Arrays, name: str, rng: "np.random.Generator"
    ) -> None:
        self.function, self.values, self.name = function, values, name
        self._state = State(function.things)
        arrays = function.load(values)
        outputs, _ = function.forward(arrays)
        self._state.forget_unused_generators()
        self.shapes = [output.shape for output in outputs]
        self.output = _joined(outputs)
        coarse = any(array.dtype == np.float32 for array in [*outputs, *arrays.values()])
        self.epsilon = EPSILON_32 if coarse or is_float32(self.output) else EPSILON
        self.upstream = np.ones(self.output.shape)
        if function.takes_upstream:
            self.upstream = random_direction(self.output.shape, rng)
        self.gradients: Arrays = {}
        self.noise: dict[str, float] = {}  # the rounding error of each gradient
        self.unset: set[str] = set()  # arrays for which backward gave no gradient
        self.far_array = ""  # the one that a far point has moved far

    @property
    def is_cost(self) -> bool:
        return self.output.size == 1

    @property
    def largest_gradient(self) -> float:
        return max(map(largest, self.gradients.values()))

    def rewind(self, wholly: bool = True) -> None:
        """Go back to the first state; or if not wholly, just to the same random draws."""
        if wholly:
            self._state.restore()
        else:
            self._state.restore_generators()

    def forward(self, changed: Arrays | None = None, rewind: bool = True) -> Array:
        """The output with some arrays changed; NaN where the code refuses them."""
        self.rewind(wholly=rewind)
        try:
            arrays = self.function.load(self.values | (changed or {}))
            return _joined(self.function.forward(arrays)[0]).reshape(self.output.shape)
        except Exception:
            return np.full(self.output.shape, math.nan)

    def backward(
        self, upstream: Array, rewind: bool = True, between: Arrays | None = None
    ) -> Arrays:
        """Every gradient, from a forward and a backward pass. Raises ContractError.

        `between` has values to write into the arrays after forward, to see what backward reads.
        """
        function, first = self.function, next(iter(self.values))
        pieces = np.split(upstream, np.cumsum([math.prod(shape) for shape in self.shapes])[:-1])
        upstreams = [piece.reshape(shape).copy() for piece, shape in zip(pieces, self.shapes)]
        self.rewind(wholly=rewind)
        arrays = function.load(self.values)
        method = "forward"
        try:
            before = {name: array.copy() for name, array in arrays.items()}
            _, cache = function.forward(arrays)
            self._notice_writes(method, arrays, before)
            for name, value in (between or {}).items():
                arrays[name][...] = value
            method = "backward"
            before = {name: array.copy() for name, array in arrays.items()}
            results = function.backward(upstreams, cache)
        except (ContractError, ConventionError):
            raise
        except (Exception, SystemExit) as error:
            raise ContractError(first, *describe_error(method, error)) from error
        self._notice_writes(method, arrays, before)
        if not np.array_equal(_joined(upstreams), upstream, equal_nan=True):
            function.on_write(first, "backward changes the upstream gradient in place")
        return {name: self._as_gradient(name, results[name]) for name in self.values}

    def ladder(self, wrt: str, span: slice, direction: Array) -> Ladder:
        """Slopes along `direction`, which moves the entries in `span` of the flattened array."""
        moved = self.values[wrt].copy()
        start, entries = self.values[wrt].ravel()[span], moved.reshape(-1)[span]

        def change(step: float) -> float:
            np.add(start, step * direction, out=entries)
            # Subtracting first lets the outputs that did not move cancel exactly.
            return float(self.upstream @ (self.forward({wrt: moved}) - self.output))

        # Both the outputs and the nudged entries are rounded.
        slopes = np.nan_to_num(self.gradients[wrt].ravel()[span], posinf=0, neginf=0)
        rounding = self.epsilon * (norm(self.upstream * self.output) + norm(slopes * start))
        return Ladder(change, float(np.abs(start).max()), rounding + 1e-300)

    def _notice_writes(self, method: str, arrays: Arrays, before: Arrays) -> None:
        for name, array in arrays.items():
            if not np.array_equal(array, before[name]):
                self.function.on_write(name, f"{method} changes {name} in place")

    def _as_gradient(self, wrt: str, result: Any) -> Array:
        shape = self.values[wrt].shape
        if result is None:
            self.unset.add(wrt)  # a fault only if the true gradient is not zero
            return np.zeros(shape)
        gradient = np.array(result, FLOAT64, order="C")
        if gradient.shape != shape and not gradient.size == math.prod(shape) == 1:
            raise ContractError(wrt, *self._describe_shape(wrt, gradient.shape))
        return gradient.reshape(shape)

    def _describe_shape(self, wrt: str, found: tuple[int, ...]) -> tuple[str, str]:
        shape, output = self.values[wrt].shape, self.shapes[0]
        fact = f"backward gives shape {found} for {wrt}, which has shape {shape}."
        if not found:
            return "axis", f"{fact} Look for a sum over everything, which needs an axis=."
        length, wanted = math.prod(found), math.prod(shape)
        if (
            length != wanted
            and length in output
            and wanted in output
            and length < math.prod(output)
        ):
            return "axis", f"{fact} Look for a sum over the wrong axis."
        return "shape", f"{fact} Look for a missing sum, a keepdims= or a transpose."


def describe_error(method: str, error: BaseException) -> tuple[str, str]:
    """The cause and advice for an exception, with the user's line that raised it."""
    advice = f"{method} raised {type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    if own := [frame for frame in frames if not is_library_file(frame.filename)]:
        advice += f" (at {Path(own[-1].filename).name}, line {own[-1].lineno}: {own[-1].line})"
    if isinstance(error, NotImplementedError):
        return "missing", advice
    if isinstance(error, ValueError) and re.search("shape|broadcast|dimension", str(error)):
        return "shape", advice
    return "raises", advice


def _joined(arrays: list[Array]) -> Array:
    return np.concatenate([array.ravel() for array in arrays], dtype=FLOAT64)
