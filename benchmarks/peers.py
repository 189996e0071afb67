"""The same training job in tinynet, inline NumPy, torch and JAX, each in its best ordinary form.

Each trainer is a rival for `Bench.race`, and returns the last epoch's loss. All start from the same
weights and see the same batches in the same order.
"""

import copy
from dataclasses import dataclass, field, replace

import numpy as np

import tinynet as tn


@dataclass
class Job:
    model: tn.Sequential
    x: np.ndarray
    y: np.ndarray
    loss: tn.Loss
    epochs: int
    batch: int | None = None
    optimizer: str = "SGD"
    settings: dict = field(default_factory=lambda: {"lr": 0.01})

    @classmethod
    def make(cls, sizes, activation, rows, epochs, batch=None, dtype=np.float32, **more):
        """A classifier that ends at its logits, with labels from a random linear teacher."""
        rng = np.random.default_rng(0)
        x = rng.standard_normal((rows, sizes[0])).astype(dtype)
        scores = x @ rng.standard_normal((sizes[0], sizes[-1]))
        if sizes[-1] == 1:
            loss, y = tn.BCE(from_logits=True), (scores > 0).astype(dtype)
        else:
            loss, y = tn.CrossEntropy(from_logits=True), scores.argmax(axis=1)
        model = tn.mlp(sizes, activation=activation, rng=rng, dtype=dtype)
        return cls(model, x, y, loss, epochs, batch, **more)

    def with_probabilities(self):
        """The same job with a last Sigmoid or Softmax, and a loss that takes its output."""
        last = tn.Softmax() if self.loss.takes_classes else tn.Sigmoid()
        return replace(self, model=tn.Sequential(*self.model, last), loss=type(self.loss)())

    @property
    def steps(self):
        return self.epochs * -(-len(self.x) // (self.batch or len(self.x)))

    def orders(self):
        """Each epoch's order of rows, as `fit(rng=0)` draws it."""
        rng = np.random.default_rng(0)
        return (rng.permutation(len(self.x)) for _ in range(self.epochs))

    def fresh(self):
        model = copy.deepcopy(self.model)
        return model, getattr(tn, self.optimizer)(model.parameters(), **self.settings)

    def fresh_torch(self, fused=True):
        """The like module and loss, and a fused optimizer."""
        import torch

        from tinynet.interop import to_torch

        module, losses = to_torch(self.model).train(), torch.nn.functional
        loss = {
            "BCE(from_logits=True)": losses.binary_cross_entropy_with_logits,
            "BCE()": losses.binary_cross_entropy,
            "CrossEntropy(from_logits=True)": losses.cross_entropy,
            "CrossEntropy()": lambda p, y: losses.nll_loss(p.log(), y),
            "MSE()": losses.mse_loss,
        }[repr(self.loss)]
        make = getattr(torch.optim, self.optimizer)
        return module, loss, make(module.parameters(), **self.settings, fused=fused)

    def in_tinynet(self, **options):
        model, optimizer = self.fresh()
        options = {"x": self.x, "epochs": self.epochs, "batch_size": self.batch, **options}
        return lambda: tn.fit(
            model, y=self.y, loss=self.loss, optimizer=optimizer, rng=0, progress=False, **options
        ).loss[-1]

    def in_numpy(self):
        """The same SGD steps on logits with no classes and no checks: the limit for NumPy."""
        values = [parameter.value.copy() for parameter in self.model.parameters()]
        layers = list(zip(values[::2], values[1::2]))
        one, zero, lr = (np.array(n, self.x.dtype) for n in (1, 0, self.settings["lr"]))
        activation, times_slope = {
            tn.Tanh: (np.tanh, lambda grad, y: grad * (one - y * y)),
            tn.ReLU: (
                lambda z: np.maximum(z, np.zeros(z.shape, z.dtype)),
                lambda g, y: g * (y > zero),
            ),
            tn.Sigmoid: (lambda z: one / (one + np.exp(-z)), lambda grad, y: grad * y * (one - y)),
        }[type(self.model[1]) if len(layers) > 1 else tn.Tanh]
        size = self.batch or len(self.x)
        ones, each_row, share = np.ones(size, self.x.dtype), np.arange(size), one / size
        span = size * max(1, 32_768 // (size * self.x.shape[1]))  # rows gathered at a time
        has_classes = self.loss.takes_classes
        np.empty(31 << 20, np.uint8)  # as in tinynet.inputs.memory.reserve

        def step(x, y):
            inputs = [x]
            for weight, bias in layers[:-1]:
                inputs.append(activation(inputs[-1].dot(weight) + bias))
            z = inputs[-1].dot(layers[-1][0]) + layers[-1][1]
            if has_classes:
                z -= z.max(axis=1, keepdims=True)
                e = np.exp(z)
                total = e.sum(axis=1, keepdims=True)
                loss = ones.dot(np.log(total[:, 0]) - z[each_row, y])
                grad = e / total
                grad[each_row, y] -= one
            else:
                e = np.exp(z)
                loss = ones.dot(np.log1p(e) - y * z)[0]
                grad = e / (one + e) - y
            grad *= share * lr
            for index in reversed(range(len(layers))):
                (weight, bias), x, upstream = layers[index], inputs[index], grad
                if index:
                    grad = times_slope(upstream.dot(weight.T), x)
                weight -= x.T.dot(upstream)
                bias -= ones.dot(upstream)
            return float(loss)

        def run():
            orders = self.orders()
            for _ in range(self.epochs):
                if not self.batch:
                    total = step(self.x, self.y)
                    continue
                order, total = next(orders), 0.0
                for first in range(0, len(order), span):
                    x, y = (a.take(order[first : first + span], 0) for a in (self.x, self.y))
                    for at in range(0, len(x), size):
                        total += step(x[at : at + size], y[at : at + size])
            return total / len(self.x)

        return run

    def in_torch(self, validate=False):
        import torch

        module, loss, optimizer = self.fresh_torch()
        x, y = torch.from_numpy(self.x), torch.from_numpy(self.y)

        def run():
            orders = self.orders()
            for _ in range(self.epochs):
                batches, total = [(x, y)], 0.0
                if self.batch:
                    order = torch.from_numpy(next(orders))
                    batches = zip(x[order].split(self.batch), y[order].split(self.batch))
                for rows, target in batches:
                    total += torch_step(module, loss, optimizer, rows, target).item() * len(rows)
                if validate:
                    with torch.inference_mode():
                        loss(module(x), y).item()
            return total / len(x)

        return run

    def in_jax(self):
        """Two rivals, compiled during the warm-up: a jitted step, and a `lax.scan`."""
        import jax
        import jax.numpy as jnp

        activations = {tn.Tanh: jnp.tanh, tn.ReLU: jax.nn.relu, tn.Sigmoid: jax.nn.sigmoid}
        activation = activations[type(self.model[1])] if len(self.model) > 1 else None
        step = jax_step(activation, self.settings["lr"])
        start = [jnp.array(parameter.value) for parameter in self.model.parameters()]
        x, y = jnp.array(self.x), jnp.array(self.y)
        last_epoch = self.steps // self.epochs
        picks = np.concatenate(list(self.orders())).reshape(self.steps, -1) if self.batch else None

        def on_rows(weights, rows, x, y):
            return step(weights, x, y) if rows is None else step(weights, x[rows], y[rows])

        jitted = jax.jit(on_rows)
        batches = [None] * self.steps if picks is None else [jnp.array(rows) for rows in picks]

        @jax.jit
        def scanned(weights, picks, x, y):
            return jax.lax.scan(lambda w, r: on_rows(w, r, x, y), weights, picks, self.steps)[1]

        def stepwise():
            weights, losses = start, []
            for rows in batches:
                weights, loss = jitted(weights, rows, x, y)
                losses.append(loss)
            return float(np.mean(losses[-last_epoch:]))

        def at_once():
            return float(np.mean(np.asarray(scanned(start, picks, x, y))[-last_epoch:]))

        return {"jit": lambda: stepwise, "scan": lambda: at_once}

    def differences_from_torch(self):
        """The largest difference in the first batch's outputs, and in its gradients."""
        import torch

        x, y = self.x[: self.batch], self.y[: self.batch]
        (model, _), (module, loss, _) = self.fresh(), self.fresh_torch()
        p, cache = model.forward(x)
        model.backward(self.loss.backward(p, y), cache)
        theirs = module(torch.from_numpy(x))
        loss(theirs, torch.from_numpy(y)).backward()
        pairs = zip(model.parameters(), module.parameters())
        gradients = max(np.abs(a.grad.T - b.grad.numpy()).max() for a, b in pairs)
        return float(np.abs(p - theirs.detach().numpy()).max()), float(gradients)


def torch_step(module, loss, optimizer, x, y):
    optimizer.zero_grad()
    value = loss(module(x), y)
    value.backward()
    optimizer.step()
    return value


def jax_step(activation, lr):
    """(weights, x, y) to (new weights, loss)."""
    import jax
    import jax.numpy as jnp

    def loss(weights, x, y):
        for weight, bias in zip(weights[:-2:2], weights[1:-2:2]):
            x = activation(x @ weight + bias)
        z = x @ weights[-2] + weights[-1]
        if z.shape[1] == 1:
            return jnp.mean(jax.nn.softplus(z) - y * z)
        return -jnp.mean(jnp.take_along_axis(jax.nn.log_softmax(z), y[:, None], axis=1))

    def step(weights, x, y):
        value, grads = jax.value_and_grad(loss)(weights, x, y)
        return [weight - lr * grad for weight, grad in zip(weights, grads)], value

    return step
