"""Networks in many styles, for the search for the faulty line. The search was developed on these.

Each source is right as it stands, and ends by making a `report`. A line that starts with `#!` is a
slip: it takes the place of the last right line above it.
"""

import linecache

import numpy as np

import tinynet as tn

HELPERS = """
rng = np.random.default_rng(0)
X, Y = rng.normal(size=(6, 3)), np.eye(2)[[0, 1, 1, 0, 1, 0]]
def normal(*shape):
    return 0.7 * rng.normal(size=shape)
def sigmoid(z):
    return 1 / (1 + np.exp(-z))
def softmax(z):
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)
"""

SOURCES = {}

SOURCES["script"] = """
def network(W1, W2):
    hidden = np.tanh(X @ W1)
    output = sigmoid(hidden @ W2)
    cost = ((output - Y) ** 2).sum() / 2
    error = output - Y
    #! error = Y - output
    #! error = 2 * (output - Y)
    d2 = error * output * (1 - output)
    #! d2 = error * (1 - output)
    #! d2 = error
    dW2 = hidden.T @ d2
    #! dW2 = hidden.T @ error
    back = d2 @ W2.T
    #! back = error @ W2.T
    d1 = back * (1 - hidden**2)
    #! d1 = back * hidden * (1 - hidden)
    #! d1 = back * (1 - hidden) ** 2
    #! d1 = back
    dW1 = X.T @ d1
    #! dW1 = X.T @ back
    #! dW1 = X.T @ d1 / len(X)
    return cost, (dW1, dW2)
report = tn.check_backward(network, W1=normal(3, 4), W2=normal(4, 2))
"""

SOURCES["dicts and columns"] = """
def forward(parameters):
    Z1 = parameters["W1"] @ X.T + parameters["b1"]
    A1 = np.tanh(Z1)
    Z2 = parameters["W2"] @ A1 + parameters["b2"]
    A2 = sigmoid(Z2)
    cost = -np.sum(Y.T * np.log(A2 + 1e-8) + (1 - Y.T) * np.log(1 - A2 + 1e-8)) / 6
    cache = {"Z1": Z1, "A1": A1, "A2": A2, "W2": parameters["W2"]}
    #! cache = {"Z1": Z1, "A1": Z1, "A2": A2, "W2": parameters["W2"]}
    return cost, cache
def backward(cache):
    m = len(X)
    A1, A2 = cache["A1"], cache["A2"]
    #! A1, A2 = cache["Z1"], cache["A2"]
    dZ2 = A2 - Y.T
    #! dZ2 = (A2 - Y.T) * A2 * (1 - A2)
    #! dZ2 = Y.T - A2
    dW2 = dZ2 @ A1.T / m
    #! dW2 = dZ2 @ A1.T
    #! dW2 = dZ2 @ cache["Z1"].T / m
    db2 = np.sum(dZ2, axis=1, keepdims=True) / m
    #! db2 = np.sum(dZ2, axis=0, keepdims=True) / m
    #! db2 = np.mean(dZ2, axis=1, keepdims=True) / m
    dZ1 = np.multiply(
        cache["W2"].T @ dZ2, 1 - np.power(A1, 2))
    dW1 = dZ1 @ X / m
    #! dW1 = dZ1 @ X.T / m
    db1 = np.sum(dZ1, axis=1, keepdims=True) / m
    #! db1 = np.sum(dZ1, axis=1) / m
    #! db1 = np.sum(dZ1) / m
    grads = {"dW1": dW1, "db1": db1, "dW2": dW2, "db2": db2}
    return grads
parameters = {"W1": 0.01 * normal(4, 3), "b1": np.zeros((4, 1))}
parameters |= {"W2": 0.01 * normal(2, 4), "b2": np.zeros((2, 1))}
report = tn.check_backward(forward, backward, parameters=parameters)
"""

SOURCES["penalty and mask"] = """
def loss(W1, b1, W2, b2, reg=0.1):
    hidden = np.maximum(0, X @ W1 + b1)
    scores = hidden @ W2 + b2
    probs = softmax(scores)
    labels = Y.argmax(axis=1)
    cost = -np.log(probs[range(6), labels]).mean() + reg * (np.sum(W1**2) + np.sum(W2**2)) / 2
    dscores = probs.copy()
    dscores[range(6), labels] -= 1
    #! dscores[range(6), labels] += 1
    #! dscores[:, labels] -= 1
    dscores /= 6
    #! dscores /= 2
    dW2 = hidden.T @ dscores
    db2 = dscores.sum(axis=0)
    dhidden = dscores @ W2.T
    dhidden[hidden <= 0] = 0
    #! dhidden[hidden < 0] = 0
    #! dhidden[dhidden <= 0] = 0
    #! dhidden[hidden > 0] = 0
    dW1 = X.T @ dhidden
    #! dW1 = X.T @ hidden
    db1 = dhidden.sum(axis=0)
    dW2 += reg * W2
    #! dW2 += 2 * reg * W2
    dW1 += reg * W1
    #! dW1 -= reg * W1
    #! dW1 = reg * W1
    return cost, [dW1, db1, dW2, db2]
report = tn.check_backward(loss, W1=normal(3, 5), b1=normal(5), W2=normal(5, 2), b2=normal(2))
"""

SOURCES["lists, row by row"] = """
def sigmoid_prime(z):
    return sigmoid(z) * (1 - sigmoid(z))
    #! return sigmoid(z) * (1 + sigmoid(z))
    #! return sigmoid(z) * (1 - z)
class Network:
    def __init__(self, sizes):
        self.weights = [normal(n, m) for m, n in zip(sizes, sizes[1:])]
        self.biases = [normal(n, 1) for n in sizes[1:]]
    def one_row(self, x, y):
        outputs, sums = [x], []
        for w, b in zip(self.weights, self.biases):
            sums.append(w @ outputs[-1] + b)
            outputs.append(sigmoid(sums[-1]))
        delta = (outputs[-1] - y) * sigmoid_prime(sums[-1])
        #! delta = (outputs[-1] - y) * sigmoid_prime(outputs[-1])
        #! delta = outputs[-1] - y
        dws, dbs = [delta @ outputs[-2].T], [delta]
        for k in range(2, len(outputs)):
            slope = sigmoid_prime(sums[-k])
            #! slope = sigmoid_prime(outputs[-k])
            #! slope = sigmoid(sums[-k])
            delta = self.weights[-k + 1].T @ delta * slope
            #! delta = self.weights[-k + 1].T @ delta + slope
            #! delta = self.weights[-k + 1].T @ delta
            dbs.insert(0, delta)
            dws.insert(0, delta @ outputs[-k - 1].T)
            #! dws.insert(0, delta @ outputs[-k].T)
        return ((outputs[-1] - y) ** 2).sum() / 2, dws, dbs
    def batch(self):
        cost, dws, dbs = 0, [0 * w for w in self.weights], [0 * b for b in self.biases]
        for x, y in zip(X[:3], Y):
            part, ws, bs = self.one_row(x[:, None], y[:, None])
            cost += part
            dws = [total + w for total, w in zip(dws, ws)]
            #! dws = [w for total, w in zip(dws, ws)]
            dbs = [total + b for total, b in zip(dbs, bs)]
        return cost, (dws, dbs)
net = Network([3, 3, 3, 2])
report = tn.check_backward(net.batch, weights=net.weights, biases=net.biases)
"""

SOURCES["layer objects"] = """
class Linear:
    def __init__(self, inputs, outputs):
        self.W, self.b = normal(inputs, outputs), normal(outputs)
    def forward(self, x):
        self.x = x
        return x @ self.W + self.b
    def backward(self, grad):
        self.dW = self.x.T @ grad
        #! self.dW = self.x.T @ grad / len(grad)
        self.db = grad.sum(axis=0)
        #! self.db = grad[0]
        return grad @ self.W.T
        #! return grad @ self.dW.T
class Tanh:
    def forward(self, x):
        y = np.tanh(x)
        self.y = y
        #! self.y = x
        return y
    def backward(self, grad):
        return grad * (1 - self.y**2)
        #! return grad
        #! return 1 - self.y**2
        #! return grad * (1 - np.tanh(self.y) ** 2)
class Dropout:
    def forward(self, x):
        self.mask = np.random.rand(*x.shape) < 0.8
        return x * self.mask / 0.8
    def backward(self, grad):
        return grad * self.mask / 0.8
        #! return grad * self.mask
        #! return grad / 0.8
class Squared:
    def forward(self, p):
        self.error = p - Y
        return np.mean(self.error**2)
    def backward(self):
        return 2 * self.error / self.error.size
        #! return 2 * self.error / len(self.error)
np.random.seed(0)
layers, loss = [Linear(3, 4), Tanh(), Dropout(), Linear(4, 4), Tanh(), Linear(4, 2)], Squared()
linears = [layer for layer in layers if isinstance(layer, Linear)]
def cost():
    x = X
    for layer in layers:
        x = layer.forward(x)
    value, grad = loss.forward(x), loss.backward()
    for layer in reversed(layers):
        grad = layer.backward(grad)
    return value, ([layer.dW for layer in linears], [layer.db for layer in linears])
report = tn.check_backward(cost, W=[k.W for k in linears], b=[k.b for k in linears])
"""

SOURCES["updates in place"] = """
def sigmoid_derivative(a):
    return a * (1 - a)
    #! return a * (1 - a) ** 2
class Net:
    def __init__(self):
        self.W1, self.b1, self.W2, self.b2 = normal(3, 4), normal(4), normal(4, 2), normal(2)
    def forward(self):
        self.z1 = X @ self.W1 + self.b1
        self.a1 = sigmoid(self.z1)
        self.a2 = sigmoid(self.a1 @ self.W2 + self.b2)
        return ((Y - self.a2) ** 2).sum() / 2
    def backward(self, lr=0.1):
        error = Y - self.a2
        #! error = self.a2 - Y
        delta2 = error * sigmoid_derivative(self.a2)
        #! delta2 = error * self.a2
        error1 = delta2 @ self.W2.T
        #! error1 = error @ self.W2.T
        delta1 = error1 * sigmoid_derivative(self.a1)
        #! delta1 = error1 * sigmoid_derivative(self.z1)
        self.W2 += lr * self.a1.T @ delta2
        #! self.W2 += lr * self.z1.T @ delta2
        self.b2 = self.b2 + lr * delta2.sum(axis=0)
        #! self.b2 = self.b2 + delta2.sum(axis=0)
        self.W1 += lr * X.T @ delta1
        #! self.W1 -= lr * X.T @ delta1
        self.b1 += lr * delta1.sum(axis=0)
        #! self.b1 += lr * error1.sum(axis=0)
net = Net()
report = tn.check_backward(net.forward, net.backward, W1=net.W1, b1=net.b1, W2=net.W2, b2=net.b2)
"""

SOURCES["helpers and caches"] = """
def relu_backward(dA, Z):
    dZ = np.array(dA, copy=True)
    dZ[Z <= 0] = 0
    #! dZ[Z >= 0] = 0
    return dZ
def sigmoid_backward(dA, Z):
    s = sigmoid(Z)
    #! s = Z
    dZ = dA * s * (1 - s)
    #! dZ = dA * s
    return dZ
def linear_backward(dZ, A, W):
    m = A.shape[1]
    dW = dZ @ A.T / m
    #! dW = dZ @ A.T
    db = dZ.sum(axis=1, keepdims=True) / m
    dA = W.T @ dZ
    #! dA = W.T @ dZ / m
    return dA, dW, db
def model(**p):
    A, caches, grads = X.T, [], {}
    for k in (1, 2, 3):
        Z = p[f"W{k}"] @ A + p[f"b{k}"]
        caches.append((A, Z))
        A = sigmoid(Z) if k == 3 else np.maximum(Z, 0)
    cost = -np.sum(Y.T * np.log(A) + (1 - Y.T) * np.log(1 - A)) / 6
    dA = -(Y.T / A - (1 - Y.T) / (1 - A))
    #! dA = -(Y.T / A + (1 - Y.T) / (1 - A))
    dZ = sigmoid_backward(dA, caches[2][1])
    #! dZ = sigmoid_backward(dA, A)
    for k in (3, 2, 1):
        dA, grads[f"dW{k}"], grads[f"db{k}"] = linear_backward(dZ, caches[k - 1][0], p[f"W{k}"])
        if k > 1:
            dZ = relu_backward(dA, caches[k - 2][1])
            #! dZ = relu_backward(dA, caches[0][1])
            #! dZ = sigmoid_backward(dA, caches[k - 2][1])
    return cost, grads
shapes = {"W1": (4, 3), "b1": (4, 1), "W2": (4, 4), "b2": (4, 1), "W3": (2, 4), "b3": (2, 1)}
report = tn.check_backward(model, **{name: normal(*shape) for name, shape in shapes.items()})
"""

SOURCES["recurrent"] = """
def sequence(U, W, V, b):
    hs, ps, cost = {-1: np.zeros(4)}, {}, 0
    for t in range(6):
        hs[t] = np.tanh(U @ X[t] + W @ hs[t - 1] + b)
        ps[t] = softmax(V @ hs[t])
        cost += -np.log(ps[t] @ Y[t])
    dU, dW, dV, db, carry = 0 * U, 0 * W, 0 * V, 0 * b, np.zeros(4)
    for t in reversed(range(6)):
        dy = ps[t] - Y[t]
        dV += np.outer(dy, hs[t])
        #! dV += np.outer(dy, hs[t - 1])
        dh = V.T @ dy + carry
        #! dh = V.T @ dy
        #! dh = V.T @ dy - carry
        raw = (1 - hs[t] ** 2) * dh
        #! raw = (1 - hs[t]) * dh
        #! raw = (1 - hs[t - 1] ** 2) * dh
        db += raw
        #! db += dh
        dU += np.outer(raw, X[t])
        #! dU = np.outer(raw, X[t])
        dW += np.outer(raw, hs[t - 1])
        #! dW += np.outer(raw, hs[t])
        carry = W.T @ raw
        #! carry = W @ raw
        #! carry = W.T @ dh
        #! carry += W.T @ raw
    return cost, (dU, dW, dV, db)
report = tn.check_backward(sequence, U=normal(4, 3), W=normal(4, 4), V=normal(2, 4), b=normal(4))
"""

SOURCES["gates"] = """
def forward(x, h, c, W):
    z = np.hstack([x, h])
    a = z @ W
    i, f, o = sigmoid(a[:, :2]), sigmoid(a[:, 2:4]), sigmoid(a[:, 4:6])
    g = np.tanh(a[:, 6:])
    new = f * c + i * g
    return o * np.tanh(new), new, (z, c, W, i, f, o, g, new)
def backward(dh, dnew, cache):
    z, c, W, i, f, o, g, new = cache
    t = np.tanh(new)
    #! t = np.tanh(c)
    do = dh * t
    #! do = dh * new
    dc = dnew + dh * o * (1 - t**2)
    #! dc = dh * o * (1 - t**2)
    di = dc * g
    df = dc * c
    #! df = dc * new
    dg = dc * i
    dai = di * i * (1 - i)
    daf = df * f * (1 - f)
    #! daf = df * i * (1 - i)
    dao = do * o * (1 - o)
    dag = dg * (1 - g**2)
    #! dag = dg * g * (1 - g)
    da = np.hstack([dai, daf, dao, dag])
    #! da = np.hstack([daf, dai, dao, dag])
    dz = da @ W.T
    dold = dc * f
    #! dold = dc
    return dz[:, :3], dz[:, 3:], dold, z.T @ da
report = tn.check_backward(forward, backward, x=X, h=normal(6, 2), c=normal(6, 2), W=normal(5, 8))
"""

SOURCES["normalisation"] = """
def forward(x, gamma, beta):
    mean = x.mean(axis=0)
    centred = x - mean
    var = (centred**2).mean(axis=0)
    std = np.sqrt(var + 1e-5)
    xhat = centred / std
    return gamma * xhat + beta, (centred, var, std, xhat, gamma)
def backward(dout, cache):
    centred, var, std, xhat, gamma = cache
    n = len(dout)
    dgamma = (dout * xhat).sum(axis=0)
    #! dgamma = (dout * centred).sum(axis=0)
    dxhat = dout * gamma
    #! dxhat = dout
    dvar = -0.5 * (dxhat * centred).sum(axis=0) / std**3
    #! dvar = 0.5 * (dxhat * centred).sum(axis=0) / std**3
    #! dvar = -0.5 * (dxhat * centred).sum(axis=0) / std**2
    direct = dxhat / std
    #! direct = dxhat / var
    through = 2 * centred * dvar / n
    #! through = centred * dvar / n
    dmean = -(direct + through).sum(axis=0)
    dx = direct + through + dmean / n
    #! dx = direct + through + dmean
    #! dx = direct + through
    return dx, dgamma, dout.sum(axis=0)
report = tn.check_backward(forward, backward, x=X, gamma=np.ones(3), beta=np.zeros(3))
"""

SOURCES["convolution"] = """
def forward(x, w):
    padded, y = np.pad(x, 1), np.zeros((2, 4, 4))
    for f, i, j in np.ndindex(y.shape):
        y[f, i, j] = np.sum(padded[i : i + 3, j : j + 3] * w[f])
    return y, (padded, w)
def backward(dy, cache):
    padded, w = cache
    dpadded, dw = np.zeros_like(padded), np.zeros_like(w)
    for f, i, j in np.ndindex(dy.shape):
        window = padded[i : i + 3, j : j + 3]
        #! window = padded[j : j + 3, i : i + 3]
        dw[f] += window * dy[f, i, j]
        #! dw[f] = window * dy[f, i, j]
        dpadded[i : i + 3, j : j + 3] += w[f] * dy[f, i, j]
        #! dpadded[i : i + 3, j : j + 3] = w[f] * dy[f, i, j]
        #! dpadded[i : i + 3, j : j + 3] += w[f].T * dy[f, i, j]
    dx = dpadded[1:-1, 1:-1]
    #! dx = dpadded[:4, :4]
    return dx, dw
report = tn.check_backward(forward, backward, x=normal(4, 4), w=normal(2, 3, 3))
"""

SOURCES["one flat vector"] = """
def tanh_gradient(z):
    t = np.tanh(z)
    return 1 - t**2
    #! return 1 - z**2
def cost(theta, decay=0.3):
    T1, T2 = theta[:16].reshape(4, 4), theta[16:].reshape(2, 5)
    a1 = np.c_[np.ones(6), X]
    z2 = a1 @ T1.T
    a2 = np.c_[np.ones(6), np.tanh(z2)]
    h = sigmoid(a2 @ T2.T)
    J = -np.sum(Y * np.log(h) + (1 - Y) * np.log(1 - h)) / 6 + decay * np.sum(T2[:, 1:] ** 2) / 2
    d3 = h - Y
    d2 = d3 @ T2[:, 1:] * tanh_gradient(z2)
    #! d2 = d3 @ T2[:, :-1] * tanh_gradient(z2)
    G1 = d2.T @ a1 / 6
    #! G1 = d2.T @ a1
    G2 = d3.T @ a2 / 6
    G2[:, 1:] += decay * T2[:, 1:]
    #! G2 += decay * T2
    grad = np.concatenate([G1.ravel(), G2.ravel()])
    #! grad = np.concatenate([G1.T.ravel(), G2.ravel()])
    return J, grad
report = tn.check_backward(cost, theta=normal(26))
"""

SOURCES["numbers alone"] = """
def cost(w, b):
    z = X[0] @ w + b
    a = sigmoid(z)
    loss = (a - 1) ** 2
    da = 2 * (a - 1)
    #! da = a - 1
    dz = da * a * (1 - a)
    #! dz = da * z * (1 - z)
    dw = dz * X[0]
    #! dw = dz * w
    db = dz
    #! db = da
    return loss, (dw, db)
report = tn.check_backward(cost, w=normal(3), b=0.3)
"""

SOURCES["attention"] = """
ids = [0, 2, 2, 1]
def forward(E, Wq, Wk):
    x = E[ids]
    q, k = x @ Wq, x @ Wk
    scores = q @ k.T / 2
    p = softmax(scores)
    return x + p @ x, (x, Wq, Wk, q, k, p)
def backward(dy, cache):
    x, Wq, Wk, q, k, p = cache
    dp = dy @ x.T
    total = (dp * p).sum(axis=1, keepdims=True)
    #! total = (dp * p).sum(axis=0, keepdims=True)
    dscores = p * (dp - total)
    #! dscores = p * (1 - p) * dp
    dq = dscores @ k / 2
    #! dq = dscores @ k
    dk = dscores.T @ q / 2
    #! dk = dscores @ q / 2
    dx = dy + p.T @ dy + dq @ Wq.T + dk @ Wk.T
    #! dx = p.T @ dy + dq @ Wq.T + dk @ Wk.T
    dE = np.zeros((3, 3))
    np.add.at(dE, ids, dx)
    #! dE[ids] += dx
    return dE, x.T @ dq, x.T @ dk
report = tn.check_backward(forward, backward, E=normal(3, 3), Wq=normal(3, 4), Wk=normal(3, 4))
"""

SOURCES["tinynet layer"] = """
class Gated(tn.Layer):
    def __init__(self):
        self.w, self.v = tn.Parameter(normal(3, 3)), tn.Parameter(normal(3, 3))
    def forward(self, x):
        gate = sigmoid(x @ self.v.value)
        h = np.tanh(x @ self.w.value)
        return gate * h + (1 - gate) * x, (x, gate, h)
    def backward(self, grad, cache):
        x, gate, h = cache
        #! x, h, gate = cache
        dgate = grad * (h - x)
        #! dgate = grad * h
        da = dgate * gate * (1 - gate)
        dz = grad * gate * (1 - h**2)
        #! dz = grad * (1 - h**2)
        self.v.grad = x.T @ da
        #! self.v.grad = x.T @ dgate
        #! self.v.grad += x.T @ da
        self.w.grad = x.T @ dz
        #! self.w.grad = dz.T @ x
        carried = grad * (1 - gate)
        #! carried = grad * gate
        return carried + da @ self.v.value.T + dz @ self.w.value.T
        #! return da @ self.v.value.T + dz @ self.w.value.T
report = tn.gradcheck(tn.Sequential(Gated(), tn.Dense(3, 1, rng=0)), X)
"""


def slips():
    """Each slip as (its network's name, the source, the faulty line's number, that line)."""
    for name, source in SOURCES.items():
        right = []
        for line in (HELPERS + source).splitlines():
            if "#! " not in line:
                right.append(line)
                continue
            rest = [k for k in (HELPERS + source).splitlines() if "#! " not in k][len(right) :]
            wrong = line.replace("#! ", "")
            yield name, "\n".join([*right[:-1], wrong, *rest]), len(right), wrong.strip()


def run(source):
    """Run the source as a notebook runs a cell, and return its report."""
    file = f"<cell {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace = {"np": np, "tn": tn, "__name__": "notebook"}
    exec(compile(source, file, "exec"), namespace)
    return namespace["report"]
