"""The missing methods. Each class takes the rest from its namesake in starter.py."""

import numpy as np
import starter
from starter import sigmoid


class Softplus(starter.Softplus):
    def backward(self, grad, x):
        """dy/dx = eˣ / (1 + eˣ), in terms of the input."""
        return grad * sigmoid(x)


class SiLU(starter.SiLU):
    def backward(self, grad, x):
        """By the product rule dy/dx = s + x · s (1 − s), with s = sigmoid(x) of the input."""
        s = sigmoid(x)
        return grad * (s + x * s * (1 - s))


class ELU(starter.ELU):
    def backward(self, grad, y):
        """Below zero dy/dx = eˣ = y + 1, in terms of the output."""
        return grad * np.where(y > 0, 1, y + 1)


class GELU(starter.GELU):
    def backward(self, grad, cache):
        """dy/dx = (1 + t) / 2 + x / 2 · dt/dx, in terms of the input."""
        x, t = cache
        t_slope = (1 - t * t) * self.C * (1 + 3 * self.K * x * x)
        return grad * ((1 + t) / 2 + x / 2 * t_slope)


class Residual(starter.Residual):
    def backward(self, grad, inner_cache):
        """x takes two paths, so their gradients add."""
        return grad + self.inner.backward(grad, inner_cache)


class TiedAutoencoder(starter.TiedAutoencoder):
    def backward(self, grad, cache):
        """W is used twice, so its two gradients add. The second use is of Wᵀ."""
        x, code = cache
        grad_z = (grad @ self.weight.value) * (1 - code * code)  # z = x @ W
        self.weight.grad = x.T @ grad_z + (code.T @ grad).T
        return grad_z @ self.weight.value.T


class LayerNorm(starter.LayerNorm):
    def backward(self, grad, cache):
        """x reaches x̂ directly, through the mean, and through σ."""
        x_hat, sigma = cache
        self.gain.grad = (grad * x_hat).sum(axis=0)
        self.bias.grad = grad.sum(axis=0)
        g = grad * self.gain.value  # dL/dx̂
        through_mean = g.mean(axis=1, keepdims=True)
        through_sigma = x_hat * (g * x_hat).mean(axis=1, keepdims=True)
        return (g - through_mean - through_sigma) / sigma


class Huber(starter.Huber):
    def backward(self, p, y):
        return np.clip(p - y, -1, 1) / p.size


class Hinge(starter.Hinge):
    def backward(self, p, y):
        s = 2 * y - 1
        return np.where(s * p < 1, -s, 0) / p.size


class Adagrad(starter.Adagrad):
    def step(self):
        for p, s in zip(self.parameters, self.squares):
            s += p.grad**2
            p.value -= self.lr * p.grad / (np.sqrt(s) + 1e-10)


class RMSprop(starter.RMSprop):
    def step(self):
        for p, s in zip(self.parameters, self.squares):
            s *= 0.99
            s += 0.01 * p.grad**2
            p.value -= self.lr * p.grad / (np.sqrt(s) + 1e-8)


class BrokenSigmoid(starter.BrokenSigmoid):
    def backward(self, grad, x):
        """y (1 − y) needs the output, and the cache holds the input."""
        y = sigmoid(x)
        return grad * y * (1 - y)


class BrokenDense(starter.BrokenDense):
    def backward(self, grad, x):
        """The weight's gradient was transposed, and the bias's was a mean."""
        self.weight.grad = x.T @ grad
        self.bias.grad = grad.sum(axis=0)
        return grad @ self.weight.value.T


class BrokenSoftmax(starter.BrokenSoftmax):
    def backward(self, grad, y):
        """Each input also lowers every other output in its row."""
        return y * (grad - (grad * y).sum(axis=1, keepdims=True))
