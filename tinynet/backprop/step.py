"""One step of training, top to bottom. `fit` calls `step` for every batch."""

from __future__ import annotations

from typing import Any

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.data import Array


def step(
    model: Layer, loss: Loss, optimizer: Optimizer, x: Array, target: Array, **options: Any
) -> Array:
    """Find every gradient, then move every parameter against its own. Returns the prediction."""
    prediction = backpropagate(model, loss, x, target, **options)
    optimizer.step()
    return prediction


def backpropagate(model: Layer, loss: Loss, x: Array, target: Array, **options: Any) -> Array:
    """Fill in each parameter's `.grad`. The one option is input_grad=False: see Dense.backward."""
    prediction, cache = model.forward(x)  # down through the layers
    grad = loss.backward(prediction, target)  # how the loss changes with the prediction
    model.backward(grad, cache, **options)  # back up through the layers
    return prediction
