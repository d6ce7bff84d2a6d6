"""What a load or a call says about the place where it stands, and so cannot take along."""

from __future__ import annotations

import re

from declsched.formats.llvm.text import NAME

# Metadata that is not listed here may describe the place, as alias scopes and access groups do.
_TRUE_ANYWHERE = frozenset("dbg fpmath annotation nontemporal srcloc".split())
_TRUE_OF_THE_VALUE = frozenset("range nonnull align noundef nofpclass tbaa invariant.load".split())
_PROMISE = re.compile(
    rf"""[%@]{NAME} | "[^"]*" | ;[^\r\n]*
    | ,\s*!(?P<metadata>[-\w$.\\]+)\s+(?:!\d+ | !\{{(?:[^{{}}]|\{{[^{{}}]*\}}|(?!))*+\}})
    | (?P<memory>\sdereferenceable(?:_or_null)?\(\d+\))
    | (?P<value>\snoundef\b)""",
    re.VERBOSE,
)


def without_promises(text: str, is_speculated: bool) -> str:
    """Of an instruction that moved. What it says of its values still holds, unless it runs on new paths."""
    kept = _TRUE_ANYWHERE if is_speculated else _TRUE_ANYWHERE | _TRUE_OF_THE_VALUE

    def edited(found: re.Match[str]) -> str:
        is_lost = found["memory"] or (found["value"] and is_speculated)
        return "" if is_lost or (found["metadata"] and found["metadata"] not in kept) else found[0]

    return _PROMISE.sub(edited, text)
