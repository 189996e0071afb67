"""Layer classes that keep caches, gradients, masks and running statistics on self."""

from functools import partial

import numpy as np

from .case import Case, normal, sigmoid


class Dense:
    def __init__(self, n_in, n_out, seed=20, dtype=np.float64):
        start = normal(seed, 0.7, W=(n_in, n_out), b=n_out)
        self.W, self.b = start["W"].astype(dtype), start["b"].astype(dtype)
        self.dW = self.db = None

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, dy):
        self.dW, self.db = self.x.T @ dy, dy.sum(axis=0)
        return dy @ self.W.T


class DenseMisnamed(Dense):
    def backward(self, dy):
        self.dW, self.dB = self.x.T @ dy, dy.sum(axis=0)
        return dy @ self.W.T


class DenseUntransposed(Dense):
    def backward(self, dy):
        self.dW, self.db = self.x.T @ dy, dy.sum(axis=0)
        return dy @ self.W


class DenseStepping(Dense):
    def backward(self, dy):
        self.dW, self.db = self.x.T @ dy, dy.sum(axis=0)
        self.W -= 0.05 * self.dW
        self.b -= 0.05 * self.db
        return dy @ self.W.T


class DensePerSample(Dense):
    def __init__(self, n_in, n_out):
        super().__init__(n_in, n_out)
        self.dW, self.db = np.zeros_like(self.W), np.zeros_like(self.b)

    def reset(self):
        self.dW.fill(0)
        self.db.fill(0)

    def backward(self, dy):
        self.reset()
        for row, grad in zip(self.x, dy):
            self.dW += np.outer(row, grad)
            self.db += grad
        return dy @ self.W.T


class DenseHalfReset(DensePerSample):
    def reset(self):
        self.dW.fill(0)


class DenseTanh(Dense):
    def forward(self, x):
        self.z = super().forward(x)
        return np.tanh(self.z)

    def backward(self, dy):
        return super().backward(dy * (1 - self.z**2))


class Dropout:
    def __init__(self, rate=0.3):
        self.keep = 1 - rate

    def forward(self, x):
        self.mask = np.random.rand(*x.shape) < self.keep
        return x * self.mask / self.keep

    def backward(self, dy):
        return dy * self.mask / self.keep


class DropoutUnscaled(Dropout):
    def backward(self, dy):
        return dy * self.mask


class DropoutRedrawn(Dropout):
    def backward(self, dy):
        return dy * (np.random.rand(*dy.shape) < self.keep) / self.keep


class RandomLeakyRelu:
    def forward(self, x):
        self.slope = np.where(x > 0, 1.0, np.random.uniform(1 / 8, 1 / 3, x.shape))
        return x * self.slope

    def backward(self, dy):
        return dy * self.slope


class Sigmoid:
    def forward(self, x):
        self.out = sigmoid(x)
        return self.out

    def backward(self, dy):
        return dy * self.out * (1 - self.out)


class BatchNorm:
    def __init__(self, size, training=True):
        start = normal(21, gamma=size, beta=size, mean=size, spread=size)
        self.gamma, self.beta = start["gamma"], start["beta"]
        self.running_mean, self.running_var = start["mean"], np.exp(start["spread"])
        self.training = training

    def forward(self, x):
        mean, var = self.running_mean, self.running_var
        if self.training:
            mean, var = x.mean(axis=0), x.var(axis=0)
            self.running_mean = 0.9 * self.running_mean + 0.1 * mean
            self.running_var = 0.9 * self.running_var + 0.1 * var
        self.centred, self.std = x - mean, np.sqrt(var + 1e-3)
        return self.gamma * self.centred / self.std + self.beta

    def backward(self, dy):
        self.dgamma, self.dbeta = np.sum(dy * self.centred / self.std, axis=0), dy.sum(axis=0)
        dxhat = dy * self.gamma
        if not self.training:
            return dxhat / self.std
        return dxhat / self.std + self.through_statistics(dxhat)

    def through_statistics(self, dxhat):
        dvar = -0.5 * np.sum(dxhat * self.centred, axis=0) / self.std**3
        dmean = -np.sum(dxhat, axis=0) / self.std
        return (2 * dvar * self.centred + dmean) / len(dxhat)


class BatchNormMeanOnly(BatchNorm):
    def through_statistics(self, dxhat):
        return -np.mean(dxhat, axis=0) / self.std


class PRelu:
    def __init__(self, size):
        self.alpha = np.linspace(0.1, 0.4, size)

    def forward(self, x):
        self.x = x
        return np.maximum(x, 0) + self.alpha * np.minimum(x, 0)

    def backward(self, dy):
        self.dalpha = np.sum(dy * np.minimum(self.x, 0), axis=0)
        return np.where(self.x > 0, dy, self.alpha * dy)


class Sequential:
    def __init__(self, *layers):
        self.layers = layers

    def forward(self, x):
        for layer in self.layers:
            x = layer.forward(x)
        return x

    def backward(self, dy):
        for layer in reversed(self.layers):
            dy = layer.backward(dy)
        return dy


def single(build, *params, shape=(5, 4), dtype=np.float64):
    """One layer that reads the caller's arrays; the gradient of `p` is left in `dp`."""

    def make():
        layer, x = build(), normal(22, x=shape)["x"].astype(dtype)

        def backward(dy):
            return layer.backward(dy), *(getattr(layer, "d" + name) for name in params)

        arrays = {"x": x} | {name: getattr(layer, name) for name in params}
        return lambda: layer.forward(x), backward, arrays

    return make


def dense(cls, n_out=3):
    return single(partial(cls, 4, n_out), "W", "b")


def bound(cls):
    """A layer without parameters, handed over as its two bound methods."""

    def make():
        layer = cls()
        return layer.forward, layer.backward, normal(23, x=(5, 6))

    return make


def stack(middle):
    first, last = Dense(3, 4, seed=24), Dense(4, 2, seed=25)
    net, x = Sequential(first, *middle(), last), normal(26, x=(6, 3))["x"]

    def backward(dy):
        return net.backward(dy), first.dW, first.db, last.dW

    return lambda: net.forward(x), backward, {"x": x, "W1": first.W, "b1": first.b, "W2": last.W}


def shared_activation():
    act = Sigmoid()
    return act, Dense(4, 4, seed=27), act


CASES = [
    Case("dense layer object", dense(Dense)),
    Case(
        "dense layer held in single precision",
        single(partial(Dense, 4, 3, dtype=np.float32), "W", "b", dtype=np.float32),
    ),
    Case("dense layer storing db under another name", dense(DenseMisnamed), ("missing",)),
    Case("square dense layer without the transpose", dense(DenseUntransposed, 4), ("transpose",)),
    Case("oblong dense layer without the transpose", dense(DenseUntransposed), ("raises",)),
    Case("dense layer stepping before it computes dx", dense(DenseStepping), ("mutates",)),
    Case("dense layer summing into reused buffers", dense(DensePerSample)),
    Case("dense layer never clearing its bias buffer", dense(DenseHalfReset), ("accumulates",)),
    Case("dense tanh layer squaring the preactivation", dense(DenseTanh), ("input-for-output",)),
    Case("inverted dropout", bound(Dropout)),
    Case("dropout rescaled in forward only", bound(DropoutUnscaled), ("scale",)),
    Case("dropout drawing a second mask", bound(DropoutRedrawn), ("unknown",)),
    Case("randomised leaky relu", bound(RandomLeakyRelu)),
    Case("batch norm updating running statistics", single(partial(BatchNorm, 4), "gamma", "beta")),
    Case("batch norm at test time", single(partial(BatchNorm, 4, False), "gamma", "beta")),
    Case(
        "batch norm treating the variance as constant",
        single(partial(BatchNormMeanOnly, 4), "gamma", "beta"),
        ("missing-path",),
    ),
    Case("parametric relu", single(partial(PRelu, 4), "alpha")),
    Case(
        "stack whose first bias is cancelled by batch norm",
        partial(stack, lambda: (BatchNorm(4), Sigmoid(), Dropout())),
    ),
    Case("stack using one sigmoid object twice", partial(stack, shared_activation), ("unknown",)),
]
