"""Where the pointers of a SPIR-V function lead, and what its instructions do to memory."""

from __future__ import annotations

from declsched.formats.spirv import grammar
from declsched.formats.spirv.functions import Body
from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.semantics.declarations import NotUnderstood
from declsched.formats.spirv.semantics.values import Side, Values
from declsched.formats.spirv.semantics.variables import CHAINS, LARGEST_OBJECT
from declsched.ir import types as types
from declsched.ir.semantics import (
    Access,
    ModRef,
    Op,
    Operation,
    Step,
    Trait,
    constant,
)
from declsched.ir.types import Kind, Type

_LONGEST_CHAIN = 64
_WORD = types.integer(64)
_VOLATILE, _ALIGNED, _NONTEMPORAL = 1, 2, 4  # of memory operands
_VOLATILE_TEXEL = 0x800  # of image operands
_ORDERS = 0x1E  # Acquire, Release, AcquireRelease and SequentiallyConsistent, of memory semantics
_SHARED = frozenset({"buffer", "Workgroup", "Output", "Image", ""})  # what other invocations can see
_NEAR = ModRef.ARGUMENTS | ModRef.HIDDEN


class Accesses(Values):
    def __init__(self, side: Side, body: Body) -> None:
        super().__init__(side, body)
        self._has_volatile = side.declarations.has_volatile
        self._steady: set[str | None] = set()  # pointers that are known not to lead to volatile memory

    def _is_steady(self, pointer: str) -> bool:
        if not self._has_volatile or pointer in self._steady:
            return True
        return pointer in self._side.variables.declared and not self._declarations.has(pointer, "Volatile")

    def _is_volatile(self, pointer: str) -> bool:
        declared = self._module.type_of(pointer)
        if declared is None or declared.op != "OpTypePointer":
            return self._has_volatile
        return not self._is_steady(pointer) or not self._declarations.volatile_types.isdisjoint(declared.ids)

    def _is_relaxed(self, pointer: str) -> bool:
        definitions = self._module.definitions
        for _ in range(_LONGEST_CHAIN):
            if pointer not in definitions or definitions[pointer].op not in CHAINS:
                break
            pointer = definitions[pointer].ids[1]
        return self._declarations.has(pointer, "RelaxedPrecision")

    def _is_logical(self, pointer: str) -> bool:
        """Whether only members and indices lead anywhere from it. Otherwise its memory's layout would count."""
        declared = self._module.type_of(pointer)
        if declared is None or declared.op != "OpTypePointer" or self._declarations.is_kernel:
            return False
        return grammar.enumerant("StorageClass", declared.operands[0]) != "PhysicalStorageBuffer"

    def _variable(self, each: Instruction) -> Operation:
        if grammar.enumerant("StorageClass", each.operands[1]) != "Function":
            raise NotUnderstood(f"the variable {each.result} stands in a function, but is of another class")
        name = str(each.result)
        self._steady.update([name] * (not self._declarations.has(name, "Volatile")))
        return Operation(
            Op.ADDRESS,
            self._type(each.ids[0]),
            (),
            self._side.variables.local(each, self._side.local_name(name)),
        )

    def _chain(self, each: Instruction) -> Operation | None:
        declarations, variables, base = self._declarations, self._side.variables, each.ids[1]
        if not self._is_logical(base) or self._type_of(base) is not self._type(each.ids[0]):
            return None
        part = variables.pointee(self._type_id(base))
        is_steady, is_exact = self._is_steady(base), self._type(part).size <= LARGEST_OBJECT
        if base in variables.declared and self._type(part).kind is Kind.ARRAY and variables.is_aliased(base):
            is_exact = False  # one buffer may be bound to several elements
        indices, steps = [self._value(base)], []
        for name in each.ids[2:]:
            kind, member = self._type(part), declarations.integer(name)
            if not kind.parts or self._type_of(name).kind is not Kind.INTEGER:
                return None
            if kind.kind is not Kind.STRUCT:
                indices.append(self._value(name))
                steps.append(Step(kind.offsets[0], kind.count))
                member = 0
            elif member is None or member >= kind.count:
                return None
            else:
                indices.append(constant(_WORD, kind.offset(member)))
                steps.append(Step(1))
                is_steady = is_steady and not declarations.has(part, "Volatile", member)
            part = self._module.definitions[part].ids[member]
        if self._type(part) is not self._type(variables.pointee(each.ids[0])):
            return None
        self._steady.update([each.result] * is_steady)
        return (
            Operation(Op.OFFSET, self._type(each.ids[0]), tuple(indices), tuple(steps)) if is_exact else None
        )

    def _memory_operands(self, each: Instruction) -> tuple[int, int]:
        """The bits of a load's, a store's or a copy's mask that are more than hints, and the alignment."""
        words = self._declarations.words(each)[2:]
        mask = int(words[0]) if words else 0
        if each.op == "OpCopyMemory" and len(words) > 1 + bool(mask & _ALIGNED):
            return -1, 1  # it has a second mask
        align = int(words[1]) if mask & _ALIGNED and words[1:] else 1
        return mask & ~(_ALIGNED | _NONTEMPORAL), align or 1

    def _pointee(self, pointer: str) -> Type | None:
        declared = self._module.type_of(pointer)
        if declared is None or declared.op != "OpTypePointer" or self._is_volatile(pointer):
            return None
        kind = self._side.variables.pointee(str(declared.result))
        return self._type(kind) if self._declarations.is_small(kind) else None

    def _access(self, each: Instruction) -> Operation | None:
        is_load = each.op == "OpLoad"
        pointer = each.ids[is_load]
        kind = self._type(each.ids[0]) if is_load else self._type_of(each.ids[1])
        mask, align = self._memory_operands(each)
        if mask or self._pointee(pointer) is not kind:
            return None
        is_variable = self._module.definitions[pointer].op == "OpVariable"
        access = Access(1 if is_variable or self._is_logical(pointer) else align)
        if is_load:
            return Operation(Op.LOAD, kind, (self._value(pointer),), access=access)
        return Operation(Op.STORE, kind, (self._value(pointer), self._value(each.ids[1])), access=access)

    def _copy(self, each: Instruction) -> Operation | None:
        target, source = each.ids[:2]
        kind = self._pointee(target)
        if kind is None or kind is not self._pointee(source) or len(each.operands) > 2:
            return None
        if not self._is_logical(target) or not self._is_logical(source):
            return None
        operands = self._value(target), self._value(source), constant(_WORD, kind.size)
        return Operation(Op.TRANSFER, operands=operands, detail=True)

    def _touching(self, each: Instruction, name: str, found: Operation) -> Operation | None:
        """For the instructions whose reach in memory is known."""
        op, ids = each.op, each.ids[each.result is not None :]
        spaces = None
        if op in ("OpLoad", "OpStore", "OpCopyMemory"):
            mask = self._memory_operands(each)[0]
            is_volatile = mask & _VOLATILE or any(map(self._is_volatile, ids[: 1 + (op == "OpCopyMemory")]))
            reads = _NEAR if mask or is_volatile else ModRef.ARGUMENTS
            writes = _NEAR if is_volatile else ModRef.NONE if op == "OpLoad" else reads
            if mask & ~_VOLATILE and op == "OpLoad":
                reads = ModRef.ALL  # it takes part in what orders other accesses
        elif op in ("OpImageRead", "OpImageSparseRead", "OpImageWrite"):
            reads, spaces = ModRef.HIDDEN, frozenset({"buffer", "Image", ""})
            reads |= ModRef.OTHER if self._side.variables.has_aliased or self._declarations.is_kernel else 0
            texel = self._declarations.words(each)[3:4]
            is_volatile = self._has_volatile or any(int(word) & _VOLATILE_TEXEL for word in texel)
            writes = reads if op == "OpImageWrite" or is_volatile else ModRef.NONE
        elif op.startswith("OpAtomic") and len(ids) > 2:
            semantics = [self._declarations.integer(value) for value in ids[2 : 4 if "Compare" in op else 3]]
            is_relaxed = all(bits is not None and not bits & _ORDERS for bits in semantics)
            is_texel = self._type_of(ids[0]).name == "Image" and self._side.variables.has_aliased
            reads = writes = _NEAR if is_relaxed and not is_texel else ModRef.ALL
            spaces = _SHARED
        elif op in ("OpControlBarrier", "OpMemoryBarrier"):
            traits = Trait.KNOWN | (Trait.CONVERGENT if op == "OpControlBarrier" else Trait.NONE)
            return found._replace(traits=traits, reads=ModRef.ALL, writes=ModRef.ALL, spaces=_SHARED)
        elif name in ("GLSL.std.450 Modf", "GLSL.std.450 Frexp"):
            reads = writes = _NEAR if self._is_volatile(ids[-1]) else ModRef.ARGUMENTS
        elif name.startswith("NonSemantic.DebugPrintf"):
            reads = writes = ModRef.HIDDEN
        else:
            return None
        # What a store stores may be a pointer, which is then kept.
        borrowed = frozenset({0} if op == "OpStore" else range(len(found.operands)))
        traits = Trait.KNOWN | Trait.TRAPS
        return found._replace(traits=traits, reads=reads, writes=writes, spaces=spaces, borrowed=borrowed)
