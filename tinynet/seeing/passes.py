"""Run one forward and backward pass, keep every array on the way, and leave the model as it was."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.support.arrays import Array, Data
from tinynet.support.doors import inside, naming_positions
from tinynet.support.snapshots import Snapshot
from tinynet.support.structure import label
from tinynet.training.examples import Examples
from tinynet.training.pairing import check_model_and_loss
from tinynet.training.shortcuts import Plan, chain


@dataclass
class Visit:
    """What went through one layer."""

    position: str
    layer: Layer
    x: Array
    y: Array
    grad_y: Any = None
    grad_x: Any = None
    grads: dict[str, Array] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return label(self.layer, self.position)

    @property
    def gradient_norm(self) -> float:
        """Of all its parameters together."""
        return math.hypot(*(np.linalg.norm(grad) for grad in self.grads.values()))


class Pass:
    """`most_rows` takes a fixed random sample of a larger data set."""

    def __init__(
        self, model: Layer, x: Data, y: Data, loss: Loss, most_rows: int | None = None
    ) -> None:
        check_model_and_loss(model, loss)
        data = Examples(model, loss, x, y)
        rows: Any = slice(None)
        if most_rows and data.rows > most_rows:
            rows = np.sort(np.random.default_rng(0).choice(data.rows, most_rows, replace=False))
        self.x, self.target, _ = data.take(rows)
        self.names = data.names
        self.visits: list[Visit] = []
        with Snapshot(model, loss), naming_positions(model):
            self.loss: float = inside(data.dtype).run(self._run, model, loss)

    def _run(self, model: Layer, loss: Loss) -> float:
        x, caches = self.x, []
        for position, layer in chain(model):
            y, cache = layer.forward(x.copy())
            self.visits.append(Visit(position, layer, x, x := np.array(y)))
            caches.append(cache)
        grad = loss.backward(x.copy(), self.target.copy())
        for visit in reversed(self.visits):
            visit.grad_y = None if grad is None else np.array(grad)
            grad = visit.layer.backward(grad, caches.pop())
            visit.grad_x = None if grad is None else np.array(grad)
            visit.grads = {
                name: p.grad.copy() for name, p in visit.layer.named_parameters().items()
            }
        plan = Plan(model, loss)  # the loss as `fit` would report it
        return float(plan.loss.forward(x if plan.loss is loss else self.visits[-1].x, self.target))
