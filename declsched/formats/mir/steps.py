"""What each machine instruction reads, writes and does, as far as the target's table and its operands tell.

Each operand gives a shape, and a register also a use or a def. Then come the registers that no operand names, and the kind.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import combinations
from typing import NamedTuple

from declsched.formats.mir import ignored
from declsched.formats.mir.aliasing import Aliasing, Area, MemoryPlace, frame_names, places_of, somewhere_in
from declsched.formats.mir.cells import Cell, Census, PhysicalCells, RegisterView, VirtualCells, members
from declsched.formats.mir.embedded import EmbeddedModule
from declsched.formats.mir.hidden import AMDGPU_VECTOR, X86_HIGH_BYTES, HiddenOperands
from declsched.formats.mir.positions import (
    depends_on_its_address,
    note_bundle,
    note_predecessors,
    note_unwind_codes,
)
from declsched.formats.mir.syntax import (
    ASSEMBLY,
    NO_REGISTER,
    PHIS,
    MachineBlock,
    MachineFunction,
    MachineInstruction,
    OperandKind,
    RegisterOperand,
    ValueOperand,
)
from declsched.formats.mir.target import MachineOpcode, Target

_ASSEMBLY_EFFECTS = {1: "side_effects", 8: "may_load", 16: "may_store", 32: "convergent"}  # by bit
_ORDERED = frozenset({"call", "return", "side_effects", "trap"})
_DIVISION = re.compile(r"I?DIV\d+r|G_[SU](?:DIV|REM|DIVREM|DIVFIX|DIVFIXSAT)")  # of x86, and generic


class Unliftable(Exception):
    """The function has something that is not modelled, so nothing is said of it."""

    def __init__(self, cause: str, node: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.node = cause, node


class StepKind(Enum):
    COMPUTES = auto()
    COPIES = auto()  # a whole virtual register, to a register of its size
    READS_CONSTANT = auto()  # from memory that can always be read, if its address is the code generator's own
    READS_INVARIANT = auto()  # from memory that never changes, at an address that may be bad
    LOADS = auto()
    STORES = auto()
    UPDATES = auto()  # it loads and stores
    TRAPS = auto()  # it keeps its place among the events, but changes no memory
    EVENT = auto()


class OperandShape(NamedTuple):
    """A register operand, without the value in it."""

    name: Hashable  # as much of the register's name or class as matters
    subregister: str = ""
    is_def: bool = False
    is_implicit: bool = False
    type: str = ""


class RegisterUse(NamedTuple):
    operand: RegisterOperand
    view: RegisterView
    place: int  # among the instruction's operands

    @property
    def is_undef(self) -> bool:
        return "undef" in self.operand.flags


@dataclass(slots=True, eq=False)
class MachineStep:
    """An instruction, or a member of a bundle."""

    node: int  # of the document
    instruction: MachineInstruction
    flags: frozenset[str]  # of its opcode
    shapes: list[Hashable] = field(default_factory=list)  # of each operand: all but the value in a register
    context: list[Hashable] = field(default_factory=list)  # all else that tells what it does
    uses: list[RegisterUse] = field(default_factory=list)
    defs: list[RegisterUse] = field(default_factory=list)
    kept: list[RegisterUse] = field(default_factory=list)  # of a return: the callee-saved registers
    hidden_uses: list[RegisterView] = field(default_factory=list)
    hidden_defs: list[RegisterView] = field(default_factory=list)
    untouched: tuple[Cell, ...] = ()  # an implicit def names them, and yet they keep what they held
    clobbers: tuple[int, ...] = ()
    action: StepKind = StepKind.COMPUTES
    places: tuple[MemoryPlace, ...] = ()
    touches_all: bool = False  # it may read and write any physical register
    is_predicated: bool = False
    is_governed: bool = False  # by a prefix, or by the IT or VPT that opens its block

    @property
    def detail(self) -> Hashable:
        return self.instruction.opcode, tuple(self.shapes), tuple(self.context)

    @property
    def may_raise(self) -> bool:
        return "may_raise" in self.flags and "nofpexcept" not in self.instruction.flags


class Setting(NamedTuple):
    """What both versions of a function share."""

    target: Target
    cells: PhysicalCells
    aliasing: Aliasing
    callee_saved: list[str]  # what a return is known to hand back. Empty until the frame is lowered


class StepDecoder:
    """For one version."""

    def __init__(
        self, function: MachineFunction, module: EmbeddedModule, census: Census, setting: Setting
    ) -> None:
        self.function, self.setting, self._module = function, setting, module
        self._target, self._cells = setting.target, setting.cells
        self.virtual = VirtualCells(function, setting.target, census)
        self._frame = frame_names(function)
        is_strict = "strictfp" in module.header(module.key(function.name))
        self._hidden = HiddenOperands(function, self._target, census, self._cells, self.virtual, is_strict)
        self._is_amdgpu = setting.target.name == "amdgcn"
        self._stack_pointer = set(self._cells.view(setting.target.stack_pointer or "").cells)
        self._shapes: dict[Hashable, Hashable] = {}
        self._places: dict[Hashable, tuple[MemoryPlace, ...]] = {}
        listed = function.properties.get("registers") or ()
        self._register_flags = {
            f"%{entry['id']}": str(entry["flags"]) for entry in listed if entry.get("flags")
        }

    def steps(self, block: MachineBlock, first_node: int) -> list[MachineStep]:
        steps = list[MachineStep]()
        for node, instruction in enumerate(block.instructions, first_node):
            bundle = list(members(instruction))
            _refuse_lost_labels(instruction, bundle, node)
            together = [self._step(node, member) for member in bundle]
            if any(depends_on_its_address(step, bundle) for step in together):
                raise Unliftable("{node} uses the program counter, which is not modelled", node)
            if len(bundle) > 1:
                note_bundle(together)
                if self._target.name not in ("arm", "amdgcn", "aarch64", "x86_64"):
                    _refuse_parallel(together)
            steps += together
        if self._target.name in ("aarch64", "arm"):
            note_unwind_codes(steps)
        if note_predecessors(steps, block, self.function):
            raise Unliftable(f"a prefix, an IT or a VPT reaches past the end of %bb.{block.number}")
        return steps

    def _step(self, node: int, instruction: MachineInstruction) -> MachineStep:
        opcode = self._target.opcode(instruction.opcode)
        step = MachineStep(node, instruction, _effects(instruction, opcode))
        if "delay_slot" in step.flags:
            raise Unliftable("{node} has a delay slot, which is not modelled", node)
        for place, operand in enumerate(instruction.operands):
            if isinstance(operand, ValueOperand):
                step.shapes.append(self._value(operand, step))
            elif operand.name == NO_REGISTER:
                step.shapes.append(NO_REGISTER)
            else:
                widens = operand.is_implicit and self._widening(operand, step, opcode)
                step.shapes.append(widens or self._shape(operand, instruction.opcode, place))
                (step.defs if operand.is_def else step.uses).append(
                    RegisterUse(operand, self.view(operand), place)
                )
        for name, value in instruction.attributes:
            if name not in ignored.ATTRIBUTES:
                step.context.append((name, self._module.node(value) if value[0] == "!" else value))
        if instruction.opcode not in PHIS:
            step.context += self._sharing(step, opcode)
            self._hidden.add(step, opcode)
            if "return" in step.flags:
                self._add_what_the_caller_sees(step)
            self._add_places(step)
            step.action = self._action(step, opcode)
        return step

    def view(self, operand: RegisterOperand) -> RegisterView:
        if operand.is_virtual:
            return self.virtual.view(operand.name, operand.subregister)
        return self._cells.view(operand.name)

    # ---- Operands ----

    def _value(self, operand: ValueOperand, step: MachineStep) -> Hashable:
        kind, value = operand.kind, operand.value
        if kind is OperandKind.IMMEDIATE and not operand.target_flags:
            return value
        if kind is OperandKind.BLOCK:  # the edges stand for it
            return kind, operand.target_flags
        if kind is OperandKind.STACK:
            value = self._frame[str(value)]
        elif kind is OperandKind.MASK:
            step.clobbers += self._cells.clobbered_by(str(value))
        elif kind is OperandKind.METADATA:  # that of inline assembly is its place in the source
            return kind if step.instruction.opcode in ASSEMBLY else self._module.node(str(value))
        return kind, value, operand.offset, operand.target_flags

    def _shape(self, operand: RegisterOperand, opcode: str, place: int) -> Hashable:
        register = operand.name
        if operand.is_virtual:
            register = self.function.classes.get(register, "") + self._register_flags.get(register, "")
        key = opcode, place, register, operand.subregister, operand.is_def, operand.is_implicit, operand.type
        if key not in self._shapes:
            name = self._name(operand, register, opcode, place)
            self._shapes[key] = OperandShape(
                name, operand.subregister, operand.is_def, operand.is_implicit, operand.type
            )
        return self._shapes[key]

    def _widening(
        self, operand: RegisterOperand, step: MachineStep, opcode: MachineOpcode
    ) -> OperandShape | None:
        """An implicit operand may only say that the register around an explicit one is live, as $x8 around $w8."""
        name, register = operand.name, self._target.register(operand.name)
        is_fixed = (
            name in opcode.implicit_uses or name in opcode.implicit_defs or name in self._target.reserved
        )
        if register is None or is_fixed or "variadic" in step.flags or not _ORDERED.isdisjoint(step.flags):
            return None
        indices = {part: index for index, part in register.parts.items()}
        for other in step.defs if operand.is_def else step.uses:
            if other.operand.name in indices and not other.operand.is_implicit:
                around = other.place, indices[other.operand.name], register.bits
                return OperandShape(around, is_def=operand.is_def, is_implicit=True)
        return None

    def _name(self, operand: RegisterOperand, register: str, name: str, place: int) -> Hashable:
        """What matters of a register, or of a virtual one's class. Nothing does if the opcode allows any of its kind."""
        target, opcode = self._target, self._target.opcode(name)
        is_described = place < len(opcode.operands) and not operand.is_implicit
        allowed = target.register_class(opcode.operands[place].register_class) if is_described else None
        if operand.is_virtual:
            own = target.register_class(register)
            if own is None:
                return register
            if allowed and not operand.subregister and set(own.members) <= set(allowed.members):
                return ""
            if name in ASSEMBLY:  # its text is written for one bank of registers
                return own.bits, own.members[:1]
            return own.bits, self._is_amdgpu and bool(AMDGPU_VECTOR.match(register))
        is_special = register in target.reserved or register in target.status or register in X86_HIGH_BYTES
        if (
            is_special
            or not is_described
            or not opcode.flags.isdisjoint(("constrained_uses", "constrained_defs"))
        ):
            return register
        if allowed:
            return "" if register in allowed.members else register
        physical = target.register(register)
        is_free = (name == "COPY" or target.name == "x86_64") and not self._is_amdgpu
        return (physical.bits, False) if physical and is_free else register

    def _sharing(self, step: MachineStep, opcode: MachineOpcode) -> Iterator[Hashable]:
        """Where it matters whether two operands are one register, and not only what they hold."""
        operands = step.instruction.operands
        for use, tied in self._target.ties(step.instruction).items():
            if step.instruction.opcode in ASSEMBLY:
                yield "tied", use, tied
            partner = operands[tied] if tied < len(operands) else None
            if _register_of(operands[use]) != _register_of(partner):
                yield "untied", use
        flagged = [use for use in step.uses if use.is_undef]
        for definition in step.defs:
            if "early-clobber" in definition.operand.flags and step.instruction.opcode in ASSEMBLY:
                yield "early", definition.place  # nothing else tells the allocator
            if _is_early_clobber(definition, opcode) or "meta" in step.flags:
                flagged.append(definition)
        if not flagged and len(step.defs) < 2:
            return
        for one, other in combinations((*step.defs, *step.uses), 2):
            if one.operand.is_def == other.operand.is_def:
                counts = one.operand.is_def or one in flagged or other in flagged
            else:
                counts = one in flagged
            if counts and not set(one.view.cells).isdisjoint(other.view.cells):
                yield "overlap", one.place, other.place, one.operand.name == other.operand.name

    def _add_what_the_caller_sees(self, step: MachineStep) -> None:
        cells = self._cells
        restored = {written.operand.name for written in step.defs if not step.is_predicated}
        if any(written.operand.name == "$pc" for written in step.defs):  # Arm pops its $lr straight to there
            restored.add("$lr")
        for register in cells.watched:
            if register not in self.setting.callee_saved:
                step.hidden_uses.append(cells.view(register))
            elif register not in restored:
                step.kept.append(RegisterUse(RegisterOperand(register), cells.view(register), -1))

    # ---- Effects ----

    def _add_places(self, step: MachineStep) -> None:
        memory = step.instruction.memory
        if memory:
            if memory not in self._places:
                self._places[memory] = places_of(step.instruction, self._frame, self._module)
            step.places = self._places[memory]
            slots = step.instruction.values(OperandKind.STACK)
            if len(slots) == 1 and all(place.area is Area.ARGUMENTS for place in step.places):
                name, size = self._frame[slots[0]], self.function.frame[slots[0]].size
                step.places = tuple(somewhere_in(name, size, place) for place in step.places)

    def _action(self, step: MachineStep, opcode: MachineOpcode) -> StepKind:
        instruction = step.instruction
        if _DIVISION.fullmatch(instruction.opcode):
            return StepKind.TRAPS
        is_malformed = sum(map(_is_def, instruction.operands[: opcode.def_count])) < opcode.def_count
        if not _ORDERED.isdisjoint(step.flags) or is_malformed or step.clobbers or self._moves_stack(step):
            return StepKind.EVENT
        # Only $exec says which threads run together, and generic code does not keep it yet.
        if "convergent" in step.flags and ("generic" in step.flags or not self._is_amdgpu):
            return StepKind.EVENT
        return self._action_by_memory(step)

    def _action_by_memory(self, step: MachineStep) -> StepKind:
        instruction = step.instruction
        loads = "may_load" in step.flags or any(operand.loads for operand in instruction.memory)
        stores = "may_store" in step.flags or any(operand.stores for operand in instruction.memory)
        if not loads and not stores:
            if instruction.opcode == "COPY" and self._copies_whole(step):
                return StepKind.COPIES
            # With no result, it is there for an effect. But a KILL only ends a live range.
            is_plain = step.defs or "branch" in step.flags or instruction.opcode == "KILL"
            return StepKind.COMPUTES if is_plain else StepKind.EVENT
        if not instruction.memory or any(op.orderings or "volatile" in op.flags for op in instruction.memory):
            return StepKind.EVENT
        if stores and any(place.area is Area.TABLE for place in step.places):
            return StepKind.EVENT
        if stores:
            return StepKind.UPDATES if loads else StepKind.STORES
        return self._kind_of_load(step.places)

    def _copies_whole(self, step: MachineStep) -> bool:
        if (
            (len(step.shapes), len(step.defs), len(step.uses)) != (2, 1, 1)
            or step.hidden_uses
            or step.context
        ):
            return False
        goal, source = step.instruction.registers
        if not source.is_virtual or source.subregister or goal.subregister:
            return False
        goal_kind = self.function.classes.get(goal.name, "") if goal.is_virtual else goal.name
        source_kind = self.function.classes.get(source.name, "")
        return self._name(goal, goal_kind, "COPY", 0) == self._name(source, source_kind, "COPY", 1)

    def _kind_of_load(self, places: tuple[MemoryPlace, ...]) -> StepKind:
        if not all(map(self.setting.aliasing.is_invariant, places)):
            return StepKind.LOADS
        for place in places:
            if place.area not in (Area.TABLE, Area.SLOT) or place.base == "jump-table":
                return StepKind.READS_INVARIANT
        return StepKind.READS_CONSTANT

    def _moves_stack(self, step: MachineStep) -> bool:
        """That makes and frees memory. AMDGPU's stack pointer is only an offset."""
        if self._is_amdgpu:
            return False
        return any(not self._stack_pointer.isdisjoint(written.view.cells) for written in step.defs)


def _effects(instruction: MachineInstruction, opcode: MachineOpcode) -> frozenset[str]:
    """Inline assembly has them in its second operand."""
    if instruction.opcode not in ASSEMBLY:
        return opcode.flags
    bits, *_ = *instruction.values(OperandKind.IMMEDIATE), -1
    return opcode.flags.union(effect for bit, effect in _ASSEMBLY_EFFECTS.items() if bits & bit)


def _is_def(operand: RegisterOperand | ValueOperand) -> bool:
    return isinstance(operand, RegisterOperand) and operand.is_def


def _register_of(operand: RegisterOperand | ValueOperand | None) -> Hashable:
    return (operand.name, operand.subregister) if isinstance(operand, RegisterOperand) else None


def _is_early_clobber(definition: RegisterUse, opcode: MachineOpcode) -> bool:
    is_described = definition.place < len(opcode.operands)
    return "early-clobber" in definition.operand.flags or (
        is_described and opcode.operands[definition.place].is_early_clobber
    )


def _refuse_lost_labels(instruction: MachineInstruction, bundle: list[MachineInstruction], node: int) -> None:
    """The header of a bundle and a debug instruction make no code, but a symbol on them is emitted."""
    for member in (instruction, *instruction.bundled):
        if any(name not in ignored.ATTRIBUTES for name, _ in member.attributes) and member not in bundle:
            raise Unliftable("{node} has a symbol or a mark that is not modelled", node)


def _refuse_parallel(bundle: list[MachineStep]) -> None:
    """The members of a bundle are taken to run one after the other, which on some targets they do not."""
    written: set[Hashable] = set()
    for step in bundle:
        for use in step.uses:
            if "internal" not in use.operand.flags and not written.isdisjoint(use.view.cells):
                raise Unliftable("the members of {node} run at once, which is not modelled", step.node)
        for definition in step.defs:
            written.update(definition.view.cells)
