"""A loss in which some rows count for more than others."""

import math
from itertools import pairwise

import numpy as np

from tinynet.backprop.losses import Loss
from tinynet.backprop.sums import mean, sum_within_rows
from tinynet.inputs.arrays import Array
from tinynet.model.loss import as_prepared


class WeightedLoss:
    """The mean over the rows of weight · that row's loss, for a target that is already prepared.

    `weights` is (rows, 1), or None for the plain loss.
    """

    def __init__(self, loss: Loss, weights: Array | None) -> None:
        self.loss, self.weights = loss, weights

    def forward(self, prediction: Array, target: Array) -> float:
        if self.weights is None:
            return float(self.loss.forward(prediction, as_prepared(target, self.loss)))
        if has_terms(self.loss):
            losses, weights = row_losses(self.loss, prediction, target), self.weights[:, 0]
            value = mean(losses * weights)
            # A row of weight 0 must not count even if its loss is inf, but 0 · inf is NaN.
            return mean(np.where(weights > 0, losses * weights, 0)) if math.isnan(value) else value
        # This loss gives only a mean, so take it over each group of rows with one weight.
        order = self.weights[:, 0].argsort(kind="stable")
        weights, p, t = self.weights[order, 0], prediction[order], target[order]
        edges = [0, *(np.flatnonzero(np.diff(weights)) + 1).tolist(), len(weights)]
        total = 0.0
        for start, stop in pairwise(edges):
            if weight := weights.item(start):
                part = self.loss.forward(p[start:stop], as_prepared(t[start:stop], self.loss))
                total += weight * float(part) * (stop - start)
        # `backward` comes next, and may count on what `forward` last saw being the whole batch.
        self.loss.forward(prediction, as_prepared(target, self.loss))
        return total / len(weights)

    def backward(self, prediction: Array, target: Array) -> Array:
        """Row n's gradient comes from row n's loss alone, so it takes that row's weight."""
        grad = self.loss.backward(prediction, as_prepared(target, self.loss))
        if self.weights is None or grad is None:
            return grad
        largest = np.finfo(prediction.dtype).max  # a saturated output's −1 / p is near it already
        return np.asarray(grad * self.weights).clip(-largest, largest)


def has_terms(loss: Loss) -> bool:
    """Is this loss's `forward` the mean of its `terms`, so that rows can be scored apart?"""
    return getattr(loss.forward, "__func__", None) is Loss.forward


def row_losses(loss: Loss, prediction: Array, target: Array) -> Array:
    """Each row's loss, as (rows,)."""
    terms = np.asarray(loss.terms(prediction, np.asarray(target))).reshape(len(prediction), -1)
    columns = terms.shape[1]
    return terms[:, 0] if columns == 1 else sum_within_rows(terms / columns)[:, 0]
