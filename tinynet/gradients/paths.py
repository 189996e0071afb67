"""Look for gradient that goes to the wrong place, or to none: mistakes in the Jacobian's pattern.

Each function returns its advice if the mistake fits, and None if not.
"""

import numpy as np

from tinynet.gradients.arrays import largest, norm, same
from tinynet.gradients.jacobians import ENTRIES, Comparison, Jacobians, measure, one_hot
from tinynet.inputs.arrays import Array


def transpose(comparison: Comparison) -> str | None:
    sample = comparison.wrong_samples[0]
    gradient = sample.point.gradients[sample.wrt].ravel()
    misplaced = sample.wrong & (np.abs(sample.true) > 1e3 * sample.slack)
    matches = [
        np.count_nonzero(np.abs(gradient - true) <= slack)
        for true, slack in zip(sample.true[misplaced], sample.slack[misplaced])
    ]
    if len(matches) >= 2 and min(matches) >= 1 and np.median(matches) == 1:
        return (
            "The right numbers are in the wrong places. Look for a missing or extra .T, a flip, "
            "or a reshape that should be a transpose."
        )
    if sample.point.output.size == gradient.size > 1:
        # Backward should apply the Jacobian's transpose. Did it apply the Jacobian?
        applied, error = measure(sample.point, sample.wrt, sample.point.upstream)
        fits = np.abs(gradient - applied) <= error + 1e-6 * largest(applied)
        if fits.all() and (np.abs(sample.pick(applied) - sample.true) > 1e3 * sample.slack).any():
            return (
                "A matrix is the wrong way round. Look for a missing or extra .T, or for a shift "
                "or reordering that backward repeats when it should undo it."
            )
    return _flipped(sample)


def _flipped(sample: Jacobians) -> str | None:
    """Does backward join the right pairs, by slopes that belong to other pairs?"""
    pairs = sample.pairs
    claimed = np.unique(pairs.claimed[pairs.wrong])[:ENTRIES]
    if pairs.lost.any() or pairs.invented.any() or len(claimed) < 4 or sample.point.epsilon > 1e-9:
        return None
    true = sample.measured[sample.reaches]
    if np.mean([(np.abs(true - slope) < 1e-7 * abs(slope)).any() for slope in claimed]) < 0.9:
        return None
    return "The right weights are in the wrong places. Look for a missing flip or transpose."


def axis(comparison: Comparison) -> str | None:
    sample = comparison.wrong_samples[0]
    point, size = sample.point, sample.point.values[sample.wrt].size
    if size > 1 and same(sample.claimed, np.full_like(sample.claimed, sample.claimed[0])):
        slopes, error = measure(point, sample.wrt, np.ones(size))
        total, slack = slopes @ point.upstream, norm(error) + 1e-6 * abs(sample.claimed[0])
        counts = (1, size, point.output.size)  # a mean over everything is the same slip
        if any(abs(sample.claimed[0] * n - total) <= slack * n < abs(total) / 10 for n in counts):
            return "Every entry gets the total of them all. Give the sum an axis=."
    if len(point.shapes) > 1 or point.is_cost:
        return None
    pairs = sample.pairs
    places = np.array(np.unravel_index(pairs.outputs, point.shapes[0]))  # (axes, outputs)
    if sample.keeps_shape:
        apart = (
            np.array(np.unravel_index(sample.entries, sample.shape))[:, :, None] != places[:, None]
        )
        true, claimed = (
            np.flatnonzero((apart & joined).any(axis=(1, 2))).tolist()
            for joined in (pairs.reaches, pairs.reaches & pairs.sends | pairs.invented)
        )
        keeps_own = (pairs.reaches & pairs.sends)[pairs.diagonal].mean() > 0.9
        if true and set(claimed) - set(true) and keeps_own:
            return (
                f"forward mixes entries along axes {true}, and backward along axes {claimed}. "
                "Look at the axis= and keepdims= of each sum or mean."
            )
    elif len(sample.entries) == size:
        for number, place in enumerate(places):
            summed = (place == sample.entries[:, None]) * pairs.true.sum(axis=0)
            if (np.abs(pairs.claimed - summed) <= pairs.slack.sum(axis=0)).all():
                return f"The sum keeps axis {number} of the output. Sum over the other axis."
    return None


def diagonal_only(comparison: Comparison) -> str | None:
    sample = comparison.wrong_samples[0]
    if not sample.keeps_shape:
        return None
    pairs = sample.pairs
    if (pairs.sends & ~pairs.diagonal).any() or (pairs.wrong & pairs.diagonal).any():
        return None
    if not pairs.lost.any() or not pairs.sends.any():
        return None
    row, column = np.argwhere(pairs.lost)[0]
    other = Jacobians(sample.point, sample.wrt, pairs.outputs[[column]], comparison.rng)
    if not other.reaches[0, sample.entries[row]]:
        return None  # the two do not depend on each other, so this is a path like any other
    return (
        "backward treats each output as depending on its own input alone. Here, as in a softmax, "
        f"each depends on others too, and their terms must be added: {pairs.describe(pairs.lost)}"
    )


def missing_path(comparison: Comparison) -> str | None:
    sample = comparison.wrong_samples[0]
    pairs = sample.pairs
    if pairs.invented.any() or not pairs.wrong.any():
        return None
    # With one output to an entry, a zero may be a wrong formula, unless all else is right.
    is_single = comparison.is_elementwise or sample.point.is_cost
    if pairs.lost.any() and not (is_single and (pairs.wrong & ~pairs.lost).any()):
        return (
            f"{pairs.describe(pairs.lost)} Look for = where += is needed (np.add.at, for repeated "
            "indices), a loop that stops short, or a gradient that is not carried back."
        )
    for test in (_lost_term, _lost_statistic, _lost_weight, _lost_step):
        if hint := test(comparison):
            return f"{pairs.describe(pairs.wrong)} That leaves out a contribution. {hint}"
    return None


def _lost_term(comparison: Comparison) -> str | None:
    sample = comparison.wrong_samples[0]
    if not sample.keeps_shape:
        return None
    pairs = sample.pairs
    others_are_right = (pairs.reaches & ~pairs.diagonal).any() and pairs.diagonal[pairs.wrong].all()
    if others_are_right or comparison.mended_by(lambda s: s.claimed + s.pick(s.point.upstream)):
        return "The direct path is lost: look for a skip connection."

    def gate(s: Jacobians) -> Array:
        """For y = x · g(x), the term of the product rule that is g(x)."""
        return np.asarray(s.pick(s.point.upstream * s.point.output) / np.where(s.x, s.x, np.nan))

    if comparison.is_elementwise:
        if comparison.mended_by(lambda s: s.claimed + gate(s)):
            return "For y = x * g(x), the product rule has a term g(x) too."
        if all(same(np.where(s.x, gate(s), s.claimed), s.claimed) for s in comparison.samples):
            return "For y = x * g(x), the product rule has a term x * g'(x) too."
    return None


def _lost_statistic(comparison: Comparison) -> str | None:
    """In a normalisation, the path through the mean is alike for all the entries of a group, and
    the path through the variance goes as each one's distance from the mean."""
    sample = comparison.wrong_samples[0]
    row = int(sample.wrong.argmax())
    point, output, group = sample.point, sample.entries[row], np.flatnonzero(sample.reaches[row])
    if not sample.keeps_shape or not 3 <= len(group) <= 8 * ENTRIES:
        return None
    members = Jacobians(point, sample.wrt, group, comparison.rng)
    claimed = members.pick(point.backward(one_hot(output, point.output.size))[sample.wrt])
    lost, others = members.measured[:, output] - claimed, group != output
    alike, distance = np.ones(len(group)), members.x - members.x.mean()
    for name, path, other_path in (("mean", alike, distance), ("variance", distance, alike)):
        if is_multiple(lost, path) and is_multiple(claimed[others], other_path[others]):
            return f"The path through the {name} is lost: the {name} depends on every entry too."
    return None


def _lost_weight(comparison: Comparison) -> str | None:
    """Is there a matrix that backward never reads, and without which it would be right?"""
    sample = comparison.wrong_samples[0]
    point, wrt = sample.point, sample.wrt
    doubled = point.backward(point.upstream, between={k: 2 * v for k, v in point.values.items()})
    if all(same(doubled[name], gradient) for name, gradient in point.gradients.items()):
        return None  # backward works from copies, so there is no telling what it reads
    for name, matrix in point.values.items():
        if name == wrt or np.squeeze(matrix).ndim < 2:
            continue
        doubled = point.backward(point.upstream, between={name: 2 * matrix})
        if not same(doubled[wrt], point.gradients[wrt]):
            continue
        without = sample.moved_to({name: np.zeros_like(matrix)})
        if without and without.true.any() and same(without.claimed, without.true, 1e-7):
            return f"The path through {name} is lost: backward never uses {name} for this gradient."
    return None


def _lost_step(comparison: Comparison) -> str | None:
    """In a recurrence, the first step has one path to its output, and later steps have more."""
    sample = comparison.wrong_samples[0]
    point, pairs = sample.point, sample.pairs
    if len(point.shapes) > 1 or len(point.shapes[0]) < 3:
        return None
    name, x = next(iter(point.values.items()))
    if Jacobians(point, name, np.arange(x.size)[:ENTRIES], comparison.rng).wrong.any():
        return None  # the input's gradient is wrong too, so the carry may be, in any way at all
    wrong, reached = pairs.wrong.any(axis=0), pairs.reaches.any(axis=0)
    for step in np.unravel_index(pairs.outputs, point.shapes[0])[:2]:  # time is axis 0 or 1
        first, later = reached & (step == 0), reached & (step > 0)
        if first.sum() >= 3 and not wrong[first].any() and wrong[later].mean() > 0.9:
            return "The first step alone is right: look for = where += is needed."
    return None


def is_multiple(a: Array, b: Array) -> bool:
    return bool(b.any()) and same(b * (a @ b) / (b @ b), a, 1e-4)
