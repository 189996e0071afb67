"""Has the model learned, in each output, a fair part of what there is to learn?"""

from collections.abc import Iterator

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.backprop.losses import BCE
from tinynet.inputs.arrays import Array
from tinynet.inspection.diagnosis.case import Case
from tinynet.inspection.diagnosis.trials import Trials
from tinynet.layers.softmax import CrossEntropy

PLAINLY_LEARNED = 0.75  # a share that needs no trial
BARELY = 0.01  # a share that is no better than a constant guess
MARGIN = 0.05  # a smaller difference between two shares may be luck


def unlearned(case: Case, trials: Trials, badly_scaled: bool) -> Array:
    """Which outputs have not learned. The first bar that any of them misses decides."""
    shares = case.shares
    in_doubt = shares < _sure(case)
    if in_doubt.any():
        in_doubt &= ~_nothing_to_learn(case, trials)
    if in_doubt.any():
        for bar in _bars(case, trials, badly_scaled):
            if (missed := in_doubt & (shares < bar)).any():
                return np.asarray(missed)
    return np.zeros_like(in_doubt)


def _sure(case: Case) -> float:
    """The share that needs no trial. There is none if the least possible loss is unknown."""
    return PLAINLY_LEARNED if case.scorer.matches else np.inf


def _bars(case: Case, trials: Trials, badly_scaled: bool) -> Iterator[Array | float]:
    """The shares to be reached, the cheapest to find first."""

    def part_of(possible: Array, part: float) -> Array:
        return np.minimum(part * possible, possible - MARGIN)

    if largest_bias(case) == 0:  # it was never trained, so whatever it gets right is luck
        yield _sure(case)
    # The classes of a softmax are one answer, and one of them may have no mark of its own.
    yield -MARGIN if case.loss.takes_classes and case.shares.max() > BARELY else BARELY
    if case.is_table and not _is_all_right(case):  # there is no noise to excuse it
        yield part_of(trials.onward, PLAINLY_LEARNED)
        yield part_of(trials.afresh, PLAINLY_LEARNED)
        return
    if case.scorer.matches and not case.is_table:
        # Bad scaling would hold back the trials below as well, so it gets no benefit of doubt.
        yield part_of(trials.simple, 0.65 if badly_scaled else 0.3)
    # A stuck model's gradient also lies along its weights, but is far smaller.
    if decay_balance(case) > 0.98 and case.steepness > 0.05:  # it has stopped short on purpose
        yield part_of(trials.onward, 0.3)
        return
    yield part_of(trials.onward, 0.5 if largest_bias(case) > 0.01 else 0.8)  # or a lucky start
    stalled = trials.onward < case.shares + MARGIN
    if (stalled & (case.shares < part_of(trials.simple, PLAINLY_LEARNED))).any():
        yield part_of(trials.afresh, 0.6)


def _is_all_right(case: Case) -> bool:
    """Is every row clearly given its own class?"""
    if case.classes is None:
        return False
    return bool(np.abs(case.scorer.estimate(case.prediction) - case.scorer.t).max() < 0.45)


def largest_bias(case: Case) -> float:
    """Biases start at exactly 0, so this shows how far training has gone; inf if there are none."""
    biases = [layer.bias.value for layer in case.dense if layer.bias is not None]
    return max((float(np.abs(bias).max()) for bias in biases), default=np.inf)


def decay_balance(case: Case) -> float:
    """The cosine between the weights and −gradient.

    Training with weight decay comes to rest where gradient + decay · weights = 0, so there it is 1.
    """
    dense = [visit for visit in case.learners if isinstance(visit.layer, Dense)]
    if not dense:
        return 0.0
    weights = np.concatenate([visit.layer.parameters()[0].value.ravel() for visit in dense])
    gradient = np.concatenate([visit.grads["weight"].ravel() for visit in dense])
    if weights.size < 2:  # any two numbers are in proportion
        return 0.0
    return float(-weights.dot(gradient) / np.linalg.norm(weights) / np.linalg.norm(gradient))


def _nothing_to_learn(case: Case, trials: Trials) -> Array:
    """Which targets are all but constant, with that constant predicted and the rest noise."""
    scorer = case.scorer
    if not scorer.matches:
        return np.zeros(len(case.shares), bool)
    mean, spread = scorer.t.mean(axis=0), scorer.t.std(axis=0)
    error = np.sqrt(scorer.mean((scorer.estimate(case.prediction) - scorer.t) ** 2))
    close = error <= np.maximum(1.1 * spread, 0.05 + 0.01 * np.abs(mean))
    settled = scorer.by_group(close & _nearly_constant(case)) == 1
    if (settled & scorer.varies).any():
        learnable = (trials.simple > 0.1) | (trials.onward > np.maximum(case.shares, 0) + MARGIN)
        settled &= ~(scorer.varies & learnable)
    return np.asarray(settled)


def _nearly_constant(case: Case) -> Array:
    """For each column of the target."""
    t = case.scorer.t
    mean, spread = t.mean(axis=0), t.std(axis=0)
    if case.scorer.kind not in (BCE, CrossEntropy) and case.classes is None:
        return np.asarray(spread <= 0.05 * np.maximum(np.abs(mean), 1))
    exceptions = np.minimum(mean, 1 - mean)  # the share of rows with the other label
    rare = exceptions <= 0.02
    if exceptions[rare].sum() > 0.05:  # many rare labels add up to a task
        rare[:] = False
    return np.asarray(rare | (spread <= 0.01 * mean))
