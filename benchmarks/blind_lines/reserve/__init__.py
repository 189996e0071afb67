"""20 cases held in reserve, written without sight of the checker and model-labelled."""

from ..labels import collect
from . import caches, classes, columns, layer_objects, lists, one_function, recurrent, subclasses

CASES = collect(one_function, caches, columns, lists, classes, layer_objects, recurrent, subclasses)
