"""What a module says outside its function bodies: variables, the headers of functions, types and metadata.

Each is parsed from the module's index when it is first asked for. A global becomes an `Object`, whose size and contents
are known only if no other module can replace it. When two versions are compared, the earlier takes the later one's
object for each symbol that has not changed (`Sharing`), so that both have the same term for it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from declsched.formats.llvm import ignored
from declsched.formats.llvm.index import LOCAL_LINKAGES, DefinitionKind, ModuleIndex
from declsched.formats.llvm.semantics.claims import GRANT_OF_TARGET_MEMORY
from declsched.formats.llvm.semantics.layout import UNSIZED, Layout, Types
from declsched.formats.llvm.semantics.metadata import Metadata, digest
from declsched.formats.llvm.semantics.values import Values
from declsched.formats.llvm.tokens import END, FAILURES, Attribute, NotUnderstood, Tokens, key_of
from declsched.ir.semantics import Object, Op, Operation, Storage, Tag, Trait
from declsched.ir.types import Type

# How a symbol is linked and where it is put. These say nothing of what it does or holds.
_LINKING = frozenset(
    """private internal available_externally linkonce linkonce_odr weak weak_odr common appending extern_weak
    dso_local hidden protected dllimport dllexport unnamed_addr local_unnamed_addr section partition comdat""".split()
)
_REPLACEABLE = frozenset("weak linkonce common extern_weak appending externally_initialized".split())
_NOT_PREEMPTED = frozenset({"dso_local", "hidden", "protected", *LOCAL_LINKAGES})
_INTERPOSITION = re.compile(r'!"SemanticInterposition"\s*,\s*i\d+\s+[^0\s]')
_ASYNCHRONOUS = re.compile(r'!"eh-asynch"\s*,\s*i\d+\s+[^0\s]')
_SEH_PERSONALITIES = frozenset({"@__C_specific_handler", "@_except_handler3", "@_except_handler4"})
_ERRNO = "!llvm.errno.tbaa"
_LONGEST_CONTENT = 40_000  # characters
_LARGE = 16  # bytes


class Header(NamedTuple):
    """The first line of a function."""

    is_defined: bool
    linking: frozenset[Attribute]  # with its alignment
    leading: list[Attribute]  # the calling convention and the result's attributes
    result: Type
    parameters: list[tuple[Type, list[Attribute]]]
    names: list[str]  # of the parameters, empty where one shows none
    is_variadic: bool
    attributes: list[Attribute]
    rest: list[str]  # its prefix, prologue and personality, and its metadata other than hints

    def has(self, words: frozenset[str]) -> bool:
        return any(attribute.name in words for attribute in self.linking)

    @property
    def value_attributes(self) -> list[Attribute]:
        """Those of its result and of all its parameters."""
        return [*self.leading, *chain.from_iterable(attributes for _, attributes in self.parameters)]


class Variable(NamedTuple):
    """A global variable, an alias or an ifunc."""

    leading: frozenset[Attribute]  # up to `global`, `constant`, `alias` or `ifunc`
    layout: Layout
    initializer: list[str]  # or what it is an alias of. Empty if another module defines it
    align: int | None
    rest: list[str]  # such as its section, and its metadata other than hints

    def has(self, *words: str) -> bool:
        return any(attribute.name in words for attribute in self.leading)

    @property
    def placed_align(self) -> int:
        """Of a definition. LLVM gives a variable of more than 16 bytes that states no alignment 16."""
        return self.align or max(self.layout.preferred_align, _LARGE if self.layout.stride > _LARGE else 1)


class Sharing(NamedTuple):
    """How an earlier version of a module speaks of its symbols in the terms of a later one."""

    later: Module
    keys: Mapping[str, str]  # the later key of each symbol that is as good as unchanged


class Restatement(NamedTuple):
    """How a later version of a module is read, so that it means the same and looks more like an earlier one."""

    headers: Mapping[str, Header] = {}
    # The calling convention that each of some functions has gained. In its calls, that and the default change places.
    conventions: Mapping[str, Attribute] = {}


class Module:
    def __init__(
        self, index: ModuleIndex, sharing: Sharing | None = None, restatement: Restatement | None = None
    ) -> None:
        self.index, self._sharing = index, sharing
        self.restatement = restatement or Restatement()
        self.metadata = Metadata(index, self.name)
        self._addresses: dict[str, Operation] = {}
        self._headers = dict(self.restatement.headers)
        self._groups: dict[str, list[Attribute]] = {}

    @cached_property
    def types(self) -> Types:
        return Types(self.index)

    @cached_property
    def tag_of_errno(self) -> Tag | None:
        listed = self.metadata.fields(_ERRNO) if _ERRNO in self.index else []
        return self.metadata.tag(listed[0]) if len(listed) == 1 else None

    @cached_property
    def _allows_interposition(self) -> bool:
        return _INTERPOSITION.search(self.index.text) is not None

    def may_be_interposed(self, linking: Iterable[Attribute]) -> bool:
        """Whether the loader may put another module's definition in the place of one that is linked so."""
        return self._allows_interposition and _NOT_PREEMPTED.isdisjoint(word.name for word in linking)

    @cached_property
    def _has_asynchronous_exceptions(self) -> bool:
        return _ASYNCHRONOUS.search(self.index.text) is not None

    def catches_faults(self, header: Header) -> bool:
        """Whether a function's pads catch asynchronous exceptions too, of which `nounwind` says nothing."""
        symbols = (key_of(word) for word in header.rest if word[0] == "@")
        return not _SEH_PERSONALITIES.isdisjoint(symbols) or self._has_asynchronous_exceptions

    @cached_property
    def grants_target_memory(self) -> bool:
        """Whether any attribute names a target's own state as something that may be touched."""
        return GRANT_OF_TARGET_MEMORY.search(self.index.text) is not None

    def name(self, word: str) -> str:
        """What both versions call a symbol: `Object.name`."""
        key = key_of(word)
        if self._sharing is None:
            return key
        if key in self._sharing.keys:
            return self._sharing.keys[key]
        is_taken = key in self.index and key in self._sharing.later.index
        return f"{key} of the earlier file" if is_taken and key[1:].isdecimal() else key

    # ---- Functions ----

    def function_attributes(self, tokens: Tokens) -> list[Attribute]:
        found = []
        for attribute in self.types.attributes(tokens):
            found += self._group(attribute.name) if attribute.name[0] == "#" else [attribute]
        return found

    def _group(self, name: str) -> list[Attribute]:
        if name not in self._groups:
            tokens, found = Tokens(self.index.code(key_of(name))), []
            while tokens.skip("{"):
                found += self.types.attributes(tokens)
                tokens.expect("}")
            tokens.expect(END)
            self._groups[name] = found
        return self._groups[name]

    def with_earlier_convention(self, callee: str, leading: list[Attribute]) -> list[Attribute]:
        """A call that does not match its callee still does not."""
        convention = self.restatement.conventions.get(callee)
        if convention is None:
            return leading
        return (
            [word for word in leading if word != convention]
            if convention in leading
            else [*leading, convention]
        )

    def header(self, name: str) -> Header | None:
        """None for what is no function, and for an intrinsic that is not declared."""
        key = key_of(name)
        if key not in self._headers and self.index.kind(key) in (
            DefinitionKind.FUNCTION,
            DefinitionKind.DECLARATION,
        ):
            self._headers[key] = self._header(Tokens(self.index.code(key)))
        return self._headers.get(key)

    def _header(self, tokens: Tokens) -> Header:
        is_defined, attached = tokens.take() == "define", []
        while tokens.peek().startswith("!"):
            attached.append(tokens.take())
        leading, result = self.types.attributes(tokens), self.types.read(tokens).type
        tokens.take()
        tokens.expect("(")
        parameters, names, is_variadic = [], [], False
        while not tokens.skip(")"):
            is_variadic = tokens.skip("...")
            if not is_variadic:
                parameters.append((self.types.read(tokens).type, self.types.attributes(tokens)))
                names.append(tokens.take() if tokens.peek().startswith("%") else "")
                tokens.skip(",")
        attributes, rest = self.function_attributes(tokens), tokens.rest()
        if is_defined:
            rest.pop()  # the `{`
        linking = {attribute for attribute in leading if attribute.name in _LINKING}
        linking.update(word for word in attributes if word.name in _LINKING or word.name == "align")
        return Header(
            is_defined,
            frozenset(linking),
            [attribute for attribute in leading if attribute.name not in _LINKING],
            result,
            parameters,
            names,
            is_variadic,
            [attribute for attribute in attributes if attribute not in linking],
            _without_hints(rest + attached),
        )

    # ---- Variables ----

    def variable(self, name: str) -> Variable:
        tokens = Tokens(self.index.code(key_of(name)))
        leading = frozenset(self.types.attributes(tokens))
        layout = self.types.read(tokens)
        if Attribute("alias") in leading or Attribute("ifunc") in leading:
            tokens.expect(",")
        initializer, *properties = tokens.items()
        align, rest = None, []
        if initializer and initializer[-1][0] == "#":  # an attribute group
            rest.append(initializer.pop())
        for words in properties:
            if words[0] == "align":
                align = int(words[1])
                words = words[2:]  # its attributes may follow
            rest += words
        return Variable(leading, layout, initializer, align, _without_hints(rest))

    def address(self, name: str) -> Operation:
        if name not in self._addresses:
            key, sharing = key_of(name), self._sharing
            if sharing is not None and key in sharing.keys:
                self._addresses[name] = sharing.later.address(sharing.keys[key])
            else:
                self._addresses[name] = self._address(key)
        return self._addresses[name]

    def _address(self, key: str) -> Operation:
        if self.index.kind(key) is not DefinitionKind.VARIABLE:
            return self._function_address(key)
        variable = self.variable(key)
        kind = self.types.pointer(_address_space(variable.leading, 0)).type
        if variable.has("global", "constant"):
            return Operation(Op.ADDRESS, kind, (), self._object(key, variable))
        # An alias keeps to the definition in this module, even if another one replaces that.
        aliased = [word for word in variable.initializer if word[0] == "@"]
        if variable.has("ifunc") or any(map(self._is_replaceable, (key, *aliased))):
            anywhere = Object(self.name(key), Storage.ALIASED, may_be_null=True)
            return Operation(Op.ADDRESS, kind, (), anywhere)
        tokens, values = Tokens(" ".join(variable.initializer)), Values(self.types, self.address, {})
        target = values.typed(tokens)[1] if tokens.is_at_type() else values.value(tokens, kind)
        assert isinstance(target, Operation)
        return target

    def _is_replaceable(self, name: str) -> bool:
        header = self.header(name)
        linking = header.linking if header else self.variable(name).leading
        return any(word.name in _REPLACEABLE for word in linking) or self.may_be_interposed(linking)

    def _function_address(self, key: str) -> Operation:
        header = self.header(key)
        is_weak = header is not None and header.has(frozenset({"extern_weak"}))
        space = _address_space(header.attributes if header else (), self.types.program_space)
        function = Object(self.name(key), Storage.GLOBAL, is_constant=True, may_be_null=is_weak)
        return Operation(Op.ADDRESS, self.types.pointer(space).type, (), function)

    def _object(self, key: str, variable: Variable) -> Object:
        layout, is_constant = variable.layout, variable.has("constant")
        is_fixed = bool(variable.initializer) and not self._is_replaceable(key)
        is_sized, size = is_fixed and layout.stride != UNSIZED, max(layout.stride, 0)
        return Object(
            self.name(key),
            Storage.GLOBAL,
            size=size if is_sized else None,
            align=variable.align or layout.align,
            least_size=0 if is_sized else size,
            is_constant=is_constant,
            content=self.content(variable) if is_constant and is_fixed else None,
            is_internal=variable.has(*LOCAL_LINKAGES),
            may_be_null=variable.has("extern_weak") or "!absolute_symbol" in variable.rest,
        )

    def content(self, variable: Variable) -> Operation:
        def mention(name: str) -> Operation:
            """By name alone, since constants may point at each other."""
            return Operation(Op.OPAQUE, self.types.pointer().type, (), self.name(name), traits=Trait.KNOWN)

        text, kind = " ".join(variable.initializer), variable.layout.type
        if len(text) <= _LONGEST_CONTENT and not variable.layout.has_packed_bits:
            try:
                content = Values(self.types, mention, {}).value(Tokens(text), kind)
            except FAILURES:
                pass
            else:
                assert isinstance(content, Operation)
                return content
        return Operation(Op.OPAQUE, kind, (), digest(text), traits=Trait.KNOWN)


def _address_space(attributes: Iterable[Attribute], default: int) -> int:
    return next((attribute.number for attribute in attributes if attribute.name == "addrspace"), default)


def _without_hints(words: list[str]) -> list[str]:
    kept, tokens = [], iter(words)
    for word in tokens:
        if word[0] != "!" or word[1:] not in ignored.METADATA:
            kept.append(word)
        elif not next(tokens, "")[1:].isdecimal():
            raise NotUnderstood
    return kept
