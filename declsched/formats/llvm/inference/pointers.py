"""What a body does with a pointer: whether it reads or writes through it, and what of it outlasts the call.

A pointer is followed forward through all that is based on it, as in LLVM's CaptureTracking. A use that is not known
here captures it, after which it may be read and written anywhere.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from enum import IntFlag, auto
from typing import NamedTuple

from declsched.analysis.points_to import Memory
from declsched.formats.llvm.inference.calls import (
    claims_of_argument,
    is_copied,
    is_ordered,
    mod_ref,
    only_computes,
    through_argument,
)
from declsched.formats.llvm.inference.effects import PLAIN_ACCESSES
from declsched.formats.llvm.semantics.calls import CallDetail
from declsched.formats.llvm.tokens import Attribute
from declsched.ir.model import ENTRY
from declsched.ir.semantics import Op, Operation, Trait, Version
from declsched.ir.types import VOID, Kind

CARRIERS = frozenset({Op.OFFSET, Op.COPY, Op.PHI, Op.SELECT})
_COMPARISONS = frozenset({Op.EQ, Op.NE, Op.ULT, Op.ULE, Op.SLT, Op.SLE})
_LONGEST_INITIALIZED = 1 << 16  # bytes


class Captured(IntFlag):
    """The components of `captures(...)`. Each of two includes the one before it."""

    NOTHING = 0
    IS_NULL = auto()
    BITS = auto()
    RIGHT_TO_READ = auto()
    RIGHT_TO_WRITE = auto()
    ADDRESS = IS_NULL | BITS
    PROVENANCE = RIGHT_TO_READ | RIGHT_TO_WRITE
    ALL = ADDRESS | PROVENANCE


_COMPONENTS = {
    "none": Captured.NOTHING,
    "address_is_null": Captured.IS_NULL,
    "address": Captured.ADDRESS,
    "read_provenance": Captured.RIGHT_TO_READ,
    "provenance": Captured.PROVENANCE,
}


class Use(NamedTuple):
    """What is done with a pointer, by one instruction or by a whole body."""

    reads: bool = False
    writes: bool = False
    captured: Captured = Captured.NOTHING  # other than by the result
    in_result: Captured = Captured.NOTHING


_ESCAPE = Use(reads=True, writes=True, captured=Captured.ALL)


class PointerUses:
    def __init__(self, version: Version) -> None:
        self._function, self._operations = version.function, version.semantics.operations
        self.memory = Memory(version.semantics)
        self._users: dict[int, list[tuple[int, int]]] = defaultdict(list)  # with the position of the operand
        self._parameters: dict[int, int] = {}
        for node, operation in enumerate(self._operations):
            if operation.op is Op.PARAMETER:
                self._parameters[operation.detail] = node
            for position, operand in enumerate(operation.operands):
                if isinstance(operand, int):
                    self._users[operand].append((node, position))

    def holds_of_parameter(self, position: int, is_a_copy: bool, attribute: Attribute) -> bool:
        """Lemma: each of these attributes speaks of what is based on the parameter. A copy is not what the caller passed."""
        node, name = self._parameters[position], attribute.name
        if name == "returned":
            return not is_a_copy and self._is_always_returned(node)
        if self._operations[node].type.kind is not Kind.POINTER:  # shortcut
            return False
        if name == "initializes":
            return not is_a_copy and self._initializes(node, _bytes_of(attribute.words))
        use = self.use_of(node)
        if name in ("captures", "nocapture"):
            allowed = _allowed_by(attribute.words or ("none",))
            return (
                allowed is not None
                and use.captured in allowed.captured
                and use.in_result in allowed.in_result
            )
        if name == "readnone":
            return not use.reads and not use.writes
        if name == "readonly":
            return not use.writes
        return name == "writeonly" and not use.reads

    def use_of(self, pointer: int) -> Use:
        """By the whole body. What it gives to its caller is `in_result`."""
        reads = writes = False
        captured = returned = Captured.NOTHING
        for user, _, use in self._uses(pointer):
            reads |= use.reads or Captured.RIGHT_TO_READ in use.captured
            writes |= use.writes or Captured.RIGHT_TO_WRITE in use.captured
            captured |= use.captured
            if self._operations[user].op is Op.RETURN:
                returned = Captured.ALL
        return Use(reads, writes, captured, returned)

    def _uses(self, pointer: int) -> Iterator[tuple[int, int, Use]]:
        """Each user of the pointer or of what may be based on it, with the position of that operand."""
        based, seen = [pointer], {pointer}
        for value in based:  # it grows
            for user, position in self._users[value]:
                operation = self._operations[user]
                use = self._use(operation, position)
                if value != pointer and Captured.IS_NULL in use.captured:  # it may lie at any distance
                    use = use._replace(captured=use.captured | Captured.ADDRESS)
                if use.in_result and operation.type is not VOID and operation.type.kind is not Kind.POINTER:
                    use = _ESCAPE
                yield user, position, use
                if use.in_result and user not in seen:
                    seen.add(user)
                    based.append(user)

    def _use(self, operation: Operation, position: int) -> Use:
        """Lemma: only these uses are known to do less with a pointer than to let it escape."""
        op = operation.op
        if op in CARRIERS or op is Op.RETURN:
            return Use(in_result=Captured.ALL)
        if op in PLAIN_ACCESSES:
            read, written = PLAIN_ACCESSES[op]
            return Use(position in read, position in written) if position in (*read, *written) else _ESCAPE
        if op in _COMPARISONS:
            is_test = self._is_test_for_null(operation, position)
            return Use(captured=Captured.IS_NULL if is_test else Captured.ADDRESS)
        if op is not Op.OPAQUE or is_ordered(operation) or only_computes(operation):
            return _ESCAPE
        return _use_by_call(operation, position)

    def _is_test_for_null(self, comparison: Operation, position: int) -> bool:
        """Lemma: such a comparison tells only whether the pointer is null. With `samesign` it tells its sign too."""
        other = self.memory.operation(comparison.operands[1 - position])
        is_null = other.op is Op.CONSTANT and not other.detail
        return comparison.op in {Op.EQ, Op.NE} and is_null and not comparison.poison_flags

    def _is_always_returned(self, parameter: int) -> bool:
        returns = [operation for operation in self._operations if operation.op is Op.RETURN]
        return all(operation.operands == (parameter,) for operation in returns)

    # ---- initializes ----

    def _initializes(self, pointer: int, claimed: int | None) -> bool:
        """Lemma: bytes are initialized if, on each path, only plain writes use the pointer until all are written.

        Sets of bytes are bit masks. A read of other bytes is harmless, and so is a path that never returns.
        """
        schedule, blocks = self._function.schedule, self._function.blocks
        if claimed is None or schedule is None:
            return False
        positions: dict[int, list[int]] = defaultdict(list)
        for user, position, _ in self._uses(pointer):
            positions[user].append(position)
        unwritten, pending = {ENTRY: claimed}, [ENTRY]  # at the top of each block, on some path
        while pending:
            block = pending.pop()
            left: int | None = unwritten[block]
            for node in schedule.order[block]:
                if left:
                    left = self._left_after(self._operations[node], positions[node], pointer, left)
            if left is None:
                return False
            for succ in blocks[block].succs:
                if left & ~unwritten.get(succ, 0):
                    unwritten[succ] = unwritten.get(succ, 0) | left
                    pending.append(succ)
        return True

    def _left_after(self, operation: Operation, positions: list[int], pointer: int, left: int) -> int | None:
        """Lemma: these bytes are still to be written after it. None if it may see one, or show one to others."""
        if operation.op is Op.RETURN:
            return None
        if not positions or operation.op in CARRIERS or operation.op in _COMPARISONS:
            return left
        position, *others = positions
        if others:
            return None
        place = self.memory.location(operation.operands[position], size=1)
        is_known = place is not None and place.base == pointer and not place.indices
        offset = place.offset if place is not None and is_known else None
        if operation.op is Op.OPAQUE:
            return 0 if _initializes_all(operation, position, offset, left) else None
        read, written = PLAIN_ACCESSES.get(operation.op, ((), ()))
        touched = self._touched(operation, offset)
        if position in written:
            return left & ~(touched or 0)
        return left if position in read and touched is not None and not left & touched else None

    def _touched(self, access: Operation, offset: int | None) -> int | None:
        """The bytes of a plain access, if they are known."""
        size = access.type.size
        if access.op in (Op.FILL, Op.TRANSFER):
            *_, count = map(self.memory.operation, access.operands)
            if count.op is not Op.CONSTANT:
                return None
            size = count.detail
        return None if offset is None else _span(offset, offset + size)


def _use_by_call(call: Operation, position: int) -> Use:
    """Lemma: a call does no more with an argument than its attributes allow."""
    if position == len(call.operands) - 1:  # as in LLVM, to call a pointer is to read through it
        return Use(reads=True)
    reads, writes = through_argument(call, position)
    if is_copied(call, position):
        return Use(reads, writes)
    captured = in_result = Captured.ALL
    claims = claims_of_argument(call, position)
    for claim in claims:
        if allowed := _allowed_by(("none",) if claim == "nocapture" else _words_of(claim, "captures")):
            captured, in_result = captured & allowed.captured, in_result & allowed.in_result
    if _keeps_no_copy(call):
        captured = captured & Captured.ADDRESS
    return Use(reads, writes, captured, Captured.ALL if "returned" in claims else in_result)


def _keeps_no_copy(call: Operation) -> bool:
    """Lemma: a call that neither writes nor throws can hand a pointer on only as its result."""
    _, writes = mod_ref(call)
    return not writes and not call.traits & Trait.EXITS


def _words_of(claim: Hashable, name: str) -> tuple[Hashable, ...]:
    """Those in its parentheses, or none if it has another name."""
    return claim[1] if isinstance(claim, tuple) and claim[0] == name else ()


def _allowed_by(words: Iterable[Hashable]) -> Use | None:
    """Of the words of `captures(...)`. Without a `ret:` the result may hold what any other place may."""
    others, has_result, result = "".join(map(str, words)).partition("ret:")
    masks = []
    for listed in (others, result if has_result else others):
        mask = Captured.NOTHING
        for name in filter(None, listed.split(",")):
            if name not in _COMPONENTS:
                return None
            mask |= _COMPONENTS[name]
        masks.append(mask)
    captured, in_result = masks
    return Use(captured=captured, in_result=in_result) if others or has_result else None


def _span(start: int, end: int) -> int | None:
    return (1 << end) - (1 << start) if 0 <= start <= end <= _LONGEST_INITIALIZED else None


def _bytes_of(words: Iterable[Hashable], offset: int = 0) -> int | None:
    """Of the words of `initializes(...)`. None if a range lies below the pointer, or far above it."""
    numbers = [str(word) for word in words if word not in ("(", ")", ",")]
    if len(numbers) % 2 or not all(map(str.isdecimal, numbers)):
        return None
    found = 0
    for start, end in zip(numbers[::2], numbers[1::2], strict=True):
        span = _span(offset + int(start), offset + int(end))
        if span is None:
            return None
        found |= span
    return found


def _initializes_all(call: Operation, position: int, offset: int | None, wanted: int) -> bool:
    """Lemma: a call initializes what it says it does, unless it may come back by unwinding."""
    if offset is None or call.traits & Trait.INVOKES or not isinstance(call.detail, CallDetail):
        return False
    if is_copied(call, position):
        return False
    found = 0
    for claim in claims_of_argument(call, position):
        found |= _bytes_of(_words_of(claim, "initializes"), offset) or 0
    return not wanted & ~found
