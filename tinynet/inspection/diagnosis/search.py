"""Decide whether the model has learned and, if not, look for causes before their effects."""

import math
import random
from dataclasses import replace

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.gradients.snapshots import Snapshot, stand_in
from tinynet.inputs.arrays import Array, Data, NotFiniteError
from tinynet.inputs.examples import Examples
from tinynet.inspection.diagnosis import faults, symptoms, targets
from tinynet.inspection.diagnosis.case import Case
from tinynet.inspection.diagnosis.progress import Progress
from tinynet.inspection.diagnosis.report import Diagnosis, Problem
from tinynet.inspection.diagnosis.trials import Trials
from tinynet.inspection.diagnosis.verdict import MARGIN, PLAINLY_LEARNED, unlearned
from tinynet.model.built_ins import built_in
from tinynet.model.tree import LayerError, layers_in
from tinynet.training.pairing import check_model_and_loss
from tinynet.training.reading import read_examples

MOST_ROWS = 2048


def diagnose(
    model: Layer, x: Data, y: Data, *, loss: Loss, sample_weight: Data = None
) -> Diagnosis:
    """Say whether `predict` has learned its training data and, if not, what holds it back.

    Give it what you gave `fit`. The model is left unchanged.
    """
    check_model_and_loss(model, loss)
    if problem := faults.not_finite_weights(model):
        return Diagnosis(math.nan, math.nan, [problem])
    global_generators = [np.random.random, random.random]  # a user's layer may draw from them
    with stand_in(model) as model, Snapshot(loss, [global_generators]), np.errstate(all="ignore"):
        data = None
        try:
            data = _sample(read_examples(model, loss, x, y, sample_weight), model)
            return _examine(model, loss, data)
        except NotFiniteError as error:
            if data is None and error.layer is None:  # it is in the data, not from a layer
                raise
            problem = faults.not_finite_output(model, x if data is None else data.x)
            return Diagnosis(math.nan, math.nan, [problem])


def _sample(data: Examples, model: Layer) -> Examples:
    """A fixed random choice of the rows that count: fewer, the larger the model."""
    values = [parameter.value for parameter in model.parameters()]
    entries, units = sum(v.size for v in values), sum(max(v.shape[1:], default=1) for v in values)
    affordable = min(2e9 / (entries + 1), 2e6 / (units + 1))  # time, memory
    most = int(np.clip(affordable, 256, MOST_ROWS))
    rows = np.arange(data.rows) if data.weights is None else np.flatnonzero(data.weights)
    if len(rows) > most:
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    x, target, weights = data.take(rows)
    weights = None if weights is None else weights / weights.mean()
    return replace(data, x=x, target=target, weights=weights)


def _examine(model: Layer, loss: Loss, data: Examples) -> Diagnosis:
    try:
        case = Case(model, loss, data)
    except LayerError as error:
        evidence, _, remedy = str(error).rpartition(": ")
        return Diagnosis(math.nan, math.nan, [Problem("cannot predict", evidence, remedy)])
    if not math.isfinite(case.total):
        raise NotFiniteError
    is_ours = built_in(loss) and all(built_in(layer) for _, layer in layers_in(model))
    fault = None if is_ours else faults.wrong_backward(case)
    fault = fault or faults.predict_differs(case)
    problems = [fault] if fault else _problems(case)
    if problems and not fault:
        if _has_learned_balanced(case):
            note = "It has learned with the classes weighted equally, which raises that loss."
            return Diagnosis(case.total, case.scorer.chance, [], note)
        if is_ours and (fault := faults.wrong_backward(case)):  # a reader may have edited ours
            problems = [fault]
    return Diagnosis(case.total, case.scorer.chance, problems)


def _problems(case: Case) -> list[Problem]:
    trials = Trials(case)
    weak = case.shares < PLAINLY_LEARNED
    badly_scaled = weak.any() and (
        symptoms.unscaled_inputs(case) or targets.unscaled_targets(case, weak)
    )
    outputs = unlearned(case, trials, bool(badly_scaled))
    if problem := targets.unreachable_targets(case, outputs):
        return [problem]
    causes = _causes(case, trials, outputs) if outputs.any() else []
    return [*causes, *filter(None, [targets.one_class(case, trials, outputs)])]


def _causes(case: Case, trials: Trials, outputs: Array) -> list[Problem]:
    """The first kind that shows ends the search."""
    best = case.shares.max()  # a model that has learned anything may have saturated or idle units
    kinds = [
        [
            symptoms.unscaled_inputs(case),
            targets.unscaled_targets(case, outputs),
            symptoms.identical_units(case),
            symptoms.linear_model(case, trials, outputs),
        ],
        [symptoms.weights_near_zero(case)],
        [symptoms.dead_relus(case, hidden=best < PLAINLY_LEARNED)],
    ]
    if best < 0.25:
        kinds.append([symptoms.saturated_units(case), symptoms.exploding_gradients(case)])
        kinds.append([symptoms.vanishing_gradients(case)])
    for kind in kinds:
        if found := [problem for problem in kind if problem]:
            return found
    return [Progress(case, trials, outputs).cause()]


def _has_learned_balanced(case: Case) -> bool:
    """Was it trained with the classes weighted equally, though we were not given the weights?"""
    if case.classes is None or case.weights is not None:
        return False
    weights = 1 / np.bincount(case.classes)[case.classes, None]
    if weights.max() < 2 * weights.min():
        return False
    weights = (weights / weights.mean()).astype(case.prediction.dtype)
    balanced = Case(case.model, case.loss, replace(case.data, weights=weights))
    return bool(balanced.shares.min() > MARGIN) and not _problems(balanced)
