"""Score a prediction output by output, between a constant guess (0) and a perfect one (1)."""

import math

import numpy as np

from tinynet.backprop.activations import sigmoid
from tinynet.backprop.losses import BCE, MSE, Loss
from tinynet.inputs.arrays import Array
from tinynet.layers.softmax import CrossEntropy, softmax
from tinynet.model.built_ins import built_in
from tinynet.training.weighting import WeightedLoss

MOST_GROUPS = 32  # a user's loss is called once per group of outputs
FEWEST_ROWS = 5  # a rarer label is too rare to be judged alone


class Scorer:
    """`prediction` is the model's own, and `weights` is (rows, 1) or None."""

    def __init__(self, loss: Loss, prediction: Array, target: Array, weights: Array | None) -> None:
        self.loss, self.target, self.weights = loss, target, weights
        self.t = np.asarray(target, float).reshape(len(target), -1)
        self.kind = built_in(loss)
        if self.kind:
            self.matches = True  # is the best prediction the target itself?
            self.groups = _groups(self.t, are_labels=self.kind is not MSE)
            self._constant = self._every_row(self.t)
            self._base = self._terms(self._constant)
            plain = self.kind()  # it takes probabilities, even if `loss` takes logits
            chance = WeightedLoss(plain, weights).forward(self._constant, self.t)
            self.chance = chance if chance > 1e-300 else 0.0  # a clipped probability leaves a trace
            self._room = self._base - self._terms(self.t)
        else:
            self._measure_users_loss(prediction)
        is_constant = self.t.std(axis=0) <= 1e-7 * np.abs(self.t.mean(axis=0))  # but for rounding
        self.varies = self.by_group(is_constant) < 1
        # A constant target leaves nothing to gain, so there a share is just the loss, negated.
        self._room = np.where(self.varies & (self._room > 0), self._room, 1)

    def shares(self, prediction: Array) -> Array:
        """For each output, the share of a constant guess's avoidable loss that this one avoids."""
        losses = self._terms(self.estimate(prediction)) if self.kind else self._swaps(prediction)
        return np.asarray(np.nan_to_num((self._base - losses) / self._room, nan=-np.inf))

    def total(self, prediction: Array) -> float:
        return WeightedLoss(self.loss, self.weights).forward(prediction, self.target)

    def estimate(self, prediction: Array) -> Array:
        """The prediction in the target's own terms: logits become probabilities."""
        prediction = prediction.astype(float)
        if not self.loss.from_logits:
            return prediction
        return softmax(prediction) if self.loss.takes_classes else sigmoid(prediction)

    def mean(self, table: Array) -> Array:
        """Of each column, over the weighted rows."""
        weights = None if self.weights is None else self.weights[:, 0]
        return np.asarray(np.average(table, axis=0, weights=weights))

    def by_group(self, per_column: Array) -> Array:
        """The mean within each group of outputs, of something known for each column of y."""
        if len(self.groups) == 1:  # a user's target may have any number of columns
            return np.array([per_column.mean()])
        return np.array([per_column[group].mean() for group in self.groups])

    def _terms(self, estimate: Array) -> Array:
        """Each class of a softmax is scored as a yes-or-no question of its own."""
        loss = BCE() if self.kind in (BCE, CrossEntropy) else MSE()
        return self.by_group(self.mean(loss.terms(estimate, self.t)))

    def _measure_users_loss(self, prediction: Array) -> None:
        """It gives one number, and may be least anywhere: at logits, a quantile, a log rate."""
        outputs = prediction.shape[1]
        same_shape = self.t.shape == prediction.shape
        constants = [self._every_row(prediction)]
        if same_shape:
            median = np.broadcast_to(np.median(self.t, axis=0), self.t.shape)
            constants += [self._every_row(self.t), median]
        self._constant = min(constants, key=self._try)
        self.chance = self._try(self._constant)
        self.matches = same_shape and abs(self._try(self.t)) <= 1e-4 * abs(self.chance) < math.inf
        self._filler = self.t if self.matches else self._constant
        self.groups = np.array_split(np.arange(outputs), min(outputs, MOST_GROUPS))
        apart = same_shape and not self.loss.takes_classes
        if not apart or not np.isfinite(self._swaps(prediction)).all():
            self.groups = [np.arange(outputs)]
        self._base = self._room = self._swaps(self._constant)
        if not self.matches:  # its least is unknown; most such losses are log-likelihoods, near 1
            self._room = np.minimum(np.abs(self._base), 1) / len(self.groups)

    def _swaps(self, prediction: Array) -> Array:
        """The loss with one group of outputs at a time taken from this prediction."""
        losses = []
        for group in self.groups:
            mixed = self._filler.copy()
            mixed[:, group] = prediction[:, group]
            losses.append(self._try(mixed))
        return np.array(losses)

    def _try(self, prediction: Array) -> float:
        """The loss, or inf for a prediction that it cannot take."""
        try:
            value = self.total(prediction)
        except (ValueError, ArithmeticError, AssertionError):
            return math.inf
        return value if math.isfinite(value) else math.inf

    def _every_row(self, table: Array) -> Array:
        return np.tile(self.mean(table.astype(float)), (len(table), 1))


def _groups(t: Array, are_labels: bool) -> list[Array]:
    """Each output alone, but for the rare labels, which are judged together."""
    rare = (t.sum(axis=0) < FEWEST_ROWS) & are_labels & (len(t) > 4 * FEWEST_ROWS)
    alone = list(np.flatnonzero(~rare)[:, None])
    return [*alone, np.flatnonzero(rare)] if rare.any() else alone
