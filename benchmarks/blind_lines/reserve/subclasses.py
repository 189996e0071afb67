"""Subclasses of tinynet.Layer.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


class Highway(tn.Layer):
    def __init__(self, rng, width):
        self.H = tn.Parameter(0.7 * rng.normal(size=(width, width)))
        self.T = tn.Parameter(0.7 * rng.normal(size=(width, width)))

    def forward(self, x):
        h = np.tanh(x @ self.H.value)
        t = 1 / (1 + np.exp(-x @ self.T.value))
        return t * h + (1 - t) * x, (x, h, t)

    def backward(self, grad, cache):
        x, h, t = cache
        dh = grad * t * (1 - h**2)
        dt = grad * (h - x) * t * (1 - t)
        self.H.grad = dh.T @ x  # slip: self.H.grad = x.T @ dh
        self.T.grad = x.T @ dt
        carried = grad * (1 - t)
        return carried + dh @ self.H.value.T + dt @ self.T.value.T


def case_highway():
    rng = np.random.default_rng(219)
    model = tn.Sequential(tn.Dense(2, 4, rng=rng), Highway(rng, 4), tn.Dense(4, 1, rng=rng))
    return tn.gradcheck(model, rng.normal(size=(6, 2)))


class RadialBasis(tn.Layer):
    def __init__(self, rng, n_in, units):
        self.centres = tn.Parameter(rng.normal(size=(units, n_in)))
        self.beta = tn.Parameter(rng.uniform(0.2, 0.6, size=units))

    def forward(self, x):
        diff = x[:, None, :] - self.centres.value
        dist = (diff**2).sum(axis=2)
        out = np.exp(-self.beta.value * dist)
        return out, (diff, dist, out)

    def backward(self, grad, cache):
        diff, dist, out = cache
        dpower = grad * out
        self.beta.grad = -(dpower * dist).sum(axis=0)
        ddist = -dpower * self.beta.value
        ddiff = ddist[:, :, None] * diff  # slip: ddiff = 2 * ddist[:, :, None] * diff
        self.centres.grad = -ddiff.sum(axis=0)
        return ddiff.sum(axis=1)


def case_radial_basis():
    rng = np.random.default_rng(220)
    model = tn.Sequential(RadialBasis(rng, 2, 4), tn.Dense(4, 1, rng=rng))
    return tn.gradcheck(model, rng.normal(size=(5, 2)))
