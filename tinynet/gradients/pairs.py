"""`check_backward`: check code that knows nothing of tinynet, as it is."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tinynet.gradients.arrays import Arrays
from tinynet.gradients.checking import check
from tinynet.gradients.functions import GIVEN, ConventionError, Function, Point, describe_error
from tinynet.gradients.reports import Failure, Finding, Report
from tinynet.gradients.state import leaving_unchanged, reachable
from tinynet.inputs.arrays import FLOAT64, Array, Seed

CONVENTIONS = """
The conventions of check_backward(forward, backward, x=x, W=W):
  forward(x, W)       gets copies of the arrays, by name or else in order
  forward()           reads your own arrays
    returns           y,  or (y, cache),  or (y1, y2, cache),  or [y1, y2] with no cache
  backward(dy, cache) gets a gradient for each output, then the cache if there is one;
                      a scalar loss's backward may leave out the gradient, or both
    returns           dx for one array,  or (dx, dW) in order,  or a dict keyed W or dW
  With no backward, forward returns (loss, gradients).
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
        check_backward(lambda: net.forward(x), lambda dy: (net.backward(dy), net.dW), x=x, W=net.W)

    A `forward` that takes arguments gets float64 copies of the arrays: by name if they have its
    arguments' names, or else in order. One that takes none reads your own arrays, which are nudged
    in place and put back.
    """
    pair = Pair(forward, backward, arrays)
    generator = np.random.default_rng(rng)

    def work() -> Finding:
        try:
            given = Point(pair, pair.given, GIVEN, generator)
        except ConventionError:
            raise
        except (Exception, SystemExit) as error:
            failure = Failure(
                pair.name, next(iter(arrays)), "raises", describe_error("forward", error)[1]
            )
            return Finding(pair.name, ", ".join(arrays), [failure])
        return check(given, generator)

    with np.errstate(all="ignore"):
        return Report([leaving_unchanged([*pair.things, *pair.own.values()], work)])


class Pair(Function):
    def __init__(self, forward: Any, backward: Any, arrays: dict[str, Any]) -> None:
        if not callable(forward) or not (backward is None or callable(backward)):
            raise _refusal("forward and backward must be functions, and the arrays need names")
        if not arrays:
            raise _refusal("there are no arrays to check: give each by name")
        if set(names := required_arguments(forward) or ()) == set(arrays):
            arrays = {name: arrays[name] for name in names}  # as Python would match them
        given = {name: _given_array(name, array) for name, array in arrays.items()}
        # Arrays with fewer axes are biases, gains and slopes, which may have a range of their own.
        axes = max(array.ndim for array in given.values())
        roaming = [name for name, array in given.items() if array.ndim == axes]
        name = getattr(forward, "__name__", "<lambda>").replace("<lambda>", "forward")
        super().__init__(name, given, roaming, reachable(forward, backward))
        self._forward, self._backward = forward, backward
        self._required = required_arguments(backward) if backward else []
        self._backward_takes: int | None = None  # known once forward has run
        self.own: Arrays = {}  # the caller's arrays, if forward reads those
        if required_arguments(forward) == []:
            self.own = _own_arrays(arrays)
        elif not _accepts(forward, len(arrays)):
            raise _refusal(f"forward{inspect.signature(forward)} cannot take ({', '.join(arrays)})")

    def load(self, values: Arrays) -> Arrays:
        for name, array in self.own.items():
            array[...] = values[name]
        return self.own or super().load(values)

    def forward(self, arrays: Arrays) -> tuple[list[Array], Any]:
        result = self._forward() if self.own else self._forward(*arrays.values())
        if isinstance(result, tuple):
            results, cache = result[:-1], result[-1:]
        else:
            results, cache = tuple(result) if isinstance(result, list) else (result,), ()
        if len(results) == 1 and isinstance(results[0], list | tuple) and cache:
            results = tuple(results[0])  # ([y1, y2], cache)
        outputs = [_numbers(output, "an output of forward") for output in results]
        if self._backward_takes is None:
            self._match_backward(outputs, len(cache))
        return outputs, cache

    def backward(self, upstreams: list[Array], cache: Any) -> dict[str, Any]:
        if self._backward is None:
            result = cache[0]
        elif self.takes_upstream:
            result = self._backward(*upstreams, *cache)
        else:
            result = self._backward(*cache[: self._backward_takes])
        return {
            name: None if found is None else _numbers(found, f"the gradient of {name}")
            for name, found in zip(self.given, self._in_order(result))
        }

    def _match_backward(self, outputs: list[Array], caches: int) -> None:
        """Settle which arguments backward gets."""
        if not sum(output.size for output in outputs):
            raise _refusal("forward returned no output")
        is_loss = len(outputs) == 1 and outputs[0].size == 1
        takes = len(outputs) + caches
        if self._backward is None and not (is_loss and caches):
            raise _refusal("there is no backward, and forward did not return (loss, gradients)")
        if is_loss and self._required is not None and len(self._required) < takes:
            self.takes_upstream, takes = False, len(self._required)
        elif not _accepts(self._backward, takes):
            raise _refusal(
                f"forward returned {len(outputs)} output(s) and {'a' if caches else 'no'} cache, "
                f"which does not fit backward{inspect.signature(self._backward)}"
            )
        self._backward_takes = takes

    def _in_order(self, result: Any) -> list[Any]:
        names = list(self.given)
        if result is None:
            return [None] * len(names)
        if isinstance(result, Mapping):
            keys = [f"d{name}" if f"d{name}" in result else name for name in names]
            if not any(key in result for key in keys):
                raise _refusal(f"the gradients are keyed {list(result)}, for arrays {names}")
            return [result.get(key) for key in keys]
        is_several = isinstance(result, tuple | list)
        if not is_several or (len(names) == 1 < len(result) and all(map(np.isscalar, result))):
            result = [result]
        results = list(result)
        while len(results) > len(names) and results[-1] is None:  # torch's, for the settings
            results.pop()
        if len(results) != len(names):
            raise _refusal(f"{len(results)} gradient(s) came back, for the arrays {names}")
        return results


def required_arguments(function: Any) -> list[str] | None:
    """The names of the positional arguments that it needs; None if it takes any number."""
    try:
        arguments = inspect.signature(function).parameters.values()
    except ValueError:  # it is compiled
        return None
    if any(argument.kind == argument.VAR_POSITIONAL for argument in arguments):
        return None
    return [a.name for a in arguments if a.default is a.empty and a.kind < a.VAR_POSITIONAL]


def _accepts(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # it is compiled, and will speak for itself
        pass
    return True


def _numbers(value: Any, what: str) -> Array:
    if hasattr(value, "detach"):  # a torch tensor
        value = value.detach()
    try:
        array = np.asarray(value)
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
        if not (
            isinstance(array, np.ndarray) and array.dtype.kind == "f" and array.flags.writeable
        ):
            raise _refusal(
                f"forward takes no arguments, so {name} is nudged in place and must be a "
                "writable NumPy array of floats"
            )
        for other, held in arrays.items():
            if other != name and np.shares_memory(array, held):
                raise ValueError(f"{name} and {other} share their memory: give the array once")
    return arrays


def _refusal(problem: str) -> ConventionError:
    return ConventionError(f"{problem}\n{CONVENTIONS}")
