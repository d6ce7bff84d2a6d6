"""Tokens of Thorin 2 and of Mim, in every spelling since 2022."""

from __future__ import annotations

import re
from typing import NamedTuple

from declsched.support.limits import MAX_TEXT_NESTING
from declsched.support.text import Source

_TOKEN = re.compile(
    r"""(?P<gap>(?:\s++|//[^\r\n]*+|/\*.*?\*/|(?!))*+)
    (?: (?P<literal>"(?:[^"\\\n]|\\.|(?!))*+"|'(?:[^'\\\n]|\\.)'|\d(?:[eEpP][-+]\d|[\w.]|(?!))*+)
      | (?P<name>[A-Za-z_][A-Za-z0-9_.]*+) | (?P<global>%[\w.]++) | (?P<keyword>\.[A-Za-z]\w*+)
      | (?P<unclosed>/\*|") | (?P<sign>->|=>|::|<<|>>|@@|\S) | \Z)""",
    re.VERBOSE | re.DOTALL,
)
_IS_OLD = re.compile(r"(?<![\w.%])\.(?:con|cn|lam|let|fun|import|plugin|ax)\b")
_RESERVED = frozenset(
    """Bool Cn Fn I1 I8 I16 I32 I64 Idx Nat Rule Type Univ and as axm bot ccon cfun cn con end extern ff fn
    fun i1 i8 i16 i32 i64 import inj ins insert lam let lm match module norm plugin rec ret rule top tt when
    where with""".split()
)
_MODULE_WORDS = frozenset({"use", "mod", "pub", "priv", "anx"})
_SYNONYMS = {
    "->": "→",
    "λ": "lm",
    "⟪": "«",
    "⟫": "»",
    "⟨": "‹",
    "⟩": "›",
    "<<": "«",
    ">>": "»",
    "<": "‹",
    ">": "›",
}
CLOSERS = {"(": ")", "[": "]", "{": "}", "«": "»", "‹": "›", "⦃": "⦄", "where": "end"}


class Token(NamedTuple):
    kind: str  # "name", "global" or "literal"; else the keyword without its dot, or the sign; "" at the end
    text: str
    start: int
    cut: int  # where its comments and white space begin, after the rest of the line before


class MimTokens(list[Token]):
    def __init__(self, source: Source, like: MimTokens | None = None) -> None:
        """`like` lends its spelling to a fragment."""
        text = source.text
        code = re.sub(r"//[^\r\n]*|/\*.*?\*/", "", text, flags=re.DOTALL)
        self.is_old: bool = like.is_old if like else _IS_OLD.search(code) is not None
        self.has_modules: bool = like.has_modules if like else not self.is_old and "%" not in code
        self.partner: dict[int, int] = {}  # for each opening bracket, the one that closes it
        for found in _TOKEN.finditer(text):
            kind, word = found.lastgroup or "", found[0][len(found["gap"]) :]
            if kind == "unclosed":
                raise source.error(
                    f"this {'string' if word == chr(34) else 'comment'} is never closed", found.end("gap")
                )
            rest = (
                re.match(r"[^\r\n]*(?=[\r\n])", found["gap"]) if self and "/*" not in found["gap"] else None
            )
            self.append(
                Token(
                    self._kind(kind, word),
                    word,
                    found.end("gap"),
                    found.start() + (rest.end() if rest else 0),
                )
            )
            if not word:
                break
        self._pair_brackets(source)

    def keyword(self, word: str) -> str:
        """As this version of the language spells it."""
        return f".{word}" if self.is_old else word

    def _kind(self, group: str, word: str) -> str:
        if group == "name" and not self.is_old:
            begins_line = not self or self[-1].kind in (";", "{", "}", *_MODULE_WORDS)
            is_reserved = word in _RESERVED or (self.has_modules and word in _MODULE_WORDS and begins_line)
            return word if is_reserved else group
        if group == "sign":
            is_operator = self.has_modules and word[0] in "<>"
            return word if is_operator else _SYNONYMS.get(word, word)
        if group == "keyword":
            return word[1:]
        return group if word else ""

    def _pair_brackets(self, source: Source) -> None:
        opened: list[int] = []
        for index, token in enumerate(self):
            if token.kind in CLOSERS:
                opened.append(index)
                if len(opened) > MAX_TEXT_NESTING:
                    raise source.error(
                        f"this is nested more than {MAX_TEXT_NESTING:,} deep, which is the limit", token.start
                    )
            elif token.kind in CLOSERS.values():
                if not opened or CLOSERS[self[opened[-1]].kind] != token.kind:
                    other = (
                        f"; the open '{self[opened[-1]].text}' is on line {source.line_of(self[opened[-1]].start)}"
                        if opened
                        else ""
                    )
                    raise source.error(f"this '{token.text}' closes nothing{other}", token.start)
                self.partner[opened.pop()] = index
        if opened:
            raise source.error(f"this '{self[opened[-1]].text}' is never closed", self[opened[-1]].start)
