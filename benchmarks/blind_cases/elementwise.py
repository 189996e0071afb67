"""Activations and other functions of a single array."""

import math

import numpy as np

from .case import Case, normal, sigmoid, softmax

CASES: list[Case] = []


def case(name, *causes, scale=1.0, shape=(4, 6), prepare=lambda x: x):
    """Register a function that returns (forward, backward) for one array."""

    def register(build):
        def make():
            x = normal(sum(name.encode()), scale, x=shape)["x"]
            return *build(), {"x": prepare(x)}

        CASES.append(Case(name, make, causes))
        return build

    return register


@case("relu on rounded data with exact zeros", prepare=np.round)
def relu_zeros():
    return lambda x: (np.maximum(0, x), x), lambda dout, x: dout * (x > 0)


@case("relu masking by the sign of the upstream", "unknown")
def relu_upstream_mask():
    def backward(dout, x):
        dx = dout.copy()
        dx[dout <= 0] = 0
        return dx

    return lambda x: (np.maximum(0, x), x), backward


@case("relu whose mask tests output at least zero", "one-branch", "no-local-derivative")
def relu_output_mask():
    def forward(x):
        out = np.maximum(x, 0)
        return out, out

    return forward, lambda dout, out: dout * (out >= 0)


@case("leaky relu with the plain relu gradient", "one-branch", "missing-path")
def leaky_relu():
    return lambda x: (np.where(x > 0, x, 0.01 * x), x), lambda dout, x: dout * (x > 0)


@case("leaky relu with slopes stored in an integer array", "one-branch", "missing-path")
def leaky_relu_integer():
    def backward(dout, x):
        slope = np.full(x.shape, 1)
        slope[x < 0] = 0.2
        return dout * slope

    return lambda x: (np.maximum(x, 0.2 * x), x), backward


@case("two-sided stable sigmoid far into saturation", scale=18.0)
def stable_sigmoid():
    def forward(x):
        e = np.exp(-np.abs(x))
        out = np.where(x >= 0, 1 / (1 + e), e / (1 + e))
        return out, out

    return forward, lambda dout, out: dout * out * (1 - out)


@case("sigmoid prime applied to the activation", "input-for-output")
def sigmoid_twice():
    def prime(z):
        return sigmoid(z) * (1 - sigmoid(z))

    def forward(z):
        a = sigmoid(z)
        return a, a

    return forward, lambda da, a: da * prime(a)


@case("tanh computed in single precision")
def tanh_single():
    def forward(x):
        out = np.tanh(x.astype(np.float32))
        return out, out

    return forward, lambda dout, out: dout.astype(np.float32) * (1 - out**2)


@case("scaled tanh missing the inner two thirds", "scale")
def scaled_tanh():
    def forward(x):
        t = np.tanh(2 * x / 3)
        return 1.7159 * t, t

    return forward, lambda dout, t: dout * 1.7159 * (1 - t * t)


@case("elu differentiated from its output", scale=2.0)
def elu():
    def forward(x):
        out = np.where(x > 0, x, 0.7 * np.expm1(np.minimum(x, 0)))
        return out, out

    return forward, lambda dout, out: dout * np.where(out > 0, 1.0, out + 0.7)


@case("selu without lambda on the negative side", "one-branch")
def selu():
    lam, alpha = 1.0507009873554805, 1.6732632423543772

    def forward(x):
        return lam * np.where(x > 0, x, alpha * (np.exp(x) - 1)), x

    return forward, lambda dout, x: dout * np.where(x > 0, lam, alpha * np.exp(x))


def gelu_tanh_backward(dout, x):
    c = math.sqrt(2 / math.pi)
    t = np.tanh(c * (x + 0.044715 * x**3))
    return dout * 0.5 * (1 + t + x * (1 - t**2) * c * (1 + 3 * 0.044715 * x**2))


@case("gelu in its tanh form", scale=1.5, shape=(2, 3, 5))
def gelu_tanh():
    def forward(x):
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))), x

    return forward, gelu_tanh_backward


@case("erf gelu with the gradient of the tanh form", "approximate", scale=1.5)
def gelu_mixed():
    erf = np.vectorize(math.erf)
    return lambda x: (0.5 * x * (1 + erf(x / math.sqrt(2))), x), gelu_tanh_backward


@case("swish with half of the product rule", "missing-path")
def swish():
    def forward(x):
        s = sigmoid(x)
        return x * s, (x, s)

    def backward(dout, cache):
        x, s = cache
        return dout * x * s * (1 - s)

    return forward, backward


@case("softplus returning its bare derivative", "ignores-upstream")
def softplus():
    return lambda x: (np.logaddexp(0, x), x), lambda dout, x: sigmoid(x)


@case("softsign with an unsquared denominator", "unknown", scale=2.0)
def softsign():
    return lambda x: (x / (1 + np.abs(x)), x), lambda dout, x: dout / (1 + np.abs(x))


@case("hard swish across both of its corners", scale=3.0, shape=(5, 8))
def hard_swish():
    def backward(dout, x):
        return dout * np.select([x <= -3, x >= 3], [0.0, 1.0], default=x / 3 + 0.5)

    return lambda x: (x * np.clip(x + 3, 0, 6) / 6, x), backward


@case("log of tiny energies with a matching epsilon", scale=1e-3, prepare=np.square)
def log_energy():
    return lambda x: (np.log(x + 1e-8), x), lambda dout, x: dout / (x + 1e-8)


@case("snake activation at a high frequency")
def snake():
    a = 40.0
    return lambda x: (x + np.sin(a * x) ** 2 / a, x), lambda g, x: g * (1 + np.sin(2 * a * x))


@case("softmax with a full jacobian for each row", shape=(3, 5))
def softmax_jacobian():
    def backward(dout, p):
        return np.stack([(np.diag(row) - np.outer(row, row)) @ d for row, d in zip(p, dout)])

    return lambda x: (softmax(x), softmax(x)), backward


@case("softmax differentiated like a sigmoid", "diagonal-only")
def softmax_diagonal():
    return lambda x: (softmax(x), softmax(x)), lambda dout, p: dout * p * (1 - p)


@case("log softmax of logits near a thousand", scale=4.0, prepare=lambda x: x + 1000)
def log_softmax():
    def forward(x):
        shifted = x - x.max(axis=1, keepdims=True)
        out = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        return out, out

    return forward, lambda dout, out: dout - np.exp(out) * dout.sum(axis=1, keepdims=True)
