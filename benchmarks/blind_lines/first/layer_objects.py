"""Networks as lists of layer objects.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


class Linear:
    def __init__(self, rng, n_in, n_out):
        self.W = 0.7 * rng.normal(size=(n_in, n_out))
        self.b = 0.3 * rng.normal(size=n_out)

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, grad):
        self.dW = self.x.T @ grad
        self.db = grad.sum(axis=0)
        return grad @ self.W.T


class ReLU:
    def forward(self, x):
        self.on = x > 0
        return x * self.on

    def backward(self, grad):
        return grad * self.on


class Network:
    def __init__(self, *layers):
        self.layers = list(layers)

    def forward(self, x):
        for layer in self.layers:
            x = layer.forward(x)
        return x

    def backward(self, grad):
        for layer in reversed(self.layers):
            grad = layer.backward(grad)
        return grad


class Tanh:
    def forward(self, x):
        self.out = np.tanh(x)
        return self.out

    def backward(self, grad):
        slope = 1 - np.tanh(self.out) ** 2  # slip: slope = 1 - self.out**2
        return grad * slope


def case_tanh_object():
    rng = np.random.default_rng(122)
    a, b, c = Linear(rng, 3, 5), Linear(rng, 5, 4), Linear(rng, 4, 2)
    net, x = Network(a, Tanh(), b, ReLU(), c), rng.normal(size=(6, 3))

    def backward(grad):
        net.backward(grad)
        return a.dW, a.db, b.dW, b.db, c.dW, c.db

    return tn.check_backward(
        lambda: net.forward(x), backward, W1=a.W, b1=a.b, W2=b.W, b2=b.b, W3=c.W, b3=c.b
    )


class FullyConnected:
    def __init__(self, rng, n_in, n_out):
        self.weights = rng.normal(size=(n_in, n_out))
        self.bias = rng.normal(size=n_out)

    def forward(self, inputs):
        self.inputs = inputs
        return np.dot(inputs, self.weights) + self.bias

    def backward(self, error):
        self.dweights = np.dot(self.inputs.T, error)
        self.dbias = error.mean(axis=0)  # slip: self.dbias = error.sum(axis=0)
        return np.dot(error, self.weights.T)


def case_fully_connected_objects():
    rng = np.random.default_rng(123)
    one, two = FullyConnected(rng, 4, 6), FullyConnected(rng, 6, 2)
    net = Network(one, ReLU(), two)
    x, y = rng.normal(size=(5, 4)), rng.normal(size=(5, 2))

    def train_step():
        pred = net.forward(x)
        loss = np.mean((pred - y) ** 2)
        net.backward(2 * (pred - y) / y.size)
        return loss, (one.dweights, one.dbias, two.dweights, two.dbias)

    return tn.check_backward(train_step, w1=one.weights, b1=one.bias, w2=two.weights, b2=two.bias)


class Softmax:
    def forward(self, x):
        e = np.exp(x - x.max(axis=1, keepdims=True))
        self.p = e / e.sum(axis=1, keepdims=True)
        return self.p

    def backward(self, grad):
        weighted = grad * self.p
        total = weighted.sum(0, keepdims=True)  # slip: total = weighted.sum(1, keepdims=True)
        return weighted - self.p * total


def case_softmax_object():
    rng = np.random.default_rng(124)
    a, b = Linear(rng, 4, 5), Linear(rng, 5, 3)
    net = Network(a, ReLU(), b, Softmax())
    x, y = rng.normal(size=(6, 4)), np.eye(3)[rng.integers(3, size=6)]

    def train_step():
        p = net.forward(x)
        loss = -np.sum(y * np.log(p)) / len(x)
        net.backward(-y / p / len(x))
        return loss, {"W1": a.dW, "b1": a.db, "W2": b.dW, "b2": b.db}

    return tn.check_backward(train_step, W1=a.W, b1=a.b, W2=b.W, b2=b.b)
