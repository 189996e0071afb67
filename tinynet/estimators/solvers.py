"""scikit-learn's "adam" and "sgd", made from tinynet's optimizers.

scikit-learn minimises the loss + ½ · alpha · Σ weights² / rows, with no penalty on the biases. Our
loss is `gain` times its loss, so the penalty, the learning rate and epsilon are scaled to match.
"""

import math

import numpy as np

import tinynet as tn
from tinynet.estimators.network import Network, Rows
from tinynet.estimators.settings import Settings


class Stochastic(tn.Optimizer):
    """Adam or SGD, after adding the penalty's gradient. `lr` is scikit-learn's learning rate."""

    def __init__(self, network: Network, settings: Settings, lr: float) -> None:
        super().__init__(network.parameters, lr)
        self._gain, self._epsilon = network.gain, settings.epsilon
        self._rule: tn.Adam | tn.SGD
        if settings.solver == "adam":
            self._rule = tn.Adam(self.parameters, lr, betas=(settings.beta_1, settings.beta_2))
        else:
            momentum = settings.momentum
            nesterov = bool(settings.nesterovs_momentum and momentum)
            self._rule = tn.SGD(self.parameters, lr, momentum=momentum, nesterov=nesterov)

    def set_penalty(self, alpha: float, rows: Rows, batch: int) -> None:
        """As in scikit-learn, divide alpha by each batch's size. The last batch may be smaller."""
        count = len(rows.target)
        sizes = np.diff([*range(0, count, batch), count])
        self._decays: list[float] = (alpha * count / (sizes * rows.total_weight())).tolist()
        self._steps, self._share = 0, alpha / 2 / rows.total_weight()
        self.penalty = 0.0  # its mean over an epoch, added up step by step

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
            # In scikit-learn's momentum, each past gradient keeps its own step's learning rate.
            for velocity in rule.velocities:
                velocity *= rule.lr / lr
            rule.lr = lr
        rule.step()
