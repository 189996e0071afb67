"""Lay the two Jacobians of a failing array side by side: the numerical one and backward's.

The numerical Jacobian is built one entry at a time: nudge the entry, and measure how every output
moves. backward's is built one output at a time: run it on an upstream gradient that is 1 at that
output and 0 elsewhere.
"""

import math
from functools import cached_property

import numpy as np

from tinynet.gradients.arrays import largest, position, root_mean_square
from tinynet.gradients.comparing import PRECISION, rounding
from tinynet.gradients.functions import Point
from tinynet.gradients.slopes import RATIO, estimate
from tinynet.inputs.arrays import Array

ENTRIES, OUTPUTS = 32, 192  # a larger Jacobian is sampled


def measure(point: Point, wrt: str, direction: Array) -> tuple[Array, Array]:
    """The slope of every output along a flat direction, and its error bar."""
    x = point.values[wrt]
    size = max(largest(x.ravel() * direction), min(root_mean_square(x), 1) or 1)
    step = point.epsilon ** (1 / 3) * size

    def change(h: float) -> Array:
        return point.forward({wrt: np.asarray(x + h * direction.reshape(x.shape))}) - point.output

    sides = [(change(-h), change(h)) for h in step * RATIO ** np.arange(3)]
    return estimate(sides, step, point.epsilon * largest(point.output))[:2]


class Jacobian:
    """Both Jacobians at a point, for some entries of one array. NaN is neither right nor wrong."""

    def __init__(self, point: Point, wrt: str, entries: Array) -> None:
        self.point, self.wrt, self.entries = point, wrt, entries
        self.shape, size = point.values[wrt].shape, point.values[wrt].size
        slopes = [measure(point, wrt, one_hot(entry, size)) for entry in entries]

        # Each of these is (entries, outputs).
        self.numerical, error = np.array(slopes).swapaxes(0, 1)
        self.error = error + PRECISION * largest(self.numerical)
        self.reaches = np.abs(self.numerical) > self.error
        self.diagonal = entries[:, None] == np.arange(point.output.size)

        # Each of these is (entries,).
        self.x, self.claimed = self.pick(point.values[wrt]), self.pick(point.gradients[wrt])
        self.true = self.numerical @ point.upstream
        self.error_bar = np.linalg.norm(error, axis=1) + PRECISION * np.abs(self.true)
        self.slack = self.error_bar + rounding(point, wrt)
        self.slack += point.function.tolerance * largest(self.true)
        self.wrong = self.differs(self.claimed)
        self.is_plainly_wrong = (np.abs(self.claimed - self.true) > 5 * self.slack).any()

        self.keeps_shape = point.shapes == [self.shape]
        self.is_elementwise = self.keeps_shape and not (self.reaches & ~self.diagonal).any()

    def pick(self, array: Array) -> Array:
        return np.asarray(array.ravel()[self.entries])

    def differs(self, gradient: Array) -> Array:
        return np.asarray(np.abs(gradient - self.true) > self.slack)

    def ratio(self) -> float:
        """backward's gradient over the true one, at the entry that is measured best; or NaN."""
        sharpness = np.nan_to_num(np.abs(self.true) / self.slack)
        best = sharpness.argmax()
        return float(self.claimed[best] / self.true[best]) if sharpness[best] > 30 else math.nan

    @cached_property
    def analytical(self) -> Array:
        """backward's Jacobian. Each output costs one backward pass, so a large one is sampled.

        The sample includes outputs that depend on a wrong entry. Those left out are NaN.
        """
        size, row = self.point.output.size, self.wrong.argmax()
        wanted = [self.entries[row] % size, *np.flatnonzero(self.reaches[row])[: OUTPUTS // 3]]
        jacobian = np.full(self.numerical.shape, math.nan)
        for output in {*wanted, *np.linspace(0, size - 1, OUTPUTS, dtype=int)}:
            jacobian[:, output] = self.pick(self.point.backward(one_hot(output, size))[self.wrt])
        return jacobian

    def paths(self) -> tuple[Array, Array, Array]:
        """Which pairs of entry and output backward gets wrong, leaves out, and makes up."""
        wrong = np.abs(self.analytical - self.numerical) > self.error
        is_zero = np.abs(self.analytical) <= 1e-13 * largest(self.numerical)
        return wrong, wrong & is_zero, wrong & ~self.reaches

    def describe(self, among: Array) -> str:
        """A sentence on the worst of these pairs."""
        errors = np.where(among, abs(self.numerical - self.analytical), -1)
        row, column = position(int(errors.argmax()), among.shape)
        shape = self.point.shapes[0] if len(self.point.shapes) == 1 else self.point.output.shape
        return (
            f"{self.wrt}{list(position(self.entries[row], self.shape)) or ''} reaches "
            f"output{list(position(column, shape)) or ''} with slope "
            f"{self.numerical[row, column]:.4g}, and backward sends back "
            f"{self.analytical[row, column] + 0:.4g}."
        )


def sample(point: Point, wrt: str, rng: "np.random.Generator", *also: int) -> Jacobian:
    """The Jacobian for some random entries, and these too."""
    entries = rng.permutation(point.values[wrt].size)[:ENTRIES]
    return Jacobian(point, wrt, np.unique([*entries, *also]))


def one_hot(index: int, size: int) -> Array:
    return np.eye(1, size, index).ravel()
