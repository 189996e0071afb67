"""Read X, y and the weights by scikit-learn's rules, and tables by tinynet's."""

from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import _check_sample_weight, check_X_y, validate_data

from tinynet.inputs.arrays import Array, Data, Names
from tinynet.inputs.tables import as_numbers, check_aligned, column_names
from tinynet.training.reading import target_order

CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


def read_examples(
    estimator: Any, x: Data, y: Data, sample_weight: Data, resumes: bool
) -> tuple[Any, Array, Array | None]:
    """x as floats, y as it was given, and the weights. The estimator notes x's columns."""
    check_aligned(X=x, y=y, sample_weight=sample_weight)
    if np.ma.is_masked(y):
        raise ValueError("y has masked values: drop those rows")
    if resumes and estimator.model_.output_names and (order := target_order(estimator.model_, y)):
        y = as_numbers(y, "y", order)
    y = y.toarray() if sparse.issparse(y) else y
    names = estimator.model_.input_names if resumes else column_names(x)
    is_numbered = any(isinstance(label, Number) for label in getattr(x, "columns", ()))
    if resumes and names and column_names(x):
        x, y = check_X_y(_numbers(x, names), y, multi_output=True, **CHECKS)
    else:
        x = _numbers(x, None)
        x, y = validate_data(estimator, x, y, reset=not resumes, multi_output=True, **CHECKS)
    if names and not resumes and not is_numbered:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    if sample_weight is None:
        return x, y, None
    weights = _check_sample_weight(sample_weight, x, dtype=np.float64, ensure_non_negative=True)
    if not weights.any():
        raise ValueError("sample_weight is all zero: give some row a weight above zero")
    return x, y, weights


def read_x(estimator: Any, x: Data) -> Any:
    names = estimator.model_.input_names
    if names and column_names(x):
        return _numbers(x, names)
    return validate_data(estimator, _numbers(x, None), reset=False, **CHECKS)


def _numbers(x: Data, names: Names) -> Data:
    """Read the forms that scikit-learn would misread (masks, dates) or explain less well (text)."""
    kind = getattr(getattr(x, "dtype", None), "kind", None)
    if kind in ("m", "M", "U", "S") or isinstance(x, np.ma.MaskedArray) or column_names(x):
        return as_numbers(x, "X", names)
    return x
