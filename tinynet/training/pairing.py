"""Refuse a model, loss and optimizer that do not belong together, before any weight changes."""

from typing import Any

from tinynet.backprop.activations import Sigmoid
from tinynet.backprop.layer import Layer, Parameter
from tinynet.backprop.losses import BCE, Loss
from tinynet.inputs.settings import check_instance
from tinynet.layers.batch_norm import BatchNorm
from tinynet.layers.softmax import CrossEntropy, Softmax
from tinynet.model.built_ins import built_in
from tinynet.model.container import check_dtypes
from tinynet.model.tree import chain, label, layers_in


def check_model_and_loss(model: Layer, loss: Loss) -> None:
    check_instance(model, Layer, "model")
    check_instance(loss, Loss, "loss")
    check_dtypes(model)
    *before, (position, last) = chain(model)
    where = label(last, position)
    wants_probabilities = built_in(loss) in (BCE, CrossEntropy) and not loss.from_logits
    if isinstance(last, Sigmoid | Softmax):
        if loss.from_logits:
            raise ValueError(
                f"the model ends in {where}, but {loss!r} applies that itself: remove the layer "
                "or from_logits=True"
            )
        if before and isinstance(before[-1][1], Sigmoid | Softmax):
            raise ValueError(
                f"{where} follows a {type(before[-1][1]).__name__}, so it squashes what are "
                "already probabilities: remove one of them"
            )
        if loss.takes_classes and isinstance(last, Sigmoid):
            raise ValueError(f"the model ends in {where}, but {loss!r} needs Softmax")
    elif wants_probabilities and built_in(last) and not last._declared.joins:
        raise ValueError(
            f"the model ends in {where}, but {loss!r} takes probabilities: end it with "
            "Sigmoid (for BCE) or Softmax (for CrossEntropy), or use from_logits=True"
        )


def check_optimizer(optimizer: Any, parameters: list[Parameter]) -> None:
    if isinstance(optimizer, type) or not hasattr(optimizer, "step"):
        raise TypeError(
            f"optimizer must be an instance like SGD(parameters, lr), not {optimizer!r}"
        )
    if not hasattr(optimizer, "parameters"):
        raise TypeError("optimizer has no .parameters: call super().__init__(parameters, lr)")
    own = set(map(id, parameters))
    if not all(id(parameter) in own for parameter in optimizer.parameters):
        raise ValueError(
            "optimizer holds parameters that are not this model's, as happens when the model is "
            "made again: make the optimizer again too, from model.parameters()"
        )


def check_batches_of_one(model: Layer) -> None:
    for position, layer in layers_in(model):
        if built_in(layer) is BatchNorm:
            raise ValueError(
                f"{label(layer, position)} has nothing to measure at batch_size=1: use batches "
                "of more than one row"
            )
