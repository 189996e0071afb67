"""Users' own layers, as they were when the frozen files beside this one were written.

version1_own_layers.npz is `used_model()` as saved by the first release. Never regenerate it.
"""

import numpy as np

import tinynet as tn

X = np.array([[0.0, 1.0], [2.0, -1.0], [0.5, 0.25]])


class Tracker(tn.Layer):
    temperature = 1.0

    def __init__(self):
        self.gains = {"all": [tn.Parameter(np.ones(2))]}
        self.function, self.rng = np.tanh, np.random.default_rng(0)
        self.mean, self.seen, self.lowest = None, [], np.full(2, np.inf)
        self.stats = {0: (np.zeros(2), "first")}
        self.window, self.counts = (1, (2, 3)), {"rows": 0}
        self.metadata, self.output_names = {"unit": "none"}, ["u", "v"]

    def forward(self, x):
        return self.function(x * self.gains["all"][0].value / self.temperature), None


class Block(tn.Sequential):
    def __init__(self, rng):
        super().__init__(tn.Dense(2, 2, rng=rng), tn.BatchNorm(2), tn.Dropout(0.1, rng=rng))
        self.passes = 0


class Shifted(tn.Dense):
    def __init__(self, rng):
        super().__init__(2, 2, bias=False, rng=rng)
        self.shift = np.zeros(2)

    def forward(self, x):
        y, cache = super().forward(x)
        return y + self.shift, cache


def fresh_model(seed=1):
    rng = np.random.default_rng(seed)
    return tn.Sequential(Block(rng), Shifted(rng), Tracker())


def used_model():
    model = fresh_model(0)
    block, shifted, tracker = model
    block.forward(X)
    block.passes, block[2].p = 1, 0.3
    shifted.shift += [0.5, -0.25]
    tracker.gains["all"][0].value *= 2
    tracker.temperature, tracker.mean, tracker.seen = 2.5, np.array([1.0, 2.0]), [X[0], X[1]]
    tracker.stats[0][0][:] = 7
    tracker.window, tracker.counts = (4, (5, 6)), {"rows": 3}
    tracker.metadata, tracker.output_names = {"unit": "kg"}, ["p", "q"]
    model.input_names, model.classes = ("a", "b"), np.array([3, 5])
    return model
