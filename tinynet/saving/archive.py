"""Write and read an .npz of plain arrays with a JSON header, trusting nothing in it."""

import io
import json
import math
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from tinynet.inputs.arrays import Array

VERSION = 2
HEADER = "__header__"
ARRAY_KINDS = "biufcSUMm"  # numbers, text, dates and durations; objects would need a pickle
MAX_BYTES = 1 << 30
MAX_HEADER_BYTES = 1 << 24
MAX_ARRAYS = 10_000


def pack(header: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Array]:
    """The archive's members, refused if `read` would refuse their size."""
    members = {HEADER: np.array(json.dumps(header)), **arrays}
    # An .npy's own header takes 320 bytes at most.
    _check_limits({f"{name}.npy": array.nbytes + 320 for name, array in members.items()})
    return members


def write(file: IO[bytes], members: dict[str, Array]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, array, allow_pickle=False)


def read(file: IO[bytes]) -> tuple[dict[str, Any], dict[str, Array]]:
    if not file.seekable():  # such as a pipe; a zip's index is at its end
        file = _copy_of(file)
    if not zipfile.is_zipfile(file):
        raise ValueError("it is not a whole .npz archive, so it is empty, cut short or foreign")
    with zipfile.ZipFile(file) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        _check_limits(sizes)
        if sizes.pop(f"{HEADER}.npy", None) is None:
            raise ValueError("it has no tinynet header")
        header = json.loads(_read_array(archive, f"{HEADER}.npy").item())
        if not isinstance(header, dict) or header.get("format") != "tinynet":
            raise ValueError("its header is not tinynet's")
        if header["version"] not in range(1, VERSION + 1):
            raise ValueError(
                f"it is in format version {header['version']!a:.20}, and this tinynet reads up to "
                f"version {VERSION}: upgrade tinynet"
            )
        return header, {name.removesuffix(".npy"): _read_array(archive, name) for name in sizes}


def _copy_of(stream: IO[bytes]) -> io.BytesIO:
    copy = io.BytesIO()
    while chunk := stream.read(1 << 20):
        copy.write(chunk)
        if copy.tell() > MAX_BYTES + MAX_HEADER_BYTES:  # with room for the zip's own records
            raise ValueError("it is over the limit of 1 GiB")
    return copy


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed in a way that NumPy does not use")
    with archive.open(entry) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is not a plain array")
        shape, by_column, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in ARRAY_KINDS:
            found = "a pickle" if dtype.hasobject else dtype
            raise ValueError(f"{name} holds {found}, which tinynet does not read")
        size = math.prod(shape) * dtype.itemsize
        _check_limits({name: size})
        if size != entry.file_size - member.tell():
            raise ValueError(f"{name} declares shape {shape}, which is not what it holds")
        array = np.frombuffer(member.read(size), dtype)
    array = array.reshape(shape, order="F" if by_column else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)


def _check_limits(sizes: dict[str, int]) -> None:
    if sum(sizes.values()) > MAX_BYTES:
        raise ValueError(f"its arrays take {sum(sizes.values()):,} bytes, over the limit of 1 GiB")
    if sizes.get(f"{HEADER}.npy", 0) > MAX_HEADER_BYTES:
        raise ValueError("its header is over the limit of 16 MiB: keep long lists in arrays")
    if len(sizes) > MAX_ARRAYS:
        raise ValueError(f"it has {len(sizes):,} arrays, over the limit of {MAX_ARRAYS:,}")
