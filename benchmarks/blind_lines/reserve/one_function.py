"""One function that returns the cost and its gradients.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


def case_curve_fit():
    rng = np.random.default_rng(201)
    x = rng.uniform(-2, 2, size=(10, 1))
    y = np.sin(x)

    def fit_step(w1, b1, w2, b2):
        h = x.dot(w1) + b1
        h_relu = np.maximum(h, 0)
        y_pred = h_relu.dot(w2) + b2
        loss = np.square(y_pred - y).sum()

        grad_y = y_pred - y  # slip: grad_y = 2 * (y_pred - y)
        grad_w2 = h_relu.T.dot(grad_y)
        grad_b2 = grad_y.sum(0)
        grad_h = grad_y.dot(w2.T)
        grad_h[h < 0] = 0
        grad_w1 = x.T.dot(grad_h)
        grad_b1 = grad_h.sum(0)
        return loss, (grad_w1, grad_b1, grad_w2, grad_b2)

    return tn.check_backward(
        fit_step,
        w1=rng.normal(size=(1, 5)),
        b1=rng.normal(size=5),
        w2=rng.normal(size=(5, 1)),
        b2=rng.normal(size=1),
    )


def case_weight_decay():
    rng = np.random.default_rng(202)
    points, classes = rng.normal(size=(9, 2)), rng.integers(3, size=9)
    decay = 0.02

    def objective(U, c, V):
        rows = np.arange(len(points))
        a = np.tanh(points @ U + c)
        e = np.exp(a @ V)
        p = e / e.sum(axis=1, keepdims=True)
        cost = -np.log(p[rows, classes]).mean() + decay / 2 * ((U**2).sum() + (V**2).sum())

        out = (p - np.eye(3)[classes]) / len(points)
        mid = out @ V.T * (1 - a**2)
        dV = a.T @ out + decay * V
        dU = points.T @ mid - decay * U  # slip: dU = points.T @ mid + decay * U
        dc = mid.sum(axis=0)
        return cost, {"dU": dU, "dc": dc, "dV": dV}

    return tn.check_backward(
        objective, U=rng.normal(size=(2, 5)), c=rng.normal(size=5), V=rng.normal(size=(5, 3))
    )


def softplus(z):
    return np.log1p(np.exp(z))


def softplus_prime(z):
    return 1 / (1 + np.exp(z))  # slip: return 1 / (1 + np.exp(-z))


def case_two_heads():
    rng = np.random.default_rng(203)
    X = rng.normal(size=(7, 3))
    price, sold = rng.normal(size=7), rng.integers(2, size=7)

    def joint_loss(W, u, v):
        Z = X @ W
        H = softplus(Z)
        guess = H @ u
        chance = 1 / (1 + np.exp(-H @ v))
        loss = 0.5 * np.mean((guess - price) ** 2)
        loss -= np.mean(sold * np.log(chance) + (1 - sold) * np.log(1 - chance))

        dguess = (guess - price) / len(X)
        dlogit = (chance - sold) / len(X)
        dH = np.outer(dguess, u) + np.outer(dlogit, v)
        dZ = dH * softplus_prime(Z)
        return loss, (X.T @ dZ, H.T @ dguess, H.T @ dlogit)

    return tn.check_backward(
        joint_loss, W=rng.normal(size=(3, 4)), u=rng.normal(size=4), v=0.4 * rng.normal(size=4)
    )
