"""Adam (Kingma and Ba, 2015): give every entry a step size of its own."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from tinynet.backprop.layer import Parameter
from tinynet.backprop.optimizers import Optimizer
from tinynet.inputs.settings import number


class Adam(Optimizer):
    """value ← value − lr · m̂ / (√v̂ + eps).

    m and v are decaying sums of grad and grad². Dividing each by the weights in its sum,
    1 + β + β² + … so far, gives the means m̂ and v̂. That is Adam's bias correction.
    """

    def __init__(
        self,
        parameters: Iterable[Parameter],
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(parameters, lr)
        self.betas = tuple(number(beta, "each of betas") for beta in betas)
        if len(self.betas) != 2 or max(self.betas) >= 1:
            raise ValueError(f"betas must be two numbers below 1, not {betas}")
        self.eps = number(eps, "eps", least=1e-30)
        self.weight_decay = number(weight_decay, "weight_decay")
        self.steps = 0
        self.sums = [np.zeros_like(parameter.value) for parameter in self.parameters]  # each m
        self.squares = [np.zeros_like(parameter.value) for parameter in self.parameters]  # each v

    def step(self) -> None:
        self.steps += 1
        beta1, beta2 = self.betas
        m_weights = (1 - beta1**self.steps) / (1 - beta1)
        v_weights = (1 - beta2**self.steps) / (1 - beta2)
        # Fold the bias correction into lr and eps, which is cheaper than dividing m and v by it.
        rate, eps = self.lr / m_weights * math.sqrt(v_weights), self.eps * math.sqrt(v_weights)
        for parameter, m, v in zip(self.parameters, self.sums, self.squares):
            value, grad = parameter.value, parameter.grad
            if self.weight_decay:
                grad = grad + self.weight_decay * value
            m *= beta1
            m += grad
            v *= beta2
            v += grad * grad
            value -= rate * m / (np.sqrt(v) + eps)
