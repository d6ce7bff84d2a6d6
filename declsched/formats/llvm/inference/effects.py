"""The attributes of a whole function that its body bears out, as LLVM's function-attrs pass infers them.

Each attribute has one check, which looks through the body for an operation that could break it. A call is taken to do
whatever its attributes allow. Each instruction counts, whether or not it can be reached.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from declsched.analysis.alias import FROM_OUTSIDE, PointerOrigin, Root, Roots
from declsched.analysis.points_to import Memory, holds_pointers
from declsched.formats.llvm.attributes import MOD_REF_ATTRIBUTES
from declsched.formats.llvm.index import DefinitionKind
from declsched.formats.llvm.inference.calls import (
    callee_of,
    is_ordered,
    mod_ref,
    only_computes,
    through_argument,
)
from declsched.formats.llvm.semantics.calls import CallDetail
from declsched.formats.llvm.semantics.claims import of_function, of_target_memory
from declsched.formats.llvm.semantics.module import Module
from declsched.formats.llvm.tokens import Attribute
from declsched.ir.semantics import ModRef, Object, Op, Operand, Operation, Storage, Trait, Version
from declsched.ir.types import Kind
from declsched.support.graphs import strong_components

_BEYOND_ARGUMENTS = ModRef.STATUS | ModRef.OTHER  # no pointer tells errno from any other variable
# The positions of the operands that each plain access reads through, and of those that it writes through.
PLAIN_ACCESSES: dict[Op, tuple[tuple[int, ...], tuple[int, ...]]] = {
    Op.LOAD: ((0,), ()),
    Op.MASKED_LOAD: ((0,), ()),
    Op.STORE: ((), (0,)),
    Op.FILL: ((), (0,)),
    Op.TRANSFER: ((1,), (0,)),
}


class BodyEffects:
    def __init__(self, module: Module, version: Version, kept: Collection[str], is_recursive: bool) -> None:
        """`kept` names the attributes that the function had before. `is_recursive`: a callee may lean on this one."""
        self._module, self._version = module, version
        self._kept, self._is_recursive = kept, is_recursive
        self._operations = list(map(_with_null_unknown, version.semantics.operations))
        self._memory = Memory(replace(version.semantics, operations=self._operations))
        self._opaque = [
            operation
            for operation in self._operations
            if operation.op is Op.OPAQUE and not only_computes(operation)
        ]

    def holds(self, attribute: Attribute) -> bool:
        if attribute.name in MOD_REF_ATTRIBUTES:
            return self._touches_no_more_than(attribute)
        checks = {
            "nounwind": self._never_unwinds,
            "nofree": self._never_frees,
            "nosync": self._never_synchronises,
            "noreturn": self._never_returns,
            "willreturn": self._comes_back,
            "mustprogress": self._comes_back,
            "norecurse": self._never_recurses,
        }
        return attribute.name in checks and checks[attribute.name]()

    def _has(self, trait: Trait) -> bool:
        return any(operation.traits & trait for operation in self._opaque)

    def _never_unwinds(self) -> bool:
        """Lemma: only a call or a `resume` unwinds. An invoke may too, as its pad need not catch every exception."""
        return not self._has(Trait.EXITS) and all(
            operation.op is not Op.RESUME for operation in self._operations
        )

    def _never_frees(self) -> bool:
        """Lemma: only a call that may write and is not `nofree` frees, or an atomic that lets another thread do so."""
        return not self._has(Trait.FREES)

    def _never_synchronises(self) -> bool:
        """Lemma: only a volatile or atomic access synchronises, or a call that is not `nosync`."""
        return all(map(_is_nosync, self._opaque))

    def _never_returns(self) -> bool:
        """Lemma: a function returns only by a `ret`."""
        return all(operation.op is not Op.RETURN for operation in self._operations)

    def _comes_back(self) -> bool:
        """Lemma: a function comes back if it has no loop and each call does. Then it also makes progress."""
        if "willreturn" in self._kept or self._can_only_progress_by_ending():
            return True
        return not self._is_recursive and not self._has(Trait.HANGS) and not self._has_a_loop()

    def _can_only_progress_by_ending(self) -> bool:
        """Lemma: a function that has to make progress, and cannot show any, has to end. Its callees need not."""
        _, writes = self._mod_ref
        return "mustprogress" in self._kept and not writes and not self._has(Trait.CONVERGENT | Trait.HANGS)

    def _has_a_loop(self) -> bool:
        blocks = self._version.function.blocks
        components = strong_components(range(len(blocks)), lambda number: blocks[number].succs)
        return len(components) < len(blocks) or any(
            number in block.succs for number, block in enumerate(blocks)
        )

    def _never_recurses(self) -> bool:
        """Lemma: a cycle of calls through a function goes through one of its callees too."""
        calls = [operation for operation in self._opaque if isinstance(operation.detail, CallDetail)]
        return not self._is_recursive and all(map(self._is_on_no_cycle, calls))

    def _is_on_no_cycle(self, call: Operation) -> bool:
        """Lemma: a callee is on no cycle if it says so, or if it lies in another module and never calls back."""
        callee = callee_of(call)
        header = self._module.header(callee) if callee else None
        if callee is None or header is None:
            return False
        if Attribute("norecurse") in header.attributes:
            return True
        is_foreign = self._module.index.kind(callee) is DefinitionKind.DECLARATION
        return is_foreign and Attribute("nocallback") in header.attributes

    # ---- Memory ----

    def _touches_no_more_than(self, attribute: Attribute) -> bool:
        """Lemma: a function touches what its instructions do."""
        allowed, (reads, writes) = of_function([attribute]), self._mod_ref
        if reads & ~allowed.reads or writes & ~allowed.writes:
            return False
        return all(self._spares_target_memory(operation, attribute) for operation in self._opaque)

    def _spares_target_memory(self, operation: Operation, attribute: Attribute) -> bool:
        """Lemma: unless an attribute names it, a target's own state is touched no more than all other memory is."""
        reads, writes = mod_ref(operation)
        if not (reads | writes) & (ModRef.HIDDEN | ModRef.OTHER):  # shortcut
            return True
        if self._module.grants_target_memory:
            return False
        return not (reads | writes) & ModRef.OTHER or of_target_memory(attribute) <= operation.ub_attributes

    @cached_property
    def _mod_ref(self) -> tuple[ModRef, ModRef]:
        """What the function may read, and what it may write, as its caller sees that."""
        reads = writes = ModRef.NONE
        for operation in self._operations:
            for pointer, is_read, is_written in self._accesses(operation):
                for root in self._roots(pointer):
                    is_constant = isinstance(root, Object) and root.is_constant
                    reads |= _location_of(root) if is_read and not is_constant else ModRef.NONE
                    writes |= _location_of(root) if is_written else ModRef.NONE
        for operation in self._opaque:
            read, written = mod_ref(operation)
            reads, writes = reads | _beside_arguments(read), writes | _beside_arguments(written)
        return reads, writes

    def _accesses(self, operation: Operation) -> Iterator[tuple[Operand, bool, bool]]:
        """Each pointer that it is given, whether it may read through that, and whether it may write."""
        if operation.op is Op.OPAQUE:
            is_call = isinstance(operation.detail, CallDetail)
            for position, operand in enumerate(operation.operands[:-1] if is_call else operation.operands):
                if _may_hold_a_pointer(self._memory.operation(operand)):
                    yield operand, *through_argument(operation, position)
        elif operation.op in PLAIN_ACCESSES:
            read, written = PLAIN_ACCESSES[operation.op]
            for position in (*read, *written):
                yield operation.operands[position], position in read, position in written

    def _roots(self, pointer: Operand) -> Roots:
        is_scalar = self._memory.operation(pointer).type.kind is Kind.POINTER
        return self._memory.roots(pointer) if is_scalar else FROM_OUTSIDE


def _with_null_unknown(operation: Operation) -> Operation:
    """The points-to analysis takes null to come from the caller. But where it can be accessed, it is no argument."""
    if operation.op is Op.CONSTANT and operation.type.kind is Kind.POINTER:
        return Operation(Op.OPAQUE, operation.type)
    operands = (
        operand if isinstance(operand, int) else _with_null_unknown(operand) for operand in operation.operands
    )
    return operation._replace(operands=tuple(operands))


def _is_nosync(operation: Operation) -> bool:
    """Lemma: LLVM declares `memcpy` to be `nosync`, though a volatile one is not."""
    return "nosync" in operation.ub_attributes and not is_ordered(operation)


def _may_hold_a_pointer(value: Operation) -> bool:
    return holds_pointers(value.type) or value.type.kind in (Kind.STRUCT, Kind.ARRAY)


def _location_of(root: Root) -> ModRef:
    if isinstance(root, Object) and root.storage is Storage.LOCAL:
        return ModRef.NONE
    if root is PointerOrigin.CALLER or (isinstance(root, Object) and root.storage is Storage.RESTRICTED):
        return ModRef.ARGUMENTS
    # A pointer that was loaded, or that a call gave, may be based on an argument.
    return _BEYOND_ARGUMENTS if isinstance(root, Object) else _BEYOND_ARGUMENTS | ModRef.ARGUMENTS


def _beside_arguments(reach: ModRef) -> ModRef:
    """What a callee reaches without being given it. That includes an argument of this function that has got out."""
    return reach | ModRef.ARGUMENTS if reach & ModRef.OTHER else reach & ~ModRef.ARGUMENTS
