"""The steps of a fit: read and scale the data, choose how long to train, and train.

The scaling is then folded into the weights, so that `model_` takes raw data.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

import tinynet as tn
from tinynet.estimators.network import Network, Rows, with_dense_input
from tinynet.estimators.reading import read_examples, read_x
from tinynet.estimators.settings import Settings
from tinynet.estimators.training import DivergedError, Record, Training
from tinynet.estimators.validation import choose_epochs, compare_with_constant, validation_splits
from tinynet.inputs.arrays import Array, Data
from tinynet.inputs.settings import count
from tinynet.inputs.tables import column_names


class Values(list[Array]):
    """The arrays of some parameters. Assigning to an item assigns to its parameter."""

    def __init__(self, parameters: list[tn.Parameter]) -> None:
        super().__init__(parameter.value for parameter in parameters)
        self._parameters = parameters

    def __setitem__(self, index: Any, new: Any) -> None:
        values = list(self)
        values[index] = new
        shapes, expected = [np.shape(v) for v in values], [v.shape for v in self]
        if shapes != expected:
            raise ValueError(f"the arrays have shapes {shapes}, but {expected} are expected")
        for parameter, value in zip(self._parameters, values):
            parameter.value[...] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # a copy is a plain list


class MLP(Settings):
    model_: tn.Sequential
    _network: Network

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train from the start or, with `warm_start`, from the present weights."""
        with self._unchanged_on_error():
            scaled = self._begin(X, y, sample_weight, self.warm_start and hasattr(self, "model_"))
            if self._is_stochastic():
                self._record.made_for = None  # scikit-learn's warm start begins with no momentum
            if self.max_iter or self.n_iter_no_change or self.early_stopping:
                problem = self._fit_by_scikit_learns_rule(scaled)
            else:
                problem = self._fit_by_default_rule(scaled)
        if self._record.has_reached(self.max_fun):
            problem = f"training reached max_fun={self.max_fun} before it had converged: raise it"
        if not (self._is_stochastic() or self.warm_start):  # L-BFGS's state would bloat a pickle
            self._record.optimizer = self._record.made_for = None
        if problem:
            warnings.warn(problem, ConvergenceWarning, stacklevel=2)
        return self

    def _fit_by_default_rule(self, scaled: Rows) -> str | None:
        """Choose the epochs on validation splits, then train on all rows. Returns any warning."""
        network, record = self._network, self._record
        model, x = with_dense_input(network.scaled, scaled.x)
        rows = scaled._replace(x=x)
        training = Training(self, network, record, rows, by_default=True)
        if splits := validation_splits(scaled, 0.2, network):
            if not record.losses and self._is_stochastic():
                network.start_at_mean(rows)
            epochs, in_trials = choose_epochs(self, network, record, model, rows, splits)
        else:  # there is no validation split, so fit the rows as closely as possible
            epochs, in_trials, training.alpha_falls = training.most_epochs, np.zeros(2), False
        self._train(training, model, epochs)
        at_the_end = compare_with_constant(network, model, rows, rows)
        is_no_better = any(loss > 0.99 * constant for loss, constant in (in_trials, at_the_end))
        if is_no_better and np.ptp(rows.target, axis=0).any():
            return (
                "the model predicts no better than a constant. If y does depend on X, try another "
                "solver or a larger network, or set max_iter to train for longer"
            )
        return None

    def _fit_by_scikit_learns_rule(self, scaled: Rows) -> str | None:
        """Train to `max_iter`, or until the loss stops falling. Returns any warning."""
        model, x = with_dense_input(self._network.scaled, scaled.x)
        rows, validation = scaled._replace(x=x), None
        if self.early_stopping:
            validation = rows  # score the training rows if there is no validation split
            if splits := validation_splits(scaled, self.validation_fraction, self._network):
                rows, validation = rows.take(~splits[0]), rows.take(splits[0])
        training = Training(self, self._network, self._record, rows, by_default=False)
        try:
            self._train(training, model, training.most_epochs, validation)
        except DivergedError as error:
            if not training.scores:
                raise
            training.scores.append(math.nan)
            self._publish(training)
            return f"{error}. The best weights are kept."
        converged = training.converged or getattr(self._record.optimizer, "converged", False)
        if self.n_iter_ == self.max_iter and not converged:
            return f"training reached max_iter={self.max_iter} before it had converged: raise it"
        return None

    def _one_epoch(self, X: Data, y: Data, sample_weight: Data, classes: Data = None) -> Self:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True: set it to False")
        with self._unchanged_on_error():
            scaled = self._begin(X, y, sample_weight, hasattr(self, "model_"), True, classes)
            model, x = with_dense_input(self._network.scaled, scaled.x)
            rows = scaled._replace(x=x)
            self._train(Training(self, self._network, self._record, rows, False), model, 1)
        return self

    @contextmanager
    def _unchanged_on_error(self) -> Iterator[None]:
        """If a fit from scratch fails before it has set `model_`, restore the old attributes."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            if not hasattr(self, "model_"):
                self.__dict__ = before
            raise

    def _encode(self, y: Array, resumes: bool, partial: bool, classes: Data) -> tuple[Array, str]:
        """y as a table of numbers, and the name of the activation that predicts it."""
        raise NotImplementedError

    def _begin(
        self,
        x: Data,
        y: Data,
        weights: Data,
        resumes: bool,
        partial: bool = False,
        classes: Data = None,
    ) -> Rows:
        """Check everything, make the network ready, and return the scaled rows."""
        if not (partial and resumes):  # once is enough for a stream, as in scikit-learn
            self._validate_params()
        if not resumes:
            self.__dict__.pop("model_", None)
            self._names = column_names(x), column_names(y, "y")
        x, y, weights = read_examples(self, x, y, weights, resumes)
        if self.solver == "lm" and sparse.issparse(x):
            raise ValueError('solver="lm" needs a dense X: use X.toarray(), or solver="lbfgs"')
        target, output = self._encode(y, resumes, partial, classes)
        rows, width = Rows(x, target, weights), target.shape[1]
        if weights is not None and not weights.all():
            rows = rows.take(weights > 0)
        if not resumes:
            hidden = np.atleast_1d(self.hidden_layer_sizes).tolist()
            sizes = [x.shape[1], *(count(n, "each of hidden_layer_sizes") for n in hidden), width]
            self._network, self._record = Network(sizes, self.activation, output, x.dtype), Record()
        elif width != self.n_outputs_:
            raise ValueError(f"y has {width} columns, but it had {self.n_outputs_} before")
        if self.standardize:
            self._network.measure(rows)
        if resumes:
            self._network.unfold(self.model_)
        else:
            self._network.start(check_random_state(self.random_state))
        return self._network.scale(rows)

    def _train(
        self, training: Training, model: tn.Sequential, epochs: int, validation: Rows | None = None
    ) -> None:
        """Train, and update the fitted attributes. Ctrl-C updates them too; divergence does not."""
        try:
            training.run(model, epochs, validation)
        except KeyboardInterrupt:
            self._publish(training)
            raise
        self._publish(training)

    def _publish(self, training: Training) -> None:
        network, record = self._network, self._record
        record.rows_seen = training.rows_seen()
        record.losses += training.losses
        record.scores += training.scores
        self.n_layers_, self.n_outputs_ = len(network.sizes), network.sizes[-1]
        self.n_iter_, self.t_ = len(training.losses), record.rows_seen
        self.loss_curve_ = record.losses
        self.loss_ = record.losses[-1] if record.losses else math.nan
        scored = self.early_stopping
        self.best_loss_ = None if scored else min(record.losses, default=math.inf)
        self.validation_scores_ = record.scores if scored else None
        self.best_validation_score_ = max(record.scores, default=-math.inf) if scored else None
        model = self.model_ if hasattr(self, "model_") else self._new_model()
        network.fold(model)
        self.model_ = model

    def _new_model(self) -> tn.Sequential:
        model = self._network.new_model()
        model.input_names, y_names = self._names
        if len(y_names or ()) == self.n_outputs_:
            model.output_names = y_names
        return model

    def _outputs(self, x: Data) -> Array:
        check_is_fitted(self)
        model, x = with_dense_input(self.model_, read_x(self, x))
        return model.predict(x)

    @property
    def out_activation_(self) -> str:
        """It cannot be assigned. A classifier's logits are `model_[:-1].predict(X)`."""
        check_is_fitted(self)
        return self._network.output

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, for data in the user's units. They are `model_`'s own arrays."""
        check_is_fitted(self)
        return Values(self.model_.parameters()[::2])

    @coefs_.setter
    def coefs_(self, arrays: list[Array]) -> None:
        self.coefs_[:] = arrays

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases."""
        check_is_fitted(self)
        return Values(self.model_.parameters()[1::2])

    @intercepts_.setter
    def intercepts_(self, arrays: list[Array]) -> None:
        self.intercepts_[:] = arrays

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
