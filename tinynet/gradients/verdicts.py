"""Hold one gradient against measured slopes, and track a disagreement down to one entry.

Many entries are checked at once by moving them all along a random direction: the slope must equal
gradient · direction, and one wrong entry is enough to spoil that.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from tinynet.gradients.arrays import EPSILON, is_float32, largest, norm, random_direction
from tinynet.gradients.functions import GIVEN, Point
from tinynet.gradients.slopes import SAFETY, Ladder, Slope
from tinynet.inputs.arrays import Array

TOLERANCE = 1e-7  # an entry that is this close to its slope is right, however sharp the measurement
ONE_BY_ONE = 64  # up to this many entries are measured singly


@dataclass
class Mismatch:
    entry: int  # in the flattened array
    analytic: float
    slope: Slope

    @property
    def size(self) -> float:
        difference = abs(self.analytic - self.slope.value)
        return difference if math.isfinite(difference) else math.inf


class Verdict:
    """The verdict on `point.gradients[wrt]`. `usual` is that gradient's size at a typical point."""

    def __init__(self, point: Point, wrt: str, usual: float, rng: "np.random.Generator") -> None:
        self.point, self.wrt = point, wrt
        self.verified = self.skipped = 0
        self.error, self.sharp = 0.0, False
        self.mismatches: list[Mismatch] = []
        gradient = point.gradients[wrt].ravel()
        self._finite = np.isfinite(gradient)
        self._gradient = np.where(self._finite, gradient, 0.0)
        self._direction = random_direction(gradient.shape, rng) * self._finite
        self._size = largest(gradient)
        # A correct backward rounds too: 1 − y² is only good to ε, however small it is, and a large
        # input or weight multiplies that.
        self._reach = max(1.0, *map(largest, point.values.values()))
        self._rounding = allowance(point, wrt) + 16 * EPSILON * min(usual, 1.0) * self._reach

    def check_finite(self, one_by_one: bool) -> None:
        entries = len(self._gradient)
        if one_by_one and entries <= ONE_BY_ONE:
            spans = deque(slice(i, i + 1) for i in range(entries) if self._finite[i])
        else:
            spans = deque([slice(0, entries)] if self._finite.any() else [])
        splits = 8 if one_by_one else 0
        while spans:
            span = spans.popleft()
            count = int(self._finite[span].sum())
            if not count or self._settle(span):
                self.verified += count
            elif splits and count > 1 and not self.mismatches:
                splits -= 1  # one kink spoils a whole group, so try to leave it behind
                spans += _halves(span)
            else:
                self.skipped += count

    def check_non_finite(self) -> None:
        """NaN or inf is a fault where both sides have a slope, as they have not for sqrt at 0."""
        entries = np.flatnonzero(~self._finite)
        self.skipped += len(entries)
        for entry in entries[:8].tolist():
            ladder = self.point.ladder(self.wrt, slice(entry, entry + 1), np.ones(1))
            slope = _trusted(ladder, ladder.plateaus())
            if slope := slope or (ladder.near(1e-6) if ladder.at_kink else None):
                analytic = self.point.gradients[self.wrt].item(entry)
                self.mismatches.append(Mismatch(entry, analytic, slope))

    def _settle(self, span: slice) -> bool:
        """Try to verify these entries. If one is shown to be wrong, note the mismatch."""
        single = span.stop - span.start == 1
        ladder, expected = self._ladder(span)
        total = norm(self._gradient[span])
        typical = total / math.sqrt(span.stop - span.start)
        slack = self._rounding + (TOLERANCE if single else TOLERANCE / 100) * typical

        def agrees(slope: Slope) -> bool:
            return slope.allows(expected, slack + slope.flat * 1e-12 * self._reach)

        quick = ladder.quick(TOLERANCE / 10 * typical)
        slopes = [quick] if quick and agrees(quick) else ladder.plateaus()
        if agreeing := [slope for slope in slopes if agrees(slope)]:
            return self._accept(ladder, agreeing[0], expected)
        slope = _trusted(ladder, slopes)
        if slope is None:
            return False
        if single:
            self.mismatches.append(Mismatch(span.start, expected, slope))
            return False
        self._settle(self._narrow(span, slope.step))
        # Many entries, each within the tolerance, may add up to more.
        summed = TOLERANCE * total + self._rounding * math.sqrt(span.stop - span.start)
        close = not self.mismatches and slope.allows(expected, summed)
        return close and self._accept(ladder, slope, expected)

    def _accept(self, ladder: Ladder, slope: Slope, expected: float) -> bool:
        """Agreement counts only if the measurement was sharp enough to have shown a mistake."""
        self.sharp |= slope.error <= max(1e-6 * self._size, 1e-9)
        if slope.error <= 0.03 * self._size:
            self.error = max(self.error, abs(slope.value - expected) / self._size)
            return True
        # A gradient of zero, as of a bias before a normalisation, is held against the others.
        limit = max(1e-9, 1e-4 * self.point.largest_gradient)
        is_tight = slope.error <= limit or (slope.flat and not self._size)
        return is_tight and _trusted(ladder, [slope]) is slope

    def _narrow(self, span: slice, step: float) -> slice:
        """Halve the span again and again, keeping the half that disagrees more."""

        def disagreement(half: slice) -> float:
            ladder, expected = self._ladder(half)
            return abs(ladder.near(step).value - expected)

        while span.stop - span.start > 1:
            span = max(_halves(span), key=disagreement)
        return span

    def _ladder(self, span: slice) -> tuple[Ladder, float]:
        single = span.stop - span.start == 1
        direction: Array = self._finite[span] * 1.0 if single else self._direction[span]
        return self.point.ladder(self.wrt, span, direction), float(self._gradient[span] @ direction)


def allowance(point: Point, wrt: str) -> float:
    """The error that any entry may have: a small share of the largest, and backward's rounding.

    A guard such as log(p + 1e-12) counts for more as p falls, so the share is larger at the
    points that the checker chose. Far ones look for wrong branches, not for digits.
    """
    gradient = point.gradients[wrt]
    if point.far_array:
        share = 1e-3
    elif point.name == GIVEN:
        share = 1e-7 if point.is_cost else 1e-8
    else:
        share = 1e-4 if point.is_cost else point.function.leeway
    if point.epsilon > EPSILON or is_float32(gradient):
        share = max(share, 1e-5)
    rounding = SAFETY * point.noise.get(wrt, 0) + 1e-12 * point.largest_gradient
    return share * largest(gradient) + rounding


def _trusted(ladder: Ladder, slopes: list[Slope]) -> Slope | None:
    """The slope to convict on. Flatness over tiny steps alone may be rounding."""
    return next((s for s in slopes if not s.flat or s.step >= ladder.wide_step), None)


def _halves(span: slice) -> list[slice]:
    middle = (span.start + span.stop) // 2
    return [slice(span.start, middle), slice(middle, span.stop)]
