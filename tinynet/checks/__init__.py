"""The checks that stand at the top of the built-in methods.

Each returns at once if its arguments already fit, converts them if they can be made to, and
otherwise raises an error that says what to do. None keeps any state.
"""

from tinynet.checks.layers import as_batch, as_gradient, as_output, check_cache, check_result
from tinynet.checks.losses import as_pair, check_probabilities, convert_arguments
from tinynet.checks.parameters import as_parameter_list, fitted_to
from tinynet.checks.predicting import pair_predict, predict_by_forward, predict_with, predict_within

__all__ = [
    "as_batch",
    "as_gradient",
    "as_output",
    "as_pair",
    "as_parameter_list",
    "check_cache",
    "check_probabilities",
    "check_result",
    "convert_arguments",
    "fitted_to",
    "pair_predict",
    "predict_by_forward",
    "predict_with",
    "predict_within",
]
