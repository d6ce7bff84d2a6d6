"""What an instruction reads and writes in the machine, though none of its operands says so.

Each such thing becomes a hidden use or definition of its step, so that ordinary data flow keeps the order. State that is
in no register, such as the rounding mode or AMDGPU's counts of waits, gets a register of its own. These facts are written by hand.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from declsched.formats.mir.cells import EXEC, Census, Lanes, PhysicalCells, RegisterView, VirtualCells
from declsched.formats.mir.modes import depends_on_modes, may_set_modes, sets_modes
from declsched.formats.mir.status_flags import ARM_FLAGS
from declsched.formats.mir.syntax import ASSEMBLY, MachineFunction, MachineInstruction, OperandKind
from declsched.formats.mir.target import MachineOpcode, Target
from declsched.formats.mir.unlisted import uses_unlisted_registers

if TYPE_CHECKING:
    from declsched.formats.mir.steps import MachineStep, RegisterUse

AMDGPU_VECTOR = re.compile(r"\$?(?:[va]gpr|[va]reg|av_)")
_AMDGPU_WAITS = ("S_WAIT", "S_NOP", "S_DELAY_ALU", "V_NOP")
_X87_STATUS = "$fpsw"
_LANDINGS = ("ENDBR32", "ENDBR64", "PACIASP", "PACIBSP", "t2BTI", "t2PACBTI")
_LANDING_HINTS = (25, 27, 32, 34, 36, 38)  # AArch64's PACIASP, PACIBSP and the four forms of BTI
X86_HIGH_BYTES = ("$ah", "$bh", "$ch", "$dh")  # these cannot be encoded beside every other register


def _state(name: str) -> RegisterView:
    return RegisterView((Lanes(name, 0),), (0,), is_physical=False)


NEVER_WRITTEN, _WAITS, _ROUNDING = _state("nothing"), _state("the waits so far"), _state("the rounding mode")
_MODES = _state("the modes of the processor")


def is_landing(instruction: MachineInstruction) -> bool:
    """Whether an indirect branch has to arrive at this very instruction."""
    numbers = instruction.values(OperandKind.IMMEDIATE)
    if instruction.opcode == "HINT":
        return any(number in _LANDING_HINTS for number in numbers)
    if instruction.opcode == "AUIPC":  # RISC-V's lpad
        return any(register.name == "$x0" for register in instruction.registers)
    return instruction.opcode in _LANDINGS


class HiddenOperands:
    """For one version of a function."""

    def __init__(
        self,
        function: MachineFunction,
        target: Target,
        census: Census,
        cells: PhysicalCells,
        virtual: VirtualCells,
        is_strict: bool,
    ) -> None:
        self._function, self._target, self._cells, self._virtual = function, target, cells, virtual
        self._is_strict, self._is_allocated = is_strict, not census.definitions
        self._counts_accesses = target.name == "amdgcn" and _waits_for_some(function)
        self._writes_high_byte = not census.written.isdisjoint(X86_HIGH_BYTES)
        self._has_modes = sets_modes(function, census.opcodes, target)

    def add(self, step: MachineStep, opcode: MachineOpcode) -> None:
        self._add_implied(step, opcode)
        if self._has_modes and may_set_modes(step.instruction, self._target):
            step.hidden_defs.append(_MODES)
        elif self._has_modes and depends_on_modes(step.instruction, self._function, self._target):
            step.hidden_uses.append(_MODES)
        if self._is_strict:
            self._add_rounding(step)
        if self._target.name == "x86_64":
            self._add_x86(step)
        if "call" not in step.flags and (self._target.name != "x86_64" or self._writes_high_byte):
            self._add_other_parts(step, opcode)
        if self._target.name == "arm":
            step.is_predicated = any(_is_predicate(use, opcode) for use in step.uses)
            if step.is_predicated:  # it may leave what it writes as it was
                step.hidden_uses += [written.view for written in step.defs if written.view.is_physical]
        elif self._target.name == "amdgcn":
            self._add_lanes(step)
            if self._is_allocated:
                self._add_waits(step)

    def _add_implied(self, step: MachineStep, opcode: MachineOpcode) -> None:
        """On any target: the implicit results of its opcode, and the state that other code can see."""
        cells, is_call = self._cells, "call" in step.flags
        for register in () if is_call else opcode.implicit_defs:
            view = cells.view(register)
            if all(set(view.cells).isdisjoint(listed.view.cells) for listed in step.defs):
                step.hidden_defs.append(view)
        is_assembly = step.instruction.opcode in ASSEMBLY and "side_effects" in step.flags
        if is_call or is_assembly or "return" in step.flags:
            step.hidden_uses += map(cells.view, cells.global_state)
        if uses_unlisted_registers(step.instruction, self._target):
            step.touches_all = True
            step.hidden_uses.append(cells.everything)
            step.hidden_defs.append(cells.everything)

    def _add_rounding(self, step: MachineStep) -> None:
        """A callee or inline assembly may set it. `nofpexcept` does not free an instruction of it."""
        if "may_raise" in step.flags:
            step.hidden_uses.append(_ROUNDING)
        if "terminator" not in step.flags and not step.flags.isdisjoint(("call", "side_effects")):
            step.hidden_defs.append(_ROUNDING)

    def _add_x86(self, step: MachineStep) -> None:
        if step.instruction.opcode == "VZEROUPPER":  # it keeps the low halves
            step.hidden_uses += [*step.hidden_defs, *(written.view for written in step.defs)]
        if self._is_allocated and any(written.operand.name == _X87_STATUS for written in step.defs):
            # It stands for the stack of x87, which no operand names.
            step.hidden_uses.append(self._cells.view(_X87_STATUS))

    def _add_other_parts(self, step: MachineStep, opcode: MachineOpcode) -> None:
        """`$d1 = VMOVD $d3, implicit-def $q0` ends a copy of $q0, and leaves $d0 as its first half has set it."""
        if len(step.defs) < 2:
            return
        written = {cell for own in step.defs if not own.operand.is_implicit for cell in own.view.cells}
        for operand, view, _ in step.defs:
            is_around = operand.is_implicit and view.is_physical and not written.isdisjoint(view.cells)
            if (
                is_around
                and operand.name not in opcode.implicit_defs
                and self._has_other_parts(operand.name, step)
            ):
                others = [rank for rank, cell in enumerate(view.cells) if cell not in written]
                cells = tuple(view.cells[rank] for rank in others)
                positions = tuple(view.positions[rank] for rank in others)
                step.hidden_uses.append(RegisterView(cells, positions, is_physical=True))
                step.untouched += cells

    def _has_other_parts(self, name: str, step: MachineStep) -> bool:
        """Whether it holds a register beside those that the step names. The upper half of $x8 is none."""
        written = set[int]()
        for own in step.defs:
            if not own.operand.is_implicit:
                written.update(self._target.units(own.operand.name))
        register = self._target.register(name)
        if register is None or not register.parts:  # wide tuples list none
            return True
        parts = self._target.allocatable.intersection(register.parts.values())
        return any(written.isdisjoint(self._target.units(part)) for part in parts)

    def _add_lanes(self, step: MachineStep) -> None:
        """On AMDGPU, a vector register is written only in the lanes of $exec, and keeps the others."""
        is_masked = "convergent" in step.flags
        for operand, view, _ in step.defs:
            if AMDGPU_VECTOR.match(self._function.classes.get(operand.name, operand.name)):
                is_masked = True
                if view.is_physical or self._virtual.is_redefined(operand.name, operand.subregister):
                    is_read = any(use.view is view and not use.is_undef for use in step.uses)
                    step.hidden_uses.append(
                        NEVER_WRITTEN if "undef" in operand.flags and not is_read else view
                    )
        if is_masked and step.instruction.opcode != "IMPLICIT_DEF":
            step.hidden_uses.append(self._cells.view(EXEC))

    def _add_waits(self, step: MachineStep) -> None:
        """AMDGPU does not wait for a result unless it is told to, and tells accesses apart by counting them."""
        step.hidden_uses.append(_WAITS)
        is_counted = self._counts_accesses and not step.flags.isdisjoint(("may_load", "may_store"))
        if is_counted or step.instruction.opcode.startswith(_AMDGPU_WAITS):
            step.hidden_defs.append(_WAITS)


def _waits_for_some(function: MachineFunction) -> bool:
    """Whether a wait may let the latest accesses run on. One that is `_soft` has yet to be worked out."""
    for block in function.blocks:
        for instruction in block.instructions:
            for member in (instruction, *instruction.bundled):
                is_final = member.opcode.startswith("S_WAIT") and not member.opcode.endswith("_soft")
                if is_final and "CNT" in member.opcode and any(member.values(OperandKind.IMMEDIATE)):
                    return True
    return False


def _is_predicate(use: RegisterUse, opcode: MachineOpcode) -> bool:
    return use.operand.name == ARM_FLAGS and not use.operand.is_implicit and use.place >= opcode.def_count
