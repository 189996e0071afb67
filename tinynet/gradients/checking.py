"""Check one function: choose points, take its gradients there, measure them, explain any fault."""

import math
import re
import traceback

import numpy as np

from tinynet.gradients import causes
from tinynet.gradients.arrays import largest, position, same
from tinynet.gradients.comparing import PRECISION, Comparison
from tinynet.gradients.functions import GIVEN, RANDOM, ConventionError, Function, Point
from tinynet.gradients.jacobians import Jacobian, sample
from tinynet.gradients.lines import add_lines
from tinynet.gradients.points import more_points
from tinynet.gradients.reports import Failure, Finding, line_of
from tinynet.gradients.state import is_users_file


def check(given: Point, rng: "np.random.Generator") -> Finding:
    function = given.function
    finding = Finding(function.name, ", ".join(function.given))
    if not np.isfinite(given.output).all():
        finding.obstacle = "forward gives NaN or inf at the given point"
        return finding
    points = [given, *more_points(given, rng)]
    if not all(same(point.forward(), point.output) for point in 2 * points):
        finding.obstacle = (
            "forward gives a different output each time; draw random numbers from np.random, or "
            "from a Generator kept in an attribute or a variable, where the check can rewind it"
        )
        return finding
    for point in points:
        try:
            _take_gradients(point)
        except (Exception, SystemExit) as error:
            return crash(function, "backward", error, _where(point))
        for fault in function.faults.values():
            fault.point = fault.point or _where(point)
    if function.updated:
        _find_learning_rate(points, finding, rng)
    _report_writes(function, finding)
    finding.failures = list(function.faults.values())
    failing = [_check_array(wrt, points, finding, rng) for wrt in function.given]
    finding.failures.sort(key=lambda failure: failure.cause in ("unknown", "approximate"))
    if finding.failures:
        if finding.failures[0].cause != "approximate":  # the search cannot trace so small an error
            add_lines(finding, next(filter(None, failing), _typical(points)))
    elif unverified := [wrt for wrt in function.given if wrt not in finding.passed]:
        finding.obstacle = (
            f"no slope could be measured for {', '.join(unverified)}: forward is too rough or too "
            "coarsely rounded"
        )
    return finding


def crash(function: Function, method: str, error: BaseException, where: str = "") -> Finding:
    """The finding for an exception, with the user's line that raised it."""
    if isinstance(error, ConventionError):
        raise error
    cause = "missing" if isinstance(error, NotImplementedError) else "raises"
    if isinstance(error, ValueError) and re.search("shape|broadcast|dimension", str(error)):
        cause = "shape"
    advice = f"{method} raised {type(error).__name__}: {error}"
    failure = Failure(function.name, next(iter(function.given)), cause, advice, point=where)
    calls = [line_of(frame.f_code, n) for frame, n in traceback.walk_tb(error.__traceback__)]
    lines = [line for line in reversed(calls) if is_users_file(line.file)][:2]
    failures = list(function.faults.values()) or [failure]
    return Finding(function.name, ", ".join(function.given), failures, lines=lines)


def _take_gradients(point: Point) -> None:
    point.gradients = point.backward(point.upstream)
    # A change in the upstream gradient's last digits makes backward round differently.
    again = [point.backward(point.upstream * (1 + tiny)) for tiny in (-7e-15, 1e-14, 3e-14)]
    for wrt, gradient in point.gradients.items():
        point.noise[wrt] = max(largest(other[wrt] - gradient) for other in again)
    if not point.far_array:
        _check_repeats(point)
        point.function.check_overwrites(point)


def _check_repeats(point: Point) -> None:
    """Run several passes without restoring the state, to see if one backward affects the next."""
    function = point.function
    point.forward()
    after_forward = point.forward(rewind=False)
    first = point.backward(point.upstream)
    if not same(point.forward(rewind=False), after_forward):
        if not function.writes and not function.updated:
            what = "backward updates something that forward reads, such as a weight"
            function.writes[next(iter(first))] = what
        return
    point.backward(point.upstream)
    try:
        second, third = (point.backward(point.upstream, rewind=False) for _ in range(2))
    except Exception:  # it keeps every pass's cache until it is reset
        return
    for wrt in first:
        growth = second[wrt] - first[wrt]
        is_real = largest(growth) > max(1e-6 * largest(first[wrt]), 1e-12)
        if is_real and same(third[wrt] - second[wrt], growth, 1e-5):
            advice = (
                "A second backward adds to the first. Assign with =, not +=; or if that is meant, "
                "zero the gradient before each backward."
            )
            function.add_fault(wrt, "accumulates", advice)


def _find_learning_rate(points: list[Point], finding: Finding, rng: "np.random.Generator") -> None:
    """Turn weight updates into gradients: divide by the learning rate that most of them imply."""
    function = points[0].function
    updated = [wrt for wrt in function.given if wrt in function.updated]
    jacobians = [sample(_typical(points), wrt, rng) for wrt in reversed(updated)]
    rates = [abs(rate) for j in jacobians if (rate := causes.constant_factor([j]))]
    if not rates:
        return  # every update is wrong, whatever the rate
    rate = max(rates, key=lambda rate: np.isclose(rates, rate, 1e-3, 0).sum())
    function.learning_rate = rate
    for point in points:
        for wrt in updated:
            point.gradients[wrt] /= rate
            point.noise[wrt] = point.epsilon * largest(point.values[wrt]) / rate
    finding.notes.append(f"Updates to {', '.join(updated)} imply a learning rate of {rate:.4g}.")


def _report_writes(function: Function, finding: Finding) -> None:
    for wrt, what in function.writes.items():
        if function.in_model:
            advice = (
                f"{what}. Others still need it as it was, and updates are the optimizer's job. "
                "Make a new array: a *= b and a[mask] = 0 do not."
            )
            function.add_fault(wrt, "mutates", advice)
        elif wrt not in function.updated:
            finding.notes.append(f"{what} (mutates). The check undid that after each pass.")


def _check_array(
    wrt: str, points: list[Point], finding: Finding, rng: "np.random.Generator"
) -> Point | None:
    """Add one array's result to `finding`. If it fails, return the point that shows this best."""
    function = points[0].function
    fault = function.faults.get(wrt)
    if fault and fault.cause != "mutates":
        return None  # it has no gradient to compare
    points = [point for point in points if point.far_array in ("", wrt)]
    done: list[Comparison] = []
    verified = not function.given[wrt].size
    for point in points:
        is_given = point.name == GIVEN
        comparison = Comparison(point, wrt, largest(_typical(points).gradients[wrt]), rng)
        # A container's layers may rightly pass it NaN at a kink, and far points may overflow.
        if not point.far_array and (function.by_entry or not is_given):
            comparison.check_non_finite()
        comparison.check_finite(one_by_one=function.by_entry and (is_given or not verified))
        if (entry := comparison.worst_entry()) is not None:
            # Random points go first. Special values can make one mistake look like another.
            jacobians = [sample(p, wrt, rng, *[entry] * (p is point)) for p in points]
            jacobians.sort(key=lambda j: (not j.is_plainly_wrong, j.point.name != RANDOM))
            failure = _failure(point, entry, comparison.wrong[entry], jacobians)
            if not fault or failure.cause not in ("unknown", "mutates"):
                finding.failures.append(failure)
            return jacobians[0].point
        verified |= comparison.verified > 0
        done += [] if point.far_array else [comparison]
    if verified and not fault:
        finding.passed.append(wrt)
        finding.sharp &= any(comparison.sharp for comparison in done)
        finding.error = max(finding.error, *(comparison.error for comparison in done))
        finding.skipped += done[0].skipped if function.by_entry else 0
        if done[0].real_error > PRECISION and not function.in_model:
            finding.notes.append(
                f"The gradient of {wrt} agrees to about {-math.log10(done[0].real_error):.0f} "
                "digits only. A guard such as log(p + 1e-7) does that, and is harmless."
            )
    return None


def _failure(point: Point, entry: int, numeric: float, jacobians: list[Jacobian]) -> Failure:
    function, wrt = point.function, jacobians[0].wrt
    x, analytic = point.values[wrt], point.gradients[wrt].item(entry)
    where = f"where {wrt} is {x.item(entry):.6g}, {_where(point)}"
    where += ", for a random upstream gradient" if function.takes_upstream else ""
    cause, advice = causes.name_cause(jacobians, analytic)
    table, factor = causes.slope_table(jacobians), causes.constant_factor(jacobians)
    worst = position(entry, x.shape), analytic, numeric, where
    return Failure(function.name, wrt, cause, advice, *worst, table, factor)


def _typical(points: list[Point]) -> Point:
    return next((point for point in points if point.name == RANDOM), points[0])


def _where(point: Point) -> str:
    if point.name == GIVEN:
        return f"at {GIVEN}"
    name, x = next(iter(point.values.items()))
    where, given = f"at {point.name} that the checker chose", point.function.given[name]
    if x.shape != given.shape:
        where += f", with {len(x)} rows in place of the given {len(given)}"
    return where
