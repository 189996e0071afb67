"""The function that L-BFGS minimises: a model's loss, and its gradient, at any given weights."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.inputs.arrays import Array, NotFiniteError
from tinynet.inputs.examples import Examples
from tinynet.layers.batch_norm import BatchNorm
from tinynet.model.built_ins import built_in
from tinynet.model.state import Snapshot
from tinynet.model.tree import layers_in
from tinynet.optimizers.full_batch import (
    FullBatchOptimizer,
    Point,
    TrainingLoss,
    read_grads,
    read_values,
    write_values,
)
from tinynet.optimizers.probing import may_remember


class Objective:
    """L and its gradient at any weights, by the passes of an ordinary training step."""

    def __init__(
        self,
        optimizer: FullBatchOptimizer,
        model: Layer,
        loss: TrainingLoss,
        data: Examples,
        options: Any,
    ) -> None:
        self.optimizer, self.model, self.loss, self.options = optimizer, model, loss, options
        self.x, self.target, _ = data.take()
        self.stateful = [layer for _, layer in layers_in(model) if may_remember(layer)]
        self.accepted: Point | None = None
        self._is_plain = not self.stateful and built_in(loss.loss) is not None
        self._layers, self._parameters = [one for _, one in layers_in(model)], model.parameters()
        self._seen: list[Any] = []

    def measure(self) -> Point:
        """The point where the model is now."""
        weights = read_values(self.optimizer.parameters)
        # The last search found this gradient, unless on_epoch has since changed the problem.
        if known := self.accepted:
            if self._is_plain:
                is_current = self._all_inputs() == self._seen
            else:  # a user's code may depend on anything, so run it and compare the loss
                unmoved = np.array_equal(weights, known.weights)
                is_current = unmoved and self.attempt(weights, -math.inf) == known.loss
            if is_current:
                return known
        found = self.attempt(weights, math.inf)
        return found if isinstance(found, Point) else Point(weights, math.nan, weights)

    def _all_inputs(self) -> list[Any]:
        """All that L depends on, if the layers and the loss are built-in."""
        arrays = [self.x, self.target, *(parameter.value for parameter in self._parameters)]
        settings = [getattr(one, name) for one in self._layers for name in one._declared.settings]
        return [self.optimizer.weight_decay, *settings, *(array.tobytes() for array in arrays)]

    def attempt(self, weights: Array, ceiling: float) -> Point | float:
        """The Point there if its loss is below `ceiling`; else the loss, with no backward pass."""
        parameters = self.optimizer.parameters
        write_values(parameters, weights)
        weights = read_values(parameters)  # as rounded, if the model is float32
        pull = self.optimizer.decay_per_weight() * weights  # the penalty's gradient
        try:
            with Snapshot(*self.stateful):  # a trial must not move running statistics
                x = self.x if self._is_plain else self.x.copy()  # a user's layer may write into it
                prediction, cache = self.model.forward(x)
                loss = float(self.loss.forward(prediction, self.target) + pull.dot(weights) / 2)
                if not -math.inf < loss < ceiling:
                    return loss if math.isfinite(loss) else math.inf
                grad = self.loss.backward(prediction, self.target)
                self.model.backward(grad, cache, **self.options)
                gradient = read_grads(parameters) + pull
        except (NotFiniteError, FloatingPointError, OverflowError):
            return math.inf
        return Point(weights, loss, gradient) if np.isfinite(gradient).all() else math.inf

    def accept(self, point: Point) -> None:
        """Move there, and let layers with running statistics see the data once."""
        self.accepted = point
        write_values(self.optimizer.parameters, point.weights)
        if self._is_plain:
            self._seen = self._all_inputs()
        if not self.stateful:
            return
        norms = [(one, one.momentum) for one in self.stateful if isinstance(one, BatchNorm)]
        try:
            for norm, _ in norms:
                norm.momentum = 1.0  # this batch is all the data, so an average would only lag
            self.model.forward(self.x.copy())
        finally:
            for norm, momentum in norms:
                norm.momentum = momentum
