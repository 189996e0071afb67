"""scikit-learn estimators over `fit`, for pipelines, cross-validation and grid search."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import tinynet as tn
from tinynet.data import Array, Data, as_numbers, column_names, count, number
from tinynet.extras import needs

with needs("scikit-learn", "tinynet.estimators"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.model_selection import train_test_split
    from sklearn.utils import check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

__all__ = ["MLPClassifier", "MLPRegressor"]

_ACTIVATIONS = {"relu": tn.ReLU, "tanh": tn.Tanh, "logistic": tn.Sigmoid, "identity": None}


@dataclass(repr=False, eq=False)
class _MLP(BaseEstimator):  # type: ignore[misc]
    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate_init: float = 1e-3
    max_iter: int | None = None
    tol: float = 1e-4
    n_iter_no_change: int | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    random_state: Any = None

    def _read(self, x: Data, y: Data, **checks: Any) -> tuple[Array, Array]:
        """Check the training data, and note its width and column names."""
        self.__dict__.pop("model_", None)  # a refit that fails must not pair it with new labels
        self._names = column_names(x)
        names = self._names if isinstance(x, Mapping) else None
        if np.ma.is_masked(y):
            raise ValueError("y has masked values: drop those rows")
        dtypes = [np.float64, np.float32]
        x, y = validate_data(self, _unwrap(x), y, multi_output=True, dtype=dtypes, **checks)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        return x, y

    def _train(
        self, x: Array, y: Array, sample_weight: Data, outputs: int, last: Any, loss: tn.Loss
    ) -> None:
        if self.activation not in _ACTIVATIONS:
            raise ValueError(f"activation must be in {list(_ACTIVATIONS)}, not {self.activation!r}")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        rng = np.random.default_rng(seed)
        sizes = [x.shape[1], *np.atleast_1d(self.hidden_layer_sizes).tolist(), outputs]
        activation = _ACTIVATIONS[self.activation]
        model = tn.mlp(sizes, activation=activation, output=last, rng=rng, dtype=x.dtype)

        weights = _check_sample_weight(sample_weight, x, ensure_non_negative=True)
        validation = None
        if self.early_stopping:
            x, x_held, y, y_held, weights, _ = train_test_split(
                *(array[weights > 0] for array in (x, y, weights)),
                test_size=self.validation_fraction,
                random_state=seed,
                stratify=y[weights > 0] if last and y.ndim == 1 else None,
            )
            validation = x_held, y_held
        batch = min(
            len(x), 200 if self.batch_size == "auto" else count(self.batch_size, "batch_size")
        )

        # On little data an epoch is a step or two, so the default limits are counted in steps too.
        steps = math.ceil(len(x) / batch)
        epochs = (
            max(200, 5000 // steps) if self.max_iter is None else count(self.max_iter, "max_iter")
        )
        patience = max(10, 200 // steps) if self.n_iter_no_change is None else self.n_iter_no_change
        patience = count(min(patience, epochs), "n_iter_no_change")
        # scikit-learn's losses add over the outputs, and its squared error is halved.
        ours_to_theirs = 1 if last is tn.Softmax else (1 if last else 2) / outputs
        decay = number(self.alpha, "alpha") / (batch * float(weights.mean()) or 1)
        history = tn.fit(
            model,
            x,
            y,
            loss=loss,
            optimizer=_DecayOnWeights(model, self._optimizer, decay, ours_to_theirs),
            epochs=epochs,
            batch_size=batch,
            validation=validation,
            patience=patience if validation else None,
            sample_weight=None if sample_weight is None else weights,
            on_epoch=None if validation else _Plateau(number(self.tol, "tol"), patience),
            rng=rng,
            progress=False,
        )
        model.input_names = self._names
        self.model_, self.loss_curve_ = model, history.loss
        self.loss_, self.n_iter_ = history.loss[-1], len(history.loss)

    def _optimizer(
        self, parameters: list[tn.Parameter], decay: float, scale: float
    ) -> tn.Optimizer:
        """For a gradient that is `scale` times scikit-learn's."""
        lr, decay = number(self.learning_rate_init, "learning_rate_init"), decay * scale
        if self.solver == "adam":
            betas = self.beta_1, self.beta_2
            return tn.Adam(parameters, lr, betas=betas, eps=self.epsilon, weight_decay=decay)
        if self.solver == "sgd":
            nesterov = self.nesterovs_momentum and self.momentum > 0
            return tn.SGD(
                parameters,
                lr / scale,
                momentum=self.momentum,
                nesterov=nesterov,
                weight_decay=decay,
            )
        raise ValueError(f'solver must be "adam" or "sgd", not {self.solver!r}')

    def _outputs(self, x: Data) -> Array:
        check_is_fitted(self, "model_")
        if not (self.model_.input_names and column_names(x)):  # the model matches names itself
            x = validate_data(self, _unwrap(x), reset=False)
        return self.model_.predict(x)


class MLPClassifier(ClassifierMixin, _MLP):  # type: ignore[misc]
    """A classifier with scikit-learn's parameters. The trained network is `model_`."""

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        x, y = self._read(X, y)
        check_classification_targets(y)
        self._multilabel = type_of_target(y) == "multilabel-indicator"
        if self._multilabel:
            self.classes_ = np.arange(y.shape[1])
        else:
            self.classes_, y = np.unique(column_or_1d(y, warn=True), return_inverse=True)
        classes = len(self.classes_)
        if classes < 2:
            raise ValueError(f"y holds 1 class, {self.classes_[0]}, but two or more are needed")
        if self._multilabel or classes == 2:
            self._train(x, y, sample_weight, y[0].size, tn.Sigmoid, tn.BCE())
        else:
            self._train(x, y, sample_weight, classes, tn.Softmax, tn.CrossEntropy())
        return self

    def predict_proba(self, X: Data) -> Array:
        p = self._outputs(X)
        return np.hstack([1 - p, p]) if p.shape[1] == 1 else p

    def predict_log_proba(self, X: Data) -> Array:
        return np.log(self.predict_proba(X))

    def predict(self, X: Data) -> Array:
        p = self.predict_proba(X)
        return (p > 0.5).astype(int) if self._multilabel else self.classes_[p.argmax(axis=1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class MLPRegressor(RegressorMixin, _MLP):  # type: ignore[misc]
    """A regressor with scikit-learn's parameters. The trained network is `model_`."""

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        x, y = self._read(X, y, y_numeric=True)
        self._train(x, y, sample_weight, y[0].size, None, tn.MSE())
        return self

    def predict(self, X: Data) -> Array:
        y = self._outputs(X)
        return y.ravel() if y.shape[1] == 1 else y

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class _DecayOnWeights(tn.Optimizer):
    """Two optimizers as one, as scikit-learn's `alpha` spares the biases."""

    def __init__(self, model: tn.Layer, make: Any, decay: float, scale: float) -> None:
        super().__init__(model.parameters())
        weights, biases = self.parameters[::2], self.parameters[1::2]
        self._optimizers = make(weights, decay, scale), make(biases, 0.0, scale)

    def step(self) -> None:
        for optimizer in self._optimizers:
            optimizer.step()


@dataclass
class _Plateau:
    """Stops once `patience` epochs together have lowered the loss by less than `tol`."""

    tol: float
    patience: int
    best: float = math.inf
    best_epoch: int = 0

    def __call__(self, history: tn.History) -> bool:
        if history.loss[-1] < self.best - self.tol:
            self.best, self.best_epoch = history.loss[-1], len(history.loss)
        return len(history.loss) - self.best_epoch >= self.patience


def _unwrap(x: Data) -> Data:
    """Read the forms that scikit-learn would refuse or, with a mask or dates, misread."""
    dtypes = list(x.dtypes) if hasattr(x, "columns") else [getattr(x, "dtype", None)]
    has_dates = any(getattr(dtype, "kind", None) in ("m", "M") for dtype in dtypes)
    return as_numbers(x, "X") if has_dates or isinstance(x, Mapping | np.ma.MaskedArray) else x
