"""A high loss may be the model's fault or the data's noise. Simple models show what is possible.

A prediction's score is the share of a constant's loss that it removes, like R²: 0 is no better
than the constant, and 1 is perfect. Each output has a score of its own.
"""

import warnings
from contextlib import suppress

import numpy as np

import tinynet as tn
from tinynet.inputs.arrays import Array
from tinynet.inputs.examples import Examples
from tinynet.model.built_ins import built_in
from tinynet.model.tree import chain
from tinynet.training.weighting import WeightedLoss

ENOUGH = 2 / 3  # the share of a baseline's score that the model has to reach
LITTLE = 0.2  # a baseline with a lower score leaves it unclear how much there is to learn
MARGIN = 0.05  # a smaller difference between two scores may be luck
FEW_ROWS = 8  # with this many rows or fewer, as in a truth table, there is no validation split


def lags(score: Array, rival: Array) -> Array:
    return score < np.minimum(ENOUGH * rival, rival - MARGIN)


class Baselines:
    """The predictions of a constant, a linear model and a small network, for the same rows."""

    def __init__(self, model: tn.Layer, loss: tn.Loss, data: Examples, prediction: Array) -> None:
        x, self.target, self.weights = data.take()
        self.x, self.loss = tn.Standardize.from_data(x).predict(x.astype(float)), loss
        # Each baseline ends in a Dense layer that starts at `bias`, and then the layers of `head`.
        self.head: list[tn.Layer] = []
        self.goal, self.unscale = self.target, None
        if built_in(loss) is tn.MSE:  # scale the targets, so that each output gets equal attention
            scale = tn.Standardize.from_data(self.target)
            self.goal, self.unscale = scale.predict(self.target.astype(float)), scale.inverse()
            self.bias = self._mean(self.goal)
        elif built_in(loss):
            share = self._mean(self.target).clip(1e-9, 1 - 1e-9)
            self.bias = np.log(share if loss.takes_classes else share / (1 - share))
            if not loss.from_logits:
                self.head = [tn.Softmax() if loss.takes_classes else tn.Sigmoid()]
        else:  # no formula gives the best constant for a user's loss, so fit it
            last = chain(model)[-1][1]
            self.head = [] if last.parameters() else [last]
            self.bias = self._mean(prediction) * (not self.head)
            no_inputs = np.zeros((len(x), 1))
            self._train(constant := self._network(1), no_inputs, hold_out=False)
            self.bias = constant[0].bias.value
        self.predictions = {"a constant": self._predict(self._network(x.shape[1]))}
        self.predictions["a linear model"] = self._fitted(self._network(x.shape[1]))

    def add_small_network(self) -> None:
        rng = np.random.default_rng(0)
        hidden = tn.Dense(self.x.shape[1], 32, init="he", rng=rng)
        hidden.bias.value = rng.normal(size=32)  # so that the ReLUs bend all over the data
        network = tn.Sequential(hidden, tn.ReLU(), *self._network(32))
        self.predictions["a small network"] = self._fitted(network)

    def best(self) -> Array:
        """The highest score of any baseline, for each output."""
        return np.asarray(np.max([self.scores(p) for p in self.predictions.values()], axis=0))

    def total(self, prediction: Array) -> float:
        return WeightedLoss(self.loss, self.weights).forward(prediction, self.target)

    def scores(self, prediction: Array) -> Array:
        """One for each output under MSE or BCE, and one in all under any other loss."""
        constant = self.by_output(self.predictions["a constant"])
        unit = np.where(constant < 0, 1, constant)  # a log-likelihood may be negative
        if len(unit) > 1:  # a rare label or blank pixel has a tiny loss, so use at least the mean
            is_rare = np.mean(self.target != np.median(self.target, axis=0), axis=0) < MARGIN
            unit[is_rare] = np.maximum(unit[is_rare], unit.mean())
        return np.asarray(np.nan_to_num((constant - self.by_output(prediction)) / unit))

    def by_output(self, prediction: Array) -> Array:
        if built_in(self.loss) in (tn.MSE, tn.BCE):
            return self._mean(self.loss.terms(prediction, self.target))
        return np.array([self.total(prediction)])

    def _mean(self, table: Array) -> Array:
        weights = None if self.weights is None else self.weights[:, 0]
        return np.asarray(np.average(table.astype(float), axis=0, weights=weights))

    def _network(self, inputs: int) -> tn.Sequential:
        dense = tn.Dense(inputs, len(self.bias), init="zeros")
        dense.bias.value = self.bias
        return tn.Sequential(dense, *self.head)

    def _predict(self, network: tn.Layer) -> Array:
        output = network.predict(self.x)
        return self.unscale.predict(output) if self.unscale else output

    def _fitted(self, network: tn.Layer) -> Array:
        self._train(network, self.x, hold_out=len(self.x) > FEW_ROWS)
        return self._predict(network)

    def _train(self, network: tn.Layer, x: Array, hold_out: bool) -> None:
        """Half of the rows are held out to stop it early, so that it cannot memorise noise."""
        weights = np.ones(len(x)) if self.weights is None else self.weights
        rows = np.random.default_rng(0).permutation(len(x))
        learn, check = (rows[::2], rows[1::2]) if hold_out else (rows, rows)
        optimizer = tn.LBFGS(network.parameters(), memory=10, tol=1e-3)
        # If a baseline fails to train, it just scores badly. The user need not be told.
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, FloatingPointError):
            tn.fit(
                network, x[learn], self.goal[learn], sample_weight=weights[learn],
                validation=(x[check], self.goal[check], weights[check]), patience=10,
                loss=self.loss, optimizer=optimizer, epochs=40, progress=False,
            )  # fmt: skip
