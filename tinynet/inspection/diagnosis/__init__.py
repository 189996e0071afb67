"""`diagnose`: has this model learned, and if not, what holds it back?"""

import copy
import math
from dataclasses import replace

import numpy as np

from tinynet import BCE, Concat, History, Layer, Loss, Sequential
from tinynet.inputs.arrays import Array, Data, NotFiniteError
from tinynet.inputs.examples import Examples
from tinynet.inputs.settings import check_instance
from tinynet.inspection.diagnosis import faults
from tinynet.inspection.diagnosis.baselines import ENOUGH, LITTLE, Baselines, lags
from tinynet.inspection.diagnosis.report import Diagnosis, Problem
from tinynet.inspection.diagnosis.symptoms import Case, symptoms
from tinynet.model.built_ins import built_in
from tinynet.model.state import Snapshot
from tinynet.model.tracing import trace
from tinynet.model.tree import LayerError, layers_in
from tinynet.training.pairing import check_model_and_loss
from tinynet.training.reading import read_examples
from tinynet.training.weighting import WeightedLoss


def diagnose(
    model: Layer,
    x: Data,
    y: Data,
    *,
    loss: Loss,
    sample_weight: Data = None,
    history: History | None = None,
) -> Diagnosis:
    """Say whether `predict` has learned its training data and, if not, what holds it back.

    Give it what you gave `fit` and, to have the learning rate judged, the History that `fit`
    returned. The model is left unchanged.
    """
    check_model_and_loss(model, loss)
    check_instance(history := history or History(), History, "history")
    if problem := faults.not_finite_weights(model):
        return Diagnosis([problem])
    with Snapshot(model, loss), np.errstate(all="ignore"):
        try:
            data = _sample(read_examples(model, loss, x, y, sample_weight))
        except NotFiniteError as error:
            if error.layer is None:  # it is in the data, and did not come from a layer
                raise
            return Diagnosis([faults.not_finite_output(model, x)])
        try:
            return _examine(model, loss, data, history)
        except NotFiniteError:
            return Diagnosis([faults.not_finite_output(model, data.x)])
        except LayerError as error:
            evidence, _, remedy = str(error).rpartition(": ")
            return Diagnosis([Problem("cannot predict", evidence, remedy)])


def _sample(data: Examples) -> Examples:
    """A repeatable sample of the rows whose weight is above 0. With many columns it is smaller."""
    most = int(np.clip(500_000 / data.x.shape[1], 500, 2000))
    rows = np.arange(data.rows) if data.weights is None else np.flatnonzero(data.weights)
    if len(rows) > most:
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    x, target, weights = data.take(rows)
    weights = None if weights is None else weights / weights.mean()
    return replace(data, x=x, target=target, weights=weights)


def _examine(model: Layer, loss: Loss, data: Examples, history: History) -> Diagnosis:
    if not built_in(loss):  # the targets are prepared, and fit and gradcheck must not do it again
        loss = copy.copy(loss)
        vars(loss)["prepare_target"] = lambda target, *_: target
    prediction, weighted = model.predict(data.x), WeightedLoss(loss, data.weights)
    if not math.isfinite(total := weighted.forward(prediction, data.target)):
        raise NotFiniteError
    baselines = Baselines(model, loss, data, prediction)
    scores = baselines.scores(prediction)
    # A score of ENOUGH passes against any baseline, unless a user's loss allows scores above 1.
    if scores.min() < ENOUGH or not built_in(loss):
        baselines.add_small_network()
    best = baselines.best()
    is_clear = (scores >= ENOUGH) | (best > LITTLE)
    has_learned = is_clear.any() and not lags(scores, best).any()

    problem = None
    has_users_code = not all(built_in(part) for _, part in [*layers_in(model), ("", loss)])
    if has_users_code or not has_learned:  # a reader may have edited a built-in backward
        problem = faults.wrong_backward(model, loss, data)
    if not has_learned and not problem:
        traces = trace(model)
        output, cache = traces[0].twin.forward(data.x.copy())
        traces[0].twin.backward(weighted.backward(output, data.target), cache)
        layers = [t for t in traces if t.ran and built_in(t.layer) not in (Sequential, Concat)]
        case = Case(data, baselines, prediction, output, layers, np.array(history.loss))
        problem = next(symptoms(case))
    problems = [found for found in (problem, _one_class(loss, prediction, data.target)) if found]
    losses = {name: baselines.total(rival) for name, rival in baselines.predictions.items()}
    return Diagnosis(problems, total, losses)


def _one_class(loss: Loss, prediction: Array, target: Array) -> Problem | None:
    if loss.takes_classes and target.shape == prediction.shape:
        chosen, classes = prediction.argmax(axis=1), target.argmax(axis=1)
    elif isinstance(loss, BCE) and target.shape[1] == 1:
        chosen, classes = prediction[:, 0] > (0 if loss.from_logits else 0.5), target[:, 0] > 0.5
    else:
        return None
    share = np.mean(classes == chosen[0])
    if share == 1 or (chosen != chosen[0]).any():
        return None
    return Problem(
        "one class always predicted",
        f"every row is given class {int(chosen[0])}, which {share:.1%} of them have",
        "if the other classes are rare, give fit and diagnose sample_weight=1 / np.bincount(y)[y], "
        "for integer labels y",
    )
