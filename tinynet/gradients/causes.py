"""Name the mistake behind a wrong gradient, from the way in which its two Jacobians differ.

A cause is named only if its pattern holds, because a wrong name is worse than "unknown". Each test
gets the Jacobians at every point, a wrong one first, and returns its advice or None.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import numpy as np

from tinynet.gradients.arrays import largest, norm, same
from tinynet.gradients.comparing import SMALL, relative_error
from tinynet.gradients.functions import GIVEN, NEARBY, Point
from tinynet.gradients.jacobians import Jacobian, measure
from tinynet.text import table

UNKNOWN = "No familiar mistake fits."


def name_cause(jacobians: list[Jacobian], worst_entry: float) -> tuple[str, str]:
    """The cause, and a sentence on what to look at."""
    wrt = jacobians[0].wrt
    if not math.isfinite(worst_entry):
        return "non-finite", (
            "backward gives NaN or inf where forward has finite slopes, which would ruin "
            "training. Look for 0/0, inf * 0, or an exp that overflows."
        )
    if all(wrt in j.point.unset for j in jacobians if not j.point.far_array):
        return "missing", f"backward gives no gradient for {wrt}, but the output depends on it."
    if not any(j.reaches.any() for j in jacobians):
        return "unknown", f"The output does not move with {wrt}. Does forward read another copy?"
    tests = [
        ("ignores-upstream", _ignores_upstream),
        ("mutates" if jacobians[0].point.function.writes else "unknown", _not_linear),
        ("no-local-derivative", _no_local_derivative),
        ("sign", _sign),
        ("scale", _scale),
        ("input-for-output", _input_for_output),
        ("transpose", _transpose),
        ("axis", _axis),
        ("approximate", _approximate),
        ("one-branch", _one_branch),
        ("diagonal-only", _diagonal_only),
        ("missing-path", _missing_path),
    ]
    if not jacobians[0].is_plainly_wrong:  # the error is too fine to show any pattern
        tests = [("approximate", _approximate)]
    for cause, test in tests:
        with suppress(Exception):  # the code may refuse the values that a test tries
            if advice := test(jacobians):
                return cause, advice
    return "unknown", UNKNOWN


def constant_factor(jacobians: list[Jacobian]) -> float | None:
    """The number by which the true gradient was multiplied, if it is the same at every point."""
    ratio = jacobians[0].ratio()
    return ratio if abs(ratio) > 0 and _is_scaled(jacobians, lambda _: ratio) else None


def _is_scaled(jacobians: list[Jacobian], factor: Callable[[Jacobian], float]) -> bool:
    return not any(j.differs(j.claimed / factor(j)).any() for j in jacobians)


def _ignores_upstream(jacobians: list[Jacobian]) -> str | None:
    point, wrt = jacobians[0].point, jacobians[0].wrt
    gradient = point.gradients[wrt]
    if not point.function.takes_upstream or not gradient.any():
        return None
    if not same(point.backward(0.3 - 3 * point.upstream)[wrt], gradient):
        return None
    return (
        "The result is the same whatever the upstream gradient is. The chain rule multiplies "
        "this function's derivative by it."
    )


def _not_linear(jacobians: list[Jacobian]) -> str | None:
    """A backward that is not linear in the upstream gradient has no Jacobian for later tests."""
    point, wrt = jacobians[0].point, jacobians[0].wrt
    if not point.function.takes_upstream:
        return None
    if same(point.backward(-2 * point.upstream)[wrt], -2 * point.gradients[wrt], 1e-7):
        return None
    return (
        "The result is not in proportion to the upstream gradient. Look for a weight that is "
        "updated before it is used, a mask or derivative applied to the gradient itself, or a "
        "term that is not multiplied by it."
    )


def _no_local_derivative(jacobians: list[Jacobian]) -> str | None:
    if all(j.keeps_shape and same(j.claimed, j.pick(j.point.upstream)) for j in jacobians):
        return "backward hands the upstream gradient on unchanged. Multiply it by dy/dx."
    return None


def _sign(jacobians: list[Jacobian]) -> str | None:
    if _is_scaled(jacobians, lambda _: -1):
        return "The size is right and the sign is wrong. Look for a lost minus."
    return None


def _scale(jacobians: list[Jacobian]) -> str | None:
    first, ratio = jacobians[0], jacobians[0].ratio()
    if not abs(ratio) > 0 or abs(ratio - 1) < 0.01:  # so near 1, it is a rounded constant
        return None
    is_constant = constant_factor(jacobians) is not None
    varies = len(np.unique(first.claimed[first.wrong])) >= 3  # or any ratio would fit
    if not is_constant and not (varies and _is_scaled(jacobians, lambda j: j.ratio() or 1)):
        return None
    given = min(jacobians, key=lambda j: (not j.is_plainly_wrong, j.point.name != GIVEN))
    ratio, x = given.ratio(), next(iter(given.point.values.values()))
    lengths = {x.size: "the number of entries"}
    if x.ndim > 1:
        lengths[len(x)] = "the batch size" if first.point.function.in_model else "the row count"
    for count, name in lengths.items():
        if count > 2 and math.isclose(max(ratio, 1 / ratio), count, rel_tol=1e-4):
            return (
                f"The gradient is the true one {'multiplied' if ratio > 1 else 'divided'} by "
                f"{name} ({count}). Look for a sum that should be a mean, or the reverse."
            )
    where = "" if is_constant else " at one point, and another multiple at the next"
    hint = "a factor of 2" if round(abs(ratio), 4) in (0.5, 2) else "a lost or extra factor"
    return f"The gradient is {ratio:.5g} times the true one{where}. Look for {hint}."


def _input_for_output(jacobians: list[Jacobian]) -> str | None:
    """Does backward use y in place of x, or x in place of y? Run it again at x = y to find out."""
    if not all(j.is_elementwise for j in jacobians):
        return None
    at_x, old = jacobians[0], jacobians[0].point
    old.state.restore()
    values = old.values | {at_x.wrt: old.output.reshape(at_x.shape)}
    point = Point(old.function, values, NEARBY, np.random.default_rng(0))
    point.upstream, point.gradients = old.upstream, point.backward(old.upstream)
    at_y = Jacobian(point, at_x.wrt, at_x.entries)
    if not np.median(at_y.slack) < 0.1 * np.median(np.abs(at_x.claimed - at_x.true)):
        return None
    if not at_y.differs(at_x.claimed).any():
        return "The derivative is taken at the output y, not at x. Check what is in the cache."
    if not at_x.differs(at_y.claimed).any():
        return "The formula is right for the output y, but gets x. Check what is in the cache."
    return None


def _transpose(jacobians: list[Jacobian]) -> str | None:
    j = jacobians[0]
    gradient = j.point.gradients[j.wrt].ravel()
    misplaced = j.wrong & (np.abs(j.true) > 30 * j.slack)
    found = [
        np.count_nonzero(np.abs(gradient - true) <= error)
        for true, error in zip(j.true[misplaced], j.error_bar[misplaced])
    ]
    if len(found) >= 2 and min(found) >= 1 and np.median(found) == 1:
        return (
            "The right numbers are in the wrong places. Look for a missing or extra .T, a flip, "
            "or a reshape that should be a transpose."
        )
    if j.point.output.size == gradient.size and not j.is_elementwise:
        # Backward should apply the Jacobian's transpose. Did it apply the Jacobian?
        applied, error = measure(j.point, j.wrt, j.point.upstream)
        if (np.abs(gradient - applied) <= error + 1e-8 * largest(applied)).all():
            return (
                "A matrix is the wrong way round. Look for a missing or extra .T, or for a shift "
                "or reordering that backward repeats when it should undo it."
            )
    return None


def _axis(jacobians: list[Jacobian]) -> str | None:
    j = jacobians[0]
    size, first = math.prod(j.shape), j.claimed[0]
    if size > 1 and same(j.claimed, np.full_like(j.claimed, first)):
        slopes, error = measure(j.point, j.wrt, np.ones(size))
        total, slack = slopes @ j.point.upstream, norm(error) + 1e-6 * abs(first)
        counts = (1, size, j.point.output.size)  # a mean over everything is the same slip
        if any(abs(first * n - total) <= slack * n < abs(total) / 10 for n in counts):
            return "Every entry gets the total of them all. Give the sum an axis=."
    if not j.keeps_shape:
        return None
    _, lost, invented = j.paths()
    places = np.indices(j.shape).reshape(len(j.shape), -1)
    apart = places[:, j.entries, None] != places[:, None]  # (axes, entries, outputs)
    true, made_up = (
        np.flatnonzero((apart & pairs).any(axis=(1, 2))).tolist() for pairs in (j.reaches, invented)
    )
    if true and set(made_up) - set(true) and lost[j.diagonal].mean() < 0.1:
        return (
            f"forward mixes entries along axes {true}, and backward along axes {made_up}. "
            "Look at the axis= and keepdims= of each sum or mean."
        )
    return None


def _approximate(jacobians: list[Jacobian]) -> str | None:
    errors = [j.wrong * relative_error(j.claimed, j.true, largest(j.true)) for j in jacobians]
    # An epsilon counts for more at a far point, and a mistake can be small at any one point.
    worst = max(largest(e) for e, j in zip(errors, jacobians) if not j.point.far_array)
    only_far = not worst and jacobians[0].point.far_array
    if only_far or worst > SMALL or any(np.median(error) > 0.01 for error in errors):
        return None
    return (
        f"It agrees to about {round(-math.log10(worst or 1e-7))} digits. Look for an epsilon that "
        "only one of forward and backward has, or for a rounded constant."
    )


def _one_branch(jacobians: list[Jacobian]) -> str | None:
    """For an elementwise function: is backward wrong in some ranges of x and right in the rest?"""
    if jacobians[0].point.is_cost or not all(j.is_elementwise for j in jacobians):
        return None
    rows = []
    for j in jacobians:
        bar = j.error_bar + 1e-7 * (largest(j.true) or largest(j.claimed))
        errors = np.abs(j.claimed - j.true) / bar
        rows.append(np.array([j.x, errors])[:, (errors > 1) | (bar < 0.01 * largest(j.true))])
    x, errors = np.hstack(rows)
    x, errors = np.sort(x), errors[x.argsort()]
    wrong = errors > 1
    edges = np.flatnonzero(wrong[1:] != wrong[:-1])
    # At a branch the error jumps. One that fades away, as where a curve levels off, does not count.
    if not 1 <= len(edges) <= 4 or (errors[edges] + errors[edges + 1]).min() < 1000:
        return None
    if len(np.unique(x[~wrong])) < 4:
        return None
    bounds = [None, *(_roundest(x[edge], x[edge + 1]) for edge in edges), None]
    ranges = [
        " and ".join([f"above about {low}"] * bool(low) + [f"below about {high}"] * bool(high))
        for low, high in list(pairwise(bounds))[0 if wrong[0] else 1 :: 2]
    ]
    return (
        f"backward is wrong where {jacobians[0].wrt} is {', or '.join(ranges)}, and right "
        "elsewhere. Look at that branch: its formula, and the condition that selects it."
    )


def _roundest(low: float, high: float) -> str:
    """The number with the fewest digits between these two."""
    candidates = (round((low + high) / 2, digits) for digits in range(-1, 12))
    return f"{next((c for c in candidates if low <= c <= high), low) + 0:.4g}"


def _diagonal_only(jacobians: list[Jacobian]) -> str | None:
    j = jacobians[0]
    wrong, lost, _ = j.paths()
    if not j.keeps_shape or not lost.any() or (wrong & j.diagonal).any():
        return None
    if (np.abs(j.analytical) > j.error)[~j.diagonal].any():
        return None
    row, column = np.argwhere(lost)[0]
    if not Jacobian(j.point, j.wrt, np.array([column])).reaches[0, j.entries[row]]:
        return None  # the two do not depend on each other, so this is a path like any other
    return (
        "backward treats each output as depending on its own input alone. Here, as in a softmax, "
        f"each depends on others too, and their terms must be added: {j.describe(lost)}"
    )


def _missing_path(jacobians: list[Jacobian]) -> str | None:
    j = jacobians[0]
    wrong, lost, _ = j.paths()
    if not wrong.any() or any(k.claimed[k.wrong].any() for k in jacobians if k.is_elementwise):
        return None
    if lost[wrong].all():
        return (
            f"{j.describe(lost)} Look for = where += is needed (np.add.at, for repeated "
            "indices), a loop that stops short, or a gradient that is not carried back."
        )
    if j.keeps_shape and not j.is_elementwise and j.diagonal[wrong].all():
        return f"{j.describe(wrong)} Only the direct path is wrong: look for a skip connection."
    return None


def slope_table(jacobians: list[Jacobian]) -> str:
    """For an elementwise function, both slopes at a few values across the range."""
    if not all(j.is_elementwise for j in jacobians):
        return ""
    found: list[tuple[float, ...]] = []
    for j in jacobians:
        claimed = j.pick(j.point.backward(np.ones(j.point.output.size))[j.wrt])
        true, is_sharp = j.numerical.sum(axis=1), j.slack < 0.01 * (largest(j.true) or 1)
        found += zip(*np.array([j.x, claimed, true, abs(claimed - true) > j.slack])[:, is_sharp])
    if not any(row[3] for row in found):
        return ""
    shown = {min(found, key=lambda row: abs(row[0] - x)) for x in (-3, -1, 0.2, 1, 3)}
    if not any(row[3] for row in shown):
        shown.add(max(found, key=lambda row: abs(row[1] - row[2])))
    rows = [
        (f"{x:.4g}", f"{claimed + 0:.8g}", f"{true + 0:.8g}", "wrong" if wrong else "")
        for x, claimed, true, wrong in sorted(shown)
    ]
    header = (jacobians[0].wrt, "backward's slope", "measured slope", "")
    return table([header, *rows], right=(0, 1, 2))
