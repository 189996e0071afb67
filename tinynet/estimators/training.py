"""One call of tinynet's `fit`, with scikit-learn's rules applied between the epochs."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import tinynet as tn
from tinynet.estimators.network import Network, Rows
from tinynet.estimators.settings import Settings
from tinynet.estimators.solvers import Stochastic

# The default rule's constants, chosen on the TUNING tables and functions in benchmarks/.
PATIENCE = 30  # epochs
RATE_PER_EPOCH = {"adam": 0.005, "sgd": 0.02}  # divided by the steps in an epoch to give the rate
FIRST_ALPHA, ALPHA_FALL = 3.0, 0.85  # "lm": the starting alpha, and its factor per iteration


class DivergedError(FloatingPointError, ValueError):
    """For divergence, tinynet raises FloatingPointError and scikit-learn raises ValueError."""


@dataclass
class Record:
    """What carries over to the next `partial_fit` or warm start."""

    losses: list[float] = field(default_factory=list)  # in the user's units, with the penalty
    scores: list[float] = field(default_factory=list)  # of the validation rows
    rows_seen: int = 0
    optimizer: Any = None
    made_for: tuple[str, float] | None = None  # that optimizer's solver and first rate

    def has_reached(self, max_fun: int) -> bool:
        """Has "lbfgs" evaluated the loss this often? The starting point counts as once."""
        return isinstance(self.optimizer, tn.LBFGS) and self.optimizer.evaluations + 1 >= max_fun


class Training:
    """One training run. `by_default` selects tinynet's stopping rule in place of scikit-learn's."""

    def __init__(
        self, settings: Settings, network: Network, record: Record, rows: Rows, by_default: bool
    ) -> None:
        self.settings, self.network, self.record, self.rows = settings, network, record, rows
        self.by_default, self.verbose = by_default, settings.verbose
        is_lm, count = settings.solver == "lm", len(rows.target)
        usual = 0.0 if is_lm else 1e-4  # 1e-4 would cost "lm" four digits of accuracy
        self.tol = usual if settings.tol is None else settings.tol
        self.alpha = usual if settings.alpha is None else settings.alpha
        self.alpha_falls = is_lm and by_default and settings.alpha is None
        self.most_epochs = settings.max_iter or (1_000 if settings._is_stochastic() else 200)
        self.patience = settings.n_iter_no_change or (PATIENCE if by_default else 10)

        self.batch = 200 if settings.batch_size == "auto" else int(settings.batch_size)
        self.steps = math.ceil(count / self.batch)  # in an epoch
        if by_default and settings.batch_size == "auto":  # equal batches: a small one is noisy
            self.batch = math.ceil(count / self.steps)
        raised_rate = RATE_PER_EPOCH.get(settings.solver, 0) / self.steps if by_default else 0
        self.rate = settings.learning_rate_init or max(1e-3, raised_rate)

        self.losses: list[float] = []
        self.scores: list[float] = []
        self.converged = False
        self._lowest, self._idle_epochs = math.inf, 0

    def run(self, model: tn.Sequential, epochs: int, validation: Rows | None = None) -> tn.History:
        """With validation rows, the model ends on the weights that did best on them."""
        self._model, self._validation = model, validation
        self._prepare_optimizer()
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                if self.by_default:  # the estimator judges the result itself
                    warnings.simplefilter("ignore", RuntimeWarning)
                return tn.fit(
                    model,
                    self.rows.x,
                    self.rows.target,
                    sample_weight=self.rows.weights,
                    loss=self.network.loss,
                    optimizer=self.record.optimizer,
                    epochs=epochs,
                    batch_size=self.batch if self.settings._is_stochastic() else None,
                    shuffle=self.settings.shuffle,
                    validation=validation,
                    patience=(PATIENCE if self.by_default else epochs) if validation else None,
                    on_epoch=self._after_epoch,
                    rng=self.network.rng,
                    progress=False,
                )
        except FloatingPointError as error:
            self.record.made_for = None
            raise DivergedError("training diverged: lower learning_rate_init") from error

    def rows_seen(self) -> int:
        return self.record.rows_seen + len(self.losses) * len(self.rows.target)

    def _prepare_optimizer(self) -> None:
        settings, network, record = self.settings, self.network, self.record
        if record.made_for != (settings.solver, self.rate):
            record.made_for = settings.solver, self.rate
            kind = {"lbfgs": tn.LBFGS, "lm": tn.LevenbergMarquardt}.get(settings.solver)
            record.optimizer = (
                kind(network.parameters) if kind else Stochastic(network, settings, self.rate)
            )
        if settings._is_stochastic():
            record.optimizer.set_penalty(self.alpha, self.rows, self.batch)
        else:
            record.optimizer.tol, record.optimizer.evaluations = network.gain * self.tol, 0
            self._set_weight_decay()

    def _set_weight_decay(self) -> None:
        alphas = np.full(len(self.network.sizes) - 1, self.alpha, float)  # one for each layer
        if self.alpha_falls:
            # Longer training then means a closer fit. Small first weights make a smooth function,
            # so each later layer's penalty is a tenth of the one before.
            iteration = len(self.record.losses) + len(self.losses)
            alphas = FIRST_ALPHA * ALPHA_FALL**iteration * 0.1 ** np.arange(len(alphas))
        decays = self.network.gain * alphas / self.rows.total_weight()
        self.record.optimizer.weight_decay = [d for decay in decays for d in (decay, 0.0)]

    def _after_epoch(self, history: tn.History) -> bool:
        settings, network, optimizer = self.settings, self.network, self.record.optimizer
        # scikit-learn's squared error, unlike its gradient, is a mean over the outputs.
        to_theirs = 0.5 if network.output == "identity" else 1 / network.gain
        loss = history.loss[-1] * to_theirs
        if settings._is_stochastic():  # a full-batch optimizer has added its penalty
            loss, optimizer.penalty = loss + optimizer.penalty, 0.0
        self.losses.append(loss * network.loss_unit())
        if self.verbose:
            print(f"Iteration {len(self.losses)}, loss = {self.losses[-1]:.8f}")
        if settings.early_stopping:
            loss = history.val_loss[-1] * to_theirs
            self._score()
        if settings._is_stochastic() or settings.early_stopping:  # else tol is for the gradient
            self.converged = self._has_levelled_off(loss)
        if self.alpha_falls:
            self._set_weight_decay()
        if settings.solver == "sgd":
            self._set_next_rate()
        return self.converged or self.record.has_reached(settings.max_fun)

    def _has_levelled_off(self, loss: float) -> bool:
        """Has the loss gone more than `patience` epochs without improving by `tol`?

        Under scikit-learn's rule, a single epoch must beat the best loss by `tol`. Under the
        default rule, the small improvements of several epochs can add up to `tol`.
        """
        has_fallen = loss < self._lowest - self.tol
        self._idle_epochs = 0 if has_fallen else self._idle_epochs + 1
        if has_fallen or not self.by_default:
            self._lowest = min(self._lowest, loss)
        return self._idle_epochs > self.patience

    def _set_next_rate(self) -> None:
        settings, optimizer = self.settings, self.record.optimizer
        if settings.learning_rate == "invscaling":
            optimizer.lr = self.rate / (self.rows_seen() + 1) ** settings.power_t
        elif settings.learning_rate == "adaptive" and self.converged and optimizer.lr > 1e-6:
            optimizer.lr /= 5
            self.converged, self._idle_epochs = False, 0

    def _score(self) -> None:
        """Note the validation rows' accuracy or R², as the estimator's `score` would give it."""
        assert self._validation
        x, target, weights = self._validation
        z, output = self._model.predict(x), self.network.output
        if self.network.has_classes:
            chosen = z == z.max(axis=1, keepdims=True) if output == "softmax" else z > 0
            score = np.average((chosen == target).all(axis=1), weights=weights)
        else:
            guesses = np.exp(z) if output == "exp" else z, np.average(target, 0, weights)
            error, variance = (np.average((target - guess) ** 2, 0, weights) for guess in guesses)
            score = np.where(variance > 0, 1 - error / variance, 0).mean()
        self.scores.append(float(score))
        if self.verbose:
            print(f"Validation score: {score:f}")
