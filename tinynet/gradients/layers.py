"""`gradcheck`: check each layer of a model, as a function of its input and its parameters."""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.gradients.arrays import Arrays, same
from tinynet.gradients.causes import UNKNOWN
from tinynet.gradients.checking import check
from tinynet.gradients.functions import GIVEN, Function, Point, joined
from tinynet.gradients.reports import Finding, Report
from tinynet.gradients.state import leaving_unchanged, reachable
from tinynet.inputs.arrays import FLOAT64, Array, Data, Seed, as_floats
from tinynet.inputs.settings import check_instance
from tinynet.model.checks import check_result
from tinynet.model.columns import input_dtype, input_width, read_table
from tinynet.model.container import check_dtypes
from tinynet.model.loss import as_tables
from tinynet.model.parameter import AssignmentError
from tinynet.model.tracing import Trace, trace
from tinynet.model.tree import layers_in, walk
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
    findings, output = leaving_unchanged(
        reachable(subject), lambda: _check_model(subject, np.array(table, FLOAT64), generator)
    )
    if loss is not None and np.isfinite(output).all():
        findings.append(_check(LossFunction(loss, output, y), generator))
    return Report(findings)


def _check_model(model: Layer, x: Array, rng: "np.random.Generator") -> tuple[list[Finding], Array]:
    """Check each layer alone, on the input that it gets; then each container whose layers pass."""
    _use_float64(model)
    traces = trace(model)
    output, _ = check_result(traces[0].twin.forward(x.copy()), model)
    findings: dict[int, Finding] = {}
    for part in sorted(traces, key=lambda part: len(layers_in(part.layer))):
        inner = [id(layer) for _, layer in layers_in(part.layer)[1:]]
        if id(part.layer) in findings or not all(findings[i].ok for i in inner if i in findings):
            continue
        if not part.ran or not np.size(part.x):  # a branch that was not taken this time
            with suppress(Exception):
                part.twin.forward(rng.standard_normal((4, input_width(part.layer) or x.shape[1])))
        if not part.ran and type(part.layer).forward is not Layer.forward:
            obstacle = "it never ran on this input; check it alone"
            findings[id(part.layer)] = Finding(part.name, "", obstacle=obstacle)
        elif part.ran and np.ndim(part.x) and part.x.dtype.kind == "f":
            findings[id(part.layer)] = _check_layer(part, inner, rng)
        # Any other layer is a helper with arguments of its own, which its container checks.
    return list(findings.values()), np.asarray(output, FLOAT64)


def _check_layer(part: Trace, inner: list[int], rng: "np.random.Generator") -> Finding:
    if not inner:
        return _check(LayerFunction(part), rng)
    finding = _check(WiringFunction(part), rng)
    if not finding.ok:  # check again, array by array, to say which
        finding = _check(LayerFunction(part, by_entry=False), rng)
    own = [name for name in part.layer.named_parameters() if "." not in name]
    finding.gradients = ", ".join(["wiring", *own])
    advice = (
        "Its layers are right alone, so look at how they are joined: the order, which cache goes "
        "to which layer, and that a value used twice gets the sum of both gradients."
    )
    if len(set(inner)) < len(inner):
        advice = (
            "Its layers are right alone, but one is listed twice. If that one keeps anything on "
            "self for backward, the second forward overwrites it: return it as the cache."
        )
    for failure in finding.failures:
        failure.advice = failure.advice.replace(UNKNOWN, advice)
    return finding


def _check(function: Function, rng: "np.random.Generator") -> Finding:
    return leaving_unchanged(
        function.state, lambda: check(Point(function, function.given, GIVEN, rng), rng)
    )


def _use_float64(model: Layer) -> None:
    """Switch float32 parameters to float64 for the check, unless a layer holds a view of one."""
    narrow = [parameter for parameter in model.parameters() if parameter.value.dtype != FLOAT64]
    held = [item for _, item in walk(model) if isinstance(item, np.ndarray)]
    own = [array for parameter in narrow for array in (parameter.value, parameter.grad)]
    if not any(np.may_share_memory(a, b) for a in own for b in held):
        for p in narrow:
            vars(p).update(value=p.value.astype(FLOAT64), grad=p.grad.astype(FLOAT64))


def _code(method: Any) -> object:
    return getattr(inspect.unwrap(method), "__code__", None)


class LayerFunction(Function):
    in_model, tolerance = True, 1e-8

    def __init__(self, part: Trace, by_entry: bool = True) -> None:
        self._layer, self._parameters = part.layer, part.layer.named_parameters()
        # Values are written into the parameters' own arrays, of which a layer may keep views.
        self._values = {name: p.value for name, p in self._parameters.items()}
        self._grads = {name: p.grad for name, p in self._parameters.items()}
        self._old_grad = 0.0  # what each .grad holds when backward starts
        self._input = "input" if "input" not in self._values else "the input"
        given = {self._input: part.x, **self._values}
        given = {name: np.array(value, FLOAT64, order="C") for name, value in given.items()}
        super().__init__(part.name, given, [self._input], reachable(part.layer))
        self.by_entry = by_entry
        self.backward_code = _code(part.layer.backward) if by_entry else None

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
            for name, parameter in self._parameters.items():
                if parameter is error.parameter:
                    cause = "missing" if error.assigned is None else "shape"
                    self.add_fault(name, cause, f"backward stopped, as {error}.")
            raise
        if isinstance(result, tuple):
            self.add_fault(self._input, "shape", "backward must return dL/dx, not a tuple.")
            result = None
        if result is None:
            self.add_fault(self._input, "missing", "backward must return dL/dx, not None.")
        for name, parameter in self._parameters.items():
            if parameter.value is not self._values[name]:
                self.writes.setdefault(name, f"backward changes {name}")
        return {self._input: result} | {name: p.grad for name, p in self._parameters.items()}

    def check_overwrites(self, point: Point) -> None:
        """Fill each `.grad` with a marker before backward, and see what stays."""
        marker = self._old_grad = 1234.5
        marked = point.backward(point.upstream)
        self._old_grad = 0.0
        for wrt, gradient in point.gradients.items():
            untouched = marked[wrt] == marker
            if untouched.all():
                point.unset.add(wrt)
            elif untouched.any() and not gradient[untouched].any():
                advice = "backward sets only some entries, and old values stay in the rest."
                self.add_fault(wrt, "missing", advice)
            elif not same(marked[wrt], gradient):
                advice = "A second backward adds to the first. Assign with =, not +=."
                self.add_fault(wrt, "accumulates", advice)


class WiringFunction(LayerFunction):
    """A container, with all its parameters in one array, so more layers need no more passes."""

    def __init__(self, part: Trace) -> None:
        super().__init__(part, by_entry=False)
        self._ends = np.cumsum([0, *(value.size for value in self._values.values())])
        flat = joined([np.empty(0), *self._values.values()])
        self.given = {self._input: self.given[self._input], "parameters": flat}

    def load(self, values: Arrays) -> Arrays:
        pieces = zip(self._values.items(), np.split(values["parameters"], self._ends[1:]))
        return super().load(values | {name: flat.reshape(v.shape) for (name, v), flat in pieces})

    def backward(self, upstreams: list[Array], cache: Any) -> dict[str, Any]:
        gradient, *others = super().backward(upstreams, cache).values()
        return {self._input: gradient, "parameters": joined([np.empty(0), *others])}


class LossFunction(Function):
    in_model, tolerance, takes_upstream = True, 1e-7, False

    def __init__(self, loss: Loss, prediction: Data, y: Data) -> None:
        prediction, target = as_tables(prediction, y, loss)
        self._loss = loss
        self._target = target.astype(FLOAT64) if target.dtype.kind == "f" else target
        given = {"input": np.array(prediction, FLOAT64, order="C")}
        super().__init__(repr(loss).removesuffix("()"), given, ["input"], reachable(loss))
        self.backward_code = _code(loss.backward)

    def forward(self, arrays: Arrays) -> tuple[list[Array], Any]:
        prediction = arrays["input"]
        target = self._targets(len(prediction))
        return [np.reshape(self._loss.forward(prediction, target), ())], (prediction, target)

    def backward(self, upstreams: list[Array], cache: Any) -> dict[str, Any]:
        prediction, target = cache
        gradient = self._loss.backward(prediction, target)
        if not np.array_equal(target, self._targets(len(target))):
            self.writes.setdefault("input", "The loss changes the target in place")
        return {"input": gradient}

    def centre(self, shape: tuple[int, ...]) -> Array:
        """Draw predictions around the target, since that is where a loss changes branch."""
        target = np.asarray(self._targets(shape[0]))
        return target if target.shape == shape else np.zeros(shape)

    def _targets(self, rows: int) -> Array:
        """A fresh copy of the target, its rows repeated as needed."""
        return self._target[np.arange(rows) % len(self._target)]
