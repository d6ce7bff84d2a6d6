"""Where the pointers of a function lead, and what each node may read, write or free.

The analysis is flow-insensitive, on SSA form. Each pointer gets a set of roots: named objects, or a `PointerOrigin`.
A worklist carries the roots through address arithmetic, phis and selects until nothing grows. `alias.py` then
compares the footprints that are made from them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

from declsched.analysis.alias import (
    ENDLESS,
    FROM_CALLER,
    FROM_OUTSIDE,
    NOWHERE,
    PLAIN,
    Footprint,
    Location,
    Overlap,
    Roots,
    has_claims,
    is_constant,
)
from declsched.ir.semantics import (
    Access,
    Claims,
    ModRef,
    Object,
    Op,
    Operand,
    Operation,
    Semantics,
    Step,
    Storage,
    Trait,
)
from declsched.ir.types import Kind, Type

_LONGEST_CHAIN = 64  # of offsets in one address
_CARRIES = (Op.PHI, Op.COPY, Op.FREEZE, Op.SELECT, Op.OFFSET)
_ONLY_LOOKS = frozenset(
    {Op.LOAD, Op.MASKED_LOAD, Op.FILL, Op.TRANSFER, Op.BEGIN, Op.END, Op.NOTHING}
    | {Op.EQ, Op.NE, Op.ULT, Op.ULE, Op.SLT, Op.SLE}
)
NO_MEMORY = Footprint()


def claimed(claims: Claims, name: str) -> Any:
    """The number or the ranges that a claim of that name comes with, or 0."""
    return next((claim[1] for claim in claims if isinstance(claim, tuple) and claim[0] == name), 0)


def signed(bits: int, width: int) -> int:
    return bits - (1 << width) if bits >> (width - 1) else bits


def kept_operands(operation: Operation) -> Iterator[int]:
    """The positions of the operands that may be found again, other than by following pointers forward."""
    op = operation.op
    if op is Op.STORE:
        yield 1
    elif op not in _ONLY_LOOKS and not (op in _CARRIES and operation.type.kind is Kind.POINTER):
        yield from (at for at in range(len(operation.operands)) if at not in operation.borrowed)


def footprints(
    operation: Operation, locate: Callable[[int, int | None, Access], Location | None], count: int | None
) -> tuple[Footprint, Footprint]:
    """What it reads and what it writes.

    `locate` takes an operand's position and a size, or None for anywhere in the object, and gives None for what is
    no pointer. `count` is the third operand, where that is a constant.
    """

    def one(position: int, size: int | None) -> Footprint:
        location = locate(position, size, operation.access)
        return Footprint((location,)) if location else Footprint((), ModRef.OTHER)

    def reached(reach: ModRef, spared: frozenset[int]) -> Footprint:
        if not reach:
            return NO_MEMORY
        positions = range(len(operation.operands)) if reach & ModRef.ARGUMENTS else ()
        found = (locate(at, None, operation.access) for at in positions if at not in spared)
        access = operation.access if has_claims(operation.access) else PLAIN
        return Footprint(tuple(filter(None, found)), reach & ~ModRef.ARGUMENTS, operation.spaces, access)

    op, length = operation.op, ENDLESS if count is None else min(count, ENDLESS)
    if op is Op.LOAD or op is Op.MASKED_LOAD:
        return one(0, operation.type.size), NO_MEMORY
    if op is Op.STORE:
        return NO_MEMORY, one(0, operation.type.size)
    if op is Op.FILL or op is Op.TRANSFER:
        return one(1, length) if op is Op.TRANSFER else NO_MEMORY, one(0, length)
    if op is Op.BEGIN or op is Op.END:
        return NO_MEMORY, one(0, None)
    if op is Op.CAUGHT:
        return Footprint((), ModRef.HIDDEN), NO_MEMORY
    return reached(operation.reads, frozenset()), reached(operation.writes, operation.unwritten)


def holds_pointers(kind: Type) -> bool:
    return kind.lane.kind is Kind.POINTER


class Memory:
    """Its answers hold wherever the nodes stand, so they outlive any rescheduling."""

    def __init__(self, semantics: Semantics) -> None:
        self._operations: Sequence[Operation] = semantics.operations
        self._footprints: dict[int, tuple[Footprint, Footprint]] = {}
        self._roots = self._follow_pointers()

    def may_clobber(self, writer: int, reader: int) -> bool:
        """Whether the one may change what the other reads. A node's value is taken to be the same for both."""
        read = self.reads(reader)
        read = read._replace(locations=tuple(place for place in read.locations if not is_constant(place)))
        return self.overlap.meet(self.writes(writer), read)

    def is_safe_to_load(self, node: int) -> bool:
        """Whether a load is defined wherever its address is known, once its own claims but `align` are dropped."""
        load = self._operations[node]
        if load.op is not Op.LOAD or load.traits & Trait.TRAPS:
            return False
        base, offset = load.operands[0], 0
        for _ in range(_LONGEST_CHAIN):
            link = self.operation(base)
            if link.op is not Op.OFFSET:
                break
            for index, step in zip(map(self.operation, link.operands[1:]), link.detail, strict=True):
                if index.op is not Op.CONSTANT or not is_in_range(index, step):
                    return False
                offset += index.detail * step.stride
            base = link.operands[0]
        size, align = readable(self.operation(base))
        return size > 0 and offset + load.type.size <= size and (align | offset) % load.access.align == 0

    def may_free(self, node: int) -> bool:
        return bool(self._operations[node].traits & Trait.FREES) or self._operations[node].op is Op.END

    def reads(self, node: int) -> Footprint:
        return self._both(node)[0]

    def writes(self, node: int) -> Footprint:
        return self._both(node)[1]

    @cached_property
    def objects(self) -> list[Object]:
        """All that it names, in the order in which it first does."""
        found = [root for roots in self._roots.values() if len(roots) == 1 for root in roots]
        for operation in self._operations:
            for operand in operation.operands:
                if not isinstance(operand, int) and operand.type.kind is Kind.POINTER:
                    found += self.roots(operand)
        return [root for root in dict.fromkeys(found) if isinstance(root, Object)]

    @cached_property
    def overlap(self) -> Overlap:
        return Overlap(self.own.difference(*self.escapes.values()))

    @cached_property
    def own(self) -> frozenset[Object]:
        """The objects that nothing outside knows of, until the function lets them out.

        One that is made at run time is not among them, as a call that resets the stack ends its life.
        """
        return frozenset(
            variable
            for variable in self.objects
            if variable.storage in (Storage.RESTRICTED, Storage.FRESH)
            or (variable.storage is Storage.LOCAL and variable.size is not None)
        )

    @cached_property
    def escapes(self) -> dict[int, Roots]:
        """By each node that lets out any of those."""
        found: dict[int, Roots] = {}
        for node, operation in enumerate(self._operations if self.own else ()):
            for operand in map(operation.operands.__getitem__, kept_operands(operation)):
                if (not isinstance(operand, int) or operand in self._roots) and (
                    roots := self.roots(operand) & self.own
                ):
                    found[node] = found.get(node, NOWHERE) | roots
        return found

    def operation(self, operand: Operand) -> Operation:
        return self._operations[operand] if isinstance(operand, int) else operand

    def roots(self, operand: Operand) -> Roots:
        while not isinstance(operand, int):
            if operand.op is not Op.OFFSET:
                return _own_roots(operand, -1)
            operand = operand.operands[0]
        return self._roots.get(operand, FROM_OUTSIDE)

    def location(self, address: Operand, size: int | None, access: Access = PLAIN) -> Location | None:
        """Its base and its indices are operands."""
        kind = self.operation(address).type
        if kind.kind is not Kind.POINTER:
            return Location(FROM_OUTSIDE) if holds_pointers(kind) else None
        roots, offset, indices = self.roots(address), 0, dict[Hashable, Step]()
        for _ in range(_LONGEST_CHAIN if size is not None else 0):
            link = self.operation(address)
            if link.op is not Op.OFFSET:
                assert size is not None
                return Location(roots, kind.space, address, offset, frozenset(indices.items()), size, access)
            steps: Any = link.detail
            for operand, step in zip(link.operands[1:], steps, strict=True):
                index = self.operation(operand)
                if index.op is Op.CONSTANT and isinstance(index.detail, int):
                    offset += signed(index.detail, index.type.bits) * step.stride
                else:
                    indices[operand] = (
                        Step(indices[operand].stride + step.stride) if operand in indices else step
                    )
            address, offset = link.operands[0], signed(offset % (1 << kind.bits), kind.bits)
        return Location(roots, kind.space, access=access)

    def _both(self, node: int) -> tuple[Footprint, Footprint]:
        if node not in self._footprints:
            operation = self._operations[node]
            operation = operation._replace(access=operation.access.across_trips())
            third = self.operation(operation.operands[2]) if len(operation.operands) > 2 else operation
            count = third.detail if third.op is Op.CONSTANT and isinstance(third.detail, int) else None
            self._footprints[node] = footprints(
                operation, lambda at, size, access: self.location(operation.operands[at], size, access), count
            )
        return self._footprints[node]

    def _follow_pointers(self) -> dict[int, Roots]:
        self._roots, users = dict[int, Roots](), defaultdict[int, list[int]](list)
        carried: list[tuple[int, Operand]] = []
        for node, operation in enumerate(self._operations):
            if operation.type.kind is not Kind.POINTER:
                continue
            if operation.op not in _CARRIES:
                self._roots[node] = _own_roots(operation, node)
                continue
            self._roots[node] = FROM_OUTSIDE if operation.op is Op.FREEZE else NOWHERE
            for operand in operation.operands:
                if self.operation(operand).type.kind is Kind.POINTER:
                    carried.append((node, operand))
                    if isinstance(operand, int):
                        users[operand].append(node)
        pending = carried[::-1]
        while pending:
            node, operand = pending.pop()
            if not (roots := self.roots(operand)) <= self._roots[node]:
                self._roots[node] = self._roots[node] | roots if self._roots[node] else roots
                pending += [(user, node) for user in users[node]]
        return self._roots


def is_in_range(index: Operation, step: Step) -> bool:
    """Whether a constant index leads forward, and stays within its limit."""
    assert isinstance(index.detail, int)
    return index.detail < min(1 << (index.type.bits - 1), ENDLESS if step.limit is None else step.limit)


def readable(operation: Operation) -> tuple[int, int]:
    """How many bytes at its result can be read for the rest of the call, and their alignment."""
    if operation.op is Op.ADDRESS and isinstance(target := operation.detail, Object):
        if target.may_be_null or target.may_race:
            return 0, target.align
        return target.size or target.least_size, target.align
    if operation.ub_attributes:
        return claimed(operation.ub_attributes, "dereferenceable"), claimed(
            operation.poison_flags, "align"
        ) or 1
    return 0, 1


def _own_roots(operation: Operation, node: int) -> Roots:
    if operation.op is Op.ADDRESS and isinstance(operation.detail, Object):
        return frozenset({operation.detail})
    if operation.op in (Op.UNDEFINED, Op.POISON):
        return NOWHERE
    if operation.op is Op.PARAMETER:
        is_alone = "noalias" in operation.ub_attributes
        return frozenset({Object(str(operation.detail), Storage.RESTRICTED)}) if is_alone else FROM_CALLER
    if operation.op is Op.ALLOCATE:
        return frozenset({Object(f"made by {node}", Storage.LOCAL)})
    if operation.traits & Trait.ALLOCATES:
        return frozenset({Object(str(node), Storage.FRESH, may_be_null=True)})
    if operation.op is Op.CONSTANT and operation.type.kind is Kind.POINTER:
        return FROM_CALLER  # null, which no object that the function makes is at
    return FROM_OUTSIDE
