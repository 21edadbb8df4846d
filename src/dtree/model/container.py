"""The envelope of a model file: a JSON header and named arrays, under one checksum. See docs/format.md."""

import json
import os
import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.model.streams import File, opened_for_writing, require_binary, write_all

VERSION = 2
_MAGIC = b"\x89dtree\r\n"
_SIZES = struct.Struct("<QQ")  # of the header, and of the arrays
_CHECKSUM = struct.Struct("<I")
# Plain values only: no objects, no records, nothing of size zero or that differs between platforms.
_DTYPE = re.compile(r"\|(b1|[iu]1|S[1-9]\d*)|<([iuf][248]|U[1-9]\d*|[mM]8\[\w+\])")


def is_storable(dtype: np.dtype[Any]) -> bool:
    return _DTYPE.fullmatch(dtype.str.replace(">", "<")) is not None


def write(file: File, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
    arrays = {name: np.ascontiguousarray(each, each.dtype.newbyteorder("<")) for name, each in arrays.items()}
    listing = [{"name": name, "dtype": each.dtype.str, "length": len(each)} for name, each in arrays.items()]
    text = json.dumps({"version": VERSION, **header, "arrays": listing}, separators=(",", ":")).encode()
    sizes = _SIZES.pack(len(text), sum(each.nbytes for each in arrays.values()))
    with opened_for_writing(file) as stream:
        checksum = 0
        for part in [
            memoryview(_MAGIC + sizes + text),
            *(each.view(np.uint8).data for each in arrays.values()),
        ]:
            checksum = zlib.crc32(part, checksum)
            write_all(stream, part)
        write_all(stream, memoryview(_CHECKSUM.pack(checksum)))


def read(file: File) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header, and read-only views of the arrays. No size in the file decides what is allocated."""
    if isinstance(file, str | os.PathLike):
        with open(file, "rb", buffering=0) as stream:
            return read(stream)
    require_binary(file, "read")
    magic = b""
    while len(magic) < len(_MAGIC) and (more := file.read(len(_MAGIC) - len(magic))):
        magic += more
    if not _MAGIC.startswith(magic):
        hint = " It looks like a pickle, which pickle or joblib can load." if magic[:1] == b"\x80" else ""
        raise ValueError(f"This is not a dtree model file: dtree.load reads what save() wrote.{hint}")
    if not magic:
        raise ValueError("There is no model to read: the file is empty, or was not rewound with seek(0).")

    text, body = _verified_parts(memoryview(file.read()))
    with reporting_damage():
        header = json.loads(bytes(text))
        is_newer = header["version"] > VERSION
    if is_newer:
        raise ValueError(
            f"The model file has format version {header['version']}, but this dtree reads up to {VERSION}. "
            "Upgrade dtree."
        )
    with reporting_damage():
        if header["version"] not in range(1, VERSION + 1):
            raise ValueError("Its format version is unknown.")
        return header, _arrays_in(body, header["arrays"])


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Turns whatever an ill-formed header causes into one kind of error."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"The model file is damaged. {type(error).__name__}: {error}") from error


def _verified_parts(content: memoryview) -> tuple[memoryview, memoryview]:
    header_size, body_size = _SIZES.unpack_from(content) if len(content) >= _SIZES.size else (0, 0)
    body_start = _SIZES.size + header_size
    end = body_start + body_size
    if len(content) != end + _CHECKSUM.size:
        fault = "truncated" if len(content) < end + _CHECKSUM.size else "longer than it should be"
        raise ValueError(f"The model file is damaged: it is {fault}. Copy or save it again.")
    if (zlib.crc32(content[:end], zlib.crc32(_MAGIC)),) != _CHECKSUM.unpack(content[end:]):
        raise ValueError("The model file is damaged: its checksum does not match. Copy or save it again.")
    return content[_SIZES.size : body_start], content[body_start:end]


def _arrays_in(body: memoryview, listing: list[dict[str, Any]]) -> dict[str, NDArray[Any]]:
    arrays, start = {}, 0
    for item in listing:
        if not _DTYPE.fullmatch(item["dtype"]) or item["length"] < 0:
            raise ValueError(f"Array {item['name']!r} has an impossible type or length.")
        arrays[item["name"]] = array = np.frombuffer(body, item["dtype"], item["length"], start)
        start += array.nbytes
    if start != len(body):
        raise ValueError("Its arrays do not fill it.")
    return arrays
