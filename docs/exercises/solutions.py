"""The starter that `tinynet exercises` writes, with every answer filled in."""

import numpy as np

import tinynet as tn

# TRACK 1


class Parameter:
    """An array to be learned, and the derivative of the loss by each of its entries."""

    def __init__(self, value):
        self.value = np.array(value, dtype=float)
        self.grad = np.zeros_like(self.value)


class Dense:
    def __init__(self, inputs, outputs, rng):
        self.weight = Parameter(rng.normal(size=(inputs, outputs)) / np.sqrt(inputs))
        self.bias = Parameter(np.zeros(outputs))

    def parameters(self):
        return [self.weight, self.bias]

    def forward(self, x):
        """y[n, j] = bias[j] + the sum over i of x[n, i] * weight[i, j]"""
        return x @ self.weight.value + self.bias.value, x

    def backward(self, grad, cache):
        """Overwrite self.weight.grad and self.bias.grad, and return dL/dx."""
        x = cache
        self.weight.grad = x.T @ grad
        self.bias.grad = grad.sum(axis=0)
        return grad @ self.weight.value.T


class Sigmoid:
    def parameters(self):
        return []

    def forward(self, x):
        """y = 1 / (1 + exp(-x))"""
        y = 1 / (1 + np.exp(-x))
        return y, y

    def backward(self, grad, cache):
        y = cache
        return grad * y * (1 - y)


class Tanh:
    def parameters(self):
        return []

    def forward(self, x):
        """y = tanh(x)"""
        y = np.tanh(x)
        return y, y

    def backward(self, grad, cache):
        y = cache
        return grad * (1 - y * y)


class BCE:
    def forward(self, p, t):
        """Return one number: L = the mean, over every entry, of -t log(p) - (1 - t) log(1 - p)."""
        return np.mean(-t * np.log(p) - (1 - t) * np.log(1 - p))

    def backward(self, p, t):
        """Return dL/dp, in the shape of p."""
        return (p - t) / (p * (1 - p)) / p.size


class Sequential:
    def __init__(self, *layers):
        self.layers = list(layers)

    def parameters(self):
        return [parameter for layer in self.layers for parameter in layer.parameters()]

    def forward(self, x):
        """Pass x through each layer in turn. Your cache must hold all of theirs."""
        caches = []
        for layer in self.layers:
            x, cache = layer.forward(x)
            caches.append(cache)
        return x, caches

    def backward(self, grad, cache):
        """Pass grad back through the layers, giving each its own cache."""
        for layer, own in zip(reversed(self.layers), reversed(cache)):
            grad = layer.backward(grad, own)
        return grad


class SGD:
    def __init__(self, parameters, lr):
        self.parameters = list(parameters)
        self.lr = lr

    def step(self):
        """For each parameter, value <- value - lr * grad."""
        for parameter in self.parameters:
            parameter.value -= self.lr * parameter.grad


def train(model, loss, optimizer, x, t, epochs):
    """In each epoch take one step, on all the rows: forward, backward, update.

    Return a list with the loss of each epoch, as it was before that epoch's update.
    """
    losses = []
    for _ in range(epochs):
        p, cache = model.forward(x)
        losses.append(loss.forward(p, t))
        model.backward(loss.backward(p, t), cache)
        optimizer.step()
    return losses


def learn_xor(rng):
    """Build a network from your classes, train it with your `train`, and return it.

    Give rng to each Dense. Each of the four predictions must end within 0.1 of its target.
    """
    x = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
    t = np.array([[0.0], [1.0], [1.0], [0.0]])
    model = Sequential(Dense(2, 8, rng), Tanh(), Dense(8, 1, rng), Sigmoid())
    train(model, BCE(), SGD(model.parameters(), lr=0.5), x, t, epochs=1000)
    return model


if __name__ == "__main__":  # The grader skips this block, so try things out here.
    try:
        network = learn_xor(np.random.default_rng(0))
        corners = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
        print("XOR:", network.forward(corners)[0].round(2).ravel())
    except NotImplementedError:
        print("XOR: not yet, as track 1 is not finished.")


# TRACK 2


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


class Softplus(tn.Layer):
    def forward(self, x):
        """y = log(1 + exp(x))"""
        return np.logaddexp(0, x), x

    def backward(self, grad, x):
        """dy/dx = eˣ / (1 + eˣ), in terms of the input."""
        return grad * sigmoid(x)


class SiLU(tn.Layer):
    def forward(self, x):
        """y = x * sigmoid(x)"""
        return x * sigmoid(x), x

    def backward(self, grad, x):
        """By the product rule dy/dx = s + x · s (1 − s), with s = sigmoid(x) of the input."""
        s = sigmoid(x)
        return grad * (s + x * s * (1 - s))


class ELU(tn.Layer):
    def forward(self, x):
        """y = x for x > 0, else exp(x) - 1"""
        y = np.where(x > 0, x, np.expm1(np.minimum(x, 0)))
        return y, y

    def backward(self, grad, y):
        """Below zero dy/dx = eˣ = y + 1, in terms of the output."""
        return grad * np.where(y > 0, 1, y + 1)


class GELU(tn.Layer):
    C, K = np.sqrt(2 / np.pi), 0.044715

    def forward(self, x):
        """y = x * (1 + t) / 2, with t = tanh(C * (x + K * x**3))"""
        t = np.tanh(self.C * (x + self.K * x**3))
        return x * (1 + t) / 2, (x, t)

    def backward(self, grad, cache):
        """dy/dx = (1 + t) / 2 + x / 2 · dt/dx, in terms of the input."""
        x, t = cache
        t_slope = (1 - t * t) * self.C * (1 + 3 * self.K * x * x)
        return grad * ((1 + t) / 2 + x / 2 * t_slope)


class Residual(tn.Layer):
    def __init__(self, features, rng=None):
        self.inner = tn.mlp([features, 8, features], rng=rng)

    def forward(self, x):
        """y = x + inner(x)"""
        change, inner_cache = self.inner.forward(x)
        return x + change, inner_cache

    def backward(self, grad, inner_cache):
        """x takes two paths, so their gradients add."""
        return grad + self.inner.backward(grad, inner_cache)


class TiedAutoencoder(tn.Layer):
    def __init__(self, features, rng=None):
        self.weight = tn.Parameter(np.random.default_rng(rng).normal(size=(features, 2)))

    def forward(self, x):
        """code = tanh(x @ W), then y = code @ W.T with the same W"""
        code = np.tanh(x @ self.weight.value)
        return code @ self.weight.value.T, (x, code)

    def backward(self, grad, cache):
        """W is used twice, so its two gradients add. The second use is of Wᵀ."""
        x, code = cache
        grad_z = (grad @ self.weight.value) * (1 - code * code)  # z = x @ W
        self.weight.grad = x.T @ grad_z + (code.T @ grad).T
        return grad_z @ self.weight.value.T


class LayerNorm(tn.Layer):
    def __init__(self, features):
        self.gain = tn.Parameter(np.ones(features))
        self.bias = tn.Parameter(np.zeros(features))

    def forward(self, x):
        """y = gain * x_hat + bias, with x_hat = (x - mean) / sigma within each row"""
        sigma = np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        x_hat = (x - x.mean(axis=1, keepdims=True)) / sigma
        return self.gain.value * x_hat + self.bias.value, (x_hat, sigma)

    def backward(self, grad, cache):
        """x reaches x̂ directly, through the mean, and through σ."""
        x_hat, sigma = cache
        self.gain.grad = (grad * x_hat).sum(axis=0)
        self.bias.grad = grad.sum(axis=0)
        g = grad * self.gain.value  # dL/dx̂
        through_mean = g.mean(axis=1, keepdims=True)
        through_sigma = x_hat * (g * x_hat).mean(axis=1, keepdims=True)
        return (g - through_mean - through_sigma) / sigma


class Huber(tn.Loss):
    def forward(self, p, y):
        """L = the mean of d**2 / 2 where d < 1, else d - 1/2, with d = |p - y|"""
        d = np.abs(p - y)
        return np.where(d < 1, d * d / 2, d - 0.5).mean()

    def backward(self, p, y):
        return np.clip(p - y, -1, 1) / p.size


class Hinge(tn.Loss):
    def forward(self, p, y):
        """L = the mean of max(0, 1 - s * p), where s = 2y - 1 turns 0 and 1 into -1 and +1"""
        return np.maximum(0, 1 - (2 * y - 1) * p).mean()

    def backward(self, p, y):
        s = 2 * y - 1
        return np.where(s * p < 1, -s, 0) / p.size


class Adagrad(tn.Optimizer):
    """s <- s + grad**2, then value <- value - lr * grad / (sqrt(s) + 1e-10)"""

    def __init__(self, parameters, lr):
        super().__init__(parameters, lr)
        self.squares = [np.zeros_like(p.value) for p in self.parameters]  # an s for each

    def step(self):
        for p, s in zip(self.parameters, self.squares):
            s += p.grad**2
            p.value -= self.lr * p.grad / (np.sqrt(s) + 1e-10)


class RMSprop(tn.Optimizer):
    """s <- 0.99 * s + 0.01 * grad**2, then value <- value - lr * grad / (sqrt(s) + 1e-8)"""

    def __init__(self, parameters, lr):
        super().__init__(parameters, lr)
        self.squares = [np.zeros_like(p.value) for p in self.parameters]  # an s for each

    def step(self):
        for p, s in zip(self.parameters, self.squares):
            s *= 0.99
            s += 0.01 * p.grad**2
            p.value -= self.lr * p.grad / (np.sqrt(s) + 1e-8)


class BrokenSigmoid(tn.Layer):
    def forward(self, x):
        return sigmoid(x), x

    def backward(self, grad, x):
        """y (1 − y) needs the output, and the cache holds the input."""
        y = sigmoid(x)
        return grad * y * (1 - y)


class BrokenDense(tn.Layer):
    def __init__(self, features, rng=None):
        self.weight = tn.Parameter(np.random.default_rng(rng).normal(size=(features, features)))
        self.bias = tn.Parameter(np.zeros(features))

    def forward(self, x):
        return x @ self.weight.value + self.bias.value, x

    def backward(self, grad, x):
        """The weight's gradient was transposed, and the bias's was a mean."""
        self.weight.grad = x.T @ grad
        self.bias.grad = grad.sum(axis=0)
        return grad @ self.weight.value.T


class BrokenSoftmax(tn.Layer):
    def forward(self, x):
        e = np.exp(x - x.max(axis=1, keepdims=True))
        y = e / e.sum(axis=1, keepdims=True)
        return y, y

    def backward(self, grad, y):
        """Each input also lowers every other output in its row."""
        return y * (grad - (grad * y).sum(axis=1, keepdims=True))
