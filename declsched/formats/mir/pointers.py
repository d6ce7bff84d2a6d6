"""Where the pointers of one function of the embedded IR lead, and which of them cannot meet.

analysis/alias.py decides by roots, types and offsets. The back end asks LLVM's BasicAA, which knows more: the sizes of
objects, the ranges of indices, and that a pointer which is only returned has not escaped. Those tests are added here.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from declsched.analysis.alias import ENDLESS, FROM_ANYWHERE, Location, Overlap, Root, Roots
from declsched.analysis.points_to import Memory, signed
from declsched.comparison.prover.budget import Budget
from declsched.comparison.prover.instructions import pure_term
from declsched.comparison.prover.sums import indices_of, linear_address
from declsched.comparison.prover.term import Term, is_not_negative
from declsched.comparison.prover.terms import Terms
from declsched.formats.llvm.inference.calls import callee_of
from declsched.formats.llvm.semantics.module import Module
from declsched.formats.llvm.semantics.values import Values
from declsched.formats.llvm.tokens import FAILURES, Tokens
from declsched.ir import types
from declsched.ir.semantics import Object, Op, Operand, Operation, Semantics, Step, Storage
from declsched.support.errors import InputError

UNREADABLE = (*FAILURES, InputError, RecursionError)
_IN_ADDRESSES = frozenset(map(Op, "offset constant add sub mul shl and or xor sext zext".split()))
_THREAD_LOCAL = "@llvm.threadlocal.address"
_DEEPEST_ADDRESS = 24  # operations
_DEEPEST_BITS, _MOST_LOW_BITS = 6, 16


class IrAccess(NamedTuple):
    location: Location
    depth: int = 0  # it begins at least so many bytes into its object
    is_exact: bool = True  # it touches each of its bytes


_ANYWHERE = IrAccess(Location(FROM_ANYWHERE))


class IrPointers:
    """Those of one function of the IR."""

    def __init__(self, module: Module, semantics: Semantics, nodes: dict[str, int]) -> None:
        self._module, self._nodes = module, nodes
        self._operations = list(map(_without_thread, semantics.operations))
        self._memory = Memory(Semantics(self._operations))
        self._terms = Terms(Budget(len(semantics.operations)), has_poison=True, threads_gates=False)
        self._known: dict[Operand, Term] = {}
        self._objects: set[Hashable] = set()  # the bases that are the start of an object
        self.fixed: set[Hashable] = set()  # the bases that are the same in every trip of a loop

    @cached_property
    def _overlap(self) -> Overlap:
        """No access follows a return, so that lets nothing out."""
        memory = self._memory
        escaped = [
            roots for node, roots in memory.escapes.items() if memory.operation(node).op is not Op.RETURN
        ]
        return Overlap(memory.own.difference(*escaped))

    @cached_property
    def _of_intrinsics(self) -> set[Operand]:
        """An access through these may skip bytes: a mask leaves some out, and Arm gives a lane its vector's size."""
        found = set[Operand]()
        for operation in self._operations:
            is_access = operation.op is Op.MASKED_LOAD or (
                (callee_of(operation) or "").startswith("@llvm.") and (operation.reads or operation.writes)
            )
            if is_access:
                found.update(operation.operands)
        return found

    def may_overlap(self, one: IrAccess, other: IrAccess) -> bool:
        if not self._overlap.between(one.location, other.location):
            return False
        if self._lies_beyond(one, other.location) or self._lies_beyond(other, one.location):
            return False
        return not _are_apart_by_ranges(one.location, other.location)

    def _lies_beyond(self, access: IrAccess, other: Location) -> bool:
        """Whether it begins past the other's end, or would not fit into any object that the other may be in."""
        if not access.is_exact:
            return False
        if (
            other.base in self._objects
            and not other.indices
            and 0 < other.offset + other.size <= access.depth
        ):
            return True
        end = access.depth + (access.location.size if access.location.size < ENDLESS else 1)
        return all(_padded_size(root) < end for root in other.roots)

    def handed_to(self, callee: str) -> Roots:
        """The function's own objects that it passes to that function, and lets it read and write."""
        found = set[Root]()
        for node, roots in self._memory.escapes.items():
            call = self._memory.operation(node)
            names = [
                operand.detail
                for operand in map(self._memory.operation, call.operands)
                if operand.op is Op.ADDRESS
            ]
            if call.writes and any(name.name == callee for name in names):
                written = [operand for at, operand in enumerate(call.operands) if at not in call.unwritten]
                found |= roots & frozenset[Root]().union(*map(self._memory.roots, written))
        return frozenset(found)

    def start(self, base: str) -> IrAccess:
        """Of `%ir.name`, `@name` or a constant in backquotes, as a base, an offset and indices. It has no size."""
        try:
            address = self._operand(base)
        except UNREADABLE:
            return _ANYWHERE
        is_pointer = self._memory.operation(address).type.kind is types.Kind.POINTER
        roots = self._memory.roots(address)
        if not is_pointer or not roots:  # an undefined pointer stands for any
            return _ANYWHERE
        term = self._term(address, 0)
        start, offset, indices, least, may_leave = linear_address(term)
        rise, depth = _least_offsets(term, start)
        strides = set[tuple[Hashable, Step]]()
        for index, step in indices:  # an index whose low bits are known moves in longer strides
            count, bits = _low_bits(_value_of(index), _DEEPEST_BITS)
            offset += step.stride * bits
            strides.add((index, Step(step.stride << count) if count else step))
        if least is None and indices:
            least = rise
        location = Location(
            roots, "", start, offset, frozenset(strides), least_offset=least, may_leave_object=may_leave
        )
        return IrAccess(location, depth, address not in self._of_intrinsics)

    def _operand(self, base: str) -> Operand:
        if base.startswith("%ir."):
            return self._nodes["%" + base.removeprefix("%ir.")]
        if base[0] == "@":
            return self._module.address(base)
        return Values(self._module.types, self._module.address, {}).typed(Tokens(base.strip("`")))[1]

    def _term(self, operand: Operand, depth: int) -> Term:
        if operand not in self._known:
            operation = self._memory.operation(operand)
            if operation.op in _IN_ADDRESSES and depth < _DEEPEST_ADDRESS:
                args = tuple(self._term(inner, depth + 1) for inner in operation.operands)
                self._known[operand] = pure_term(self._terms, operation, args)
            else:
                self._known[operand] = self._terms.symbol(operation.type, 0)
                if operation.op in (Op.ADDRESS, Op.PARAMETER):
                    self.fixed.add(self._known[operand])
                if operation.op is Op.ADDRESS and operation.detail.storage is not Storage.ALIASED:
                    self._objects.add(self._known[operand])
        return self._known[operand]


def _without_thread(operation: Operation) -> Operation:
    """Within one function, the address of a thread-local variable stands for this thread's copy."""
    if (callee_of(operation) or "").startswith(_THREAD_LOCAL):
        return Operation(Op.COPY, operation.type, operation.operands[:1])
    return operation


def _least_offsets(address: Term, base: Term) -> tuple[int | None, int]:
    """From that base, if no index can lower it, and from the start of its object. `inbounds` keeps sums from wrapping."""
    total, depth, is_in_bounds = 0, 0, True
    while address.op is Op.OFFSET and address.core is not base:
        is_in_bounds = is_in_bounds and "inbounds" in address.flags
        for index, step in indices_of(address):
            if index.op is Op.CONSTANT:
                total += signed(index.detail, index.type.bits) * step.stride
            elif "inbounds" not in address.flags or not ("nuw" in address.flags or is_not_negative(index)):
                return None, depth
        if is_in_bounds:
            depth = max(depth, total)
        address = address.args[0]
    return (total if abs(total) < 1 << (address.type.bits - 2) else None), depth


def _padded_size(root: Root) -> int:
    """A load may have been widened into the padding behind its object."""
    if not isinstance(root, Object) or not root.size:
        return ENDLESS
    return root.size + -root.size % root.align


def _are_apart_by_ranges(one: Location, other: Location) -> bool:
    """Of one base: whether no values of their indices bring the two together, as with p[4 * i + 3] and p[3 * i]."""
    if not isinstance(one.base, Term) or one.base is not other.base:
        return False
    strides = Counter({index: step.stride for index, step in other.indices})
    strides.subtract({index: step.stride for index, step in one.indices})
    least = most = other.offset - one.offset
    for index, stride in strides.items():
        low, high = sorted(stride * bound for bound in _bounds(index))
        least, most = least + low, most + high
    if max(-least, most) >= 1 << (one.base.type.bits - 2):  # the distance could wrap around
        return False
    return least >= one.size or most <= -other.size


def _value_of(index: Hashable) -> Term:
    """An index that is extended with zeros comes in a pair."""
    value = index[0] if isinstance(index, tuple) else index
    assert isinstance(value, Term)
    return value


def _bounds(index: Hashable) -> tuple[int, int]:
    """Of an index without the low bits that are known."""
    value = _value_of(index)
    (count, _), (known, ones) = _low_bits(value, _DEEPEST_BITS), _known_bits(value, _DEEPEST_BITS)
    sign = 1 << (value.type.bits - 1)
    if isinstance(index, tuple) or known & ~ones & sign:
        return ones >> count, ((2 * sign - 1) & ~known | ones) >> count
    return -sign >> count, (sign - 1) >> count


def _low_bits(term: Term, depth: int) -> tuple[int, int]:
    """How many of the lowest bits of an integer are known, and what they are."""
    known, ones = _known_bits(term, depth)
    count = min((known ^ (known + 1)).bit_length() - 1, term.type.bits - 1, _MOST_LOW_BITS)
    return count, ones % (1 << count)


def _known_bits(term: Term, depth: int) -> tuple[int, int]:
    """The mask of those that are known, and those of them that are set."""
    if term.op is Op.CONSTANT:
        return (1 << term.type.bits) - 1, term.detail
    if not depth or term.op not in (Op.AND, Op.OR, Op.XOR, Op.ZEXT, Op.SEXT):
        return 0, 0
    (known, ones), *others = (_known_bits(arg, depth - 1) for arg in term.args)
    if term.op is Op.ZEXT:
        return known | (1 << term.type.bits) - (1 << term.args[0].type.bits), ones
    if not others:
        return known, ones
    ((other_known, other_ones),) = others
    both = known & other_known
    if term.op is Op.AND:
        return both | (known & ~ones) | (other_known & ~other_ones), ones & other_ones
    if term.op is Op.OR:
        return both | ones | other_ones, ones | other_ones
    return both, (ones ^ other_ones) & both
