"""Planted bugs and awkward correct layers, for the checker's tests and its benchmark."""

import numpy as np

import tinynet as tn


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


class Formula(tn.Layer):
    """A layer from forward(x) and backward(grad, x, y)."""

    def __init__(self, forward, backward):
        self.f, self.b = forward, backward

    def forward(self, x):
        y = self.f(x)
        return y, (x, y)

    def backward(self, grad, cache):
        return self.b(grad, *cache)


def pointwise(f, slope):
    return Formula(f, lambda grad, x, y: grad * slope(x))


class Affine(tn.Layer):
    """x @ w + b. Each keyword replaces one gradient by a function of (layer, grad, x)."""

    def __init__(self, inputs=4, outputs=4, **replaced):
        self.w = tn.Parameter(normal(inputs, outputs, seed=1) / np.sqrt(inputs))
        self.b = tn.Parameter(np.zeros(outputs))
        self.rules = {
            "w": lambda s, g, x: x.T @ g,
            "b": lambda s, g, x: g.sum(axis=0),
            "x": lambda s, g, x: g @ s.w.value.T,
        } | replaced

    def forward(self, x):
        return x @ self.w.value + self.b.value, x

    def backward(self, grad, x):
        for name in "wb":
            if self.rules[name]:
                getattr(self, name).grad = self.rules[name](self, grad, x)
        return self.rules["x"](self, grad, x)


class Gain(tn.Layer):
    """(x + shift) · gain, which starts as the identity and so hides what it forgets."""

    def __init__(self, features=4, forget=""):
        self.gain, self.shift = tn.Parameter(np.ones(features)), tn.Parameter(np.zeros(features))
        self.forget = forget

    def forward(self, x):
        return (x + self.shift.value) * self.gain.value, x

    def backward(self, grad, x):
        self.gain.grad = (grad * (x + (self.forget != "shift") * self.shift.value)).sum(axis=0)
        self.shift.grad = (grad * self.gain.value).sum(axis=0)
        return grad if self.forget == "gain" else grad * self.gain.value


class Noisy(tn.Layer):
    """Draws from its own generator, and shifts by a mean that every pass updates."""

    def __init__(self, rescale=2.0):
        self.rng, self.mean, self.rescale = np.random.default_rng(5), np.zeros(1), rescale

    def forward(self, x):
        mask = self.rng.random(x.shape) < 0.5
        y = 2.0 * mask * (x - self.mean)
        self.mean += 0.1 * (x.mean() - self.mean)
        return y, mask

    def backward(self, grad, mask):
        return self.rescale * mask * grad


class Residual(tn.Layer):
    def __init__(self, inner, skip=1.0):
        self.inner, self.skip = inner, skip

    def forward(self, x):
        y, cache = self.inner.forward(x)
        return x + y, cache

    def backward(self, grad, cache):
        return self.inner.backward(grad, cache) + self.skip * grad


class KeepsOutput(tn.Layer):
    """Right alone, and wrong when it is listed twice."""

    def forward(self, x):
        self.y = np.tanh(x)
        return self.y, None

    def backward(self, grad, _):
        return grad * (1 - self.y**2)


class FormulaLoss(tn.Loss):
    def __init__(self, forward, backward):
        self.f, self.b = forward, backward

    def forward(self, p, y):
        return self.f(p, y)

    def backward(self, p, y):
        return self.b(p, y)


def layer_norm(drop=False):
    def spread(x):
        return np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)

    def backward(g, x, y):
        through_variance = 0 if drop else y * (g * y).mean(axis=1, keepdims=True)
        return (g - g.mean(axis=1, keepdims=True) - through_variance) / spread(x)

    return Formula(lambda x: (x - x.mean(axis=1, keepdims=True)) / spread(x), backward)


def gelu(constant):
    exact = np.sqrt(2 / np.pi)

    def slope(x):
        t = np.tanh(constant * (x + 0.044715 * x**3))
        return (1 + t) / 2 + x / 2 * (1 - t * t) * constant * (1 + 3 * 0.044715 * x * x)

    return pointwise(lambda x: x / 2 * (1 + np.tanh(exact * (x + 0.044715 * x**3))), slope)


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def nudged(array, index, factor):
    array = array.copy()
    array[index] *= factor
    return array


def deep_stack(first):
    rng = np.random.default_rng(0)
    rest = [layer for _ in range(14) for layer in (tn.Sigmoid(), tn.Dense(4, 4, rng=rng))]
    return tn.Sequential(first, *rest)


def twice(layer):
    return tn.Sequential(layer, tn.Dense(4, 4, rng=0), layer)


def relu():
    return pointwise(lambda x: np.maximum(x, 0), lambda x: x > 0)


def tanh_slope(x):
    return 1 - np.tanh(x) ** 2


def step_weights(layer, grad, x):
    layer.w.value -= 0.1 * x.T @ grad
    return grad.sum(axis=0)


X = normal(5, 4)
BITS = (X > 0) * 1.0

# name: (cause, a function that makes the layer, input)
BUGS = {
    "sign": ("sign", lambda: pointwise(np.cos, np.sin), X),
    "lost 2": ("scale", lambda: pointwise(np.square, lambda x: x), X),
    "mean for sum": ("scale", lambda: Affine(b=lambda s, g, x: g.mean(axis=0)), X),
    "mean for sum, one row": ("scale", lambda: Affine(b=lambda s, g, x: g.mean(axis=0)), X[:1]),
    "off by 1e-6": (
        "approximate",
        lambda: pointwise(np.tanh, lambda x: tanh_slope(x) * 1.000001),
        X,
    ),
    "dropout not rescaled": ("scale", lambda: Noisy(rescale=1.0), X),
    "tiny output": (
        "sign",
        lambda: pointwise(lambda x: 1e-7 * np.cos(x), lambda x: 1e-7 * np.sin(x)),
        X,
    ),
    "tiny output, off by 1e-6": (
        "approximate",
        lambda: pointwise(lambda x: 1e-7 * np.sin(x), lambda x: 1.000001e-7 * np.cos(x)),
        X,
    ),
    "first of a deep stack": (
        "scale",
        lambda: deep_stack(Affine(w=lambda s, g, x: 2 * x.T @ g)),
        X,
    ),
    "weight transposed": ("transpose", lambda: Affine(w=lambda s, g, x: g.T @ x), X),
    "no .T": ("transpose", lambda: Affine(x=lambda s, g, x: g @ s.w.value), X),
    "no .T, oblong": ("shape", lambda: Affine(4, 3, x=lambda s, g, x: g @ s.w.value), X),
    "bias not summed": ("shape", lambda: Affine(b=lambda s, g, x: g), X),
    "input summed": ("shape", lambda: Formula(np.exp, lambda g, x, y: (g * y).sum(axis=0)), X),
    "bias never set": ("missing", lambda: Affine(b=None), X),
    "bias set to None": ("missing", lambda: Affine(b=lambda s, g, x: None), X),
    "nothing returned": ("missing", lambda: Affine(x=lambda s, g, x: None), X),
    "+=": ("accumulates", lambda: Affine(w=lambda s, g, x: s.w.grad + x.T @ g), X),
    "grad *=": ("mutates", lambda: Formula(np.exp, lambda g, x, y: np.multiply(g, y, out=g)), X),
    "ReLU in place": (
        "mutates",
        lambda: Formula(lambda x: np.maximum(x, 0, out=x), lambda g, x, y: g * (y > 0)),
        X,
    ),
    "steps in backward": ("mutates", lambda: Affine(b=step_weights), X),
    "grad handed on": ("no-local-derivative", lambda: Formula(np.tanh, lambda g, x, y: g), X),
    "gain of 1 forgotten": ("no-local-derivative", lambda: Gain(forget="gain"), X),
    "grad ignored": ("ignores-upstream", lambda: Formula(np.tanh, lambda g, x, y: 1 - y * y), X),
    "softmax elementwise": (
        "diagonal-only",
        lambda: Formula(softmax, lambda g, x, y: g * y * (1 - y)),
        X,
    ),
    "0/0": ("non-finite", lambda: Formula(np.square, lambda g, x, y: 2 * g * y / x), BITS),
    "overflow": (
        "non-finite",
        lambda: pointwise(sigmoid, lambda x: np.exp(-x) / (1 + np.exp(-x)) ** 2),
        1000 * X,
    ),
    "x(1 - x)": ("input-for-output", lambda: pointwise(sigmoid, lambda x: x * (1 - x)), X),
    "1 - x^2": ("input-for-output", lambda: pointwise(np.tanh, lambda x: 1 - x * x), BITS),
    "tanh twice": (
        "input-for-output",
        lambda: Formula(np.tanh, lambda g, x, y: g * tanh_slope(y)),
        X,
    ),
    "one row": ("missing-path", lambda: Formula(np.exp, lambda g, x, y: nudged(g * y, -1, 0)), X),
    "one entry by 1e-6": (
        "approximate",
        lambda: Affine(w=lambda s, g, x: nudged(x.T @ g, (2, 1), 1.000001)),
        X,
    ),
    "one branch": (
        "one-branch",
        lambda: pointwise(lambda x: np.maximum(x, 0.1 * x), lambda x: np.where(x > 0, 1, 0.01)),
        np.abs(X),
    ),
    "ReLU6's top": ("one-branch", lambda: pointwise(lambda x: x.clip(0, 6), lambda x: x > 0), X),
    "dropped term": ("unknown", lambda: layer_norm(drop=True), X),
    "rounded constant": ("approximate", lambda: gelu(0.7979), X),
    "zero shift forgotten": ("unknown", lambda: Gain(forget="shift"), X),
    "x for x^2, on bits": ("unknown", lambda: pointwise(lambda x: x**3, lambda x: 3 * x), BITS),
    "skip path lost": ("missing-path", lambda: Residual(tn.mlp([4, 3, 4], rng=0), skip=0.0), X),
    "state on self": ("unknown", lambda: twice(KeepsOutput()), X),
}

# name: (a function that makes the layer, input)
CORRECT = {
    "ReLU at 0": (relu, BITS),
    "ReLU beside 0": (relu, 1e-9 * X),
    "clip at its edges": (
        lambda: pointwise(lambda x: x.clip(0, 1), lambda x: (x > 0) & (x < 1)),
        BITS,
    ),
    "abs at 0": (lambda: pointwise(np.abs, np.sign), 0 * X),
    "max with ties": (
        lambda: Formula(lambda x: x.max(axis=1, keepdims=True), lambda g, x, y: g * (x == y)),
        BITS,
    ),
    "ReLU network at 0": (lambda: tn.mlp([4, 3, 3, 2], activation=relu, rng=0), 0 * X),
    "flat": (lambda: pointwise(np.zeros_like, np.zeros_like), X),
    "staircase": (lambda: pointwise(lambda x: np.round(x, 2), np.zeros_like), X),
    "float32": (lambda: tn.mlp([4, 3, 2], rng=0, dtype=np.float32), X.astype(np.float32)),
    "float32 inside": (lambda: pointwise(lambda x: np.tanh(x.astype(np.float32)), tanh_slope), X),
    "integers": (Gain, (3 * X).astype(int)),
    "one row": (layer_norm, X[:1]),
    "all zeros": (layer_norm, 0 * X),
    "1e-6": (lambda: pointwise(lambda x: 1 / x, lambda x: -1 / x**2), 1e-6 * X),
    "1e9, square": (lambda: pointwise(np.square, lambda x: 2 * x), 1e9 * X),
    "1e9, sine": (lambda: pointwise(np.sin, np.cos), 1e9 * X),
    "1e9, network": (lambda: tn.mlp([4, 3, 1], activation=tn.Sigmoid, rng=0), 1e9 * X),
    "log near 0": (lambda: pointwise(np.log, lambda x: 1 / x), 1e-7 * np.abs(X)),
    "sqrt at 0": (lambda: pointwise(np.sqrt, lambda x: 0.5 / np.sqrt(x)), BITS),
    "arcsin near 1": (
        lambda: pointwise(np.arcsin, lambda x: (1 - x * x) ** -0.5),
        1 - 1e-6 * np.abs(X),
    ),
    "offset output": (lambda: pointwise(lambda x: np.tanh(x) + 1e8, tanh_slope), X),
    "offset that cancels": (
        lambda: pointwise(lambda x: (np.sin(x) + 1e8) - 1e8 + x, lambda x: np.cos(x) + 1),
        X,
    ),
    "offset and a kink": (lambda: pointwise(lambda x: np.abs(x) + 1e9, np.sign), 0 * X),
    "offset input": (layer_norm, 1e8 + X),
    "fast oscillation": (
        lambda: pointwise(lambda x: np.sin(1e4 * x), lambda x: 1e4 * np.cos(1e4 * x)),
        X,
    ),
    "narrow bump": (
        lambda: pointwise(
            lambda x: np.exp(-1e8 * x * x), lambda x: -2e8 * x * np.exp(-1e8 * x * x)
        ),
        1e-4 * X,
    ),
    "saturated": (tn.Sigmoid, 40 * X),
    "saturated GELU": (lambda: gelu(np.sqrt(2 / np.pi)), 8 * X),
    "naive softplus": (lambda: pointwise(lambda x: np.log(1 + np.exp(x)), sigmoid), X * 5 - 30),
    "own generator and statistics": (Noisy, X),
    "deep sigmoid stack": (lambda: deep_stack(Affine()), X),
}
