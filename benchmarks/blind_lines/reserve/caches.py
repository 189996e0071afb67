"""A forward function that returns a cache, and a backward function that takes it.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


def norm_net_forward(x, w1, scale, w2):
    z = x @ w1
    inv = 1 / np.sqrt(z.var(axis=1, keepdims=True) + 1e-5)
    zn = (z - z.mean(axis=1, keepdims=True)) * inv
    h = np.maximum(0, zn * scale)
    return h @ w2, (x, w1, scale, w2, z, inv, zn, h)


def norm_net_backward(dout, cache):
    x, w1, scale, w2, z, inv, zn, h = cache
    D = z.shape[1]
    dw2 = h.T @ dout
    dy = (dout @ w2.T) * (h > 0)
    dscale = np.sum(dy * z, axis=0)  # slip: dscale = np.sum(dy * zn, axis=0)
    dzn = dy * scale
    first = dzn.sum(axis=1, keepdims=True)
    second = (dzn * zn).sum(axis=1, keepdims=True)
    dz = inv / D * (D * dzn - first - zn * second)
    dw1 = x.T @ dz
    dx = dz @ w1.T
    return dx, dw1, dscale, dw2


def case_layer_norm_network():
    rng = np.random.default_rng(204)
    return tn.check_backward(
        norm_net_forward,
        norm_net_backward,
        x=rng.normal(size=(4, 3)),
        w1=rng.normal(size=(3, 5)),
        scale=rng.uniform(0.5, 1.5, size=5),
        w2=rng.normal(size=(5, 2)),
    )


def attend(X, Wq, Wk, Wv):
    Q, K, V = X @ Wq, X @ Wk, X @ Wv
    S = Q @ K.T / np.sqrt(Q.shape[1])
    P = np.exp(S - S.max(axis=1, keepdims=True))
    P = P / P.sum(axis=1, keepdims=True)
    return P @ V, (X, Q, K, V, P)


def attend_backward(dO, cache):
    X, Q, K, V, P = cache
    dV = P.T @ dO
    dP = dO @ V.T
    dS = P * (dP - np.sum(dP * P, axis=1, keepdims=True))
    dS = dS / np.sqrt(Q.shape[1])
    dQ = dS @ K
    dK = dS @ Q  # slip: dK = dS.T @ Q
    return {"Wq": X.T @ dQ, "Wk": X.T @ dK, "Wv": X.T @ dV}


def case_self_attention():
    rng = np.random.default_rng(205)
    X = rng.normal(size=(5, 4))
    weights = {name: 0.5 * rng.normal(size=(4, 3)) for name in ("Wq", "Wk", "Wv")}
    return tn.check_backward(lambda Wq, Wk, Wv: attend(X, Wq, Wk, Wv), attend_backward, **weights)


def dense(x, w):
    return x @ w, (x, w)


def dense_backward(dout, cache):
    x, w = cache
    return dout @ w.T, x.T @ dout


def relu(x):
    return np.maximum(x, 0), x


def relu_backward(dout, x):
    return np.where(x > 0, dout, 0)


def stack_forward(x, w1, w2, w3):
    z1, fc1 = dense(x, w1)
    a1, r1 = relu(z1)
    z2, fc2 = dense(a1, w2)
    a2, r2 = relu(z2)
    scores, fc3 = dense(a2, w3)
    return scores, (fc1, r1, fc2, r2, fc3)


def stack_backward(dscores, caches):
    fc1, r1, fc2, r2, fc3 = caches
    d, dw3 = dense_backward(dscores, fc3)
    d = relu_backward(d, r2)
    d, dw2 = dense_backward(d, fc2)
    d = relu_backward(r1, d)  # slip: d = relu_backward(d, r1)
    dx, dw1 = dense_backward(d, fc1)
    return dx, dw1, dw2, dw3


def case_modular_stack():
    rng = np.random.default_rng(206)
    return tn.check_backward(
        stack_forward,
        stack_backward,
        x=rng.normal(size=(5, 3)),
        w1=rng.normal(size=(3, 8)),
        w2=rng.normal(size=(8, 4)),
        w3=rng.normal(size=(4, 2)),
    )
