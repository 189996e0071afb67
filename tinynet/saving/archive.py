"""Write and read an .npz of numeric arrays with a JSON header, trusting nothing in it."""

import json
import math
import os
import shutil
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from tinynet.data import Array

VERSION = 1
HEADER = "__header__"
MAX_BYTES = 1 << 30
MAX_HEADER_BYTES = 1 << 24
MAX_ARRAYS = 10_000


def write(path: Path, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Replace the file at `path` in one move, so that a failure leaves the old one whole."""
    text = json.dumps({"format": "tinynet", "version": VERSION, **header})
    members = {HEADER: np.array(text), **arrays}
    # 128 bytes is an .npy's own header.
    _check_limits({f"{name}.npy": array.nbytes + 128 for name, array in members.items()})
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: its folder does not exist")
    draft = path.with_name(f".tinynet-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, array in members.items():
                    with archive.open(f"{name}.npy", "w") as member:
                        npy.write_array(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def read(file: IO[bytes]) -> tuple[dict[str, Any], dict[str, Array]]:
    if not zipfile.is_zipfile(file):
        raise ValueError("it is not a whole .npz archive, so it is empty, cut short or foreign")
    with zipfile.ZipFile(file) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        _check_limits(sizes)
        if f"{HEADER}.npy" not in sizes:
            raise ValueError("it has no tinynet header")
        header = json.loads(_read_array(archive, f"{HEADER}.npy", "U").item())
        if not isinstance(header, dict) or header.get("format") != "tinynet":
            raise ValueError("its header is not tinynet's")
        if header["version"] != VERSION:
            raise ValueError(
                f"it is in format version {header['version']}, and this tinynet reads version "
                f"{VERSION}: upgrade tinynet"
            )
        del sizes[f"{HEADER}.npy"]
        return header, {n.removesuffix(".npy"): _read_array(archive, n, "fiub") for n in sizes}


def _read_array(archive: zipfile.ZipFile, name: str, kinds: str) -> Array:
    with archive.open(name) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is not a plain array")
        shape, by_column, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in kinds:
            found = "a pickle" if dtype.hasobject else dtype
            raise ValueError(f"{name} holds {found}, which tinynet does not read")
        size = math.prod(shape) * dtype.itemsize
        _check_limits({name: size})
        if size != archive.getinfo(name).file_size - member.tell():
            raise ValueError(f"{name} declares shape {shape}, which is not what it holds")
        array = np.frombuffer(member.read(), dtype).reshape(shape, order="F" if by_column else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)


def _check_limits(sizes: dict[str, int]) -> None:
    if sum(sizes.values()) > MAX_BYTES:
        raise ValueError(f"its arrays take {sum(sizes.values()):,} bytes, over the limit of 1 GiB")
    if sizes.get(f"{HEADER}.npy", 0) > MAX_HEADER_BYTES:
        raise ValueError("its header is over the limit of 16 MiB")
    if len(sizes) > MAX_ARRAYS:
        raise ValueError(f"it has {len(sizes):,} arrays, over the limit of {MAX_ARRAYS:,}")
