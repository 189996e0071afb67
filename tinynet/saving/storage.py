"""`save` and `load`."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.optimizers import Optimizer
from tinynet.inputs.arrays import Array, Seed
from tinynet.inputs.settings import check_instance
from tinynet.model.container import check_dtypes
from tinynet.model.tree import dtype_of, walk
from tinynet.saving import archive
from tinynet.saving.decoding import Decoder, MismatchError
from tinynet.saving.encoding import Encoder
from tinynet.saving.models import ModelReader, describe_layer
from tinynet.saving.optimizers import PREFIX, describe_optimizer, plan_optimizer
from tinynet.saving.replacing import replacing
from tinynet.text import escaped

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


def save(model: Layer, path: File, *, optimizer: Optimizer | None = None) -> None:
    """Write the whole model to one .npz file at exactly `path`, or leave the old file as it was.

    With a built-in `optimizer`, the run can be resumed. `path` may be an open binary file.
    """
    check_instance(model, Layer, "model")
    if optimizer is not None:
        check_instance(optimizer, Optimizer, "optimizer")
    check_dtypes(model)
    opened = _opened(path, replacing)
    with _saying(f"cannot save the model to {_name(path)}"):
        header, arrays = _describe(model, optimizer)
        members = archive.pack(header, arrays)
        _rehearse_load(header, arrays, model, optimizer)
    with opened as file:
        archive.write(file, members)


def load(
    path: File, *, into: Layer | None = None, optimizer: Optimizer | None = None, rng: Seed = None
) -> Layer:
    """Rebuild a saved model of built-in layers, or fill `into`, which may hold your own.

    `optimizer`, made from the parameters of `into`, gets the saved settings and state. Generators
    go on from where they were, unless `rng` is given, which seeds any rebuilt Dropout layers.
    Nothing in the file is run or imported, and a load that fails changes nothing.
    """
    if into is not None:
        check_instance(into, Layer, "into")
    if optimizer is not None:
        check_instance(optimizer, Optimizer, "optimizer")
        if into is None:
            raise ValueError("optimizer needs into=, the model whose parameters it was made from")
    generator = None if rng is None else np.random.default_rng(rng)
    with _opened(path, lambda at: at.open("rb")) as file, _saying(f"cannot load {_name(path)}"):
        header, arrays = archive.read(file)
        decoder = Decoder(arrays, generator)
        model = _plan(header, decoder, into, optimizer)
    for change in decoder.changes:
        change()
    return model


def _describe(model: Layer, optimizer: Optimizer | None) -> tuple[dict[str, Any], dict[str, Array]]:
    found, dtype = list(walk(model)), dtype_of(model)
    encoder = Encoder(found)
    header: dict[str, Any] = {"format": "tinynet", "version": archive.VERSION}
    header["dtype"] = None if dtype is None else dtype.name
    header["layers"] = {}
    for position, item in found:
        if isinstance(item, Layer):
            if position in header["layers"]:
                raise ValueError(f"two layers are both at {position}: rename a key or attribute")
            header["layers"][position] = describe_layer(item, position, encoder)
    if optimizer is not None:
        header["optimizer"] = describe_optimizer(optimizer, encoder)
    return header, encoder.arrays


def _rehearse_load(
    header: dict[str, Any], arrays: dict[str, Array], model: Layer, optimizer: Optimizer | None
) -> None:
    """Make every check that `load` will, so that no file is written that cannot be read."""
    stands_alone = all(record["built_in"] for record in header["layers"].values())
    try:
        decoder = Decoder(arrays, None)
        _plan(header, decoder, None if stands_alone else model, None)
    except MismatchError as error:
        raise ValueError(
            f"a built-in layer holds {error.saved} at {error.path}, which a file cannot rebuild: "
            "remove it, or give it to a subclass and load with into="
        ) from None
    if optimizer is not None:
        decoder.by_position = dict(model.named_parameters())
        plan_optimizer(header["optimizer"], optimizer, decoder)


def _plan(
    header: dict[str, Any], decoder: Decoder, into: Layer | None, optimizer: Optimizer | None
) -> Layer:
    """Make every check and return the model. Running the decoder's `changes` then fills it in."""
    reader = ModelReader(header, decoder)
    model = reader.build() if into is None else into
    reader.plan(model)
    if optimizer is not None:
        plan_optimizer(header.get("optimizer"), optimizer, decoder)
    for name in sorted(decoder.unread):
        if not ("optimizer" in header and name.startswith(PREFIX)):
            raise ValueError(f"its array {name} is extra")
    return model


def _opened(
    path: File, open_path: Callable[[Path], AbstractContextManager[IO[bytes]]]
) -> AbstractContextManager[IO[bytes]]:
    if isinstance(path, str | os.PathLike):
        return open_path(Path(path))
    if isinstance(path, io.TextIOBase) or not (hasattr(path, "read") or hasattr(path, "write")):
        raise TypeError(f"path must be a path or an open binary file, not {type(path).__name__}")
    return nullcontext(path)


def _name(path: File) -> object:
    return path if isinstance(path, str | os.PathLike) else getattr(path, "name", "the open file")


@contextmanager
def _saying(failure: str) -> Iterator[None]:
    """Turn any error into one ValueError: damage surfaces from zipfile, json and NumPy alike."""
    try:
        yield
    except Exception as error:
        is_ours = type(error) in (ValueError, MismatchError)
        cause = error if is_ours else f"it is damaged ({error!r:.200})"
        raise ValueError(f"{failure}: {escaped(str(cause))}") from None  # it quotes the file
