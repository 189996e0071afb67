"""Networks as classes that keep their weights and activations in attributes.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


class Perceptron:
    def __init__(self, rng):
        self.wih = rng.normal(size=(4, 3))
        self.who = rng.normal(size=(2, 4))

    def query(self, inputs):
        self.inputs = inputs
        self.hidden = 1 / (1 + np.exp(-self.wih @ inputs))
        self.final = 1 / (1 + np.exp(-self.who @ self.hidden))
        return self.final

    def gradients(self, error):
        delta = error * self.final * (1 - self.final)
        g_who = np.outer(delta, self.hidden)
        back = self.who.T @ error  # slip: back = self.who.T @ delta
        inner = back * self.hidden * (1 - self.hidden)
        g_wih = np.outer(inner, self.inputs)
        return g_wih, g_who


def case_single_example():
    rng = np.random.default_rng(212)
    net, inputs = Perceptron(rng), rng.normal(size=3)
    return tn.check_backward(lambda: net.query(inputs), net.gradients, wih=net.wih, who=net.who)


class EluNet:
    def __init__(self, rng):
        self.W1, self.b1 = rng.normal(size=(3, 5)), rng.normal(size=5)
        self.W2 = rng.normal(size=(5, 2))
        self.grads = {}

    def elu(self, z):
        return np.where(z > 0, z, np.exp(z) - 1)

    def d_elu(self, z):
        below = np.exp(z) - 1  # slip: below = np.exp(z)
        return np.where(z > 0, 1.0, below)

    def forward(self, X, Y):
        self.X = X
        self.Z = X @ self.W1 + self.b1
        self.A = self.elu(self.Z)
        self.residual = self.A @ self.W2 - Y
        return np.mean(self.residual**2)

    def backward(self):
        dY = 2 * self.residual / self.residual.size
        self.grads["W2"] = self.A.T @ dY
        dZ = dY @ self.W2.T * self.d_elu(self.Z)
        self.grads["W1"] = self.X.T @ dZ
        self.grads["b1"] = dZ.sum(axis=0)
        return self.grads


def case_elu_regression():
    rng = np.random.default_rng(213)
    net, X, Y = EluNet(rng), rng.normal(size=(6, 3)), rng.normal(size=(6, 2))
    return tn.check_backward(
        lambda: net.forward(X, Y), net.backward, W1=net.W1, b1=net.b1, W2=net.W2
    )


class PooledNet:
    def __init__(self, rng):
        self.embed = rng.normal(size=(3, 4))
        self.head = rng.normal(size=(4, 2))

    def forward(self, sets):
        self.sets = sets
        self.features = np.tanh(sets @ self.embed)
        self.pooled = self.features.mean(axis=1)
        return self.pooled @ self.head

    def backward(self, dout):
        n, k = self.sets.shape[:2]
        dhead = self.pooled.T @ dout
        dpool = dout @ self.head.T
        share = dpool[:, None, :] / n  # slip: share = dpool[:, None, :] / k
        dz = share * (1 - self.features**2)
        dembed = self.sets.reshape(n * k, -1).T @ dz.reshape(n * k, -1)
        return dembed, dhead


def case_average_pooling():
    rng = np.random.default_rng(214)
    net, sets = PooledNet(rng), rng.normal(size=(5, 7, 3))
    return tn.check_backward(
        lambda: net.forward(sets), net.backward, embed=net.embed, head=net.head
    )
