"""A layer with each kind of attribute, and a run of each optimizer, as 0.2.0 saved them.

version2_every_kind.npz is `used_model()`, and version2_SGD.npz and its like are `trained(name)`.
Never regenerate them.
"""

import collections
import dataclasses
import enum
import logging
import random
import threading
import types
from pathlib import Path

import numpy as np

import tinynet as tn

Mode = enum.Enum("Mode", "SUM MEAN")
Pair = collections.namedtuple("Pair", "low high")
LOCK = threading.Lock()


@dataclasses.dataclass(slots=True)
class Moments:
    mean: object = None


class Keeper(tn.Layer):
    __slots__ = ("slot",)

    def __init__(self):
        self.gains = {"all": [tn.Parameter(np.ones(2))]}
        self.inner = (tn.Dense(2, 2, init="zeros"),)
        self.code = [np.tanh, np, np.float32, logging.getLogger("keeper"), LOCK]
        self.supplied = [Mode.SUM, Pair(0, 0), Moments(), collections.defaultdict(list)]


def fresh_model():
    return tn.Sequential(tn.LeakyReLU(), Keeper())


def used_model():
    model = fresh_model()
    keeper = model[1]
    model[0].astype(np.float64)
    keeper.gains["all"][0].value *= 3
    keeper.inner[0].bias.value += 2
    keeper.slot, keeper.parent = np.arange(3.0), model
    keeper.supplied = [Mode.MEAN, Pair(1, np.ones(2)), Moments(np.full(2, 0.5))]
    keeper.supplied.append(collections.defaultdict(list, a=[1]))
    keeper.values = [
        *(None, True, 2**80, float("inf"), float("nan"), "é", b"\0b", 1 + 2j),
        *(np.float32(0.1), np.uint8(3), np.True_, np.str_("a"), np.dtype("f4"), Path("a/b")),
        *((1, [2.0]), {3}, frozenset([4]), np.s_[..., 1:], range(3), {1: "a", (2, 3): None}),
        *(collections.deque([np.ones(1)], 4), collections.Counter("aab")),
        *(collections.OrderedDict(b=1), types.SimpleNamespace(a=[1])),
        *(np.array(["ä", "bc"]), np.array([b"x"]), np.array([1j]), np.array([True]), np.array(2.5)),
        *(np.array(["2020-01-01"], "M8[D]"), np.array([3], "m8[s]"), np.empty((0, 3))),
        *(np.arange(6, dtype="i2").reshape(2, 3).T, np.array([[1, "a", None]], object)),
    ]
    keeper.shared = [table := {"a": 1}, table]
    keeper.generators = [random.Random(0), np.random.RandomState(1)]
    for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"):
        keeper.generators.append(np.random.Generator(getattr(np.random, name)(2)))
    for generator in keeper.generators:
        generator.random()
    return model


SETTINGS = {
    "SGD": {"lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 0.01},
    "Adam": {"lr": 0.02, "betas": (0.8, 0.9), "eps": 1e-6},
    "LBFGS": {"memory": 4, "weight_decay": 1e-4},
    "LevenbergMarquardt": {"weight_decay": [1e-3, 0, 1e-3, 0]},
}


def train(model, optimizer):
    x = np.linspace(-1, 1, 20)
    return tn.fit(model, x, np.sin(3 * x), loss=tn.MSE(), optimizer=optimizer, epochs=5)


def trained(name):
    model = tn.mlp([1, 3, 1], rng=0)
    optimizer = getattr(tn, name)(model.parameters(), **SETTINGS[name])
    train(model, optimizer)
    return model, optimizer
