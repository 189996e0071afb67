"""One test for each reason that a model fails to learn."""

import math
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from tinynet.backprop.activations import Sigmoid, Tanh
from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.inspection.tracing import LayerTrace, Trace
from tinynet.layers.batch_norm import BatchNorm
from tinynet.layers.rectifiers import ReLU
from tinynet.optimizers.adam import Adam
from tinynet.training.fitting import fit_quietly
from tinynet.training.reading import read_examples


@dataclass
class Problem:
    name: str
    evidence: str
    remedy: str


def unscaled_inputs(run: Trace) -> Problem | None:
    first = next((visit for visit in run.layers if visit.grads), None)
    if first is None or isinstance(first.layer, BatchNorm):
        return None
    x = first.x.reshape(len(first.x), -1).astype(float)
    sizes, spreads = np.sqrt((x * x).mean(axis=0)), x.std(axis=0)
    column = int(sizes.argmax())
    if sizes[column] < 20 and (len(x) == 1 or not 0 < spreads.max() < 0.02):
        return None
    name = repr(run.names[column]) if run.names and first is run.layers[0] else column
    return Problem(
        "unscaled inputs",
        f"column {name} reaches {first.name} with mean {x[:, column].mean():.3g} and spread "
        f"{spreads[column]:.3g}, where the starting weights suit about 0 and 1",
        "put Standardize.from_data(x) first in the model",
    )


def identical_units(run: Trace) -> Problem | None:
    for visit in [visit for visit in run.layers if visit.grads][:-1]:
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


def linear_model(run: Trace) -> Problem | None:
    hidden = run.layers if run.layers[-1].grads else run.layers[:-1]
    if not all(map(_is_affine, hidden)):
        return None
    x, y = (array - array.mean(axis=0, dtype=float) for array in (run.x, run.target))
    explained = 1 - ((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum() / (y**2).sum()
    if not explained < 0.1:
        return None
    return Problem(
        "no hidden non-linearity",
        "the layers add up to one linear map, and the best linear fit explains only "
        f"{max(explained, 0):.0%} of the target's variance, so the model stays at chance",
        "put Tanh() or ReLU() between two Dense layers",
    )


def dead_relus(run: Trace) -> Problem | None:
    for visit in run.layers:
        if isinstance(visit.layer, ReLU) and (dead := (visit.y == 0).all(axis=0)).mean() >= 0.75:
            return Problem(
                "dead ReLUs",
                f"{dead.sum()} of the {dead.size} units of {visit.name} give 0 for every row, so "
                "no gradient reaches their weights",
                "start again with a lower learning rate, or use LeakyReLU",
            )
    return None


def saturated_units(run: Trace) -> Problem | None:
    for visit in run.layers[:-1]:
        if isinstance(visit.layer, Sigmoid | Tanh):
            centred = 2 * visit.y - 1 if isinstance(visit.layer, Sigmoid) else visit.y
            if (share := (1 - centred**2 < 0.05).mean()) >= 0.55:
                return Problem(
                    "saturated units",
                    f"{share:.0%} of the outputs of {visit.name} lie in its flat tails, where the "
                    "slope is under a twentieth of its peak",
                    "start from smaller weights, lower the learning rate, or add BatchNorm",
                )
    return None


def exploding_gradients(run: Trace) -> Problem | None:
    growth, evidence = _growth(run)
    if not np.isfinite(run.loss) or not all(np.isfinite(v.gradient_norm) for v in _learning(run)):
        evidence = "the loss or its gradient is no longer finite"
    elif not growth > 100:
        return None
    remedy = "start from smaller weights, lower the learning rate, or add BatchNorm"
    return Problem("exploding gradients", evidence, remedy)


def vanishing_gradients(run: Trace) -> Problem | None:
    growth, evidence = _growth(run)
    if not growth < 2e-3 or len(list(_learning(run))) < 3:
        return None
    remedy = "use fewer layers, Tanh or ReLU for Sigmoid, the default init, or BatchNorm"
    return Problem("vanishing gradients", evidence, remedy)


def stale_statistics(run: Trace, model: Layer, loss: Loss, chance: float) -> Problem | None:
    if not any(isinstance(visit.layer, BatchNorm) for visit in run.layers):
        return None
    with suppress(ValueError):  # a container of the user's may be unable to predict
        if (predicted := loss(model.predict(run.x), run.target)) > 10 * max(run.loss, chance):
            return Problem(
                "stale running statistics",
                f"the loss through predict is {predicted:.4g}, far above that in training",
                "train for more steps, or put Standardize.from_data(x) first in the model",
            )
    return None


def far_above_chance(run: Trace, chance: float) -> Problem | None:
    if not run.loss > 10 * chance > 0:
        return None
    return Problem(
        "loss far above chance",
        f"the loss is {run.loss / chance:.3g} times that of a constant guess",
        "start again with a lower learning rate, and scale the targets to about 0 and 1",
    )


def flat_spot(run: Trace, model: Layer, loss: Loss, chance: float) -> Problem | None:
    """A small gradient also marks the best fit to noisy data, so show that better is possible."""
    if not model.parameters():
        return None
    gradient = math.hypot(*(visit.gradient_norm for visit in _learning(run)))
    size = math.hypot(1, *(np.linalg.norm(p.value) for p in model.parameters()))
    # Near chance, a fresh model's first gradient is often small too, and it still learns.
    if gradient * size > (0.002 if run.loss > 0.9 * chance else 0.2) * run.loss:
        return None
    rng = np.random.default_rng(0)
    for _ in range(12 if run.x.size < 1000 else 3):
        if (better := _restart(model, loss, run, rng)) < 0.25 * run.loss:
            return Problem(
                "flat spot or local minimum",
                f"the gradient's norm is only {gradient:.2g}, yet the same network started "
                f"afresh reaches a loss of {better:.2g}",
                "start again from other random weights, add hidden units, or use momentum or Adam",
            )
    return None


def _restart(model: Layer, loss: Loss, run: Trace, rng: "np.random.Generator") -> float:
    copy = deepcopy(model)
    for parameter in copy.parameters():
        shape = parameter.value.shape
        spread = shape[0] ** -0.5 if len(shape) > 1 else 0.5
        parameter.value = rng.normal(0, spread, shape)
    data = read_examples(copy, loss, run.x, run.target)
    return min(fit_quietly(copy, loss, Adam(copy.parameters(), 0.05), data, 400).loss)


def _learning(run: Trace) -> Iterator[LayerTrace]:
    return (visit for visit in run.layers if visit.grads)


def _growth(run: Trace) -> tuple[float, str]:
    """How much the gradient grows on its way back from the last weights to the first."""
    layers = list(_learning(run)) or run.layers
    first, last = (np.linalg.norm(visit.grad_y) for visit in (layers[0], layers[-1]))
    return float(first / last), (
        f"the gradient's norm is {last:.2g} on reaching {layers[-1].name} and {first:.2g} on "
        f"reaching {layers[0].name}"
    )


def _is_affine(visit: LayerTrace) -> bool:
    """An affine map takes the midpoint of two inputs to the midpoint of their outputs."""
    a, b = np.random.default_rng(0).normal(0, 3, (2, 8, *visit.x.shape[1:]))
    try:
        at_a, at_b, between = (visit.layer.predict(x) for x in (a, b, (a + b) / 2))
    except ValueError:
        return False
    return bool(np.abs(at_a + at_b - 2 * between).max() <= 1e-4 * np.abs(at_a).max())
