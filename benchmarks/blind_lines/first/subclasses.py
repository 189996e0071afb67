"""Subclasses of tinynet.Layer.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


class RowNorm(tn.Layer):
    def __init__(self, rng, width):
        self.gain = tn.Parameter(rng.uniform(0.5, 1.5, size=width))
        self.shift = tn.Parameter(rng.normal(size=width))

    def forward(self, x):
        std = np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        xhat = (x - x.mean(axis=1, keepdims=True)) / std
        return xhat * self.gain.value + self.shift.value, (xhat, std)

    def backward(self, grad, cache):
        xhat, std = cache
        self.gain.grad = (grad * xhat).sum(axis=0)
        self.shift.grad = grad.sum(axis=0)
        g = grad * self.gain.value
        m1 = g.sum(axis=1, keepdims=True)  # slip: m1 = g.mean(axis=1, keepdims=True)
        m2 = (g * xhat).mean(axis=1, keepdims=True)
        return (g - m1 - xhat * m2) / std


def case_layer_norm_in_a_model():
    rng = np.random.default_rng(128)
    model = tn.Sequential(tn.Dense(3, 5, rng=rng), RowNorm(rng, 5), tn.Dense(5, 2, rng=rng))
    return tn.gradcheck(model, rng.normal(size=(6, 3)))


class GatedUnit(tn.Layer):
    def __init__(self, rng, n_in, n_out):
        self.W = tn.Parameter(rng.normal(size=(n_in, n_out)))
        self.G = tn.Parameter(rng.normal(size=(n_in, n_out)))

    def forward(self, x):
        value = x @ self.W.value
        gate = 1 / (1 + np.exp(-x @ self.G.value))
        return value * gate, (x, value, gate)

    def backward(self, grad, cache):
        x, value, gate = cache
        dvalue = grad * gate
        dgate = grad * value
        dpre = dgate * gate * (1 - gate)
        self.W.grad = x.T @ dvalue
        self.G.grad = x.T @ dpre
        dx = dvalue @ self.W.value.T
        dx += dpre @ self.W.value.T  # slip: dx += dpre @ self.G.value.T
        return dx


def case_gated_unit():
    rng = np.random.default_rng(129)
    return tn.gradcheck(GatedUnit(rng, 4, 3), rng.normal(size=(5, 4)))


class SwishBlock(tn.Layer):
    def __init__(self, rng, width, inner):
        self.up = tn.Parameter(rng.normal(size=(width, inner)))
        self.down = tn.Parameter(rng.normal(size=(inner, width)))

    def forward(self, x):
        z = x @ self.up.value
        s = 1 / (1 + np.exp(-z))
        return x + (z * s) @ self.down.value, (x, z, s)

    def backward(self, grad, cache):
        x, z, s = cache
        self.down.grad = (z * s).T @ grad
        da = grad @ self.down.value.T
        slope = z * s * (1 - s)  # slip: slope = s + z * s * (1 - s)
        dz = da * slope
        self.up.grad = x.T @ dz
        return grad + dz @ self.up.value.T


def case_swish_block():
    rng = np.random.default_rng(130)
    model = tn.Sequential(tn.Dense(2, 3, rng=rng), SwishBlock(rng, 3, 6), tn.Dense(3, 1, rng=rng))
    return tn.gradcheck(model, rng.normal(size=(5, 2)))
