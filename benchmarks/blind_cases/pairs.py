"""Layers written as forward and backward functions; `slip` names the one bug to switch on."""

from functools import partial

import numpy as np

from .case import Case, normal, sigmoid, softmax


def affine(slip=None):
    def forward(x, w, b):
        return x.reshape(len(x), -1) @ w + b, (x, w)

    def backward(dout, cache):
        x, w = cache
        dx = dout @ w.T
        if slip != "flat":
            dx = dx.reshape(x.shape)
        db = dout.mean(axis=0) if slip == "mean" else dout.sum(axis=0)
        return dx, x.reshape(len(x), -1).T @ dout, db

    return forward, backward, normal(1, x=(5, 2, 3), w=(6, 4), b=4)


def convolution(slip=None, stride=2, pad=1):
    def forward(x, w, b):
        xp = np.pad(x, ((0, 0), (0, 0), (pad, pad), (pad, pad)))
        size = (xp.shape[2] - 3) // stride + 1
        out = np.zeros((len(x), len(w), size, size))
        for i, j in np.ndindex(size, size):
            patch = xp[:, :, i * stride : i * stride + 3, j * stride : j * stride + 3]
            out[:, :, i, j] = np.einsum("nchw,fchw->nf", patch, w) + b
        return out, (xp, w)

    def backward(dout, cache):
        xp, w = cache
        dxp, dw = np.zeros_like(xp), np.zeros_like(w)
        for i, j in np.ndindex(dout.shape[2:]):
            window = np.s_[:, :, i * stride : i * stride + 3, j * stride : j * stride + 3]
            dw += np.einsum("nf,nchw->fchw", dout[:, :, i, j], xp[window])
            piece = np.einsum("nf,fchw->nchw", dout[:, :, i, j], w)
            if slip == "assign":
                dxp[window] = piece
            else:
                dxp[window] += piece
        dx = dxp[:, :, : -2 * pad, : -2 * pad] if slip == "crop" else dxp[:, :, pad:-pad, pad:-pad]
        return dx, dw, dout.sum(axis=(0, 2, 3))

    return forward, backward, normal(2, x=(2, 2, 5, 5), w=(3, 2, 3, 3), b=3)


def max_pool(slip=None):
    def forward(x):
        n, c, h, w = x.shape
        return x.reshape(n, c, h // 2, 2, w // 2, 2).max(axis=(3, 5)), x

    def backward(dout, x):
        dx = np.zeros_like(x)
        for n, c, i, j in np.ndindex(dout.shape):
            row, col = divmod(np.argmax(x[n, c, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2]), 2)
            if slip == "swap":
                row, col = col, row
            dx[n, c, 2 * i + row, 2 * j + col] += dout[n, c, i, j]
        return dx

    return forward, backward, normal(3, x=(2, 2, 4, 6))


def spatial_batch_norm(slip=None):
    axes, eps = (0, 2, 3), 1e-5

    def forward(x, gamma, beta):
        var = x.var(axis=axes, keepdims=True)
        xhat = (x - x.mean(axis=axes, keepdims=True)) / np.sqrt(var + eps)
        return gamma[:, None, None] * xhat + beta[:, None, None], (xhat, var, gamma)

    def backward(dout, cache):
        xhat, var, gamma = cache
        std = np.sqrt(var) if slip == "eps" else np.sqrt(var + eps)
        g = dout * gamma[:, None, None]
        dx = g - g.mean(axes, keepdims=True) - xhat * (g * xhat).mean(axes, keepdims=True)
        return dx / std, (dout * xhat).sum(axes), dout.sum(axes)

    return forward, backward, normal(4, 0.1, x=(3, 2, 3, 3)) | normal(5, gamma=2, beta=2)


def layer_norm(slip=None):
    def forward(x, gamma, beta):
        inv = 1 / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        xhat = (x - x.mean(axis=1, keepdims=True)) * inv
        return gamma * xhat + beta, (xhat, inv, gamma)

    def backward(dout, cache):
        xhat, inv, gamma = cache
        axis = 0 if slip == "axis" else 1
        g = dout * gamma
        dx = inv * (g - g.mean(axis, keepdims=True) - xhat * (g * xhat).mean(axis, keepdims=True))
        return {"dx": dx, "dgamma": (dout * xhat).sum(0), "dbeta": dout.sum(0)}

    return forward, backward, normal(6, x=(4, 7), gamma=7, beta=7)


def embedding(slip=None):
    ids = np.array([[0, 3, 1, 3], [5, 3, 0, 2]])

    def backward(dout, shape):
        dW = np.zeros(shape)
        if slip == "fancy":
            dW[ids] += dout
        else:
            np.add.at(dW, ids, dout)
        return dW

    return lambda W: (W[ids], W.shape), backward, normal(7, W=(8, 3))


def attention(slip=None):
    causal = np.tril(np.ones((4, 4), dtype=bool))

    def forward(q, k, v):
        p = softmax(np.where(causal, q @ k.swapaxes(1, 2) / np.sqrt(q.shape[-1]), -1e9))
        return p @ v, (q, k, v, p)

    def backward(dout, cache):
        q, k, v, p = cache
        dp = dout @ v.swapaxes(1, 2)
        ds = p * (dp - (dp * p).sum(axis=-1, keepdims=True))
        if slip != "root":
            ds /= np.sqrt(q.shape[-1])
        dk = ds @ q if slip == "transpose" else ds.swapaxes(1, 2) @ q
        return ds @ k, dk, p.swapaxes(1, 2) @ dout

    return forward, backward, normal(8, q=(2, 4, 3), k=(2, 4, 3), v=(2, 4, 5))


def lstm_cell(slip=None):
    def forward(x, h, c, Wx, Wh, b):
        ai, af, ao, ag = np.split(x @ Wx + h @ Wh + b, 4, axis=1)
        i, f, o, g = sigmoid(ai), sigmoid(af), sigmoid(ao), np.tanh(ag)
        c_next = f * c + i * g
        t = np.tanh(c_next)
        return o * t, c_next, (x, h, c, Wx, Wh, i, f, o, g, t)

    def backward(dh, dc_next, cache):
        x, h, c, Wx, Wh, i, f, o, g, t = cache
        dc = dh * o * (1 - t**2)
        if slip != "carry":
            dc += dc_next
        di, df = dc * g * i * (1 - i), dc * c * f * (1 - f)
        do, dg = dh * t * o * (1 - o), dc * i * (1 - g**2)
        da = np.hstack([di, df, do, dg])
        return da @ Wx.T, da @ Wh.T, dc * f, x.T @ da, h.T @ da, da.sum(axis=0)

    arrays = normal(9, 0.7, x=(2, 4), h=(2, 3), c=(2, 3), Wx=(4, 12), Wh=(3, 12), b=12)
    return forward, backward, arrays


def gru_cell(slip=None):
    def forward(x, h, Wz, Wr, Wn):
        xh = np.hstack([x, h])
        z, r = sigmoid(xh @ Wz), sigmoid(xh @ Wr)
        xrh = np.hstack([x, r * h])
        n = np.tanh(xrh @ Wn)
        return (1 - z) * n + z * h, (h, xh, xrh, z, r, n, Wz, Wr, Wn)

    def backward(dout, cache):
        h, xh, xrh, z, r, n, Wz, Wr, Wn = cache
        dn = dout * (1 - z) * (1 - n**2)
        dz = dout * (n - h if slip == "gate" else h - n) * z * (1 - z)
        dx_n, drh = np.split(dn @ Wn.T, [2], axis=1)
        dr = drh * h * r * (1 - r)
        dx_g, dh_g = np.split(dz @ Wz.T + dr @ Wr.T, [2], axis=1)
        return dx_n + dx_g, dh_g + drh * r + dout * z, xh.T @ dz, xh.T @ dr, xrh.T @ dn

    return forward, backward, normal(10, 0.8, x=(3, 2), h=(3, 4), Wz=(6, 4), Wr=(6, 4), Wn=(6, 4))


def rnn_through_time(slip=None):
    def forward(xs, h0, U, W):
        hs = [h0]
        for x in xs:
            hs.append(np.tanh(x @ U + hs[-1] @ W))
        return np.stack(hs[1:]), (xs, hs, U, W)

    def backward(dhs, cache):
        xs, hs, U, W = cache
        dxs, dU, dW, carry = np.zeros_like(xs), np.zeros_like(U), np.zeros_like(W), 0.0
        for t in range(len(xs) - 1, -1, -1):
            dh = dhs[t] if slip == "carry" else dhs[t] + carry
            da = dh * (1 - hs[t + 1] ** 2)
            dxs[t] = da @ U.T
            dU += xs[t].T @ da
            dW += hs[t + 1 if slip == "step" else t].T @ da
            carry = da @ W.T
        return dxs, carry, dU, dW

    return forward, backward, normal(11, 0.6, xs=(7, 2, 3), h0=(2, 4), U=(3, 4), W=(4, 4))


def residual_block(slip=None):
    def forward(x, W1, W2):
        a = np.maximum(x @ W1, 0)
        return x + a @ W2, (x, a, W1, W2)

    def backward(dout, cache):
        x, a, W1, W2 = cache
        dz = (dout @ W2.T) * (a > 0)
        dx = dz @ W1.T
        if slip != "skip":
            dx += dout
        return {"W2": a.T @ dout, "W1": x.T @ dz, "x": dx}

    return forward, backward, normal(12, x=(3, 4), W1=(4, 6), W2=(6, 4))


def two_branches():
    def forward(x, W):
        return x @ W + np.maximum(x, 0), (x, W)

    def backward(dout, cache):
        x, W = cache
        dskip = dout
        dskip[x <= 0] = 0
        return dout @ W.T + dskip, x.T @ dout

    return forward, backward, normal(13, x=(5, 3), W=(3, 3))


def gaussian_sample():
    noise = normal(14, noise=(3, 4))["noise"]
    arrays = normal(15, mu=(3, 4), logvar=(3, 4))

    def forward():
        mu, logvar = arrays["mu"], arrays["logvar"]
        kl = 0.5 * np.sum(mu**2 + np.exp(logvar) - 1 - logvar, axis=1)
        return [mu + np.exp(logvar / 2) * noise, kl]

    def backward(dz, dkl):
        std, dkl = np.exp(arrays["logvar"] / 2), dkl[:, None]
        return dz + dkl * arrays["mu"], 0.5 * (dz * noise * std + dkl * (std**2 - 1))

    return forward, backward, arrays


CASES = [
    Case("affine on unflattened input", affine),
    Case("affine leaving dx flat", partial(affine, "flat"), ("shape",)),
    Case("affine averaging the bias gradient", partial(affine, "mean"), ("scale",)),
    Case("strided padded convolution", convolution),
    Case("convolution overwriting overlaps", partial(convolution, "assign"), ("missing-path",)),
    Case("convolution cropped from the corner", partial(convolution, "crop", 1), ("transpose",)),
    Case("max pool by argmax", max_pool),
    Case("max pool with row and column swapped", partial(max_pool, "swap"), ("transpose",)),
    Case("spatial batch norm on small activations", spatial_batch_norm),
    Case(
        "spatial batch norm with epsilon in forward only",
        partial(spatial_batch_norm, "eps"),
        ("approximate",),
    ),
    Case("layer norm returning a dict", layer_norm),
    Case("layer norm reducing over the batch", partial(layer_norm, "axis"), ("axis",)),
    Case("embedding with repeated and unused ids", embedding),
    Case("embedding scattered by fancy indexing", partial(embedding, "fancy"), ("missing-path",)),
    Case("causal attention", attention),
    Case("attention missing the root in backward", partial(attention, "root"), ("scale",)),
    Case("attention with untransposed scores", partial(attention, "transpose"), ("transpose",)),
    Case("lstm cell", lstm_cell),
    Case(
        "lstm cell dropping the cell state gradient",
        partial(lstm_cell, "carry"),
        ("missing-path", "ignores-upstream"),
    ),
    Case("gru cell", gru_cell),
    Case("gru cell with the update gate reversed", partial(gru_cell, "gate"), ("sign",)),
    Case("rnn through time", rnn_through_time),
    Case("rnn forgetting the carry", partial(rnn_through_time, "carry"), ("missing-path",)),
    Case("rnn using the state one step late", partial(rnn_through_time, "step"), ("unknown",)),
    Case("residual block", residual_block),
    Case("residual block without its skip", partial(residual_block, "skip"), ("missing-path",)),
    Case("two branches sharing an upstream masked in place", two_branches, ("mutates",)),
    Case("gaussian sample and its divergence as a list", gaussian_sample),
]
