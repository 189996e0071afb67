import sys
import tracemalloc

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import tinynet as tn

X, Y = tn.datasets.gate("xor")


def network(seed=0, **options):
    return tn.mlp([2, 4, 1], output=tn.Sigmoid, rng=seed, **options)


def train(model, x=X, y=Y, lr=0.5, **options):
    options = {"loss": tn.BCE(), "epochs": 5, **options}
    options.setdefault("optimizer", tn.SGD(model.parameters(), lr))
    return tn.fit(model, x, y, **options)


def weights(model):
    return np.concatenate([p.value.ravel() for p in model.parameters()])


def gradients(model):
    return np.concatenate([p.grad.ravel() for p in model.parameters()])


def hand_step(model, loss, optimizer, x, y):
    p, cache = model.forward(x)
    model.backward(loss.backward(p, y), cache)
    optimizer.step()
    return loss(p, y)


@st.composite
def stacks(draw, inputs, depth=2, row_wise=False):
    """A random model of built-in layers, and its output width."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    kinds = ["dense", "dense", tn.Sigmoid, tn.Tanh, tn.ReLU, tn.Softmax, "leaky", "standardize"]
    kinds += ["dropout", "batch norm"] * (not row_wise) + ["nested", "concat"] * (depth > 1)
    layers, width = [], inputs
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=4)):
        if kind == "dense":
            outputs = draw(st.integers(1, 4))
            layer, width = tn.Dense(width, outputs, bias=draw(st.booleans()), rng=rng), outputs
        elif kind == "nested":
            layer, width = draw(stacks(width, depth - 1, row_wise))
        elif kind == "concat":
            (a, left), (b, right) = (draw(stacks(width, depth - 1, row_wise)) for _ in range(2))
            layer, width = tn.Concat(a, b), left + right
        else:
            layer = {
                "leaky": tn.LeakyReLU(rng.uniform(-1, 2)),
                "standardize": tn.Standardize.from_data(rng.normal(size=(5, width))),
                "dropout": tn.Dropout(rng.uniform(0, 0.6), rng=rng),
                "batch norm": tn.BatchNorm(width, momentum=rng.random(), eps=1e-3),
            }.get(kind) or kind()
        layers.append(layer)
    return tn.Sequential(*layers), width


@st.composite
def models_and_inputs(draw, row_wise=False):
    shape = draw(st.integers(1, 5)), draw(st.integers(1, 4))
    x = draw(arrays(np.float64, shape, elements=st.floats(-10, 10, width=32)))
    return draw(stacks(shape[1], row_wise=row_wise))[0], x


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def interrupted(action, after):
    """Run `action` with a Ctrl-C at its nth call or return. False if it ended before that."""
    events = iter(range(after, -1, -1))

    def count(frame, *_):
        # Halfway through NumPy's own errstate, a Ctrl-C leaves it set whatever its caller does.
        if not frame.f_code.co_qualname.startswith("errstate.") and not next(events):
            raise KeyboardInterrupt  # which also turns this profiler off

    sys.setprofile(count)
    try:
        action()
        sys.setprofile(None)  # here as well, as this call is itself an event
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return next(events, None) is None  # it was raised, even if a closing generator swallowed it
