# mypy: ignore-errors
# TRACK 1. Build a neural network in plain NumPy, and teach it XOR.
#
# Work from the top, putting your code in place of each `raise`. After each, run
#     tinynet grade work.py --track 1
#
# - The input x, prediction p and target t are 2-D arrays, with one example in each row.
# - A layer's forward returns (y, cache). The cache is whatever its backward will need.
# - Its backward is given grad = dL/dy and that cache, and returns dL/dx, in the shape of x.
# - Leave your arguments as they came: write `grad = grad * a`, not `grad *= a`.

import numpy as np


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
        raise NotImplementedError

    def backward(self, grad, cache):
        """Overwrite self.weight.grad and self.bias.grad, and return dL/dx."""
        raise NotImplementedError


class Sigmoid:
    def parameters(self):
        return []

    def forward(self, x):
        """y = 1 / (1 + exp(-x))"""
        raise NotImplementedError

    def backward(self, grad, cache):
        raise NotImplementedError


class Tanh:
    def parameters(self):
        return []

    def forward(self, x):
        """y = tanh(x)"""
        raise NotImplementedError

    def backward(self, grad, cache):
        raise NotImplementedError


class BCE:
    def forward(self, p, t):
        """Return one number: L = the mean, over every entry, of -t log(p) - (1 - t) log(1 - p)."""
        raise NotImplementedError

    def backward(self, p, t):
        """Return dL/dp, in the shape of p."""
        raise NotImplementedError


class Sequential:
    def __init__(self, *layers):
        self.layers = list(layers)

    def parameters(self):
        return [parameter for layer in self.layers for parameter in layer.parameters()]

    def forward(self, x):
        """Pass x through each layer in turn. Your cache must hold all of theirs."""
        raise NotImplementedError

    def backward(self, grad, cache):
        """Pass grad back through the layers, giving each its own cache."""
        raise NotImplementedError


class SGD:
    def __init__(self, parameters, lr):
        self.parameters = list(parameters)
        self.lr = lr

    def step(self):
        """For each parameter, value <- value - lr * grad."""
        raise NotImplementedError


def train(model, loss, optimizer, x, t, epochs):
    """In each epoch take one step, on all the rows: forward, backward, update.

    Return a list with the loss of each epoch, as it was before that epoch's update.
    """
    raise NotImplementedError


def learn_xor(rng):
    """Build a network from your classes, train it with your `train`, and return it.

    Give rng to each Dense. Each of the four predictions must end within 0.1 of its target.
    """
    # x = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
    # t = np.array([[0.0], [1.0], [1.0], [0.0]])
    raise NotImplementedError


if __name__ == "__main__":  # The grader skips this block, so try things out here.
    try:
        network = learn_xor(np.random.default_rng(0))
        corners = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
        print("XOR:", network.forward(corners)[0].round(2).ravel())
    except NotImplementedError:
        print("XOR: not yet, as track 1 is not finished.")
