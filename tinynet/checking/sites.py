"""One layer at one point: run it forward with entries nudged, and watch what its backward does."""

import math
import re
import traceback
from pathlib import Path
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.checking.borrowing import store
from tinynet.checking.parts import LossLayer
from tinynet.checking.slopes import Ladder
from tinynet.checks.parameters import AssignmentError
from tinynet.data import FLOAT64, Array
from tinynet.structure import Snapshot

EPSILON = float(np.finfo(FLOAT64).eps)
Arrays = dict[str, Array]  # "input", and each parameter by name


class Breach(Exception):
    """A backward pass broke the rules that hold whatever the mathematics: (wrt, cause, advice)."""


class Site:
    """The checked function is Σ upstream · output, whose gradient is backward(upstream)."""

    def __init__(
        self, layer: Layer, state: Snapshot, values: Arrays, name: str, rng: "np.random.Generator"
    ) -> None:
        self.layer, self.values, self.name = layer, values, name
        self._state, self._parameters = state, layer.named_parameters()
        self._live = {key: np.array(value, order="C") for key, value in values.items()}
        self._grads = {key: np.zeros_like(self._live[key]) for key in self._parameters}
        self.output = self.forward()
        self.upstream = random_direction(self.output.shape, rng)
        if isinstance(layer, LossLayer):
            self.upstream[...] = 1  # so that a report shows the loss's own gradient
        self.gradients: Arrays = {}
        self.never_set: set[str] = set()

    def forward(self) -> Array:
        return np.array(self._forward(self._live["input"].copy())[0], FLOAT64)

    def ladder(
        self, wrt: str, span: slice, direction: Array, upstream: Array | None = None
    ) -> Ladder:
        """Slopes along `direction`, which moves the entries in `span` of the flattened array."""
        weights = self.upstream if upstream is None else upstream
        start, live = self.values[wrt].ravel()[span], self._live[wrt].ravel()[span]

        def change(step: float) -> float:
            np.add(start, step * direction, out=live)
            try:
                # Subtracting first lets the outputs that did not move cancel exactly.
                return float(np.vdot(weights, self.forward() - self.output))
            except Exception:  # a layer may refuse what lies outside its domain
                return math.nan
            finally:
                live[...] = start

        # Both the outputs and the nudged entries are rounded.
        slopes = np.nan_to_num(self.gradients[wrt].ravel()[span], posinf=0, neginf=0)
        rounding = EPSILON * (norm(weights * self.output) + norm(slopes * start)) + 1e-300
        return Ladder(change, float(np.abs(start).max()), rounding)

    def refuse_changes_by_forward(self) -> None:
        x = self.values["input"].copy()
        self._refuse_changes("forward", x, self._forward(x)[1])

    def take_gradients(self) -> None:
        """Fill in `gradients`, or raise Breach."""
        first = self.gradients = self.backward(self.upstream)
        second, third = (self.backward(self.upstream, old_grads=None) for _ in range(2))
        marker = 1234.5
        marked = self.backward(self.upstream, old_grads=marker)
        for wrt, gradient in first.items():
            # The later passes draw other random numbers, so mere rounding could double by chance.
            piles_up = largest(gradient) > 1e-12 and all(
                same(later[wrt], times * gradient) for times, later in ((2, second), (3, third))
            )
            untouched = marked[wrt] == marker
            if untouched.all():
                self.never_set.add(wrt)  # a fault only if the true gradient is not zero
            elif untouched.any() and not gradient[untouched].any():
                advice = "backward sets only some entries, and old values stay in the rest."
                raise Breach(wrt, "missing", advice)
            elif piles_up or not same(marked[wrt], gradient):
                advice = "A second backward adds to the first. Assign with =, not +=."
                raise Breach(wrt, "accumulates", advice)

    def backward(self, upstream: Array, old_grads: float | None = 0.0) -> Arrays:
        """Every gradient, with `.grad` first filled with `old_grads` unless that is None."""
        x, grad = self.values["input"].copy(), upstream.copy()
        if old_grads is None:
            _, cache = self.layer.forward(x)  # the layer's other state stays too
        else:
            _, cache = self._forward(x)
            for parameter in self._parameters.values():
                parameter.grad = np.full(parameter.value.shape, old_grads)
        try:
            result: Any = self.layer.backward(grad, cache)
        except Exception as error:
            raise self._breach(error) from error
        self._refuse_changes("backward", x, cache)
        if not np.array_equal(grad, upstream, equal_nan=True):
            raise Breach("input", "mutates", "backward changes `grad`" + _IN_PLACE)
        if result is None:
            raise Breach("input", "missing", "backward returns None. It must return dL/dx.")
        if isinstance(result, tuple) or np.shape(result) != x.shape:
            found = "a tuple" if isinstance(result, tuple) else f"shape {np.shape(result)}"
            raise Breach("input", "shape", f"backward returns {found} for an input of {x.shape}.")
        grads = {name: parameter.grad.copy() for name, parameter in self._parameters.items()}
        return {"input": np.array(result, FLOAT64, order="C"), **grads}

    def _forward(self, x: Array) -> tuple[Array, Any]:
        self._state.restore()  # so that every pass draws the same random numbers
        for name, parameter in self._parameters.items():
            store(parameter, self._live[name], self._grads[name])
        return self.layer.forward(x)

    def _refuse_changes(self, method: str, x: Array, cache: Any) -> None:
        now = {"input": x} | {name: p.value for name, p in self._parameters.items()}
        for wrt, value in now.items():
            if not np.array_equal(value, self.values[wrt]):
                advice = f"{method} changes its input{_IN_PLACE}"
                if wrt != "input":
                    advice = f"{method} changes {wrt}.value, which is the optimizer's job."
                raise Breach(wrt, "mutates", advice)
        layer = self.layer
        if isinstance(layer, LossLayer) and not np.array_equal(cache[1], layer.target(len(x))):
            raise Breach("input", "mutates", f"{method} changes the target{_IN_PLACE}")

    def _breach(self, error: Exception) -> Breach:
        if isinstance(error, AssignmentError):
            wrt = next((n for n, p in self._parameters.items() if p is error.parameter), "input")
            if error.assigned is None:
                return Breach(wrt, "missing", f"backward sets {wrt}.grad to None.")
            advice = f"In backward, {error}. Look for a missing sum over the rows, or a transpose."
            return Breach(wrt, "shape", advice)
        cause = "missing" if isinstance(error, NotImplementedError) else "unknown"
        if isinstance(error, ValueError) and re.search("shape|broadcast|dimension", str(error)):
            cause = "shape"
        shape = self.values["input"].shape
        advice = f"On an input of shape {shape}, backward raised {type(error).__name__}: {error}"
        package = str(Path(__file__).parent.parent)
        frames = traceback.extract_tb(error.__traceback__)
        for frame in [frame for frame in frames if not frame.filename.startswith(package)][:1]:
            advice += f" (at {Path(frame.filename).name}, line {frame.lineno}: {frame.line})"
        if "Parameter" in str(error):
            advice += ". A parameter's array is its .value."
        return Breach("input", cause, advice)


_IN_PLACE = ", which others still need. Make a new array: a *= b and a[mask] = 0 do not."


def random_direction(shape: tuple[int, ...], rng: "np.random.Generator") -> Array:
    """Entries of either sign and of size 0.5 to 1: no entry is muted, and no two errors cancel."""
    draws = rng.uniform(-0.5, 0.5, shape)
    return np.asarray(draws + np.copysign(0.5, draws))


def largest(array: Array) -> float:
    """The largest finite magnitude."""
    return float(np.abs(array).max(initial=0.0, where=np.isfinite(array)))


def norm(array: Array) -> float:
    """The Euclidean norm, without overflow."""
    scale = largest(array)
    return scale and scale * float(np.linalg.norm(array / scale))


def same(a: Array, b: Array) -> bool:
    """Equal but for rounding?"""
    return a.shape == b.shape and np.allclose(a, b, 0, 1e-11 * largest(b), equal_nan=True)
