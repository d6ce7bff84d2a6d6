"""The files of rules/ as plain data, which is kept between runs.

Walking the syntax trees of all the rules takes longer than checking a small function. So the index is stored in the
user's cache folder together with the text that it was made from, and serves only while that text is the same.
"""

from __future__ import annotations

import json
import os
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from declsched.checking.statement import RuleFile, Statement
from declsched.support import resources
from declsched.support.errors import InputError
from declsched.support.files import write_file

_READERS = ("statement.py", "loader.py", "rule_reading.py", "rule_index.py")  # the code that makes the index
# The manual lists the rules of these files first. Other files follow in the order of their names.
_FIRST = (
    "facts dominator_tree placement dominance phis order layout merges constructs structure switches".split()
)


@cache
def rule_files() -> dict[str, RuleFile]:
    """By the stem of each file's name."""
    stems = sorted(path.stem for path in (resources.ROOT / "rules").glob("*.lp"))
    stems = sorted(stems, key=lambda stem: _FIRST.index(stem) if stem in _FIRST else len(_FIRST))
    sources = {stem: resources.read(f"rules/{stem}.lp") for stem in stems}
    stamp = [sources, *(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in _READERS)]
    with suppress(OSError, ValueError, TypeError):
        stored_stamp, stored = json.loads(_cache_path().read_bytes())
        if stored_stamp == stamp:
            return {stem: _restored(sources[stem], fields) for stem, fields in stored.items()}
    from declsched.checking.rule_reading import indexed

    files = indexed(sources)
    with suppress(OSError, InputError):  # without a cache, each run is only slower
        _cache_path().parent.mkdir(parents=True, exist_ok=True)
        stored = {stem: file[1:] for stem, file in files.items()}
        write_file(_cache_path(), json.dumps([stamp, stored]).encode())
    return files


def _cache_path() -> Path:
    return resources.cache_folder() / f"rules-{zlib.crc32(os.fsencode(resources.ROOT)):08x}.json"


def _restored(source: str, fields: list[Any]) -> RuleFile:
    """JSON has made lists of the tuples."""
    scope, inputs, directives, rows = fields
    statements = []
    for text, derives, reads, needs, *rest in rows:
        statements.append(Statement(text, tuple(derives), tuple(reads), tuple(needs), *rest))
    return RuleFile(source, scope, inputs, directives, statements)
