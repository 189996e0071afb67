"""One step of training, top to bottom. `fit`, in tinynet/training, repeats it for every batch."""

from __future__ import annotations

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.backprop.optimizers import Optimizer
from tinynet.inputs.arrays import Array


def step(
    model: Layer, loss: Loss, optimizer: Optimizer, x: Array, target: Array, **options: bool
) -> float:
    """Make the model a little less wrong about this batch, and return how wrong it was.

    `options` is how `fit` passes input_grad=False on to `backward`.
    """
    prediction, cache = model.forward(x)  # values go down the layers
    value = loss.forward(prediction, target)  # how wrong the prediction is
    grad = loss.backward(prediction, target)  # where the gradient starts
    model.backward(grad, cache, **options)  # gradients come back up, into each parameter's .grad
    optimizer.step()  # each parameter moves against its gradient
    return value
