"""Paths and file objects as binary streams. A path is replaced whole or not at all."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeAlias

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


def require_binary(file: Any, method: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(
            f"Expected a path or a file opened in binary mode ('{method[0]}b'), not {type(file).__name__}. "
            "To keep a model in memory, use io.BytesIO."
        )


def write_all(stream: IO[bytes], data: memoryview) -> None:
    if isinstance(stream, io.RawIOBase):
        while data:  # an unbuffered stream may take only a part
            data = data[stream.write(data) :]
    else:
        stream.write(data)


@contextmanager
def opened_for_writing(file: File) -> Iterator[IO[bytes]]:
    if not isinstance(file, str | os.PathLike):
        require_binary(file, "write")
        yield file
    elif os.path.exists(file) and not os.path.isfile(file):
        with open(file, "wb") as stream:  # a pipe or device must not be replaced
            yield stream
    else:
        with _replacing(os.path.realpath(file)) as stream:
            yield stream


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
