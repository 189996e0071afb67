"""Held-out, model-labelled backprop code, right and wrong, for testing a gradient checker."""

from . import costs, elementwise, pairs, stateful
from .case import Case

CASES: list[Case] = [*elementwise.CASES, *pairs.CASES, *stateful.CASES, *costs.CASES]

__all__ = ["CASES", "Case"]
