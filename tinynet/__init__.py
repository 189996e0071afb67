"""Small neural networks in NumPy, with every backward pass written by hand.

To learn how backprop works, read `tinynet/backprop/`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tinynet.backprop.activations import Sigmoid, Tanh
from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import BCE, MSE, Loss
from tinynet.backprop.optimizers import SGD, Optimizer
from tinynet.backprop.sequential import Sequential
from tinynet.extended.adam import Adam
from tinynet.extended.branches import Concat
from tinynet.extended.builder import mlp
from tinynet.extended.dropout import Dropout
from tinynet.extended.multiclass import CrossEntropy, Softmax
from tinynet.extended.normalization import BatchNorm, Standardize
from tinynet.extended.rectifiers import LeakyReLU, ReLU
from tinynet.support.parameters import Parameter
from tinynet.training.fitting import fit, fit_stream
from tinynet.training.history import History

if TYPE_CHECKING:
    from tinynet.checking.checker import gradcheck
    from tinynet.files.storage import load, save
    from tinynet.seeing.diagnosis import diagnose
    from tinynet.seeing.explanation import explain
    from tinynet.training.many import fit_many

__version__ = "0.1.0"
__all__ = [  # noqa: RUF022
    "Layer", "Parameter", "Dense", "Sigmoid", "Tanh", "ReLU", "LeakyReLU", "Softmax",
    "Dropout", "BatchNorm", "Standardize", "Sequential", "Concat", "mlp",
    "Loss", "BCE", "CrossEntropy", "MSE", "Optimizer", "SGD", "Adam",
    "fit", "fit_stream", "fit_many", "History",
    "gradcheck", "explain", "diagnose", "save", "load",
]  # fmt: skip

# These load on first use, so that `import tinynet` is quick and needs NumPy alone.
_MODULES = ("datasets", "estimators", "interop", "plot", "testing")
_FUNCTIONS = {
    "fit_many": "training.many",
    "gradcheck": "checking.checker",
    "explain": "seeing.explanation",
    "diagnose": "seeing.diagnosis",
    "save": "files.storage",
    "load": "files.storage",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"tinynet.{name}")
    if name in _FUNCTIONS:
        return getattr(import_module(f"tinynet.{_FUNCTIONS[name]}"), name)
    raise AttributeError(f"module 'tinynet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
