"""Name the mistake behind a wrong gradient.

Each familiar mistake predicts what backward gives. A cause is named only if its prediction holds,
because a wrong name is worse than "unknown". Each test returns its advice, or None.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from tinynet.backprop.activations import sigmoid
from tinynet.gradients import branches, paths
from tinynet.gradients.arrays import largest, random_direction, same
from tinynet.gradients.functions import Point
from tinynet.gradients.jacobians import Comparison, Jacobians
from tinynet.inputs.arrays import Array

Formula = Callable[[Array], Array]


def name_cause(comparison: Comparison) -> tuple[str, str]:
    """The cause, and a sentence on what to look at."""
    wrt, worst = comparison.wrt, comparison.worst
    if not math.isfinite(worst.analytic):
        return "non-finite", (
            "backward gives NaN or inf where forward has finite slopes, which would ruin "
            "training. Look for 0/0, inf * 0, or an exp that overflows."
        )
    if all(wrt in other.unset for other in comparison.points if not other.far_array):
        return "missing", f"backward gives no gradient for {wrt}, but the output depends on it."
    tests = [
        ("ignores-upstream", _ignores_upstream),
        ("mutates", _mutates),
        ("unknown", _not_linear),  # then backward has no Jacobian to compare
        ("unknown", _not_read),
        ("no-local-derivative", _no_local_derivative),
        ("sign", _sign),
        ("scale", _scale),
        ("input-for-output", _input_for_output),
        ("transpose", paths.transpose),
        ("axis", paths.axis),
        ("unknown", _penalty),
        ("approximate", _approximate),
        ("one-branch", branches.one_branch),
        ("diagonal-only", paths.diagonal_only),
        ("missing-path", paths.missing_path),
    ]
    if not comparison.wrong_samples:  # the error is too fine for the Jacobians to show
        tests = [("approximate", _approximate)]
    for cause, test in tests:
        if advice := test(comparison):
            return cause, advice
    return "unknown", "No familiar mistake fits. Derive it again, by each path and branch."


def _ignores_upstream(comparison: Comparison) -> str | None:
    point = comparison.wrong_samples[0].point
    gradient = point.gradients[comparison.wrt]
    if not point.function.takes_upstream or not gradient.any():
        return None
    other = -3 * point.upstream + random_direction(point.upstream.shape, comparison.rng)
    if not same(point.backward(other)[comparison.wrt], gradient):
        return None
    return (
        "The result is the same whatever the upstream gradient is. The chain rule multiplies "
        "this function's derivative by it."
    )


def _is_linear(sample: Jacobians) -> bool:
    point = sample.point
    if not point.function.takes_upstream:
        return True
    scaled = point.backward(-2 * point.upstream)[sample.wrt]  # which rounds just the same
    return same(scaled, -2 * point.gradients[sample.wrt], 1e-9)


def _mutates(comparison: Comparison) -> str | None:
    if not comparison.failing.function.notes:
        return None
    if not _is_linear(comparison.wrong_samples[0]):
        return "backward updates an array and then uses the new values. Update it last."
    if comparison.mended_by(
        lambda s: s.pick(s.point.backward(s.point.upstream, between=s.point.values)[s.wrt])
    ):
        return "forward overwrites an array that backward still needs. Work on a copy."
    return None


def _not_linear(comparison: Comparison) -> str | None:
    if _is_linear(comparison.wrong_samples[0]):
        return None
    return (
        "The result is not in proportion to the upstream gradient. Look for a mask, a clip or a "
        "derivative that is applied to that gradient, or a term that is not multiplied by it."
    )


def _not_read(comparison: Comparison) -> str | None:
    if any(sample.measured.any() for sample in comparison.samples):
        return None
    return (
        f"The output does not move with {comparison.wrt}, yet backward gives it a gradient. Is "
        "forward flat there, or does it read another copy of the array?"
    )


def _no_local_derivative(comparison: Comparison) -> str | None:
    points = comparison.points
    if all(p.shapes == [p.values[comparison.wrt].shape] for p in points) and all(
        same(p.gradients[comparison.wrt].ravel(), p.upstream) for p in points
    ):
        return "backward hands the upstream gradient on unchanged. Multiply it by dy/dx."
    for name, (right, _) in _SQUASHES.items():
        if comparison.mended_by(partial(_with_derivative, right, np.ones_like)):
            return f"backward leaves out the {name}."
    return None


def _sign(comparison: Comparison) -> str | None:
    if comparison.mended_by(lambda sample: -sample.claimed):
        return "The size is right and the sign is wrong. Look for a lost minus."
    return None


def _ratio(sample: Jacobians) -> float:
    """backward's gradient over the true one, at the entry that is measured best."""
    sharpness = np.nan_to_num(np.abs(sample.true) / sample.slack)
    best = sharpness.argmax()
    return float(sample.claimed[best] / sample.true[best]) if sharpness[best] > 30 else math.nan


def _lengths(point: Point) -> dict[str, int]:
    """What a sum may have been divided by."""
    name, x = next(iter(point.values.items()))
    lengths = {f"the length of axis {axis} of {name}": n for axis, n in enumerate(x.shape)}
    if point.function.any_rows:
        lengths = {"the batch size": len(x)} | lengths
    return lengths | {"the number of entries": x.size}


def _scale(comparison: Comparison) -> str | None:
    def scaled_by(factor: Callable[[Jacobians], float]) -> bool:
        return comparison.mended_by(lambda sample: sample.claimed / factor(sample))

    def length(name: str, power: int, sample: Jacobians) -> float:
        return float(_lengths(sample.point)[name] ** power)

    ratio = _ratio(comparison.wrong_samples[0])
    if not ratio or not math.isfinite(ratio):
        return None
    for name, count in _lengths(comparison.failing).items():
        for power, verb in ((1, "multiplied"), (-1, "divided")):
            if count > 2 and scaled_by(partial(length, name, power)):
                return (
                    f"The gradient is the true one {verb} by {name} ({count}), a factor of "
                    f"{count**power:.6g}. Look for a sum that should be a mean, or a mean that "
                    "should be a sum."
                )
    if abs(ratio - 1) < 0.01:
        return None  # that is a rounded constant
    if scaled_by(lambda _: ratio):
        if math.isclose(abs(math.log2(abs(ratio))), 1, rel_tol=1e-4):
            return f"The gradient is {ratio:.6g} times the true one. Look for a factor of 2."
        return f"The gradient is {ratio:.6g} times the true one. Look for a lost or extra factor."
    sample = comparison.wrong_samples[0]
    if len(np.unique(sample.claimed[sample.wrong])) >= 3 and scaled_by(lambda s: _ratio(s) or 1):
        return (
            "The gradient is the true one times a factor that changes from point to point, such "
            f"as {ratio:.6g}. Look for a lost or extra factor that all entries share."
        )
    return None


def _input_for_output(comparison: Comparison) -> str | None:
    for name, (right, wrongs) in _SQUASHES.items():
        if any(comparison.mended_by(partial(_with_derivative, right, wrong)) for wrong in wrongs):
            return (
                f"The {name} is applied to the wrong array. It is written in terms of the "
                "output y, so check what forward puts in the cache."
            )
    if not comparison.is_elementwise:
        return None
    # Feed the output back in. A formula that got y for x, or x for y, then gives itself away.
    sample = comparison.wrong_samples[0]
    at_y = sample.moved_to({sample.wrt: sample.point.output.reshape(sample.shape)})
    if at_y is None:
        return None
    if not (at_y.slack < 0.01 * np.abs(sample.claimed - sample.true))[sample.wrong].all():
        return None
    if not at_y.differs(sample.claimed).any():
        return "The derivative is taken at the output y, not at x. Check what is in the cache."
    if not sample.differs(at_y.claimed).any():
        return "The formula is right for the output y, but gets x. Check what is in the cache."
    return None


def _with_derivative(right: Formula, wrong: Formula, sample: Jacobians) -> Array:
    """The gradient with a wrong last derivative, found from the output, swapped for the right."""
    point = sample.point
    true, used = right(point.output), wrong(point.output)
    if not (point.function.takes_upstream and true.min() > 1e-6 and np.abs(used).min() > 1e-6):
        return np.full(len(sample.entries), np.nan)  # x cannot be had from y
    return sample.pick(point.backward(point.upstream * true / used)[sample.wrt])


def _penalty(comparison: Comparison) -> str | None:
    """A penalty that is lost looks just like one with a wrong factor, so this names no cause."""
    sample = comparison.wrong_samples[0]
    lost = (sample.true - sample.claimed) / sample.point.upstream[0]
    if not sample.point.is_cost or len(lost) < 3 or not paths.is_multiple(lost, sample.x):
        return None
    factor = lost @ sample.x / (sample.x @ sample.x)
    return (
        f"Adding {factor:.4g} * {sample.wrt} makes it right. Look for a weight penalty whose "
        "gradient is left out, or has the wrong factor."
    )


def _approximate(comparison: Comparison) -> str | None:
    floor = 0.02 * largest(comparison.failing.gradients[comparison.wrt])
    worst = comparison.worst.size / (abs(comparison.worst.slope.value) + floor + 1e-300)
    for sample in comparison.samples:
        scale = np.abs(sample.true) + 0.02 * largest(sample.true)
        errors = np.where(sample.wrong, np.abs(sample.claimed - sample.true) / scale, 0)
        if np.median(errors) > 0.01:
            return None
        # An epsilon counts for more at points that the checker chose; a slip can hide at one point.
        if sample.point is comparison.failing or (
            comparison.is_elementwise and not sample.point.far_array
        ):
            worst = max(worst, errors.max())
    if worst > 0.04:
        return None
    return (
        f"It agrees to about {round(-math.log10(worst))} digits. Look for an epsilon that only "
        "one of forward and backward has, or for a rounded constant."
    )


def _sigmoid_slope(y: Array) -> Array:
    return np.asarray(y * (1 - y))


def _tanh_slope(y: Array) -> Array:
    return np.asarray(1 - y * y)


# From the output y: the right derivative, then that formula given x, and given the squash of y.
_SQUASHES: dict[str, tuple[Formula, list[Formula]]] = {
    "sigmoid's derivative y * (1 - y)": (
        _sigmoid_slope,
        [lambda y: _sigmoid_slope(np.log(y / (1 - y))), lambda y: _sigmoid_slope(sigmoid(y))],
    ),
    "tanh's derivative 1 - y**2": (
        _tanh_slope,
        [lambda y: _tanh_slope(np.arctanh(y)), lambda y: _tanh_slope(np.tanh(y))],
    ),
}
