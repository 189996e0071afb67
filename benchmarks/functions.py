"""Well-known smooth test functions. Each takes one array per input, and lists the inputs' ranges.

The optimizers' constants were chosen on TUNING. Keep it so, or HELD_OUT will stop being a test.
"""

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt


def borehole(rw, r, tu, hu, tl, hl, length, kw):
    """Water flowing through a borehole between two aquifers."""
    ratio = log(r / rw)
    return 2 * pi * tu * (hu - hl) / (ratio * (1 + tu / tl) + 2 * length * tu / (rw**2 * kw))


def friedman(a, b, c, d, e):
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def peaks(x, y):
    first = 3 * (1 - x) ** 2 * exp(-(x**2) - (y + 1) ** 2)
    second = 10 * (x / 5 - x**3 - y**5) * exp(-(x**2) - y**2)
    return first - second - exp(-((x + 1) ** 2) - y**2) / 3


def gramacy_lee(a, b, c, d):
    return exp(sin((0.9 * (a + 0.48)) ** 10)) + b * c + d


def franke(x, y):
    x, y = 9 * x, 9 * y
    return (
        0.75 * exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def ishigami(a, b, c):
    return sin(a) * (1 + 0.1 * c**4) + 7 * sin(b) ** 2


def circuit(rb1, rb2, rf, rc1, rc2, beta):
    """The midpoint voltage of a push-pull amplifier with no output transformer."""
    base, gain = 12 * rb2 / (rb1 + rb2), beta * (rc2 + 9)
    return ((base + 0.74) * gain + 11.35 * rf + 0.74 * rf * gain / rc1) / (gain + rf)


def piston(mass, area, volume, spring, pressure, outside, inside):
    """The time that a piston takes over one cycle."""
    gas = pressure * volume * outside / inside
    force = pressure * area + 19.62 * mass - spring * volume / area
    filled = area / (2 * spring) * (sqrt(force**2 + 4 * spring * gas) - force)
    return 2 * pi * sqrt(mass / (spring + area**2 * gas / filled**2))


def wing(area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint):
    """The weight of a light aircraft's wing."""
    c = cos(np.radians(sweep))
    shape = (aspect / c**2) ** 0.6 * taper**0.04 * (100 * thickness / c) ** -0.3
    loading = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * area**0.758 * shape * loading + area * paint


# Each is the function, its inputs' lowest values, and their highest.
TUNING = {
    "Borehole": (
        borehole,
        [0.05, 100, 63_070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50_000, 115_600, 1110, 116, 820, 1680, 12_045],
    ),
    "Friedman 1": (friedman, [0] * 5, [1] * 5),
    "Peaks": (peaks, [-3] * 2, [3] * 2),
    "Gramacy and Lee": (gramacy_lee, [0] * 4, [1] * 4),
}
HELD_OUT = {
    "Franke": (franke, [0] * 2, [1] * 2),
    "Ishigami": (ishigami, [-pi] * 3, [pi] * 3),
    "OTL circuit": (circuit, [50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300]),
    "Piston": (
        piston,
        [30, 0.005, 0.002, 1000, 90_000, 290, 340],
        [60, 0.02, 0.01, 5000, 110_000, 296, 360],
    ),
    "Wing weight": (
        wing,
        [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025],
        [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08],
    ),
}


def sample(function, low, high, rows):
    """Inputs drawn evenly from their ranges, and the function's values as a column."""
    x = np.random.default_rng(0).uniform(low, high, (rows, len(low)))
    return x, function(*x.T)[:, None]
