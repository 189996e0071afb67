"""The parameters that both estimators take."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from tinynet.inputs.settings import count

USUAL_EPOCHS, USUAL_PATIENCE, USUAL_BATCH = 200, 10, 200  # scikit-learn's defaults


@dataclass(repr=False, eq=False)
class Settings(BaseEstimator):  # type: ignore[misc]
    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    max_iter: int | None = None
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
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

    def _hidden_sizes(self) -> list[int]:
        sizes = np.atleast_1d(self.hidden_layer_sizes).tolist()
        return [count(size, "each of hidden_layer_sizes") for size in sizes]

    def _batch(self, rows: int) -> int:
        if not self._is_stochastic():
            return rows
        return min(rows, USUAL_BATCH if self.batch_size == "auto" else int(self.batch_size))

    def _steps_per_epoch(self, rows: int) -> int:
        return -(-rows // self._batch(rows))


def constraints_like(twin: Any) -> dict[str, list[Any]]:
    """What each parameter may be: as in scikit-learn's class, and our additions."""
    allowed: dict[str, list[Any]] = dict(twin._parameter_constraints, standardize=["boolean"])
    for name in ("max_iter", "n_iter_no_change"):
        allowed[name] = [*allowed[name], None]
    return allowed
