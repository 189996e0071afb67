"""Networks as lists of layer objects.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


class Affine:
    def __init__(self, weights):
        self.weights = weights

    def forward(self, inputs):
        self.inputs = inputs
        return inputs @ self.weights

    def backward(self, dvalues):
        self.dweights = self.inputs.T @ dvalues
        return dvalues @ self.weights.T


class Sigmoid:
    def forward(self, inputs):
        self.output = 1 / (1 + np.exp(-inputs))
        return self.output

    def backward(self, dvalues):
        return dvalues * self.output * (1 - self.output)


def run_forward(layers, values):
    for layer in layers:
        values = layer.forward(values)
    return values


def run_backward(layers, dvalues):
    for layer in layers[::-1]:
        dvalues = layer.backward(dvalues)
    return dvalues


class BatchNorm:
    def __init__(self, gamma):
        self.gamma = gamma

    def forward(self, inputs):
        self.var = inputs.var(axis=0) + 1e-5
        self.norm = (inputs - inputs.mean(axis=0)) / np.sqrt(self.var)
        return self.gamma * self.norm

    def backward(self, dvalues):
        self.dgamma = np.sum(dvalues * self.norm, axis=0)
        dnorm = dvalues * self.gamma
        d = dnorm - dnorm.mean(axis=0)
        d -= self.norm * np.mean(dnorm * self.norm, axis=0)
        return d / self.var  # slip: return d / np.sqrt(self.var)


def case_batch_norm_object():
    rng = np.random.default_rng(215)
    a, b = Affine(rng.normal(size=(3, 4))), Affine(rng.normal(size=(4, 2)))
    norm = BatchNorm(rng.uniform(0.5, 1.5, size=4))
    layers, x = [a, norm, Sigmoid(), b], rng.normal(size=(7, 3))

    def backward(dvalues):
        dx = run_backward(layers, dvalues)
        return dx, a.dweights, norm.dgamma, b.dweights

    return tn.check_backward(
        lambda: run_forward(layers, x), backward, x=x, W1=a.weights, gamma=norm.gamma, W2=b.weights
    )


class SoftmaxLoss:
    def forward(self, logits, labels):
        e = np.exp(logits - logits.max(axis=1, keepdims=True))
        self.probs, self.labels = e / e.sum(axis=1, keepdims=True), labels
        return -np.mean(np.log(self.probs[np.arange(len(labels)), labels]))

    def backward(self):
        n = len(self.labels)
        d = self.probs.copy()
        d[:, self.labels] -= 1  # slip: d[np.arange(n), self.labels] -= 1
        return d / n


def case_loss_object():
    rng = np.random.default_rng(216)
    layers = [Affine(rng.normal(size=(4, 5))), Sigmoid(), Affine(rng.normal(size=(5, 3)))]
    criterion = SoftmaxLoss()
    x, labels = rng.normal(size=(6, 4)), rng.integers(3, size=6)

    def train_step():
        loss = criterion.forward(run_forward(layers, x), labels)
        run_backward(layers, criterion.backward())
        return loss, [layers[0].dweights, layers[2].dweights]

    return tn.check_backward(train_step, W1=layers[0].weights, W2=layers[2].weights)
