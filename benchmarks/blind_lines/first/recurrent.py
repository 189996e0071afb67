"""Small recurrent networks.

The cases were written without sight of the checker and are model-labelled.
"""

import numpy as np

import tinynet as tn


def case_next_character():
    rng = np.random.default_rng(125)
    text = [0, 2, 1, 3, 2, 0]
    xs = np.eye(4)[text[:-1]]

    def sequence_loss(U, W, V, b):
        hs, ps, loss = {-1: np.zeros(3)}, {}, 0.0
        for t in range(len(xs)):
            hs[t] = np.tanh(U @ xs[t] + W @ hs[t - 1] + b)
            e = np.exp(V @ hs[t])
            ps[t] = e / e.sum()
            loss -= np.log(ps[t][text[t + 1]])

        dU, dW, dV, db = (np.zeros_like(p) for p in (U, W, V, b))
        carry = np.zeros(3)
        for t in reversed(range(len(xs))):
            dy = ps[t].copy()
            dy[text[t + 1]] -= 1
            dV += np.outer(dy, hs[t])
            dh = V.T @ dy + carry
            draw = (1 - hs[t] ** 2) * dh
            db += draw
            dU += np.outer(draw, xs[t])
            dW += np.outer(draw, hs[t])  # slip: dW += np.outer(draw, hs[t - 1])
            carry = W.T @ draw
        return loss, (dU, dW, dV, db)

    return tn.check_backward(
        sequence_loss,
        U=rng.normal(size=(3, 4)),
        W=0.5 * rng.normal(size=(3, 3)),
        V=rng.normal(size=(4, 3)),
        b=0.2 * rng.normal(size=3),
    )


class LastStateRNN:
    def __init__(self, rng):
        self.Wx = 0.6 * rng.normal(size=(2, 4))
        self.Wh = 0.5 * rng.normal(size=(4, 4))
        self.Wy = rng.normal(size=(4, 1))

    def forward(self, xs):
        self.xs = xs
        self.states = [np.zeros((xs.shape[1], 4))]
        for x in xs:
            self.states.append(np.tanh(x @ self.Wx + self.states[-1] @ self.Wh))
        return self.states[-1] @ self.Wy

    def backward(self, dy):
        dWy = self.states[-1].T @ dy
        dWx, dWh = np.zeros_like(self.Wx), np.zeros_like(self.Wh)
        dh = dy @ self.Wy.T
        for t in range(len(self.xs), 0, -1):
            da = dh * (1 - self.states[t] ** 2)
            dWx += self.xs[t - 1].T @ da
            dWh += self.states[t - 1].T @ da
            dh = dh @ self.Wh.T  # slip: dh = da @ self.Wh.T
        return dWx, dWh, dWy


def case_many_to_one():
    rng = np.random.default_rng(126)
    net, xs = LastStateRNN(rng), rng.normal(size=(4, 3, 2))
    return tn.check_backward(lambda: net.forward(xs), net.backward, Wx=net.Wx, Wh=net.Wh, Wy=net.Wy)


def gated_forward(xs, h0, Wz, Wc, U):
    h, steps = h0, []
    for x in xs:
        z = 1 / (1 + np.exp(-x @ Wz))
        c = np.tanh(x @ Wc + h @ U)
        steps.append((x, h, z, c))
        h = (1 - z) * h + z * c
    return h, (steps, Wz, Wc, U)


def gated_backward(dh, cache):
    steps, Wz, Wc, U = cache
    dWz, dWc, dU = np.zeros_like(Wz), np.zeros_like(Wc), np.zeros_like(U)
    for x, h, z, c in steps[::-1]:
        dz = dh * (c + h)  # slip: dz = dh * (c - h)
        dc = dh * z
        daz = dz * z * (1 - z)
        dac = dc * (1 - c**2)
        dWz += x.T @ daz
        dWc += x.T @ dac
        dU += h.T @ dac
        dh = dh * (1 - z) + dac @ U.T
    return dh, dWz, dWc, dU


def case_update_gate():
    rng = np.random.default_rng(127)
    xs = rng.normal(size=(3, 5, 2))
    return tn.check_backward(
        lambda h0, Wz, Wc, U: gated_forward(xs, h0, Wz, Wc, U),
        gated_backward,
        h0=rng.normal(size=(5, 3)),
        Wz=rng.normal(size=(2, 3)),
        Wc=rng.normal(size=(2, 3)),
        U=0.5 * rng.normal(size=(3, 3)),
    )
