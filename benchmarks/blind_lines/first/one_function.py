"""One function that returns the cost and its gradients.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


def case_xor_sigmoid():
    rng = np.random.default_rng(101)
    X = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
    y = np.array([[0.0], [1.0], [1.0], [0.0]])

    def run(w1, b1, w2, b2):
        z1 = X.dot(w1) + b1
        a1 = 1 / (1 + np.exp(-z1))
        z2 = a1.dot(w2) + b2
        a2 = 1 / (1 + np.exp(-z2))
        cost = 0.5 * np.sum((a2 - y) ** 2)

        d2 = (a2 - y) * a2 * (1 - a2)
        dw2 = a1.T.dot(d2)
        db2 = d2.sum(axis=0)
        e1 = d2.dot(w2.T)
        d1 = e1 * z1 * (1 - z1)  # slip: d1 = e1 * a1 * (1 - a1)
        dw1 = X.T.dot(d1)
        db1 = d1.sum(axis=0)
        return cost, (dw1, db1, dw2, db2)

    return tn.check_backward(
        run,
        w1=rng.normal(size=(2, 3)),
        b1=rng.normal(size=3),
        w2=rng.normal(size=(3, 1)),
        b2=rng.normal(size=1),
    )


def case_softmax_with_penalty():
    rng = np.random.default_rng(102)
    X, y = rng.normal(size=(8, 4)), rng.integers(3, size=8)
    reg = 0.05

    def loss_and_grads(W1, b1, W2, b2):
        n = X.shape[0]
        hidden = np.maximum(0, X @ W1 + b1)
        scores = hidden @ W2 + b2
        exps = np.exp(scores - scores.max(axis=1, keepdims=True))
        probs = exps / exps.sum(axis=1, keepdims=True)
        loss = -np.log(probs[range(n), y]).mean()
        loss += reg * (np.sum(W1 * W1) + np.sum(W2 * W2))

        dscores = probs.copy()
        dscores[range(n), y] -= 1
        dscores /= n
        dW2 = hidden.T @ dscores
        db2 = dscores.sum(axis=0)
        dhidden = dscores @ W2.T
        dhidden[hidden <= 0] = 0
        dW1 = X.T @ dhidden
        db1 = dhidden.sum(axis=0)
        dW2 += reg * W2  # slip: dW2 += 2 * reg * W2
        dW1 += 2 * reg * W1
        return loss, {"W1": dW1, "b1": db1, "W2": dW2, "b2": db2}

    return tn.check_backward(
        loss_and_grads,
        W1=rng.normal(size=(4, 6)),
        b1=rng.normal(size=6),
        W2=rng.normal(size=(6, 3)),
        b2=rng.normal(size=3),
    )


def case_three_tanh_layers():
    rng = np.random.default_rng(103)
    inputs, targets = rng.normal(size=(7, 3)), rng.normal(size=(7, 2))

    def step(A, B, C):
        h1 = np.tanh(inputs @ A)
        h2 = np.tanh(h1 @ B)
        pred = h2 @ C
        mse = np.mean((pred - targets) ** 2)

        g_pred = 2 * (pred - targets) / pred.size
        g_C = h2.T @ g_pred
        g_h2 = g_pred @ C.T
        g_z2 = g_h2 * (1 - h2**2)
        g_B = h1.T @ g_z2
        g_h1 = g_z2 @ B  # slip: g_h1 = g_z2 @ B.T
        g_z1 = g_h1 * (1 - h1**2)
        g_A = inputs.T @ g_z1
        return mse, [g_A, g_B, g_C]

    return tn.check_backward(
        step, A=rng.normal(size=(3, 4)), B=rng.normal(size=(4, 4)), C=rng.normal(size=(4, 2))
    )


def case_tied_autoencoder():
    rng = np.random.default_rng(104)
    data = rng.uniform(size=(6, 5))

    def reconstruction(W, b, c):
        code = np.tanh(data @ W + b)
        rebuilt = code @ W.T + c
        diff = rebuilt - data
        cost = np.sum(diff**2) / (2 * len(data))

        dout = diff / len(data)
        dc = dout.sum(axis=0)
        dW = dout.T @ code
        dcode = dout @ W
        dpre = dcode * (1 - code * code)
        dW = data.T @ dpre  # slip: dW += data.T @ dpre
        db = dpre.sum(axis=0)
        return cost, {"dW": dW, "db": db, "dc": dc}

    return tn.check_backward(
        reconstruction, W=0.5 * rng.normal(size=(5, 3)), b=rng.normal(size=3), c=rng.normal(size=5)
    )


def logistic(z):
    return 1.0 / (1.0 + np.exp(-z))


def logistic_prime(z):
    s = logistic(z)
    return s * (1 + s)  # slip: return s * (1 - s)


def case_binary_classifier():
    rng = np.random.default_rng(105)
    X, y = rng.normal(size=(9, 3)), rng.integers(2, size=(9, 1))

    def cost_function(theta1, theta2):
        m = len(X)
        a1 = np.hstack([np.ones((m, 1)), X])
        z2 = a1 @ theta1.T
        a2 = np.hstack([np.ones((m, 1)), logistic(z2)])
        h = logistic(a2 @ theta2.T)
        J = -np.sum(y * np.log(h) + (1 - y) * np.log(1 - h)) / m

        delta3 = h - y
        delta2 = (delta3 @ theta2)[:, 1:] * logistic_prime(z2)
        grad1 = delta2.T @ a1 / m
        grad2 = delta3.T @ a2 / m
        return J, (grad1, grad2)

    return tn.check_backward(
        cost_function, theta1=rng.normal(size=(5, 4)), theta2=0.5 * rng.normal(size=(1, 6))
    )
