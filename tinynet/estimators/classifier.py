"""MLPClassifier: from labels to targets, and from outputs back to labels."""

from typing import Any, Self

import numpy as np
from sklearn import neural_network
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

import tinynet as tn
from tinynet.estimators.base import MLP
from tinynet.estimators.settings import constraints_like
from tinynet.inputs.arrays import Array, Data


class MLPClassifier(ClassifierMixin, MLP):  # type: ignore[misc]
    """scikit-learn's classifier, for data of any scale. The trained network is `model_`."""

    _parameter_constraints = constraints_like(neural_network.MLPClassifier)

    @available_if(MLP._is_stochastic)  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Data, y: Data, sample_weight: Data = None, classes: Data = None
    ) -> Self:
        """Train for one more epoch. The first call needs `classes`: every label that will come."""
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit")
        return self._one_epoch(X, y, sample_weight, classes)

    def predict_proba(self, X: Data) -> Array:
        p = self._outputs(X)
        if len(self.classes_) == 1:
            return np.ones_like(p)
        return np.hstack([1 - p, p]) if p.shape[1] == 1 else p

    def predict_log_proba(self, X: Data) -> Array:
        return np.log(self.predict_proba(X))

    def predict(self, X: Data) -> Array:
        p = self.predict_proba(X)
        if self.out_activation_ == "logistic" and self.n_outputs_ > 1:
            return (p > 0.5).astype(int)
        labels: Array = self.classes_[p.argmax(axis=1)]
        return labels

    def _encode(self, y: Array, resumes: bool, partial: bool, classes: Data) -> tuple[Array, str]:
        if y.ndim == 2 and y.shape[1] > 1:
            if not np.isin(y, (0, 1)).all():
                raise ValueError("y has several columns, so each must hold only 0 and 1")
            self._expect(np.arange(y.shape[1]), resumes)
            return y == 1, "logistic"
        y = column_or_1d(y, warn=True) if y.ndim == 2 else y
        if not (resumes and partial):  # a later partial_fit needs only the label check below
            check_classification_targets(y)
        if classes is not None or not partial:
            self._expect(np.unique(classes if partial else y), resumes)
        one_hot = y[:, None] == self.classes_
        if unknown := y[~one_hot.any(axis=1)].tolist():
            raise ValueError(f"y holds {unknown[0]!r}, but the classes are {self.classes_}")
        return (one_hot, "softmax") if len(self.classes_) > 2 else (one_hot[:, -1:], "logistic")

    def _expect(self, classes: Array, resumes: bool) -> None:
        if not resumes:
            self.classes_ = classes
        elif classes.tolist() != self.classes_.tolist():
            raise ValueError(
                f"the classes were {self.classes_} and now are {classes}, but training can go on "
                "only with the same ones: fit afresh, with warm_start=False"
            )

    def _new_model(self) -> tn.Sequential:
        model = super()._new_model()
        model.metadata["classes"] = self.classes_.tolist()
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
