"""One step of training, top to bottom. `fit` calls `step` for every batch."""

from __future__ import annotations

from typing import Any

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.data import Array


def step(
    model: Layer, loss: Loss, optimizer: Optimizer, x: Array, target: Array, input_grad: bool = True
) -> Array:
    """Find every gradient, then move every parameter against its own. Returns the prediction."""
    prediction = backpropagate(model, loss, x, target, input_grad)
    optimizer.step()
    return prediction


def backpropagate(
    model: Any, loss: Loss, x: Array, target: Array, input_grad: bool = True
) -> Array:
    """Fill in each parameter's `.grad`, and return the prediction."""
    prediction, cache = model.forward(x)  # down through the layers
    grad = loss.backward(prediction, target)  # how the loss changes with the prediction
    if input_grad:
        model.backward(grad, cache)  # back up through the layers
    else:
        model.backward(grad, cache, input_grad=False)  # the same, but skip dL/dx of the data
    return prediction
