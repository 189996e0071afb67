"""What a fitted estimator shows. Its weights stand once, in `model_`."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

import tinynet as tn
from tinynet.estimators.network import Network, dense_layers
from tinynet.estimators.reading import read_x
from tinynet.estimators.settings import Settings
from tinynet.estimators.sparse import over_sparse
from tinynet.inputs.arrays import Array, Data


class Values(list[Array]):
    """The arrays of some parameters. Assigning to an item assigns to its parameter."""

    def __init__(self, parameters: list[tn.Parameter]) -> None:
        super().__init__(parameter.value for parameter in parameters)
        self._parameters = parameters

    def __setitem__(self, index: Any, new: Any) -> None:
        values = list(self)
        values[index] = new
        shapes, expected = [np.shape(v) for v in values], [v.shape for v in self]
        if shapes != expected:
            raise ValueError(f"the arrays have shapes {shapes}, but {expected} are expected")
        for parameter, value in zip(self._parameters, values):
            parameter.value = value
        super().__setitem__(slice(None), [parameter.value for parameter in self._parameters])

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # a copy is a plain list


class Fitted(Settings):
    model_: tn.Sequential
    _network: Network

    @property
    def out_activation_(self) -> str:
        """It cannot be assigned. A classifier's logits are `model_[:-1].predict(X)`."""
        check_is_fitted(self)
        return self._network.output.name

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, for data in the user's units."""
        check_is_fitted(self)
        return Values([layer.weight for layer in dense_layers(self.model_)])

    @coefs_.setter
    def coefs_(self, arrays: list[Array]) -> None:
        self.coefs_[:] = arrays

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases."""
        check_is_fitted(self)
        return Values([layer.bias for layer in dense_layers(self.model_)])

    @intercepts_.setter
    def intercepts_(self, arrays: list[Array]) -> None:
        self.intercepts_[:] = arrays

    def _outputs(self, x: Data) -> Array:
        check_is_fitted(self)
        model, x = self.model_, read_x(self, x)
        if sparse.issparse(x):
            model, x = over_sparse(model, x, np.zeros(x.shape[1]))
        return model.predict(x)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
