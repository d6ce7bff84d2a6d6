"""The folder of `--keep`, which may also hold the user's own files.

A kept file ends in a comment with a digest of its name and its text. So a later run can tell an earlier run's files,
which would mislead and are removed, from those that the user wrote, renamed or edited, which are never touched.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from declsched.ir.model import UNJUDGED_MOVE, UNJUDGED_REWRITE
from declsched.report.results import FileReport
from declsched.support.errors import InputError
from declsched.support.files import is_read_only, read_file, write_file

_SIDES = ("before", "after")
_LONGEST_STEM = 60
_MARK = re.compile(rb"^[#;] declsched --keep [0-9a-f]{16}: .*\n\Z", re.MULTILINE)


class KeepFolder:
    def __init__(self, path: str, most_undecided: int = 0) -> None:
        """`most_undecided` is the most pairs for each pass and each rule."""
        self.path, self._most_undecided = path, most_undecided
        self._counts = Counter[tuple[str, str]]()

    def save_if_undecided(
        self, pass_name: str, report: FileReport, suffix: str, texts: Callable[[], Sequence[bytes]]
    ) -> list[str]:
        """Gives the line that says so. A pair with both kinds of doubt counts as a move, while there is room for one."""
        for rule in (UNJUDGED_MOVE, UNJUDGED_REWRITE):
            names = [
                function.name
                for function in report.functions
                if function.doubt == rule and not function.is_known
            ]
            if names and self._counts[pass_name, rule] < self._most_undecided:
                self._counts[pass_name, rule] += 1
                old, new = texts()
                before, after = save(self.path, pass_name, suffix, old, new, label=f".{rule}")
                return [f"{pass_name} leaves {names[0]} undecided in {before} and {after}"]
        return []


def clear(folder: str) -> None:
    """Before a run. It also refuses a path that cannot become a folder."""
    try:
        names = os.listdir(folder)
    except FileNotFoundError:
        return
    except (OSError, ValueError) as error:
        raise _unusable(folder, error) from None
    for name in names:
        path = Path(folder, name)
        if _was_kept(path):
            try:
                path.unlink()
            except OSError as error:
                raise _unusable(folder, error) from None


def save(
    folder: str, pass_name: str, suffix: str, before: bytes, after: bytes, label: str = ""
) -> tuple[str, str]:
    """Gives the two paths. Where a name is taken, both get a number."""
    try:
        os.makedirs(folder, exist_ok=True)
    except (OSError, ValueError) as error:
        raise _unusable(folder, error) from None
    stem = re.sub(r"[^\w.-]+", "-", pass_name, flags=re.ASCII).strip("-.")[:_LONGEST_STEM] or "pass"
    for number in count(1):
        numbered = stem + label if number == 1 else f"{stem}{label}.{number}"
        first, second = (os.path.join(folder, f"{numbered}.{side}{suffix}") for side in _SIDES)
        if not (os.path.lexists(first) or os.path.lexists(second)):
            break
    for path, text in ((first, before), (second, after)):
        lines = text.removesuffix(b"\n") + b"\n"
        write_file(path, lines + _mark(Path(path), lines))
    return first, second


def without_mark(data: bytes) -> bytes:
    return _MARK.sub(b"", data)


def _mark(path: Path, text: bytes) -> bytes:
    digest = hashlib.sha256(os.fsencode(path.name) + text).hexdigest()[:16]
    comment = "#" if path.suffix == ".mir" else ";"
    return f"{comment} declsched --keep {digest}: the next run removes this file, unless it is changed\n".encode()


def _was_kept(path: Path) -> bool:
    if not path.stem.endswith(_SIDES) or path.is_symlink() or not path.is_file() or is_read_only(path):
        return False
    try:
        data = read_file(path)
    except InputError:
        return False
    text = data[: data.rfind(b"\n", 0, -1) + 1]
    return data == text + _mark(path, text)


def _unusable(folder: str, error: Exception) -> InputError:
    return InputError(f"cannot keep files there: {getattr(error, 'strerror', error)}", path=folder)
