"""The files of `solve --all`: OUT, and OUT's name with .2, .3 and so on before the extension.

The user has named only OUT, so another file is replaced only where nothing can be lost: it holds one of the new
placements, or just what an earlier run wrote there. Not every format has comments to say so, and so the digests of
what was written are noted in the user's cache folder.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from declsched.api.result import Result
from declsched.formats import in_form_of
from declsched.support.errors import InputError
from declsched.support.files import check_writable, is_stream, read_file, write_file
from declsched.support.resources import cache_folder


def write_numbered(output: str, results: Sequence[Result], input_path: str) -> None:
    """A device or a pipe has no neighbours to number, so it gets them all, one after another."""
    contents = [in_form_of(output, result._report.format or "", result.to_bytes()) for result in results]
    if is_stream(output):
        write_file(output, b"".join(contents))
        return
    stem, extension = os.path.splitext(output)
    neighbours = [f"{stem}.{number}{extension}" for number in range(2, len(results) + 1)]
    for path in filter(os.path.lexists, neighbours):
        if os.path.realpath(path) == os.path.realpath(input_path):
            raise InputError("--all would replace the input; choose another name with -o", path=path)
        if not _is_expendable(path, contents):
            raise InputError(
                "--all would replace it, and it is not as an earlier run wrote it; move it away", path=path
            )
    for path in (output, *neighbours):
        check_writable(path)
    for path, result, content in zip((output, *neighbours), results, contents, strict=True):
        result._report.path = path
        write_file(path, content)
        if path != output:
            _note(path, content)


def _is_expendable(path: str, contents: Sequence[bytes]) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    try:
        held = read_file(path)
        return held in contents or read_file(_note_of(path)) == hashlib.sha256(held).digest()
    except InputError:
        return False


def _note(path: str, content: bytes) -> None:
    with suppress(OSError, InputError):  # without the note, a later run only refuses more
        _note_of(path).parent.mkdir(parents=True, exist_ok=True)
        write_file(_note_of(path), hashlib.sha256(content).digest())


def _note_of(path: str) -> Path:
    return cache_folder() / "placements" / hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()
