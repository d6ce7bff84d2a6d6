"""Reads a file within the size limit, and replaces one whole or not at all."""

from __future__ import annotations

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from declsched.support.errors import InputError
from declsched.support.limits import MAX_FILE_BYTES


def read_stream(stream: BinaryIO, size: int = 0) -> bytes:
    data = stream.read(MAX_FILE_BYTES + 1) if size <= MAX_FILE_BYTES else b""
    if max(size, len(data)) > MAX_FILE_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    return data


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return read_stream(file, os.fstat(file.fileno()).st_size)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', error)}") from None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether it is a device, a pipe or a name such as /dev/stdout, which takes bytes and cannot be replaced."""
    folder = os.path.realpath(os.path.dirname(path))
    is_descriptor = folder in ("/dev", os.path.realpath("/dev/fd"))
    return os.path.exists(path) and (is_descriptor or not os.path.isfile(path))


def write_file(path: str | os.PathLike[str], data: bytes) -> None:
    try:
        with suppress(FileNotFoundError):
            os.stat(path)  # it fails on a loop of links, where there is no file to replace
        if is_stream(path):
            with open(path, "ab") as stream:
                stream.write(data)
        else:
            _replace(Path(os.path.realpath(path)), data)
    except (OSError, ValueError) as error:
        cause = f"cannot write it: {getattr(error, 'strerror', error)}"
        raise InputError(cause, path=os.fspath(path)) from None


def _replace(target: Path, data: bytes) -> None:
    temporary = target.parent / f".declsched-{secrets.token_hex(8)}"
    try:
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Makes a folder of results, for one run at a time. A failure to write in it is the user's to mend."""
    import fcntl

    try:
        with suppress(FileExistsError):  # opening it tells better what is in the way
            folder.mkdir(parents=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
        finally:
            os.close(descriptor)
    except BlockingIOError:
        raise InputError("another run is writing to it", path=str(folder)) from None
    except OSError as error:
        raise InputError(f"cannot keep results there: {error.strerror}", path=str(folder)) from None
