"""What may hold a model back. Each function yields the problems that its measurements show."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tinynet import BatchNorm, Dense, Dropout, ReLU, Sigmoid, Softmax, Standardize, Tanh
from tinynet.inputs.arrays import Array, Names
from tinynet.inputs.examples import Examples
from tinynet.inspection.diagnosis.baselines import ENOUGH, LITTLE, MARGIN, Baselines, lags
from tinynet.inspection.diagnosis.report import Problem
from tinynet.model.tracing import Trace

RANGES = {Sigmoid: (0, 1), Softmax: (0, 1), Tanh: (-1, 1), ReLU: (0, np.inf)}
RESTART = "start again from the default init, with a lower learning rate"


@dataclass
class Case:
    """The measurements of a model that did not pass as having learned."""

    data: Examples
    baselines: Baselines
    prediction: Array
    output: Array  # of one training pass
    layers: list[Trace]  # of that pass, without Sequential and Concat
    curve: Array  # the History's loss; empty if none was given

    def __post_init__(self) -> None:
        self.dense = [trace for trace in self.layers if isinstance(trace.layer, Dense)]
        self.scores, self.best = self.baselines.scores(self.prediction), self.baselines.best()
        self.worst = int(np.argmin(self.scores - ENOUGH * self.best))  # the output furthest behind
        name = _column(self.data.target_names, self.worst)
        self.target_name = f"target {name}" if len(self.scores) > 1 else "the target"
        tables = self.prediction, *self.baselines.predictions.values()
        own, *rivals = (self.baselines.by_output(table)[self.worst] for table in tables)
        self.figures = (
            f"the loss on {self.target_name} is {own:.3g}, against {rivals[0]:.3g} for a constant "
            f"and {min(rivals):.3g} for the best baseline"
        )


def symptoms(case: Case) -> Iterator[Problem]:
    """The problems found, with causes before their effects. There is always at least one."""
    for look in (
        predict_differs, unusable_targets, unscaled_inputs, unscaled_targets, bad_weights,
        no_non_linearity, unclear, learning_rate_too_high, blocked_gradients, slow_or_stuck,
    ):  # fmt: skip
        yield from look(case)


def predict_differs(case: Case) -> Iterator[Problem]:
    training = case.baselines.scores(case.output)
    if (lags(case.scores, training) & (training > MARGIN)).any():
        evidence = f"{case.figures}, but it is far lower through forward than through predict"
        if any(isinstance(trace.layer, BatchNorm) for trace in case.layers):
            remedy = "train for more steps, or put Standardize.from_data(x) first in the model"
            yield Problem("stale running statistics", evidence, remedy)
        else:
            remedy = "make each predict that you wrote give what its forward gives on average"
            yield Problem("predict differs from forward", evidence, remedy)


def unusable_targets(case: Case) -> Iterator[Problem]:
    last, target = case.layers[-1], case.data.target
    if not np.ptp(target, axis=0).any():
        yield Problem("constant target", "every row has the same target", "check how y was made")
    gives_output = np.array_equal(last.y, case.output) and target.shape == last.y.shape
    if gives_output and type(last.layer) in RANGES:
        low, high = RANGES[type(last.layer)]
        missed = ((target - target.clip(low, high)) ** 2).mean(axis=0)
        if (missed > MARGIN * target.var(axis=0)).any():
            yield Problem(
                "targets out of reach",
                f"{last.name} keeps the output from {low} to {high}, but the targets run from "
                f"{target.min():.3g} to {target.max():.3g}",
                "remove that layer, so that the model ends in Dense, and train again",
            )


def unscaled_inputs(case: Case) -> Iterator[Problem]:
    """Raw inputs do no harm if the weights suit them, so check the layer's outputs too."""
    for first in case.dense[:1]:
        sizes, deviations = np.abs(first.x).mean(axis=0), first.x.std(axis=0)
        too_large = sizes.max() > 10 and np.abs(first.y).mean() > 5
        too_small = 0 < deviations.max() < 0.02 and first.y.std(axis=0).max() < 0.2
        if too_large or too_small:
            k = int(sizes.argmax())
            yield Problem(
                "unscaled inputs",
                f"column {_column(case.data.names, k)} reaches {first.name} with "
                f"{_moments(first.x[:, k])}, but the starting weights suit about 0 and 1",
                "put Standardize.from_data(x) first in a fresh model",
            )


def unscaled_targets(case: Case) -> Iterator[Problem]:
    """Blame very large or small targets if the predictions are far off or units have saturated."""
    if case.baselines.unscale and not isinstance(case.layers[-1].layer, Standardize):
        target, prediction = case.data.target[:, case.worst], case.prediction[:, case.worst]
        is_unusual = np.abs(target).mean() > 10 or 0 < target.std() < 0.05
        if is_unusual and (case.scores[case.worst] < -3 or any(saturated_units(case))):
            yield Problem(
                "unscaled targets",
                f"{case.target_name} has {_moments(target)}, and the prediction has "
                f"{_moments(prediction)}",
                "with scale = Standardize.from_data(y), train a fresh network on scale(y), then "
                "predict with Sequential(network, scale.inverse())",
            )


def bad_weights(case: Case) -> Iterator[Problem]:
    weights = [trace.layer.weight.value for trace in case.dense]
    if len(weights) > 1 and (largest := max(np.abs(weight).max() for weight in weights)) < 1e-3:
        yield Problem(
            "weights near zero",
            f"the largest is {largest:.2g}, and each layer's gradient is scaled by the others'",
            "start again from the default init, with far less weight decay if you use any",
        )
    for trace, weight in zip(case.dense[:-1], weights):
        if weight.shape[1] > 1 and np.allclose(weight, weight[:, :1], rtol=1e-4, atol=0):
            yield Problem(
                "identical hidden units",
                f"all the units of {trace.name} have the same weights, so they act as one",
                "start from random weights, as the default init does",
            )


def no_non_linearity(case: Case) -> Iterator[Problem]:
    layers = case.layers if case.layers[-1].layer.parameters() else case.layers[:-1]
    is_linear = all(isinstance(t.layer, Dense | Standardize | BatchNorm | Dropout) for t in layers)
    linear_scores = case.baselines.scores(case.baselines.predictions["a linear model"])
    if is_linear and lags(linear_scores, case.best)[case.worst]:
        yield Problem(
            "no hidden non-linearity",
            "the layers add up to one linear map, and a small network beats a linear model",
            "put Tanh() or ReLU() between two Dense layers",
        )


def unclear(case: Case) -> Iterator[Problem]:
    if case.scores.max() > MARGIN and not lags(case.scores, case.best).any():
        yield Problem(
            "unclear",
            f"{case.figures}. These figures do not settle it: the targets may be mostly noise, or "
            "the task too hard for the baselines",
            "train for longer with validation=. If that loss gets no lower, the rest is noise",
        )


def learning_rate_too_high(case: Case) -> Iterator[Problem]:
    curve, name = case.curve, "learning rate too high"
    remedy = "start again from fresh weights, with a tenth of the learning rate"
    if len(curve) and curve.max() - curve[0] > abs(curve[0]):
        yield Problem(name, f"the loss rose from {curve[0]:.3g} to {curve.max():.3g}", remedy)
    jumps = np.sum(np.diff(curve) > 0.2 * np.abs(curve[:-1]))
    if jumps > 0.1 * len(curve):
        yield Problem(name, f"the loss rose by over 20% in {jumps} of {len(curve)} epochs", remedy)


def blocked_gradients(case: Case) -> Iterator[Problem]:
    for trace in case.layers:
        if isinstance(trace.layer, ReLU) and (dead := ~trace.y.any(axis=0)).mean() >= 0.75:
            evidence = f"{dead.sum()} of the {dead.size} units of {trace.name} give 0 for every row"
            yield Problem("dead ReLUs", evidence, f"{RESTART}, or use LeakyReLU")
    if len(case.dense) > 2:
        first, last = case.dense[0], case.dense[-1]
        start, end = np.linalg.norm(last.grad_y), np.linalg.norm(first.grad_y)
        evidence = f"their norm is {start:.2g} at {last.name}, but {end:.2g} at {first.name}"
        if end > 100 * start:
            yield Problem("exploding gradients", evidence, f"{RESTART}, or add BatchNorm")
        if end < start / 500:
            remedy = "use fewer layers, Tanh or ReLU for Sigmoid, the default init, or BatchNorm"
            yield Problem("vanishing gradients", evidence, remedy)
    if case.scores.max() < LITTLE:  # units also saturate as they learn a sharp boundary
        yield from saturated_units(case)


def saturated_units(case: Case) -> Iterator[Problem]:
    for trace in case.layers[:-1]:
        if isinstance(trace.layer, Sigmoid | Tanh):
            tanh = 2 * trace.y - 1 if isinstance(trace.layer, Sigmoid) else trace.y
            if (share := np.mean(1 - tanh**2 < 0.05)) > 0.5:
                evidence = f"{share:.0%} of the outputs of {trace.name} lie in its flat tails"
                yield Problem("saturated units", evidence, f"{RESTART}, or add BatchNorm")


def slow_or_stuck(case: Case) -> Iterator[Problem]:
    """The layers show no fault, so only the History can tell a slow run from a stuck one."""
    if case.best.max() < MARGIN:
        remedy = "no baseline learns either, so check that the rows of x and y belong together"
        yield Problem("has not learned", case.figures, remedy)
    elif not len(case.curve):
        remedy = "train for longer, or pass fit's History as history= to have the run judged"
        yield Problem("has not learned", f"{case.figures}. Nothing in the layers shows why", remedy)
    else:
        quarter = max(len(case.curve) // 4, 1)
        start, end = case.curve[0], case.curve[-quarter:].mean()
        is_falling = case.curve[-2 * quarter :].mean() - end > 0.01 * (start - end)
        if is_falling or abs(start - end) < 0.01 * abs(start):
            yield Problem(
                "learning rate too low or too few epochs",
                f"{case.figures}. The History only goes from {start:.3g} to {case.curve[-1]:.3g}",
                "train for more epochs, raise the learning rate tenfold, or use Adam",
            )
        else:
            yield Problem(
                "flat spot or local minimum",
                f"{case.figures}. The History levels off at {end:.3g}",
                "try other random weights, more units, Adam, or less weight decay or dropout",
            )


def _moments(column: Array) -> str:
    return f"mean {column.mean():.3g} and standard deviation {column.std():.3g}"


def _column(names: Names, index: int) -> str:
    return repr(names[index]) if names and index < len(names) else str(index)
