"""Small neural networks in NumPy, with every backward pass written by hand.

To learn how backprop works, read `tinynet/backprop/`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tinynet.backprop.activations import Sigmoid, Tanh
from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer, Parameter
from tinynet.backprop.losses import BCE, MSE, Loss
from tinynet.backprop.optimizers import SGD, Optimizer
from tinynet.backprop.sequential import Sequential
from tinynet.layers.batch_norm import BatchNorm
from tinynet.layers.concat import Concat
from tinynet.layers.dropout import Dropout
from tinynet.layers.exp import Exp
from tinynet.layers.mlp import mlp
from tinynet.layers.rectifiers import LeakyReLU, ReLU
from tinynet.layers.softmax import CrossEntropy, Softmax
from tinynet.layers.standardize import Standardize
from tinynet.optimizers.adam import Adam
from tinynet.optimizers.lbfgs import LBFGS
from tinynet.optimizers.levenberg_marquardt import LevenbergMarquardt
from tinynet.training.fitting import fit, fit_stream
from tinynet.training.history import History

__version__ = "0.3.0"
__all__ = [  # noqa: RUF022
    "Layer", "Parameter", "Dense", "Sigmoid", "Tanh", "ReLU", "LeakyReLU", "Softmax", "Exp",
    "Dropout", "BatchNorm", "Standardize", "Sequential", "Concat", "mlp",
    "Loss", "BCE", "CrossEntropy", "MSE",
    "Optimizer", "SGD", "Adam", "LBFGS", "LevenbergMarquardt",
    "fit", "fit_stream", "fit_many", "History",
    "gradcheck", "check_backward",
    "explain", "diagnose", "jacobian", "save", "load",
]  # fmt: skip

# The rest load on first use, so that `import tinynet` is quick and needs NumPy alone.
if TYPE_CHECKING:
    from tinynet import datasets as datasets
    from tinynet import estimators as estimators
    from tinynet import interop as interop
    from tinynet import plot as plot
    from tinynet import testing as testing
    from tinynet.gradients.layers import gradcheck
    from tinynet.gradients.pairs import check_backward
    from tinynet.inspection.diagnosis import diagnose
    from tinynet.inspection.explanation import explain
    from tinynet.inspection.jacobian import jacobian
    from tinynet.saving.storage import load, save
    from tinynet.training.many import fit_many
else:  # hidden from type checkers, which would take any misspelled name for one of these
    _MODULES = ("datasets", "estimators", "interop", "plot", "testing")
    _FUNCTIONS = {
        "fit_many": "training.many",
        "gradcheck": "gradients.layers",
        "check_backward": "gradients.pairs",
        "explain": "inspection.explanation",
        "diagnose": "inspection.diagnosis",
        "jacobian": "inspection.jacobian",
        "save": "saving.storage",
        "load": "saving.storage",
    }

    def __getattr__(name):
        if name in _MODULES:
            return import_module(f"tinynet.{name}")
        if name in _FUNCTIONS:
            return getattr(import_module(f"tinynet.{_FUNCTIONS[name]}"), name)
        raise AttributeError(f"module 'tinynet' has no attribute {name!r}")

    def __dir__():
        return sorted([*__all__, "__version__"])
