"""What `diagnose` found, and how it is printed."""

import math
import textwrap
from dataclasses import dataclass

from tinynet.text import escaped


@dataclass
class Problem:
    name: str
    evidence: str
    remedy: str


@dataclass(repr=False)
class Diagnosis:
    """True, like `.ok`, when the model has learned and no problem was found."""

    loss: float  # of `predict`; NaN if that gives no numbers
    chance: float  # the loss of one constant prediction for every row
    problems: list[Problem]
    note: str = ""

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"The loss is {self.loss:.4g}; a constant guess scores {self.chance:.4g}."]
        if math.isnan(self.loss):
            lines = ["The loss cannot be measured."]
        lines += textwrap.wrap(self.note, 88)
        for problem in self.problems:
            lines.append(f"Problem: {problem.name}")
            for text in (f"Evidence: {problem.evidence}.", f"Remedy: {problem.remedy}."):
                lines += textwrap.wrap(text, 88, initial_indent="  ", subsequent_indent="    ")
        if self.ok:
            lines.append("Nothing is wrong.")
        return escaped("\n".join(lines))  # users' names too
