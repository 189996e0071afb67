"""Time rivals side by side, and lay the results out."""

import gc
import statistics
import time
from importlib.util import find_spec


class Bench:
    """In quick mode the work is small and runs once: its results count and its times do not."""

    def __init__(self, quick):
        self.quick = quick
        self.skipped = [name for name in ("torch", "jax", "sklearn") if not find_spec(name)]
        self.ratios = {}  # speed-ups over torch, for the chart

    def has(self, peer):
        return peer not in self.skipped

    def size(self, full, quick=2):
        return min(full, quick) if self.quick else full

    def race(self, rivals, repeats=5):
        """Median seconds and last result of each rival, taking turns after one warm-up round.

        A rival is a function that sets up, untimed, and returns the function to time.
        """
        times, results = {name: [] for name in rivals}, {}
        for _ in range(1 if self.quick else repeats + 1):
            for name, prepare in rivals.items():
                run = prepare()
                if not self.quick:
                    gc.collect()
                    time.sleep(0.1)  # let the last rival's threads stop spinning
                start = time.perf_counter()
                results[name] = run()
                times[name].append(time.perf_counter() - start)
        return {name: statistics.median(t[-repeats:]) for name, t in times.items()}, results


def repeat(function, times):
    """A rival that calls `function` this many times."""

    def run():
        for _ in range(times):
            result = function()
        return result

    return lambda: run


def agree(ours, theirs, tolerance, what):
    """The largest difference, which must be within `tolerance` for the timing to mean anything."""
    difference = float(abs(ours - theirs) if isinstance(ours, float) else abs(ours - theirs).max())
    if not difference <= tolerance:
        raise AssertionError(f"{what}: the two sides differ by {difference:.3g}")
    return difference


def duration(seconds):
    if seconds is None:
        return ""
    unit, scale = next(u for u in (("s", 1), ("ms", 1e-3), ("µs", 0)) if seconds >= u[1])
    return f"{float(f'{seconds / (scale or 1e-6):.3g}'):g} {unit}"


def speed_up(theirs, ours):
    """Bold where tinynet loses."""
    if theirs is None:
        return ""
    ratio = theirs / ours
    text = f"{ratio:.2f}×" if ratio < 2 else f"{ratio:.1f}×"
    return f"**{text}**" if ratio < 1 else text


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
