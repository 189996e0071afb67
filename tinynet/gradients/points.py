"""Choose more points to check at, since any one point can hide a mistake.

A gain of 1 hides a forgotten gain, one row hides a mean taken for a sum, and small positive inputs
hide the branches for negative and for large ones.
"""

import math

import numpy as np

from tinynet.gradients.arrays import Arrays, norm, root_mean_square, same
from tinynet.gradients.functions import FAR, NEARBY, RANDOM, Point
from tinynet.inputs.arrays import Array

REACH = 10.0  # of the far points
EVERYWHERE = -math.inf, math.inf
Interval = tuple[float, float]


def more_points(given: Point, rng: "np.random.Generator") -> list[Point]:
    """A nearby point, two random ones and some far ones, each if forward is finite there."""
    function, first = given.function, given.function.roaming[0]
    domains = {name: _domain(given, name, rng) for name in given.values}
    bounded = given.is_cost and not _is_sum_of_terms(given, rng)
    points = [given]

    def add(start: Point, wanted: Arrays, name: str, far_array: str = "") -> None:
        """Go from `start` towards `wanted`, as far as the function allows."""
        wanted = {key: _confined(value, domains[key]) for key, value in wanted.items()}
        for share in 0.5 ** np.arange(12):
            values = {
                k: np.asarray((1 - share) * v + share * wanted[k]) for k, v in start.values.items()
            }
            point = _try_point(points[-1], values, name, rng)
            # A cost that has soared has saturated, and is then ruled by the guards on its logs.
            if point and not (bounded and _soars(start, point)):
                point.far_array = far_array
                points.append(point)
                return

    add(given, _jittered(given.values, 0.1, rng), NEARBY)
    start = (_with_other_rows(given, rng) if function.any_rows else None) or given
    shape = start.values[first].shape
    typical = _jittered(start.values, 0.5, rng)
    for scale in (1, 0.25):
        typical[first] = function.centre(shape) + scale * rng.standard_normal(shape)
        add(start, typical, RANDOM)
    for name in function.roaming:
        shape, size = typical[name].shape, max(typical[name].size, 1)
        for _ in range(min(math.ceil(32 / size), 4)):  # a small array needs more draws
            evenly = (rng.permutation(size) + rng.random(size)) / size * 2 - 1
            for sign in (1, -1) if size < 100 else (1,):
                far = function.centre(shape) + sign * REACH * np.resize(evenly, shape)
                add(start, typical | {name: far}, FAR, name)
    return points[1:]


def _try_point(last: Point, values: Arrays, name: str, rng: "np.random.Generator") -> Point | None:
    last.forward()  # one pass on from the last point, for other random draws
    try:
        point = Point(last.function, values, name, rng)
    except Exception:  # the code refuses these values or this shape
        return None
    return point if np.isfinite(point.output).all() else None


def _with_other_rows(given: Point, rng: "np.random.Generator") -> Point | None:
    """The given rows repeated, to a count that is no other length and can visit every branch."""
    name, x = next(iter(given.values.items()))
    rows = max(len(x) + 3, 200 // max(x[0].size, 1))
    repeated = np.resize(x, (rows + (rows in x.shape), *x.shape[1:]))
    return _try_point(given, given.values | {name: repeated}, RANDOM, rng)


def _jittered(values: Arrays, share: float, rng: "np.random.Generator") -> Arrays:
    return {
        name: value + share * (root_mean_square(value) or 1) * rng.standard_normal(value.shape)
        for name, value in values.items()
    }


def _soars(start: Point, point: Point) -> bool:
    return norm(point.output - start.output) > max(norm(start.output), 1)


def _is_sum_of_terms(given: Point, rng: "np.random.Generator") -> bool:
    """Has each entry a term of its own, as in Huber's loss? Then none sways another's gradient."""
    gradients = []
    name = given.function.roaming[0]
    moved = rng.permutation(given.values[name].size).reshape(given.values[name].shape) % 2 == 0
    for factor in (0.9, 0.8):
        x = np.where(moved, factor * given.values[name] + 0.01 * factor, given.values[name])
        given.rewind()
        try:
            point = Point(given.function, given.values | {name: x}, NEARBY, rng)
            gradients.append(point.backward(given.upstream)[name][~moved])
        except Exception:
            return False
    return same(*gradients)


def _domain(given: Point, name: str, rng: "np.random.Generator") -> Interval:
    """Where an array is meant to lie, going by its values and by how the function acts at the edge.

    A log, a root or an arcsine is steep at the edge of its domain. Beyond it lies NaN, or a clip
    that guards against NaN, where backward is seldom exact and need not be.
    """
    x = given.values[name]
    uneven = rng.uniform(0.9, 1.1, x.shape)

    def is_edge(edge: float, inwards: int) -> bool:
        def output(distance: float) -> Array:
            return given.forward({name: np.asarray(edge + inwards * distance * uneven)})

        if not np.isfinite(output(-0.02)).all():
            return True
        at_edge, *inside = (norm(output(d + 0.02) - output(d)) for d in (1e-9, 0.1, 0.3))
        return at_edge > 2.5 * max(inside)

    for low, high in ((0, 1), (-1, 1), (0, math.inf)):
        is_within = x.any() and low <= x.min() and x.max() <= high
        if is_within and (is_edge(low, 1) or (high == 1 and is_edge(high, -1))):
            return low, high
    return EVERYWHERE


def _confined(x: Array, domain: Interval) -> Array:
    """Fold the entries that are outside the domain, or at its very edge, back into it."""
    low, high = domain[0] + 0.02, domain[1] - 0.02
    if domain == EVERYWHERE:
        return x
    folded = low + np.abs(x) if high == math.inf else low + np.abs(x) % (high - low)
    return np.where((low <= x) & (x <= high), x, folded)
