"""What the metadata on the instructions of one function claims.

Alias scopes and access groups mean something only together with the loops around them. So an access claims, loop by
loop, that it is parallel there, or that its scopes hold from one trip to the next.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.formats.llvm import ignored
from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.semantics.metadata import Metadata, is_node
from declsched.formats.llvm.tokens import NotUnderstood, key_of
from declsched.ir.semantics import Access, Claims, Operation

_SCOPE_DECLARATION = re.compile(r"@llvm\.experimental\.noalias\.scope\.decl\s*\(\s*metadata\s*(!\d+)")
_SCOPE_LIST = re.compile(r"!alias\.scope\s*(!\d+)")
_LOOP = re.compile(r"!llvm\.loop\s*(!\d+)")
_MUST_PROGRESS, _PARALLEL = '!"llvm.loop.mustprogress"', '!"llvm.loop.parallel_accesses"'
_BY_PLACE = frozenset({"alias.scope", "noalias", "llvm.access.group"})
# These can make the program undefined, but change no value. Any other kind that is not read here may do both.
_NEVER_POISON = frozenset("invariant.load invariant.group tbaa tbaa.struct callees noalias.addrspace".split())

Pairs = tuple[tuple[str, str], ...]  # the kind and the node of each attachment
Scope = tuple[Hashable, Hashable]  # the names of its domain and of itself


class Position(NamedTuple):
    block: int
    at: int  # among the instructions of the block


class Attachments:
    def __init__(self, metadata: Metadata, model: Model) -> None:
        self._metadata, self._model = metadata, model
        self._claims: dict[tuple[Pairs, int], tuple[Claims, Claims, Access]] = {}
        self._scopes = _Scopes(metadata, model)

    def applied(self, operation: Operation, pairs: Pairs, position: Position) -> Operation:
        bits = operation.type.lane.bits
        if (pairs, bits) not in self._claims:
            self._claims[pairs, bits] = self._read(pairs, bits)
        poison_flags, ub_attributes, access = self._claims[pairs, bits]
        for kind, node in pairs:
            if kind == "llvm.access.group":
                ub_attributes |= set(self._parallel_claims(node, position.block))
            elif kind in _BY_PLACE:
                access = self._scopes.applied(access, kind == "noalias", node, position)
        return operation._replace(
            poison_flags=operation.poison_flags | poison_flags,
            ub_attributes=operation.ub_attributes | ub_attributes,
            access=access._replace(align=operation.access.align, tag=access.tag or operation.access.tag),
        )

    def _read(self, pairs: Pairs, bits: int) -> tuple[Claims, Claims, Access]:
        """What does not depend on the place."""
        metadata, poison_flags, ub_attributes, tag = self._metadata, set[Hashable](), set[Hashable](), None
        if len(dict(pairs)) < len(pairs):
            raise NotUnderstood
        for kind, node in pairs:
            if kind in _BY_PLACE or (kind == "tbaa" and (tag := metadata.tag(node))):
                continue
            if kind == "range" and bits:
                ends = [end % (1 << bits) for end in metadata.numbers(node)]
                poison_flags.add((kind, tuple(zip(ends[::2], ends[1::2], strict=True))))
            elif kind == "nonnull":
                poison_flags.add(kind)
            elif kind == "align":
                poison_flags.add((kind, *metadata.numbers(node)))
            elif kind in ("fpmath", "nofpclass"):
                poison_flags.add((kind, metadata.content(node)))
            elif kind == "noundef":
                ub_attributes.add(kind)
            elif kind in ("dereferenceable", "dereferenceable_or_null"):
                ub_attributes.update([(kind, *metadata.numbers(node)), "noundef"])
            elif kind == "llvm.loop":
                ub_attributes.update(self._loop_claims(node))
            else:
                claim = f"!{kind}", metadata.content(node)
                ub_attributes.add(claim)
                if kind not in _NEVER_POISON:
                    poison_flags.add(claim)
        return frozenset(poison_flags), frozenset(ub_attributes), Access(tag=tag)

    def _properties(self, loop: str) -> Iterator[tuple[str, list[str]]]:
        """Each node with its fields, the first of which is its name."""
        itself, *nodes = self._metadata.fields(loop)
        if itself != key_of(loop):
            raise NotUnderstood
        for node in nodes:
            if fields := self._metadata.fields(node):
                yield node, fields

    def _loop_claims(self, loop: str) -> Iterator[Hashable]:
        for node, fields in self._properties(loop):
            if fields == [_MUST_PROGRESS]:
                yield "mustprogress"
            elif fields[0] == _PARALLEL:
                yield "parallel_accesses"
            elif ".followup" in fields[0]:
                yield from (("!followup", name) for name in self._names_within(node))
            elif not _is_hint(fields[0]):
                yield "!llvm.loop", self._metadata.content(node)

    def _names_within(self, node: str) -> Iterator[str]:
        """The properties that a loop gets once a pass has transformed it."""
        reached = [node]
        for holder in reached:  # it grows
            for field in self._metadata.fields(holder):
                if is_node(field) and field not in reached:
                    reached.append(field)
                elif field.startswith('!"') and not _is_hint(field):
                    yield field

    @cached_property
    def _parallel_groups(self) -> dict[int, set[str]]:
        """By the header of each loop that lists any."""
        flow, groups = self._scopes.flow, dict[int, set[str]]()
        for block in flow.rpo:
            loop = _LOOP.search(self._model.text.blocks[block].instructions[-1].code)
            listed = set[str]()
            for _, (name, *values) in self._properties(loop[1]) if loop else ():
                listed.update(values if name == _PARALLEL else ())
            for header in flow.succs[block] if listed else ():
                if flow.loops.contains(header, block):
                    groups.setdefault(header, set()).update(listed)
        return groups

    def _parallel_claims(self, node: str, block: int) -> Iterator[Hashable]:
        """The node is one group, or a list of them."""
        groups, loops = self._metadata.fields(node) or [key_of(node)], self._scopes.flow.loops
        if not all(map(self._metadata.is_distinct, groups)):
            yield "!llvm.access.group", self._metadata.content(node)
        for number, (header, listed) in enumerate(self._parallel_groups.items()):
            if loops.contains(header, block) and not listed.isdisjoint(groups):
                yield "!parallel", number, loops.forest.depth[header]


def with_aliasing_unused(operation: Operation) -> Operation:
    """An acquire or a release orders all memory, whatever the tag and the scopes of its own bytes are.

    So they become claims that are only compared.
    """
    access = operation.access
    claims: set[Hashable] = {("!noalias", scope) for scope in access.apart_from}
    if access.scopes:
        claims.add(("!alias.scope", access.scopes))
    if access.tag:
        claims.add(("!tbaa", access.tag))
    return operation._replace(access=Access(access.align), ub_attributes=operation.ub_attributes | claims)


def _is_hint(name: str) -> bool:
    return name.removeprefix('!"').startswith(ignored.LOOP_PROPERTIES)


class _Scopes:
    """The alias scopes of one function. Those of one name are told apart by the order in which it meets them."""

    def __init__(self, metadata: Metadata, model: Model) -> None:
        self._metadata, self._model, self.flow = metadata, model, Flow(model.function)
        self._names: dict[Hashable, tuple[str, int]] = {}
        self._counts: dict[str, int] = {}
        self._lists: dict[str, list[Scope]] = {}
        self._declarations: dict[Scope, list[Position]] = {}
        members = []
        for item in model.items:
            if "!alias." in item.code and (found := _SCOPE_LIST.search(item.code)):
                members.append((item.op == "load", found[1]))
        # To be apart from a scope that nothing is in claims nothing.
        self._inhabited = {
            metadata.identity(scope)
            for listed in dict.fromkeys(members)
            for scope in metadata.fields(listed[1])
        }
        if members:
            self._find_declarations()
        for _, listed in sorted(members, key=lambda member: member[0]):  # loads come and go, so they are last
            self._named(listed)

    def _find_declarations(self) -> None:
        for block, text in enumerate(self._model.text.blocks):
            for at, item in enumerate(text.instructions):
                found = _SCOPE_DECLARATION.search(item.code) if item.op == "call" else None
                for scope in self._named(found[1]) if found else ():
                    self._declarations.setdefault(scope, []).append(Position(block, at))

    def _named(self, listed: str) -> list[Scope]:
        if listed not in self._lists:
            metadata = self._metadata
            scopes = [
                scope for scope in metadata.fields(listed) if metadata.identity(scope) in self._inhabited
            ]
            self._lists[listed] = [
                (self._name(metadata.fields(scope)[1]), self._name(scope)) for scope in scopes
            ]
        return self._lists[listed]

    def _name(self, node: str) -> tuple[str, int]:
        identity = self._metadata.identity(node)
        if identity not in self._names:
            name = next((field for field in self._metadata.fields(node) if field.startswith('!"')), "")
            self._counts[name] = self._counts.get(name, 0) + 1
            self._names[identity] = name, self._counts[name]
        return self._names[identity]

    def applied(self, access: Access, is_apart: bool, listed: str, position: Position) -> Access:
        scopes = frozenset(self._named(listed))
        renewed = [scope for scope in scopes if self._is_declared_in_a_loop(scope)]
        # A claim about later trips counts as being apart from a scope in a domain that no access is in.
        spans = {(("trips", depth), scope) for scope in renewed for depth in self._spanned(scope, position)}
        return access._replace(
            scopes=access.scopes if is_apart else scopes,
            apart_from=access.apart_from.union(spans, scopes if is_apart else ()),
            is_of_one_trip=access.is_of_one_trip or bool(renewed),
        )

    def _is_declared_in_a_loop(self, scope: Scope) -> bool:
        return any(self.flow.loops.innermost[block] >= 0 for block, _ in self._declarations.get(scope, ()))

    def _spanned(self, scope: Scope, access: Position) -> Iterator[int]:
        """The depth of each loop around the access that does not declare the scope anew on the way to it."""
        loops, dominators = self.flow.loops, self.flow.dominators
        ahead = []
        for block, at in self._declarations[scope]:
            if at < access.at if block == access.block else dominators.is_ancestor(block, access.block):
                ahead.append(block)
        header = loops.innermost[access.block]
        while header >= 0 and not any(loops.contains(header, block) for block in ahead):
            yield loops.forest.depth[header]
            header = loops.forest.parent[header]
