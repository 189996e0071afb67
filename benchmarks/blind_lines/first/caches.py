"""A forward function that returns a cache, and a backward function that takes it.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


def two_layer_forward(x, w1, b1, w2, b2):
    pre = x @ w1 + b1
    act = np.maximum(pre, 0)
    out = act @ w2 + b2
    return out, (x, w1, w2, act)


def two_layer_backward(dout, cache):
    x, w1, w2, act = cache
    dw2 = act.T @ dout
    db2 = np.sum(dout, axis=0)
    dact = dout @ w2.T
    dpre = dact * (dact > 0)  # slip: dpre = dact * (act > 0)
    dw1 = x.T @ dpre
    db1 = np.sum(dpre, axis=0)
    dx = dpre @ w1.T
    return dx, dw1, db1, dw2, db2


def case_affine_relu_affine():
    rng = np.random.default_rng(106)
    return tn.check_backward(
        two_layer_forward,
        two_layer_backward,
        x=rng.normal(size=(5, 3)),
        w1=rng.normal(size=(3, 6)),
        b1=rng.normal(size=6),
        w2=rng.normal(size=(6, 2)),
        b2=rng.normal(size=2),
    )


def normed_forward(x, W, gamma, beta, V):
    z = x @ W
    mu = z.mean(axis=0)
    xc = z - mu
    var = np.mean(xc**2, axis=0)
    std = np.sqrt(var + 1e-5)
    zhat = xc / std
    h = np.tanh(gamma * zhat + beta)
    return h @ V, (x, W, gamma, V, xc, std, zhat, h)


def normed_backward(dout, cache):
    x, W, gamma, V, xc, std, zhat, h = cache
    N = x.shape[0]
    dV = h.T @ dout
    dy = (dout @ V.T) * (1 - h**2)
    dbeta = dy.sum(axis=0)
    dgamma = (dy * zhat).sum(axis=0)
    dzhat = dy * gamma
    dstd = -np.sum(dzhat * xc, axis=0) / std**2
    dvar = dstd / std  # slip: dvar = 0.5 * dstd / std
    dxc = dzhat / std + 2 * xc * dvar / N
    dmu = -dxc.sum(axis=0)
    dz = dxc + dmu / N
    return dz @ W.T, x.T @ dz, dgamma, dbeta, dV


def case_batch_norm_in_stages():
    rng = np.random.default_rng(107)
    return tn.check_backward(
        normed_forward,
        normed_backward,
        x=rng.normal(size=(6, 3)),
        W=rng.normal(size=(3, 4)),
        gamma=rng.uniform(0.5, 1.5, size=4),
        beta=rng.normal(size=4),
        V=rng.normal(size=(4, 2)),
    )


def skip_forward(x, W_in, W_block, W_out):
    h = np.tanh(x @ W_in)
    f = np.tanh(h @ W_block)
    r = h + f
    cache = {"x": x, "h": h, "f": f, "r": r, "weights": (W_in, W_block, W_out)}
    return r @ W_out, cache


def skip_backward(dy, cache):
    W_in, W_block, W_out = cache["weights"]
    grads = {}
    grads["W_out"] = cache["r"].T @ dy
    dr = dy @ W_out.T
    df = dr * (1 - cache["f"] ** 2)
    grads["W_block"] = cache["h"].T @ df
    dh = df @ W_block.T  # slip: dh = df @ W_block.T + dr
    dz = dh * (1 - cache["h"] ** 2)
    grads["W_in"] = cache["x"].T @ dz
    grads["x"] = dz @ W_in.T
    return grads


def case_skip_connection():
    rng = np.random.default_rng(108)
    return tn.check_backward(
        skip_forward,
        skip_backward,
        x=rng.normal(size=(5, 3)),
        W_in=0.6 * rng.normal(size=(3, 4)),
        W_block=0.6 * rng.normal(size=(4, 4)),
        W_out=rng.normal(size=(4, 2)),
    )


def case_bag_of_words():
    rng = np.random.default_rng(109)
    words = np.array([[0, 2, 2], [1, 4, 0], [3, 2, 5], [5, 5, 1]])

    def forward(E, W, b):
        mean = E[words].mean(axis=1)
        h = np.tanh(mean)
        return h @ W + b, (E, W, h)

    def backward(dlogits, cache):
        E, W, h = cache
        dW = h.T @ dlogits
        db = dlogits.sum(axis=0)
        dmean = dlogits @ W.T * (1 - h**2)
        each = dmean[:, None, :] / words.shape[1]
        dE = np.zeros_like(E)
        dE[words] += each  # slip: np.add.at(dE, words, each)
        return dE, dW, db

    return tn.check_backward(
        forward,
        backward,
        E=rng.normal(size=(6, 4)),
        W=rng.normal(size=(4, 2)),
        b=rng.normal(size=2),
    )


def case_inverted_dropout():
    rng = np.random.default_rng(110)
    keep = 0.75
    mask = rng.random((6, 5)) < keep

    def forward(X, W1, W2):
        H = np.tanh(X @ W1)
        D = H * mask / keep
        return D @ W2, (X, W1, W2, H, D)

    def backward(dY, cache):
        X, W1, W2, H, D = cache
        dW2 = D.T @ dY
        dD = dY @ W2.T
        dH = dD * mask  # slip: dH = dD * mask / keep
        dZ = dH * (1 - H**2)
        dW1 = X.T @ dZ
        dX = dZ @ W1.T
        return dX, dW1, dW2

    return tn.check_backward(
        forward,
        backward,
        X=rng.normal(size=(6, 3)),
        W1=rng.normal(size=(3, 5)),
        W2=rng.normal(size=(5, 2)),
    )
