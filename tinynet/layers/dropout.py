"""Silence random units during training, so that the network cannot lean on any one of them."""

from __future__ import annotations

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.inputs.arrays import Array, Data, Seed
from tinynet.inputs.settings import number
from tinynet.model.checks import as_batch, as_gradient


class Dropout(Layer):
    """Zeroes each entry with probability p in `forward`, and none in `predict`."""

    def __init__(self, p: float = 0.5, *, rng: Seed = None) -> None:
        self.p = number(p, "p", most=1)
        if self.p == 1:
            raise ValueError("p must be below 1, or nothing would get through")
        self.rng = np.random.default_rng(rng)

    def forward(self, x: Data) -> tuple[Array, Array]:
        """y = mask · x, where the mask is 0 or 1 / (1 − p), so that y is x on average."""
        x = as_batch(x, self)
        kept = self.rng.random(x.shape, np.float32) >= self.p  # (rows, features)
        mask = kept * x.dtype.type(1 / (1 - self.p))  # in x's dtype
        return mask * x, mask

    def backward(self, grad: Array, mask: Array) -> Array:
        """dL/dx = grad · mask, which depends on neither the input nor the output."""
        grad = as_gradient(grad, self, mask)
        return grad * mask

    def _predict_block(self, x: Array) -> Array:
        """What `predict` runs: y = x"""
        return x
