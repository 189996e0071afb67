"""Adam (Kingma and Ba, 2015): give every entry a step size of its own."""

import math
from collections.abc import Iterable

import numpy as np

from tinynet.backprop.optimizers import Optimizer
from tinynet.support.parameters import Pack, Parameter
from tinynet.support.settings import number


class Adam(Optimizer):
    """value ← value − lr · m̂ / (√v̂ + eps).

    m and v are fading means of grad and grad². They start at zero, so after t steps they are too
    small by a known factor, which m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ) undo.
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
        self._pack = Pack(self.parameters, memories=2)

    def step(self) -> None:
        self.steps += 1
        beta1, beta2 = self.betas
        m_shortfall, root_v_shortfall = 1 - beta1**self.steps, math.sqrt(1 - beta2**self.steps)
        # Top and bottom are multiplied by √(1 − β₂ᵗ), to correct two scalars and not two arrays.
        rate, eps = self.lr / m_shortfall * root_v_shortfall, self.eps * root_v_shortfall
        for value, grad, m, v in self._pack.blocks():
            if self.weight_decay:
                grad = grad + self.weight_decay * value
            m += (1 - beta1) * (grad - m)
            v += (1 - beta2) * (grad * grad - v)
            value -= rate * m / (np.sqrt(v) + eps)
