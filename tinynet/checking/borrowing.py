"""Lend a parameter other arrays for the length of a check."""

from tinynet.backprop.parameter import Parameter
from tinynet.data import Array


def store(parameter: Parameter, value: Array, grad: Array) -> None:
    parameter._value, parameter._grad = value, grad
