"""Whether two parts of memory can overlap. Each answer holds where both are accessed, and both are defined.

Two locations are apart if their roots cannot be one object, if their claims of type or scope exclude each other, or
if they have one base and their offsets cannot meet. Those are the tests of LLVM's BasicAA, TBAA and scoped noalias.
"""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum, auto
from math import gcd
from typing import NamedTuple

from declsched.ir.semantics import Access, ModRef, Object, Step, Storage, Tag

ENDLESS = 1 << 62  # the size of an access whose length is not known
PLAIN = Access()


class PointerOrigin(Enum):
    """Where a pointer came from, if not from an object that the function can name."""

    CALLER = auto()  # a parameter, so it is older than any object that the function makes
    OUTSIDE = auto()  # memory or a call, so it leads to no object that the function keeps to itself
    ANYWHERE = auto()


class Outside(NamedTuple):
    """Like PointerOrigin.OUTSIDE, for a pointer that is older than the letting out of some objects."""

    unknown_to_it: frozenset[Object]


Root = Object | PointerOrigin | Outside
Roots = frozenset[Root]
NOWHERE: Roots = frozenset()
FROM_CALLER: Roots = frozenset({PointerOrigin.CALLER})
FROM_OUTSIDE: Roots = frozenset({PointerOrigin.OUTSIDE})
FROM_ANYWHERE: Roots = frozenset({PointerOrigin.ANYWHERE})
_STATUS, _OTHER, _STATUS_SIZE = int(ModRef.STATUS), int(ModRef.OTHER), 4
_OWN = (Storage.LOCAL, Storage.RESTRICTED, Storage.FRESH)


class Location(NamedTuple):
    """`size` bytes from `base + offset + sum(index * stride)`. Without a base, any part of the roots."""

    roots: Roots
    space: Hashable = ""
    base: Hashable = None
    offset: int = 0
    indices: frozenset[tuple[Hashable, Step]] = frozenset()
    size: int = ENDLESS
    access: Access = PLAIN
    least_offset: int | None = None  # from the base, where no index can lower the address
    may_leave_object: bool = False  # on the way from the base, so the base may lie outside it

    def covers(self, other: Location) -> bool:
        return (
            self.base is not None
            and self.base == other.base
            and self.indices == other.indices
            and self.offset <= other.offset
            and other.offset + other.size <= self.offset + self.size < ENDLESS // 2
        )


class Footprint(NamedTuple):
    """All that one operation may read, or all that it may write."""

    locations: tuple[Location, ...] = ()
    reach: ModRef = ModRef.NONE  # without ARGUMENTS
    spaces: frozenset[str] | None = None
    access: Access = PLAIN  # what is claimed of `reach`
    # The objects that have not escaped yet, if more than the private ones.
    spared: frozenset[Object] | None = None

    def __bool__(self) -> bool:
        return bool(self.locations or self.reach)


class Overlap:
    """`private` holds the objects whose address the function keeps to itself."""

    def __init__(self, private: frozenset[Object]) -> None:
        self.private = private
        self._meets: dict[tuple[Roots, Roots], bool] = {}

    def between(self, one: Location, other: Location) -> bool:
        if one.base is not None and one.base == other.base:
            if one.indices == other.indices:  # the addresses outrank the types, as they do in compilers
                return -other.size < other.offset - one.offset < one.size
            if _are_apart(one, other):
                return False
        elif not self._roots_meet(one.roots, other.roots):
            return False
        if one.space != other.space and one.space and other.space:
            return False
        return one.access is PLAIN or other.access is PLAIN or claims_meet(one.access, other.access)

    def touches(self, footprint: Footprint, location: Location) -> bool:
        if footprint.reach >= _STATUS and self._is_exposed(location, footprint):
            return True
        return any(self.between(touched, location) for touched in footprint.locations)

    def meet(self, one: Footprint, other: Footprint) -> bool:
        is_apart = one.spaces is not None and other.spaces is not None and one.spaces.isdisjoint(other.spaces)
        return (
            bool(one.reach & other.reach & ModRef.HIDDEN)
            or (min(one.reach, other.reach) >= _STATUS and not is_apart)
            or any(self.touches(one, place) for place in other.locations)
            or any(self.touches(other, place) for place in one.locations)
        )

    def _is_exposed(self, location: Location, footprint: Footprint) -> bool:
        if footprint.spaces is not None and location.space and location.space not in footprint.spaces:
            return False
        if footprint.access is not PLAIN and not claims_meet(footprint.access, location.access):
            return False
        if footprint.reach >= _OTHER:
            return not location.roots <= (footprint.spared or self.private)
        is_own = all(isinstance(root, Object) and root.storage in _OWN for root in location.roots)
        return not is_own and not _STATUS_SIZE < location.size < ENDLESS

    def _roots_meet(self, these: Roots, those: Roots) -> bool:
        known = self._meets.get((these, those))
        if known is None:
            known = any(self._leads(a, b) or self._leads(b, a) for a in these for b in those)
            self._meets[these, those] = known
        return known

    def _leads(self, vague: Root, root: Root) -> bool:
        """Whether a pointer from `vague` may lead to where one from `root` does."""
        if vague == root or vague is PointerOrigin.ANYWHERE:
            return True
        if vague is PointerOrigin.OUTSIDE:
            return root not in self.private
        if isinstance(vague, Outside):
            return root not in vague.unknown_to_it
        if vague is PointerOrigin.CALLER or vague.storage is Storage.ALIASED:
            return not (isinstance(root, Object) and root.storage in _OWN)
        return False


def has_claims(access: Access) -> bool:
    """Beside its alignment."""
    return access.tag is not None or access.extent is not None or bool(access.scopes or access.apart_from)


def is_constant(location: Location) -> bool:
    return bool(location.roots) and all(type(root) is Object and root.is_constant for root in location.roots)


def _lies_below(fixed: Location, varying: Location) -> bool:
    """Lemma: an access at a fixed offset misses one that begins beyond its end, whatever its indices are.

    But from a base outside the object, an offset below zero may wrap around to where an index leads.
    """
    if fixed.indices or varying.least_offset is None:
        return False
    if fixed.offset < 0 and varying.may_leave_object:
        return False
    return fixed.offset + fixed.size <= varying.least_offset


def _are_apart(one: Location, other: Location) -> bool:
    """For one base and different indices: by the ranges of the indices, or by the remainder of the strides."""
    if _lies_below(one, other) or _lies_below(other, one):
        return True
    mine, theirs = one.indices - other.indices, other.indices - one.indices
    steps, distance = [step for _, step in (*mine, *theirs)], other.offset - one.offset
    period = gcd(*(step.stride for step in steps))
    if all(step.limit is not None and step.stride >= 0 for step in steps):
        if not -other.size - _span(theirs) < distance < one.size + _span(mine):
            return True
    else:
        period &= -period  # only a power of two survives an address that wraps around
    return period > 0 and one.size <= distance % period <= period - other.size


def _span(indices: frozenset[tuple[Hashable, Step]]) -> int:
    """How far indices with limits can lead."""
    return sum(step.stride * ((step.limit or 1) - 1) for _, step in indices)


def claims_meet(one: Access, other: Access) -> bool:
    if one.extent and other.extent and not one.extent.meets(other.extent):
        return False
    if one.tag and other.tag and not tags_meet(one.tag, other.tag):
        return False
    return not (_excludes(one, other) or _excludes(other, one))


def _excludes(one: Access, other: Access) -> bool:
    for domain in {domain for domain, _ in one.apart_from}:
        scopes = {scope for scope in other.scopes if scope[0] == domain}
        if scopes and scopes <= one.apart_from:
            return True
    return False


def tags_meet(one: Tag, other: Tag) -> bool:
    if one.lineage[-1] != other.lineage[-1]:
        return True
    for outer, inner in ((one, other), (other, one)):
        if len(inner.path) == 1 and inner.lineage[0] in outer.lineage:
            return True
    for outer, inner in ((one, other), (other, one)):
        for kind, offset in outer.path:
            if kind == inner.path[0][0]:
                return offset == inner.path[0][1]
    return False


def follows_from(claim: Access, known: Access) -> bool:
    """Whether an access that keeps the claims of `known` keeps those of `claim`, alignment aside."""
    if claim.extent and not (known.extent and claim.extent.follows_from(known.extent)):
        return False
    if claim.tag is not None and claim.tag != known.tag:
        if known.tag is None:
            return False
        is_general = len(claim.tag.path) == 1 and claim.tag.lineage[0] in known.tag.lineage
        if not is_general and claim.tag.path != known.tag.path[-len(claim.tag.path) :]:
            return False
    # To be in more scopes of a domain is to claim less, but to be in none is to claim nothing.
    domains = {domain for domain, _ in claim.scopes}
    within = {scope for scope in known.scopes if scope[0] in domains}
    return (
        claim.apart_from <= known.apart_from
        and (claim.is_of_one_trip or not known.is_of_one_trip or not (claim.scopes or claim.apart_from))
        and within <= claim.scopes
        and domains == {domain for domain, _ in within}
    )
