"""The envelope of a model file: a JSON header and named arrays, under one checksum. See docs/format.md."""

import json
import struct
import zlib
from collections.abc import Mapping
from typing import Any

from dtree.model.packing import Packed, arrays_in, listing_of
from dtree.model.streams import PATHS, File, require_binary, write_parts

VERSION = 2
_MAGIC = b"\x89dtree\r\n"
_SIZES = struct.Struct("<QQ")  # of the header, and of the arrays
_CHECKSUM = struct.Struct("<I")
_MAGIC_CHECKSUM = zlib.crc32(_MAGIC)
_ENCODER, _DECODER = json.JSONEncoder(separators=(",", ":"), check_circular=False), json.JSONDecoder()
# Up to this size, copying the arrays into one piece is quicker than checking and writing each.
_MOST_JOINED_BYTES = 100_000

# Whatever an ill-formed header can cause.
DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def write(file: File, header: Mapping[str, Any], arrays: dict[str, Packed]) -> None:
    listing, parts = listing_of(arrays)
    all_but_arrays = _ENCODER.encode({"version": VERSION, **header}).removesuffix("}")
    text, body_size = f'{all_but_arrays},"arrays":{listing}}}'.encode(), sum(map(len, parts))
    parts.insert(0, _MAGIC + _SIZES.pack(len(text), body_size) + text)
    if body_size <= _MOST_JOINED_BYTES:
        parts = [b"".join(parts)]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    write_parts(file, [*parts, _CHECKSUM.pack(checksum)])


def read(file: File) -> tuple[dict[str, Any], dict[str, Packed]]:
    """The header, and the arrays. No size in the file decides what is allocated."""
    if isinstance(file, PATHS):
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
    try:
        header = _DECODER.decode(str(text, "utf-8"))
        if header["version"] in range(1, VERSION + 1):
            return header, arrays_in(body, header["arrays"])
        if not header["version"] > VERSION:
            raise ValueError("Its format version is unknown.")
    except DAMAGE as error:
        raise damaged(error) from error
    raise ValueError(
        f"The model file has format version {header['version']}, but this dtree reads up to {VERSION}. "
        "Upgrade dtree."
    )


def damaged(error: Exception) -> ValueError:
    """The one kind of error that users see of any `DAMAGE`."""
    return ValueError(f"The model file is damaged. {type(error).__name__}: {error}")


def _verified_parts(content: memoryview) -> tuple[memoryview, memoryview]:
    header_size, body_size = _SIZES.unpack_from(content) if len(content) >= _SIZES.size else (0, 0)
    body_start = _SIZES.size + header_size
    end = body_start + body_size
    if len(content) != end + _CHECKSUM.size:
        fault = "truncated" if len(content) < end + _CHECKSUM.size else "longer than it should be"
        raise ValueError(f"The model file is damaged: it is {fault}. Copy or save it again.")
    if (zlib.crc32(content[:end], _MAGIC_CHECKSUM),) != _CHECKSUM.unpack(content[end:]):
        raise ValueError("The model file is damaged: its checksum does not match. Copy or save it again.")
    return content[_SIZES.size : body_start], content[body_start:end]
