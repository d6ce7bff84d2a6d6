"""The top-level definitions of an LLVM module, found once and when they are first asked for.

A definition runs from the line that begins it to the line that begins the next, so each character of the module
belongs to one. The index finds no fault: `text.py` refuses a module whose definitions are not well formed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

from declsched.formats.llvm.tokens import NAME, Tokens, key_of, without_comments
from declsched.support.text import Source

# The `|(?!)` that ends a possessive group works round a fault in the `re` of early Python 3.11.
_START = re.compile(
    rf"""^[ \t]*+(?:
      (?P<named>[@$^]{NAME}|![-\w$.\\]++) \s*+=
    | (?P<type>%{NAME}) \s*+=\s*+type\b
    | attributes\s++(?P<group>\#\d++) \s*+=
    | (?P<keyword>define|declare)\s (?:[^@";]++|"[^"\n]*+"|;.*+|(?!))*+ (?P<function>@{NAME})?
    | (?P<setting>target\s++(?:datalayout|triple)|module\s++asm|source_filename|uselistorder\w*+)\b
    )""",
    re.MULTILINE | re.VERBOSE,
)
_UP_TO_BODY = re.compile(r'(?:[^"{;]++|"[^"\n]*+"|;.*+|\{(?![ \t]*+(?:[;\n]|\Z))|(?!))*+\{.*+')
_CLOSING = re.compile(r"\n[ \t]*+\}[ \t]*+(?=[;\n]|\Z)")
_BLOCK_COMMENT = re.compile(r'"[^"\r\n]*+"|;[^\r\n]*+|(/\*.*?(?:\*/|\Z))', re.DOTALL)
_DEBUG_NODE = re.compile(r"\s*+(?:distinct\s++)?!(?:DI|GenericDINode)")
_LINKAGE = re.compile(
    r"\s*+(?:define\s++|declare\s++)?"
    r"(private|internal|available_externally|(?:linkonce|weak)(?:_odr)?|common|appending|extern_weak)\s"
)
_REFERENCE = re.compile(rf'([@$]{NAME}|[!#][ \t]*+\d++)|("[^"\n]*+")|;.*')
_LONGEST_CACHED = 1000  # characters
DATA_LAYOUT, TRIPLE, MODULE_ASM = "target datalayout", "target triple", "module asm"
LOCAL_LINKAGES = frozenset({"private", "internal"})


class DefinitionKind(Enum):
    FUNCTION = auto()  # with a body
    DECLARATION = auto()
    VARIABLE = auto()  # or an alias, or an ifunc
    TYPE = auto()
    COMDAT = auto()
    METADATA = auto()
    ATTRIBUTE_GROUP = auto()
    SETTING = auto()  # also an entry of a ThinLTO summary


_KINDS = {
    "@": DefinitionKind.VARIABLE,
    "%": DefinitionKind.TYPE,
    "$": DefinitionKind.COMDAT,
    "!": DefinitionKind.METADATA,
    "#": DefinitionKind.ATTRIBUTE_GROUP,
}


class Definition(NamedTuple):
    """The numbers are offsets in the text."""

    key: str  # @name, %type, $comdat, !name, !N, #N, or the words that begin a setting
    kind: DefinitionKind
    start: int
    value: int  # past its name and the `=`. For a function, its start
    body: range | None  # from the end of the line with the `{` to the end of the last line before the `}`
    end: int


class Shape(NamedTuple):
    """A stretch of text without its comments, and with the names and numbers that it refers to taken out."""

    words: str
    references: tuple[str, ...]  # the keys, in order

    def has_words_of(self, other: Shape) -> bool:
        """However they are spaced. Only the last test is slow, and it is seldom reached."""
        return self.words == other.words or (
            "".join(self.words.split()) == "".join(other.words.split())
            and Tokens(self.words).words == Tokens(other.words).words
        )


def _shape(text: str) -> Shape:
    references = []

    def blanked(found: re.Match[str]) -> str:
        if not found[1]:
            return found[2] or ""
        references.append(key_of(found[1]))
        return "\0"  # which no text holds

    lines = _REFERENCE.sub(blanked, text).split("\n")
    return Shape("\n".join(filter(None, map(str.strip, lines))), tuple(references))


_shape_of_line = lru_cache(maxsize=4096)(_shape)  # each dump of a log has much the same headers and metadata


def without_block_comments(source: Source) -> str:
    """The text with each /* */ turned into as many spaces, its line breaks included."""

    def blanked(found: re.Match[str]) -> str:
        comment = found[1]
        if comment and not comment[len("/*") :].endswith("*/"):
            raise source.error("this comment is never closed", found.start())
        return " " * len(comment) if comment else found[0]

    return _BLOCK_COMMENT.sub(blanked, source.text) if "/*" in source.text else source.text


class ModuleIndex:
    def __init__(self, text: str, like: ModuleIndex | None = None) -> None:
        """`text` has no /* */ comments. `like` is a module with much the same text, whose work is used again."""
        self.text = text.replace("\r\n", " \n").replace("\r", "\n")  # every offset stays as it is
        self._shapes: dict[str, Shape] = {}
        self._shapes_of_like = like._shapes if like else {}

    @cached_property
    def definitions(self) -> list[Definition]:
        text, found = self.text, []
        head = _START.search(text)
        while head is not None:
            body = self._body(head.end()) if head["keyword"] == "define" else None
            following = _START.search(text, body.stop if body is not None else head.end())
            found.append(_definition(head, body, following.start() if following else len(text)))
            head = following
        return found

    def _body(self, name_end: int) -> range | None:
        """None if it never opens. One that never closes runs to the end of the text."""
        header = _UP_TO_BODY.match(self.text, name_end)
        if header is None or _START.search(self.text, name_end, header.end()):
            return None
        closing = _CLOSING.search(self.text, header.end())
        return range(header.end(), closing.start() if closing else len(self.text))

    @cached_property
    def by_key(self) -> dict[str, Definition]:
        """The last, where a key has several."""
        return {definition.key: definition for definition in self.definitions}

    @cached_property
    def repeated(self) -> dict[str, list[Definition]]:
        """The keys that have several definitions, as `module asm` often does."""
        groups: dict[str, list[Definition]] = {}
        if len(self.by_key) < len(self.definitions):
            for definition in self.definitions:
                groups.setdefault(definition.key, []).append(definition)
        return {key: group for key, group in groups.items() if len(group) > 1}

    @cached_property
    def symbols(self) -> list[str]:
        """The keys of the functions, declarations and variables."""
        return [key for key in self.by_key if key[0] == "@"]

    def __contains__(self, key: str) -> bool:
        return key in self.by_key

    def kind(self, key: str) -> DefinitionKind | None:
        return self.by_key[key].kind if key in self.by_key else None

    def of_kind(self, kind: DefinitionKind) -> Iterator[Definition]:
        return (definition for definition in self.definitions if definition.kind is kind)

    def value(self, key: str) -> str:
        """What follows the `=`, or a function's header. It is empty for what is not defined."""
        if key in self.repeated:
            return "\n".join(map(self._value_of, self.repeated[key]))
        return self._value_of(self.by_key[key]) if key in self.by_key else ""

    def _value_of(self, definition: Definition) -> str:
        end = definition.end if definition.body is None else definition.body.start
        return self.text[definition.value : end]

    def code(self, key: str) -> str:
        """The value without its comments. Raises KeyError for what is not defined."""
        if key not in self.by_key:
            raise KeyError(key)
        return without_comments(self.value(key)).strip()

    def body(self, key: str) -> str:
        span = self.by_key[key].body
        return "" if span is None else self.text[span.start : span.stop]

    def linkage(self, key: str) -> str:
        found = _LINKAGE.match(self.text, self.by_key[key].value)
        return found[1] if found else "external"

    def is_debug_node(self, key: str) -> bool:
        return key in self.by_key and _DEBUG_NODE.match(self.text, self.by_key[key].value) is not None

    def shape(self, text: str) -> Shape:
        if text not in self._shapes:
            shape_of = _shape_of_line if len(text) <= _LONGEST_CACHED else _shape
            self._shapes[text] = self._shapes_of_like.get(text) or shape_of(text)
        return self._shapes[text]

    def mentions(self, key: str) -> list[str]:
        """The other symbols that a definition names, each once."""
        references = self.shape(self.value(key)).references + self.shape(self.body(key)).references
        return [name for name in dict.fromkeys(references) if name[0] == "@" and name != key]


def _definition(head: re.Match[str], body: range | None, end: int) -> Definition:
    start = head.start()
    if head["keyword"]:
        kind = DefinitionKind.FUNCTION if head["keyword"] == "define" else DefinitionKind.DECLARATION
        return Definition(key_of(head["function"] or "@"), kind, start, start, body, end)
    if head["setting"]:
        return Definition(
            " ".join(head["setting"].split()), DefinitionKind.SETTING, start, head.end(), None, end
        )
    key = key_of(head["named"] or head["type"] or head["group"])
    return Definition(key, _KINDS.get(key[0], DefinitionKind.SETTING), start, head.end(), None, end)
