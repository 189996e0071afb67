"""Look for a gradient that is right on one side of a point and wrong on the other."""

import math
from itertools import pairwise

import numpy as np

from tinynet.gradients.arrays import largest
from tinynet.gradients.jacobians import Comparison
from tinynet.gradients.verdicts import TOLERANCE
from tinynet.inputs.arrays import Array


def one_branch(comparison: Comparison) -> str | None:
    where = _by_entry(comparison) or _by_output(comparison)
    return where and (
        f"backward is wrong where {where}, and right elsewhere. Look at that branch: its formula, "
        "and the condition that selects it."
    )


def _by_entry(comparison: Comparison) -> str | None:
    """Do the values of the wrong entries set them apart?"""
    rows = []
    for sample in comparison.samples:
        true, point = sample.true, sample.point
        bar = sample.error_bar + TOLERANCE * (largest(true) or largest(sample.claimed))
        errors = np.abs(sample.claimed - true) / bar
        known = (errors > 1) | (bar < 0.01 * (largest(true) or 1))
        # As for a loss that is a mean, whatever the number of rows at this point.
        factor = math.prod(sample.shape) / comparison.failing.values[sample.wrt].size
        slopes = np.where(np.abs(true) > bar, factor * np.abs(true / point.upstream[0]), 0)
        rows.append(np.array([sample.x, slopes, np.nan_to_num(errors)])[:, known])
    x, slopes, errors = np.hstack(rows)
    # Where a branch is flat, any mistake after it is multiplied by 0 and so looks right.
    is_mixed = any((row[2] > 1).any() and row[1][row[2] <= 1].any() for row in rows)
    if not (is_mixed or comparison.is_elementwise):
        return None
    where = _ranges(comparison.wrt, x, errors)
    if not where and comparison.failing.is_cost:  # it branches on a residual that we cannot see
        return _ranges("the size of the true slope", slopes, errors, most_edges=1)
    return where


def _by_output(comparison: Comparison) -> str | None:
    """Or the values of the outputs that they reach, as when an activation comes last?"""
    if comparison.failing.is_cost or len(comparison.failing.shapes) > 1:
        return None
    rows = []
    for sample in comparison.wrong_samples[:3]:
        pairs = sample.pairs
        errors = np.nan_to_num(np.abs(pairs.claimed - pairs.true) / pairs.slack).max(axis=0)
        known = (pairs.wrong | pairs.reaches).any(axis=0)
        rows.append(np.array([sample.point.output[pairs.outputs], errors])[:, known])
    return _ranges("the output", *np.hstack(rows))


def _ranges(name: str, values: Array, errors: Array, most_edges: int = 4) -> str | None:
    """Words for the ranges of `values` in which `errors`, in error bars, are over 1."""
    order = np.lexsort((np.arange(len(values)) % 2, values))  # so that ties cannot pose as a range
    values, errors = values[order], errors[order]
    wrong = errors > 1
    edges = np.flatnonzero(wrong[1:] != wrong[:-1])
    if not 1 <= len(edges) <= most_edges or len(np.unique(values[~wrong])) < 4:
        return None
    chance = 2 * math.comb(len(values), len(edges) - 1) / math.comb(len(values), int(wrong.sum()))
    # An error that fades away, as it does where a curve levels off, marks no branch.
    if chance > 1e-3 or (errors[edges] + errors[edges + 1]).min() < 1000:
        return None
    bounds = [None, *(_roundest(values[edge], values[edge + 1]) for edge in edges), None]
    ranges = []
    for low, high in list(pairwise(bounds))[0 if wrong[0] else 1 :: 2]:
        if low is None or high is None:
            ranges.append(f"below about {high}" if low is None else f"above about {low}")
        else:
            ranges.append(f"between about {low} and {high}")
    return f"{name} is {' or '.join(ranges)}"


def _roundest(low: float, high: float) -> str:
    """The number with the fewest digits between these two."""
    candidates = (round((low + high) / 2, digits) for digits in range(-1, 12))
    return f"{next((c for c in candidates if low <= c <= high), low) + 0:.4g}"
