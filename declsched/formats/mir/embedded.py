"""The module of LLVM IR in a .mir file, which says where the pointers of memory operands lead."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.index import DefinitionKind, ModuleIndex
from declsched.formats.llvm.semantics import ModuleSemantics
from declsched.formats.llvm.semantics.module import Module
from declsched.formats.llvm.text import read_function
from declsched.formats.llvm.tokens import key_of
from declsched.formats.mir.pointers import UNREADABLE, IrPointers
from declsched.ir.semantics import Semantics, Tag
from declsched.support.text import Source


class EmbeddedModule:
    """It is read piece by piece, as it is asked. What cannot be read gives no facts."""

    def __init__(self, text: str) -> None:
        self.index = ModuleIndex(text)
        self.module = Module(self.index)

    @cached_property
    def _source(self) -> Source:
        return Source(self.index.text.encode(errors="surrogateescape"))

    def key(self, name: str) -> str:
        return key_of(f'@"{name}"')

    def header(self, key: str) -> str:
        """The first line of a function, with its attributes spelt out. It is empty for any other name."""
        if self.index.kind(key) not in (DefinitionKind.FUNCTION, DefinitionKind.DECLARATION):
            return ""
        return self._with_attributes(self.index.value(key))

    def mentions(self, key: str, other: str) -> str:
        """The lines of a function that name another, with their attributes spelt out."""
        lines = self.index.body(key).splitlines() if key in self.index else []
        return self._with_attributes("\n".join(line for line in lines if other in line))

    def _with_attributes(self, line: str) -> str:
        groups = [name for name in self.index.shape(line).references if name[0] == "#"]
        return " ".join([line, *map(self.index.value, groups)])

    def node(self, name: str) -> Hashable:
        """Metadata by its content. A distinct node has only its number to go by."""
        try:
            return self.module.metadata.content(name)
        except UNREADABLE:
            return name

    def tag(self, name: str) -> Tag | None:
        try:
            return self.module.metadata.tag(name)
        except UNREADABLE:
            return None

    def scopes(self, name: str) -> frozenset[tuple[Hashable, Hashable]]:
        """Each with its domain."""
        metadata, found = self.module.metadata, set()
        try:
            for scope in metadata.fields(name):
                _, domain, *_ = metadata.fields(scope)
                found.add((metadata.identity(domain), metadata.identity(scope)))
        except UNREADABLE:
            return frozenset()
        return frozenset(found)

    def pointers(self, name: str) -> IrPointers:
        key = self.key(name)
        if self.index.kind(key) is DefinitionKind.FUNCTION:
            try:
                text = read_function(self._source, self.index, self.index.by_key[key])
                model = Model(self._source, text, self._types, self.index)
                semantics = ModuleSemantics(self.module, [model]).of(0)
            except UNREADABLE:
                pass
            else:
                if not semantics.obstacle:
                    results = {item.result: at for at, item in enumerate(model.items) if item.result}
                    return IrPointers(self.module, semantics, model.values | results)
        return IrPointers(self.module, Semantics([]), {})

    @cached_property
    def _types(self) -> set[str]:
        return {definition.key for definition in self.index.of_kind(DefinitionKind.TYPE)}
