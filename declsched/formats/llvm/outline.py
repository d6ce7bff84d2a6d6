"""An LLVM module as a table of its top-level statements, to tell quickly what two modules share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from declsched.formats.llvm.text import NAME

_START = re.compile(
    rf"""^[ \t]*+(?: ([@$!]{NAME})\s*= | (%{NAME})\s*=\s*type\b | attributes\s+(\#\d+)
    | (define|declare)\s[^@]*+(@{NAME}) | (target\s+\w+|module\s+asm|source_filename|uselistorder(?=\s\S+\s@)|\^\d+) )""",
    re.MULTILINE | re.VERBOSE,
)
_PIECE = re.compile(rf'([@$%]{NAME}|[!#]\d++)|("[^"]*+")|;.*')
_NEEDLESS_QUOTES = re.compile(r'(?<=^.)"([-a-zA-Z$._][-\w$.]*)"$')
_OPENING = re.compile(r"\{[ \t]*(?:;.*)?$", re.MULTILINE)
_DEBUG = re.compile(r"\s*(?:distinct\s+)?!DI")
# Passes add these to a global on their own, and no code can tell.
_HARMLESS = re.compile(r'("[^"]*+")|\s(?:local_)?unnamed_addr\b|,\s*!dbg\s+!\d+')
_ALIGNED = re.compile(r'("[^"]*+")|,\s*align\s+(\d+)')
_ELSEWHERE = re.compile(r"=\s*(?:external|extern_weak)\s")
_DISCARDABLE = re.compile(
    rf"\s*(?:define|@{NAME}\s*=)\s*(private|internal|linkonce|linkonce_odr|available_externally|external|extern_weak)\s"
)
_Parts = tuple[tuple[str, ...], tuple[str, ...]]
SETTINGS = ("target datalayout", "target triple", "module asm")


def key_of(name: str) -> str:
    return _NEEDLESS_QUOTES.sub(r"\1", name) if '"' in name else name


def _parts(statement: str) -> _Parts:
    """Its words without comments or numbered references, and all that it refers to."""
    names = []

    def blank(found: re.Match[str]) -> str:
        if found[1]:
            names.append(key_of(found[1]))
        return found[2] or ("" if not found[1] else found[1][0] if found[1][0] in "!#" else found[1])

    words = tuple(filter(None, map(str.strip, _PIECE.sub(blank, statement).split("\n"))))
    return words, tuple(names)


class Outline:
    """The keys are @name, %type, $comdat, !N, #N and the SETTINGS."""

    def __init__(self, text: str, like: Outline | None = None) -> None:
        """`like` is an outline that most statements are the same in, and saves reading those again."""
        self._read: dict[str, _Parts] = {}
        self._read_before = like._read if like else {}
        self.text = text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.statements: dict[str, str] = {}
        self.bodies: dict[str, range] = {}  # of the functions that are defined, header and all
        self.declared: set[str] = set()
        for found, following in pairwise([*_START.finditer(text), None]):
            assert found is not None
            end = following.start() if following else len(text)
            key = key_of(found[1] or found[2] or found[3] or found[5] or " ".join(found[6].split()))
            start = found.end() if key[0] in "!#" else found.start()
            self.statements[key] = self.statements.get(key, "") + text[start:end]
            if found[4] == "define":
                self.bodies[key] = range(found.start(), end)
            elif found[4]:
                self.declared.add(key)

    def is_variable(self, key: str) -> bool:
        return (
            key[0] == "@" and key in self.statements and key not in self.bodies and key not in self.declared
        )

    def header(self, key: str) -> str:
        """A function without its body, or any other statement."""
        statement = self.statements[key]
        if key not in self.bodies:
            return statement
        opening = _OPENING.search(statement)
        return statement[: opening.end()] if opening else statement

    def linkage(self, key: str) -> str | None:
        """None if the module has to provide it to others."""
        found = _DISCARDABLE.match(self.statements[key])
        return None if found is None or (key in self.bodies and found[1] == "external") else found[1]

    def parts(self, statement: str) -> _Parts:
        if statement not in self._read:
            self._read[statement] = self._read_before.get(statement) or _parts(statement)
        return self._read[statement]

    def mentions(self, key: str) -> Iterator[str]:
        return (name for name in self.parts(self.statements[key])[1] if name in self.statements)


def is_same(before: Outline, after: Outline, key: str) -> bool:
    """Whether a function has the same words in both, and so has all that it refers to, apart from others' bodies."""
    if key not in before.bodies or key not in after.bodies or changed_setting(before, after):
        return False
    return _are_alike(before, after, before.statements[key], after.statements[key], {key: key})


def changed_setting(before: Outline, after: Outline) -> str | None:
    def words(side: Outline, key: str) -> tuple[str, ...]:
        return side.parts(side.statements.get(key, ""))[0]

    return next((key for key in SETTINGS if words(before, key) != words(after, key)), None)


def _are_alike(
    before: Outline, after: Outline, one: str, other: str, paired: dict[str, str], deep: bool = True
) -> bool:
    """Numbers may differ, so long as they pair off. Debug information is not looked into."""
    pending, taken = [(one, other)], set(paired.values())
    while pending:
        one, other = pending.pop()
        (old_words, olds), (new_words, news) = before.parts(one), after.parts(other)
        if old_words != new_words or len(olds) != len(news):
            return False
        for old, new in dict.fromkeys(zip(olds, news, strict=True)):
            if old not in before.statements or new not in after.statements:
                if old != new or old in before.statements or new in after.statements:
                    return False
            elif (
                old[0] == "!" and _DEBUG.match(before.statements[old]) and _DEBUG.match(after.statements[new])
            ):
                continue
            elif old in paired or new in taken:
                if paired.get(old) != new:
                    return False
            elif deep or old[0] != "@":
                paired[old] = new
                taken.add(new)
                pending.append((before.header(old), after.header(new)))
    return True


def changed_variables(before: Outline, after: Outline) -> dict[str, str]:
    """Each global that starts out or links otherwise, or leads to one that does, with the one that is to blame."""
    variables = [key for key in before.statements if before.is_variable(key) and key in after.statements]
    changed = {key: key for key in variables if not _is_same_variable(before, after, key)}
    holders: dict[str, list[str]] = {}
    for key in variables if changed else ():
        for name in after.mentions(key):
            holders.setdefault(name, []).append(key)
    for key in (pending := list(changed)):
        for holder in holders.get(key, ()):
            if holder not in changed:
                changed[holder] = changed[key]
                pending.append(holder)
    return changed


def _is_same_variable(before: Outline, after: Outline, key: str) -> bool:
    one, other = (_HARMLESS.sub(_string_only, side.statements[key]) for side in (before, after))
    if _alignment(one) < _alignment(other) and not _ELSEWHERE.search(other):  # its own may be aligned further
        one, other = _ALIGNED.sub(_string_only, one), _ALIGNED.sub(_string_only, other)
    return _are_alike(before, after, one, other, {}, deep=False)


def _alignment(statement: str) -> int:
    return max((int(number[:19]) for _, number in _ALIGNED.findall(statement) if number), default=0)


def _string_only(found: re.Match[str]) -> str:
    return found[1] or ""


def without_bodies(outline: Outline, keys: Iterable[str]) -> str:
    """The text with those functions hollowed out. Every other line keeps its number."""
    text, parts, done = outline.text, [], 0
    for span in sorted((outline.bodies[key] for key in keys), key=lambda span: span.start):
        opening, closing = text.find("{\n", span.start, span.stop), text.find("\n}", span.start, span.stop)
        if 0 <= opening < closing - 1:
            parts += [text[done:opening], "{\n  unreachable", "\n" * text.count("\n", opening + 2, closing)]
            done = closing
    return "".join([*parts, text[done:]])
