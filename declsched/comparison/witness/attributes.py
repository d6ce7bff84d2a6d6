"""Holds the earlier version to its own attributes. A compiler may rely on each, so a run that breaks one shows nothing.

A pointer parameter with attributes is a loan, which lasts as long as its call. Each pointer carries the loans that
it is based on.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from declsched.analysis.alias import PLAIN, claims_meet
from declsched.comparison.witness.heap import Allocation, Heap, Home
from declsched.comparison.witness.inputs import NOT_KNOWN
from declsched.comparison.witness.state import Execution, Instance, StackFrame, Thread
from declsched.comparison.witness.values import (
    LARGEST,
    Pointer,
    Undefined,
    Unsure,
    Value,
    claim_name,
    is_plain,
)
from declsched.ir.semantics import Access, Claims, ModRef, Trait

Accesses = frozenset[tuple[bool, Access]]  # of one byte: whether each wrote it, and what it claimed
_NO_ACCESSES: Accesses = frozenset()
# What `captures` takes from a pointer. A loan has these among the names of its claims.
_NOT_KEPT, _NOT_RETURNED, _NO_ADDRESS, _KEPT_TO_READ = (
    "not kept",
    "not returned",
    "no address",
    "kept to read",
)
_ARGUMENTS, _OTHER = ModRef.ARGUMENTS.name, ModRef.OTHER.name


@dataclass(slots=True, eq=False)
class Loan:
    frame: StackFrame
    target: int
    claims: frozenset[object]  # their names
    is_over: bool = False
    was_stored: bool = False  # so memory may hold a pointer that is based on it
    # For `noalias`: for each byte, whether it was written, and whether through this loan.
    accesses: dict[int, set[tuple[bool, bool]]] = field(default_factory=dict)


def lent(frame: StackFrame, value: Value, claims: Claims) -> Value:
    """The value of a parameter."""
    if "returned" in claims:
        frame.to_return = value
    for claim in claims:
        if isinstance(claim, tuple) and claim[0] == "initializes":
            _forget(frame, value, claim[1])
    if type(value) is not Pointer or not value.target:
        return value
    names = set(map(claim_name, claims))
    for claim in claims:
        if claim == "nocapture":
            names |= _limits(["none"])
        elif isinstance(claim, tuple) and claim[0] == "captures":
            names |= _limits(claim[1])
    loan = Loan(frame, value.target, frozenset(names))
    frame.thread.loans.append(loan)
    lasting = (held for held in value.loans if not held.is_over or _KEPT_TO_READ in held.claims)
    return value._replace(loans=(*lasting, loan))


def _limits(words: Sequence[object]) -> set[str]:
    """Of the words of `captures(...)`. Without a `ret:` the result may hold what any other place may."""
    others, _, result = "".join(map(str, words)).partition("ret:")
    limits = set() if "address" in f"{others},{result}".split(",") else {_NO_ADDRESS}
    for components, limit in ((others, _NOT_KEPT), (result or others, _NOT_RETURNED)):
        if "provenance" not in components.split(","):
            limits.add(_KEPT_TO_READ if "read_provenance" in components else limit)
    return limits


def _forget(frame: StackFrame, pointer: Value, words: Sequence[object]) -> None:
    """The bytes that a function initializes are there, and hold nothing yet. The words hold the ends of their ranges."""
    execution = frame.thread.execution
    if execution.earlier is not None and (frame.call is None or type(pointer) is not Pointer):
        return
    if type(pointer) is not Pointer or not pointer.target:
        raise Unsure
    ends = [int(str(word)) for word in words if str(word).lstrip("-").isdigit()]
    for start, stop in zip(ends[::2], ends[1::2], strict=False):
        if stop - start > LARGEST:
            raise Unsure
        execution.heap.grant(pointer.target, pointer.offset + start, pointer.offset + stop)
        execution.heap.transfer(
            pointer.moved(start), Allocation(Home.INPUT, NOT_KNOWN), 0, stop - start, frame.call
        )


def end_loans(frame: StackFrame) -> None:
    loans = frame.thread.loans
    while loans and loans[-1].frame is frame:
        loans.pop().is_over = True


def is_lent_as(pointer: Pointer, *names: str) -> bool:
    return any(not loan.is_over and not loan.claims.isdisjoint(names) for loan in pointer.loans)


def exclusive_targets(thread: Thread) -> frozenset[int]:
    """The objects that an external function may touch only through a pointer that it is given."""
    return frozenset(loan.target for loan in thread.loans if "noalias" in loan.claims)


def dead_on_unwind(thread: Thread) -> frozenset[int]:
    """The objects that whoever catches an exception may not read."""
    return frozenset(loan.target for loan in thread.loans if "dead_on_unwind" in loan.claims)


def _loans_in(value: Value) -> Sequence[Loan]:
    if type(value) is tuple:
        return [loan for part in value for loan in _loans_in(part)]
    return value.loans if type(value) is Pointer else ()


def note_stored(value: Value, home: Home) -> None:
    """A copy on the stack may be gone by the end of the loan, so `check_copies` looks at it then."""
    for loan in _loans_in(value):
        loan.was_stored = True
        if home is not Home.STACK and not loan.is_over and _NOT_KEPT in loan.claims:
            raise Unsure


def check_copies(frame: StackFrame) -> None:
    """Once its locals are gone, no memory holds a pointer that a function claims not to keep."""
    heap = frame.thread.execution.heap
    for loan in frame.thread.loans:
        is_suspect = loan.frame is frame and loan.was_stored and _NOT_KEPT in loan.claims
        if is_suspect and any(loan in pointer.loans for pointer in heap.stored_pointers()):
            raise Unsure


def check_result(frame: StackFrame, result: Value) -> None:
    if any(loan.frame is frame and _NOT_RETURNED in loan.claims for loan in _loans_in(result)):
        raise Unsure
    wanted = frame.to_return
    if type(wanted) is Pointer and type(result) is Pointer:
        if not result.is_at(wanted) or (wanted.target and not _is_based_on_returned(frame, result)):
            raise Unsure
    elif wanted is not None and (result != wanted or not is_plain(result)):
        raise Unsure


def _is_based_on_returned(frame: StackFrame, pointer: Pointer) -> bool:
    return any(loan.frame is frame and "returned" in loan.claims for loan in pointer.loans)


def hides_address(one: Pointer, other: Pointer) -> bool:
    """Whether a callee claims not to tell how the two lie to each other, so that its caller may pass it a copy."""
    if not one.target or not other.target:
        return False
    return any(
        not loan.is_over and loan.frame.call is not None and _NO_ADDRESS in loan.claims
        for loan in {*one.loans} ^ {*other.loans}
    )


def check_fresh(heap: Heap, result: Value, older: Collection[int]) -> None:
    """A `noalias` result is the only pointer to a new object. A pool that hands out its own memory says so too."""
    if type(result) is not Pointer:
        raise Unsure
    if result.target > 0 or result.target in older:
        raise Unsure
    if result.target and (
        heap.object(result.target).home is not Home.HEAP
        or any(pointer.target == result.target for pointer in heap.stored_pointers())
    ):
        raise Unsure


def check_access(instance: Instance, pointer: Pointer, size: int, is_write: bool) -> None:
    frame = instance.frame
    if pointer.loans and is_lent_as(pointer, "readnone", "readonly" if is_write else "writeonly"):
        raise Undefined("it breaks an attribute of a parameter")
    if is_write and any(loan.is_over and _KEPT_TO_READ in loan.claims for loan in pointer.loans):
        raise Unsure
    for loan in frame.thread.loans:
        if loan.target == pointer.target and "noalias" in loan.claims:
            _check_exclusive(loan, pointer, size, is_write)
    if "tail" in frame.claims and is_out_of_reach(frame.call, pointer):
        raise Undefined("a tail call touches its caller's locals")
    verb = "never writes" if is_write else "never reads"
    if (verb, _ARGUMENTS) in frame.claims or (verb, _OTHER) in frame.claims:
        _check_memory_attributes(frame, pointer, verb)
    for access in (instance.operation.access, *frame.accesses):
        if has_aliasing_claims(access):
            _check_aliasing_claims(frame, pointer, size, access, is_write)


def note_invariant(load: Instance, pointer: Pointer, size: int) -> None:
    if "!invariant.load" in map(claim_name, load.operation.ub_attributes):
        offsets = load.frame.thread.execution.invariants.setdefault(pointer.target, set())
        offsets.update(range(pointer.offset, pointer.offset + size))


def check_invariants(execution: Execution) -> None:
    """What an invariant load reads is written neither before it nor after it, and other loads may rely on that."""
    for target, offsets in execution.invariants.items():
        allocation = execution.heap.object(target)
        is_replaced = allocation.writer is not None and not allocation.is_dead
        if is_replaced or not allocation.cells.keys().isdisjoint(offsets):
            raise Unsure


def is_out_of_reach(call: Instance | None, pointer: Pointer) -> bool:
    """Whether it leads to a local of a function that has made this call, or one around it, as a tail call."""
    while call is not None:
        if "tail" in call.operation.ub_attributes and pointer.target in call.frame.stack:
            return True
        call = call.frame.call
    return False


def has_aliasing_claims(access: Access) -> bool:
    return access is not PLAIN and bool(access.tag or access.scopes or access.apart_from)


def _check_exclusive(loan: Loan, pointer: Pointer, size: int, is_write: bool) -> None:
    is_through = loan in pointer.loans
    for offset in range(pointer.offset, pointer.offset + size):
        known = loan.accesses.setdefault(offset, set())
        if (True, not is_through) in known or (is_write and (False, not is_through) in known):
            raise Undefined("memory of a noalias parameter is reached through another pointer")
        known.add((is_write, is_through))


def _check_memory_attributes(frame: StackFrame, pointer: Pointer, verb: str) -> None:
    """Each function on the stack sees the access as one to its own locals, to its arguments, or to other memory."""
    allocation = frame.thread.execution.heap.object(pointer.target)
    if allocation.is_constant:
        return
    lenders = [loan.frame for loan in pointer.loans]
    current: StackFrame | None = frame
    while current is not None and not (allocation.home is Home.STACK and pointer.target in current.stack):
        reach = ModRef.ARGUMENTS if current in lenders else ModRef.OTHER
        call = current.call
        is_claimed = (verb, reach.name) in current.routine.semantics.ub_attributes
        if is_claimed or (call is not None and (verb, reach.name) in call.operation.ub_attributes):
            raise Undefined("it touches memory that its function claims not to")
        current = None if call is None else call.frame


def _check_aliasing_claims(
    frame: StackFrame, pointer: Pointer, size: int, access: Access, is_write: bool
) -> None:
    claims, checked = frame.thread.execution.claims, frame.thread.execution.checked
    if (again := (pointer.target, pointer.offset, size, id(access), is_write)) in checked:
        return
    checked.add(again)
    # Bytes with the same history share one set, so a scalar is mostly checked once.
    previous, grown = None, _NO_ACCESSES
    for offset in range(pointer.offset, pointer.offset + size):
        known = claims.get((pointer.target, offset), _NO_ACCESSES)
        if known is not previous:
            previous, grown = known, _with_access(known, access, is_write)
        claims[pointer.target, offset] = grown


def _with_access(known: Accesses, access: Access, is_write: bool) -> Accesses:
    if (is_write, access) in known:
        return known
    for wrote, other in known:
        if (is_write or wrote) and not claims_meet(access, other):
            raise Undefined("accesses that claim to be apart overlap")
    return known | {(is_write, access)}


def check_effects(frame: StackFrame, reads: ModRef, writes: ModRef) -> None:
    """Of an effect outside the run's own memory. A compiler may drop a function that claims to have none."""
    for reach in (ModRef.HIDDEN, ModRef.OTHER):
        if (reads & reach and ("never reads", reach.name) in frame.claims) or (
            writes & reach and ("never writes", reach.name) in frame.claims
        ):
            raise Unsure


def may_unwind(frame: StackFrame, traits: Trait) -> bool:
    """Whether an operation may throw, and that exception leave the run at once."""
    is_caught = frame.is_caught or traits & Trait.INVOKES
    return bool(traits & Trait.EXITS) and not is_caught and "nounwind" not in frame.claims


def may_stop(frame: StackFrame, traits: Trait) -> bool:
    return may_unwind(frame, traits) or (bool(traits & Trait.HANGS) and "willreturn" not in frame.claims)
