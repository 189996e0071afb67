"""The model under examination, some of its data, and what it makes of them."""

import math
from functools import cached_property

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.inputs.arrays import Array, as_floats
from tinynet.inputs.examples import Examples
from tinynet.inputs.repeats import lists_every_case, row_kinds
from tinynet.inspection.diagnosis.scores import Scorer
from tinynet.model.built_ins import built_in
from tinynet.model.state import Snapshot
from tinynet.model.tracing import Trace, trace
from tinynet.model.tree import join, layers_in
from tinynet.training.weighting import WeightedLoss


class Case:
    """`data` holds few enough rows to be taken whole."""

    def __init__(self, model: Layer, loss: Loss, data: Examples) -> None:
        self.model, self.loss, self.data = model, loss, data
        self.x, self.target, self.weights = data.take()
        self.dense = [layer for _, layer in layers_in(model) if isinstance(layer, Dense)]
        with Snapshot(model):
            prediction = model.predict(self.x)
        self.prediction = as_floats(prediction, prediction.dtype, "the prediction")
        self.scorer = Scorer(loss, self.prediction, self.target, self.weights)
        self.total = self.scorer.total(self.prediction)
        self.shares = self.scorer.shares(self.prediction)

    def trace(self, backward: bool) -> list[Trace]:
        """One training pass, through each layer of every Sequential and Concat."""
        traces = trace(self.model)
        visits: list[Trace] = []
        for one in traces:
            is_inside = any(one.position.startswith(join(v.position, "")) for v in visits)
            if not (is_inside or (built_in(one.layer) and one.layer._layers)):
                visits.append(one)
        with Snapshot(self.model):
            prediction, cache = traces[0].twin.forward(self.x.copy())
            if backward:
                loss = WeightedLoss(self.loss, self.weights)
                traces[0].twin.backward(loss.backward(prediction, self.target), cache)
                for one in visits:
                    one.grads = {n: p.grad.copy() for n, p in one.layer.named_parameters().items()}
        return visits

    @cached_property
    def visits(self) -> list[Trace]:
        return self.trace(backward=True)

    @property
    def learners(self) -> list[Trace]:
        """The visits to layers that have parameters."""
        return [visit for visit in self.visits if visit.grads]

    @property
    def gradient_norm(self) -> float:
        return math.hypot(*(visit.gradient_norm for visit in self.learners))

    @property
    def steepness(self) -> float:
        """How far the loss would move, beside itself, if the weights moved by their own size."""
        size = math.hypot(1, *(np.linalg.norm(p.value) for p in self.model.parameters()))
        return self.gradient_norm * size / max(abs(self.total), 1e-300)

    @cached_property
    def kinds(self) -> Array:
        return row_kinds(self.x)

    @cached_property
    def is_table(self) -> bool:
        return lists_every_case(self.x, self.kinds)

    @cached_property
    def classes(self) -> Array | None:
        """Each row's class, if the target is one yes-or-no column or one-hot rows."""
        t = self.scorer.t
        if t.shape != self.prediction.shape or not np.isin(t, (0, 1)).all():
            return None
        if t.shape[1] > 1 and (t.sum(axis=1) != 1).any():
            return None
        return _most_likely(t)

    @property
    def choices(self) -> Array:
        """The class that the model gives each row."""
        return _most_likely(self.scorer.estimate(self.prediction))

    def output_name(self, index: int) -> str:
        """Of the output, or group of outputs, that has this place in `shares`."""
        group, names = self.scorer.groups[index], self.data.target_names
        if len(self.shares) == 1:
            return "the output"
        if len(group) > 1:
            return f"a group of {len(group)} outputs from {group[0]} to {group[-1]}"
        if names and len(names) == self.data.outputs:
            return f"output {names[group[0]]!r}"
        return f"output {group[0]}"


def _most_likely(probabilities: Array) -> Array:
    if probabilities.shape[1] == 1:
        return (probabilities[:, 0] > 0.5).astype(int)
    return np.asarray(probabilities.argmax(axis=1))
