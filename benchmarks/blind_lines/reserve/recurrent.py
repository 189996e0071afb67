"""Small recurrent networks.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


def step_forward(x, prev, Wx, Wh, b):
    h = np.tanh(x @ Wx + prev @ Wh + b)
    return h, (x, prev, Wh, h)


def step_backward(dh, cache):
    x, prev, Wh, h = cache
    da = dh * (1 - h**2)
    return da @ Wh.T, x.T @ da, prev.T @ da, da.sum(axis=0)


def unroll(xs, h0, Wx, Wh, b):
    h, hs, caches = h0, [], []
    for x in xs:
        h, cache = step_forward(x, h, Wx, Wh, b)
        hs.append(h)
        caches.append(cache)
    return np.stack(hs), caches


def unroll_backward(dhs, caches):
    dprev = dWx = dWh = db = 0
    for t in reversed(range(len(caches))):
        dh = dhs[t]  # slip: dh = dhs[t] + dprev
        dprev, dWx_t, dWh_t, db_t = step_backward(dh, caches[t])
        dWx += dWx_t
        dWh += dWh_t
        db += db_t
    return dprev, dWx, dWh, db


def case_step_functions():
    rng = np.random.default_rng(217)
    xs = rng.normal(size=(4, 5, 2))
    return tn.check_backward(
        lambda h0, Wx, Wh, b: unroll(xs, h0, Wx, Wh, b),
        unroll_backward,
        h0=rng.normal(size=(5, 3)),
        Wx=0.6 * rng.normal(size=(2, 3)),
        Wh=0.5 * rng.normal(size=(3, 3)),
        b=0.2 * rng.normal(size=3),
    )


def case_forecast():
    rng = np.random.default_rng(218)
    series = rng.normal(size=7)

    def bptt(u, W, bias, v):
        T = len(series) - 1
        s = np.zeros((T + 1, 3))
        for t in range(T):
            s[t + 1] = np.tanh(u * series[t] + W @ s[t] + bias)
        miss = s[1:] @ v - series[1:]
        cost = 0.5 * np.sum(miss**2)

        dv = miss @ s[1:]
        du, dW, dbias, ds = np.zeros(3), np.zeros((3, 3)), np.zeros(3), np.zeros(3)
        for t in range(T - 1, -1, -1):
            dz = (ds + miss[t] * v) * (1 - s[t + 1] ** 2)
            du += dz * series[t]
            dW += np.outer(dz, s[t])
            dbias = dz  # slip: dbias += dz
            ds = W.T @ dz
        return cost, {"u": du, "W": dW, "bias": dbias, "v": dv}

    return tn.check_backward(
        bptt,
        u=rng.normal(size=3),
        W=0.5 * rng.normal(size=(3, 3)),
        bias=0.3 * rng.normal(size=3),
        v=rng.normal(size=3),
    )
