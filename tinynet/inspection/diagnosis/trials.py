"""How much is there to learn? Noisy data and a poor model both give a high loss, so try.

Every attempt is scored on rows that it did not learn from, as noise can be memorised. A small
table of cases is the exception: there, memorising is the task. All results are shares, as in
`Scorer.shares`.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.backprop.initializers import initial_weights
from tinynet.backprop.layer import Layer
from tinynet.backprop.step import step
from tinynet.inputs.arrays import Array
from tinynet.inspection.diagnosis.case import Case
from tinynet.layers.batch_norm import BatchNorm
from tinynet.layers.standardize import mean_and_spread
from tinynet.model.state import Snapshot
from tinynet.model.tree import layers_in
from tinynet.optimizers.adam import Adam
from tinynet.training.weighting import WeightedLoss

BATCH = 128
MOST_STEPS = 320
WORK = 6e8  # parameters × rows × steps in one run: larger models get fewer steps
LOOKS = 6  # a run is scored after all its steps, half of them, a quarter, …


class Trials:
    """Each result is worked out when it is first asked for."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.size = sum(parameter.value.size for parameter in case.model.parameters())
        rows = np.random.default_rng(0).permutation(len(case.x))
        if case.classes is not None:  # so that each half gets its part of a rare class
            rows = rows[case.classes[rows].argsort(kind="stable")]
        a, b = rows[::2], rows[1::2]
        self.folds = [(rows, rows)] if case.is_table else [(a, b), (b, a)]  # (to learn, to score)
        batch = min(BATCH, len(self.folds[0][0]))
        self.steps = int(np.clip(WORK / (batch * max(self.size, 1)), 4, MOST_STEPS))

    @cached_property
    def onward(self) -> Array:
        """What the model reaches if it trains on from where it is."""
        return self._train(seed=None)

    @cached_property
    def afresh(self) -> Array:
        """What it reaches from other random weights. Small models are the ones that get stuck."""
        starts = 1 if self.size > 100 else 10 if self.case.is_table else 4
        return max((self._train(seed) for seed in range(starts)), key=np.sum)

    @cached_property
    def at_start(self) -> Array:
        """The worst that it scores with fresh random weights, before any training."""
        shares = []
        for seed in range(4):
            with Snapshot(self.case.model):
                reset(self.case.model, seed)
                shares.append(
                    self.case.scorer.shares(self.case.model.forward(self.case.x.copy())[0])
                )
        return np.asarray(np.min(shares, axis=0))

    @cached_property
    def linear(self) -> Array:
        """The share of each target's variance that a linear map explains."""
        x, t = self._standardised
        fits = np.zeros((2, *t.shape))
        for learn, score in self.folds:
            u, s, vt = np.linalg.svd(x[learn], full_matrices=False)
            for fit, ridge in zip(fits, (1e-3, x.shape[1])):
                fit[score] = x[score] @ (vt.T * (s / (s * s + ridge))) @ (u.T @ t[learn])
        return self._explained(fits)

    @cached_property
    def simple(self) -> Array:
        """The same for the better of that map and the mean of each row's nearest neighbours."""
        x, t = self._standardised
        if self.case.is_table:
            same = self.case.kinds[:, None] == self.case.kinds
            return self._explained([same @ t / same.sum(axis=1, keepdims=True)])
        distances = (x * x).sum(axis=1) - 2 * x @ x.T  # squared, less a constant in each row
        np.fill_diagonal(distances, np.inf)
        nearest = distances.argsort(axis=1)
        fits = [sum(t[nearest[:, i]] for i in range(k)) / k for k in (2, 6, 16) if k < len(x)]
        return np.asarray(np.maximum(self.linear, self._explained(fits)))

    @cached_property
    def _standardised(self) -> tuple[Array, Array]:
        tables = self.case.x.reshape(len(self.case.x), -1), self.case.scorer.t
        x, t = ((a - mean) / spread for a in tables for mean, spread in [mean_and_spread(a)])
        if x.shape[1] > 256:  # a random projection keeps distances, at a bounded cost
            x = x @ np.random.default_rng(0).normal(0, x.shape[1] ** -0.5, (x.shape[1], 256))
        return x, t

    def _explained(self, fits: Any) -> Array:
        t, scorer = self._standardised[1], self.case.scorer
        errors = np.min([((fit - t) ** 2).mean(axis=0) for fit in fits], axis=0)
        explained = np.where(t.any(axis=0), 1 - errors, 0).clip(0)
        return scorer.by_group(explained)

    def _train(self, seed: int | None) -> Array:
        """Each output's best share during a short run of Adam. The model is put back."""
        case, model = self.case, self.case.model
        if not self.size:
            return case.shares
        looks = sorted({max(self.steps >> halvings, 1) for halvings in range(LOOKS)})
        predictions = np.full((len(looks), *case.prediction.shape), np.nan, case.prediction.dtype)
        for learn, score in self.folds:
            with Snapshot(model), suppress(ValueError, ArithmeticError):  # it may diverge
                if seed is not None:
                    reset(model, seed)
                for prediction, _ in zip(predictions, self._run(learn, looks)):
                    prediction[score] = model.predict(case.x[score])
        return np.asarray(np.max([case.scorer.shares(p) for p in predictions], axis=0))

    def _run(self, rows: Array, looks: list[int]) -> Iterator[None]:
        """Train on these rows, pausing after each number of steps in `looks`."""
        model, rng = self.case.model, np.random.default_rng(0)
        # Adam moves every weight by about lr, and a unit adds up the moves of all its inputs.
        inputs = max(len(np.atleast_1d(parameter.value)) for parameter in model.parameters())
        optimizer = Adam(model.parameters(), min(0.05, 1 / inputs))
        for number in range(1, looks[-1] + 1):
            batch = rows if len(rows) <= BATCH else rng.choice(rows, BATCH, replace=False)
            x, target, weights = self.case.data.take(batch)
            loss: Any = WeightedLoss(self.case.loss, weights)
            step(model, loss, optimizer, x, target)
            if number in looks:
                yield


def reset(model: Layer, seed: int) -> None:
    """Give the built-in layers fresh weights. How a user's own should start is not known."""
    rng = np.random.default_rng([seed, 1])  # not the stream that rng=seed gave the model itself
    for _, layer in layers_in(model):
        if isinstance(layer, Dense):
            weight = layer.weight.value
            weight[...] = initial_weights("glorot", len(weight), weight.shape[1], rng, weight.dtype)
            if layer.bias is not None:
                layer.bias.value[...] = rng.normal(0, 0.3, weight.shape[1])
        elif isinstance(layer, BatchNorm):
            layer.weight.value[...], layer.bias.value[...] = 1, 0
