"""scikit-learn's solvers, made from tinynet's optimizers.

It minimises the loss + ½ · alpha · Σ weights² / rows, which spares the biases. Our loss is `gain`
times its loss, so the penalty, the rate, epsilon and the tolerance are scaled to match.
"""

import math

import numpy as np

import tinynet as tn
from tinynet.estimators.network import Rows
from tinynet.estimators.settings import Settings
from tinynet.optimizers.full_batch import FullBatchOptimizer


class Stochastic(tn.Optimizer):
    """Adam or SGD, after adding the penalty's gradient. `lr` is scikit-learn's learning rate."""

    def __init__(self, parameters: list[tn.Parameter], settings: Settings, gain: float) -> None:
        super().__init__(parameters, settings.learning_rate_init)
        self.solver, self._gain = settings.solver, gain
        self._epsilon = settings.epsilon
        self._rule: tn.Adam | tn.SGD
        if self.solver == "adam":
            self._rule = tn.Adam(parameters, self.lr, betas=(settings.beta_1, settings.beta_2))
        else:
            momentum = settings.momentum
            nesterov = bool(settings.nesterovs_momentum and momentum)
            self._rule = tn.SGD(parameters, self.lr / gain, momentum=momentum, nesterov=nesterov)

    def plan_epochs(self, alpha: float, rows: Rows, batch: int) -> None:
        """Each batch divides alpha by its own size, and the last may be short."""
        count = len(rows.target)
        sizes = np.diff([*range(0, count, batch), count])
        self._decays: list[float] = (alpha * count / (sizes * rows.total_weight())).tolist()
        self._steps, self._share = 0, alpha / 2 / rows.total_weight()
        self.penalty = 0.0  # the sum over the steps, as each counts for its share of an epoch

    def step(self) -> None:
        if decay := self._gain * self._decays[self._steps % len(self._decays)]:
            for weight in self.parameters[::2]:
                value = weight.value
                weight.grad += decay * value
                self.penalty += self._share * float(np.vdot(value, value))
        self._steps += 1
        rule = self._rule
        if isinstance(rule, tn.Adam):  # scikit-learn adds epsilon before the bias correction
            correction = math.sqrt(1 - rule.betas[1] ** (rule.steps + 1))
            rule.eps = self._gain * self._epsilon / correction
        elif rule.lr != (lr := self.lr / self._gain):
            for velocity in rule.velocities:  # there, past gradients keep the rate that they had
                velocity *= rule.lr / lr
            rule.lr = lr
        rule.step()


def full_batch(
    parameters: list[tn.Parameter], solver: str, decay: float, tol: float
) -> FullBatchOptimizer:
    kind = tn.LBFGS if solver == "lbfgs" else tn.LevenbergMarquardt
    return kind(parameters, weight_decay=[decay, 0.0] * (len(parameters) // 2), tol=tol)
