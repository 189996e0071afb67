"""What the pictures need of a model."""

from itertools import pairwise
from typing import Any

import numpy as np

from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.data import NotFiniteError
from tinynet.structure import chain, check_instance, label, layers_in


def check_drawable(model: Layer) -> None:
    """Refuse a model that has diverged, whose picture would look like an answer."""
    check_instance(model, Layer, "model")
    for name, parameter in model.named_parameters().items():
        check_finite(parameter.value, f"parameter {name}")


def check_finite(numbers: Any, what: str) -> None:
    if not np.isfinite(numbers).all():
        raise NotFiniteError(
            f"the model's {what} holds NaN or inf, so it cannot be drawn: "
            "if training diverged, train a new model with a lower lr"
        )


def dense_layers(model: Layer) -> list[Dense]:
    """The Dense layers of a model that is one chain of them, with other layers in between."""
    check_drawable(model)
    dense = []
    for position, layer in chain(model):
        if isinstance(layer, Dense):
            dense.append(layer)
        elif any(isinstance(part, Dense) for _, part in layers_in(layer)):
            raise ValueError(
                f"only plain chains can be drawn, but {label(layer, position)} has Dense layers "
                "inside it: draw its parts one at a time"
            )
    shapes = [layer.weight.value.shape for layer in dense]
    if not dense or any(before[1] != after[0] for before, after in pairwise(shapes)):
        raise ValueError("model must be a chain of Dense layers, each fed by the one before")
    return dense
