"""The parameters that both estimators take. Where one is None, training.py chooses its value."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.base import BaseEstimator


@dataclass(repr=False, eq=False)
class Settings(BaseEstimator):  # type: ignore[misc]
    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float | None = None
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float | None = None
    power_t: float = 0.5
    max_iter: int | None = None
    shuffle: bool = True
    random_state: Any = None
    tol: float | None = None
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float | None = None
    max_fun: int = 15_000
    standardize: bool = True

    def _is_stochastic(self) -> bool:
        return self.solver in ("adam", "sgd")


def constraints_like(twin: Any) -> dict[str, list[Any]]:
    """What each parameter may be: as in scikit-learn's class, and our additions."""
    allowed: dict[str, list[Any]] = dict(twin._parameter_constraints, standardize=["boolean"])
    for name in ("alpha", "learning_rate_init", "max_iter", "tol", "n_iter_no_change"):
        allowed[name] = [*allowed[name], None]
    return allowed
