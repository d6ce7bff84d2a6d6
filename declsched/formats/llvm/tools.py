"""Finds the user's own LLVM programs."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator

NEWEST_LLVM = 30  # the highest suffix that is looked for


def installed(variable: str, names: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """The command in that environment variable alone, or else those of these programs that are on the PATH."""
    if command := os.environ.get(variable):
        from declsched.support import commands

        yield commands.split(command)
    else:
        yield from ((program,) for program in map(shutil.which, names) if program)
