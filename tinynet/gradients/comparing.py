"""Compare one gradient with measured slopes, and track a disagreement down to one entry.

Many entries are checked at once by moving them all along a random direction: the slope must equal
gradient · direction, and one wrong entry is enough to spoil that.
"""

import math
from collections import deque

import numpy as np

from tinynet.gradients.arrays import EPSILON, is_float32, largest, norm, random_direction
from tinynet.gradients.functions import GIVEN, Point
from tinynet.gradients.slopes import SAFETY, Ladder, Slope
from tinynet.inputs.arrays import Array

PRECISION = 1e-7  # a relative error this small passes, however precise the measurement
SMALL = 0.04  # a relative error up to this may come from an epsilon or a rounded constant
ONE_BY_ONE = 64  # up to this many entries are measured singly


class Comparison:
    """Compares `point.gradients[wrt]` with measured slopes.

    `usual` is the size of that gradient at a typical point.
    """

    def __init__(self, point: Point, wrt: str, usual: float, rng: "np.random.Generator") -> None:
        self._point, self._wrt = point, wrt
        self.verified = self.skipped = 0
        self.error = 0.0  # the largest difference among verified entries, relative to the gradient
        self.real_error = 0.0  # the part of that which rounding does not explain
        self.sharp = False  # could an error of one part in a million have been seen?
        self.wrong: dict[int, float] = {}  # the slope of each wrong entry of the flattened array
        gradient = point.gradients[wrt].ravel()
        self._finite = np.isfinite(gradient)
        self._gradient = np.where(self._finite, gradient, 0.0)
        self._direction = random_direction(gradient.shape, rng) * self._finite
        self._size = largest(gradient)
        # A correct backward rounds too: 1 − y² is only good to ε, however small it is, and a large
        # input or weight multiplies that.
        self._reach = max(1.0, *map(largest, point.values.values()))
        self._rounding = rounding(point, wrt) + 16 * EPSILON * min(usual, 1.0) * self._reach
        self._allowed = point.function.tolerance * self._size + self._rounding

    def check_finite(self, one_by_one: bool) -> None:
        entries = len(self._gradient)
        spans = deque([slice(0, entries)])
        if one_by_one and entries <= ONE_BY_ONE:
            spans = deque(slice(i, i + 1) for i in range(entries))
        splits = 8 if one_by_one else 0
        while spans:
            span = spans.popleft()
            count = int(self._finite[span].sum())
            if not count or self._verify(span):
                self.verified += count
            elif splits and count > 1 and not self.wrong:
                splits -= 1  # one kink spoils a whole group, so try to leave it behind
                spans += _halves(span)
            else:
                self.skipped += count

    def check_non_finite(self) -> None:
        """A NaN or inf gradient is wrong if both sides have a slope, unlike for sqrt at 0."""
        entries = np.flatnonzero(~self._finite)
        self.skipped += len(entries)
        for entry in entries[:8].tolist():
            ladder, _ = self._ladder(slice(entry, entry + 1))
            slope = ladder.reliable(ladder.plateaus())
            if slope := slope or (ladder.near(1e-6) if ladder.at_kink else None):
                self.wrong[entry] = slope.value

    def worst_entry(self) -> int | None:
        """The entry that is furthest from its slope, if any is wrong."""
        point, gradient = self._point, self._point.gradients[self._wrt].ravel()
        # An epsilon, as in log(p + 1e-7), changes the slope more at a far point or at a higher
        # cost, so at those points only large errors fail.
        is_moved_cost = point.is_cost and point.name != GIVEN and not point.function.in_model
        is_rough = point.far_array or is_moved_cost
        errors = {
            entry: np.nan_to_num(abs(gradient[entry] - slope), nan=math.inf)
            for entry, slope in self.wrong.items()
            if not is_rough or relative_error(gradient[entry], slope, self._size) > SMALL
        }
        return max(errors, key=errors.__getitem__, default=None)

    def _verify(self, span: slice) -> bool:
        """Try to verify these entries. If one is shown to be wrong, note it."""
        count, total = span.stop - span.start, norm(self._gradient[span])
        ladder, expected = self._ladder(span)
        typical = total / math.sqrt(count)
        slack = self._allowed + (PRECISION if count == 1 else PRECISION / 100) * typical

        def agrees(slope: Slope) -> bool:
            return slope.allows(expected, slack + slope.flat * 1e-12 * self._reach)

        quick = ladder.quick(PRECISION / 10 * typical)
        slopes = [quick] if quick and agrees(quick) else ladder.plateaus()
        if agreeing := [slope for slope in slopes if agrees(slope)]:
            return self._accept(ladder, agreeing[0], expected)
        slope = ladder.reliable(slopes)
        if slope is None:
            return False
        if count == 1:
            self.wrong[span.start] = slope.value
            return False
        self._verify(self._narrow(span, slope.step))
        # Many entries, each within the tolerance, may add up to more.
        close = slope.allows(expected, PRECISION * total + self._allowed * math.sqrt(count))
        return close and not self.wrong and self._accept(ladder, slope, expected)

    def _accept(self, ladder: Ladder, slope: Slope, expected: float) -> bool:
        """Agreement counts only if the measurement was precise enough to have shown a mistake."""
        self.sharp |= slope.error <= max(1e-6 * self._size, 1e-9)
        if slope.error <= 0.03 * self._size:
            difference = abs(slope.value - expected)
            self.error = max(self.error, difference / self._size)
            if not slope.flat and difference > slope.error + self._rounding:
                self.real_error = max(self.real_error, difference / self._size)
            return True
        # The gradient may be zero, as for a bias before a normalisation. Then the error bar must be
        # small compared with the other arrays' gradients.
        limit = max(1e-9, 1e-4 * max(map(largest, self._point.gradients.values())))
        is_tight = slope.error <= limit or (slope.flat and not self._size)
        return is_tight and ladder.reliable([slope]) is slope

    def _narrow(self, span: slice, step: float) -> slice:
        """Halve the span again and again, keeping the half that disagrees more."""

        def disagreement(half: slice) -> float:
            ladder, expected = self._ladder(half)
            return abs(ladder.near(step).value - expected)

        while span.stop - span.start > 1:
            span = max(_halves(span), key=disagreement)
        return span

    def _ladder(self, span: slice) -> tuple[Ladder, float]:
        """The slopes as these entries move, and the slope that the gradient predicts."""
        point, wrt, gradient = self._point, self._wrt, self._gradient[span]
        direction = np.ones(1) if len(gradient) == 1 else self._direction[span]
        moved = point.values[wrt].copy()
        start, entries = point.values[wrt].ravel()[span], moved.reshape(-1)[span]

        def change(step: float) -> float:
            np.add(start, step * direction, out=entries)
            # Subtracting first lets the outputs that did not move cancel exactly.
            return float(point.upstream @ (point.forward({wrt: moved}) - point.output))

        # Both the outputs and the nudged entries are rounded.
        noise = point.epsilon * (norm(point.upstream * point.output) + norm(gradient * start))
        return Ladder(change, largest(start), noise + 1e-300), float(gradient @ direction)


def rounding(point: Point, wrt: str) -> float:
    """The error that rounding inside a correct backward may give any entry."""
    gradient = point.gradients[wrt]
    share = 1e-5 if point.epsilon > EPSILON or is_float32(gradient) else 0
    error = SAFETY * point.noise.get(wrt, 0) + 1e-12 * max(map(largest, point.gradients.values()))
    return share * largest(gradient) + error


def relative_error(claimed: Array | float, true: Array | float, size: float) -> Array:
    """`size` is that of the largest entry. An entry near 0 is judged as if it were 2% of that."""
    return np.asarray(np.abs(claimed - true) / (np.abs(true) + 0.02 * size + 1e-300))


def _halves(span: slice) -> list[slice]:
    middle = (span.start + span.stop) // 2
    return [slice(span.start, middle), slice(middle, span.stop)]
