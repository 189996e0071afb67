"""Networks as classes that keep their weights and activations in attributes.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


class NeuralNetwork:
    def __init__(self, rng):
        self.W1 = rng.normal(size=(2, 3))
        self.W2 = rng.normal(size=(3, 1))

    def sigmoid(self, z):
        return 1 / (1 + np.exp(-z))

    def sigmoid_slope(self, a):
        return a * (1 - a)

    def cost(self, X, y):
        self.z2 = np.dot(X, self.W1)
        self.a2 = self.sigmoid(self.z2)
        self.z3 = np.dot(self.a2, self.W2)
        self.y_hat = self.sigmoid(self.z3)
        return 0.5 * np.sum((y - self.y_hat) ** 2)

    def gradients(self, X, y):
        error = self.y_hat - y
        s3 = self.sigmoid_slope(self.z3)  # slip: s3 = self.sigmoid_slope(self.y_hat)
        delta3 = error * s3
        dW2 = np.dot(self.a2.T, delta3)
        s2 = self.sigmoid_slope(self.a2)
        delta2 = np.dot(delta3, self.W2.T) * s2
        dW1 = np.dot(X.T, delta2)
        return dW1, dW2


def case_exam_scores():
    rng = np.random.default_rng(118)
    net, X, y = NeuralNetwork(rng), rng.uniform(size=(5, 2)), rng.uniform(size=(5, 1))
    return tn.check_backward(lambda: (net.cost(X, y), net.gradients(X, y)), W1=net.W1, W2=net.W2)


class Regressor:
    def __init__(self, rng):
        self.w1, self.b1 = rng.normal(size=(3, 5)), rng.normal(size=5)
        self.w2, self.b2 = rng.normal(size=(5, 2)), rng.normal(size=2)

    def forward(self, x):
        self.x = x
        self.h = np.tanh(x @ self.w1 + self.b1)
        return self.h @ self.w2 + self.b2

    def backward(self, dout):
        self.dw2 = self.h.T @ dout
        self.db2 = dout.sum(axis=0)
        dh = dout @ self.w2.T
        dz = dh * (1 - self.h**2)
        self.dw1 = self.x.T @ dz
        self.db1 = dh.sum(axis=0)  # slip: self.db1 = dz.sum(axis=0)


def case_stored_gradients():
    rng = np.random.default_rng(119)
    net, x = Regressor(rng), rng.normal(size=(6, 3))

    def backward(dout):
        net.backward(dout)
        return net.dw1, net.db1, net.dw2, net.db2

    return tn.check_backward(
        lambda: net.forward(x), backward, w1=net.w1, b1=net.b1, w2=net.w2, b2=net.b2
    )


class LeakyClassifier:
    def __init__(self, rng):
        shapes = {"W1": (4, 6), "W2": (6, 5), "W3": (5, 3)}
        self.params = {name: 0.6 * rng.normal(size=shape) for name, shape in shapes.items()}

    @staticmethod
    def leaky(z):
        return np.where(z > 0, z, 0.1 * z)

    @staticmethod
    def leaky_grad(z):
        slope = np.ones_like(z)
        slope[z < 0] = 0.01  # slip: slope[z < 0] = 0.1
        return slope

    def loss(self, X, onehot):
        p = self.params
        z1 = X @ p["W1"]
        a1 = self.leaky(z1)
        z2 = a1 @ p["W2"]
        a2 = self.leaky(z2)
        logits = a2 @ p["W3"]
        logp = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        loss = -(onehot * logp).sum() / len(X)

        d3 = (np.exp(logp) - onehot) / len(X)
        d2 = d3 @ p["W3"].T * self.leaky_grad(z2)
        d1 = d2 @ p["W2"].T * self.leaky_grad(z1)
        return loss, {"W1": X.T @ d1, "W2": a1.T @ d2, "W3": a2.T @ d3}


def case_leaky_classifier():
    rng = np.random.default_rng(120)
    net = LeakyClassifier(rng)
    X, onehot = rng.normal(size=(7, 4)), np.eye(3)[rng.integers(3, size=7)]
    return tn.check_backward(lambda: net.loss(X, onehot), **net.params)


class SignalNet:
    def __init__(self, rng):
        self.kernel = rng.normal(size=3)
        self.W = rng.normal(size=(5, 2))

    def forward(self, x):
        self.x = x
        self.maps = np.zeros((len(x), 5))
        for i in range(5):
            self.maps[:, i] = np.tanh(x[:, i : i + 3] @ self.kernel)
        return self.maps @ self.W

    def backward(self, dy):
        dW = self.maps.T @ dy
        dz = dy @ self.W.T * (1 - self.maps**2)
        dk, dx = np.zeros(3), np.zeros_like(self.x)
        for i in range(4):  # slip: for i in range(5):
            dk += dz[:, i] @ self.x[:, i : i + 3]
            dx[:, i : i + 3] += np.outer(dz[:, i], self.kernel)
        return dx, dk, dW


def case_small_convolution():
    rng = np.random.default_rng(121)
    net, x = SignalNet(rng), rng.normal(size=(4, 7))
    return tn.check_backward(lambda: net.forward(x), net.backward, x=x, kernel=net.kernel, W=net.W)
