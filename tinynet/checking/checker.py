"""`gradcheck`: check each part of a model alone, then the wiring that joins them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.checking.borrowing import store
from tinynet.checking.causes import Detective
from tinynet.checking.parts import LossLayer, Part, trace
from tinynet.checking.points import GIVEN, TYPICAL, choose_sites
from tinynet.checking.reports import Failure, Finding, Report
from tinynet.checking.sites import Breach, Site, largest, same
from tinynet.checking.verdicts import Judge
from tinynet.checks.losses import as_tables
from tinynet.data import FLOAT64, Array, Data, Seed, as_floats
from tinynet.structure import InputSpec, Snapshot, check_dtypes, check_instance
from tinynet.training.pairing import check_model_and_loss

_WIRING_ADVICE = {
    False: "Its layers are right alone, so look at how they are joined: the order, which cache "
    "goes to which layer, and that a value used twice gets the sum of both gradients.",
    True: "Its layers are right alone, but one is listed twice. If that one keeps anything on "
    "self for backward, the second forward overwrites it: return it as the cache.",
}


@np.errstate(all="ignore")
def gradcheck(
    subject: Layer | Loss, x: Data, y: Data = None, *, loss: Loss | None = None, rng: Seed = 0
) -> Report:
    """Compare every `backward` in a layer, model or loss with slopes measured from `forward`.

    Call it as gradcheck(layer, x), gradcheck(model, x, y, loss=loss) or
    gradcheck(loss, prediction, target). It works in float64 and leaves everything as it was.
    """
    generator = np.random.default_rng(rng)
    if isinstance(subject, Loss):
        if y is None or loss is not None:
            raise TypeError("to check a loss, call gradcheck(loss, prediction, target)")
        return Report([_check_loss(subject, x, y, generator)])
    check_instance(subject, Layer, "the thing to check")
    check_dtypes(subject)
    if (y is None) != (loss is None):
        raise TypeError("give both y and loss=, or neither")
    if loss is not None:
        check_model_and_loss(subject, loss)
    spec = InputSpec(subject)
    table, names = spec.table(x)
    if not table.size:
        raise ValueError(f"x has shape {table.shape}, but at least one row is expected")
    as_floats(table, spec.input_dtype(table), "x", names)
    findings: list[Finding] = []
    with _borrowed(subject):
        parts, output = trace(subject, table.astype(FLOAT64), generator)
        for part in parts:
            if any(finding.layer in part.inner and not finding.ok for finding in findings):
                continue  # the blame is already placed
            findings.append(_check(part, generator))
    if loss is not None and np.isfinite(output).all():
        findings.append(_check_loss(loss, output, y, generator))
    return Report(findings)


def _check_loss(loss: Loss, prediction: Data, y: Data, rng: "np.random.Generator") -> Finding:
    prediction, target = as_tables(prediction, y, loss)
    layer = LossLayer(loss, target.astype(FLOAT64) if target.dtype.kind == "f" else target)
    return _check(Part(repr(loss).removesuffix("()"), layer, prediction.astype(FLOAT64)), rng)


@contextmanager
def _borrowed(layer: Layer) -> Iterator[None]:
    """Give a layer float64 copies of its parameters, then put everything back."""
    originals = [(p, p.value, p.grad) for p in layer.parameters()]
    with Snapshot(layer, values=False, gradients=False):
        try:
            for parameter, value, _ in originals:
                store(parameter, value.astype(FLOAT64), np.zeros(value.shape))
            yield
        finally:
            for original in originals:
                store(*original)


def _check(part: Part, rng: "np.random.Generator") -> Finding:
    names = ["input", *part.layer.named_parameters()]
    own = [name for name in names[1:] if "." not in name]
    finding = Finding(part.name, ", ".join(["wiring", *own] if part.inner else names))
    with _borrowed(part.layer):
        try:
            _examine(part, finding, rng)
        except Breach as breach:
            finding.failures.append(Failure(part.name, *breach.args))
    return finding


def _examine(part: Part, finding: Finding, rng: "np.random.Generator") -> None:
    if not part.x.size:
        finding.obstacle = "it never ran on this input; check it alone"
        return
    sites = choose_sites(part, rng)
    if not np.isfinite(sites[0].output).all():
        finding.obstacle = "forward gives NaN or inf at the given point"
        return
    for site in sites:
        site.refuse_changes_by_forward()
    if not all(same(site.forward(), site.output) for site in 2 * sites):
        finding.obstacle = (
            "forward gives a different output each time; draw random numbers straight from a "
            "np.random.Generator kept in an attribute, where the check can rewind it"
        )
        return
    for site in sites:
        site.take_gradients()
    for wrt in sites[0].values:
        _examine_gradient(part, wrt, sites, finding, rng)
    if not finding.verified and not finding.failures:
        finding.obstacle = (
            "no slope could be measured: forward is too rough or too coarsely rounded"
        )


def _examine_gradient(
    part: Part, wrt: str, sites: list[Site], finding: Finding, rng: "np.random.Generator"
) -> None:
    typical: Array = next((s for s in sites if s.name == TYPICAL), sites[-1]).gradients[wrt]
    for site in sites:
        judge = Judge(site, wrt, largest(typical), rng)
        # A container's parts were checked entry by entry, and may rightly pass it NaN at a kink.
        alone = not part.inner
        if alone or site.name != GIVEN:
            judge.judge_non_finite()
        judge.judge_finite(thorough=alone and (site.name == GIVEN or not finding.verified))
        finding.verified |= judge.verified > 0
        finding.sharp |= judge.sharp
        finding.error = max(finding.error, judge.error)
        if alone and site.name == GIVEN:
            finding.skipped += judge.skipped
        if judge.mismatches:
            worst = max(judge.mismatches, key=lambda mismatch: mismatch.size)
            cause, advice = Detective(sites, wrt, site, worst, rng).cause()
            index = tuple(map(int, np.unravel_index(worst.entry, site.values[wrt].shape)))
            if cause == "unknown" and part.inner:
                advice = _WIRING_ADVICE[len(set(part.inner)) < len(part.inner)]
            entry = index, worst.analytic, worst.slope.value, _describe(site, wrt, worst.entry)
            finding.failures.append(Failure(part.name, wrt, cause, advice, *entry))
            return


def _describe(site: Site, wrt: str, entry: int) -> str:
    where = f"where {wrt} is {site.values[wrt].item(entry):.6g}, at {site.name}"
    if site.name != GIVEN:
        where += f" of input shape {site.values['input'].shape} (the given point hides this)"
    if isinstance(site.layer, LossLayer):
        return where
    if wrt == "input" and site.upstream.shape == site.values[wrt].shape:
        return f"{where}, and the random grad is {site.upstream.item(entry):.6g}"
    return f"{where}, for a random grad"
