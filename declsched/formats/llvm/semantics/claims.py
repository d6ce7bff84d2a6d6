"""What attributes claim. A later version may drop a claim, but has to keep each attribute that is none.

An attribute of a value is a poison flag, such as `nonnull`; or makes the behaviour undefined where it is false, such as
`noundef`; or else says how the value is passed. A function's memory attributes, in the old spelling or the new, are
intersected to a `ModRef` for reads and one for writes. attributes.py has the lists.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from declsched.formats.llvm.attributes import (
    FUNCTION_CLAIMS,
    MOD_REF_ATTRIBUTES,
    POISON_ATTRIBUTES,
    UB_ATTRIBUTES,
)
from declsched.formats.llvm.semantics.layout import WIDEST, Layout
from declsched.formats.llvm.tokens import Attribute, NotUnderstood
from declsched.ir.semantics import Claims, ModRef

# With these, `align` also says where the argument lies on the stack.
_PASSED_IN_MEMORY = frozenset("byval byref inalloca preallocated".split())
_LOCATIONS = {"argmem": ModRef.ARGUMENTS, "inaccessiblemem": ModRef.HIDDEN, "errnomem": ModRef.STATUS}
GRANT_OF_TARGET_MEMORY = re.compile(r"target_mem\d*\s*:\s*(read|write)")
_OLD_LOCATIONS = {
    "argmemonly": ModRef.ARGUMENTS,
    "inaccessiblememonly": ModRef.HIDDEN,
    "inaccessiblemem_or_argmemonly": ModRef.ARGUMENTS | ModRef.HIDDEN,
}


class OfValue(NamedTuple):
    """The attributes of a parameter, an argument or a result."""

    poison_flags: Claims
    ub_attributes: Claims
    passing: frozenset[
        Attribute
    ]  # all that are no claims, such as `zeroext`. A result has the convention too
    is_borrowed: bool
    is_unwritten: bool
    is_copied: bool

    @property
    def claims(self) -> Claims:
        return self.poison_flags | self.ub_attributes


def of_value(attributes: Sequence[Attribute]) -> OfValue:
    poison_flags, ub_attributes, passing = set[Hashable](), set[Hashable](), set[Attribute]()
    names = {attribute.name for attribute in attributes}
    for attribute in attributes:
        name = attribute.name
        if name in POISON_ATTRIBUTES:
            poison_flags.update(_poison_flags(attribute))
        elif name not in UB_ATTRIBUTES:
            passing.add(attribute)
        ub_attributes.update(_ub_attributes(attribute))
        if name == "align" and names & _PASSED_IN_MEMORY:
            passing.add(attribute)
    is_copied = "byval" in names
    is_borrowed = "returned" not in names and any(map(_captures_no_provenance, attributes))
    return OfValue(
        frozenset(poison_flags),
        frozenset(ub_attributes),
        frozenset(passing),
        is_borrowed=is_borrowed or is_copied,
        is_unwritten=not names.isdisjoint(("readonly", "readnone")),
        is_copied=is_copied,
    )


def _poison_flags(attribute: Attribute) -> list[Hashable]:
    name, words = attribute
    if name == "align":
        return [(name, attribute.number)]
    if name == "range":
        kind, low, _, high = map(str, words)
        modulus = 1 << min(int(kind.removeprefix("i")), WIDEST)
        return [(name, ((int(low) % modulus, int(high) % modulus),))]
    return [(name, word) for word in words] if name == "nofpclass" else [name]


def _ub_attributes(attribute: Attribute) -> Iterator[Hashable]:
    name, words = attribute
    if name in ("byval", "sret") and isinstance(words[0], Layout):
        size = min(words[0].type.size, words[0].stride)  # a vector of bits takes less than a byte for each
        yield from (("dereferenceable", size), "noundef")
    elif name in ("dereferenceable", "dereferenceable_or_null"):
        yield from ((name, attribute.number), "noundef")
    elif name in UB_ATTRIBUTES:
        yield (name, words) if words else name


def _captures_no_provenance(attribute: Attribute) -> bool:
    if attribute.name == "captures":
        return not any("provenance" in str(word) for word in attribute.words)
    return attribute.name == "nocapture"


def of_operands(passed: Iterable[OfValue]) -> Claims:
    return frozenset(("operand", at, claim) for at, value in enumerate(passed) for claim in value.claims)


class OfFunction(NamedTuple):
    """The attributes of a function or a call."""

    fixed: frozenset[Attribute]  # all that are no claims
    claims: Claims
    reads: ModRef
    writes: ModRef


def of_function(attributes: Iterable[Attribute]) -> OfFunction:
    fixed, claims = set[Attribute](), set[Hashable]()
    reads = writes = ModRef.ALL
    for attribute in attributes:
        if attribute.name in MOD_REF_ATTRIBUTES:
            may_read, may_write = _mod_ref(attribute)
            reads, writes = reads & may_read, writes & may_write
            claims |= of_target_memory(attribute)
            # No claim tells a target's state from other hidden memory, so none would show that a right to it is lost.
            if GRANT_OF_TARGET_MEMORY.search("".join(map(str, attribute.words))):
                fixed.add(attribute)
        elif attribute.name in FUNCTION_CLAIMS:
            claims.add(attribute if attribute.words else attribute.name)
        else:
            fixed.add(attribute)
    claims.update(("never reads", location.name) for location in ModRef if not location & reads)
    claims.update(("never writes", location.name) for location in ModRef if not location & writes)
    return OfFunction(frozenset(fixed), frozenset(claims), reads, writes)


def of_target_memory(attribute: Attribute) -> Claims:
    """What it says of a target's own state, such as `target_mem0: none`. To a ModRef that is hidden memory like any."""
    entries = "".join(map(str, attribute.words)).split(",")
    return frozenset(Attribute("memory", (entry,)) for entry in entries if entry.startswith("target"))


def _mod_ref(attribute: Attribute) -> tuple[ModRef, ModRef]:
    """What it allows to be read, and to be written."""
    name = attribute.name
    if name == "memory":
        return _memory("".join(map(str, attribute.words)).split(","))
    within = _OLD_LOCATIONS.get(name, ModRef.ALL)
    reads = ModRef.NONE if name in ("readnone", "writeonly") else within
    return reads, ModRef.NONE if name in ("readnone", "readonly") else within


def _memory(entries: Sequence[str]) -> tuple[ModRef, ModRef]:
    """Of entries such as `argmem:read`. One with no location stands for all that the others leave out."""
    stated = {name: kind for name, _, kind in (entry.rpartition(":") for entry in entries)}
    default = stated.pop("", "none")
    kinds = [(location, stated.pop(name, default)) for name, location in _LOCATIONS.items()]
    kinds.append((ModRef.OTHER, default))
    for name, kind in stated.items():
        if not name.startswith("target"):
            raise NotUnderstood
        kinds.append((ModRef.HIDDEN, kind))
    reads = writes = ModRef.NONE
    for location, kind in kinds:
        if kind not in ("none", "read", "write", "readwrite"):
            raise NotUnderstood
        reads |= location if "read" in kind else ModRef.NONE
        writes |= location if "write" in kind else ModRef.NONE
    return reads, writes
