"""Dicts of parameters and caches, with the examples in columns.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


def sigmoid(Z):
    return 1 / (1 + np.exp(-Z))


def init_params(rng, dims):
    params = {}
    for k in range(1, len(dims)):
        params[f"W{k}"] = 0.7 * rng.normal(size=(dims[k], dims[k - 1]))
        params[f"b{k}"] = 0.3 * rng.normal(size=(dims[k], 1))
    return params


def log_loss(A, Y):
    return -np.mean(Y * np.log(A) + (1 - Y) * np.log(1 - A))


def propagate(params, X):
    A1 = np.tanh(params["W1"] @ X + params["b1"])
    A2 = sigmoid(params["W2"] @ A1 + params["b2"])
    return {"X": X, "A1": A1, "A2": A2}


def back_propagate(params, cache, Y):
    m = Y.shape[1]
    grads = {}
    dZ2 = cache["A2"] - Y
    grads["dW2"] = (1 / m) * np.dot(dZ2, cache["A1"].T)
    grads["db2"] = (1 / m) * np.sum(dZ2, axis=1, keepdims=True)
    dA1 = np.dot(params["W2"].T, dZ2)
    dZ1 = dA1 * (1 - cache["A1"]) ** 2  # slip: dZ1 = dA1 * (1 - cache["A1"] ** 2)
    grads["dW1"] = (1 / m) * np.dot(dZ1, cache["X"].T)
    grads["db1"] = (1 / m) * np.sum(dZ1, axis=1, keepdims=True)
    return grads


def case_planar_classifier():
    rng = np.random.default_rng(207)
    X, Y = rng.normal(size=(2, 9)), rng.integers(2, size=(1, 9))
    params = init_params(rng, [2, 5, 1])

    def model():
        cache = propagate(params, X)
        return log_loss(cache["A2"], Y), back_propagate(params, cache, Y)

    return tn.check_backward(model, **params)


def forward_all(params, X, L):
    memory = {"A0": X}
    for k in range(1, L + 1):
        Z = params[f"W{k}"] @ memory[f"A{k - 1}"] + params[f"b{k}"]
        memory[f"A{k}"] = sigmoid(Z) if k == L else np.maximum(Z, 0)
    return memory


def backward_all(params, memory, Y, L):
    grads = {}
    dZ = (memory[f"A{L}"] - Y) / Y.shape[1]
    for k in range(L, 0, -1):
        A_prev = memory[f"A{k - 1}"]
        grads[f"dW{k}"] = dZ @ A_prev.T
        grads[f"db{k}"] = dZ.sum(axis=1, keepdims=True)
        if k > 1:
            dA = params[f"W{k}"].T @ dZ
            dZ = dA * (A_prev >= 0)  # slip: dZ = dA * (A_prev > 0)
    return grads


def case_numbered_keys():
    rng = np.random.default_rng(208)
    X, Y = rng.normal(size=(3, 7)), rng.integers(2, size=(1, 7))
    params = init_params(rng, [3, 6, 4, 1])

    def model():
        memory = forward_all(params, X, 3)
        return log_loss(memory["A3"], Y), backward_all(params, memory, Y, 3)

    return tn.check_backward(model, **params)


def penalized_forward(X, Y, parameters, lambd):
    W1, W2 = parameters["W1"], parameters["W2"]
    A1 = sigmoid(W1 @ X + parameters["b1"])
    E = np.exp(W2 @ A1 + parameters["b2"])
    A2 = E / E.sum(axis=0, keepdims=True)
    penalty = lambd / 2 * (np.sum(np.square(W1)) + np.sum(np.square(W2)))
    cost = (penalty - np.sum(Y * np.log(A2))) / X.shape[1]
    return cost, {"A1": A1, "A2": A2}


def penalized_backward(X, Y, parameters, cache, lambd):
    m = X.shape[1]
    W1, W2, A1 = parameters["W1"], parameters["W2"], cache["A1"]
    dZ2 = cache["A2"] - Y
    dW2 = dZ2 @ A1.T / m + lambd * W2  # slip: dW2 = dZ2 @ A1.T / m + lambd / m * W2
    db2 = np.mean(dZ2, axis=1, keepdims=True)
    dZ1 = W2.T @ dZ2 * A1 * (1 - A1)
    dW1 = dZ1 @ X.T / m + lambd / m * W1
    db1 = np.mean(dZ1, axis=1, keepdims=True)
    return {"dW1": dW1, "db1": db1, "dW2": dW2, "db2": db2}


def case_regularized_softmax():
    rng = np.random.default_rng(209)
    X, Y = rng.normal(size=(4, 6)), np.eye(3)[:, rng.integers(3, size=6)]

    def model(W1, b1, W2, b2):
        parameters = {"W1": W1, "b1": b1, "W2": W2, "b2": b2}
        cost, cache = penalized_forward(X, Y, parameters, 0.3)
        return cost, penalized_backward(X, Y, parameters, cache, 0.3)

    return tn.check_backward(model, **init_params(rng, [4, 5, 3]))
