"""Loops over lists of weights.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


def all_deltas(weights, X, T):
    outputs = [X]
    for W in weights:
        outputs.append(1 / (1 + np.exp(-outputs[-1] @ W)))
    cost = 0.5 * np.sum((outputs[-1] - T) ** 2)

    deltas = [(outputs[-1] - T) * outputs[-1] * (1 - outputs[-1])]
    for i in range(len(weights) - 1, 0, -1):
        err = deltas[0] @ weights[i].T  # slip: err = deltas[-1] @ weights[i].T
        deltas.append(err * outputs[i] * (1 - outputs[i]))
    deltas.reverse()
    return cost, [out.T @ delta for out, delta in zip(outputs, deltas)]


def case_list_of_deltas():
    rng = np.random.default_rng(210)
    X, T = rng.normal(size=(6, 2)), rng.uniform(size=(6, 3))
    weights = [rng.normal(size=(n, 3)) for n in (2, 3, 3)]
    return tn.check_backward(
        lambda: all_deltas(weights, X, T), W0=weights[0], W1=weights[1], W2=weights[2]
    )


def blocks_forward(x, blocks):
    saved = []
    for W in blocks:
        t = np.tanh(x @ W)
        saved.append((x, t, W))
        x = x + t
    return x, saved


def blocks_backward(dx, saved):
    grads = []
    for x, t, W in reversed(saved):
        dz = dx * (1 - t * t)
        grads.append(x.T @ dz)
        dx = dz + dz @ W.T  # slip: dx = dx + dz @ W.T
    return (dx, *grads[::-1])


def case_residual_blocks():
    rng = np.random.default_rng(211)
    weights = {name: 0.5 * rng.normal(size=(3, 3)) for name in "ABC"}
    return tn.check_backward(
        lambda x, A, B, C: blocks_forward(x, [A, B, C]),
        blocks_backward,
        x=rng.normal(size=(5, 3)),
        **weights,
    )
