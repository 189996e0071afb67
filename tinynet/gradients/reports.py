"""What a check found, and how it is printed."""

import textwrap
from dataclasses import dataclass, field

from tinynet.text import escaped, table


@dataclass
class Failure:
    """One wrong gradient. `index`, `analytic` and `numeric` are of its worst entry, if any."""

    layer: str  # such as "Dense at position 2"
    wrt: str  # the name of an array; for a layer, "input" or a parameter's name
    cause: str
    advice: str
    index: tuple[int, ...] | None = None
    analytic: float | None = None
    numeric: float | None = None
    point: str = ""  # where it was seen
    table: str = ""  # of slopes, for an elementwise function

    def __str__(self) -> str:
        lines = [f"{self.layer}, gradient of {self.wrt}: {self.cause}"]
        lines += textwrap.wrap(self.advice, 86)
        if self.index is not None:
            entry = f"Worst entry {list(self.index)}" if self.index else "Its one entry"
            lines.append(
                f"{entry}: backward gave {self.analytic:.10g}, measured {self.numeric:.10g},"
            )
            lines += textwrap.wrap(f"{self.point}.", 86)
        elif self.point:
            lines += textwrap.wrap(f"This was {self.point}.", 86)
        lines += self.table.splitlines()
        return "\n  ".join(lines)


@dataclass
class Finding:
    """The result for one function, layer, container or loss."""

    layer: str
    gradients: str
    failures: list[Failure] = field(default_factory=list)
    verified: bool = False  # in every array, entries were measured well and agreed
    sharp: bool = True  # and well enough to show an error of one part in a million
    skipped: int = 0  # entries at the given point that could not be measured
    error: float = 0.0  # the largest disagreement among verified entries, relative to the gradient
    obstacle: str = ""  # why it could not be verified
    notes: list[str] = field(default_factory=list)  # what is worth knowing, but is no failure

    @property
    def ok(self) -> bool:
        return self.verified and not self.failures

    def row(self) -> tuple[str, str, str, str]:
        if self.failures:
            causes = dict.fromkeys(failure.cause for failure in self.failures)
            return self.layer, self.gradients, "", f"FAILED: {', '.join(causes)}"
        if not self.verified:
            return self.layer, self.gradients, "", "not verified"
        rough = "" if self.sharp else ", as far as rounding allows"
        skipped = f", {self.skipped:,} skipped" if self.skipped else ""
        return self.layer, self.gradients, f"{self.error:.0e}", "ok" + rough + skipped


@dataclass(repr=False)
class Report:
    """True, like `.ok`, when every part was verified and none failed."""

    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return all(finding.ok for finding in self.findings)

    @property
    def failures(self) -> list[Failure]:
        return [failure for finding in self.findings for failure in finding.failures]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        header = ("layer", "gradients", "error", "result")
        notes = [table([header, *(finding.row() for finding in self.findings)])]
        notes += map(str, self.failures)
        notes += [
            textwrap.fill(f"{finding.layer}: not verified, as {finding.obstacle}.", 88)
            for finding in self.findings
            if finding.obstacle
        ]
        notes += [textwrap.fill(f"Note: {note}", 88) for f in self.findings for note in f.notes]
        if any(finding.ok and finding.skipped for finding in self.findings):
            notes.append(
                "Skipped entries have no slope that can be measured at the given point (a kink,\n"
                "the edge of a domain, or too much rounding). Points nearby were checked as well."
            )
        return escaped("\n\n".join(notes))
