"""Choose more points to check at, since any one point can hide a mistake.

A gain of 1 hides a forgotten gain, one row hides a mean taken for a sum, and small positive inputs
hide the branches for negative and for large ones.
"""

import math

import numpy as np

from tinynet.gradients.arrays import Arrays, norm, root_mean_square, same
from tinynet.gradients.functions import FAR, NEARBY, RANDOM, Point
from tinynet.inputs.arrays import Array

REACH = 10.0  # the far points have entries up to this far from the centre
MARGIN = 0.02  # kept from the edge of a domain


def more_points(given: Point, rng: "np.random.Generator") -> list[Point]:
    """A nearby point, two random ones and some far ones, each if forward is finite there."""
    function, first = given.function, given.function.inputs[0]
    limits = {name: _upper_limit(given, name, rng) for name in given.values}
    # Where a network's cost is very high its probabilities are near 0. There a guard such as
    # log(p + 1e-7) changes the slope altogether, so such a cost may only change by half.
    is_capped = given.is_cost and not _is_sum_of_terms(given, rng)
    points = [given]

    def add(start: Point, wanted: Arrays, name: str, far_array: str = "") -> None:
        """Go from `start` towards `wanted`, as far as the function allows."""
        wanted = {key: _confined(value, limits[key]) for key, value in wanted.items()}
        for share in 0.5 ** np.arange(12):
            values = {
                k: np.asarray((1 - share) * v + share * wanted[k]) for k, v in start.values.items()
            }
            point = _try_point(points[-1], values, name, rng)
            cap = max(norm(start.output), 1) / 2
            if point and not (is_capped and norm(point.output - start.output) > cap):
                point.far_array = far_array
                points.append(point)
                return

    add(given, _jittered(given.values, 0.1, rng), NEARBY)
    start = (_with_other_rows(given, rng) if function.in_model else None) or given
    shape = start.values[first].shape
    typical = _jittered(start.values, 0.5, rng)
    for name in function.inputs:  # with tiny weights, every activation is nearly a straight line
        typical[name] += 0.3 * rng.standard_normal(typical[name].shape)
    for scale in (1, 0.1):
        typical[first] = function.centre(shape) + scale * rng.standard_normal(shape)
        add(start, typical, RANDOM)
    for name in function.inputs:
        shape, size = typical[name].shape, max(typical[name].size, 1)
        for _ in range(min(math.ceil(32 / size), 4)):  # a small array needs more draws
            evenly = (rng.permutation(size) + rng.random(size)) / size * 2 - 1
            for sign in (1, -1) if size < 100 else (1,):
                far = function.centre(shape) + sign * REACH * np.resize(evenly, shape)
                add(start, typical | {name: far}, FAR, name)
    return points[1:]


def _try_point(last: Point, values: Arrays, name: str, rng: "np.random.Generator") -> Point | None:
    last.forward()  # which moves the generators on, so that this point has other random draws
    last.state.restore(generators=False)
    try:
        point = Point(last.function, values, name, rng)
    except Exception:  # the code refuses these values or this shape
        return None
    return point if np.isfinite(point.output).all() else None


def _with_other_rows(given: Point, rng: "np.random.Generator") -> Point | None:
    """Repeat the given rows: enough to reach every branch, and a count that no other axis has."""
    name, x = next(iter(given.values.items()))
    rows = max(len(x) + 3, 200 // max(x[0].size, 1))
    repeated = np.resize(x, (rows + (rows in x.shape), *x.shape[1:]))
    return _try_point(given, given.values | {name: repeated}, RANDOM, rng)


def _jittered(values: Arrays, share: float, rng: "np.random.Generator") -> Arrays:
    return {
        name: value + share * (root_mean_square(value) or 1) * rng.standard_normal(value.shape)
        for name, value in values.items()
    }


def _is_sum_of_terms(given: Point, rng: "np.random.Generator") -> bool:
    """Is the cost a sum like Huber's loss, where no entry affects another entry's gradient?"""
    gradients = []
    name = given.function.inputs[0]
    moved = rng.permutation(given.values[name].size).reshape(given.values[name].shape) % 2 == 0
    for factor in (0.9, 0.8):
        x = np.where(moved, factor * given.values[name] + 0.01 * factor, given.values[name])
        given.state.restore()
        try:
            point = Point(given.function, given.values | {name: x}, NEARBY, rng)
            gradients.append(point.backward(given.upstream)[name][~moved])
        except Exception:
            return False
    return same(*gradients)


def _upper_limit(given: Point, name: str, rng: "np.random.Generator") -> float | None:
    """1 for probabilities, inf for numbers that must be positive, and None for any others.

    A log or a root is steep at the edge of its domain. Beyond the edge lies NaN, or a clip that
    guards against NaN, where backward is seldom exact and need not be.
    """
    x = given.values[name]
    if not x.any() or x.min() < 0:
        return None
    uneven = rng.uniform(0.9, 1.1, x.shape)

    def rise(start: float) -> float:
        ends = [given.forward({name: np.asarray(end * uneven)}) for end in (start, start + MARGIN)]
        return norm(ends[1] - ends[0])

    if rise(1e-9) <= 2.5 * max(rise(0.1), rise(0.3)):
        return None
    return 1 if x.max() <= 1 else math.inf


def _confined(x: Array, limit: float | None) -> Array:
    """Fold the entries that are outside (0, limit), or at its very edge, back into it."""
    if limit is None:
        return x
    is_inside = (x >= MARGIN) & (x <= limit - MARGIN)
    return np.where(is_inside, x, MARGIN + np.abs(x) % (limit - 2 * MARGIN))
