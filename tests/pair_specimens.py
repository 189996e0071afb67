"""Backprop in the styles of courses and small libraries, right and with planted bugs.

Each family takes the name of a bug, or "" for none, and returns (forward, backward, arrays).
"""

import math
from functools import partial

import numpy as np

from tests.specimens import sigmoid, softmax

CASES = {}  # name: (the cause, or None if it is right; a function of a Generator that makes it)


def family(*right, **bugs):
    def register(make):
        for variant, cause in (dict.fromkeys(("", *right)) | bugs).items():
            CASES[f"{make.__name__} {variant}".strip()] = cause, partial(make, variant)
        return make

    return register


def draw(rng, scale=1.0, **shapes):
    return {name: scale * rng.standard_normal(shape) for name, shape in shapes.items()}


@family(mean="scale", no_axis="axis", wrong_axis="unknown", no_t="transpose", dw_t="transpose",
        flat="shape", first_row="missing-path", typo="raises", none="missing")  # fmt: skip
def affine(bug, rng):
    def forward(x, w, b):
        return x.reshape(len(x), -1) @ w + b, (x, w)

    def backward(dy, cache):
        x, w = cache
        dx = dy @ (w if bug == "no_t" else w.T)
        dw = x.reshape(len(x), -1).T @ dy
        db = {"mean": dy.mean(0), "no_axis": dy.sum(), "wrong_axis": dy.sum(1), "first_row": dy[0],
              "none": None}.get(bug, dy.sum(0))  # fmt: skip
        if bug == "typo":
            db = dy.summ(0)
        return dx if bug == "flat" else dx.reshape(x.shape), dw.T if bug == "dw_t" else dw, db

    return forward, backward, draw(rng, x=(4, 2, 2), w=(4, 4), b=4)


@family(
    flipped="unknown",
    dx_set="missing-path",
    dw_set="missing-path",
    crop="unknown",
    short="missing-path",
)
def conv(bug, rng):
    def windows(stop=4):
        return [(i, j, np.s_[:, :, i : i + 3, j : j + 3]) for i in range(stop) for j in range(4)]

    def forward(x, w, b):
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
        y = np.zeros((2, 3, 4, 4))
        for i, j, window in windows():
            y[:, :, i, j] = np.tensordot(padded[window], w, ([1, 2, 3], [1, 2, 3])) + b
        return y, (padded, w)

    def backward(dy, cache):
        padded, w = cache
        w = w[..., ::-1, ::-1] if bug == "flipped" else w
        dx, dw = np.zeros_like(padded), np.zeros_like(w)
        for i, j, window in windows(3 if bug == "short" else 4):
            dx[window] = (bug != "dx_set") * dx[window] + np.tensordot(dy[:, :, i, j], w, 1)
            dw = (bug != "dw_set") * dw + np.tensordot(dy[:, :, i, j].T, padded[window], 1)
        return dx[..., :4, :4] if bug == "crop" else dx[..., 1:5, 1:5], dw, dy.sum((0, 2, 3))

    return forward, backward, draw(rng, x=(2, 2, 4, 4), w=(3, 2, 3, 3), b=3)


@family("ties", overwrite="missing-path", swapped="unknown")
def max_pool(bug, rng):
    places = [(n, i, j) for n in range(2) for i in range(3) for j in range(3)]

    def forward(x):
        return np.reshape([x[n, i : i + 2, j : j + 2].max() for n, i, j in places], (2, 3, 3)), x

    def backward(dy, x):
        dx = np.zeros_like(x)
        for n, i, j in places:
            window = np.s_[n, i : i + 2, j : j + 2]
            mask = x[window] == x[window].max()
            mask = mask.T if bug == "swapped" else mask
            dx[window] = (bug != "overwrite") * dx[window] + mask * dy[n, i, j]
        return dx

    x = rng.standard_normal((2, 4, 4))
    return forward, backward, {"x": np.maximum(x, 0) if bug == "ties" else x}


def normalisation(axis, shape, width, bug, rng):
    running = {"mean": 0.0}
    across = tuple(range(len(shape) - 1))

    def forward(x, gamma, beta):
        running["mean"] = 0.9 * running["mean"] + 0.1 * x.mean()
        sigma = np.sqrt(x.var(axis, keepdims=True) + 1e-5)
        x_hat = (x - x.mean(axis, keepdims=True)) / sigma
        return gamma * x_hat + beta, (
            x_hat,
            gamma,
            x.std(axis, keepdims=True) if bug == "eps" else sigma,
        )

    def backward(dy, cache):
        x_hat, gamma, sigma = cache
        g = dy if bug == "gamma" else dy * gamma
        mean = partial(np.mean, axis=1 - axis if bug == "axis" else axis, keepdims=True)
        by_mean = 0 if bug in ("mean", "both") else mean(g)
        by_variance = 0 if bug in ("variance", "both") else x_hat * mean(g * x_hat)
        dx = (g - by_mean - by_variance * (2 if bug == "twice" else 1)) / sigma
        return dx, (dy * x_hat).sum(across), dy.sum(across)

    return (
        forward,
        backward,
        draw(rng, x=shape) | {"gamma": np.ones(width), "beta": np.zeros(width)},
    )


LOST = dict.fromkeys(("mean", "variance", "both"), "unknown")


@family(**LOST, eps="approximate", axis="axis", gamma="unknown", twice="unknown")
def batch_norm(bug, rng):
    return normalisation(0, (6, 4), 4, bug, rng)


@family(**LOST, axis="axis")
def layer_norm(bug, rng):
    return normalisation(1, (3, 5), 5, bug, rng)


@family(variance="unknown")
def spatial_norm(bug, rng):
    return normalisation((0, 1, 2), (2, 3, 3, 2), 2, bug, rng)


@family("generator", unscaled="scale", no_mask="no-local-derivative", new_mask="unknown")
def dropout(bug, rng):
    def new_mask(shape):
        return (rng.random(shape) if bug == "generator" else np.random.rand(*shape)) < 0.7

    def forward(x):
        mask = new_mask(x.shape)
        return x * mask / 0.7, mask

    def backward(dy, mask):
        mask = new_mask(dy.shape) if bug == "new_mask" else mask
        return {"unscaled": dy * mask, "no_mask": dy}.get(bug, dy * mask / 0.7)

    return forward, backward, draw(rng, x=(4, 5))


@family(no_carry="missing-path", overwrite="unknown", carry_t="unknown", late_h="unknown")
def rnn(bug, rng):
    def forward(x, h0, Wx, Wh, b):
        hs = [h0]
        for t in range(4):
            hs.append(np.tanh(x[:, t] @ Wx + hs[-1] @ Wh + b))
        return np.stack(hs[1:], axis=1), (x, hs, Wx, Wh)

    def backward(dh, cache):
        x, hs, Wx, Wh = cache
        dx, dWx, dWh, db, carry = np.zeros_like(x), 0, 0, 0, 0
        for t in reversed(range(4)):
            da = (dh[:, t] + (bug != "no_carry") * carry) * (1 - hs[t + 1] ** 2)
            dx[:, t], carry = da @ Wx.T, da @ (Wh if bug == "carry_t" else Wh.T)
            dWx, db = dWx + x[:, t].T @ da, db + da.sum(0)
            dWh = (bug != "overwrite") * dWh + hs[t + (bug == "late_h")].T @ da
        return {"dx": dx, "dh0": carry, "dWx": dWx, "dWh": dWh, "db": db}

    return forward, backward, draw(rng, 0.7, x=(2, 4, 3), h0=(2, 3), Wx=(3, 3), Wh=(3, 3), b=3)


@family(no_carry="unknown", carry_t="unknown", late_h="unknown")
def rnn_cost(bug, rng):
    forward, backward, arrays = rnn(bug, rng)
    x, h0 = arrays.pop("x"), arrays.pop("h0")

    def cost(Wx, Wh, b):
        h, cache = forward(x, h0, Wx, Wh, b)
        return (h * h).sum() / 2, backward(h, cache)

    return cost, None, arrays


@family(one_branch="unknown", no_t="unknown")
def two_branches(bug, rng):
    def backward(dy, cache):
        x, U, V, t = cache
        dz = dy * (1 - t * t)
        through_v = {"one_branch": 0, "no_t": dz @ V}.get(bug, dz @ V.T)
        return dy @ U.T + through_v, x.T @ dy, x.T @ dz

    def forward(x, U, V):
        return x @ U + np.tanh(x @ V), (x, U, V, np.tanh(x @ V))

    return forward, backward, draw(rng, x=(4, 3), U=(3, 3), V=(3, 3))


def lstm_forward(x, h, c, W):
    z = np.hstack([x, h])
    i, f, o, g = np.split(z @ W, 4, axis=1)
    i, f, o, g = sigmoid(i), sigmoid(f), sigmoid(o), np.tanh(g)
    new = f * c + i * g
    return o * np.tanh(new), new, (z, c, W, i, f, o, g, np.tanh(new))


def lstm_backward(dh, dc, cache, bug=""):
    z, c, W, i, f, o, g, t = cache
    dc = (bug != "no_dc") * dc + (bug != "no_dh") * dh * o * (1 - t * t)
    by_g = g * (1 - g) if bug == "gate" else 1 - g * g
    da = np.hstack(
        [dc * g * i * (1 - i), dc * c * f * (1 - f), dh * t * o * (1 - o), dc * i * by_g]
    )
    return *np.split(da @ W.T, [2], axis=1), dc * f, z.T @ da


@family(no_dc="missing-path", no_dh="missing-path", gate="unknown")
def lstm_cell(bug, rng):
    arrays = draw(rng, x=(2, 2), h=(2, 3), c=(2, 3), W=(5, 12))
    return lstm_forward, partial(lstm_backward, bug=bug), arrays


@family(no_dc="unknown")
def lstm(bug, rng):
    def forward(x, W):
        h, c, hs, caches = np.zeros((2, 3)), np.zeros((2, 3)), [], []
        for step in x:
            h, c, cache = lstm_forward(step, h, c, W)
            hs.append(h), caches.append(cache)
        return np.array(hs), caches

    def backward(dhs, caches):
        dx, dh, dc, dW = [], 0, 0, 0
        for upstream, cache in zip(dhs[::-1], caches[::-1]):
            step, dh, dc, share = lstm_backward(upstream + dh, dc, cache, bug)
            dx, dW = [step, *dx], dW + share
        return np.array(dx), dW

    return forward, backward, draw(rng, 0.7, x=(3, 2, 2), W=(5, 12))


@family(repeats="missing-path")
def embedding(bug, rng):
    ids = np.array([[0, 3, 1], [3, 3, 2]])

    def backward(dy):
        dW = np.zeros((6, 3))
        if bug:
            dW[ids] += dy
        else:
            np.add.at(dW, ids, dy)
        return dW

    return lambda W: W[ids], backward, draw(rng, W=(6, 3))


@family(unscaled="scale", queries_only="unknown", no_axis="unknown", elementwise="unknown")
def attention(bug, rng):
    def forward(x, Wq, Wk):
        q, k = x @ Wq, x @ Wk
        p = softmax(np.where(np.tri(4) > 0, q @ k.T / 2, -1e9))
        return p @ x, (x, Wq, Wk, q, k, p)

    def backward(dy, cache):
        x, Wq, Wk, q, k, p = cache
        dp = dy @ x.T
        shared = {"no_axis": (dp * p).sum(), "elementwise": dp * p}
        ds = p * (dp - shared.get(bug, (dp * p).sum(1, keepdims=True)))
        ds /= 1 if bug == "unscaled" else 2
        dq, dk = ds @ k, ds.T @ q
        dx = dq @ Wq.T + (bug != "queries_only") * (dk @ Wk.T + p.T @ dy)
        return dx, x.T @ dq, x.T @ dk

    return forward, backward, draw(rng, x=(4, 3), Wq=(3, 4), Wk=(3, 4))


@family(no_skip="missing-path", no_mask="unknown")
def residual(bug, rng):
    def forward(x, W):
        return x + np.maximum(x @ W, 0), (x, W)

    def backward(dy, cache):
        x, W = cache
        dz = dy if bug == "no_mask" else dy * (x @ W > 0)
        return dz @ W.T + (bug != "no_skip") * dy, x.T @ dz

    return forward, backward, draw(rng, x=(4, 3), W=(3, 3))


@family(no_mask="unknown", leaky="unknown")
def affine_relu(bug, rng):
    def backward(dy, cache):
        x, W = cache
        dz = dy * np.where(x @ W > 0, 1, {"no_mask": 1, "leaky": 0.1}.get(bug, 0))
        return dz @ W.T, x.T @ dz

    return lambda x, W: (np.maximum(x @ W, 0), (x, W)), backward, draw(rng, x=(5, 3), W=(3, 4))


@family(diagonal="diagonal-only", no_axis="axis", wrong_axis="axis", plus="unknown")
def softmax_layer(bug, rng):
    def backward(dy, y):
        total = (dy * y).sum(1, keepdims=True)
        slips = {
            "diagonal": dy * y,
            "no_axis": total.sum(),
            "wrong_axis": (dy * y).sum(0),
            "plus": -total,
        }
        return y * (dy - slips.get(bug, total))

    return lambda x: (softmax(x),) * 2, backward, draw(rng, x=(3, 4))


@family("guard", "clip", "eps", summed="scale", flipped="sign", penalty="unknown")
def softmax_classifier(bug, rng):
    X, y = rng.standard_normal((8, 5)), np.arange(8) % 3

    def cost(W):
        p = softmax(X @ W)
        chosen = p[range(8), y] + {"guard": 1e-12, "eps": 1e-5}.get(bug, 0)
        loss = -np.log(chosen.clip(1e-12 * (bug == "clip"))).mean() + 0.05 * (W * W).sum()
        p[range(8), y] -= 1
        dW = X.T @ p / 8 + (bug != "penalty") * 0.1 * W
        return loss, dW * {"summed": 8, "flipped": -1}.get(bug, 1)

    return cost, None, draw(rng, 0.5, W=(5, 3))


@family(own_class="missing-path")
def hinge(bug, rng):
    y = np.arange(6) % 4

    def cost(scores):
        margins = np.maximum(0, scores - scores[range(6), y, None] + 1)
        margins[range(6), y] = 0
        d = (margins > 0) / 6
        d[range(6), y] = 0 if bug else -d.sum(1)
        return margins.sum() / 6, d

    return cost, None, draw(rng, scores=(6, 4))


@family("raw_features", no_m="scale")
def logistic_regression(bug, rng):
    X = rng.uniform(30, 100, (2, 20)) if bug == "raw_features" else rng.standard_normal((2, 20))
    Y = rng.integers(2, size=(1, 20))

    def propagate(w, b):
        A = (1 / (1 + np.exp(-w.T @ X - b))).clip(1e-15, 1 - 1e-15)
        cost = -np.mean(Y * np.log(A) + (1 - Y) * np.log(1 - A))
        return cost, {"dw": X @ (A - Y).T / (1 if bug == "no_m" else 20), "db": np.mean(A - Y)}

    return propagate, None, {"w": np.zeros((2, 1)), "b": 0.0}


@family("small", doubled="scale", no_axis="axis", no_slope="unknown", no_db="missing")
def two_layers(bug, rng):
    X, Y = rng.standard_normal((3, 6)), rng.integers(2, size=(1, 6))

    def forward(W1, b1, W2, b2):
        A1 = np.tanh(W1 @ X + b1)
        A2 = sigmoid(W2 @ A1 + b2)
        return -np.mean(Y * np.log(A2 + 1e-12) + (1 - Y) * np.log(1 - A2 + 1e-12)), (A1, A2, W2)

    def backward(cache):
        A1, A2, W2 = cache
        dZ2 = (A2 - Y) / 6
        dZ1 = W2.T @ dZ2 * (1 if bug == "no_slope" else 1 - A1**2)
        db1 = np.full((4, 1), dZ1.sum()) if bug == "no_axis" else dZ1.sum(1, keepdims=True)
        grads = {"dW2": dZ2 @ A1.T * (2 if bug == "doubled" else 1), "dW1": dZ1 @ X.T, "dZ1": dZ1}
        return grads | {"db1": db1} | ({} if bug == "no_db" else {"db2": dZ2.sum(1, keepdims=True)})

    scale = 0.01 if bug in ("small", "no_slope") else 1
    return forward, backward, draw(rng, scale, W1=(4, 3), b1=(4, 1), W2=(1, 4), b2=(1, 1))


@family("clip", "both", "eps", sign="unknown")
def cross_entropy(bug, rng):
    y = rng.integers(2, size=(4, 3))

    def cost(p):
        p = p.clip(1e-7, 1 - 1e-7) if bug == "clip" else p
        eps = 1e-7 * (bug in ("both", "eps"))
        loss = -np.mean(y * np.log(p + eps) + (1 - y) * np.log(1 - p + eps))
        eps *= bug == "both"
        return loss, (-y / (p + eps) + (-1 if bug == "sign" else 1) * (1 - y) / (1 - p + eps)) / 12

    return cost, None, {"p": rng.permutation(np.linspace(0.03, 0.97, 12)).reshape(4, 3)}


@family(unclipped="unknown", unsigned="unknown")
def huber(bug, rng):
    target = rng.standard_normal((4, 3))

    def cost(p):
        r = p - target
        loss = np.where(abs(r) < 1, r * r / 2, abs(r) - 0.5).mean()
        return loss, np.where(
            abs(r) < 1, r, {"unclipped": r, "unsigned": 1}.get(bug, np.sign(r))
        ) / 12

    return cost, None, {"p": target + 0.2 * rng.standard_normal((4, 3))}


class Linear:
    def __init__(self, bug, rng):
        self.bug, self.W, self.dW = bug, rng.standard_normal((3, 3)), np.zeros((3, 3))

    def forward(self, x):
        self.x = x
        return x @ self.W

    def backward(self, dy):
        self.dW = self.x.T @ dy + (self.dW if self.bug == "adds" else 0)
        if self.bug == "updates_first":
            self.W -= 0.1 * self.dW
        dx = dy @ self.W.T
        if self.bug == "updates":
            self.W -= 0.1 * self.dW
        if self.bug == "rebinds":
            self.W = self.W - 0.1 * self.dW
        return dx


@family("updates", "rebinds", adds="accumulates", updates_first="mutates")
def stateful(bug, rng):
    net, x = Linear(bug, rng), rng.standard_normal((4, 3))
    return lambda: net.forward(x), lambda dy: (net.backward(dy), net.dW), {"x": x, "W": net.W}


@family(overwrites="unknown")
def in_place(bug, rng):
    def forward(x):
        y = np.sin(x)
        if bug:
            x *= 2
        return y, x

    return forward, lambda dy, x: np.multiply(dy, np.cos(x), out=dy), draw(rng, x=(3, 4))


@family(no_product="unknown")
def unit_length(bug, rng):
    def forward(x):
        length = np.linalg.norm(x, axis=1, keepdims=True) + 1e-12
        return x / length, (x / length, length)

    def backward(dy, cache):
        y, length = cache
        return (dy - (not bug) * y * (dy * y).sum(1, keepdims=True)) / length

    return forward, backward, draw(rng, x=(3, 4))


@family(reshaped="transpose", repeated="transpose")
def channels_last(bug, rng):
    def backward(dy):
        slips = {"reshaped": dy, "repeated": dy.transpose(1, 2, 0)}
        return slips.get(bug, dy.transpose(2, 0, 1))

    return lambda x: 2 * x.transpose(1, 2, 0), lambda dy: 2 * backward(dy), draw(rng, x=(3, 3, 3))


@family(everywhere="unknown")
def prelu(bug, rng):
    def backward(dy, cache):
        x, a = cache
        return dy * np.where(x > 0, 1, a), (dy * (x if bug else np.minimum(x, 0))).sum(0)

    arrays = draw(rng, x=(5, 3)) | {"a": np.full(3, 0.25)}
    return lambda x, a: (np.maximum(x, a * x), (x, a)), backward, arrays


def elu(x):
    return np.where(x > 0, x, np.expm1(x))


def softplus(x):
    return np.logaddexp(0, x)


def gelu(x):
    return x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def gelu_slope(x, three=3):
    t = np.tanh(0.7978845608 * (x + 0.044715 * x**3))
    return (1 + t) / 2 + x / 2 * (1 - t * t) * 0.7978845608 * (1 + three * 0.044715 * x * x)


def silu(x):
    return x * sigmoid(x)


def hard_swish(x):
    return x * (x + 3).clip(0, 6) / 6


exact_gelu = np.vectorize(lambda x: x / 2 * (1 + math.erf(x / math.sqrt(2))))

# name: (cause, f, the slope that is claimed for it)
SLOPES = {
    "elu": (None, elu, lambda x: np.exp(np.minimum(x, 0))),
    "elu without + 1": ("one-branch", elu, lambda x: np.where(x > 0, 1, elu(x))),
    "leaky as relu": ("one-branch", lambda x: np.maximum(x, 0.01 * x), lambda x: x > 0),
    "relu times x": ("one-branch", lambda x: np.maximum(x, 0), lambda x: np.maximum(x, 0)),
    "relu6": (None, lambda x: x.clip(0, 6), lambda x: (x > 0) & (x < 6)),
    "relu6 with no top": ("one-branch", lambda x: x.clip(0, 6), lambda x: x > 0),
    "abs as 1 or 0": ("one-branch", np.abs, lambda x: x > 0),
    "hard swish": (None, hard_swish, lambda x: np.where(abs(x) < 3, x / 3 + 0.5, x > 0)),
    "hard swish's middle": ("one-branch", hard_swish, lambda x: (x + 3).clip(0, 6) / 6),
    "softplus at y": ("input-for-output", softplus, lambda x: sigmoid(softplus(x))),
    "exp as x": ("input-for-output", np.exp, lambda x: x),
    "tanh at x": ("input-for-output", np.tanh, lambda x: 1 - x * x),
    "tanh unsquared": ("unknown", np.tanh, lambda x: 1 - np.tanh(x)),
    "sigmoid with plus": ("unknown", sigmoid, lambda x: sigmoid(x) * (1 + sigmoid(x))),
    "gelu": (None, gelu, gelu_slope),
    "gelu without 3": ("unknown", gelu, partial(gelu_slope, three=1)),
    "gelu of another kind": ("approximate", exact_gelu, gelu_slope),
    "silu's gate alone": ("unknown", silu, sigmoid),
    "silu without its gate": ("unknown", silu, lambda x: silu(x) * sigmoid(-x)),
    "inner factor": ("scale", lambda x: np.sin(3 * x), lambda x: np.cos(3 * x)),
    "inner derivative": ("unknown", lambda x: np.exp(-x * x), lambda x: np.exp(-x * x)),
    "softsign unsquared": ("unknown", lambda x: x / (1 + abs(x)), lambda x: 1 / (1 + abs(x))),
    "rounded log 2": ("approximate", np.exp2, lambda x: 0.693 * np.exp2(x)),
    "float32": (None, lambda x: np.tanh(x.astype("f")), lambda x: 1 - np.tanh(x.astype("f")) ** 2),
}


def elementwise(f, slope, rng):
    return lambda x: (f(x), x), lambda dy, x: dy * slope(x), draw(rng, x=(3, 4))


CASES |= {name: (cause, partial(elementwise, *pair)) for name, (cause, *pair) in SLOPES.items()}
