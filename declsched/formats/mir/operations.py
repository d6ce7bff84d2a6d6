"""A block after register allocation, as the operations that a scheduler moves and the values in their registers.

An operation is an instruction, a bundle, or a prefix or an IT instruction with all that it governs. It is numbered by the
place of its first instruction in the block, and takes along the debug instructions that follow it. What it reads and
writes comes from the steps that `compare` decodes, so it includes the state that no operand names.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

from declsched.formats.mir.aliasing import Aliasing
from declsched.formats.mir.cells import Census, PhysicalCells, RegisterView
from declsched.formats.mir.control_flow import successors
from declsched.formats.mir.embedded import EmbeddedModule
from declsched.formats.mir.fingerprint import callee_saved
from declsched.formats.mir.hidden import is_landing
from declsched.formats.mir.liveness import RegisterUsage, System
from declsched.formats.mir.obligations import CLOSES_EXCLUSIVE, OPENS_EXCLUSIVE
from declsched.formats.mir.pieces import Piece
from declsched.formats.mir.status_flags import PARTLY_WRITTEN, follow_flags
from declsched.formats.mir.steps import MachineStep, Setting, StepDecoder
from declsched.formats.mir.syntax import MachineBlock, MachineFunction, MachineInstruction, OperandKind
from declsched.formats.mir.target import Target

NO_OPERAND = -1


def _is_meta(step: MachineStep) -> bool:
    instruction = step.instruction
    is_empty = instruction.opcode == "INLINEASM" and instruction.values(OperandKind.SYMBOL)[:1] == ['&""']
    return is_empty or "meta" in step.flags


class RegisterAccess(NamedTuple):
    place: int  # among the operands; those of a group are numbered on
    name: str
    units: frozenset[int]
    is_def: bool
    is_early: bool = False  # it is written before the inputs are read
    is_real: bool = True  # the opcode has it. Other implicit operands only keep the books of liveness


@dataclass(slots=True, eq=False)
class MachineOp:
    number: int
    members: list[int]  # its instructions, by their place in the block
    steps: list[MachineStep]
    # Those of a step: its reads, then its writes.
    accesses: list[RegisterAccess] = field(default_factory=list)

    @property
    def instruction(self) -> MachineInstruction:
        return self.steps[0].instruction

    @property
    def flags(self) -> frozenset[str]:
        return frozenset[str]().union(*(step.flags for step in self.steps))

    @property
    def is_meta(self) -> bool:
        """It becomes no code."""
        return all(map(_is_meta, self.steps))

    @property
    def is_fence(self) -> bool:
        """Nothing passes a call, a terminator, a label, a directive for unwinding or the landing of a branch.

        Nor does it pass an exclusive access, or an instruction that may use any register.
        """
        for step in self.steps:
            is_directive = "meta" in step.flags and not step.defs and not step.uses
            if is_directive or step.clobbers or step.instruction.opcode.startswith("SEH_"):
                return True
            opcode = step.instruction.opcode
            is_exclusive = OPENS_EXCLUSIVE.match(opcode) or CLOSES_EXCLUSIVE.match(opcode)
            if is_exclusive or step.touches_all or is_landing(step.instruction):
                return True
        return not self.flags.isdisjoint(("call", "terminator", "return"))

    def units(self, is_def: bool) -> set[int]:
        return {unit for access in self.accesses if access.is_def == is_def for unit in access.units}


@dataclass(slots=True, eq=False)
class UnitValue:
    """What one register unit holds from a write to the next."""

    unit: int
    definition: int | None  # None if it is live into the block
    is_early: bool = False
    readers: list[int] = field(default_factory=list)
    is_live_out: bool = False

    @property
    def is_dead(self) -> bool:
        return not self.readers and not self.is_live_out


class AllocatedFunction:
    """Raises Unliftable if it has something that `compare` does not model."""

    def __init__(
        self, function: MachineFunction, target: Target, system: System, module: EmbeddedModule
    ) -> None:
        self.function, self.target, self.system, self.module = function, target, system, module
        self.usage, self.census = RegisterUsage(function, target, system), Census(function, target)
        self.aliasing = Aliasing(function, target, module)
        self.callee_saved = self.units_of(callee_saved(function, target, system))
        self.reserved = self.units_of(self.usage.reserved) | units_only_in(target, target.reserved)
        cells = self._cells = PhysicalCells(target, system, [self.census], [])
        self._hidden_units: dict[RegisterView, frozenset[int]] = {}
        decoder = StepDecoder(function, module, self.census, Setting(target, cells, self.aliasing, []))
        self.successors = successors(function, target)
        self.liveins = {
            block.number: self.units_of(livein.register for livein in block.liveins)
            for block in function.blocks
        }
        first_nodes = [0, *accumulate(len(block.instructions) for block in function.blocks)]
        steps = list(map(decoder.steps, function.blocks, first_nodes))
        if (flags := PARTLY_WRITTEN.get(target.name)) and cells.view(flags).cells:
            follow_flags(self._as_pieces(steps), flags, cells.view(flags))
        self.blocks = list(map(partial(AllocatedBlock, self), function.blocks, first_nodes, steps))

    def _as_pieces(self, steps: list[list[MachineStep]]) -> list[Piece]:
        pieces = {}
        for place, block in enumerate(self.function.blocks):
            pieces[block.number] = Piece(block.number, steps=steps[place], number=place)
        for number, piece in pieces.items():
            piece.succs = [pieces[successor] for successor in self.successors[number]]
        return list(pieces.values())

    def units_of(self, names: Iterable[str]) -> frozenset[int]:
        return frozenset[int]().union(*map(self.usage.units, names))

    def hidden_units(self, view: RegisterView) -> frozenset[int]:
        """A state for which LLVM has no register, such as the rounding mode, becomes a reserved unit below 0."""
        if view not in self._hidden_units:
            if view.is_physical:
                self._hidden_units[view] = self._units_in(view)
            else:
                self._hidden_units[view] = frozenset({-1 - len(self._hidden_units)})
                self.reserved |= self._hidden_units[view]
        return self._hidden_units[view]

    def _units_in(self, view: RegisterView) -> frozenset[int]:
        """It may be a part of a register that has no name of its own."""
        named = self.census.physical
        apart = {name for name in named if set(view.cells).isdisjoint(self._cells.view(name).cells)}
        return self.units_of(named - apart) - self.units_of(apart)


def units_only_in(target: Target, reserved: frozenset[str]) -> frozenset[int]:
    """LLVM also reserves the pairs that hold a reserved register, and the nameless halves of ordinary ones."""
    return all_units(target, reserved) - all_units(target, target.allocatable - reserved)


@cache
def all_units(target: Target, names: frozenset[str]) -> frozenset[int]:
    return frozenset(unit for name in names if (register := target.register(name)) for unit in register.units)


class AllocatedBlock:
    def __init__(
        self, owner: AllocatedFunction, block: MachineBlock, first_node: int, steps: list[MachineStep]
    ) -> None:
        self.owner, self.block, self.first_node = owner, block, first_node
        self.is_loop = block.number in owner.successors[block.number]
        self.ops = self._grouped(steps)
        self.values: list[UnitValue] = []  # in the order of their definitions
        self.touched: dict[tuple[int, RegisterAccess], list[UnitValue]] = {}  # by operation and operand
        self._follow_registers()

    def _grouped(self, steps: list[MachineStep]) -> list[MachineOp]:
        ops: list[MachineOp] = []
        for step in steps:
            number = step.node - self.first_node
            while step.is_governed and len(ops) > 1 and ops[-1].is_meta:
                between = ops.pop()
                ops[-1].steps += between.steps
            if ops and (step.is_governed or step.node == ops[-1].steps[-1].node):
                ops[-1].steps.append(step)
            else:
                ops.append(MachineOp(number, [], [step]))
        ends = [*(op.number for op in ops), len(self.block.instructions)]
        for op, end in zip(ops, ends[1:], strict=True):
            op.members = list(range(op.number, end))
            first_place = 0
            for step in op.steps:
                op.accesses += self._accesses(step, first_place)
                first_place += len(step.instruction.operands)
        return ops

    def _accesses(self, step: MachineStep, first_place: int) -> Iterator[RegisterAccess]:
        target, units = self.owner.target, self.owner.usage.units
        opcode = target.opcode(step.instruction.opcode)
        reads, writes = list[RegisterAccess](), list[RegisterAccess]()
        for use in (*step.uses, *step.defs):
            operand = use.operand
            if operand.name in target.constant or not (operand.is_def or operand.reads):
                continue
            own = opcode.implicit_defs if operand.is_def else opcode.implicit_uses
            is_real = not _is_meta(step) and (not operand.is_implicit or operand.name in own)
            is_early = "early-clobber" in operand.flags or (
                use.place < len(opcode.operands) and opcode.operands[use.place].is_early_clobber
            )
            access = RegisterAccess(
                first_place + use.place, operand.name, units(operand.name), operand.is_def, is_early, is_real
            )
            (writes if operand.is_def else reads).append(access)
        for name in opcode.implicit_defs:
            if name not in target.constant and all(access.name != name for access in writes):
                writes.append(RegisterAccess(len(step.instruction.operands), name, units(name), is_def=True))
        for view in step.hidden_uses:
            reads.append(RegisterAccess(NO_OPERAND, "", self.owner.hidden_units(view), False, is_real=False))
        for view in step.hidden_defs:
            if not view.is_physical:
                writes.append(
                    RegisterAccess(NO_OPERAND, "", self.owner.hidden_units(view), True, is_real=False)
                )
        yield from (*reads, *writes)

    def _follow_registers(self) -> None:
        current: dict[int, UnitValue] = {}

        def begin(unit: int, definition: int | None) -> None:
            current[unit] = UnitValue(unit, definition)
            self.values.append(current[unit])

        for op in self.ops:
            for access in op.accesses:
                for unit in sorted(access.units):
                    if unit not in current and not access.is_def:
                        begin(unit, None)
                    if access.is_def and (unit not in current or current[unit].definition != op.number):
                        begin(unit, op.number)
                    value = current[unit]
                    value.is_early = value.is_early or access.is_early
                    if not access.is_def and op.number not in (value.definition, *value.readers[-1:]):
                        value.readers.append(op.number)
                    self.touched.setdefault((op.number, access), []).append(value)
        for unit in sorted(self._live_out(current)):
            if unit not in current:
                begin(unit, None)
            current[unit].is_live_out = True

    def _live_out(self, touched: Iterable[int]) -> set[int]:
        owner = self.owner
        if not owner.function.has("tracksRegLiveness"):
            return set(touched)
        live = set(owner.reserved.intersection(touched))
        for successor in owner.successors[self.block.number]:
            live |= owner.liveins[successor]
        if any("return" in op.flags for op in self.ops):
            live |= owner.callee_saved
        return live

    def running(self) -> list[MachineOp]:
        """The operations that become code. Of a loop, those that each trip runs."""
        ops = []
        for op in self.ops:
            if not op.is_meta:
                ops.append(op)
            if "branch" in op.flags and self.block.number in op.instruction.values(OperandKind.BLOCK):
                break
        return ops
