"""What a module says outside its function bodies: globals, declarations, types and metadata."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple

from declsched.formats.llvm.semantics.claims import Metadata, digest
from declsched.formats.llvm.semantics.layout import UNSIZED, Types
from declsched.formats.llvm.semantics.tokens import END, Attribute, NotUnderstood, Tokens
from declsched.formats.llvm.semantics.values import Values
from declsched.formats.llvm.text import NAME
from declsched.ir.semantics import Object, Op, Operation, Storage, Tag, Trait
from declsched.ir.types import Type

# One definition: up to the end of its line, and on while a bracket is open.
_DEFINITION = re.compile(
    rf"^[ \t]*+(?:([%@]{NAME}|!\d++|!llvm\.errno\.tbaa)[ \t]*+=|"
    rf"attributes\s++(#\d++)\s*+=|(?:declare|define)\s[^@;]*+(@{NAME})|target datalayout)",
    re.MULTILINE,
)
_BODY = re.compile(r"^[ \t]*+}", re.MULTILINE)
_PIECE = re.compile(r'"[^"]*+"|;[^\n]*+')
_PLAIN_NAME = re.compile(r'([%@])"([-a-zA-Z$._][-\w$.]*)"')
_ERRNO = "!llvm.errno.tbaa"
_INTERNAL = frozenset({"private", "internal"})
_REPLACEABLE = frozenset("weak linkonce common extern_weak appending externally_initialized".split())
_LONGEST_CONTENT = 40_000  # characters
FAILURES = (NotUnderstood, LookupError, ValueError, OverflowError, RecursionError, AttributeError)


class Header(NamedTuple):
    """The first line of a function."""

    is_defined: bool
    leading: list[Attribute]  # the linkage, the calling convention and the result's attributes
    result: Type
    parameters: list[tuple[Type, list[Attribute]]]
    attributes: list[Attribute]
    rest: list[str]  # such as its personality

    def has(self, words: frozenset[str]) -> bool:
        return any(each.name in words for each in self.leading)


def _plain(name: str) -> str:
    return _PLAIN_NAME.sub(r"\1\2", name) if '"' in name else name


class _Definitions(dict[str, str]):
    """The text of each by its name, cut out when it is first asked for."""

    def __init__(self, text: str) -> None:
        self._text, self.starts = text, dict[str, int]()
        at = 0
        while found := _DEFINITION.search(text, at):
            at, is_function = found.end(), found[3] is not None
            self.starts[_plain(found[1] or found[2] or found[3] or "datalayout")] = (
                found.start() if is_function else at
            )
            if is_function and found[0].lstrip().startswith("define"):
                at = closing.end() if (closing := _BODY.search(text, at)) else len(text)

    def __missing__(self, name: str) -> str:
        name = _plain(name)
        at, lines, depth = self.starts[name], [], 0
        while True:
            end = self._text.find("\n", at)
            line = self._text[at : end if end >= 0 else None]
            line = _PIECE.sub(lambda found: found[0] if found[0][0] == '"' else "", line).strip()
            bare = _PIECE.sub("", line)
            lines.append(line)
            depth += sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))
            is_header = lines[0].startswith("define")
            is_whole = (
                depth == 1 and line.endswith("{")
                if is_header
                else depth <= 0 and line and line[-1] not in ",="
            )
            if is_whole or end < 0:
                return self.setdefault(name, " ".join(lines).strip().removeprefix("type").strip())
            at = end + 1


class Module:
    def __init__(self, text: str) -> None:
        self._definitions = _Definitions(text.replace("\r\n", "\n").replace("\r", "\n"))
        stated = "datalayout" in self._definitions.starts
        self.types = Types(self._definitions["datalayout"].strip('= "') if stated else "", self._definitions)
        self.metadata = Metadata(self._definitions)
        self._addresses: dict[str, Operation] = {}
        self._headers: dict[str, Header | None] = {}
        self._groups: dict[str, list[Attribute]] = {}

    @cached_property
    def tag_of_errno(self) -> Tag | None:
        listed = self.metadata.fields(_ERRNO) if _ERRNO in self._definitions.starts else []
        return self.metadata.tag(listed[0]) if len(listed) == 1 else None

    def function_attributes(self, tokens: Tokens) -> list[Attribute]:
        return [each for listed in self.types.attributes(tokens) for each in self._expanded(listed)]

    def _expanded(self, attribute: Attribute) -> list[Attribute]:
        name = attribute.name
        if name[0] != "#":
            return [attribute]
        if name not in self._groups:
            tokens = Tokens(
                re.sub(r'("[^"]*+")|=(\d+)', lambda m: m[1] or f"({m[2]})", self._definitions[name])
            )
            tokens.expect("{")
            self._groups[name] = self.types.attributes(tokens)
            tokens.expect("}")
        return self._groups[name]

    def header(self, name: str) -> Header | None:
        """None for what is no function, and for an intrinsic that is not declared."""
        if name not in self._headers:
            text = self._definitions[name] if _plain(name) in self._definitions.starts else ""
            self._headers[name] = (
                self._header(Tokens(text)) if text.startswith(("declare", "define")) else None
            )
        return self._headers[name]

    def _header(self, tokens: Tokens) -> Header:
        is_defined = tokens.take() == "define"
        while tokens.peek().startswith("!"):
            tokens.take()
        leading, result = self.types.attributes(tokens), self.types.read(tokens).type
        tokens.take()
        tokens.expect("(")
        parameters = []
        while not tokens.skip(")"):
            if not tokens.skip("..."):
                parameters.append((self.types.read(tokens).type, self.types.attributes(tokens)))
                tokens.at += tokens.peek().startswith("%")
                tokens.skip(",")
        attributes = self.function_attributes(tokens)
        rest = [word for word in tokens.words[tokens.at :] if word not in ("{", END) and word[0] != "!"]
        return Header(is_defined, leading, result, parameters, attributes, rest)

    def address(self, name: str) -> Operation:
        if name not in self._addresses:
            self._addresses[name] = self._address(name)
        return self._addresses[name]

    def _address(self, name: str) -> Operation:
        header = self.header(name)
        if header is not None or name.startswith("@llvm."):
            is_weak = header is not None and header.has(frozenset({"extern_weak"}))
            function = Object(name, Storage.GLOBAL, is_constant=True, may_be_null=is_weak)
            return Operation(Op.ADDRESS, self.types.pointer().type, (), function)
        tokens = Tokens(self._definitions[name])
        words = dict(self.types.attributes(tokens))
        kind = self.types.pointer(int(str(words.get("addrspace", (0,))[0]))).type
        layout, is_fixed = self.types.read(tokens), not _REPLACEABLE.intersection(words)
        if "alias" in words and is_fixed and tokens.skip(","):
            values = Values(self.types, self.address, {})
            target = values.typed(tokens)[1] if tokens.is_at_type() else values.value(tokens, kind)
            assert isinstance(target, Operation)
            return target
        if "global" not in words and "constant" not in words:
            return Operation(Op.ADDRESS, kind, (), Object(name, Storage.ALIASED, may_be_null=True))
        is_fixed = is_fixed and "external" not in words
        start, size = tokens.at, max(layout.stride, 0)
        while tokens.peek() not in (",", END):
            tokens.group()
        text = tokens.words[start : tokens.at]
        stated = tokens.words[tokens.at :]
        align = int(stated[stated.index("align") + 1]) if "align" in stated else layout.align
        content = (
            self._content(tokens, start, text, layout.type) if "constant" in words and is_fixed else None
        )
        if content is not None and "private" in words and "unnamed_addr" in words:
            name = (
                f"constant {digest(' '.join(text))[:16]}"  # equal ones may be merged, and are renamed at will
            )
        is_sized = is_fixed and layout.stride != UNSIZED
        target_object = Object(
            name,
            Storage.GLOBAL,
            size if is_sized else None,
            align,
            0 if is_sized else size,
            "constant" in words,
            content,
            is_internal=bool(_INTERNAL.intersection(words)),
            may_be_null="extern_weak" in words,
        )
        return Operation(Op.ADDRESS, kind, (), target_object)

    def _content(self, tokens: Tokens, start: int, text: list[str], kind: Type) -> Operation:
        def mention(name: str) -> Operation:
            """By name alone, since constants may point at each other."""
            return Operation(Op.OPAQUE, self.types.pointer().type, (), name, traits=Trait.KNOWN)

        if sum(map(len, text)) <= _LONGEST_CONTENT:
            tokens.at = start
            try:
                content = Values(self.types, mention, {}).value(tokens, kind)
            except FAILURES:
                pass
            else:
                assert isinstance(content, Operation)
                return content
        return Operation(Op.OPAQUE, kind, (), digest(" ".join(text)), traits=Trait.KNOWN)
