"""Our checker and torch's, on the planted bugs and awkward correct layers of the test suite."""

import copy
import warnings

import numpy as np

import tinynet as tn
from benchmarks.timing import markdown
from tests.specimens import BUGS, CORRECT


def run(bench):
    reports = [(cause, tn.gradcheck(make(), x)) for cause, make, x in BUGS.values()]
    caught = sum(bool(report.failures) for _, report in reports)
    named = [{f.cause for f in r.failures} == {cause} for cause, r in reports if cause != "unknown"]
    alarms = sum(not tn.gradcheck(make(), x) for make, x in CORRECT.values())
    if caught < len(BUGS) or alarms:
        raise AssertionError(f"gradcheck caught {caught} bugs and raised {alarms} false alarms")
    rows = [["tinynet", caught, alarms, f"{sum(named)} of the {len(named)} that have a name"]]
    if bench.has("torch"):
        caught = sum(not torch_passes(make(), x) for _, make, x in BUGS.values())
        alarms = sum(not torch_passes(make(), x) for make, x in CORRECT.values())
        rows.append(["`torch.autograd.gradcheck`", caught, alarms, ""])
    header = [
        "Checker",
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
