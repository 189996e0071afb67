"""What a check found, and how it is printed."""

import linecache
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType

from tinynet.text import escaped, table


@dataclass(frozen=True)
class Line:
    """A line of the code that was checked."""

    file: str
    number: int
    function: str  # such as "Dense.backward"
    text: str  # empty if Python does not have the source

    def __str__(self) -> str:
        return f"{Path(self.file).name}, line {self.number}, in {self.function}"


def line_of(code: CodeType, number: int) -> Line:
    """The line with this number, joined to the next ones if it leaves a bracket open."""
    text = ""
    for more in linecache.getlines(code.co_filename)[number - 1 : number + 4]:
        text = f"{text} {more.strip()}".strip()
        if sum(map(text.count, "([{")) <= sum(map(text.count, ")]}")):
            break
    return Line(code.co_filename, number, code.co_qualname.rpartition("<locals>.")[2], text)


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
    factor: float | None = None  # if the gradient is a constant multiple of the true one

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
        return "\n  ".join(lines + self.table.splitlines())


@dataclass
class Finding:
    """The result for one function, layer, container or loss."""

    layer: str
    gradients: str
    failures: list[Failure] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)  # arrays that were measured well and agreed
    sharp: bool = True  # and well enough to show an error of one part in a million
    skipped: int = 0  # entries at the given point that could not be measured
    error: float = 0.0  # the largest disagreement among verified entries, relative to the gradient
    obstacle: str = ""  # why it could not be verified
    notes: list[str] = field(default_factory=list)  # what is worth knowing, but is no failure
    lines: list[Line] = field(default_factory=list)  # where the fault may be, likeliest first
    last_right: str = ""  # the last value before those lines that was found to be right

    @property
    def ok(self) -> bool:
        return not self.failures and not self.obstacle

    def rows(self) -> list[tuple[str, str, str, str]]:
        rough = "" if self.sharp else ", as far as rounding allows"
        skipped = f", {self.skipped:,} skipped" if self.skipped else ""
        passed = f"{self.error:.0e}", "ok" + rough + skipped
        if not self.failures:
            return [(self.layer, self.gradients, *(passed if self.ok else ("", "not verified")))]
        rows = [(self.layer, ", ".join(self.passed), *passed)] if self.passed else []
        for cause in dict.fromkeys(failure.cause for failure in self.failures):
            arrays = ", ".join(f.wrt for f in self.failures if f.cause == cause)
            rows.append((self.layer, arrays, "", f"FAILED: {cause}"))
        return rows

    def paragraphs(self) -> list[str]:
        found = []
        if self.lines:
            order = "this line" if len(self.lines) == 1 else "these lines, likeliest first"
            quoted = (f"\n  {line}\n    {line.text}".rstrip() for line in self.lines)
            found.append(_filled(f"{self._what_is_right()}Look at {order}:") + "".join(quoted))
        # One mistake can spoil many gradients. Where no cause is known, one example is enough.
        unknown = [failure for failure in self.failures if failure.cause == "unknown"]
        found += [str(failure) for failure in self.failures if failure not in unknown[1:]]
        if self.obstacle:
            found.append(_filled(f"{self.layer}: not verified, as {self.obstacle}."))
        return found + [_filled(f"Note: {note}") for note in self.notes]

    def _what_is_right(self) -> str:
        if not self.passed:
            return self.last_right and f"{self.last_right} is right. "
        arrays = f"{', '.join(self.passed)} {'is' if len(self.passed) == 1 else 'are'} right"
        return f"{arrays}, and so is {self.last_right}. " if self.last_right else f"{arrays}. "


@dataclass(repr=False)
class Report:
    """It is truthy, and `.ok` is True, when every part was verified and none failed."""

    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return all(finding.ok for finding in self.findings)

    @property
    def failures(self) -> list[Failure]:
        return [failure for finding in self.findings for failure in finding.failures]

    @property
    def lines(self) -> list[Line]:
        return [line for finding in self.findings for line in finding.lines]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        rows = [row for finding in self.findings for row in finding.rows()]
        parts = [table([("layer", "gradients", "error", "result"), *rows])]
        parts += [paragraph for finding in self.findings for paragraph in finding.paragraphs()]
        if any(finding.ok and finding.skipped for finding in self.findings):
            parts.append(
                "Skipped entries have no slope that can be measured at the given point (a kink,\n"
                "the edge of a domain, or too much rounding). Points nearby were checked as well."
            )
        return escaped("\n\n".join(parts))


def _filled(text: str) -> str:
    return textwrap.fill(text, 88)
