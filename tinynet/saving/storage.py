"""`save` and `load`."""

import os
from pathlib import Path

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.data import Array, Seed, float_dtype
from tinynet.saving import archive
from tinynet.saving.blueprints import arrays_of, build, check_fit, fill, records_of
from tinynet.structure import InputSpec, check_dtypes, check_instance


def save(model: Layer, path: str | os.PathLike[str]) -> None:
    """Write the whole model to one .npz file at exactly `path`, or leave the old file as it was."""
    check_instance(model, Layer, "model")
    check_dtypes(model)
    arrays, dtype = arrays_of(model), InputSpec(model).dtype
    header = {"dtype": None if dtype is None else dtype.name, "layers": records_of(model)}
    try:
        _check_values(model, arrays)
        archive.write(Path(path), header, arrays)
    except ValueError as error:
        raise ValueError(f"cannot save the model to {path}: {error}") from None


def load(path: str | os.PathLike[str], *, into: Layer | None = None, rng: Seed = None) -> Layer:
    """Rebuild a saved model of built-in layers, or fill `into`, which may hold your own.

    Nothing in the file is run or imported. `rng` seeds any rebuilt Dropout layers.
    """
    if into is not None:
        check_instance(into, Layer, "into")
    generator = np.random.default_rng(rng)
    with Path(path).open("rb") as file:
        try:
            header, arrays = archive.read(file)
            records = header["layers"]
            dtype = None if header["dtype"] is None else float_dtype(header["dtype"])
            model = build(records, arrays, "", generator) if into is None else into
            check_fit(model, records, arrays)
            _check_values(model, arrays)
            if any(arrays[name].dtype != dtype for name in model.named_parameters()):
                raise ValueError(f"its weights are not all {dtype}, as its header says")
        except Exception as error:  # damage surfaces from zipfile, zlib, json and NumPy alike
            cause = error if type(error) is ValueError else f"it is damaged ({error!r:.200})"
            raise ValueError(f"cannot load {path}: {cause}") from None
    if dtype is not None:
        model.astype(dtype)
    fill(model, records, arrays)
    return model


def _check_values(model: Layer, arrays: dict[str, Array]) -> None:
    parameters = model.named_parameters()
    for name, array in arrays.items():
        is_statistic = name.endswith(("running_mean", "running_var"))
        if (name in parameters or is_statistic) and not np.isfinite(array).all():
            raise ValueError(f"its array {name} holds NaN or inf")
        if name.endswith("running_var") and (array < 0).any():
            raise ValueError(f"its array {name} holds a negative variance")
