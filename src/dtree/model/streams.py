"""Paths and file objects as binary streams. A path is replaced whole or not at all."""

import io
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeAlias

File: TypeAlias = str | os.PathLike[str] | IO[bytes]
PATHS = (str, os.PathLike)


def require_binary(file: Any, method: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(
            f"Expected a path or a file opened in binary mode ('{method[0]}b'), not {type(file).__name__}. "
            "To keep a model in memory, use io.BytesIO."
        )


def write_parts(file: File, parts: Iterable[bytes | memoryview]) -> None:
    if isinstance(file, PATHS):
        is_special = os.path.exists(file) and not os.path.isfile(file)  # a pipe or device, not to be replaced
        with open(file, "wb") if is_special else _replacing(os.path.realpath(file)) as stream:
            return write_parts(stream, parts)
    require_binary(file, "write")
    is_raw = isinstance(file, io.RawIOBase)
    for part in parts:
        if not is_raw:
            file.write(part)
        while is_raw and part:  # an unbuffered stream may take only some of it
            part = memoryview(part)[file.write(part) :]


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    """Writes beside `path`, and takes its place only once everything is on disk."""
    draft = os.path.join(os.path.dirname(path), f".dtree-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            with suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, path)
    except BaseException as error:
        with suppress(OSError):
            os.remove(draft)
        if isinstance(error, OSError) and error.filename == draft:
            error.filename = path
        raise
