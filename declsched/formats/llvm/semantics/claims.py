"""What attributes and metadata claim. One that is not known here is a demand, so a later version may not add it."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from hashlib import blake2b
from typing import NamedTuple

from declsched.formats.llvm.semantics.layout import Layout
from declsched.formats.llvm.semantics.tokens import Attribute, NotUnderstood
from declsched.ir.semantics import NO_CLAIMS, Access, Claims, ModRef, Tag

# These change how a value is passed, so they have to stay as they are.
_PASSING = frozenset(
    """zeroext signext noext inreg byval byref sret inalloca preallocated elementtype nest swiftself swiftasync
    swifterror alignstack""".split()
)
_HINTS = frozenset(
    """dbg prof unpredictable annotation DIAssignID srcloc nosanitize nontemporal heapallocsite pcsections memprof
    callsite make.implicit irr_loop misexpect""".split()
)
_NODE = re.compile(r"!\d+")
_FIELD = re.compile(r'!"[^"]*+"|!\d+|-?\d+(?=\s*[,}])|null')
_LOCATIONS = {"argmem": ModRef.ARGUMENTS, "inaccessiblemem": ModRef.HIDDEN, "errnomem": ModRef.STATUS}
_OLD_REACHES = {
    "argmemonly": ModRef.ARGUMENTS,
    "inaccessiblememonly": ModRef.HIDDEN,
    "inaccessiblemem_or_argmemonly": ModRef.ARGUMENTS | ModRef.HIDDEN,
}
_DEEPEST = 64  # of type tags


def digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


class OfValue(NamedTuple):
    """The attributes of a parameter, an argument or a result."""

    poison_flags: Claims = NO_CLAIMS
    ub_attributes: Claims = NO_CLAIMS
    passing: frozenset[Attribute] = frozenset()
    is_borrowed: bool = False
    is_unwritten: bool = False
    is_copied: bool = False


def of_value(attributes: Iterable[Attribute]) -> OfValue:
    poison_flags, ub_attributes, passing = set[Hashable](), set[Hashable](), set[Attribute]()
    is_borrowed = is_unwritten = is_copied = False
    for each in attributes:
        name, words = each
        if name in _PASSING:
            passing.add(each)
            is_copied |= name == "byval"
            if name in ("byval", "sret") and isinstance(words[0], Layout):
                ub_attributes |= {("dereferenceable", words[0].type.size), "noundef"}
        elif name == "nonnull":
            poison_flags.add(name)
        elif name == "align":
            poison_flags.add((name, int(str(words[0]))))
        elif name == "range":
            modulus = 1 << min(int(str(words[0])[1:]), 1 << 16)
            poison_flags.add((name, ((int(str(words[1])) % modulus, int(str(words[3])) % modulus),)))
        elif name == "nofpclass":
            poison_flags.update((name, word) for word in words)
        elif name == "dereferenceable":
            ub_attributes |= {(name, int(str(words[0]))), "noundef"}
        elif name == "dereferenceable_or_null":
            ub_attributes.add((name, int(str(words[0]))))
        elif name != "immarg":
            ub_attributes.add((name, words) if words else name)
            is_borrowed |= name == "nocapture" or (
                name == "captures" and not any("provenance" in str(w) for w in words)
            )
            is_unwritten |= name in ("readonly", "readnone")
    is_borrowed = (is_borrowed and "returned" not in ub_attributes) or is_copied
    return OfValue(
        frozenset(poison_flags),
        frozenset(ub_attributes),
        frozenset(passing),
        is_borrowed,
        is_unwritten,
        is_copied,
    )


def reaches(attributes: Iterable[Attribute]) -> tuple[ModRef, ModRef]:
    """What a function with all of these attributes may read, and may write."""
    reads = writes = ModRef.ALL
    for name, words in attributes:
        if name == "memory":
            may_read, may_write = _memory("".join(map(str, words)).split(","))
        else:
            within = _OLD_REACHES.get(name, ModRef.ALL)
            may_read = ModRef.NONE if name in ("readnone", "writeonly") else within
            may_write = ModRef.NONE if name in ("readnone", "readonly") else within
        reads, writes = reads & may_read, writes & may_write
    return reads, writes


def _memory(entries: Sequence[str]) -> tuple[ModRef, ModRef]:
    stated = {place: kind for place, _, kind in (entry.rpartition(":") for entry in entries)}
    kinds = [(reach, stated.pop(place, stated.get("", "none"))) for place, reach in _LOCATIONS.items()]
    kinds += [
        (ModRef.HIDDEN if place.startswith("target") else ModRef.OTHER, kind)
        for place, kind in stated.items()
    ]
    reads = writes = ModRef.NONE
    for reach, kind in kinds:
        if kind not in ("none", "read", "write", "readwrite"):
            raise NotUnderstood
        reads |= reach if "read" in kind else ModRef.NONE
        writes |= reach if "write" in kind else ModRef.NONE
    return reads, writes


class Attached(NamedTuple):
    poison_flags: Claims = NO_CLAIMS
    ub_attributes: Claims = NO_CLAIMS
    access: Access = Access()


class Metadata:
    """A module's numbered nodes. Each is known by its content, as numbers change from one dump to the next."""

    def __init__(self, nodes: dict[str, str]) -> None:
        self._nodes = nodes
        self._keys: dict[str, str] = {}
        self._tags: dict[str, Tag | None] = {}

    def fields(self, node: str) -> list[str]:
        return _FIELD.findall(self._nodes[node])

    def key(self, node: str) -> str:
        if node not in self._keys:
            self._keys[node] = "itself"
            text = self._nodes[node]
            is_debug = text.removeprefix("distinct ").startswith("!DI")
            self._keys[node] = "" if is_debug else digest(_NODE.sub(lambda found: self.key(found[0]), text))
        return self._keys[node]

    def attached(self, pairs: Iterable[tuple[str, str]], bits: int, scopes: Scopes) -> Attached:
        poison_flags, ub_attributes, access = set[Hashable](), set[Hashable](), Access()
        for name, node in pairs:
            if name in _HINTS:
                continue
            if name == "tbaa" and (tag := self.tag(node)):
                access = access._replace(tag=tag)
            elif name in ("alias.scope", "noalias"):
                named, is_of_one_trip = scopes.named(self.fields(node), only_inhabited=name == "noalias")
                access = (
                    access._replace(scopes=named)
                    if name == "alias.scope"
                    else access._replace(apart_from=named)
                )
                access = access._replace(is_of_one_trip=access.is_of_one_trip or is_of_one_trip)
            elif name == "range" and bits:
                ends = [int(each) % (1 << bits) for each in self.fields(node)]
                poison_flags.add((name, tuple(zip(ends[::2], ends[1::2], strict=True))))
            elif name == "nonnull":
                poison_flags.add(name)
            elif name == "align":
                poison_flags.add((name, int(self.fields(node)[0])))
            elif name in ("dereferenceable", "dereferenceable_or_null"):
                ub_attributes.add((name, int(self.fields(node)[0])))
            elif name == "llvm.loop":
                listed = (self._nodes[each] for each in self.fields(node) if _NODE.fullmatch(each))
                ub_attributes.update(
                    word for text in listed for word in ("mustprogress", "parallel_accesses") if word in text
                )
            else:
                ub_attributes.add(name if name == "noundef" else (f"!{name}", self.key(node)))
        return Attached(frozenset(poison_flags), frozenset(ub_attributes), access)

    def tag(self, node: str) -> Tag | None:
        if node not in self._tags:
            self._tags[node] = self._read_tag(self.fields(node))
        return self._tags[node]

    def _read_tag(self, fields: list[str]) -> Tag | None:
        """Only the form that clang writes by default."""
        if len(fields) != 3 or not _NODE.fullmatch(fields[0]):
            return None
        kind, scalar, offset = fields[0], fields[1], int(fields[2])
        path, lineage = list[tuple[Hashable, int]](), list[Hashable]()
        for _ in range(_DEEPEST):
            name, *members = self.fields(kind)
            if not name.startswith('!"'):
                return None
            if not lineage:
                path.append((self.key(kind), offset))
            if lineage or kind == scalar:
                lineage.append(self.key(kind))
            if not members:
                return Tag(tuple(path), tuple(lineage)) if lineage else None
            starts = [int(each) for each in members[1::2]] or [0]
            at = max((index for index, start in enumerate(starts) if start <= offset), default=0)
            kind, offset = members[2 * at], offset - starts[at]
        return None


class Scopes:
    """The alias scopes of one function. Those of one name are told apart by the order in which it meets them."""

    def __init__(self, metadata: Metadata) -> None:
        self._metadata = metadata
        self._names: dict[str, tuple[str, int]] = {}
        self._counts: dict[str, int] = {}
        self._per_trip: set[str] = set()
        self.inhabited: set[str] = set()  # to be apart from any other claims nothing

    def declare(self, listed: str, is_in_loop: bool) -> None:
        scopes = self._metadata.fields(listed)
        self.named(scopes, only_inhabited=True)
        self._per_trip.update(scopes if is_in_loop else ())

    def named(
        self, scopes: Sequence[str], only_inhabited: bool = False
    ) -> tuple[frozenset[tuple[Hashable, Hashable]], bool]:
        """Also whether any holds only within one trip round a loop."""
        scopes = [each for each in scopes if each in self.inhabited or not only_inhabited]
        pairs = {each: (self._name(self._metadata.fields(each)[1]), self._name(each)) for each in scopes}
        return frozenset(pairs.values()), not self._per_trip.isdisjoint(pairs)

    def _name(self, node: str) -> tuple[str, int]:
        if node not in self._names:
            name = next((each for each in self._metadata.fields(node) if each.startswith('!"')), "")
            self._counts[name] = self._counts.get(name, 0) + 1
            self._names[node] = name, self._counts[name]
        return self._names[node]
