"""What the prover asks of an operation and of its claims."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from declsched.analysis.points_to import is_in_range
from declsched.ir.semantics import Claims, ModRef, Op, Operation, Trait

NOUNDEF = "noundef"
# A broken one makes the operand poison.
OPERAND_PROMISES = frozenset({"nonnull", "align", "range", "nofpclass"})
_EVENTS = frozenset({Op.ALLOCATE, Op.RETURN, Op.RESUME})  # though they have no side effects
_TRAPS = int(Trait.TRAPS | Trait.NOMINAL_UB)
_FREES, _OTHER = int(Trait.FREES), int(ModRef.OTHER)
# Claims that some operands break, even those of an operation that can be speculated.
_ABOUT_ONE_CALL = (NOUNDEF, "dereferenceable", "noreturn", "returned", "!")


def claim_name(claim: Hashable) -> str:
    return str(claim[0] if isinstance(claim, tuple) else claim)


def operand_claims(claims: Claims) -> Iterator[tuple[int, Hashable]]:
    """The position of each operand of which something is claimed, and what that is."""
    for claim in claims:
        if isinstance(claim, tuple) and claim[0] == "operand":
            _, position, inner = claim
            yield position, inner


def claims_beside_noundef(operation: Operation) -> Claims:
    """`noundef` on a result is a need of its own."""
    claims = operation.ub_attributes
    return claims - {NOUNDEF} if NOUNDEF in claims else claims


def metadata_of(operation: Operation) -> Claims:
    """Claims that are only compared, and hold only where they stand."""
    return frozenset(claim for claim in operation.ub_attributes if claim_name(claim).startswith("!"))


def is_event(operation: Operation) -> bool:
    """A plain store is no event: it only changes the state of memory."""
    return operation.op is not Op.STORE and (operation.op in _EVENTS or operation.has_side_effects)


def has_own_result(operation: Operation) -> bool:
    """Of an event. If not, its result is a function of its operands and of what it reads."""
    return operation.op is not Op.OPAQUE or bool(
        operation.writes or operation.traits & (Trait.ALLOCATES | Trait.FREES)
    )


def may_synchronise(operation: Operation) -> bool:
    """Whether it may acquire or release, and so hand memory from one thread to another."""
    return bool(_OTHER & int(operation.writes)) and "nosync" not in operation.ub_attributes


def may_take_away(operation: Operation) -> bool:
    """Whether memory that it may write may be gone afterwards, or be another thread's."""
    return operation.op is Op.END or bool(_FREES & int(operation.traits)) or may_synchronise(operation)


def marks_lifetime(operation: Operation) -> bool:
    """A marker on part of an object is OPAQUE, and its detail begins with BEGIN or END."""
    if operation.op is Op.OPAQUE and isinstance(operation.detail, tuple) and operation.detail:
        return operation.detail[0] is Op.BEGIN or operation.detail[0] is Op.END
    return operation.op is Op.BEGIN or operation.op is Op.END


def may_trap(operation: Operation) -> bool:
    """Of an operation that is neither an event, nor a plain access, nor a division."""
    if operation.ub_attributes and operation.op is not Op.PARAMETER and claims_beside_noundef(operation):
        return True
    if operation.op is Op.OFFSET and operation.traits:
        _, *indices = operation.operands
        for index, step in zip(indices, operation.detail, strict=True):
            if isinstance(index, int) or index.op is not Op.CONSTANT or not is_in_range(index, step):
                return True
        return False
    return operation.op is Op.MASKED_LOAD or bool(_TRAPS & int(operation.traits))


def is_harmless(operation: Operation) -> bool:
    """Lemma: no operand can make such an operation undefined, so claims that are true of it once always are."""
    if operation.op is not Op.OPAQUE or operation.traits & ~Trait.KNOWN:
        return False
    claims = [
        *claims_beside_noundef(operation),
        *(claim for _, claim in operand_claims(operation.ub_attributes)),
    ]
    return not any(claim_name(claim).startswith(_ABOUT_ONE_CALL) for claim in claims)
