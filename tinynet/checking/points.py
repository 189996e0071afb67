"""Choose more points to check at, since any one point can hide a mistake.

A gain of 1 hides a forgotten gain, one row hides a mean taken for a sum, and positive inputs hide
the branch for negative ones.
"""

from collections.abc import Iterator

import numpy as np

from tinynet.checking.parts import LossLayer, Part
from tinynet.checking.sites import Arrays, Site, norm
from tinynet.data import FLOAT64, Array
from tinynet.structure import Snapshot

GIVEN, NEARBY, TYPICAL, SPREAD = (
    "the given point",
    "a nearby point",
    "a random point",
    "a far-flung point",
)


def choose_sites(part: Part, rng: "np.random.Generator") -> list[Site]:
    """The given point, then those others at which the forward pass is finite."""
    layer, x = part.layer, part.x
    state = Snapshot(layer, values=False, gradients=False)
    parameters = {name: p.value.astype(FLOAT64) for name, p in layer.named_parameters().items()}
    sites = [Site(layer, state, {"input": x, **parameters}, GIVEN, rng)]

    # A different number of rows from the given one, and enough entries to visit every branch.
    rows = max(len(x) + 3, 200 // max(x[0].size, 1))
    shape = (rows + (rows in x.shape), *x.shape[1:])
    row_sizes = np.minimum(10, 10 ** rng.uniform(-2, 2, shape[:1] + (1,) * (x.ndim - 1)))
    centre = layer.target(shape[0]) if isinstance(layer, LossLayer) else np.zeros(shape)
    inputs = {
        NEARBY: _jitter(x, 0.1, rng),
        TYPICAL: rng.standard_normal(shape),
        SPREAD: row_sizes * rng.uniform(-1, 1, shape) + (centre if centre.shape == shape else 0),
    }
    with Snapshot(layer, values=False, gradients=False):
        tamed = _guards_domain(part) * (2 if x.max() <= 1 else 1)  # to (0, 1), or to positives
    for name, wanted in inputs.items():
        sites[-1].forward()
        state = Snapshot(
            layer, values=False, gradients=False
        )  # one pass on, for other random draws
        for values in _attempts(wanted, x, parameters, tamed, rng):
            try:
                site = Site(layer, state, values, name, rng)
            except Exception:  # the layer refuses this point or this shape
                continue
            if np.isfinite(site.output).all():
                sites.append(site)
                break
    return sites


def _attempts(
    wanted: Array,
    x: Array,
    parameters: Arrays,
    tamed: int,
    rng: "np.random.Generator",
) -> Iterator[Arrays]:
    """The wanted point, then ever tamer ones for a layer with a narrow domain or a fixed shape."""
    moved = {name: _jitter(value, 0.5, rng) for name, value in parameters.items()}
    scaled = {
        name: np.asarray(v * rng.uniform(0.8, 1.2, v.shape)) for name, v in parameters.items()
    }
    for values in (moved, scaled, parameters):
        for draw in (wanted, wanted[: len(x)]):
            size = np.abs(draw)
            inputs = [draw, size + 0.02, (size + 0.02) / (size + 1.04)]
            inputs.append(np.resize(x, draw.shape) * (1 + 0.01 * np.tanh(draw)))
            for candidate in inputs[tamed:]:
                yield {"input": candidate, **values}


def _jitter(array: Array, share: float, rng: "np.random.Generator") -> Array:
    spread = norm(array) / np.sqrt(max(array.size, 1)) or 1.0
    return np.asarray(array + share * spread * rng.standard_normal(array.shape))


def _guards_domain(part: Part) -> bool:
    """Is this given positive input, and clipped near 0 to guard a log or a root?

    Such a layer means nothing below its clip, where its backward is seldom exact.
    """
    try:
        low, lower, edge, by_edge, middle, by_middle = (
            part.layer.forward(np.full(part.x.shape, value))[0]
            for value in (-0.1, -0.2, 1e-6, 2e-6, 0.4, 0.4 + 1e-6)
        )
    except Exception:
        return False
    steep = isinstance(part.layer, LossLayer) or norm(edge - by_edge) > 100 * norm(
        middle - by_middle
    )
    return bool(part.x.min() >= 0 and steep and np.array_equal(low, lower))
