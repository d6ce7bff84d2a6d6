"""Which memory an opaque instruction may touch, and whether it depends on other invocations.

It refines the coarse effects of purity.py into a `ModRef` and address spaces. A volatile or atomic access also touches
hidden state, which keeps such accesses in order. So does a coherent one, as a loop may wait on it. A barrier, or an
atomic that acquires or releases, touches all shared memory. An instruction with effects that is not known here may do
anything.
"""

from __future__ import annotations

from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.purity import (
    DIVISIONS,
    IMAGE_READS,
    ORDERED_TEXEL,
    SAMPLING,
    VOLATILE_TEXEL,
    has_image_operand,
    is_derivative,
)
from declsched.formats.spirv.semantics.accesses import is_coherent, memory_operands
from declsched.formats.spirv.semantics.declarations import SHARED_SPACES
from declsched.formats.spirv.semantics.values import FunctionValues, ModuleScope
from declsched.ir.model import Effect
from declsched.ir.semantics import ModRef, Operation, Trait, unknown

NOMINAL_TRAP = Trait.TRAPS | Trait.NOMINAL_UB
_VOLATILE = 0x1  # of memory operands
_ORDERS = 0x1E  # Acquire, Release, AcquireRelease and SequentiallyConsistent, of memory semantics
# HIDDEN keeps an access in order with all others that write it.
_IN_ORDER = ModRef.ARGUMENTS | ModRef.HIDDEN
_ANY_IMAGE = "Image"  # the space of texel pointers, and of each image that is not known
_WRITE_THROUGH_LAST_OPERAND = ("GLSL.std.450 Modf", "GLSL.std.450 Frexp")


class OpaqueEffects:
    def __init__(self, scope: ModuleScope, values: FunctionValues) -> None:
        self._scope, self._values, self._pointers = scope, values, scope.purity.pointers
        self._declarations, self._module = scope.declarations, scope.declarations.module

    def added_to(
        self, pure: Operation, instruction: Instruction, name: str, effects: frozenset[Effect]
    ) -> Operation:
        """`effects` are those that scheduling gives its operation."""
        found = self._on_memory(pure, instruction, name, effects) or self._on_values(
            pure, instruction, effects
        )
        widens = is_derivative(instruction) or name.startswith("GLSL.std.450 InterpolateAt")
        is_uniform = self._scope.purity.is_decorated_uniform(instruction)
        if effects == {Effect.CONVERGENT} and not widens:
            # A subgroup operation may ask that a lane, a distance or a mask be the same in all invocations.
            found = found._replace(traits=found.traits | NOMINAL_TRAP)
            if self._scope.may_demote:  # helper invocations need not take part, so it matters which are
                found = found._replace(reads=found.reads | ModRef.HIDDEN)
        if is_uniform:
            risk = Trait.NONE if found.traits & Trait.TRAPS else NOMINAL_TRAP
            return found._replace(traits=found.traits | risk | Trait.CONVERGENT)
        if widens:
            return found._replace(traits=found.traits | Trait.CONVERGENT | Trait.WIDENS)
        return found

    def _on_values(self, pure: Operation, instruction: Instruction, effects: frozenset[Effect]) -> Operation:
        anything = unknown(pure.type, pure.operands, pure.detail)
        if instruction.op.startswith("OpRayQuery"):  # each invocation has its own
            return anything._replace(traits=anything.traits & ~Trait.CONVERGENT)
        if self._is_cooperative(instruction) or not effects <= {Effect.TRAPS, Effect.CONVERGENT}:
            return anything
        traits = pure.traits
        if Effect.TRAPS in effects:
            traits |= Trait.TRAPS if instruction.op in DIVISIONS else NOMINAL_TRAP
        if Effect.CONVERGENT in effects:
            traits |= Trait.CONVERGENT
        return pure._replace(traits=traits)

    def _is_cooperative(self, instruction: Instruction) -> bool:
        kinds = map(self._module.type_of, (*instruction.ids, str(instruction.result)))
        return any("Cooperative" in declared.op for declared in kinds if declared)

    def _on_memory(
        self, pure: Operation, instruction: Instruction, name: str, effects: frozenset[Effect]
    ) -> Operation | None:
        """For the instructions whose reach in memory is known."""
        op = instruction.op
        if op in ("OpControlBarrier", "OpMemoryBarrier"):
            traits = pure.traits | (Trait.CONVERGENT if op == "OpControlBarrier" else Trait.NONE)
            return pure._replace(traits=traits, reads=ModRef.ALL, writes=ModRef.ALL, spaces=SHARED_SPACES)
        if op in SAMPLING and Effect.READS not in effects and not self._scope.has_aliased_descriptors:
            return None  # nothing writes a sampled image
        # What a store stores may be a pointer, which is then kept.
        borrowed = frozenset({0} if op == "OpStore" else range(len(pure.operands)))
        access = pure._replace(traits=pure.traits | Trait.TRAPS, borrowed=borrowed)
        if op in ("OpLoad", "OpStore", "OpCopyMemory"):
            return self._load_or_store(access, instruction)
        if op in SAMPLING:
            return self._texel_access(access._replace(traits=pure.traits | NOMINAL_TRAP), instruction)
        if op in IMAGE_READS or op == "OpImageWrite":
            return self._texel_access(access, instruction)
        if op.startswith("OpAtomic"):
            return self._atomic(access, instruction)
        if name in _WRITE_THROUGH_LAST_OPERAND:
            reach = _IN_ORDER if self._is_volatile(instruction.ids[-1]) else ModRef.ARGUMENTS
            return access._replace(reads=reach, writes=reach)
        if name.startswith("NonSemantic.DebugPrintf"):
            return access._replace(reads=ModRef.HIDDEN, writes=ModRef.HIDDEN)
        return None

    def _is_volatile(self, pointer: str) -> bool:
        return "Volatile" in self._pointers.qualifiers(pointer)

    def _load_or_store(self, access: Operation, instruction: Instruction) -> Operation:
        op, (first, second, *_) = instruction.op, instruction.ids
        pointers = {"OpLoad": [second], "OpStore": [first], "OpCopyMemory": [first, second]}[op]
        mask = memory_operands(self._declarations.words(instruction)).mask
        is_in_order = bool(mask) or any(
            is_coherent(self._pointers, pointer) or self._is_volatile(pointer) for pointer in pointers
        )
        reads = writes = _IN_ORDER if is_in_order else ModRef.ARGUMENTS
        if op == "OpLoad" and not is_in_order:
            writes = ModRef.NONE
        if op == "OpLoad" and mask & ~_VOLATILE:
            reads = ModRef.ALL  # it takes part in what orders other accesses
        return access._replace(reads=reads, writes=writes)

    def _texel_access(self, access: Operation, instruction: Instruction) -> Operation:
        """Each image that is known has a space of its own. Every write also writes HIDDEN, which all others read."""
        image = _operand_ids(instruction)[0]
        own_space = self._space_of_image(image)
        spaces = {own_space or _ANY_IMAGE}
        if self._scope.has_aliased_descriptors or self._declarations.is_kernel:
            spaces.add("buffer")
        qualifiers = self._pointers.image_qualifiers(image)
        is_in_order = "Volatile" in qualifiers or ("Coherent" in qualifiers and instruction.op in IMAGE_READS)
        reach = ModRef.HIDDEN | ModRef.OTHER
        if instruction.op == "OpImageWrite":
            return access._replace(reads=reach, writes=reach, spaces=frozenset(spaces))
        spaces.add(_ANY_IMAGE)
        if is_in_order or has_image_operand(instruction, VOLATILE_TEXEL | ORDERED_TEXEL):
            return access._replace(reads=reach, writes=reach, spaces=frozenset(spaces))
        if own_space:
            reach = ModRef.OTHER
        return access._replace(reads=reach, spaces=frozenset(spaces))

    def _space_of_image(self, image: str) -> str | None:
        pointer = self._pointers.image_pointer(image)
        if pointer is None or self._scope.has_aliased_descriptors:
            return None
        binding = self._pointers.bindings.get(self._pointers.provenance(pointer).variable or "")
        return binding and "Image {}.{}".format(*binding)

    def _atomic(self, access: Operation, atomic: Instruction) -> Operation:
        pointer, _scope, *rest = _operand_ids(atomic)
        semantics = rest[:2] if "Compare" in atomic.op else rest[:1]  # a comparison has one for each outcome
        is_relaxed = all(
            bits is not None and not bits & _ORDERS for bits in map(self._declarations.integer, semantics)
        )
        # A texel buffer may show the memory of a buffer.
        may_be_elsewhere = (
            self._scope.has_aliased_descriptors and self._values.type_of(pointer).space == _ANY_IMAGE
        )
        reach = _IN_ORDER if is_relaxed and not may_be_elsewhere else ModRef.ALL
        return access._replace(reads=reach, writes=reach, spaces=SHARED_SPACES)


def _operand_ids(instruction: Instruction) -> list[str]:
    """Without the type of its result."""
    return instruction.ids if instruction.result is None else instruction.ids[1:]
