"""What the line above a dump says, in terms that fit every compiler."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from declsched.formats import Format


class Kind(Enum):
    BASELINE = auto()  # a dump follows; the named pass, if any, is yet to run
    ANNOUNCING = auto()  # likewise, and the next dump will show what the named pass made of it
    AFTER = auto()  # the named pass's result follows
    SILENT = auto()  # no dump follows, as nothing changed
    UNSEEN = auto()  # no dump follows, though something may have changed


class Header(NamedTuple):
    format: Format
    kind: Kind
    name: str = ""
    is_nested: bool = False  # it ran on a part of the module, inside a pass manager that reports last
