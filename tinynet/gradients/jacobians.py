"""Lay the two Jacobians of a failing array side by side: the measured one and backward's.

Nudging one entry gives its slope to every output. A backward pass on an upstream gradient that is 1
at one output, and 0 elsewhere, gives what backward takes every entry's slope to that output to be.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from tinynet.gradients.arrays import Arrays, largest, position, root_mean_square
from tinynet.gradients.functions import FAR, GIVEN, NEARBY, RANDOM, Point
from tinynet.gradients.slopes import RATIO, SAFETY
from tinynet.gradients.verdicts import TOLERANCE, Mismatch, allowance
from tinynet.inputs.arrays import Array
from tinynet.text import table

ENTRIES, OUTPUTS = 48, 192  # a larger Jacobian is sampled


def measure(point: Point, wrt: str, direction: Array) -> tuple[Array, Array]:
    """The slope of every output along a flat direction, and its error bar."""
    x = point.values[wrt]
    size = max(largest(x.ravel() * direction), min(root_mean_square(x), 1) or 1)
    step = point.epsilon ** (1 / 3) * size
    central, gaps = [], []
    for h in (step, RATIO * step):
        left, right = (
            point.forward({wrt: np.asarray(x + side * direction.reshape(x.shape))}) - point.output
            for side in (-h, h)
        )
        central.append((right - left) / (2 * h))
        gaps.append((right + left) / h)
    scatter = central[0] - central[1]
    kink = gaps[0] - gaps[1] / RATIO  # zero if the gap shrinks with the step
    rounding = point.epsilon * largest(point.output) / step
    return central[0] + scatter / (RATIO**2 - 1), SAFETY * (abs(scatter) + abs(kink) + rounding)


class Jacobians:
    """At one point, for some entries of one array. NaN is neither right nor wrong."""

    def __init__(self, point: Point, wrt: str, entries: Array, rng: "np.random.Generator") -> None:
        self.point, self.wrt, self.entries, self._rng = point, wrt, entries, rng
        self.shape, size = point.values[wrt].shape, point.values[wrt].size
        slopes = [measure(point, wrt, one_hot(entry, size)) for entry in entries]
        self.measured, self.error = np.array(slopes).swapaxes(0, 1)  # each (entries, all outputs)
        self.reaches = np.abs(self.measured) > self.error

        # Each of these is (entries,).
        self.x = self.pick(point.values[wrt])
        self.claimed = self.pick(point.gradients[wrt])
        self.true = self.measured @ point.upstream
        self.error_bar = np.linalg.norm(self.error, axis=1)
        self.slack = self.error_bar + TOLERANCE / 2 * np.abs(self.true) + allowance(point, wrt)
        self.wrong = self.differs(self.claimed)

    def pick(self, array: Array) -> Array:
        return np.asarray(array.ravel()[self.entries])

    def differs(self, gradient: Array) -> Array:
        return np.asarray(np.abs(gradient - self.true) > self.slack)

    def moved_to(self, changed: Arrays) -> "Jacobians | None":
        """The same entries with some arrays changed; None if the code refuses those values."""
        self.point.rewind()
        try:
            point = Point(self.point.function, self.point.values | changed, NEARBY, self._rng)
            point.upstream = self.point.upstream
            point.gradients = point.backward(point.upstream)
        except Exception:
            return None
        return Jacobians(point, self.wrt, self.entries, self._rng)

    @property
    def keeps_shape(self) -> bool:
        return self.point.shapes == [self.shape] and not self.point.is_cost

    @property
    def is_elementwise(self) -> bool:
        others = self.entries[:, None] != np.arange(self.point.output.size)
        return self.point.shapes == [self.shape] and not (self.reaches & others).any()

    @cached_property
    def pairs(self) -> "Pairs":
        """Costs a backward pass per output. Those that a wrong entry reaches are taken first."""
        size = self.point.output.size
        row = int(self.wrong.argmax())
        wanted = [self.entries[row] % size, *np.flatnonzero(self.reaches[row])[: OUTPUTS // 3]]
        outputs = list(dict.fromkeys([*wanted, *self._rng.permutation(size)[:OUTPUTS]]))
        return Pairs(self, np.sort(outputs[:OUTPUTS]))


class Pairs:
    """Each array here is (entries, outputs)."""

    def __init__(self, sample: Jacobians, outputs: Array) -> None:
        point = sample.point
        self._sample, self.outputs = sample, outputs
        passes = (point.backward(one_hot(output, point.output.size)) for output in outputs)
        self.claimed = np.array([sample.pick(gradients[sample.wrt]) for gradients in passes]).T
        self.true = sample.measured[:, outputs]
        self.slack = sample.error[:, outputs] + TOLERANCE * largest(self.true)
        self.wrong = np.abs(self.claimed - self.true) > self.slack
        self.reaches = np.abs(self.true) > self.slack
        self.sends = np.abs(self.claimed) > 1e-13 * largest(self.true)
        self.lost = self.reaches & ~self.sends
        self.invented = self.wrong & ~self.reaches
        self.diagonal = sample.entries[:, None] == outputs

    def describe(self, among: Array) -> str:
        """A sentence on the worst of these pairs."""
        sample, shapes = self._sample, self._sample.point.shapes
        row, column = position(
            int(np.where(among, abs(self.true - self.claimed), -1).argmax()), among.shape
        )
        output, which = int(self.outputs[column]), 0
        while output >= np.prod(shapes[which]):
            output, which = output - int(np.prod(shapes[which])), which + 1
        name = "output" if len(shapes) == 1 else f"output {which} at "
        return (
            f"{sample.wrt}{list(position(sample.entries[row], sample.shape)) or ''} reaches "
            f"{name}{list(position(output, shapes[which])) or ''} with slope "
            f"{self.true[row, column]:.4g}, and backward sends back "
            f"{self.claimed[row, column] + 0:.4g}."
        )


class Comparison:
    """The Jacobians of one array at every point. They are measured when first needed."""

    def __init__(
        self,
        wrt: str,
        points: list[Point],
        failing: Point,
        worst: Mismatch,
        rng: "np.random.Generator",
    ) -> None:
        self.wrt, self.points, self.failing, self.worst, self.rng = wrt, points, failing, worst, rng

    @cached_property
    def samples(self) -> list[Jacobians]:
        """The most ordinary point comes first, since a special one can mimic another mistake."""
        far = [point for point in self.points if point.far_array == self.wrt]
        far = far or [point for point in self.points if point.far_array][:1]
        points = [point for point in self.points if not point.far_array] + far
        samples = []
        order = [RANDOM, NEARBY, GIVEN, FAR]
        if self.failing.function.any_rows:  # the random point has rows that the caller never gave
            order = [NEARBY, RANDOM, GIVEN, FAR]
        for point in sorted(points, key=lambda point: order.index(point.name)):
            entries = self.rng.permutation(point.values[self.wrt].size)[:ENTRIES]
            if point is self.failing:
                entries = np.append(entries, self.worst.entry)
            samples.append(Jacobians(point, self.wrt, np.unique(entries), self.rng))
        return samples

    @cached_property
    def wrong_samples(self) -> list[Jacobians]:
        """Those in which some entry is wrong by far more than its error bar."""
        return [s for s in self.samples if (np.abs(s.claimed - s.true) > 5 * s.slack).any()]

    @property
    def is_elementwise(self) -> bool:
        return all(sample.is_elementwise for sample in self.samples)

    def mended_by(self, mend: Callable[[Jacobians], Array]) -> bool:
        """Is the gradient right at every point after this repair?"""
        mended = False
        for sample in self.samples:
            gradient = mend(sample)
            if sample.differs(gradient).any():
                return False
            if sample in self.wrong_samples and np.isfinite(gradient[sample.wrong]).any():
                mended = True
        return mended

    def table(self) -> str:
        """For an elementwise function, both slopes at a few values across the range."""
        if not self.wrong_samples or not self.is_elementwise:
            return ""
        found = []
        for sample in self.samples:
            slopes = sample.pick(sample.point.backward(np.ones(sample.point.output.size))[self.wrt])
            true = sample.true / sample.pick(sample.point.upstream)
            is_sharp = sample.slack < 0.01 * (largest(sample.true) or 1)
            found += [
                row for row, ok in zip(zip(sample.x, slopes, true, sample.wrong), is_sharp) if ok
            ]
        if not found:
            return ""
        shown = {min(found, key=lambda row: abs(row[0] - x)) for x in (-3, -1, 0.2, 1, 3)}
        if not any(row[3] for row in shown):
            shown.add(max(found, key=lambda row: abs(row[1] - row[2])))
        rows = [
            (f"{x:.4g}", f"{theirs + 0:.7g}", f"{true + 0:.7g}", "wrong" if wrong else "")
            for x, theirs, true, wrong in sorted(shown)
        ]
        return table([(self.wrt, "backward's slope", "measured slope", ""), *rows], right=(0, 1, 2))


def one_hot(index: int, size: int) -> Array:
    array = np.zeros(size)
    array[index] = 1
    return array
