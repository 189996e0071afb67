"""`gradcheck`: each layer of a model is a function of its input and parameters, with more rules."""

from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.gradients.arrays import Arrays, same
from tinynet.gradients.checking import check
from tinynet.gradients.functions import GIVEN, ContractError, Function, Point
from tinynet.gradients.parts import Part, trace
from tinynet.gradients.reports import Finding, Report
from tinynet.gradients.snapshots import stand_in
from tinynet.gradients.state import leaving_unchanged, reachable
from tinynet.inputs.arrays import FLOAT64, Array, Data, Seed, as_floats
from tinynet.inputs.settings import check_instance
from tinynet.model.checks import check_result
from tinynet.model.columns import input_dtype, read_table
from tinynet.model.container import check_dtypes
from tinynet.model.loss import as_tables
from tinynet.model.parameter import AssignmentError
from tinynet.training.pairing import check_model_and_loss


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
        return Report([_check(LossFunction(subject, x, y), generator)])
    check_instance(subject, Layer, "the thing to check")
    check_dtypes(subject)
    if (y is None) != (loss is None):
        raise TypeError("give both y and loss=, or neither")
    if loss is not None:
        check_model_and_loss(subject, loss)
    table, names = read_table(subject, x)
    if not table.size:
        raise ValueError(f"x has shape {table.shape}, but at least one row is expected")
    as_floats(table, input_dtype(subject, table), "x", names)
    table = np.array(table, FLOAT64, order="C")
    with stand_in(subject) as model:
        findings, output = leaving_unchanged(
            reachable(model), lambda: _check_parts(model, table, generator)
        )
    if loss is not None and np.isfinite(output).all():
        findings.append(_check(LossFunction(loss, output, y), generator))
    return Report(findings)


def _check_parts(model: Layer, x: Array, rng: "np.random.Generator") -> tuple[list[Finding], Array]:
    """Check each layer alone, then the containers whose layers all passed."""
    _widen(model)
    with np.errstate(all="ignore"):
        parts, output = trace(model, x, rng)
    findings: list[Finding] = []
    for part in parts:
        if any(finding.layer in part.inner and not finding.ok for finding in findings):
            continue  # the blame is already placed
        if not part.x.size:
            obstacle = "it never ran on this input; check it alone"
            findings.append(Finding(part.name, "", obstacle=obstacle))
            continue
        findings.append(_check(LayerFunction(part), rng))
        if part.inner:
            _blame_wiring(part, findings[-1])
    return findings, output


def _check(function: Function, rng: "np.random.Generator") -> Finding:
    with np.errstate(all="ignore"):
        return leaving_unchanged(
            function.things, lambda: check(Point(function, function.given, GIVEN, rng), rng)
        )


def _widen(model: Layer) -> None:
    """Lend float32 parameters float64 arrays, unless a layer holds a view of their own."""
    narrow = [parameter for parameter in model.parameters() if parameter.value.dtype != FLOAT64]
    held = [thing for thing in reachable(model) if isinstance(thing, np.ndarray)]
    own = [array for parameter in narrow for array in (parameter.value, parameter.grad)]
    if not any(np.may_share_memory(a, b) for a in own for b in held):
        for parameter in narrow:
            vars(parameter)["value"] = parameter.value.astype(FLOAT64)
            vars(parameter)["grad"] = parameter.grad.astype(FLOAT64)


def _blame_wiring(part: Part, finding: Finding) -> None:
    own = [name for name in part.layer.named_parameters() if "." not in name]
    finding.gradients = ", ".join(["wiring", *own])
    advice = (
        "Its layers are right alone, so look at how they are joined: the order, which cache goes "
        "to which layer, and that a value used twice gets the sum of both gradients."
    )
    if len(set(part.inner)) < len(part.inner):
        advice = (
            "Its layers are right alone, but one is listed twice. If that one keeps anything on "
            "self for backward, the second forward overwrites it: return it as the cache."
        )
    for failure in finding.failures:
        if failure.cause == "unknown":
            failure.advice = advice


class StrictFunction(Function):
    """Inside a model, any number of rows may come, and others still need what a pass is given."""

    any_rows = True
    leeway = 1e-8

    def on_write(self, wrt: str, what: str) -> None:
        advice = (
            f"{what}. Others still need it as it was, and updates are the optimizer's job. Make a "
            "new array: a *= b and a[mask] = 0 do not."
        )
        raise ContractError(wrt, "mutates", advice)


class LayerFunction(StrictFunction):
    def __init__(self, part: Part) -> None:
        self._layer, self._parameters = part.layer, part.layer.named_parameters()
        # Values are written into the parameters' own arrays, of which a layer may keep views.
        self._values = {name: p.value for name, p in self._parameters.items()}
        self._grads = {name: p.grad for name, p in self._parameters.items()}
        self._old_grad = 0.0  # what each .grad holds when backward starts
        values = {name: value.astype(FLOAT64) for name, value in self._values.items()}
        self._input = "input" if "input" not in values else "the input"
        super().__init__(
            part.name, {self._input: part.x, **values}, [self._input], reachable(part.layer)
        )
        self.thorough = not part.inner  # a container's layers were checked entry by entry

    def load(self, values: Arrays) -> Arrays:
        for name, parameter in self._parameters.items():
            vars(parameter).update(value=self._values[name], grad=self._grads[name])
            parameter.value[...] = values[name]
        return {self._input: values[self._input].copy(), **self._values}

    def forward(self, arrays: Arrays) -> tuple[list[Array], Any]:
        y, cache = check_result(self._layer.forward(arrays[self._input]), self._layer)
        return [np.asarray(y)], cache

    def backward(self, upstreams: list[Array], cache: Any) -> dict[str, Any]:
        for parameter in self._parameters.values():
            parameter.grad[...] = self._old_grad
        try:
            result: Any = self._layer.backward(upstreams[0], cache)
        except AssignmentError as error:
            names = [name for name, p in self._parameters.items() if p is error.parameter]
            if not names:
                raise
            if error.assigned is None:
                raise ContractError(names[0], "missing", "backward sets .grad to None.") from error
            return dict.fromkeys(self.given) | {names[0]: error.assigned}  # for its shape
        if result is None:
            raise ContractError(self._input, "missing", "backward must return dL/dx, not None.")
        if isinstance(result, tuple):
            raise ContractError(self._input, "shape", "backward must return dL/dx, not a tuple.")
        for name, parameter in self._parameters.items():
            if parameter.value is not self._values[name]:
                self.on_write(name, f"backward changes {name}")
        return {self._input: result} | {name: p.grad for name, p in self._parameters.items()}

    def check_contract(self, point: Point) -> None:
        """Backward must overwrite each `.grad`. So fill them with a marker, and see what stays."""
        marker = self._old_grad = 1234.5
        marked = point.backward(point.upstream)
        self._old_grad = 0.0
        for wrt in self._parameters:
            untouched, gradient = marked[wrt] == marker, point.gradients[wrt]
            if untouched.all():
                point.unset.add(wrt)
            elif untouched.any() and not gradient[untouched].any():
                advice = "backward sets only some entries, and old values stay in the rest."
                raise ContractError(wrt, "missing", advice)
            elif not same(marked[wrt], gradient):
                advice = "A second backward adds to the first. Assign with =, not +=."
                raise ContractError(wrt, "accumulates", advice)


class LossFunction(StrictFunction):
    takes_upstream = False

    def __init__(self, loss: Loss, prediction: Data, y: Data) -> None:
        prediction, target = as_tables(prediction, y, loss)
        self._loss = loss
        self._target = target.astype(FLOAT64) if target.dtype.kind == "f" else target
        given = {"input": np.array(prediction, FLOAT64, order="C")}
        super().__init__(repr(loss).removesuffix("()"), given, ["input"], reachable(loss))

    def forward(self, arrays: Arrays) -> tuple[list[Array], Any]:
        prediction = arrays["input"]
        target = self._targets(len(prediction))
        return [np.reshape(self._loss.forward(prediction, target), ())], (prediction, target)

    def backward(self, upstreams: list[Array], cache: Any) -> dict[str, Any]:
        prediction, target = cache
        gradient = self._loss.backward(prediction, target)
        if not np.array_equal(target, self._targets(len(target))):
            self.on_write("input", "The loss changes the target in place")
        return {"input": gradient}

    def centre(self, shape: tuple[int, ...]) -> Array:
        """A loss has its branches around the target."""
        target = np.asarray(self._targets(shape[0]))
        return target if target.shape == shape else np.zeros(shape)

    def _targets(self, rows: int) -> Array:
        """A fresh copy of the target, its rows repeated as needed."""
        return self._target[np.arange(rows) % len(self._target)]
