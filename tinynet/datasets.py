"""Small problems in the plane. Each gives x of shape (rows, 2) and whole-number labels y."""

import numpy as np

from tinynet.inputs.arrays import Array, Seed
from tinynet.inputs.settings import count, number

__all__ = ["gate", "moons", "quadrant_xor", "rings", "spirals"]

_TRUTH_TABLES = {
    "and": (0, 0, 0, 1),
    "or": (0, 1, 1, 1),
    "nand": (1, 1, 1, 0),
    "nor": (1, 0, 0, 0),
    "xor": (0, 1, 1, 0),
    "xnor": (1, 0, 0, 1),
}


def gate(
    name: str, *, copies: int = 1, noise: float = 0.0, rng: Seed = None
) -> tuple[Array, Array]:
    """A logic gate on the corners (0, 0), (0, 1), (1, 0), (1, 1), in that order.

    With `copies` of each corner the rows are shuffled. `noise` adds a uniform draw from [0, noise).
    """
    if str(name).lower() not in _TRUTH_TABLES:
        raise ValueError(f"name must be one of {list(_TRUTH_TABLES)}, not {name!r}")
    rng = np.random.default_rng(rng)
    corners = np.arange(4) if count(copies, "copies") == 1 else rng.permutation(4 * copies) % 4
    x = np.column_stack(np.divmod(corners, 2)) + rng.uniform(
        0, number(noise, "noise"), (4 * copies, 2)
    )
    return x, np.array(_TRUTH_TABLES[name.lower()])[corners]


def quadrant_xor(rows: int = 2000, *, rng: Seed = None) -> tuple[Array, Array]:
    """Points uniform in [−10, 10]², of class 1 where the two signs differ."""
    x = np.random.default_rng(rng).uniform(-10, 10, (count(rows, "rows"), 2))
    return x, (x[:, 0] * x[:, 1] < 0).astype(int)


def rings(rows: int = 200, *, noise: float = 0.08, rng: Seed = None) -> tuple[Array, Array]:
    """Class 0 on a circle of radius 1, inside class 1 on a circle of radius 2."""
    y, along, scatter = _draw(rows, 2, noise, rng)
    return _polar(1 + y, 2 * np.pi * along) + scatter, y


def moons(rows: int = 200, *, noise: float = 0.1, rng: Seed = None) -> tuple[Array, Array]:
    """Two interlocking half circles."""
    y, along, scatter = _draw(rows, 2, noise, rng)
    return _polar(np.ones(rows), np.pi * (along + y)) + np.outer(y, [1, 0.5]) + scatter, y


def spirals(
    rows: int = 300, *, classes: int = 2, noise: float = 0.02, rng: Seed = None
) -> tuple[Array, Array]:
    """One arm per class, each making a turn and a quarter."""
    y, along, scatter = _draw(rows, count(classes, "classes"), noise, rng)
    return _polar(0.1 + 0.9 * along, 2 * np.pi * (1.25 * along + y / classes)) + scatter, y


def _draw(rows: int, classes: int, noise: float, seed: Seed) -> tuple[Array, Array, Array]:
    """Balanced, shuffled labels; how far along its curve each point lies; Gaussian scatter."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(count(rows, "rows")) % classes
    return y, rng.random(rows), rng.normal(0, number(noise, "noise"), (rows, 2))


def _polar(radius: Array, angle: Array) -> Array:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
