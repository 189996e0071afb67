"""Loops over lists of weights.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoid_prime(z):
    return sigmoid(z) * (1 - sigmoid(z))


def backprop(weights, biases, x, y):
    outs, zs = [x], []
    for w, b in zip(weights, biases):
        zs.append(w @ outs[-1] + b)
        outs.append(sigmoid(zs[-1]))
    cost = 0.5 * np.sum((outs[-1] - y) ** 2)

    grad_w, grad_b = [None] * len(weights), [None] * len(weights)
    delta = (outs[-1] - y) * sigmoid_prime(zs[-1])
    grad_w[-1] = np.outer(delta, outs[-2])
    grad_b[-1] = delta
    for k in range(2, len(weights) + 1):
        slope = sigmoid_prime(zs[-k + 1])  # slip: slope = sigmoid_prime(zs[-k])
        delta = (weights[-k + 1].T @ delta) * slope
        grad_w[-k] = np.outer(delta, outs[-k - 1])
        grad_b[-k] = delta
    return cost, grad_w + grad_b


def case_negative_indices():
    rng = np.random.default_rng(115)
    x, y = rng.normal(size=4), rng.uniform(size=3)
    weights = [rng.normal(size=(3, n)) for n in (4, 3, 3)]
    biases = [rng.normal(size=3) for _ in weights]
    arrays = {f"w{i}": w for i, w in enumerate(weights)}
    arrays |= {f"b{i}": b for i, b in enumerate(biases)}
    return tn.check_backward(lambda: backprop(weights, biases, x, y), **arrays)


def feed(x, Ws):
    acts = [x]
    for W in Ws:
        acts.append(np.tanh(acts[-1] @ W))
    return acts[-1], (acts, Ws)


def feed_back(g, cache):
    acts, Ws = cache
    dWs = []
    for i in range(len(Ws) - 1, -1, -1):
        g = g * (1 - acts[i + 1] ** 2)
        dW = acts[i + 1].T @ g  # slip: dW = acts[i].T @ g
        dWs.insert(0, dW)
        g = g @ Ws[i].T
    return [g, *dWs]


def case_equal_widths():
    rng = np.random.default_rng(116)
    weights = {name: 0.6 * rng.normal(size=(4, 4)) for name in ("W0", "W1", "W2")}
    return tn.check_backward(
        lambda x, W0, W1, W2: feed(x, [W0, W1, W2]), feed_back, x=rng.normal(size=(6, 4)), **weights
    )


def batch_gradients(layers, X, Y):
    dWs = [np.zeros_like(W) for W in layers]
    total = 0.0
    for x, y in zip(X, Y):
        values = [x]
        for W in layers:
            values.append(sigmoid(values[-1] @ W))
        error = values[-1] - y
        total += 0.5 * error @ error
        for j in reversed(range(len(layers))):
            delta = error * values[j + 1] * (1 - values[j + 1])
            change = np.outer(values[j], delta)
            dWs[j] = change  # slip: dWs[j] += change
            error = layers[j] @ delta
    return total / len(X), [dW / len(X) for dW in dWs]


def case_example_by_example():
    rng = np.random.default_rng(117)
    X, Y = rng.normal(size=(5, 3)), rng.uniform(size=(5, 2))
    return tn.check_backward(
        lambda hidden, output: batch_gradients([hidden, output], X, Y),
        hidden=rng.normal(size=(3, 4)),
        output=rng.normal(size=(4, 2)),
    )
