"""The definitions and the attached metadata of an LLVM module that nothing needs."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable
from typing import NamedTuple

from declsched.formats.llvm.index import DefinitionKind, ModuleIndex
from declsched.formats.llvm.tokens import NAME, is_number, key_of

_MENTION = re.compile(rf'([@%$]{NAME}|[!#]\d++)|"[^"]*+"')
_COMMENT = re.compile(r'("[^"]*+")|^[^\S\n]*+;.*\n?|[^\S\n]*+;.*', re.MULTILINE)
_ATTACHMENT = re.compile(r'"[^"]*+"|,?[^\S\n]++(![a-zA-Z][\w.]*+)[^\S\n]++!\d++')
_DEBUG_LINE = re.compile(
    r"^[^\S\n]*+(?:#dbg_|(?:tail )?call void @llvm\.dbg\.|!llvm\.dbg\.cu\b).*\n?", re.MULTILINE
)


class _Removable(NamedTuple):
    key: str  # empty for what is always kept
    text: str
    mentions: set[str]


def _entry(key: str, text: str) -> _Removable:
    return _Removable(key, text, {key_of(name) for name in _MENTION.findall(text) if name})


class Spares:
    def __init__(self, index: ModuleIndex, text: str) -> None:
        """`text` is that of the file, with its own line breaks."""
        self._entries = []
        for definition in index.definitions:
            is_kept = definition.kind is DefinitionKind.SETTING and not definition.key.startswith("^")
            code = _COMMENT.sub(lambda found: found[1] or "", text[definition.start : definition.end])
            self._entries.append(_entry("" if is_kept else definition.key, code))

    def listed(self) -> list[Hashable]:
        """Keys of definitions, and as `(kind,)` each kind of attached metadata."""
        kinds, needed = set[str](), {""}
        for entry in self._entries:
            kinds.update(filter(None, _ATTACHMENT.findall(entry.text)))
            needed |= entry.mentions - {entry.key}
            if entry.key.startswith("@") and "comdat" in entry.text:
                needed.add(f"${entry.key[1:]}")
            if entry.key.startswith("%") and is_number(entry.key):  # numbered types may have no gaps
                needed.add(entry.key)
        if "!dbg" in kinds:
            needed |= {"!llvm.dbg.cu", "!llvm.module.flags"}
        unused = [entry.key for entry in self._entries if entry.key not in needed]
        return [*((kind,) for kind in sorted(kinds)), *unused]

    def without(self, spares: Collection[Hashable]) -> str:
        dropped = set(spares)

        def stripped(entry: _Removable) -> _Removable:
            text = _DEBUG_LINE.sub("", entry.text) if ("!dbg",) in dropped else entry.text
            text = _ATTACHMENT.sub(lambda found: "" if (found[1],) in dropped else found[0], text)
            return entry if text == entry.text else _entry(entry.key, text)

        kept = [stripped(entry) for entry in self._entries if entry.key not in dropped]
        kept = _without_loose_metadata(kept)
        unnamed = [entry.key for entry in kept if entry.key.startswith("@") and is_number(entry.key)]
        numbers = {key: f"@{number}" for number, key in enumerate(unnamed)}
        text = "".join(entry.text for entry in kept)
        text = _MENTION.sub(lambda found: numbers.get(found[0], found[0]), text)
        return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"


def _without_loose_metadata(entries: list[_Removable]) -> list[_Removable]:
    """Metadata has cycles, so it is kept by what reaches it."""
    loose = {entry.key: entry for entry in entries if entry.key.startswith("!") and is_number(entry.key)}
    reached = [entry for entry in entries if entry.key not in loose]
    for entry in reached:  # it grows
        reached += [loose.pop(key) for key in entry.mentions if key in loose]
    return [entry for entry in entries if entry.key not in loose]
