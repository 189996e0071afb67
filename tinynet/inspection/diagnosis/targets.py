"""Causes that lie in the targets. `outputs` marks those that have not learned."""

from itertools import takewhile

import numpy as np

from tinynet.backprop.losses import BCE
from tinynet.backprop.sequential import Sequential
from tinynet.inputs.arrays import Array
from tinynet.inspection.diagnosis.case import Case
from tinynet.inspection.diagnosis.report import Problem
from tinynet.inspection.diagnosis.trials import Trials
from tinynet.layers.dropout import Dropout
from tinynet.layers.softmax import CrossEntropy, Softmax
from tinynet.layers.standardize import Standardize
from tinynet.model.tree import chain, label


def unreachable_targets(case: Case, outputs: Array) -> Problem | None:
    tail = list(takewhile(lambda link: not link[1].parameters(), reversed(chain(case.model))))[::-1]
    bends = [link for link in tail if not isinstance(link[1], Standardize | Dropout)]
    if not bends or not case.learners or not _is_regression(case):
        return None
    t, (position, last) = case.scorer.t, bends[-1]
    # The range of the layers after the last weights, from inputs of every size.
    sizes = np.geomspace(1e-3, 1e9, 200)
    width = next(visit for visit in case.visits if visit.position.startswith(tail[0][0])).x.shape[1]
    probe = sizes[:, None] * np.random.default_rng(0).normal(size=(len(sizes), width))
    try:
        reached = Sequential(*(layer for _, layer in tail)).predict(np.vstack([probe, -probe]))
    except ValueError:  # a user's layer may not take them all
        return None
    low, high = np.fmin.reduce(reached).round(12), np.fmax.reduce(reached).round(12)
    nearest, also = t.clip(low, high), ""
    if isinstance(tail[-1][1], Softmax):
        nearest, also = nearest - (nearest.sum(axis=1, keepdims=True) - 1) / width, ", summing to 1"
    missed = ((t - nearest) ** 2).mean(axis=0)
    error = ((t - case.prediction) ** 2).mean(axis=0)
    # Noise alone may carry some targets out of reach, but is then a small part of the error.
    blamed = (missed > 0.1 * t.var(axis=0) + 1e-12) & (outputs.any() | (missed > 0.5 * error))
    if not blamed.any():
        return None
    k = int(blamed.argmax())
    ends = [f"{end:.3g}" if abs(end) < 1e8 else f"{end * np.inf}" for end in (low[k], high[k])]
    return Problem(
        "targets out of reach",
        f"{label(last, position)} keeps the output from {ends[0]} to {ends[1]}{also}, but "
        f"{_column(case, k)} runs from {t[:, k].min():.3g} to {t[:, k].max():.3g}",
        f"remove that {type(last).__name__}, so that the model ends in Dense, and train again",
    )


def unscaled_targets(case: Case, outputs: Array) -> Problem | None:
    if not _is_regression(case) or case.classes is not None:
        return None
    t = case.scorer.t
    for _, layer in reversed(chain(case.model)):  # as the network itself has to give them
        if not isinstance(layer, Standardize):
            break
        t = t * layer.scale + layer.mean
    means, spreads = t.mean(axis=0), t.std(axis=0)
    for k in np.concatenate([case.scorer.groups[index] for index in np.flatnonzero(outputs)]):
        evidence = f"{_column(case, k)} has mean {means[k]:.3g} and spread {spreads[k]:.3g}"
        if spreads.max() > 10 * spreads[k] > 0:
            evidence += f", so the loss barely sees it beside one of spread {spreads.max():.3g}"
        elif np.hypot(means[k], spreads[k]) > 10 or 0 < spreads[k] < 0.05 * max(1, abs(means[k])):
            evidence += ", where the starting weights and usual learning rates suit about 0 and 1"
        else:
            continue
        return Problem(
            "unscaled targets",
            evidence,
            "with scale = Standardize.from_data(y), train a fresh network on scale(y), then "
            "predict with Sequential(network, scale.inverse())",
        )
    return None


def one_class(case: Case, trials: Trials, outputs: Array) -> Problem | None:
    """Where classes overlap, the common one may rightly be the likelier in every row."""
    if case.classes is None or not (case.scorer.matches or case.loss.from_logits):
        return None
    chosen = np.unique(case.choices)
    if len(chosen) > 1:
        return None
    share = float(case.scorer.mean(case.classes == chosen[0]))
    if not 1.3 / len(np.unique(case.classes)) < share < 1 or case.is_table:
        return None  # the classes are about even, so this is an effect and not a cause
    if not outputs.any() and trials.simple.max() < 0.4:
        return None
    return Problem(
        "one class always predicted",
        f"every row is given class {chosen[0]}, which {share:.1%} of them have",
        "weight the classes equally, by giving fit sample_weight=1 / np.bincount(y)[y] for "
        "integer labels y, and train for longer",
    )


def _is_regression(case: Case) -> bool:
    scorer = case.scorer
    return scorer.matches and scorer.kind not in (BCE, CrossEntropy) and not case.loss.from_logits


def _column(case: Case, k: int) -> str:
    names = case.data.target_names
    if case.data.outputs == 1:
        return "the target"
    return f"column {names[k]!r} of the target" if names else f"column {k} of the target"
