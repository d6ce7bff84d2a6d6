"""What each instruction of a SPIR-V function does. Calls are left for `calls` to fill in.

An instruction becomes an operation of the model where that says exactly the same (accesses.py, arithmetic.py). Any
other is OPAQUE: an unknown function of its operands, named by its opcode, literals and decorations, with the effects
that effects.py gives it. Leave to compute less exactly becomes a flag, which a later version may drop but not add.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from declsched.formats.spirv.functions import FunctionBody
from declsched.formats.spirv.ignored import IGNORED_OPCODES, LOOP_HINTS, is_ignored_set
from declsched.formats.spirv.instruction import CHAINS, EXTENDED, Instruction
from declsched.formats.spirv.instruction import Operand as Word
from declsched.formats.spirv.purity import DIVISIONS
from declsched.formats.spirv.semantics.accesses import Accesses
from declsched.formats.spirv.semantics.arithmetic import computed
from declsched.formats.spirv.semantics.declarations import UnknownMeaning, Words, is_id
from declsched.formats.spirv.semantics.effects import NOMINAL_TRAP, OpaqueEffects
from declsched.formats.spirv.semantics.values import PRECISION, FunctionValues, ModuleScope
from declsched.ir import types as types
from declsched.ir.model import Effect, Node, Role
from declsched.ir.semantics import NOTHING, Op, Operation, Trait, unknown
from declsched.ir.types import Kind, Type

UNIFORM_INDEX = "uniform index"
_UNDECORATED: frozenset[Hashable] = frozenset()
_FLOAT_ARITHMETIC = frozenset({Op.FADD, Op.FSUB, Op.FMUL, Op.FDIV})
_SEEN_AFTER_A_KILL = frozenset({"buffer", "Image", ""})  # outputs are discarded


class Call(NamedTuple):
    callee: str


class InstructionReader:
    """Its methods raise UnknownMeaning."""

    def __init__(self, scope: ModuleScope, body: FunctionBody) -> None:
        self._scope, self._body = scope, body
        self._declarations, self._module = scope.declarations, scope.declarations.module
        self._values = FunctionValues(scope, body)
        self._accesses, self._effects = Accesses(scope, self._values), OpaqueEffects(scope, self._values)

    def operations(self) -> list[Operation]:
        for label in self._body.labels:
            if self._declarations.decorated(str(label.result)):
                raise UnknownMeaning(f"a decoration of the block {label.result} is not understood")
        pairs = zip(self._body.instructions, self._body.function.nodes, strict=True)
        return [self._operation(instruction, node) for instruction, node in pairs]

    def _operation(self, instruction: Instruction, node: Node) -> Operation:
        op, name = instruction.op, instruction.op.removeprefix("Op")
        if op in EXTENDED:
            set_name, name = self._module.extended_name(instruction)
            if is_ignored_set(set_name):
                return NOTHING
            name = f"{set_name} {name}"
        elif op in IGNORED_OPCODES or op == "OpSelectionMerge":
            return NOTHING
        elif op == "OpLoopMerge":
            return self._loop_control(instruction)
        elif node.role is Role.TERMINATOR:
            return self._terminator(instruction)
        elif node.role is Role.VARIABLE:
            return self._accesses.variable(instruction)
        decorations = _UNDECORATED
        if instruction.result is not None:
            decorations = self._declarations.decorated(instruction.result, apart_from=PRECISION)
        if op == "OpPhi":
            return self._with_freedoms(instruction, self._phi(instruction, node, decorations))
        found = self._ordinary(instruction, node, name, decorations)
        return found if instruction.result is None else self._with_freedoms(instruction, found)

    def _ordinary(
        self, instruction: Instruction, node: Node, name: str, decorations: frozenset[Hashable]
    ) -> Operation:
        purity, effects, found = self._scope.purity, node.effects, None
        if Effect.CONVERGENT in effects:
            effects = purity.by_operation(instruction).effects
        if instruction.op == "OpImageTexelPointer":
            found = self._accesses.image_of_texel_pointer(instruction)
        elif not decorations:
            found = self._exact(instruction, name, effects)
        if found is None:
            kind = (
                types.VOID if instruction.result is None else self._values.type("".join(instruction.ids[:1]))
            )
            operands, detail = self._values.described(instruction, name, decorations)
            pure = Operation(Op.OPAQUE, kind, operands, detail, traits=Trait.KNOWN)
            found = self._effects.added_to(pure, instruction, name, effects)
        if Effect.CONVERGENT in node.effects and purity.needs_uniform_index(instruction):
            found = self._with_uniform_descriptors(instruction, found)
        return found

    def _with_uniform_descriptors(self, instruction: Instruction, found: Operation) -> Operation:
        """Without NonUniform, the invocations that run it together have to agree on each descriptor."""
        indexed, claims = self._scope.purity.pointers.must_be_uniform, set(found.ub_attributes)
        used = instruction.ids[:1] if instruction.op == "OpStore" else instruction.ids  # not what it stores
        descriptors = self._values.operands([name for name in used if name in indexed])
        for position, operand in enumerate(found.operands):
            if operand in descriptors:
                claims.add((UNIFORM_INDEX, position))
        return found._replace(ub_attributes=frozenset(claims))

    def _with_freedoms(self, instruction: Instruction, found: Operation) -> Operation:
        """What lets a driver compute less exactly, or assume more, may be taken away but not added."""
        has, result, freedoms = self._declarations.has, str(instruction.result), set[Hashable]()
        if instruction.op == "OpLoad":
            freedoms = self._accesses.claims_on_content(instruction.ids[1])
        elif instruction.op in ("OpCompositeExtract", "OpCopyLogical"):
            freedoms = self._claims_on_members(instruction)
        if has(result, "RelaxedPrecision"):
            freedoms.add("relaxed")
        if "relaxed" in freedoms and found.type.lane.kind is not Kind.FLOAT:
            # The range that a relaxed integer keeps goes by its signedness, which the model's types leave out.
            freedoms.add(("relaxed as", self._declarations.key(self._values.type_id(result))))
        is_arithmetic = found.traits & Trait.KNOWN and not found.writes and not isinstance(found.detail, Call)
        if is_arithmetic and not has(result, "NoContraction"):
            freedoms.add("contract")
        if found.op in _FLOAT_ARITHMETIC:
            freedoms.add("partial")  # in Vulkan, a result that is not defined mathematically is poison
        return found._replace(poison_flags=frozenset(freedoms)) if freedoms else found

    def _claims_on_members(self, instruction: Instruction) -> set[Hashable]:
        """A proof may follow a value through a composite, so a member's RelaxedPrecision has to go with the value."""
        pointers, whole = self._scope.purity.pointers, self._values.type_id(instruction.ids[1])
        if "RelaxedPrecision" not in pointers.inside(whole):
            return set()
        if instruction.op == "OpCopyLogical":
            return {("relaxed members", self._declarations.key(whole))}
        _type, _composite, *path = self._declarations.words(instruction)
        return {"relaxed"} if "RelaxedPrecision" in pointers.along(whole, map(int, path)) else set()

    # ---- Control flow ----

    def _loop_control(self, merge: Instruction) -> Operation:
        """A control that asserts something is an assumption, made on each trip of this very loop."""
        _merge_block, _continue_target, mask, *operands = self._declarations.words(merge)
        if not int(mask) & ~LOOP_HINTS:
            return NOTHING
        detail = "loop control", int(mask) & ~LOOP_HINTS, self._declarations.described(operands)
        return Operation(Op.OPAQUE, detail=detail, traits=Trait.KNOWN | Trait.CONVERGENT | NOMINAL_TRAP)

    def _phi(self, phi: Instruction, node: Node, decorations: frozenset[Hashable]) -> Operation:
        kind, names = self._values.type(phi.ids[0]), phi.ids[1::2]
        if kind.kind in (Kind.INTEGER, Kind.FLOAT, Kind.VECTOR):  # only a pointer or a handle has to say it
            decorations -= {(None, "NonUniform", ())}
        if decorations:
            raise UnknownMeaning(f"the phi {phi.result} has a decoration that is not understood")
        if any(self._values.type_of(name) is not kind for name in names):
            raise UnknownMeaning(f"the phi {phi.result} has inputs of another type")
        return Operation(Op.PHI, kind, self._values.operands(names), tuple(pred for pred, _ in node.incoming))

    def _terminator(self, terminator: Instruction) -> Operation:
        op, values = terminator.op, self._values
        if op in ("OpBranch", "OpUnreachable"):
            return Operation(Op.JUMP if op == "OpBranch" else Op.UNREACHABLE)
        if op in ("OpReturn", "OpReturnValue"):
            return Operation(Op.RETURN, operands=values.operands(terminator.ids))
        if op in ("OpKill", "OpTerminateInvocation"):
            return Operation(Op.OPAQUE, detail=op, traits=Trait.EXITS, spaces=_SEEN_AFTER_A_KILL)
        if op not in ("OpBranchConditional", "OpSwitch"):
            return unknown(types.VOID, *values.described(terminator, op, _UNDECORATED))
        tested = terminator.ids[0]
        kind, operands = values.type_of(tested), (values.operand(tested),)
        if kind.kind is not Kind.INTEGER or (kind is types.BOOL) != (op == "OpBranchConditional"):
            raise UnknownMeaning(f"{op} tests {tested}, which has the wrong type")
        if op == "OpBranchConditional":
            return Operation(Op.BRANCH, operands=operands)
        return Operation(Op.SWITCH, operands=operands, detail=self._labels(terminator, kind))

    def _labels(self, switch: Instruction, kind: Type) -> tuple[int, ...]:
        """Text gives a wide label one token, and a binary two words."""
        _selector, _default, *cases = switch.operands
        labels, literals = [], list[Word]()
        for word in cases:
            if isinstance(word, int) or not word.startswith("%"):
                literals.append(word)
            elif (label := self._module.carrier.integer(literals)) is None:
                raise UnknownMeaning("a label of a switch is not understood")
            else:
                labels.append(label % (1 << kind.bits))
                literals = []
        if len(set(labels)) < len(labels):
            raise UnknownMeaning("a switch has one label twice")
        return tuple(labels)

    # ---- The model's own operations ----

    def _exact(self, instruction: Instruction, name: str, effects: frozenset[Effect]) -> Operation | None:
        op, values = instruction.op, self._values
        if op == "OpLoad":
            return self._accesses.load(instruction)
        if op == "OpStore":
            return self._accesses.store(instruction)
        if op == "OpCopyMemory":
            return self._accesses.copy(instruction)
        if instruction.result is None or "".join(instruction.ids[:1]) not in self._declarations.types:
            return None
        if op == "OpFunctionCall":
            type_id, callee, *arguments = instruction.ids
            return unknown(values.type(type_id), values.operands(arguments), Call(self._scope.label(callee)))
        if not effects <= {Effect.TRAPS}:
            return None
        found = self._accesses.chain(instruction) if op in CHAINS else self._arithmetic(instruction, name)
        if found is not None and effects and op not in DIVISIONS:
            return found._replace(traits=found.traits | NOMINAL_TRAP)
        return found

    def _arithmetic(self, instruction: Instruction, name: str) -> Operation | None:
        declarations, values, (result_type, *names) = self._declarations, self._values, instruction.ids
        words_before_literals = len(instruction.ids)
        if instruction.op in EXTENDED:
            _set, *names = names
            words_before_literals += 1  # the number of the instruction
        elif instruction.op == "OpSelect":
            names[0] = self._unsplatted(names[0])
        if not all(map(values.is_local_or_constant, names)):
            return None
        type_ids = [values.type_id(value) for value in names]
        for type_id in (result_type, *type_ids):
            if type_id not in declarations.types or not declarations.is_small(type_id):
                return None
        literals = declarations.words(instruction)[words_before_literals:]
        if any(map(is_id, literals)):
            return None
        kinds = [declarations.types[type_id] for type_id in type_ids]
        if name == "VectorShuffle" and self._repeats_an_undefined_lane(names, literals):
            return None
        return computed(
            name, values.type(result_type), values.operands(names), kinds, tuple(map(int, literals))
        )

    def _repeats_an_undefined_lane(self, vectors: list[str], choices: Words) -> bool:
        """The model would use the vector once for each copy, and each use of an undef picks anew."""
        owners = [vector for vector in vectors for _ in range(self._values.type_of(vector).count)]
        return any(choices.count(lane) > 1 and self._holds_undef(owner) for lane, owner in enumerate(owners))

    def _holds_undef(self, value: str) -> bool:
        defined = self._module.definitions[value]
        if defined.op == "OpConstantComposite":
            return any(self._module.definitions[part].op == "OpUndef" for part in defined.ids)
        return defined.op == "OpUndef"

    def _unsplatted(self, condition: str) -> str:
        """Before SPIR-V 1.4, a select of vectors needs its one condition once for each lane."""
        defined = self._module.definitions.get(condition)
        if defined is None or defined.op != "OpCompositeConstruct":
            return condition
        lanes = set(defined.ids[1:])
        if len(lanes) != 1 or self._values.type_of(defined.ids[1]) is not types.BOOL:
            return condition
        return condition if self._holds_undef(defined.ids[1]) else defined.ids[1]  # each lane picks anew
