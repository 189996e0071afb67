"""Score the checker beside its peers: on held-out cases, and on the test suite's own layers."""

import copy
import warnings

import numpy as np

import tinynet as tn
from benchmarks.blind_cases import CASES
from benchmarks.blind_lines import first, reserve
from benchmarks.timing import markdown
from tests.specimens import BUGS, CORRECT
from tinynet.gradients.functions import GIVEN, Point
from tinynet.gradients.pairs import Pair


def run(bench):
    return "\n\n".join([faulty_lines(), held_out(bench), own_layers(bench)])


def faulty_lines():
    rows = []
    for name, cases in (("First set", first.CASES), ("Reserve set", reserve.CASES)):
        scores = [score_lines(check(), file, number) for _, check, file, number in cases]
        rows.append([name, len(cases), *map(int, np.sum(scores, axis=0))])
    header = ["Caught", "Line quoted", "Quoted first", "Only other lines quoted"]
    return markdown(["Networks with one slip", "Cases", *header], rows)


def score_lines(report, file, number):
    hits = [(line.file, line.number) == (file, number) for line in report.lines]
    return bool(report.failures), any(hits), any(hits[:1]), bool(hits) and not any(hits)


def held_out(bench):
    bugs, right = [c for c in CASES if c.causes], [c for c in CASES if not c.causes]
    reports = [report_on(case) for case in bugs]
    causes = [(r.failures[0].cause, case) for r, case in zip(reports, bugs) if r.failures]
    names = [cause in case.causes for cause, case in causes if cause != "unknown"]
    alarms = sum(not report_on(case) for case in right)
    nameable = sum(case.causes != ("unknown",) for case in bugs)
    rows = [["`check_backward`", len(causes), alarms, sum(names), len(names) - sum(names)]]
    peers = {"A fixed step": fixed_step}
    if bench.has("sklearn"):  # which brings SciPy
        peers["`scipy.optimize.check_grad`"] = scipys_check
    if bench.has("torch"):
        peers["`torch.autograd.gradcheck`"] = torchs_check
    for name, agrees in peers.items():
        caught, alarms = (sum(not passes(agrees, c) for c in cases) for cases in (bugs, right))
        rows.append([name, caught, alarms, "", ""])
    counts = f"Bugs caught, of {len(bugs)}", f"False alarms, of {len(right)}"
    naming = f"Named, of the {nameable} that have a name", "Named wrongly"
    return markdown(["Held-out cases", *counts, *naming], rows)


def report_on(case):
    forward, backward, arrays = case.make()
    return tn.check_backward(forward, backward, **arrays)


def passes(agrees, case):
    """A peer's verdict. It borrows our calling and rewinding, in place of an adapter per case."""
    pair = Pair(*case.make())
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        point = Point(pair, pair.given, GIVEN, np.random.default_rng(0))
        try:
            point.gradients = point.backward(point.upstream)
        except ValueError:  # a backward that raises has been caught
            return False
        return not pair.faults and all(agrees(point, name) for name in pair.given)


def flattened(point, name):
    """The weighted sum of the outputs as a function of one flat array; its gradient; the array."""
    x = point.values[name]

    def cost(flat):
        return point.upstream @ point.forward({name: flat.reshape(x.shape)})

    return cost, point.gradients[name].ravel(), x.ravel()


def fixed_step(point, name, step=1e-5):
    cost, gradient, x = flattened(point, name)
    slopes = [(cost(x + nudge) - cost(x - nudge)) / (2 * step) for nudge in step * np.eye(len(x))]
    return np.allclose(gradient, slopes, rtol=1e-5, atol=1e-8)


def scipys_check(point, name):
    from scipy.optimize import check_grad

    cost, gradient, x = flattened(point, name)
    return check_grad(cost, lambda _: gradient, x) <= 1e-5 * max(np.linalg.norm(gradient), 1)


def torchs_check(point, name):
    """At its defaults, which compare the whole Jacobians."""
    import torch

    class Wrapped(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return torch.tensor(point.forward({name: x.detach().numpy().copy()}))

        @staticmethod
        def backward(context, grad):
            gradient = torch.tensor(point.backward(grad.numpy())[name])
            return gradient if point.function.takes_upstream else grad[0] * gradient

    x = torch.tensor(point.values[name], requires_grad=True)
    return torch.autograd.gradcheck(Wrapped.apply, [x], raise_exception=False)


def own_layers(bench):
    reports = [(cause, tn.gradcheck(make(), x)) for cause, make, x in BUGS.values()]
    caught = sum(bool(report.failures) for _, report in reports)
    named = [{f.cause for f in r.failures} == {cause} for cause, r in reports if cause != "unknown"]
    alarms = sum(not tn.gradcheck(make(), x) for make, x in CORRECT.values())
    if caught < len(BUGS) or alarms:
        raise AssertionError(f"gradcheck caught {caught} bugs and raised {alarms} false alarms")
    rows = [["`gradcheck`", caught, alarms, f"{sum(named)} of the {len(named)} that have a name"]]
    if bench.has("torch"):
        caught = sum(not torch_passes(make(), x) for _, make, x in BUGS.values())
        alarms = sum(not torch_passes(make(), x) for make, x in CORRECT.values())
        rows.append(["`torch.autograd.gradcheck`", caught, alarms, ""])
    header = [
        "Our own test layers",
        f"Bugs caught, of {len(BUGS)}",
        f"False alarms, of {len(CORRECT)}",
        "Causes named",
    ]
    return markdown(header, rows)


def torch_passes(layer, x):
    """torch's check at its defaults, in float64, with the same random masks on every pass."""
    import torch

    layer.astype(np.float64)

    class Wrapped(torch.autograd.Function):
        @staticmethod
        def forward(context, x, *values):
            context.layer = fresh = copy.deepcopy(layer)
            for parameter, value in zip(fresh.parameters(), values):
                parameter.value = value.detach().numpy()
            y, context.cache = fresh.forward(x.detach().numpy())
            return torch.tensor(y)

        @staticmethod
        def backward(context, grad):
            grad_x = context.layer.backward(grad.numpy(), context.cache)
            grads = [grad_x, *(parameter.grad for parameter in context.layer.parameters())]
            return tuple(None if g is None else torch.tensor(g) for g in grads)

    arrays = [np.array(x, float), *(parameter.value for parameter in layer.parameters())]
    inputs = [torch.tensor(array, requires_grad=True) for array in arrays]
    with warnings.catch_warnings(action="ignore"):
        try:
            return torch.autograd.gradcheck(Wrapped.apply, inputs, raise_exception=False)
        except Exception:  # a backward that raises has been caught too
            return False
