"""Find the faulty line, by nudging each value that a pass makes and watching what else moves.

1. A value that moves the output is a forward value, and the nudges measure its true gradient.
2. Any other value that equals one of those gradients, up to a constant factor, is right.
3. The values that feed only failed gradients are suspects. One mistake spoils all that follows it,
   so the likeliest is the first one that is not right and that feeds every failed gradient. If all
   such values are right, a step is missing after the last of them.
"""

import math
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from tinynet.gradients.arrays import root_mean_square, same
from tinynet.gradients.functions import Point
from tinynet.gradients.recording import Recording, Value
from tinynet.gradients.reports import Finding, Line
from tinynet.inputs.arrays import Array

WRONG, RIGHT, INGREDIENT = range(3)  # the kinds of suspect, likeliest first


def add_lines(finding: Finding, point: Point) -> None:
    """Give the finding at most four lines, unless time runs out or the code cannot be traced."""
    with suppress(Exception):
        finding.lines, finding.last_right = Search(finding, point).result()


class Search:
    """The constructor does steps 1 and 2 above, and `result` does step 3."""

    def __init__(self, finding: Finding, point: Point) -> None:
        self.point, self.recording = point, Recording(point)
        self.failed = {failure.wrt for failure in finding.failures}
        self.failed_factors = [failure.factor for failure in finding.failures if failure.factor]
        self.tolerance = max(1e-4, 100 * math.sqrt(point.epsilon))
        self.nudges: dict[Value, Array] = {}
        self.feeds: dict[Value, dict[Any, Array]] = {}  # how far later values and gradients moved
        self.forward: dict[Value, list[Array]] = {}  # slopes: its own, then its activation input's
        for value in self.recording.values:
            self._nudge(value)
        self.backward = [
            value
            for value in self.feeds
            if value not in self.forward and (value.source in self.forward or not value.is_stored)
        ]
        self.factors: dict[Value, float] = {}  # of each value that is a multiple of a gradient
        self.rescaled: set[Value] = set()  # those that bring in a factor of their own
        for value in self.backward:
            self._match(value)
        spoiled = self.rescaled.union(*(self.feeds[value] for value in self.rescaled))
        self.right = [value for value in self.factors if value not in spoiled]

    def result(self) -> tuple[list[Line], str]:
        """The lines, likeliest first, and a description of the last right value before them."""
        suspects = self._suspects()
        if not suspects:
            return [], ""
        lines, first = [line for line, _ in suspects], suspects[0][1][0]
        before = [value for value in self.right if first in self.feeds[value] and value.line]
        if before and before[-1].line in lines:  # a step may be missing from the last right line
            lines.insert(0 if self._lacks_activation(before[-1], first) else 3, before[-1].line)
        likeliest = [value for _, values in suspects[:4] for value in values[:3]]
        # A right helper that is given the wrong array: the line that calls it goes first.
        lines[:0] = [value.caller for value in likeliest if self._has_wrong_argument(value)][-1:]
        before = [value for value in before if value.line not in lines[:1]]
        words = before[-1].describe() if before else ""
        if before and not self._is_among(self.factors[before[-1]], 1):
            words += " (up to a constant factor)"
        return [line for line in dict.fromkeys(lines) if line][:4], words

    def _nudge(self, value: Value) -> None:
        """Find what this value feeds; and if that includes the output, measure its gradient."""
        recording, x = self.recording, value.array
        step = 10 * math.sqrt(self.point.epsilon) * (root_mean_square(x) or 1)
        nudges = step * _directions(x.size).reshape(-1, *x.shape)
        output, later = recording.rerun(value, x + nudges[0])
        self.nudges[value], self.feeds[value] = nudges[0], later
        if np.array_equal(output, recording.output):
            return
        self.forward[value] = []
        for slope in (1, *_activation_slope(x)):
            outputs = [recording.rerun(value, x + slope * n, backward=False)[0] for n in nudges]
            self.forward[value].append((outputs - recording.output) @ self.point.upstream / step)

    def _factor(self, array: Array, slopes: Array) -> float | None:
        """If `array` is a multiple of the gradient that has these slopes, the factor."""
        claimed = _directions(array.size) @ array.ravel()
        factor = float(claimed @ slopes / (slopes @ slopes))
        error = claimed - factor * slopes
        if not error @ error < self.tolerance**2 * (claimed @ claimed):
            return None
        # One number is a multiple of any other, so it needs a factor that is already in use.
        is_real = array.size > 1 or self._is_among(factor, 1, *self.factors.values())
        return factor if is_real else None

    def _all_factors(self, array: Array) -> list[float]:
        alike = [s for v in self.forward if v.array.size == array.size for s in self.forward[v]]
        return [factor for slopes in alike if (factor := self._factor(array, slopes))]

    def _match(self, value: Value) -> None:
        """Record whether this value is a multiple of a true gradient, and by what factor.

        Right code may leave a factor such as 1/m until later. But a value that brings in a new
        factor is suspect, and goes into `rescaled`.
        """
        if not (factors := self._all_factors(value.array)):
            return
        factor = min(factors, key=lambda factor: abs(math.log(abs(factor))))  # the nearest to 1
        inherited = [f for parent, f in self.factors.items() if value in self.feeds[parent]]
        expected = inherited[-1] if inherited else 1 if self.failed_factors else factor
        self.factors[value] = factor
        explains = any(self._is_among(f, *self.failed_factors) for f in (factor, factor / expected))
        if explains or not self._is_among(factor, 1, expected):
            self.rescaled.add(value)

    def _is_among(self, factor: float, *others: float) -> bool:
        return any(math.isclose(factor, other, rel_tol=10 * self.tolerance) for other in others)

    def _suspects(self) -> list[tuple[Line | None, list[Value]]]:
        """The lines that may be at fault, likeliest first, each with its suspect values."""
        fed = {value: self._gradients_fed(value) for value in self.backward}
        cleared = [*self.forward, *(value for value in fed if fed[value] - self.failed)]
        sources = [*self.forward, *self.factors, *(value for value in fed if not value.line)]
        groups: dict[tuple[int, Line | None], list[Value]] = defaultdict(list)
        for value in self.backward:
            if not value.line or not fed[value] or value in cleared:
                continue
            is_blank = np.ptp(value.array) == 0 or np.isin(value.array, (0, 1)).all()
            if is_blank and not any(value in self.feeds[source] for source in sources):
                continue  # a constant, such as the zeros that start a sum, or one-hot labels
            if value in self.rescaled or self.feeds[value].keys().isdisjoint(self.right):
                # If a helper works when another line calls it, suspect the call.
                works = any(v.line == value.line and v.caller != value.caller for v in cleared)
                groups[self._kind(value), (works and value.caller) or value.line].append(value)

        def rank(key: tuple[int, Line | None]) -> tuple[int, ...]:
            explained = set().union(*(fed[value] for value in groups[key]))
            return -len(explained), key[0], groups[key][0].event * (1 if key[0] == WRONG else -1)

        return [(key[1], groups[key]) for key in sorted(groups, key=rank)]

    def _gradients_fed(self, value: Value) -> set[str]:
        """The names of the gradients that depend on this value.

        A correctly updated weight does not count as feeding its own gradient. It must stay a
        suspect, since the update may have come before the weight was used.
        """
        function, gradients = self.point.function, self.recording.gradients
        return (self.feeds[value].keys() & gradients.keys()) - {
            wrt
            for wrt in function.updated - self.failed
            if same(value.array, self.point.values[wrt] - function.learning_rate * gradients[wrt])
        }

    def _kind(self, value: Value) -> int:
        """Classify a suspect as WRONG, RIGHT or INGREDIENT.

        An ingredient is not a gradient, but is a correct part of one: a copy of a forward value,
        a local derivative, or one right term of a sum.
        """
        if value in self.factors:
            return WRONG if value in self.rescaled else RIGHT
        source = value.source
        if source and (source in self.forward or self._kind(source) == INGREDIENT):
            return INGREDIENT
        known = [array for v in self.forward for array in (v.array, *_activation_slope(v.array))]
        alike = [v for v in self.forward if v.array.shape == value.array.shape]
        for v in alike:  # the derivatives of the next few values that are made from v
            known += [self.feeds[v][w] / self.nudges[v] for w in alike if w in self.feeds[v]][:3]
        is_known = any(same(array, value.array, self.tolerance) for array in known)
        return INGREDIENT if is_known or self._is_term(value) else WRONG

    def _is_term(self, value: Value) -> bool:
        """Is it added to something, and is it the part of a gradient that comes by one path?"""
        if not any(same(move, self.nudges[value], 1e-6) for move in self.feeds[value].values()):
            return False
        for start in (v for v in self.forward if v.array.size == value.array.size):
            claimed = np.vdot(value.array, self.nudges[start])
            for via in self.forward.keys() & self.feeds[start].keys():
                for gradient in (v for v in self.right if v.array.size == via.array.size):
                    ratio = claimed / np.vdot(gradient.array, self.feeds[start][via])
                    factor = self._factor(gradient.array, self.forward[via][0])
                    if factor and self._is_among(ratio, 1, 1 / factor):
                        return True
        return False

    def _lacks_activation(self, right: Value, wrong: Value) -> bool:
        """Does the gradient of an activation's output go straight into a weight's gradient?"""
        shapes = {self.point.values[wrt].shape for wrt in self.failed} - {right.array.shape}
        return wrong.array.shape in shapes and any(
            len(slopes) > 1 and self._factor(right.array, slopes[0])
            for value, slopes in self.forward.items()
            if value.array.size == right.array.size
        )

    def _has_wrong_argument(self, value: Value) -> bool:
        """Would its function lead to a right gradient, if it were given another forward value?"""
        if not value.caller or value in self.factors:
            return False
        unmatched = {v for v in self.backward if v not in self.factors and v.array.size > 1}
        for argument in value.arguments:
            for other in self.forward:
                if other.array.shape == argument.array.shape and other.event < argument.event:
                    output, later = self.recording.rerun(argument, other.array.copy())
                    mended = (self._all_factors(v.array + later[v]) for v in unmatched & set(later))
                    if np.array_equal(output, self.recording.output) and any(mended):
                        return True
        return False


@lru_cache(32)
def _directions(size: int) -> Array:
    """Three random directions, which are the same for all arrays of one size."""
    return np.random.default_rng(size).standard_normal((3, size))


def _activation_slope(y: Array) -> list[Array]:
    """If y could come from a ReLU, a sigmoid or a tanh, the derivative of that activation.

    In `h = np.tanh(x @ W)` the input of tanh has no name and cannot be nudged. But to nudge it by
    d would be to nudge h by d * (1 - h**2), so its gradient can still be measured.
    """
    if y.min() == 0:
        return [1.0 * (y > 0)]
    if np.abs(y).max() > 1:
        return []
    return [y * (1 - y) if y.min() > 0 else 1 - y * y]
