"""Notice a run that has blown up."""

import math

import numpy as np

from tinynet.backprop.layer import Layer

ADVICE = "lower the learning rate, or scale the inputs (see Standardize) and targets"


def check_losses(losses: list[float], unfinished: float) -> None:
    """Raise for the first epoch, the unfinished one included, whose loss is not finite."""
    for epoch, loss in enumerate([*losses, unfinished], 1):
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss became {loss} in epoch {epoch}: {ADVICE}")


def check_weights(model: Layer, epoch: int) -> None:
    for name, parameter in model.named_parameters().items():
        if not np.isfinite(parameter.value).all():
            raise FloatingPointError(f"{name} is not finite after epoch {epoch}: {ADVICE}")


def blew_up(losses: list[float], first_batch: float) -> bool:
    """Has the loss grown far beyond its start? The +1 spares noise on a loss that is near 0."""
    # A first batch may be an easy one, so it gets far more room than a whole first epoch.
    return losses[-1] > min(10 * abs(losses[0]) + 1, 1e6 * (abs(first_batch) + 1))
