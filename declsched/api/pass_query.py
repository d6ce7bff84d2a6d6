"""Which passes of a log or of llc to judge, and how."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple

from declsched.formats.logs.records import PassRun


class PassQuery(NamedTuple):
    passes: Collection[str] = ()  # all, if none is named
    skipped: Collection[str] = ()
    function: str | None = None
    ignored: Collection[str] = ()
    cross_check: bool = False
    time_limit: float | None = None  # for each function

    def asks_for(self, run: PassRun) -> bool:
        if self.function is not None and run.function not in (None, self.function.removeprefix("@")):
            return False
        if self.skips(run.name):
            return False
        return not self.passes or any(is_called(run.name, name) for name in self.passes)

    def skips(self, pass_name: str) -> bool:
        return any(is_called(pass_name, name) for name in self.skipped)


def absent_names(given: Iterable[str], logged: Collection[str]) -> list[str]:
    """Those of the user's names that fit no pass."""
    return [name for name in given if not any(is_called(ran, name) for ran in logged)]


@lru_cache(maxsize=4096)
def is_called(logged: str, given: str) -> bool:
    """spirv-opt appends a pass's argument to its name, and LLVM's legacy pass manager its flag."""
    spellings = logged, logged.partition("=")[0], logged.rpartition("(")[2].removesuffix(")")
    return _loosely(given) in map(_loosely, spellings)


def _loosely(name: str) -> str:
    """So that gvn-hoist finds GVNHoistPass."""
    return re.sub(r"[-_ ]|pass$", "", name.lower())
