"""Measure the slope of a function at 0, with an error bar drawn from the measurement itself.

A central difference (f(h) − f(−h)) / 2h is off by a term in h² when the step is large and by
rounding / h when it is small. No one step suits every function, so this tries many.
They form a "ladder": each "rung" is a step size, RATIO times smaller than the one above it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

RATIO = 3.1  # between rungs; not a power of 2, whose rounding errors would repeat from rung to rung
SAFETY = 10.0  # error bars are this many times the error seen


@dataclass
class Slope:
    value: float
    error: float
    step: float  # the smallest of the three steps behind it
    flat: bool  # the function did not move, or only in outputs far smaller than the rest

    @property
    def is_smooth(self) -> bool:
        """Is the slope precise, with no jumps in the function that are larger than rounding?"""
        return self.error * max(self.step, 0.03) < 1e-3 * abs(self.value)

    def allows(self, value: float, slack: float = 0.0) -> bool:
        return abs(value - self.value) <= self.error + slack


class Ladder:
    """Slopes of `change`, which gives f(h) − f(0), or NaN where f is not defined.

    `size` is the magnitude of the variable, and `rounding` the least error to expect in f.
    """

    def __init__(self, change: Callable[[float], float], size: float, rounding: float) -> None:
        self._change, self._rounding = change, rounding
        self._top = 10 * max(size, 1.0)
        bottom = max(1e-14 * size, 1e-24) if size else 1e-14
        self._rungs = int(math.log(self._top / bottom, RATIO))
        self._seen: dict[int, tuple[float, float]] = {}
        self.at_kink = False  # found by `plateaus`
        # A slope that holds out to this step is not an effect of rounding inside the function.
        self._wide_step = max(1e-4, 1e-12 * size)

    def quick(self, precision: float) -> Slope | None:
        """The first slope this precise among the usual steps, which is enough for most entries."""
        for rung in range(7, 15):
            slope, _ = self._at(rung)
            if slope.flat:
                return slope if slope.step >= self._wide_step else None
            if slope.error <= precision:
                return slope
        return None

    def plateaus(self) -> list[Slope]:
        """The best slope of each run of rungs that agree, from small steps to large.

        There is usually one. There is none at a kink or at the edge of the domain, and there are
        two where a function has different slopes at different scales, like a fine staircase.
        """
        found: list[Slope] = []
        noise, kinked_before = 0.0, False
        for rung in range(self._rungs, 1, -1):
            slope, kinked = self._at(rung)
            self.at_kink = kinked and kinked_before
            if self.at_kink or not math.isfinite(slope.error):
                break  # larger steps reach across the same edge or kink
            kinked_before = kinked
            # Scatter at a small step is noise in f, and that noise is there at larger steps too.
            noise = max(noise, slope.error * slope.step)
            slope.error = noise / slope.step
            moved = max(map(abs, self._sides(rung)))
            if kinked or noise > max(0.1 * moved, 1e4 * self._rounding):
                continue  # at this scale f looks nothing like a straight line
            if not found or not found[-1].allows(slope.value, slope.error):
                if found and found[-1].step >= self._wide_step and not found[-1].flat:
                    break
                found.append(slope)
            elif slope.error < found[-1].error:
                found[-1] = slope
        if any(slope.is_smooth for slope in found):  # then flatness at tiny steps was rounding
            return [slope for slope in found if not slope.flat or slope.step >= self._wide_step]
        return found

    def reliable(self, slopes: list[Slope]) -> Slope | None:
        """The first slope that can prove a gradient wrong. Flatness at tiny steps is rounding."""
        return next((s for s in slopes if not s.flat or s.step >= self._wide_step), None)

    def near(self, step: float) -> Slope:
        """The slope from the rung closest to this step."""
        return self._at(round(math.log(self._top / step, RATIO)))[0]

    def _at(self, rung: int) -> tuple[Slope, bool]:
        """The slope from this rung and the two above it, and whether f has a kink there."""
        step, sides = self._step(rung), [self._sides(rung - above) for above in range(3)]
        value, error, kinked = estimate(sides, step, self._rounding)
        flat = all(abs(move) <= self._rounding / 1000 for side in sides for move in side)
        return Slope(value, error, step, flat), kinked

    def _step(self, rung: int) -> float:
        return self._top / RATIO**rung

    def _sides(self, rung: int) -> tuple[float, float]:
        if rung not in self._seen:
            self._seen[rung] = self._change(-self._step(rung)), self._change(self._step(rung))
        return self._seen[rung]


def estimate(sides: list[tuple[Any, Any]], step: float, rounding: float) -> tuple[Any, Any, Any]:
    """A slope, its error bar and whether there is a kink, for one function or an array of them.

    `sides` has f(−h) − f(0) and f(h) − f(0), for h = step, RATIO·step and RATIO²·step.
    """
    steps = [step * RATIO**power for power in range(3)]
    central = [(right - left) / (2 * h) for (left, right), h in zip(sides, steps)]
    value, scatter = _extrapolate(central, 2, 4)
    # The right-hand slope less the left-hand one shrinks with h, except at a kink.
    gaps = [(right + left) / h for (left, right), h in zip(sides, steps)]
    gap, gap_scatter = _extrapolate(gaps, 1, 3)
    error = SAFETY * (scatter + abs(gap) + rounding / step)
    return value, error, abs(gap) > SAFETY * (gap_scatter + rounding / step)


def _extrapolate(values: list[Any], first: int, second: int) -> tuple[Any, Any]:
    """Richardson: from values at h, RATIO·h and RATIO²·h, cancel the errors in these powers of h.

    Returns the value at h = 0, and how far apart its two rougher versions were.
    """
    near = values[0] + (values[0] - values[1]) / (RATIO**first - 1)
    far = values[1] + (values[1] - values[2]) / (RATIO**first - 1)
    return near + (near - far) / (RATIO**second - 1), abs(near - far)
