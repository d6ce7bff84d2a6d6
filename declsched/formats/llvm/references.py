"""Finds a file that was cut off between two definitions, by what it then lacks."""

from __future__ import annotations

import re

from declsched.formats.llvm.text import NAME
from declsched.support.text import Source

_MENTION = re.compile(rf'(@{NAME}|!\d++)(\s*=)?|\b(?:define|declare)\s[^@;]*+(@{NAME})|"[^"]*+"|;[^\r\n]*+')


def refuse_dangling(source: Source, text: str) -> None:
    """`text` is the source's, without its /* */ comments."""
    mentions = _MENTION.findall(text)
    defined = {
        (function or name).replace('"', "") for name, equals, function in mentions if equals or function
    }
    missing = {name for name, _, _ in mentions if name and name.replace('"', "") not in defined}
    # From LLVM 19 on, an intrinsic need not be declared.
    missing = {name for name in missing if not name.startswith("@llvm.")}
    for found in _MENTION.finditer(text) if missing else ():
        if found[1] in missing:
            raise source.error(
                f"{found[1]} is used, but defined nowhere; is the file cut short?", found.start()
            )
