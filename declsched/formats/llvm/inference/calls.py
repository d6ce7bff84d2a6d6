"""What the attributes of a call and of its callee say, without all that LLVM's analyses know of library functions."""

from __future__ import annotations

from collections.abc import Hashable

from declsched.comparison.prover.operations import operand_claims
from declsched.formats.llvm.semantics.calls import CallDetail
from declsched.ir.semantics import ModRef, Op, Operation, Trait


def callee_of(operation: Operation) -> str | None:
    """The key of the function that it calls directly."""
    if not isinstance(operation.detail, CallDetail) or operation.detail.assembly:
        return None
    callee = operation.operands[-1]
    return callee.detail.name if isinstance(callee, Operation) and callee.op is Op.ADDRESS else None


def is_plain(operation: Operation) -> bool:
    """Lemma: attributes say all that a call does, unless it is assembly, or has a bundle that is no assumption."""
    call = operation.detail
    if not isinstance(call, CallDetail):
        return True
    return not call.assembly and (not call.bundles or callee_of(operation) == "@llvm.assume")


def only_computes(operation: Operation) -> bool:
    """Lemma: an operation without effects, such as `frem` or `llvm.fabs`, keeps each attribute of a function."""
    if operation.op is not Op.OPAQUE or operation.reads | operation.writes:
        return False
    if not isinstance(operation.detail, CallDetail):
        return True
    return operation.traits == Trait.KNOWN and (callee_of(operation) or "").startswith("@llvm.")


def is_ordered(operation: Operation) -> bool:
    """Whether it may be volatile or atomic. A `memcpy` that is neither has an operation of its own."""
    if operation.op is not Op.OPAQUE or only_computes(operation):
        return False
    return not isinstance(operation.detail, CallDetail) or (callee_of(operation) or "").startswith(
        "@llvm.mem"
    )


def mod_ref(operation: Operation) -> tuple[ModRef, ModRef]:
    """What an OPAQUE operation may read, and what it may write."""
    reads, writes = operation.reads, operation.writes
    if is_ordered(operation):  # a volatile load may change what it reads, and counts as a write
        touched = reads | writes | ModRef.ARGUMENTS | ModRef.HIDDEN
        return touched, touched
    if not only_computes(operation):
        for location in ModRef:
            if ("never reads", location.name) not in operation.ub_attributes:
                reads |= location
            if ("never writes", location.name) not in operation.ub_attributes:
                writes |= location
    return reads, writes


def claims_of_argument(call: Operation, position: int) -> set[Hashable]:
    return {claim for at, claim in operand_claims(call.ub_attributes) if at == position}


def is_copied(call: Operation, position: int) -> bool:
    """Whether the call passes a copy of what an argument points to."""
    _, *of_arguments = call.detail.passing
    return position < len(of_arguments) and any(word.name == "byval" for word in of_arguments[position])


def through_argument(operation: Operation, position: int) -> tuple[bool, bool]:
    """Whether an OPAQUE operation may read through that operand while it runs, and whether it may write."""
    reads, writes = (bool(reach & ModRef.ARGUMENTS) for reach in mod_ref(operation))
    if is_ordered(operation) or only_computes(operation):
        return reads, writes
    if is_copied(operation, position):
        return True, False
    claims = claims_of_argument(operation, position)
    is_unread, is_unwritten = claims & {"readnone", "writeonly"}, claims & {"readnone", "readonly"}
    return reads and not is_unread, writes and not is_unwritten
