"""The files in a folder that a command reads, and the programs or logs there that it has to pass over."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from declsched import formats
from declsched.report.results import FileReport, Remark, gaps_report
from declsched.support.errors import InputError
from declsched.support.files import read_file

PASSED_OVER = "passed-over"
_DEAD_LINK = "it is a link to nothing"
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_HEAD_BYTES = 2**16
_REPOSITORIES = (".git", ".hg", ".svn")


@dataclass(slots=True)
class FoundFiles:
    files: list[str] = field(default_factory=list)  # in a fixed order
    passed_over: list[FileReport] = field(default_factory=list)

    def pass_over(self, path: str, cause: str) -> None:
        self.passed_over.append(gaps_report(path, [Remark(PASSED_OVER, f"this was not judged: {cause}")]))


def files_in(folder: str) -> FoundFiles:
    """Reads the files with an extension that we know, unless they are hidden."""
    listing = FoundFiles()
    for path, is_hidden in _files_below(folder, listing):
        if not is_hidden and PurePath(path).suffix.lower() in formats.EXTENSIONS:
            listing.files.append(path)
        elif not is_hidden and not os.path.exists(path):
            listing.pass_over(path, _DEAD_LINK)
        elif cause := _program_in(path):
            listing.pass_over(path, "it holds a program, but is hidden" if is_hidden else cause)
    return listing


def logs_in(folder: str) -> FoundFiles:
    """Logs have no extension of their own, so they go by their content. But a `.log` that is none may be a run that failed."""
    from declsched.formats.logs import is_pass_log

    listing = FoundFiles()
    for path, is_hidden in _files_below(folder, listing):
        is_named_as_log = not is_hidden and ".log" in PurePath(path.lower()).suffixes
        if not os.path.isfile(path):
            if not is_hidden and not os.path.exists(path):
                listing.pass_over(path, _DEAD_LINK)
            continue
        try:
            with open(path, "rb") as file:
                is_log = is_pass_log(file)
        except OSError as error:
            listing.pass_over(path, f"cannot read it: {error.strerror}")
            continue
        except InputError as error:
            listing.pass_over(path, error.cause)
            continue
        if is_log and not is_hidden:
            listing.files.append(path)
        elif is_log:
            listing.pass_over(path, "it holds a pass log, but is hidden")
        elif is_named_as_log and path.lower().endswith(_COMPRESSED) and not path.lower().endswith(".gz"):
            listing.pass_over(path, "it is compressed; unpack it, or use gzip")
        elif is_named_as_log:
            listing.pass_over(path, "it is named as a log, but shows no pass")
    return listing


def _files_below(folder: str, listing: FoundFiles) -> Iterator[tuple[str, bool]]:
    """Each with whether it is hidden. Links to folders are followed, and the listing notes those that cannot be read."""
    followed: set[str] = set()

    def on_error(error: OSError) -> None:
        listing.pass_over(error.filename, f"cannot read it: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        folders[:] = [name for name in sorted(folders) if _is_to_enter(parent, name, followed)]
        is_in_hidden = any(part.startswith(".") for part in Path(parent).relative_to(folder).parts)
        for name in sorted(names):
            yield os.path.join(parent, name), is_in_hidden or name.startswith(".")


def _is_to_enter(parent: str, name: str, followed: set[str]) -> bool:
    """Each link is followed once, and none that leads back up."""
    path, here = os.path.join(parent, name), os.path.realpath(parent)
    if not os.path.islink(path):
        return name not in _REPOSITORIES
    link = os.path.join(here, name)
    if link in followed or Path(here).is_relative_to(os.path.realpath(path)):
        return False
    followed.add(link)
    return True


def _program_in(path: str) -> str | None:
    """Why the file was not read, if it holds a program."""
    name = PurePath(path.lower())
    if name.suffix in _COMPRESSED and PurePath(name.stem).suffix in formats.EXTENSIONS:
        return "it is compressed; unpack it first"
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
        # First words such as `import` and `declare` begin files of other languages too.
        is_program = formats.is_bitcode(head) or (
            formats.may_begin_with(head) and formats.read(read_file(path)).functions
        )
        if not is_program:
            return None
    except OSError as error:
        return f"cannot read it: {error.strerror}"
    except InputError:
        return None
    return f"it holds a program, but only these extensions are read: {', '.join(sorted(formats.EXTENSIONS))}"
