"""The definitions at the top level of an LLVM module, and which of them nothing needs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

from declsched.formats.llvm.text import NAME

_START = re.compile(
    rf"^[^\S\n]*(?:(?:define|declare)\s[^@]*+(@{NAME})|(?:attributes\s+)?([@%$!#^]{NAME})\s*=|source_filename|target\s|module\s)",
    re.MULTILINE,
)
_MENTION = re.compile(rf'([@%$]{NAME}|[!#]\d++)|"[^"]*+"')
_COMMENT = re.compile(r'("[^"]*+")|^[^\S\n]*+;.*\n?|[^\S\n]*+;.*', re.MULTILINE)
_ATTACHMENT = re.compile(r'"[^"]*+"|,?[^\S\n]++(![a-zA-Z][\w.]*+)[^\S\n]++!\d++')
_DEBUG_LINE = re.compile(
    r"^[^\S\n]*+(?:#dbg_|(?:tail )?call void @llvm\.dbg\.|!llvm\.dbg\.cu\b).*\n?", re.MULTILINE
)
_NUMBERED = re.compile(r"!\d+")


class _Entity(NamedTuple):
    name: str  # empty for what is always kept
    text: str
    mentions: set[str]


class Entities:
    def __init__(self, text: str, bodies: Sequence[range]) -> None:
        """`bodies` are the stretches of the text in which no definition begins."""
        edges = [0, *(edge for body in bodies for edge in (body.start, body.stop)), len(text)]
        starts = [
            each for gap in zip(edges[::2], edges[1::2], strict=True) for each in _START.finditer(text, *gap)
        ]
        self._all = [
            _entity(found[1] or found[2] or "", _COMMENT.sub(lambda each: each[1] or "", text[start:end]))
            for found, (start, end) in zip(
                starts, pairwise([*(each.start() for each in starts), len(text)]), strict=True
            )
        ]

    def spares(self) -> list[Hashable]:
        """Names of definitions, and as `(kind,)` each kind of attached metadata."""
        kinds = sorted({kind for each in self._all for kind in _ATTACHMENT.findall(each.text) if kind})
        needed = Counter(name for each in self._all for name in each.mentions - {each.name})
        needed.update(
            f"${each.name[1:]}" for each in self._all if each.name[:1] == "@" and "comdat" in each.text
        )
        needed.update(["!llvm.dbg.cu", "!llvm.module.flags"] * ("!dbg" in kinds))
        names = [each.name for each in self._all if each.name and each.name not in needed]
        # Numbered types may have no gaps.
        return [*((kind,) for kind in kinds), *(name for name in names if not re.fullmatch(r"%\d+", name))]

    def without(self, spares: Collection[Hashable]) -> str:
        dropped = set(spares)

        def stripped(entity: _Entity) -> _Entity:
            text = _DEBUG_LINE.sub("", entity.text) if ("!dbg",) in dropped else entity.text
            text = _ATTACHMENT.sub(lambda found: "" if (found[1],) in dropped else found[0], text)
            return entity if text == entity.text else _entity(entity.name, text)

        kept = _without_loose_metadata([stripped(each) for each in self._all if each.name not in dropped])
        unnamed = [each.name for each in kept if re.fullmatch(r"@\d+", each.name)]
        numbers = {name: f"@{number}" for number, name in enumerate(unnamed)}
        text = _MENTION.sub(
            lambda found: numbers.get(found[0], found[0]), "".join(each.text for each in kept)
        )
        return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"


def _entity(name: str, text: str) -> _Entity:
    return _Entity(name, text, set(_MENTION.findall(text)))


def _without_loose_metadata(entities: list[_Entity]) -> list[_Entity]:
    """Metadata has cycles, so it is kept by what reaches it."""
    loose = {each.name: each for each in entities if _NUMBERED.fullmatch(each.name)}
    reached = [each for each in entities if each.name not in loose]
    for entity in reached:
        reached += [loose.pop(name) for name in entity.mentions if name in loose]
    return [each for each in entities if each.name not in loose]
