"""Check one function: choose points, take its gradients there, measure them, name any mistake."""

import numpy as np

from tinynet.gradients.arrays import largest, position, same
from tinynet.gradients.causes import name_cause
from tinynet.gradients.functions import GIVEN, RANDOM, ContractError, Point
from tinynet.gradients.jacobians import Comparison
from tinynet.gradients.points import more_points
from tinynet.gradients.reports import Failure, Finding
from tinynet.gradients.verdicts import Mismatch, Verdict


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
        except ContractError as error:
            wrt, cause, advice = error.args
            finding.failures.append(Failure(function.name, wrt, cause, advice, point=_where(point)))
            return finding
    unverified = [wrt for wrt in function.given if not _check_array(wrt, points, finding, rng)]
    finding.verified = not unverified
    finding.notes = list(function.notes)
    _rank(finding.failures)
    if unverified and not finding.failures:
        finding.obstacle = (
            f"no slope could be measured for {', '.join(unverified)}: forward is too rough or too "
            "coarsely rounded"
        )
    return finding


def _take_gradients(point: Point) -> None:
    point.gradients = point.backward(point.upstream)
    # A change in the upstream gradient's last digits makes backward round differently.
    again = [point.backward(point.upstream * (1 + hair)) for hair in (-7e-15, 1e-14, 3e-14)]
    for wrt, gradient in point.gradients.items():
        point.noise[wrt] = max(largest(other[wrt] - gradient) for other in again)
    if not point.far_array:
        _check_repeats(point)
        point.function.check_contract(point)


def _check_repeats(point: Point) -> None:
    """Run on without rewinding, to see what one backward pass leaves behind for the next."""
    point.forward()
    after_forward = point.forward(rewind=False)
    first = point.backward(point.upstream)
    if not same(point.forward(rewind=False), after_forward):
        what = "backward updates something that forward reads, such as a weight"
        point.function.on_write(next(iter(first)), what)
        return
    point.backward(point.upstream)
    try:
        second, third = (point.backward(point.upstream, rewind=False) for _ in range(2))
    except ContractError:  # it keeps every pass's cache until it is reset
        return
    for wrt in first:
        growth = second[wrt] - first[wrt]
        is_real = largest(growth) > max(1e-6 * largest(first[wrt]), 1e-12)
        if is_real and same(third[wrt] - second[wrt], growth, 1e-5):
            advice = (
                "A second backward adds to the first. Assign with =, not +=; or if that is meant, "
                "zero the gradient before each backward."
            )
            raise ContractError(wrt, "accumulates", advice)


def _check_array(
    wrt: str, points: list[Point], finding: Finding, rng: "np.random.Generator"
) -> bool:
    """Add what is found to `finding`, and return whether this array's gradient was verified."""
    function = points[0].function
    typical = next((point for point in points if point.name == RANDOM), points[0])
    verified, sharp = not function.given[wrt].size, False
    for point in points:
        if point.far_array not in ("", wrt):
            continue
        is_given = point.name == GIVEN
        verdict = Verdict(point, wrt, largest(typical.gradients[wrt]), rng)
        # A container's layers may rightly pass it NaN at a kink, and far points may overflow.
        if not point.far_array and (function.thorough or not is_given):
            verdict.check_non_finite()
        verdict.check_finite(one_by_one=function.thorough and (is_given or not verified))
        if verdict.mismatches:
            worst = max(verdict.mismatches, key=lambda mismatch: mismatch.size)
            failure = _failure(wrt, points, point, worst, rng)
            if point.far_array and failure.cause == "approximate":
                continue  # a guard that is harmless at every ordinary point
            finding.failures.append(failure)
            return False
        verified |= verdict.verified > 0
        sharp |= verdict.sharp
        if not point.far_array:
            finding.error = max(finding.error, verdict.error)
        if function.thorough and is_given:
            finding.skipped += verdict.skipped
    finding.sharp &= sharp
    return verified


def _failure(
    wrt: str, points: list[Point], point: Point, worst: Mismatch, rng: "np.random.Generator"
) -> Failure:
    comparison = Comparison(wrt, points, point, worst, rng)
    cause, advice = name_cause(comparison)
    where = f"where {wrt} is {point.values[wrt].item(worst.entry):.6g}, {_where(point)}"
    if point.function.takes_upstream:
        where += ", for a random upstream gradient"
    index = position(worst.entry, point.values[wrt].shape)
    entry = index, worst.analytic, worst.slope.value
    return Failure(point.function.name, wrt, cause, advice, *entry, where, comparison.table())


def _where(point: Point) -> str:
    if point.name == GIVEN:
        return f"at {GIVEN}"
    function = point.function
    name, x = next(iter(point.values.items()))
    where = f"at {point.name} that the checker chose"
    if x.shape != function.given[name].shape:
        where += f", with {len(x)} rows in place of the given {len(function.given[name])}"
    return where


def _rank(failures: list[Failure]) -> None:
    """Put named causes first. A small error beside a gross one is likely to be its echo."""
    if any(failure.cause != "approximate" for failure in failures):
        for failure in failures:
            if failure.cause == "approximate":
                failure.cause, failure.advice = (
                    "unknown",
                    "It is slightly off. Mend the rest first.",
                )
    failures.sort(key=lambda failure: failure.cause == "unknown")
