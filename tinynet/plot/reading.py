"""Check the models and the data that a picture is given."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tinynet import Dense, Layer
from tinynet.inputs.arrays import FLOAT64, Array, Data, NotFiniteError, as_floats
from tinynet.inputs.settings import check_instance
from tinynet.inputs.tables import as_numbers, check_aligned, column_names
from tinynet.model.tree import chain, label, layers_in
from tinynet.training.reading import target_order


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


def layer_sizes(dense: list[Dense]) -> list[int]:
    """Such as [2, 8, 1], as `mlp` takes them."""
    return [len(dense[0].weight.value), *(layer.weight.value.shape[1] for layer in dense)]


def read_points(
    x: Data, y: Data, model: Layer | None = None, widths: Sequence[int] = (2,)
) -> tuple[Array, Array, Sequence[str]]:
    """The points, their targets, and the names of the axes."""
    check_aligned(x=x, y=y)
    if model is not None:
        check_drawable(model)
    names = (None if model is None else model.input_names) or column_names(x)
    table = as_floats(np.atleast_2d(as_numbers(x, "x", names)), FLOAT64, "x", names)
    if table.shape[1] not in widths or not len(table):
        raise ValueError(f"x has shape {table.shape}, but this picture needs (rows, 2)")
    labels = names or [f"x{column + 1}" for column in range(table.shape[1])]
    return table, read_targets(y, len(table), model), labels


def read_targets(y: Data, rows: int, model: Layer | None) -> Array:
    """As (rows, columns), with named columns in the order of the model's outputs."""
    order = None if model is None else target_order(model, y)
    target = as_floats(np.atleast_1d(as_numbers(y, "y", order)), FLOAT64, "y")
    if len(target) != rows:
        raise ValueError(f"y has shape {target.shape}, but x has {rows} rows")
    return target.reshape(rows, -1)


def classes_of(target: Array) -> Array:
    labels = target.argmax(axis=1) if target.shape[1] > 1 else target[:, 0]
    if (labels < 0).any() or (labels % 1).any():
        raise ValueError(f"y holds {np.unique(labels)[:6]}, but classes are 0, 1, 2 and so on")
    return labels
