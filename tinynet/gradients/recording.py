"""Run a forward and a backward pass under `sys.settrace`, and list the arrays that each line makes.

The pass can then be run again with one of those arrays changed just after its line. The runs are
the same up to that moment, so a count of the tracer's events says when it has come.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from types import FrameType
from typing import Any

import numpy as np

from tinynet.gradients.arrays import Arrays
from tinynet.gradients.functions import Point, joined
from tinynet.gradients.reports import Line, line_of
from tinynet.gradients.state import Keys, follow, is_users_file, members, walk
from tinynet.inputs.arrays import Array

SECONDS = 3.0  # for all the runs together
VARIABLES, RESULT = 0, 1  # the first of a value's keys
REPEATS = 4  # for a line in a loop, keep the values of this many first and last iterations


@dataclass(eq=False)
class Value:
    """An array, or a float, as it was just after a line made or changed it."""

    event: int
    keys: Keys  # from (the frame, what it returns) to the array
    array: Array
    line: Line | None  # None if it was there before the pass
    caller: Line | None  # the line that called this line's function
    source: "Value | None" = None  # what it is another name for, or a view of
    arguments: list["Value"] = field(default_factory=list)  # of this line's function

    @property
    def is_stored(self) -> bool:
        """Is it just an earlier value, put into a list, a dict or an attribute?"""
        is_direct = self.keys == (RESULT,) or self.keys[:-1] == (VARIABLES,)
        return not is_direct and self.source is not None and self.source.array is self.array

    def describe(self) -> str:
        names = [f"`{key}`" for key in self.keys if isinstance(key, str)] or ["the result"]
        return f"{names[-1]} on line {self.line and self.line.number}"


class Recording:
    """Raises TimeoutError once its time is up."""

    def __init__(self, point: Point) -> None:
        self._point, self._deadline = point, time.thread_time() + SECONDS
        self._latest: dict[int, tuple[Any, Value]] = {}  # by the id of the live array
        self._bound: dict[tuple[int, Any], tuple[Any, Any]] = {}  # what each variable holds
        self._running: dict[FrameType | None, Line] = {}
        self._arguments: dict[FrameType, list[Value]] = defaultdict(list)
        self._returned: set[int] = set()
        self._made: dict[Any, list[Value]] = defaultdict(list)
        self.output, self.gradients = self._run(self._record)
        self._by_event: dict[int, list[Value]] = {}
        for made in self._made.values():
            events = [(event, list(values)) for event, values in groupby(made, lambda v: v.event)]
            self._by_event.update(events[:REPEATS] + events[-REPEATS:])
        self.values = [value for _, values in sorted(self._by_event.items()) for value in values]

    def rerun(
        self, target: Value, new: Array, backward: bool = True
    ) -> tuple[Array, dict[Any, Array]]:
        """With `new` in place of `target`: the output, and how each value and gradient moves."""
        later: dict[Any, Array] = {}

        def watch(event: int, kind: str, frame: FrameType, result: Any) -> None:
            if event == target.event:
                _replace((frame, result), target, new)
                sys.settrace(sys.gettrace() if backward else None)  # the rest is quicker untraced
            elif event > target.event:
                for value in self._by_event.get(event, ()):
                    now = np.asarray(follow((frame, result), value.keys, members))
                    if now.shape == value.array.shape and now.tobytes() != value.array.tobytes():
                        later[value] = now - value.array

        try:
            output, gradients = self._run(watch, backward)
        except TimeoutError:
            raise
        except Exception:  # the code refuses the new value, or takes another course
            return self.output, {}
        for wrt, gradient in gradients.items():
            if gradient.tobytes() != self.gradients[wrt].tobytes():
                later[wrt] = gradient - self.gradients[wrt]
        return output, later

    def _run(self, watch: Callable[..., None], backward: bool = True) -> tuple[Array, Arrays]:
        point, events = self._point, 0

        def tracer(frame: FrameType, kind: str, result: Any) -> Any:
            nonlocal events
            code = frame.f_code
            if not (code is point.function.backward_code or is_users_file(code.co_filename)):
                return None
            if time.thread_time() > self._deadline:
                raise TimeoutError
            events += 1
            watch(events, kind, frame, result)
            return tracer

        arrays, upstreams = point.start(point.values), point.split(point.upstream)
        previous = sys.gettrace()
        try:
            sys.settrace(tracer)
            outputs, cache = point.function.forward(arrays)
            output = joined(outputs)
            results = point.function.backward(upstreams, cache) if backward else {}
        finally:
            sys.settrace(previous)
        return output, {wrt: np.array(found, float) for wrt, found in results.items()}

    def _record(self, event: int, kind: str, frame: FrameType, result: Any) -> None:
        """Record the arrays changed by the last line run, which on a call event is the caller's."""
        maker = frame.f_back if kind == "call" else frame
        line, caller = self._running.get(maker), self._running.get(maker and maker.f_back)
        returned, self._returned = self._returned, set()
        for keys, holder, item in walk((frame, result), members):
            if not _is_float(item, holder):
                continue
            is_argument = kind == "call" and len(keys) == 2 and keys[1] in frame.f_locals
            is_rebound = self._bound.get((id(holder), keys[-1]), (None, None))[1] is not item
            self._bound[id(holder), keys[-1]] = holder, item
            _, old = self._latest.get(id(item), (None, None))
            value = Value(event, keys, item, line, caller, arguments=self._arguments[frame])
            if old is None or old.array.tobytes() != np.asarray(item).tobytes():  # new or changed
                _, value.source = self._latest.get(id(getattr(item, "base", None)), (None, None))
                value.line = line if kind != "call" or is_argument else None
                value.array = np.array(item)
                self._latest[id(item)] = item, value
                self._made[line, caller].append(value)
            else:  # an old array counts again after `b = a`, or if it is returned as it came in
                value.array, value.source = old.array, old
                is_handed_back = keys == (RESULT,) and any(a.source is old for a in value.arguments)
                is_new_name = is_rebound and kind != "call" and not isinstance(holder, tuple)
                if is_handed_back or (is_new_name and id(item) not in returned):
                    self._made[line, caller].append(value)
            if is_argument:
                value.arguments.append(Value(event, keys, value.array, line, caller, old or value))
            if keys[0] == RESULT:
                self._returned.add(id(item))
        if kind == "line":
            self._running[frame] = line_of(frame.f_code, frame.f_lineno)


def _is_float(item: Any, holder: Any) -> bool:
    """Is this something that can be nudged? A float in a tuple cannot be replaced."""
    if isinstance(item, np.ndarray):
        return item.dtype.kind == "f" and item.size > 0 and item.flags.writeable
    return isinstance(item, float) and not isinstance(holder, tuple)


def _replace(root: Any, value: Value, new: Array) -> None:
    """Overwrite the array in place. For a float, a view or an alias, rebind the name instead."""
    holder, key = follow(root, value.keys[:-1], members), value.keys[-1]
    old = members(holder)[key]
    if isinstance(holder, tuple) or (isinstance(old, np.ndarray) and not value.source):
        old[...] = new
    elif isinstance(holder, FrameType):
        (holder.f_locals if key in holder.f_locals else holder.f_globals)[key] = new[()]
    elif isinstance(holder, dict | list):
        holder[key] = new[()]
    else:
        object.__setattr__(holder, key, new[()])
