"""What each instruction of a SPIR-V function does. Calls are left for `meaning_calls` to fill in."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from declsched.formats.spirv import grammar
from declsched.formats.spirv.functions import Body
from declsched.formats.spirv.instruction import EXTENDED, Instruction
from declsched.formats.spirv.instruction import Operand as Word
from declsched.formats.spirv.meaning_arithmetic import computed
from declsched.formats.spirv.meaning_declarations import Declarations, NotUnderstood, is_id
from declsched.formats.spirv.meaning_variables import CHAINS, LARGEST_OBJECT, Variables, is_debug_set
from declsched.ir import meaning_types as types
from declsched.ir.meaning import (
    NOTHING,
    Access,
    Op,
    Operand,
    Operation,
    Reach,
    Step,
    Trait,
    constant,
    unknown,
)
from declsched.ir.meaning_types import Kind, Type
from declsched.ir.model import Effect, Node, Role

_WORD = types.integer(64)
_DIVISIONS = frozenset({"OpUDiv", "OpSDiv", "OpUMod", "OpSRem", "OpSMod"})
_PRECISION = ("RelaxedPrecision", "NoContraction")
_VOLATILE, _ALIGNED, _NONTEMPORAL = 1, 2, 4  # of memory operands
_VOLATILE_TEXEL = 0x800  # of image operands
_ORDERS = 0x1E  # Acquire, Release, AcquireRelease and SequentiallyConsistent, of memory semantics
_SHARED = frozenset({"buffer", "Workgroup", "Output", "Image", ""})  # what other invocations can see
_DOUBTFUL = Trait.TRAPS | Trait.DOUBTFUL
_NEAR = Reach.ARGUMENTS | Reach.HIDDEN
_SPARSE = ("ExplicitLod", "Fetch", "Gather")


class Side(NamedTuple):
    """One module, with what it shares with the module that it is compared to."""

    declarations: Declarations
    variables: Variables
    address: Callable[[str], Operation]  # of a global variable
    label: Callable[[str], str]  # the name that a function has in both


class Call(NamedTuple):
    callee: str


class Reader:
    """Raises NotUnderstood."""

    def __init__(self, side: Side, body: Body) -> None:
        self._side, self._body = side, body
        self._declarations, self._module = side.declarations, side.declarations.module
        self._values: dict[str | None, Operand] = {
            each.result: at for at, each in enumerate(body.instructions)
        }
        self._blocks = {label.result: at for at, label in enumerate(body.labels)}
        header = self._module.instructions[body.span.start : body.labels[0].index]
        self.parameters = [each for each in header if each.op == "OpFunctionParameter"]
        for at, each in enumerate(self.parameters):
            self._values[each.result] = Operation(Op.PARAMETER, self._type(each.ids[0]), (), at)
        self._has_volatile = side.declarations.has_volatile
        self._steady: set[str | None] = set()  # pointers that are known not to lead to volatile memory

    def operations(self) -> list[Operation]:
        pairs = zip(self._body.instructions, self._body.function.nodes, strict=True)
        return [self._operation(each, node) for each, node in pairs]

    def _type(self, name: str) -> Type:
        if name not in self._declarations.types:
            raise NotUnderstood(f"the type {name} is not understood")
        return self._declarations.types[name]

    def _type_id(self, value: str) -> str:
        defined = self._module.definitions.get(value)
        if defined is None or not defined.ids:
            raise NotUnderstood(f"{value} is used as a value, and is none")
        return defined.ids[0]

    def _type_of(self, value: str) -> Type:
        return self._type(self._type_id(value))

    def _value(self, name: str) -> Operand:
        found = self._values.get(name)
        if found is None:
            found = self._declarations.constants.get(name)
        if found is None and name in self._side.variables.declared:
            found = self._values[name] = self._side.address(name)
        if found is None:
            raise NotUnderstood(f"the value {name} is not understood")
        return found

    def _operation(self, each: Instruction, node: Node) -> Operation:
        op = each.op
        if node.role is Role.MARKER or node.role is Role.MERGE or op == "OpNop":
            return NOTHING
        if node.role is Role.TERMINATOR:
            return self._terminator(each)
        name, start = op[2:], 1
        if op in EXTENDED:
            set_name, name = self._module.extended_name(each)
            if is_debug_set(set_name):
                return NOTHING
            name, start = f"{set_name} {name}", 2
        extra: frozenset[Hashable] = frozenset()
        if each.result is not None and self._declarations.is_decorated(each.result):
            extra = self._declarations.decorated(each.result, _PRECISION)
        if op == "OpPhi":
            found = self._phi(each, node, extra)
        elif op == "OpVariable":
            found = self._variable(each, extra)
        else:
            found = (None if extra else self._plain(each, node, name, start)) or self._opaque(
                each, node, name, extra
            )
        return self._with_freedoms(each, found)

    def _with_freedoms(self, each: Instruction, found: Operation) -> Operation:
        """What lets a driver compute less exactly may be taken away, but not added."""
        if each.result is None or found.op is Op.ADDRESS:
            return found
        has, freedoms = self._declarations.has, []
        if has(each.result, "RelaxedPrecision"):
            freedoms.append("relaxed")
        if found.traits & Trait.KNOWN and not found.writes and not has(each.result, "NoContraction"):
            freedoms += ["contract"] * (not isinstance(found.detail, Call))
        return found._replace(promises=frozenset(freedoms)) if freedoms else found

    def _phi(self, each: Instruction, node: Node, extra: frozenset[Hashable]) -> Operation:
        kind, names = self._type(each.ids[0]), each.ids[1::2]
        # Only a pointer or a handle has to say that it is NonUniform.
        is_number = kind.kind in (Kind.INTEGER, Kind.FLOAT, Kind.VECTOR)
        if extra - {(None, "NonUniform", ())} if is_number else extra:
            raise NotUnderstood(f"the phi {each.result} has a decoration that is not understood")
        if any(self._type_of(name) is not kind for name in names):
            raise NotUnderstood(f"the phi {each.result} has inputs of another type")
        return Operation(
            Op.PHI, kind, tuple(map(self._value, names)), tuple(pred for pred, _ in node.incoming)
        )

    def _variable(self, each: Instruction, extra: frozenset[Hashable]) -> Operation:
        if grammar.enumerant("StorageClass", each.operands[1]) != "Function":
            raise NotUnderstood(f"the variable {each.result} stands in a function, but is of another class")
        name = str(each.result)
        self._steady.update([name] * (not self._declarations.has(name, "Volatile")))
        return Operation(Op.ADDRESS, self._type(each.ids[0]), (), self._side.variables.local(each, name))

    def _terminator(self, each: Instruction) -> Operation:
        op = each.op
        if op in ("OpBranch", "OpUnreachable"):
            return Operation(Op.JUMP if op == "OpBranch" else Op.UNREACHABLE)
        if op in ("OpReturn", "OpReturnValue"):
            return Operation(Op.RETURN, operands=tuple(map(self._value, each.ids)))
        if op in ("OpKill", "OpTerminateInvocation"):
            return Operation(Op.OPAQUE, detail=op, traits=Trait.EXITS)
        if op not in ("OpBranchConditional", "OpSwitch"):
            return unknown(types.VOID, *self._described(each, op, frozenset()))
        kind, operands = self._type_of(each.ids[0]), (self._value(each.ids[0]),)
        if kind.kind is not Kind.INTEGER or (kind is types.BOOL) != (op == "OpBranchConditional"):
            raise NotUnderstood(f"{op} tests {each.ids[0]}, which has the wrong type")
        if op == "OpBranchConditional":
            return Operation(Op.BRANCH, operands=operands)
        return Operation(Op.SWITCH, operands=operands, detail=self._labels(each, kind))

    def _labels(self, switch: Instruction, kind: Type) -> tuple[int, ...]:
        """Text gives a wide label one token, and a binary two words."""
        labels, literals = [], list[Word]()
        for word in switch.operands[2:]:
            if isinstance(word, int) or word[0] != "%":
                literals.append(word)
            elif (label := self._module.carrier.integer(literals)) is None:
                raise NotUnderstood("a label of a switch is not understood")
            else:
                labels.append(label % (1 << kind.bits))
                literals = []
        if len(set(labels)) < len(labels):
            raise NotUnderstood("a switch has one label twice")
        return tuple(labels)

    def _plain(self, each: Instruction, node: Node, name: str, start: int) -> Operation | None:
        """The model's own operation, if it has one."""
        op = each.op
        if op in ("OpLoad", "OpStore"):
            return self._access(each)
        if op == "OpCopyMemory":
            return self._copy(each)
        if each.result is None or not each.ids or each.ids[0] not in self._declarations.types:
            return None
        if op == "OpFunctionCall":
            arguments = tuple(map(self._value, each.ids[2:]))
            return unknown(self._type(each.ids[0]), arguments, Call(self._side.label(each.ids[1])))
        if not node.effects <= {Effect.TRAPS}:
            return None
        found = self._chain(each) if op in CHAINS else self._arithmetic(each, name, start)
        if op == "OpCopyObject" and self._is_steady(each.ids[1]):
            self._steady.add(each.result)
        is_doubtful = found is not None and node.effects and op not in _DIVISIONS
        return found._replace(traits=found.traits | _DOUBTFUL) if found and is_doubtful else found

    def _arithmetic(self, each: Instruction, name: str, start: int) -> Operation | None:
        declarations, names = self._declarations, each.ids[start:]
        if not all(value in self._values or value in declarations.constants for value in names):
            return None
        kinds = [self._type_id(value) for value in names]
        if not all(
            kind in declarations.types and declarations.is_small(kind) for kind in (each.ids[0], *kinds)
        ):
            return None
        literals = declarations.words(each)[len(each.ids) + start - 1 :]
        if any(map(is_id, literals)):
            return None
        return computed(
            name,
            declarations.types[each.ids[0]],
            tuple(map(self._value, names)),
            [declarations.types[kind] for kind in kinds],
            tuple(map(int, literals)),
        )

    def _is_steady(self, pointer: str) -> bool:
        if not self._has_volatile or pointer in self._steady:
            return True
        return pointer in self._side.variables.declared and not self._declarations.has(pointer, "Volatile")

    def _is_logical(self, pointer: str) -> bool:
        """Whether only members and indices lead anywhere from it. Otherwise its memory's layout would count."""
        declared = self._module.type_of(pointer)
        if declared is None or declared.op != "OpTypePointer" or self._declarations.is_kernel:
            return False
        return grammar.enumerant("StorageClass", declared.operands[0]) != "PhysicalStorageBuffer"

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

    def _is_volatile(self, pointer: str) -> bool:
        declared = self._module.type_of(pointer)
        if declared is None or declared.op != "OpTypePointer":
            return self._has_volatile
        return not self._is_steady(pointer) or declared.ids[0] in self._declarations.volatile_types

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

    def _described(
        self, each: Instruction, name: str, extra: frozenset[Hashable]
    ) -> tuple[tuple[Operand, ...], Hashable]:
        """Its values, and all else about it. Their types count, as those tell signed from unsigned."""
        declarations, operands, detail = self._declarations, [], list[Hashable]([name, extra])
        for word in self._declarations.words(each):
            defined = self._module.definitions.get(str(word)) if is_id(word) else None
            if defined is None:
                detail.append(word)
            elif defined.op == "OpFunction":
                detail.append(("function", self._side.label(str(word))))
            elif defined.op.startswith("OpType") or defined.op in ("OpString", "OpExtInstImport"):
                detail.append(("id", declarations.key(str(word))))
            else:
                operands.append(self._value(str(word)))
                detail.append(("value", declarations.key(self._type_id(str(word)))))
        return tuple(operands), (name, declarations.number(tuple(detail)))

    def _opaque(self, each: Instruction, node: Node, name: str, extra: frozenset[Hashable]) -> Operation:
        op, kind = each.op, types.VOID if each.result is None else self._type(each.ids[0] if each.ids else "")
        operands, detail = self._described(each, name, extra)
        found = Operation(Op.OPAQUE, kind, operands, detail, traits=Trait.KNOWN)
        if touching := self._touching(each, name, found):
            return touching
        effects = node.effects
        if op.startswith("OpImageSparse") and op.endswith(_SPARSE):
            effects = frozenset({Effect.TRAPS})
        is_cooperative = any(
            "Cooperative" in (self._module.type_of(value) or each).op
            for value in (*each.ids, str(each.result))
        )
        if op == "OpFunctionCall" or is_cooperative or not effects <= {Effect.TRAPS, Effect.CONVERGENT}:
            return unknown(kind, operands, detail)
        if Effect.CONVERGENT not in effects:
            risk = (Trait.TRAPS if op in _DIVISIONS else _DOUBTFUL) if effects else Trait.NONE
            return found._replace(traits=Trait.KNOWN | risk)
        if op.endswith(("ImplicitLod", "QueryLod")) or op.startswith(("OpDPd", "OpFwidth", "OpExtInst")):
            return found._replace(traits=Trait.KNOWN | Trait.CONVERGENT | Trait.WIDENS)
        # Helper invocations need not take part, so it matters which have been demoted.
        may_demote = "DemoteToHelperInvocation" in self._module.capabilities
        return found._replace(
            traits=Trait.KNOWN | Trait.CONVERGENT, reads=Reach.HIDDEN if may_demote else Reach.NONE
        )

    def _touching(self, each: Instruction, name: str, found: Operation) -> Operation | None:
        """For the instructions whose reach in memory is known."""
        op, ids = each.op, each.ids[each.result is not None :]
        spaces = None
        if op in ("OpLoad", "OpStore", "OpCopyMemory"):
            mask = self._memory_operands(each)[0]
            is_volatile = mask & _VOLATILE or any(map(self._is_volatile, ids[: 1 + (op == "OpCopyMemory")]))
            reads = _NEAR if mask or is_volatile else Reach.ARGUMENTS
            writes = _NEAR if is_volatile else Reach.NONE if op == "OpLoad" else reads
            if mask & ~_VOLATILE and op == "OpLoad":
                reads = Reach.ALL  # it takes part in what orders other accesses
        elif op in ("OpImageRead", "OpImageSparseRead", "OpImageWrite"):
            reads, spaces = Reach.HIDDEN, frozenset({"buffer", "Image", ""})
            reads |= Reach.OTHER if self._side.variables.has_aliased or self._declarations.is_kernel else 0
            texel = self._declarations.words(each)[3:4]
            is_volatile = self._has_volatile or any(int(word) & _VOLATILE_TEXEL for word in texel)
            writes = reads if op == "OpImageWrite" or is_volatile else Reach.NONE
        elif op.startswith("OpAtomic") and len(ids) > 2:
            semantics = [self._declarations.integer(value) for value in ids[2 : 4 if "Compare" in op else 3]]
            is_relaxed = all(bits is not None and not bits & _ORDERS for bits in semantics)
            is_texel = self._type_of(ids[0]).name == "Image" and self._side.variables.has_aliased
            reads = writes = _NEAR if is_relaxed and not is_texel else Reach.ALL
            spaces = _SHARED
        elif op in ("OpControlBarrier", "OpMemoryBarrier"):
            traits = Trait.KNOWN | (Trait.CONVERGENT if op == "OpControlBarrier" else Trait.NONE)
            return found._replace(traits=traits, reads=Reach.ALL, writes=Reach.ALL, spaces=_SHARED)
        elif name in ("GLSL.std.450 Modf", "GLSL.std.450 Frexp"):
            reads = writes = _NEAR if self._is_volatile(ids[-1]) else Reach.ARGUMENTS
        elif name.startswith("NonSemantic.DebugPrintf"):
            reads = writes = Reach.HIDDEN
        else:
            return None
        # What a store stores may be a pointer, which is then kept.
        borrowed = frozenset({0} if op == "OpStore" else range(len(found.operands)))
        traits = Trait.KNOWN | Trait.TRAPS
        return found._replace(traits=traits, reads=reads, writes=writes, spaces=spaces, borrowed=borrowed)
