"""`diagnose`: why is this model not learning?"""

import textwrap
from dataclasses import dataclass

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.data import Data
from tinynet.inspection import symptoms
from tinynet.inspection.symptoms import Problem
from tinynet.inspection.tracing import Trace
from tinynet.structure import BUILT_INS, Snapshot


@dataclass(repr=False)
class Diagnosis:
    """True, like `.ok`, when no problem was found."""

    loss: float
    chance: float  # the loss of one constant prediction for every row
    problems: list[Problem]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"The loss is {self.loss:.4g}; a constant guess scores {self.chance:.4g}."]
        for problem in self.problems:
            lines.append(f"Problem: {problem.name}")
            for text in (f"Evidence: {problem.evidence}.", f"Remedy: {problem.remedy}."):
                lines += textwrap.wrap(text, 88, initial_indent="  ", subsequent_indent="    ")
        return "\n".join(lines if self.problems else [*lines, "Nothing is wrong."])


def diagnose(model: Layer, x: Data, y: Data, *, loss: Loss) -> Diagnosis:
    """Measure the model on up to 2,048 rows, and name what holds it back. It is left unchanged."""
    run = Trace(model, x, y, loss, most_rows=2048)
    with np.errstate(all="ignore"), Snapshot(model, loss):
        chance = _chance(run, loss)
        return Diagnosis(run.loss, chance, _problems(model, loss, run, chance))


def _problems(model: Layer, loss: Loss, run: Trace, chance: float) -> list[Problem]:
    """Causes come before their effects, and the first kind that shows ends the search."""
    if stale := symptoms.stale_statistics(run, model, loss, chance):
        return [stale]
    if run.loss <= 0.25 * chance:  # a model that has learned may well have saturated or idle units
        return []
    at_chance = not run.loss < 0.75 * chance
    kinds = [
        [symptoms.unscaled_inputs, symptoms.identical_units, *[symptoms.linear_model] * at_chance],
        [symptoms.dead_relus],
        [symptoms.saturated_units, symptoms.exploding_gradients] * at_chance,
        [symptoms.vanishing_gradients] * at_chance,
    ]
    for tests in kinds:
        if found := [problem for test in tests if (problem := test(run))]:
            return found
    last = symptoms.far_above_chance(run, chance) or symptoms.flat_spot(run, model, loss, chance)
    return [last] if last else []


def _chance(run: Trace, loss: Loss) -> float:
    output = run.layers[-1].y
    if loss.from_logits and type(loss) in BUILT_INS:
        loss = type(loss)()
    like = run.target if run.target.shape == output.shape else output
    return float(loss.forward(np.broadcast_to(like.mean(axis=0), output.shape).copy(), run.target))
