"""A module's numbered metadata nodes. Numbers change from one dump to the next, so a node is known by its content."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from hashlib import blake2b

from declsched.formats.llvm.index import ModuleIndex
from declsched.formats.llvm.semantics.layout import WIDEST
from declsched.formats.llvm.tokens import END, NotUnderstood, Tokens, is_number, key_of, unescaped
from declsched.ir.semantics import Tag

_DEEPEST_TAG = 64
_INTEGER = re.compile(r"i0*([1-9]\d*) (?:-?\d+|true|false)")


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogateescape"), digest_size=12).hexdigest()


def is_node(word: str) -> bool:
    return word[0] == "!" and is_number(word)


class Metadata:
    def __init__(self, index: ModuleIndex, name_of: Callable[[str], str]) -> None:
        """`name_of` spells a symbol."""
        self._index, self._name_of = index, name_of
        self._fields: dict[str, list[str]] = {}
        self._contents: dict[str, str] = {}
        self._tags: dict[str, Tag | None] = {}

    def fields(self, node: str) -> list[str]:
        """Such as `!7`, `!"name"` or `i64 8`. Debug information has none."""
        if node not in self._fields:
            self._fields[node] = [] if self._index.is_debug_node(key_of(node)) else self._read(node)
        return self._fields[node]

    def _read(self, node: str) -> list[str]:
        tokens = Tokens(self._index.code(key_of(node)))
        tokens.skip("distinct")
        tokens.expect("!")
        tokens.expect("{")
        items = tokens.items(closer="}")
        tokens.expect("}")
        tokens.expect(END)
        fields = []
        for words in filter(None, items):
            if len(words) > 1 and any(word[0] in "!%" for word in words):  # a node or a type within
                raise NotUnderstood
            fields.append(_usual(" ".join(self._name_of(word) if word[0] == "@" else word for word in words)))
        return [key_of(field) if is_node(field) else field for field in fields]

    def numbers(self, node: str) -> list[int]:
        return [_number(field) for field in self.fields(node)]

    def is_distinct(self, node: str) -> bool:
        """Whether it differs from every other node, whatever their content."""
        key = key_of(node)
        return self._index.value(key).lstrip().startswith("distinct") or key in self.fields(node)

    def identity(self, node: str) -> Hashable:
        """Within this module: equal for the nodes that LLVM takes to be one."""
        if self.is_distinct(node):
            return key_of(node)
        return tuple(self.identity(field) if is_node(field) else field for field in self.fields(node))

    def content(self, node: str) -> str:
        """Equal in two modules if the nodes are. Raises NotUnderstood for one that leads to a distinct node."""
        pending, opened = [node], set()
        while pending:
            top = pending[-1]
            fields = self.fields(top)
            unread = [field for field in fields if is_node(field) and field not in self._contents]
            if self.is_distinct(top) and not self._index.is_debug_node(top):
                raise NotUnderstood
            if not unread:
                self._contents[pending.pop()] = digest(repr([self._contents.get(at, at) for at in fields]))
            elif top in opened:  # a cycle
                raise NotUnderstood
            else:
                opened.add(top)
                pending += unread
        return self._contents[node]

    def tag(self, node: str) -> Tag | None:
        """None for any form of `!tbaa` but the one that clang writes by default."""
        if node not in self._tags:
            self._tags[node] = self._read_tag(self.fields(node))
        return self._tags[node]

    def _read_tag(self, fields: list[str]) -> Tag | None:
        if len(fields) != 3 or not is_node(fields[0]):
            return None
        kind, scalar, offset = fields[0], self.content(fields[1]), _number(fields[2])
        path, lineage = list[tuple[Hashable, int]](), list[Hashable]()
        for _ in range(_DEEPEST_TAG):
            name, *members = self.fields(kind)
            if not name.startswith('!"'):
                return None
            content = self.content(kind)
            if not lineage:
                path.append((content, offset))
            if lineage or content == scalar:
                lineage.append(content)
            if not members:
                return Tag(tuple(path), tuple(lineage)) if lineage else None
            # A type lists each member and its offset. A scalar's one member is the more general type.
            starts = [_number(field) for field in members[1::2]] or [0]
            at = max((index for index, start in enumerate(starts) if start <= offset), default=0)
            kind, offset = members[2 * at], offset - starts[at]
        return None


def _usual(field: str) -> str:
    """One spelling for each string and integer, since LLVM takes nodes with equal values to be one node."""
    if field.startswith('!"') and "\\" in field:
        text = unescaped(field[2:-1]).decode(errors="surrogateescape")
        return '!"' + text.replace("\\", "\\5C").replace('"', "\\22") + '"'
    if found := _INTEGER.fullmatch(field):
        # Without a sign, since LLVM prints a large size or offset as a negative number.
        return f"i{found[1]} {_number(field) % (1 << min(int(found[1]), WIDEST))}"
    return field


def _number(field: str) -> int:
    _, word = field.split()
    return int(word == "true") if word in ("true", "false") else int(word)
