"""The course of a fit: read, scale, choose how long to train, train, and fold the scale back in."""

import math
import warnings
from typing import Any, Self

from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from tinynet.estimators.fitted import Fitted
from tinynet.estimators.holdout import kind_of_table, split
from tinynet.estimators.network import Network, Rows
from tinynet.estimators.outputs import Output
from tinynet.estimators.reading import read_examples
from tinynet.estimators.stopping import EarlyStopping, HeldOut, Stopping
from tinynet.estimators.training import DivergedError, Record, Training
from tinynet.estimators.trials import choose_epochs
from tinynet.inputs.arrays import Array, Data
from tinynet.inputs.tables import column_names


class MLP(Fitted):
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train from the start or, with `warm_start`, from the present weights."""
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        given = self._begin(X, y, sample_weight, resumes)
        network, record = self._network, self._record
        record.optimizer = None
        table = kind_of_table(given.x)
        model, rows = network.prepare(given)
        epochs = choose_epochs(self, network, model, rows, table)
        needs_time = self.max_iter is None or self.early_stopping or table == "cases"
        patient = needs_time and self.n_iter_no_change is None
        stopping = Stopping(self, network, rows, patient)
        if self.early_stopping:
            fraction, has_classes = self.validation_fraction, network.output.has_classes
            pairs = split(rows, has_classes, fraction, network.rng) if table == "sample" else []
            rows, held = pairs[0] if pairs else (rows, rows)
            stopping = EarlyStopping(self, network, rows, patient, HeldOut(network, model, held))
        training = Training(self, network, record, model, rows, stopping, self.verbose)
        self._train(training, epochs)
        self._warn_of_limits(training)
        return self

    def _one_epoch(self, X: Data, y: Data, sample_weight: Data, classes: Data = None) -> Self:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True: set it to False")
        given = self._begin(X, y, sample_weight, self.__sklearn_is_fitted__(), True, classes)
        network = self._network
        model, rows = network.prepare(given)
        stopping = Stopping(self, network, rows, patient=False)
        self._train(Training(self, network, self._record, model, rows, stopping, self.verbose), 1)
        return self

    def _encode(
        self, y: Array, resumes: bool, partial: bool, classes: Data
    ) -> tuple[Array, Output]:
        """y as a table of numbers, and how the network must end to predict it."""
        raise NotImplementedError

    def _begin(
        self,
        x: Data,
        y: Data,
        weights: Data,
        resumes: bool,
        partial: bool = False,
        classes: Any = None,
    ) -> Rows:
        """Check everything, and make the network ready for these rows."""
        if not (partial and resumes):  # once is enough for a stream, as in scikit-learn
            self._validate_params()
        if not resumes:
            self.__dict__.pop("model_", None)  # if this fit fails, new labels must not meet it
            self._x_names, self._y_names = column_names(x), column_names(y, "y")
        x, y, weights = read_examples(self, x, y, weights, resumes)
        if self.solver == "lm" and sparse.issparse(x):
            raise ValueError('solver="lm" needs a dense X: use X.toarray(), or solver="lbfgs"')
        target, output = self._encode(y, resumes, partial, classes)
        rows = Rows(x, target, weights)
        if weights is not None and not weights.all():
            rows = rows.take(weights > 0)
        if resumes:
            if output.width != (width := self._network.output.width):
                raise ValueError(f"y has {output.width} columns, but it had {width} before")
            self._network.unfold(self.model_)
            if self.standardize:
                self._network.rescale(rows, may_grow=not partial)
        else:
            self._network = Network(x.shape[1], self._hidden_sizes(), self.activation, output)
            self._record = Record()
            if self.standardize:
                self._network.measure(rows)
            self._network.start(check_random_state(self.random_state), x.dtype)
        return rows

    def _train(self, training: Training, epochs: int) -> None:
        """After Ctrl-C the estimator has its training so far; after divergence, none of it."""
        try:
            training.run(epochs)
        except DivergedError as error:
            if training.stopping.best is None:
                raise
            training.stopping.scores.append(math.nan)
            warnings.warn(f"{error}. The best weights are kept.", ConvergenceWarning, 3)
        except KeyboardInterrupt:
            self._publish(training)
            raise
        self._publish(training)

    def _publish(self, training: Training) -> None:
        network, record = self._network, self._record
        training.add_to_record()
        self.n_layers_, self.n_outputs_ = len(network.sizes), network.output.width
        self.n_iter_, self.t_ = len(training.losses), record.rows_seen
        self.loss_curve_ = record.losses
        self.loss_ = record.losses[-1] if record.losses else math.nan
        watched = isinstance(training.stopping, EarlyStopping)
        self.best_loss_ = None if watched else record.lowest_loss
        self.validation_scores_ = record.scores if watched else None
        self.best_validation_score_ = max(record.scores, default=-math.inf) if watched else None
        if self.__sklearn_is_fitted__():
            network.fold(self.model_)
            return
        model = network.new_model()
        network.fold(model)
        model.input_names = self._x_names
        if len(self._y_names or ()) == self.n_outputs_:
            model.output_names = self._y_names
        self.model_ = model  # last, as this is what makes it fitted

    def _warn_of_limits(self, training: Training) -> None:
        if training.converged:
            return
        if training.is_out_of_evaluations():
            limit = f"max_fun={self.max_fun}"
        elif len(training.losses) == self.max_iter:
            limit = f"max_iter={self.max_iter}"
        else:
            return
        message = f"training reached {limit} before it had converged: raise that limit"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
