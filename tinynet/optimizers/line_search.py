"""How far to go along a downhill direction: Lewis and Overton's (2013) search, which suits kinks.

Write L(t) for the loss at weights + t · direction. A step t is good if it meets Wolfe's conditions:

    not too long:   L(t) ≤ L(0) + 0.0001 · t · L'(0)    the loss fell by some of what was promised
    not too short:  L'(t) ≥ 0.9 · L'(0)                 the slope has begun to flatten

Between a step that is too short and one that is too long there is always a good one. The slope is
never asked to come near zero, which at a kink it would not.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

from tinynet.inputs.arrays import Array
from tinynet.optimizers.full_batch import Point

MOST_TRIALS = 60

# attempt(weights, ceiling) gives the Point there or, if its loss is not below ceiling, that loss.
Attempt: TypeAlias = Callable[[Array, float], Point | float]


def line_search(attempt: Attempt, start: Point, direction: Array, noise: float) -> Point | None:
    """A point lower than `start` by more than `noise`, or None."""
    slope = float(start.gradient.dot(direction))  # L'(0)
    if not -math.inf < slope < 0:
        return None
    best = None
    short, long = 0.0, math.inf
    t = max(1.0, 100 * noise / -slope)  # long enough for its effect to be seen
    for _ in range(MOST_TRIALS):
        if (t - short) * -slope <= noise:
            break
        ceiling = start.loss + min(1e-4 * t * slope, -noise)
        found = attempt(start.weights + t * direction, ceiling)
        if isinstance(found, Point):
            if found.gradient.dot(direction) >= 0.9 * slope:
                return found
            best, short = found, t
            t = min(4 * t, (short + long) / 2)
        elif best is None:
            # The parabola through L(0), L'(0) and L(t) is lowest at this fraction of t.
            promised = t * -slope
            fraction = promised / (2 * (found - start.loss + promised))
            long, t = t, t * min(max(fraction, 0.1), 0.5)
        else:
            long, t = t, (short + t) / 2
    return best


def shrink_search(attempt: Attempt, start: Point, noise: float) -> Point | None:
    """Like `line_search`, but look for a lower point by halving all the weights again and again.

    Where a Sigmoid has rounded to 1, the loss is level whatever its gradient says, and no short
    step will lower it. Smaller weights bring the Sigmoid back to where it has a slope.
    """
    for halvings in range(1, 25):
        found = attempt(start.weights / 2**halvings, start.loss - noise)
        if isinstance(found, Point):
            return found
    return None
