"""Name the mistake behind a wrong gradient.

Each familiar mistake predicts what backward gives. A cause is named only if its prediction holds
at every point measured, because a wrong name is worse than "unknown".
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tinynet.backprop.activations import sigmoid
from tinynet.checking.points import TYPICAL
from tinynet.checking.sites import Site, norm, random_direction, same
from tinynet.checking.slopes import Ladder, Slope
from tinynet.checking.verdicts import TOLERANCE, Mismatch
from tinynet.data import Array

EVERYTHING = slice(None)


@dataclass
class Clue:
    """The true slope at one site, along one direction."""

    site: Site
    direction: Array
    slope: Slope


class Detective:
    def __init__(
        self, sites: list[Site], wrt: str, site: Site, worst: Mismatch, rng: "np.random.Generator"
    ) -> None:
        self.sites, self.wrt, self.worst, self.rng = sites, wrt, worst, rng
        self.typical = next((other for other in sites if other.name == TYPICAL), site)
        one_entry = np.zeros(site.values[wrt].size)
        one_entry[worst.entry] = 1
        self.clues = [Clue(site, one_entry, worst.slope)]

    def cause(self) -> tuple[str, str]:
        """The cause, and a sentence on what to look at."""
        wrt, sites = self.wrt, self.sites
        if not math.isfinite(self.worst.analytic):
            return "non-finite", (
                "backward gives NaN or inf where forward has finite slopes, which would ruin "
                "training. Look for 0/0, inf·0, or an exp that overflows."
            )
        if all(wrt in site.never_set for site in sites):
            return "missing", f"backward never sets {wrt}.grad."
        if not any(site.gradients[wrt].any() for site in sites):
            return "unknown", "backward gives zeros, but the output does depend on this."
        if wrt == "input" and all(same(s.gradients[wrt], s.upstream) for s in sites):
            return "no-local-derivative", (
                "backward hands `grad` on unchanged. Multiply it by this layer's own dy/dx."
            )
        if all(self._ignores_upstream(site) for site in sites):
            return "ignores-upstream", (
                "The result is the same whatever `grad` is. The chain rule multiplies this "
                "layer's derivative by `grad`."
            )
        self._gather_clues()
        if self._mended_by(lambda site: -site.gradients[wrt]):
            return "sign", "The size is right and the sign is wrong. Look for a lost minus."
        if factor := self._factor():
            return "scale", f"The gradient is {factor}."
        if self._is_transposed():
            return "transpose", (
                "A matrix is the wrong way round. Look for a missing or extra .T, or for a shift "
                "or reordering that backward repeats when it should undo it."
            )
        for name, (right, wrongs) in _SQUASHES.items():
            if any(self._mended_by(self._with_derivative(right, wrong)) for wrong in wrongs):
                return "input-for-output", (
                    f"The {name} is applied to the wrong array. It is written in terms of the "
                    "output y, so check what forward puts in the cache."
                )
        if self._is_diagonal_only():
            return "diagonal-only", (
                "backward treats each output as depending on its own input alone. Here, as in a "
                "softmax, each depends on others too, and their terms must be added."
            )
        return "unknown", "No familiar mistake fits. Derive it again, by each path and branch."

    def _ignores_upstream(self, site: Site) -> bool:
        other = random_direction(site.upstream.shape, self.rng)
        return same(site.backward(other)[self.wrt], site.gradients[self.wrt])

    def _gather_clues(self) -> None:
        for site in 2 * self.sites:
            direction = random_direction((site.values[self.wrt].size,), self.rng)
            if slope := _best(site.ladder(self.wrt, EVERYTHING, direction)):
                self.clues.append(Clue(site, direction, slope))

    def _mended_by(self, mend: Callable[[Site], Array]) -> bool:
        """Is the gradient right everywhere after this repair? One that gives NaN is no evidence."""
        agreed = 0
        for clue in self.clues:
            terms = mend(clue.site).ravel() * clue.direction
            if np.isfinite(terms).all():
                slack = TOLERANCE / 2 * norm(terms) + 1e-12 * clue.slope.flat
                if not clue.slope.allows(float(terms.sum()), slack):
                    return False
                agreed += _is_sharp(clue.slope)
        return agreed >= 2

    def _factor(self) -> str | None:
        x = self.clues[0].site.values["input"]
        advice = "Look for a sum that should be a mean, or a mean that should be a sum"
        counts: dict[str, Callable[[Array], int]] = {
            f"the batch size ({len(x)})": len,
            f"the number of entries ({x.size})": np.size,
        }
        for name, count in counts.items():
            for power, verb in ((1, "multiplied"), (-1, "divided")):
                if self._scaled_by(lambda x, n=count, power=power: n(x) ** power):  # type: ignore[misc]
                    factor = count(x) ** power
                    return f"the true one {verb} by {name}, a factor of {factor:.6g}. {advice}"
        sharp = [clue for clue in self.clues if _is_sharp(clue.slope)]
        if not sharp:
            return None
        clue = min(sharp, key=lambda clue: clue.slope.error / abs(clue.slope.value))
        ratio = float(clue.site.gradients[self.wrt].ravel() @ clue.direction) / clue.slope.value
        if not ratio or abs(ratio - 1) < TOLERANCE or not self._scaled_by(lambda _: ratio):
            return None
        if math.isclose(abs(math.log2(abs(ratio))), 1, rel_tol=1e-6):
            return f"{ratio:.6g} times the true one. Look for a lost or extra factor of 2"
        return f"{ratio:.8g} times the true one. Look for a constant that is lost or rounded"

    def _scaled_by(self, factor: Callable[[Array], float]) -> bool:
        return self._mended_by(lambda site: site.gradients[self.wrt] / factor(site.values["input"]))

    def _is_transposed(self) -> bool:
        site, gradient = self.typical, self.typical.gradients[self.wrt]
        if self.wrt != "input":
            square = gradient.ndim == 2 and gradient.shape == gradient.T.shape
            return square and self._mended_by(lambda site: site.gradients[self.wrt].T)
        # Backward should apply the Jacobian's transpose to `grad`. Did it apply the Jacobian?
        if gradient.shape != site.upstream.shape:
            return False
        weights = random_direction(gradient.shape, self.rng)
        ladder = site.ladder("input", EVERYTHING, site.upstream.ravel(), weights)
        return self._explains(ladder, float(np.vdot(weights, gradient))) and self._fails_typically()

    def _with_derivative(
        self, right: Callable[[Array], Array], wrong: Callable[[Array], Array]
    ) -> Callable[[Site], Array]:
        """The repair that swaps a wrong local derivative, found from the output, for the right."""

        def mend(site: Site) -> Array:
            true, used = right(site.output), wrong(site.output)
            if not (true.min() > 1e-7 and np.abs(used).min() > 1e-7):  # x cannot be had from y
                return np.array(np.nan)
            return site.backward(site.upstream * true / used)[self.wrt]

        return mend

    def _is_diagonal_only(self) -> bool:
        site, gradient = self.typical, self.typical.gradients[self.wrt].ravel()
        if self.wrt != "input" or site.upstream.shape != site.values["input"].shape:
            return False
        for entry in self.rng.permutation(np.flatnonzero(gradient))[:8].tolist():
            own_output = np.zeros(site.upstream.shape)
            own_output.flat[entry] = site.upstream.flat[entry]
            ladder = site.ladder("input", slice(entry, entry + 1), np.ones(1), own_output)
            if not self._explains(ladder, gradient[entry]):
                return False
        # An elementwise layer that is wrong in a few entries would get this far too.
        worst = self.clues[0].site
        others = worst.upstream.copy()
        others.flat[self.worst.entry] = 0
        span = slice(self.worst.entry, self.worst.entry + 1)
        dropped = _best(worst.ladder("input", span, np.ones(1), others))
        missing = self.worst.slope.value - self.worst.analytic
        slack = self.worst.slope.error + TOLERANCE * abs(missing)
        return dropped is not None and dropped.allows(missing, slack) and not dropped.allows(0)

    def _fails_typically(self) -> bool:
        """Where the gradient is right, a symmetric Jacobian equals its transpose."""
        site = self.typical
        gradient = site.gradients[self.wrt].ravel()
        slack = TOLERANCE * norm(gradient)
        return any(
            not clue.slope.allows(float(gradient @ clue.direction), slack)
            for clue in self.clues
            if clue.site is site
        )

    def _explains(self, ladder: Ladder, value: float) -> bool:
        slope = _best(ladder)
        return (
            slope is not None and _is_sharp(slope) and slope.allows(value, TOLERANCE * abs(value))
        )


def _best(ladder: Ladder) -> Slope | None:
    return ladder.quick(1e-9 * abs(ladder.near(1e-4).value)) or next(iter(ladder.plateaus()), None)


def _is_sharp(slope: Slope) -> bool:
    return slope.error < 1e-4 * abs(slope.value)


def _sigmoid_slope(y: Array) -> Array:
    return np.asarray(y * (1 - y))


def _tanh_slope(y: Array) -> Array:
    return np.asarray(1 - y * y)


# From the output y: the right derivative, then that formula given x, and given the squash of y.
_SQUASHES: dict[str, tuple[Callable[[Array], Array], list[Callable[[Array], Array]]]] = {
    "sigmoid's derivative y · (1 − y)": (
        _sigmoid_slope,
        [lambda y: _sigmoid_slope(np.log(y / (1 - y))), lambda y: _sigmoid_slope(sigmoid(y))],
    ),
    "tanh's derivative 1 − y²": (
        _tanh_slope,
        [lambda y: _tanh_slope(np.arctanh(y)), lambda y: _tanh_slope(np.tanh(y))],
    ),
}
