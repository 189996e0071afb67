# mypy: ignore-errors
# TRACK 2. Add to tinynet: each class lacks one method, or has one to mend.
#
# Keep the names, the parameters and what each forward computes. To be graded, run
#     tinynet grade work.py --track 2

import numpy as np

import tinynet as tn


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


# Part 1. Write backward(self, grad, cache), which returns dL/dx.


class Softplus(tn.Layer):
    def forward(self, x):
        """y = log(1 + exp(x))"""
        return np.logaddexp(0, x), x


class SiLU(tn.Layer):
    def forward(self, x):
        """y = x * sigmoid(x)"""
        return x * sigmoid(x), x


class ELU(tn.Layer):
    def forward(self, x):
        """y = x for x > 0, else exp(x) - 1"""
        y = np.where(x > 0, x, np.expm1(np.minimum(x, 0)))
        return y, y


class GELU(tn.Layer):
    C, K = np.sqrt(2 / np.pi), 0.044715

    def forward(self, x):
        """y = x * (1 + t) / 2, with t = tanh(C * (x + K * x**3))"""
        t = np.tanh(self.C * (x + self.K * x**3))
        return x * (1 + t) / 2, (x, t)


# Part 2. Write backward(self, grad, cache), which also sets each parameter's .grad.


class Residual(tn.Layer):
    def __init__(self, features, rng=None):
        self.inner = tn.mlp([features, 8, features], rng=rng)

    def forward(self, x):
        """y = x + inner(x)"""
        change, inner_cache = self.inner.forward(x)
        return x + change, inner_cache


class TiedAutoencoder(tn.Layer):
    def __init__(self, features, rng=None):
        self.weight = tn.Parameter(np.random.default_rng(rng).normal(size=(features, 2)))

    def forward(self, x):
        """code = tanh(x @ W), then y = code @ W.T with the same W"""
        code = np.tanh(x @ self.weight.value)
        return code @ self.weight.value.T, (x, code)


class LayerNorm(tn.Layer):
    def __init__(self, features):
        self.gain = tn.Parameter(np.ones(features))
        self.bias = tn.Parameter(np.zeros(features))

    def forward(self, x):
        """y = gain * x_hat + bias, with x_hat = (x - mean) / sigma within each row"""
        sigma = np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        x_hat = (x - x.mean(axis=1, keepdims=True)) / sigma
        return self.gain.value * x_hat + self.bias.value, (x_hat, sigma)


# Part 3. Write backward(self, p, y), which returns dL/dp.


class Huber(tn.Loss):
    def forward(self, p, y):
        """L = the mean of d**2 / 2 where d < 1, else d - 1/2, with d = |p - y|"""
        d = np.abs(p - y)
        return np.where(d < 1, d * d / 2, d - 0.5).mean()


class Hinge(tn.Loss):
    def forward(self, p, y):
        """L = the mean of max(0, 1 - s * p), where s = 2y - 1 turns 0 and 1 into -1 and +1"""
        return np.maximum(0, 1 - (2 * y - 1) * p).mean()


# Part 4. Write step(self), which updates the .value of each of self.parameters.


class Adagrad(tn.Optimizer):
    """s <- s + grad**2, then value <- value - lr * grad / (sqrt(s) + 1e-10)"""

    def __init__(self, parameters, lr):
        super().__init__(parameters, lr)
        self.squares = [np.zeros_like(p.value) for p in self.parameters]  # an s for each


class RMSprop(tn.Optimizer):
    """s <- 0.99 * s + 0.01 * grad**2, then value <- value - lr * grad / (sqrt(s) + 1e-8)"""

    def __init__(self, parameters, lr):
        super().__init__(parameters, lr)
        self.squares = [np.zeros_like(p.value) for p in self.parameters]  # an s for each


# Part 5. Each backward is wrong. Read the report, then mend it.


class BrokenSigmoid(tn.Layer):
    def forward(self, x):
        return sigmoid(x), x

    def backward(self, grad, cache):
        return grad * cache * (1 - cache)


class BrokenDense(tn.Layer):
    def __init__(self, features, rng=None):
        self.weight = tn.Parameter(np.random.default_rng(rng).normal(size=(features, features)))
        self.bias = tn.Parameter(np.zeros(features))

    def forward(self, x):
        return x @ self.weight.value + self.bias.value, x

    def backward(self, grad, x):
        self.weight.grad = grad.T @ x
        self.bias.grad = grad.mean(axis=0)
        return grad @ self.weight.value.T


class BrokenSoftmax(tn.Layer):
    def forward(self, x):
        e = np.exp(x - x.max(axis=1, keepdims=True))
        y = e / e.sum(axis=1, keepdims=True)
        return y, y

    def backward(self, grad, y):
        return grad * y * (1 - y)
