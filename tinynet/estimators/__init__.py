"""scikit-learn's MLPClassifier and MLPRegressor, as a layer over `fit`. Begin with base.py."""

from tinynet.extras import needs

with needs("scikit-learn", "tinynet.estimators"):
    import sklearn  # noqa: F401

from tinynet.estimators.classifier import MLPClassifier
from tinynet.estimators.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
