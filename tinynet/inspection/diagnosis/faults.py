"""Faults in the code or the arithmetic, which no amount of training mends."""

from contextlib import suppress

import numpy as np

from tinynet import Layer, Loss
from tinynet.gradients.layers import gradcheck
from tinynet.inputs.arrays import Array, Data, NotFiniteError
from tinynet.inputs.examples import Examples
from tinynet.inspection.diagnosis.report import Problem
from tinynet.model.built_ins import built_in
from tinynet.model.state import Snapshot
from tinynet.model.tracing import trace
from tinynet.model.tree import attributes, label, layers_in
from tinynet.training.weighting import WeightedLoss

DIVERGED = "start again from fresh weights, with a lower learning rate and scaled data"


def not_finite_weights(model: Layer) -> Problem | None:
    for position, layer in layers_in(model):
        for name, held in attributes(layer).items():
            # Of a user's arrays only the parameters count, as a mask may hold inf on purpose.
            array = getattr(held, "value", held if built_in(layer) else None)
            if isinstance(array, np.ndarray) and not np.isfinite(array).all():
                evidence = f"the {name} of {label(layer, position)} holds NaN or inf"
                return Problem("NaN or inf", evidence, DIVERGED)
    return None


def not_finite_output(model: Layer, x: Data) -> Problem:
    traces = trace(model)
    with suppress(NotFiniteError):
        traces[0].twin.forward(x)
    bad = [one for one in traces if one.y is not None and not np.isfinite(one.y).all()]
    innermost = (one.name for one in bad if len(layers_in(one.layer)) == 1)
    culprit = next(innermost, "the model" if bad else "the loss")
    return Problem(
        "NaN or inf",
        f"{culprit} gives NaN or inf, though the data and the weights are finite",
        f"keep each log, root, exp and division within its range; or {DIVERGED}",
    )


def wrong_backward(model: Layer, loss: Loss, data: Examples) -> Problem | None:
    x, target, _ = data.take(np.linspace(0, data.rows - 1, min(data.rows, 8), dtype=int))
    if _slope_agrees(model, WeightedLoss(loss, None), x, target):
        return None
    for failure in gradcheck(model, x, target, loss=loss).failures:
        # A clipped probability has a slope of 0, but passes a gradient on so that it can recover.
        if failure.cause not in ("approximate", "mutates") and failure.numeric != 0:
            evidence = f"gradcheck fails {failure.layer} on the gradient of its {failure.wrt}"
            advice = failure.advice.removesuffix(".")
            return Problem("wrong backward", evidence, f"mend that backward. {advice}")
    return None


def _slope_agrees(model: Layer, loss: WeightedLoss, x: Array, target: Array) -> bool:
    """Does the gradient predict how the loss changes in one random direction?

    It nearly always does, and then two passes save the hundreds that gradcheck makes.
    """
    rng, predicted = np.random.default_rng(0), 0.0
    with Snapshot(model) as start:
        output, cache = model.forward(x.copy())
        before, step = loss.forward(output, target), np.finfo(output.dtype).eps ** 0.5
        model.backward(loss.backward(output, target), cache)
        grads = [parameter.grad.copy() for parameter in model.parameters()]
        start.restore()  # so that Dropout draws the same mask again
        for parameter, grad in zip(model.parameters(), grads):
            nudge = step * rng.uniform(-1, 1, grad.shape)
            parameter.value += nudge
            predicted += np.sum(nudge * grad)
        measured = loss.forward(model.forward(x.copy())[0], target) - before
    return bool(abs(measured - predicted) <= step**0.5 * abs(predicted))
