"""What each instruction of a SPIR-V function does. Calls are left for `calls` to fill in."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from declsched.formats.spirv.instruction import EXTENDED, Instruction
from declsched.formats.spirv.instruction import Operand as Word
from declsched.formats.spirv.semantics.accesses import Accesses
from declsched.formats.spirv.semantics.arithmetic import computed
from declsched.formats.spirv.semantics.declarations import NotUnderstood, is_id
from declsched.formats.spirv.semantics.variables import CHAINS, is_debug_set
from declsched.ir import types as types
from declsched.ir.model import Effect, Node, Role
from declsched.ir.semantics import (
    NOTHING,
    ModRef,
    Op,
    Operation,
    Trait,
    unknown,
)
from declsched.ir.types import Kind, Type

_DIVISIONS = frozenset({"OpUDiv", "OpSDiv", "OpUMod", "OpSRem", "OpSMod"})
_PRECISION = ("RelaxedPrecision", "NoContraction")
_DOUBTFUL = Trait.TRAPS | Trait.NOMINAL_UB
_SPARSE = ("ExplicitLod", "Fetch", "Gather")


class Call(NamedTuple):
    callee: str


class Reader(Accesses):
    def operations(self) -> list[Operation]:
        pairs = zip(self._body.instructions, self._body.function.nodes, strict=True)
        return [self._operation(each, node) for each, node in pairs]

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
            found = self._variable(each)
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
        if has(each.result, "RelaxedPrecision") or (each.op == "OpLoad" and self._is_relaxed(each.ids[1])):
            freedoms.append("relaxed")
        if found.traits & Trait.KNOWN and not found.writes and not has(each.result, "NoContraction"):
            freedoms += ["contract"] * (not isinstance(found.detail, Call))
        return found._replace(poison_flags=frozenset(freedoms)) if freedoms else found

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
        if each.op == "OpSelect":
            names = [self._unsplatted(names[0]), *names[1:]]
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

    def _unsplatted(self, condition: str) -> str:
        """Before SPIR-V 1.4, a select of vectors needs its one condition once for each lane."""
        defined = self._module.definitions.get(condition)
        is_splat = (
            defined is not None and defined.op == "OpCompositeConstruct" and len(set(defined.ids[1:])) == 1
        )
        return (
            defined.ids[1]
            if defined and is_splat and self._type_of(defined.ids[1]) is types.BOOL
            else condition
        )

    def _opaque(self, each: Instruction, node: Node, name: str, extra: frozenset[Hashable]) -> Operation:
        op, kind = each.op, types.VOID if each.result is None else self._type(each.ids[0] if each.ids else "")
        operands, detail = self._described(each, name, extra)
        found = Operation(Op.OPAQUE, kind, operands, detail, traits=Trait.KNOWN)
        if touching := self._touching(each, name, found):
            return touching
        if op.startswith("OpRayQuery"):  # each invocation has its own
            anything = unknown(kind, operands, detail)
            return anything._replace(traits=anything.traits & ~Trait.CONVERGENT)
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
            traits=Trait.KNOWN | Trait.CONVERGENT, reads=ModRef.HIDDEN if may_demote else ModRef.NONE
        )
