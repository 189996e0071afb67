"""Losses and whole-network costs; `slip` names the one bug to switch on."""

from functools import partial

import numpy as np

from .case import Case, normal, sigmoid, softmax

LABELS = np.array([2, 0, 3, 3, 1, 0])
ROWS = np.arange(len(LABELS))


def cross_entropy(slip=None):
    def cost(scores):
        probs = softmax(scores)
        loss = -np.log(probs[ROWS, LABELS]).mean()
        if slip == "columns":
            probs[:, LABELS] -= 1
        else:
            probs[ROWS, LABELS] -= 1
        return loss, probs if slip == "batch" else probs / len(scores)

    return cost, None, normal(30, 2.0, scores=(6, 4))


class SquaredError:
    def __init__(self, target):
        self.target = target

    def forward(self, pred):
        self.pred = pred
        return float(np.mean((self.target - pred) ** 2))

    def backward(self):
        return 2 * (self.pred - self.target) / self.pred.size


class SquaredErrorReversed(SquaredError):
    def backward(self):
        return 2 * (self.target - self.pred) / self.pred.size


def squared_error(cls, scale=1.0):
    data = normal(31, scale, pred=(5, 2), target=(5, 2))
    loss = cls(data.pop("target"))
    return loss.forward, loss.backward, data


def binary_cross_entropy(slip=None):
    y, eps = np.array([1.0, 0.0, 0.0, 1.0, 1.0, 0.0]), 1e-7

    def forward(p):
        q = np.clip(p, eps, 1 - eps)
        return -np.mean(y * np.log(q) + (1 - y) * np.log(1 - q)), p

    def backward(dloss, p):
        if slip == "unclipped":
            return dloss * (p - y) / (p * (1 - p)) / len(y)
        q = np.clip(p, eps, 1 - eps)
        return dloss * (p == q) * (q - y) / (q * (1 - q)) / len(y)

    p = np.array([0.83, 0.002, 0.41, 0.9995, 0.07, 0.66])
    if slip == "unclipped":
        p[3] = 1.0
    return forward, backward, {"p": p}


def huber(slip=None):
    target, delta = normal(32, target=12)["target"], 1.0

    def forward(pred):
        r = pred - target
        return np.where(abs(r) <= delta, r**2 / 2, delta * (abs(r) - delta / 2)).sum(), r

    def backward(dloss, r):
        outside = delta if slip == "tail" else delta * np.sign(r)
        return dloss * np.where(abs(r) <= delta, r, outside)

    return forward, backward, normal(33, 1.5, pred=12)


def multiclass_hinge():
    X = normal(34, X=(6, 5))["X"]

    def cost(W):
        scores = X @ W
        margins = np.maximum(0, scores - scores[ROWS, LABELS][:, None] + 1)
        margins[ROWS, LABELS] = 0
        active = (margins > 0).astype(float)
        active[ROWS, LABELS] = -active.sum(axis=1)
        return margins.sum() / len(X) + 0.1 * np.sum(W * W), X.T @ active / len(X) + 0.2 * W

    return cost, None, normal(35, 0.6, W=(5, 4))


def cosine_distance():
    def cost(a, b):
        na, nb = (np.linalg.norm(v, axis=1, keepdims=True) for v in (a, b))
        cos = np.sum(a * b, axis=1, keepdims=True) / (na * nb)
        da, db = cos * a / na**2 - b / (na * nb), cos * b / nb**2 - a / (na * nb)
        return np.sum(1 - cos), (da, db)

    return cost, None, normal(36, 1e-5, a=(3, 4)) | normal(37, 50.0, b=(3, 4))


def logistic_regression(slip=None):
    X = np.column_stack([np.ones(6), normal(38, X=(6, 3))["X"]])
    y, lam = LABELS % 2, 0.5

    def cost(theta):
        h, m = sigmoid(X @ theta), len(y)
        loss = -(y @ np.log(h) + (1 - y) @ np.log(1 - h)) / m
        grad = X.T @ (h - y) / m
        first = 0 if slip == "intercept" else 1
        grad[first:] += lam / m * theta[first:]
        return loss + lam / (2 * m) * np.sum(theta[1:] ** 2), grad

    return cost, None, normal(39, theta=4)


def two_layer_net(slip=None):
    X, reg = normal(40, X=(6, 5))["X"], 0.01

    def cost(W1, b1, W2, b2):
        hidden = np.maximum(0, X @ W1 + b1)
        probs = softmax(hidden @ W2 + b2)
        loss = -np.log(probs[ROWS, LABELS]).mean() + reg * (np.sum(W1**2) + np.sum(W2**2))
        dscores = (probs - np.eye(4)[LABELS]) / len(X)
        dhidden = dscores @ W2.T
        if slip != "relu":
            dhidden[hidden <= 0] = 0
        decay = reg if slip == "decay" else 2 * reg
        grads = {"W2": hidden.T @ dscores + decay * W2, "b2": dscores.sum(axis=0)}
        grads |= {"W1": X.T @ dhidden + decay * W1, "b1": dhidden.sum(axis=0)}
        return loss, grads

    return cost, None, normal(41, 0.5, W1=(5, 7), b1=7, W2=(7, 4), b2=4)


def column_network(slip=None, depth=2):
    X, Y = normal(42, X=(3, 6))["X"], (LABELS % 2)[None, :]
    sizes, shapes = [3, *[4] * (depth - 1), 1], {}
    for k in range(1, depth + 1):
        shapes |= {f"W{k}": (sizes[k], sizes[k - 1]), f"b{k}": (sizes[k], 1)}
    params = normal(43, 0.5, **shapes)

    def cost():
        A, grads = [X], {}
        for k in range(1, depth + 1):
            A.append(sigmoid(params[f"W{k}"] @ A[-1] + params[f"b{k}"]))
        dZ = (A[-1] - Y) / Y.size
        for k in range(depth, 0, -1):
            grads[f"dW{k}"] = dZ @ A[k - 1].T
            grads[f"db{k}"] = dZ.sum(axis=None if slip == "bias" else 1, keepdims=True)
            if k > 1:
                dZ = params[f"W{k}"].T @ dZ * A[k - 1] * (1 - A[k - 1])
        return -np.mean(Y * np.log(A[-1]) + (1 - Y) * np.log(1 - A[-1])), grads

    return cost, None, params


def tied_autoencoder(slip=None):
    X = normal(44, X=(5, 6))["X"]

    def cost(W, b, c):
        code = np.tanh(X @ W + b)
        error = code @ W.T + c - X
        dz = error @ W * (1 - code**2)
        dW = error.T @ code
        if slip == "tie":
            dW = X.T @ dz
        else:
            dW += X.T @ dz
        return 0.5 * np.sum(error**2), [dW, dz.sum(axis=0), error.sum(axis=0)]

    return cost, None, normal(45, 0.5, W=(6, 3), b=3, c=6)


def negative_sampling():
    centre, words, signs = 1, [4, 0, 2, 0, 5], np.array([1, -1, -1, -1, -1])

    def cost(V, U):
        s = sigmoid(signs * (U[words] @ V[centre]))
        dV, dU = np.zeros_like(V), np.zeros_like(U)
        for word, g in zip(words, signs * (s - 1)):
            dV[centre] += g * U[word]
            dU[word] += g * V[centre]
        return -np.log(s).sum(), {"dV": dV, "dU": dU}

    return cost, None, normal(46, V=(6, 4), U=(6, 4))


CASES = [
    Case("softmax cross entropy", cross_entropy),
    Case("cross entropy not divided by the batch", partial(cross_entropy, "batch"), ("scale",)),
    Case("cross entropy indexing whole columns", partial(cross_entropy, "columns"), ("unknown",)),
    Case("squared error on house price scales", partial(squared_error, SquaredError, 3e5)),
    Case("squared error reversed", partial(squared_error, SquaredErrorReversed), ("sign",)),
    Case("clipped binary cross entropy on confident outputs", binary_cross_entropy),
    Case(
        "binary cross entropy clipped in forward only",
        partial(binary_cross_entropy, "unclipped"),
        ("non-finite",),
    ),
    Case("huber loss", huber),
    Case("huber loss with unsigned tails", partial(huber, "tail"), ("one-branch", "sign")),
    Case("multiclass hinge with weight decay", multiclass_hinge),
    Case("cosine distance between tiny and large vectors", cosine_distance),
    Case("regularised logistic regression", logistic_regression),
    Case(
        "logistic regression decaying the intercept",
        partial(logistic_regression, "intercept"),
        ("unknown",),
    ),
    Case("two layer net", two_layer_net),
    Case(
        "two layer net skipping the relu mask",
        partial(two_layer_net, "relu"),
        ("no-local-derivative",),
    ),
    Case("two layer net with half the weight decay", partial(two_layer_net, "decay"), ("scale",)),
    Case("deep sigmoid net with vanishing gradients", partial(column_network, depth=8)),
    Case(
        "column net summing biases over everything",
        partial(column_network, "bias"),
        ("axis", "shape"),
    ),
    Case("tied autoencoder", tied_autoencoder),
    Case(
        "tied autoencoder overwriting the decoder term",
        partial(tied_autoencoder, "tie"),
        ("missing-path",),
    ),
    Case("negative sampling with a repeated word", negative_sampling),
]
