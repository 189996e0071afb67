"""MLPRegressor: quantities by squared error, or counts by the Poisson loss."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from sklearn import neural_network
from sklearn.base import RegressorMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if

from tinynet.estimators.base import MLP
from tinynet.estimators.settings import constraints_like
from tinynet.inputs.arrays import Array, Data, as_floats, own_dtype
from tinynet.inputs.tables import as_numbers


@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorMixin, MLP):  # type: ignore[misc]
    """scikit-learn's regressor, for data of any scale. The trained network is `model_`."""

    _: KW_ONLY
    loss: str = "squared_error"

    _parameter_constraints = constraints_like(neural_network.MLPRegressor) | {
        "loss": [StrOptions({"squared_error", "poisson"})],
        "solver": [StrOptions({"adam", "sgd", "lbfgs", "lm"})],
    }

    @available_if(MLP._is_stochastic)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train for one more epoch."""
        return self._one_epoch(X, y, sample_weight)

    def predict(self, X: Data) -> Array:
        y = self._outputs(X)
        return y.ravel() if y.shape[1] == 1 else y

    def _encode(self, y: Array, resumes: bool, partial: bool, classes: Data) -> tuple[Array, str]:
        numbers = as_numbers(y, "y").reshape(len(y), -1)
        target = as_floats(numbers, own_dtype(numbers), "y")
        if self.loss == "squared_error":
            return target, "identity"
        if target.min() < 0:
            raise ValueError(f'y holds {target.min():g}, but loss="poisson" takes none below 0')
        if self.solver == "lm":
            raise ValueError('solver="lm" minimises squared error alone: use solver="lbfgs"')
        return target, "exp"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
