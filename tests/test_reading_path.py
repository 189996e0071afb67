"""What is read is what runs."""

import ast
import inspect
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import tinynet as tn
from tests.helpers import X, Y, hand_step, network, train, weights
from tests.specimens import Gain, normal
from tinynet.model.built_ins import BUILT_INS

PACKAGE = Path(tn.__file__).parent


def calls_in(action):
    """The qualified name of every function in the reading path that runs, in order."""
    names = []

    def note(frame, event, _):
        if event == "call" and Path(frame.f_code.co_filename).parent.name == "backprop":
            names.append(frame.f_code.co_qualname)

    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(None)
    return names


def test_each_step_of_fit_runs_each_formula_in_order():
    model = network()
    step = [
        *("step", "Sequential.forward"),
        *("Dense.forward", "Tanh.forward", "Dense.forward", "Sigmoid.forward"),
        *("Loss.forward", "BCE.terms", "BCE.backward", "Sequential.backward"),
        *("Sigmoid.backward", "Dense.backward", "Tanh.backward", "Dense.backward", "SGD.step"),
    ]
    names = calls_in(lambda: train(model, epochs=3))
    formulas = [name for name in names[names.index("step") :] if name in step]
    assert formulas[: 3 * len(step)] == 3 * step


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("activations.py", "clip_probability(sigmoid(x))", "clip_probability(sigmoid(-x))"),
        ("activations.py", "grad * y * (1.0 - y)", "grad * y"),
        ("activations.py", "np.tanh(x)", "np.tanh(2 * x)"),
        ("dense.py", "sum_over_rows(grad)  #", "sum_over_rows(-grad)  #"),
        ("dense.py", "return grad.dot(weight.T)", "return 2 * grad.dot(weight.T)"),
        (
            "sequential.py",
            "grad = layer.backward(grad, cache)",
            "grad = layer.backward(grad / 2, cache)",
        ),
        ("losses.py", "mean(self.terms(p, t))", "self.terms(p, t).sum()"),
        ("losses.py", "return -t * np.log(p)", "return -2 * t * np.log(p)"),
        ("losses.py", "(p * (1.0 - p)) / p.size", "(p * (1.0 - p))"),
        ("optimizers.py", "value -= lr * grad", "value -= lr * grad / 2"),
        ("step.py", "    optimizer.step()", ""),
    ],
)
def test_an_edit_to_a_formula_shows_in_fit(file, old, new, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "tinynet")
    source = tmp_path / "tinynet" / "backprop" / file
    text = source.read_text("utf-8")
    assert text.count(old) == 1
    source.write_text(text.replace(old, new), "utf-8")
    program = (
        "import tinynet as tn; m = tn.mlp([2, 4, 1], output=tn.Sigmoid, rng=0); "
        "o = tn.SGD(m.parameters(), 0.5); x, y = tn.datasets.gate('xor'); "
        "print(tn.fit(m, x, y, loss=tn.BCE(), optimizer=o, epochs=5).loss[-1])"
    )
    edited = float(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path))
    assert edited != pytest.approx(train(network()).loss[-1], rel=1e-6)


def stateful(dtype):
    layers = tn.Standardize.from_data(X), tn.Dense(2, 4, rng=0), tn.BatchNorm(4)
    branches = tn.Concat(tn.ReLU(), tn.Dropout(0.2, rng=1))
    return tn.Sequential(*layers, branches, tn.Dense(8, 2, rng=2), tn.Softmax()).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("make_optimizer", [tn.Adam, lambda p: tn.SGD(p, 0.3, momentum=0.5)])
@pytest.mark.parametrize(
    ("make", "loss", "y"),
    [
        (lambda dtype: network(dtype=dtype), tn.BCE(), Y),
        (lambda dtype: tn.Sequential(tn.Tanh(), Gain(2), network()).astype(dtype), tn.MSE(), Y),
        (stateful, tn.CrossEntropy(), Y),
        (stateful, tn.CrossEntropy(), np.tile([0.33, 0.66], (4, 1))),
    ],
)
def test_a_full_batch_fit_is_the_hand_written_loop_bit_for_bit(
    make, loss, y, make_optimizer, dtype
):
    x, model, twin = X + normal(4, 2) / 7, make(dtype), make(dtype)
    train(model, x, y, loss=loss, optimizer=make_optimizer(model.parameters()), epochs=40)
    optimizer = make_optimizer(twin.parameters())
    for _ in range(40):
        hand_step(twin, loss, optimizer, x, y)
    np.testing.assert_array_equal(weights(model), weights(twin), strict=True)
    np.testing.assert_array_equal(model(x), twin(x), strict=True)


def test_no_built_in_method_and_no_users_pass_is_wrapped():
    for cls in [*(getattr(tn, name) for name in BUILT_INS), Gain]:
        for name in ("forward", "backward", "predict", "step"):
            if method := getattr(cls, name, None):
                assert inspect.unwrap(method) is method
                assert method.__code__.co_qualname.endswith(f".{name}")


def test_an_error_in_a_users_backward_shows_the_algorithm():
    class Broken(tn.Tanh):
        def backward(self, grad, y):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError) as caught:
        train(network(activation=Broken))
    frames = [frame.name for frame in traceback.extract_tb(caught.tb)]
    assert frames[-3:] == ["step", "backward", "backward"]


def imports_of(file):
    nodes = ast.parse(file.read_text("utf-8")).body
    modules = {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)}
    return {module for module in modules if module.startswith("tinynet.")}


def test_the_reading_path_leans_on_two_folders():
    used = {module for file in (PACKAGE / "backprop").glob("*.py") for module in imports_of(file)}
    assert {module.split(".")[1] for module in used} == {"backprop", "inputs", "model"}


def test_imports_point_one_way():
    order = ["inputs", "model", "backprop", "layers", "optimizers", "training"]
    order += ["gradients", "inspection", "saving", "plot", "estimators", "course"]
    for level, folder in enumerate(order):
        for file in (PACKAGE / folder).rglob("*.py"):
            used = {module.split(".")[1] for module in imports_of(file)}
            assert not used & set(order[level + 1 :]), file


def test_importing_allocates_nothing_and_changes_no_setting():
    code = (
        "import numpy as np, tracemalloc, warnings; before = np.geterr(), warnings.filters[:]; "
        "tracemalloc.start(); import tinynet; "
        "assert (np.geterr(), warnings.filters) == before; "
        "print(tracemalloc.get_traced_memory()[1])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 8e6


def test_fit_skips_the_gradient_of_the_data_and_nothing_else():
    returned = []

    def note(frame, event, value):
        if event == "return" and frame.f_code is tn.Dense.backward.__code__:
            returned.append(value is not None)

    sys.setprofile(note)
    train(tn.Sequential(network()), epochs=1)
    sys.setprofile(None)
    assert returned == [True, False]
