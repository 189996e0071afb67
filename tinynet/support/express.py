"""Predict a few clean rows without opening doors, which would cost as much as the arithmetic."""

import math
from typing import Any

import numpy as np

from tinynet.support.arrays import CHUNK_ROWS, Array
from tinynet.support.originals import ORIGINALS


def express_predict(model: Any, x: Any) -> Array | None:
    """The prediction of a flat, built-in Sequential; None for any other model or input."""
    entry = model._entry
    if entry is None or not entry.is_flat or type(x) is not np.ndarray or x.ndim != 2:
        return None
    dtype, (rows, columns) = entry.parameter.value.dtype, x.shape
    if x.dtype is not dtype or columns != entry.width or rows > CHUNK_ROWS:
        return None
    if not math.isfinite(np.vdot(x, x)):
        return None
    for layer in model.layers:
        cls, own = type(layer), layer.__dict__
        methods = ORIGINALS[cls]
        forward, predict = methods["forward"], methods["predict"]
        if cls.forward is not forward or cls.predict is not predict:
            return None
        if "forward" in own or "predict" in own:
            return None
        if "predict" in cls.__dict__:
            x = predict.__wrapped__(layer, x)
        else:
            x = forward.__wrapped__(layer, x)[0]
    return np.ascontiguousarray(x, dtype)
