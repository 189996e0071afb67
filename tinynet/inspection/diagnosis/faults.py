"""Faults in the code or the arithmetic, which no amount of training mends."""

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.sequential import Sequential
from tinynet.gradients.layers import gradcheck
from tinynet.gradients.reports import Failure
from tinynet.inputs.arrays import Array, Data, NotFiniteError
from tinynet.inspection.diagnosis.case import Case
from tinynet.inspection.diagnosis.report import Problem
from tinynet.layers.batch_norm import BatchNorm
from tinynet.model.state import Snapshot
from tinynet.model.tree import chain, label, layers_in

MOST_CHECKED = 300_000  # parameters, which take gradcheck a second or so
NOT_FINITE = "NaN or inf"
DIVERGED = "start again from fresh weights, with a lower learning rate and scaled data"


def not_finite_weights(model: Layer) -> Problem | None:
    for position, layer in reversed(layers_in(model)):  # so, the innermost that holds them
        arrays = {name: p.value for name, p in layer.named_parameters().items()}
        if layer._declared.sized_by:  # a user's layer may hold inf on purpose, as a mask
            arrays |= {name: a for name, a in vars(layer).items() if isinstance(a, np.ndarray)}
        for name, array in arrays.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                evidence = f"the {name} of {label(layer, position)} holds NaN or inf"
                return Problem(NOT_FINITE, evidence, DIVERGED)
    return None


def not_finite_output(model: Layer, x: Data) -> Problem:
    """Name the first layer that turns finite numbers into NaN or inf."""
    links = chain(model)
    culprit = "the loss, or a layer as it trains,"
    for end, (position, layer) in enumerate(links, 1):
        try:
            finite = np.isfinite(Sequential(*(one for _, one in links[:end])).predict(x)).all()
        except NotFiniteError:
            finite = np.False_
        if not finite:
            culprit = label(layer, position)
            break
    return Problem(
        NOT_FINITE,
        f"{culprit} gives NaN or inf, though the data and the weights are finite",
        f"keep each log, root, exp and division within its range; or {DIVERGED}",
    )


def wrong_backward(case: Case) -> Problem | None:
    """Check the loss, then the layers from the smallest up, on a few rows of their input."""
    rows = np.linspace(0, len(case.x) - 1, min(len(case.x), 4), dtype=int)
    for failure in gradcheck(case.loss, case.prediction[rows], case.target[rows]).failures:
        if _matters(failure, may_clip=True):
            return _blame(failure, failure.layer)
    visits = case.trace(backward=False)
    sizes = [sum(p.value.size for p in visit.layer.parameters()) for visit in visits]
    order = np.argsort(sizes, kind="stable")
    for index in order[np.cumsum(np.sort(sizes)) <= MOST_CHECKED]:
        visit = visits[index]
        for failure in gradcheck(visit.layer, visit.x[rows]).failures:
            is_itself = failure.layer == label(visit.layer, "")
            if is_itself and failure.wrt == "input" and not any(sizes[:index]):
                continue  # no weights lie before it, so nothing needs its dL/dx
            if _matters(failure, may_clip=is_itself and len(layers_in(visit.layer)) > 1):
                return _blame(
                    failure, visit.name if is_itself else f"{failure.layer} in {visit.name}"
                )
    return None


def _matters(failure: Failure, may_clip: bool) -> bool:
    """Some failures seldom stop a model from learning.

    One is meant: where a probability is clipped the slope is 0, but a gradient is still passed on.
    """
    is_clipped = may_clip and failure.numeric == 0
    return failure.cause not in ("approximate", "mutates") and not is_clipped


def _blame(failure: Failure, name: str) -> Problem:
    evidence = f"gradcheck fails {name} on the gradient of its {failure.wrt}"
    if failure.numeric is not None:
        evidence += f": it gave {failure.analytic:.4g} for a slope of {failure.numeric:.4g}"
    remedy = f"mend that backward, and train again. {failure.advice.removesuffix('.')}"
    return Problem("wrong backward", evidence, remedy)


def predict_differs(case: Case) -> Problem | None:
    """The model does far better as it trains than through `predict`."""
    with Snapshot(case.model):
        output: Array = case.model.forward(case.x.copy())[0]
    training, predicting = case.scorer.shares(output), case.shares
    learned = (training > 0.25) & (predicting < training / 2)
    if (
        not learned.any()
        and not case.total > 10 * max(case.scorer.total(output), case.scorer.chance) > 0
    ):
        return None
    evidence = (
        f"the loss is {case.scorer.total(output):.4g} through forward, but {case.total:.4g} "
        "through predict"
    )
    if any(isinstance(layer, BatchNorm) for _, layer in layers_in(case.model)):
        remedy = "train for more steps, or put Standardize.from_data(x) first in the model"
        return Problem("stale running statistics", evidence, remedy)
    remedy = "make each predict that you wrote give what its forward gives on average"
    return Problem("predict differs from forward", evidence, remedy)
