"""Causes that show inside the layers, in one training pass."""

import numpy as np

from tinynet.backprop.activations import Sigmoid, Tanh
from tinynet.backprop.dense import Dense
from tinynet.inputs.arrays import Array
from tinynet.inspection.diagnosis.case import Case
from tinynet.inspection.diagnosis.report import Problem
from tinynet.inspection.diagnosis.trials import Trials
from tinynet.layers.batch_norm import BatchNorm
from tinynet.layers.rectifiers import ReLU
from tinynet.layers.standardize import Standardize
from tinynet.model.built_ins import built_in
from tinynet.model.tracing import Trace
from tinynet.model.tree import layers_in

SMALLER = "start again from the default init with a lower learning rate, or add BatchNorm"


def unscaled_inputs(case: Case) -> Problem | None:
    if not case.learners:
        return None
    first = case.learners[0]
    sized = (layer for _, layer in layers_in(first.layer) if layer._declared.sized_by)
    if isinstance(next(sized, None), BatchNorm | Standardize):  # perhaps in a user's container
        return None
    if not built_in(first.layer) and np.any(first.grad_y) and not np.any(first.grad_x):
        return None  # x has no slope, so it holds ids to look up
    x = first.x.reshape(len(first.x), -1).astype(float)
    sizes, spreads = np.sqrt((x * x).mean(axis=0)), x.std(axis=0)
    column = int(sizes.argmax())
    if sizes[column] < 20 and (len(x) == 1 or not 0 < spreads.max() < 0.02):
        return None
    names = case.data.names
    name = repr(names[column]) if names and first is case.visits[0] else column
    return Problem(
        "unscaled inputs",
        f"column {name} reaches {first.name} with mean {x[:, column].mean():.3g} and spread "
        f"{spreads[column]:.3g}, where the starting weights suit about 0 and 1",
        "put Standardize.from_data(x) first in the model",
    )


def identical_units(case: Case) -> Problem | None:
    for visit in case.learners[:-1]:
        units = visit.y.shape[1]
        if isinstance(visit.layer, Dense) and units > 1:
            # Units that agree in their weights and in their gradients will always agree.
            digits, powers = np.frexp(np.vstack([visit.layer.weight.value, visit.grad_y[:64]]))
            distinct = np.unique(np.ldexp(digits.round(4), powers) + 0.0, axis=1).shape[1]
            if distinct <= units / 2:
                return Problem(
                    "identical hidden units",
                    f"the {units} units of {visit.name} act as {distinct}, as they have the same "
                    "weights and get the same gradients",
                    "start from random weights, as the default init does",
                )
    return None


def linear_model(case: Case, trials: Trials, outputs: Array) -> Problem | None:
    hidden = case.visits if case.visits[-1].grads else case.visits[:-1]
    if not all(map(_is_affine, hidden)):
        return None
    curved = outputs & (trials.simple > 0.1) & (trials.linear < 0.4 * trials.simple)
    # Least squares does not show all that a linear map can do before a sigmoid or softmax.
    if not curved.any() or (trials.onward > 0.5 * trials.simple)[curved].mean() > 0.5:
        return None
    return Problem(
        "no hidden non-linearity",
        "the layers add up to one linear map, and the best linear fit explains only "
        f"{trials.linear[curved].min():.0%} of the target's variance",
        "put Tanh() or ReLU() between two Dense layers",
    )


def dead_relus(case: Case, hidden: bool) -> Problem | None:
    """Most of a hidden layer, if `hidden`; or any output that should not be 0."""
    for visit in case.visits:
        if not isinstance(visit.layer, ReLU):
            continue
        dead = (visit.y == 0).all(axis=0)
        is_last = visit is case.visits[-1]
        if visit.grad_y[:, dead].any() if is_last else hidden and dead.mean() >= 0.75:
            return Problem(
                "dead ReLUs",
                f"{dead.sum()} of the {dead.size} units of {visit.name} give 0 for every row, so "
                "no gradient reaches their weights",
                "remove that last ReLU"
                if is_last
                else "start again with a lower learning rate, or use LeakyReLU",
            )
    return None


def saturated_units(case: Case) -> Problem | None:
    for visit in case.visits[:-1]:
        if isinstance(visit.layer, Sigmoid | Tanh):
            centred = 2 * visit.y - 1 if isinstance(visit.layer, Sigmoid) else visit.y
            if (share := (1 - centred**2 < 0.05).mean()) >= 0.55:
                return Problem(
                    "saturated units",
                    f"{share:.0%} of the outputs of {visit.name} lie in its flat tails, where the "
                    "slope is under a twentieth of its peak",
                    SMALLER,
                )
    return None


def exploding_gradients(case: Case) -> Problem | None:
    growth, evidence = _growth(case)
    if not all(np.isfinite(visit.gradient_norm) for visit in case.learners):
        evidence = "the gradient is no longer finite"
    elif not growth > 100:
        return None
    return Problem("exploding gradients", evidence, SMALLER)


def weights_near_zero(case: Case) -> Problem | None:
    largest = max((np.abs(layer.weight.value).max() for layer in case.dense), default=0)
    if len(case.dense) < 2 or largest > 1e-3:
        return None
    return Problem(
        "weights near zero",
        f"the largest weight is {largest:.2g}, and each layer's gradient is scaled by the others'",
        "start again from the default init, with far less weight decay if you use any",
    )


def vanishing_gradients(case: Case) -> Problem | None:
    growth, evidence = _growth(case)
    if not growth < 2e-3 or len(case.learners) < 3:
        return None
    remedy = "use fewer layers, Tanh or ReLU for Sigmoid, the default init, or BatchNorm"
    return Problem("vanishing gradients", evidence, remedy)


def _growth(case: Case) -> tuple[float, str]:
    """How much the gradient grows on its way back from the last weights to the first."""
    layers = case.learners or case.visits
    first, last = (np.linalg.norm(visit.grad_y) for visit in (layers[0], layers[-1]))
    return float(first / last), (
        f"the gradient's norm is {last:.2g} on reaching {layers[-1].name} and {first:.2g} on "
        f"reaching {layers[0].name}"
    )


def _is_affine(visit: Trace) -> bool:
    """An affine map takes the midpoint of two inputs to the midpoint of their outputs."""
    a, b = np.random.default_rng(0).normal(0, 3, (2, 8, *visit.x.shape[1:]))
    try:
        at_a, at_b, between = (visit.layer.predict(x) for x in (a, b, (a + b) / 2))
    except ValueError:
        return False
    return bool(np.abs(at_a + at_b - 2 * between).max() <= 1e-4 * np.abs(at_a).max())
