"""Reads a file within the size limit, and replaces one whole or not at all. A read-only file is never replaced."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from declsched.support.errors import InputError, OutOfSpace
from declsched.support.limits import MAX_FILE_BYTES

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def read_stream(stream: BinaryIO, size: int = 0, limit: int = MAX_FILE_BYTES) -> bytes:
    """`size` is 0 where it is not known."""
    if size > limit or len(data := stream.read(-1 if size else limit + 1)) > limit:
        raise InputError(f"the file is larger than the limit of {limit // 2**20} MiB")
    return data


def read_file(path: str | os.PathLike[str], limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            return read_stream(file, os.fstat(file.fileno()).st_size, limit)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', error)}") from None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether it is a device, a pipe or a name such as /dev/stdout, which takes bytes and cannot be replaced."""
    folder = os.path.realpath(os.path.dirname(path))
    is_descriptor = folder in ("/dev", os.path.realpath("/dev/fd"))
    return os.path.exists(path) and (is_descriptor or not os.path.isfile(path))


def is_read_only(path: str | os.PathLike[str]) -> bool:
    """By its mode too, which would stop neither a rename over it nor root."""
    return os.path.exists(path) and not (os.stat(path).st_mode & _WRITE_BITS and os.access(path, os.W_OK))


def write_file(path: str | os.PathLike[str], data: bytes) -> None:
    with _writing(path):
        if is_stream(path):
            with open(path, "ab") as stream:
                stream.write(data)
        else:
            target = Path(os.path.realpath(path))
            with _written_beside(target, data) as temporary:
                temporary.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raises now what `write_file` would raise after long work. It changes nothing."""
    with _writing(path):
        if not is_stream(path):
            with _written_beside(Path(os.path.realpath(path)), b"\0"):
                pass


@contextmanager
def _writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Refuses what is no place for a file, and words each failure to write."""
    try:
        with suppress(FileNotFoundError):
            os.stat(path)  # it fails on a loop of links, where there is no file to replace
        if os.path.isdir(path) or not os.path.basename(path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if is_read_only(path):
            raise PermissionError(errno.EACCES, "it is read-only")
        yield
    except (OSError, ValueError) as error:
        kind = OutOfSpace if getattr(error, "errno", None) in NO_SPACE else InputError
        raise kind(f"cannot write it: {getattr(error, 'strerror', error)}", path=os.fspath(path)) from None


@contextmanager
def _written_beside(target: Path, data: bytes) -> Iterator[Path]:
    """A file that is ready to take the target's place, and is removed unless it does."""
    temporary = target.parent / f".declsched-{os.urandom(8).hex()}"
    try:
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


def no_temporary_files(error: OSError) -> OutOfSpace:
    return OutOfSpace(f"cannot write temporary files: {error.strerror}; TMPDIR says where they go")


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
