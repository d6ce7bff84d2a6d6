"""The variables, access chains, loads, stores and copies that the model has operations for.

Each method gives None for an instruction that says more than its operation could.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from declsched.formats.spirv import grammar
from declsched.formats.spirv.ignored import MEMORY_HINTS
from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.pointers import Pointers
from declsched.formats.spirv.semantics.declarations import ENDLESS_ARRAY, UnknownMeaning, Words
from declsched.formats.spirv.semantics.values import FunctionValues, ModuleScope
from declsched.ir import types as types
from declsched.ir.semantics import NO_CLAIMS, Access, Op, Operation, Step, Storage, Trait, constant
from declsched.ir.types import Kind, Type

RESTRICTS = "restrict"  # claimed by the load of a physical pointer from a variable without AliasedPointer
_LARGEST_OBJECT = 2**56  # so that no offset wraps
_OFFSET = types.integer(64)
_ALIGNED = 0x2  # of memory operands
_OF_HELD_POINTERS = ("AliasedPointer", "RestrictPointer")  # the second is the default
_STORED_BY_HELPERS = ("Function", "Private", "Output")
# Claimed of an index into an array whose length is not fixed, where no constant is sure to be in bounds.
_WITHIN_ITS_LENGTH = frozenset({"in bounds"})


class MemoryOperands(NamedTuple):
    mask: int  # without Aligned, and without hints
    alignment: int | None


def memory_operands(words: Words) -> MemoryOperands:
    """Of a load, a store or a copy. A copy that has a second mask counts as having every bit."""
    _, _, *operands = words
    mask = int(operands.pop(0)) if operands else 0
    alignment = int(operands.pop(0)) if mask & _ALIGNED and operands else None
    mask &= ~(_ALIGNED | MEMORY_HINTS)
    has_second_mask = any(isinstance(word, int) for word in operands)
    return MemoryOperands(-1 if has_second_mask else mask, alignment)


def is_coherent(pointers: Pointers, pointer: str) -> bool:
    """Whether one invocation may wait on it for another. On an image's handle, that is said of the texels."""
    return "Coherent" in pointers.qualifiers(pointer) and pointers.storage_class(pointer) != "UniformConstant"


class Accesses:
    def __init__(self, scope: ModuleScope, values: FunctionValues) -> None:
        self._scope, self._values, self._pointers = scope, values, scope.purity.pointers
        self._declarations, self._module = scope.declarations, scope.declarations.module
        self._has_addresses = not self._module.capabilities.isdisjoint(("Kernel", "Addresses"))
        self._restricted: dict[str, int] = {}  # a number for each variable whose pointers alias no others

    def _is_logical(self, pointer: str) -> bool:
        """Whether only members and indices lead anywhere from it. Otherwise its memory's layout counts."""
        if self._has_addresses or self._pointers.pointee(pointer) is None:
            return False
        return self._pointers.storage_class(pointer) != "PhysicalStorageBuffer"

    def variable(self, variable: Instruction) -> Operation:
        name, (type_id, storage, *_) = str(variable.result), variable.operands
        if variable.op != "OpVariable":
            raise UnknownMeaning(f"the untyped variable {name} is not understood")
        classes = {grammar.enumerant("StorageClass", storage), self._pointers.storage_class(name)}
        if classes != {"Function"}:
            raise UnknownMeaning(f"the variable {name} stands in a function, but is of another class")
        target = self._scope.variables.local(variable, self._scope.local_name(name))
        return Operation(Op.ADDRESS, self._values.type(str(type_id)), (), target)

    def chain(self, chain: Instruction) -> Operation | None:
        values, variables, (type_id, base, *indices) = self._values, self._scope.variables, chain.ids
        if not self._is_logical(base) or values.type_of(base) is not values.type(type_id):
            return None
        part = variables.pointee(base)
        if values.type(part).size > _LARGEST_OBJECT or self._chooses_among_aliases(chain):
            return None
        operands, steps, claims = [values.operand(base)], [], NO_CLAIMS
        for index in indices:
            kind, member = values.type(part), self._declarations.integer(index)
            if not kind.parts or values.type_of(index).kind is not Kind.INTEGER:
                return None
            if kind.kind is not Kind.STRUCT:
                operands.append(values.operand(index))
                steps.append(Step(kind.offsets[0], kind.count))
                member = 0
                if kind.count == ENDLESS_ARRAY:
                    claims = _WITHIN_ITS_LENGTH
            elif member is None or member >= kind.count:
                return None
            else:
                operands.append(constant(_OFFSET, kind.offset(member)))
                steps.append(Step(1))
            part = self._module.definitions[part].ids[member]
        if self._declarations.key(part) != self._declarations.key(variables.pointee(str(chain.result))):
            return None
        return Operation(Op.OFFSET, values.type(type_id), tuple(operands), tuple(steps), ub_attributes=claims)

    def _chooses_among_aliases(self, chain: Instruction) -> bool:
        """One buffer may be bound to several elements of an aliased array of descriptors."""
        base = chain.ids[1]
        if not self._scope.has_aliased_descriptors or not self._pointers.descriptor_indices(chain):
            return False
        if self._pointers.storage_class(base) == "UniformConstant":
            return False
        variable = self._pointers.provenance(base).variable
        if variable not in self._scope.variables.declared:
            return True
        return self._scope.address(str(variable)).detail.storage is Storage.ALIASED

    def _plain_pointee(self, pointer: str) -> Type | None:
        """Its type, if an access touches just the bytes that the model gives that type, and is not volatile."""
        if self._pointers.pointee(pointer) is None or "Volatile" in self._pointers.qualifiers(pointer):
            return None
        pointee = self._scope.variables.pointee(pointer)
        kind = self._values.type(pointee)
        has_layout = kind.kind in (Kind.STRUCT, Kind.ARRAY) and not self._is_logical(pointer)
        return kind if self._declarations.is_small(pointee) and not has_layout else None

    def load(self, load: Instruction) -> Operation | None:
        type_id, pointer, *_ = load.ids
        is_handle = self._pointers.storage_class(pointer) == "UniformConstant"
        if "NonReadable" in self._pointers.qualifiers(pointer) and not is_handle:
            return None  # a store does not show that it may be loaded
        return self._access(
            load, pointer, Operation(Op.LOAD, self._values.type(type_id), (self._values.operand(pointer),))
        )

    def store(self, store: Instruction) -> Operation | None:
        pointer, value, *_ = store.ids
        may_be_lost = (
            self._scope.has_helpers and self._values.type_of(pointer).space not in _STORED_BY_HELPERS
        )
        if may_be_lost and self._scope.may_demote:
            return None  # of two stores that are alike, only the first may have an effect
        operands, detail = self._values.operands([pointer, value]), "helper" if may_be_lost else None
        return self._access(
            store, pointer, Operation(Op.STORE, self._values.type_of(value), operands, detail)
        )

    def _access(self, instruction: Instruction, pointer: str, plain: Operation) -> Operation | None:
        mask, alignment = memory_operands(self._declarations.words(instruction))
        if mask or is_coherent(self._pointers, pointer) or self._plain_pointee(pointer) is not plain.type:
            return None
        is_declared = self._is_logical(pointer) or self._module.definitions[pointer].op == "OpVariable"
        if alignment is None and is_declared:
            return plain
        # Without Aligned, an address has the alignment of its type. So Aligned may also claim less.
        if alignment is None and plain.type.lane.kind in (Kind.INTEGER, Kind.FLOAT):
            alignment = 1 << (plain.type.size - 1).bit_length()
        if alignment is None or is_declared:
            # The model's layout is not the real one, so it cannot tell whether this claim holds.
            return plain._replace(ub_attributes=frozenset({("aligned", alignment)}), traits=Trait.TRAPS)
        return plain._replace(access=Access(alignment or 1))

    def image_of_texel_pointer(self, instruction: Instruction) -> Operation:
        pointer = instruction.ids[1]
        image = self._values.type(self._scope.variables.pointee(pointer))
        load = Operation(Op.LOAD, image, (self._values.operand(pointer),))
        # `solve` may move one of a descriptor, but not above a test of its coordinates.
        return (
            load._replace(traits=Trait.TRAPS)
            if self._pointers.storage_class(pointer) == "UniformConstant"
            else load
        )

    def copy(self, copy: Instruction) -> Operation | None:
        target, source, *_ = copy.ids
        kind = self._plain_pointee(target)
        if kind is None or kind is not self._plain_pointee(source) or len(copy.operands) > 2:
            return None
        if is_coherent(self._pointers, source) or is_coherent(self._pointers, target):
            return None
        if not self._is_logical(target) or not self._is_logical(source):
            return None
        operands = *self._values.operands([target, source]), constant(_OFFSET, kind.size)
        return Operation(Op.TRANSFER, operands=operands, detail=True)

    def claims_on_content(self, pointer: str) -> set[Hashable]:
        """What decorations say of a value that is loaded through it.

        A proof may follow a value through a local variable, so the variable's own decorations have to go with the value.
        """
        declarations, claims = self._declarations, set[Hashable]()
        variable, qualifiers = self._pointers.provenance(pointer)
        if "RelaxedPrecision" in qualifiers:
            claims.add("relaxed")
        elif variable is None and "RelaxedPrecision" in self._pointers.qualifiers(pointer):
            claims.add("may be relaxed")
        if variable is not None and self._pointers.storage_class(variable) in ("Function", "Private"):
            claims |= declarations.decorated(variable, apart_from=["RelaxedPrecision", *_OF_HELD_POINTERS])
            if self._restricts_its_pointers(variable):
                claims.add((RESTRICTS, self._restricted.setdefault(variable, len(self._restricted))))
            pointee = self._pointers.pointee(pointer)
            if "RelaxedPrecision" in self._pointers.inside(pointee):
                claims.add(("relaxed members", declarations.key(str(pointee))))
        return claims

    def _restricts_its_pointers(self, variable: str) -> bool:
        """Physical pointers that two variables hold may alias only if both variables say so."""
        held = self._module.definitions[self._pointers.element(self._scope.variables.pointee(variable))]
        if "Pointer" not in held.op or self._declarations.has(variable, "AliasedPointer"):
            return False
        return grammar.enumerant("StorageClass", held.operands[0]) == "PhysicalStorageBuffer"
