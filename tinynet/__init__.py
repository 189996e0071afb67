"""Small neural networks in NumPy, with every backward pass written by hand.

To learn how backprop works, read `tinynet/backprop/`.
"""

from tinynet.backprop.activations import Sigmoid, Tanh
from tinynet.backprop.dense import Dense
from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import BCE, MSE, Loss
from tinynet.backprop.optimizers import SGD, Optimizer
from tinynet.backprop.sequential import Sequential
from tinynet.checking.checker import gradcheck
from tinynet.layers.builder import mlp
from tinynet.support.parameters import Parameter
from tinynet.training.fitting import fit, fit_stream
from tinynet.training.history import History

__version__ = "0.1.0"
