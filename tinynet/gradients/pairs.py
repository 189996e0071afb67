"""`check_backward`: check code that knows nothing of tinynet, as it is."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tinynet.gradients.arrays import Arrays, same
from tinynet.gradients.checking import check, crash
from tinynet.gradients.functions import GIVEN, ConventionError, Function, Point
from tinynet.gradients.reports import Failure, Finding, Report
from tinynet.gradients.state import follow, leaving_unchanged, members, reachable, walk
from tinynet.inputs.arrays import FLOAT64, Array, Seed

CONVENTIONS = """
The conventions of check_backward(forward, backward, x=x, W=W):
  forward(x, W)       gets copies of the arrays that it has arguments for
  forward()           reads your own arrays
    returns           y,  or (y, cache),  or (y1, y2, cache),  or [y1, y2] with no cache
  backward(dy, cache) gets a gradient for each output, then the cache if it needs one;
                      a scalar loss's backward may leave out the gradient
    returns           dx for one array,  or (dx, dW) in order,  or a dict keyed W or dW;
                      or it updates an array, and returns no gradient for that one
  With no backward, forward returns (loss, gradients), or updates the arrays and returns the loss.
  Keep labels, integer ids and settings in a lambda: lambda x, W: forward(x, W, labels)"""


def check_backward(
    forward: Callable[..., Any],
    backward: Callable[..., Any] | None = None,
    /,
    *,
    rng: Seed = 0,
    **arrays: Any,
) -> Report:
    """Compare the gradients that `backward` gives for `arrays` with slopes measured from `forward`.

        check_backward(conv_forward, conv_backward, x=x, w=w, b=b)  # (y, cache); (dy, cache)
        check_backward(cost_and_gradient, theta=theta)              # (loss, gradients)
        check_backward(net.forward, lambda dy: (net.backward(dy), net.dW), x=x, W=net.W)

    `forward` gets float64 copies of the arrays that it has arguments for. It must read any others
    itself: they are nudged in place and put back. A dict or a list of arrays may stand for one.
    """
    pair, generator = Pair(forward, backward, arrays), np.random.default_rng(rng)

    def work() -> Finding:
        try:
            given = Point(pair, pair.given, GIVEN, generator)
        except (Exception, SystemExit) as error:
            return crash(pair, "forward", error)
        finding = check(given, generator)
        _join_shared_factor(finding, given)
        if names := _not_given(getattr(forward, "__self__", None), given, pair.own):
            finding.notes.append(f"Not checked, since they were not given: {', '.join(names)}.")
        return finding

    return Report([leaving_unchanged(pair.state, work)])


class Pair(Function):
    tolerance = 1e-4  # which lets a guard such as log(p + 1e-7) pass

    def __init__(self, forward: Any, backward: Any, arrays: dict[str, Any]) -> None:
        if not callable(forward) or not (backward is None or callable(backward)):
            raise _refusal("forward and backward must be functions, and the arrays need names")
        self._forward, self._backward, self._arguments = forward, backward, arrays
        self._positional, self._keywords = _bind(forward, list(arrays))
        passed = [*self._positional, *self._keywords]
        groups = {name: _flat(name, arrays[name]) for name in [*passed, *arrays]}
        flat = {name: array for group in groups.values() for name, array in group.items()}
        if not flat or len(flat) < sum(map(len, groups.values())):
            raise _refusal("give the arrays to check, each under a name of its own")
        given = {name: _given_array(name, array) for name, array in flat.items()}
        own = [key for name in arrays if name not in passed for key in groups[name]]
        self.own = _own_arrays({key: flat[key] for key in own})
        # Arrays with fewer axes are biases, gains and slopes, which may have a range of their own.
        axes = max(array.ndim for array in given.values())
        inputs = [name for name, array in given.items() if array.ndim == axes]
        name = getattr(forward, "__name__", "<lambda>").replace("<lambda>", "forward")
        name = type(forward.__self__).__name__ if inspect.ismethod(forward) else name
        super().__init__(name, given, inputs, reachable(forward, backward, self.own))
        # An update such as self.W = self.W - step makes a new array, so note where each is kept.
        places = list(walk((forward, backward)))
        self._places = {k: [keys for keys, _, x in places if x is v] for k, v in self.own.items()}
        self._backward_takes: int | None = None  # known once forward has run

    def load(self, values: Arrays) -> Arrays:
        for name, array in self.own.items():
            array[...] = values[name]
        self._values = values
        self._arrays = {name: self.own.get(name, value.copy()) for name, value in values.items()}
        return self._arrays

    def forward(self, arrays: Arrays) -> tuple[list[Array], Any]:
        result = self._forward(
            *(_rebuilt(name, self._arguments[name], arrays) for name in self._positional),
            **{name: _rebuilt(name, self._arguments[name], arrays) for name in self._keywords},
        )
        results, cache = (result[:-1], result[-1:]) if isinstance(result, tuple) else ([result], ())
        if len(results) == 1 and isinstance(results[0], list | tuple):
            results = results[0]  # several outputs in a list
        outputs = [_numbers(output, "an output of forward") for output in results]
        if self._backward_takes is None:
            self._backward_takes = self._count_backward_arguments(outputs, len(cache))
        return outputs, cache

    def backward(self, upstreams: list[Array], cache: Any) -> dict[str, Any]:
        if self._backward is None:
            before, result = self._values, cache[0] if cache else None
        else:
            before = {name: array.copy() for name, array in self._arrays.items()}
            arguments = [*upstreams, *cache] if self.takes_upstream else cache
            result = self._backward(*arguments[: self._backward_takes])
        updates = {name: step for name in before if (step := self._step(name, before[name])).any()}
        gradients = self._by_name(result, updates)
        if self._backward is None and not cache and not updates and not self.updated:
            raise _refusal("there is no backward, and forward did not return (loss, gradients)")
        for name, found in gradients.items():
            if found is not None:
                gradients[name] = _numbers(found, f"the gradient of {name}")
            elif name in updates:
                self.updated.add(name)
                gradients[name] = updates[name] / self.learning_rate
        return gradients

    def _step(self, name: str, before: Array) -> Array:
        """How far this array has fallen from `before`, in place or by being replaced."""
        kept = [follow((self._forward, self._backward), k) for k in self._places.get(name, ())]
        for now in (self._arrays[name], *kept):
            if isinstance(now, np.ndarray) and now.shape == before.shape and (now != before).any():
                return np.asarray(before.astype(now.dtype) - now, FLOAT64)
        return np.zeros(())

    def _count_backward_arguments(self, outputs: list[Array], caches: int) -> int:
        if not sum(output.size for output in outputs):
            raise _refusal("forward returned no output")
        is_loss = len(outputs) == 1 and outputs[0].size == 1
        if self._backward is None and not is_loss:
            raise _refusal("there is no backward, and forward did not return (loss, gradients)")
        required = required_arguments(self._backward) if self._backward else []
        offered = len(outputs) + caches
        if required is None:
            return offered
        if len(required) > offered:
            raise _refusal(
                f"forward returned {len(outputs)} output(s) and {'a' if caches else 'no'} cache, "
                f"which does not fit backward({', '.join(required)})"
            )
        self.takes_upstream = not is_loss or len(required) == offered
        return max(len(required), len(outputs) * self.takes_upstream)

    def _by_name(self, result: Any, updates: Arrays) -> dict[str, Any]:
        """Each array's gradient, or None. Those in a dict go by its keys, and the rest in order."""
        keyed, ordered = _unpacked(result, len(self.given))
        found = {name: keyed.get(f"d{name}", keyed.get(name)) for name in self.given}
        waiting = [name for name in self.given if found[name] is None]
        if keyed and len(waiting) == len(found) and not updates:
            raise _refusal(f"the gradients are keyed {list(keyed)}, for arrays {waiting}")
        while len(ordered) > len(waiting) and ordered[-1] is None:  # torch gives None for settings
            ordered.pop()
        shapes = [np.shape(gradient) for gradient in ordered]
        if (updates or self.updated) and shapes != [self.given[name].shape for name in waiting]:
            waiting = [name for name in waiting if name not in {*updates, *self.updated}]
        elif ordered and len(ordered) != len(waiting):
            raise _refusal(f"{len(ordered)} gradient(s) came back, for the arrays {waiting}")
        return found | dict(zip(waiting, ordered))


def required_arguments(function: Any) -> list[str] | None:
    """The names of the positional arguments that it needs; None if it takes any number."""
    arguments = _arguments(function)
    if any(argument.kind == argument.VAR_POSITIONAL for argument in arguments):
        return None
    needed = [a for a in arguments if a.default is a.empty or a.name == "cache"]
    return [argument.name for argument in needed if argument.kind < argument.VAR_POSITIONAL]


def _arguments(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # it is compiled
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]


def _bind(forward: Any, names: list[str]) -> tuple[list[str], list[str]]:
    """The arrays that forward gets by position and by keyword, in the order of its arguments.

    An array goes to the argument of its name. Required arguments with no such array get the
    remaining arrays in order.
    """
    arguments = _arguments(forward)
    spare = [name for name in names if name not in [argument.name for argument in arguments]]
    positional: list[str] = []
    keywords: list[str] = []
    for a in arguments:
        if a.kind in (a.VAR_POSITIONAL, a.VAR_KEYWORD):
            (positional if a.kind == a.VAR_POSITIONAL else keywords).extend(spare)
            spare = []
        elif a.default is a.empty and a.kind != a.KEYWORD_ONLY and (a.name in names or spare):
            positional.append(a.name if a.name in names else spare.pop(0))
        elif a.name in names:
            keywords.append(a.name)
        elif a.default is a.empty:
            raise _refusal(f"forward needs {a.name}, and got only ({', '.join(names)})")
    return positional, keywords


def _flat(name: str, value: Any) -> dict[str, Any]:
    """The arrays in an argument, by name: one, or those of a dict or a list."""
    if isinstance(value, Mapping):
        return {str(k): v for k, v in value.items() if isinstance(v, np.ndarray | float | list)}
    if isinstance(value, list | tuple) and value and all(type(v) is np.ndarray for v in value):
        return {f"{name}[{index}]": array for index, array in enumerate(value)}
    return {name: value}


def _rebuilt(name: str, value: Any, arrays: Arrays) -> Any:
    """The argument `value` again, made of these arrays."""
    if isinstance(value, Mapping):
        return {key: arrays.get(str(key), member) for key, member in value.items()}
    return arrays[name] if name in arrays else [arrays[key] for key in _flat(name, value)]


def _unpacked(result: Any, count: int) -> tuple[dict[str, Any], list[Any]]:
    """The gradients that come with a name, and the others in order."""
    if isinstance(result, Mapping):
        return {k: v for key, held in result.items() for k, v in _flat(str(key), held).items()}, []
    if not isinstance(result, list | tuple) or (count == 1 and all(map(np.isscalar, result))):
        return {}, [] if result is None else [result]
    keyed: dict[str, Any] = {}
    ordered: list[Any] = []
    for part in result:
        if isinstance(part, Mapping):
            keyed |= _unpacked(part, count)[0]
        else:
            ordered += _flat("", part).values()
    return keyed, ordered


def _numbers(value: Any, what: str) -> Array:
    try:
        array = np.asarray(value.detach() if hasattr(value, "detach") else value)  # of torch
    except ValueError:  # a ragged list
        array = np.asarray(None)
    if array.dtype.kind not in "fiub":
        found = f"an array of {value.dtype}" if hasattr(value, "dtype") else f"{value!r:.40}"
        raise _refusal(f"{what} must be real numbers, but is {found}")
    return array


def _given_array(name: str, value: Any) -> Array:
    array = np.array(_numbers(value, name), FLOAT64, order="C")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or inf, where there is no slope: give finite numbers")
    return array


def _own_arrays(arrays: dict[str, Any]) -> Arrays:
    for name, array in arrays.items():
        if not (_is_float_array(array) and array.flags.writeable):
            raise _refusal(
                f"forward has no argument for it, so {name} is nudged in place and must be a "
                "writable NumPy array of floats"
            )
        for other, held in arrays.items():
            if other != name and np.shares_memory(array, held):
                raise ValueError(f"{name} and {other} share their memory: give the array once")
    return arrays


def _is_float_array(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype.kind == "f"


def _join_shared_factor(finding: Finding, point: Point) -> None:
    """If every gradient is the same multiple of the true one, say so once."""
    factors = [failure.factor or math.nan for failure in finding.failures]
    if len(factors) < max(len(point.values), 1 if point.is_cost else 2):
        return
    cause = finding.failures[0].cause
    if cause in ("sign", "scale") and np.allclose(factors, factors[0], 1e-3, 0):
        advice = (
            f"Every gradient is {factors[0]:.5g} times the true one, so the direction is right"
            + (", but reversed. That trains if you add it to the weights (+=)" * (factors[0] < 0))
            + ". To match forward exactly, look for one sign or factor that they all share."
        )
        finding.failures = [Failure(finding.layer, finding.gradients, cause, advice)]


def _not_given(owner: Any, point: Point, own: Arrays) -> list[str]:
    """The float arrays of this object that the output depends on, and that were not checked."""
    point.state.restore()
    names = []
    for keys, _, array in list(walk(owner, members)):
        is_new = _is_float_array(array) and not any(array is other for other in own.values())
        if is_new and array.flags.writeable:
            point.state.restore()
            array += 0.1
            if not same(point.forward(rewind=False), point.output):
                names.append(".".join(map(str, keys)))
    return names


def _refusal(problem: str) -> ConventionError:
    return ConventionError(f"{problem}\n{CONVENTIONS}")
