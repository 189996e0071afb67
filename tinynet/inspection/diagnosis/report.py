"""What `diagnose` found, and how it is printed."""

import math
import textwrap
from dataclasses import dataclass, field

from tinynet.text import escaped, table


@dataclass
class Problem:
    name: str
    evidence: str
    remedy: str


@dataclass(repr=False)
class Diagnosis:
    """It is truthy, and `.ok` is True, when the model has learned and no problem was found."""

    problems: list[Problem]
    loss: float = math.nan  # of `predict`
    baselines: dict[str, float] = field(default_factory=dict)  # the loss of each, by name

    @property
    def chance(self) -> float:
        """The loss of one constant prediction for every row."""
        return self.baselines.get("a constant", math.nan)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        losses = {"this model": self.loss, **self.baselines}
        rows = [(f"Loss of {name}", f"{loss:.4g}") for name, loss in losses.items()]
        lines = [table(rows) if self.baselines else "The loss cannot be measured."]
        for problem in self.problems:
            lines.append(f"Problem: {problem.name}")
            for text in (f"Evidence: {problem.evidence}.", f"Remedy: {problem.remedy}."):
                lines += textwrap.wrap(text, 88, initial_indent="  ", subsequent_indent="    ")
        if self.ok:
            lines.append("The model has learned these rows.")
        return escaped("\n".join(lines))  # users' names too
