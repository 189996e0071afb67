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
from tinynet.extended.adam import Adam
from tinynet.extended.branches import Concat
from tinynet.extended.builder import mlp
from tinynet.extended.dropout import Dropout
from tinynet.extended.multiclass import CrossEntropy, Softmax
from tinynet.extended.normalization import BatchNorm, Standardize
from tinynet.extended.rectifiers import LeakyReLU, ReLU
from tinynet.files.storage import load, save
from tinynet.support.parameters import Parameter
from tinynet.training.fitting import fit, fit_stream
from tinynet.training.history import History

__version__ = "0.1.0"
