"""Run one forward and backward pass, keep every array on the way, and leave the model as it was."""

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.inputs.arrays import Data
from tinynet.model.state import Snapshot
from tinynet.model.tracing import trace
from tinynet.model.tree import chain
from tinynet.training.pairing import check_model_and_loss
from tinynet.training.reading import read_examples
from tinynet.training.weighting import WeightedLoss


class Passes:
    """`layers` has the Trace of each layer in the model's chain, and `loss` the loss's value."""

    def __init__(self, model: Layer, x: Data, y: Data, loss: Loss) -> None:
        check_model_and_loss(model, loss)
        data = read_examples(model, loss, x, y)
        self.x, self.target, _ = data.take()
        self.names = data.names
        traces = {one.position: one for one in trace(model)}
        self.layers = [traces[position] for position, _ in chain(model)]
        twin, on_target = traces[""].twin, WeightedLoss(loss, None)
        with Snapshot(model, loss), np.errstate(all="ignore"):
            prediction, cache = twin.forward(self.x.copy())
            self.loss = on_target.forward(prediction, self.target)
            twin.backward(on_target.backward(prediction, self.target), cache)
            for one in self.layers:
                one.grads = {
                    name: p.grad.copy() for name, p in one.layer.named_parameters().items()
                }
