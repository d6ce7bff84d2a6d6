"""Which reads of constants cannot fault, and so may run where they did not.

A memory operand speaks only of the runs that reach its instruction. Ahead of a guard it still holds if no input of the
function has a part in the address: if that is made of the name of a constant, of an entry of the GOT, or of the frame.
"""

from __future__ import annotations

from declsched.formats.mir.addresses import x86_address
from declsched.formats.mir.steps import MachineStep, StepKind
from declsched.formats.mir.syntax import MachineOperand, OperandKind, ValueOperand
from declsched.formats.mir.target import Target
from declsched.ir.semantics import Operand, Operation

_PASS_IT_ON = ("COPY", "PICADD", "tPICADD")
_OF_THE_GOT = ("got", "nonlazy")  # in the target flags of a symbol


class Anchors:
    """For one version. It is shown each step after those that dominate it."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._anchored = set[int]()  # the nodes that give such an address

    def note(self, step: MachineStep, values: dict[int, Operand], result: int) -> None:
        instruction = step.instruction
        if step.action is StepKind.READS_CONSTANT:
            # Arm keeps the offsets of the GOT's entries among its constants. What the GOT holds may be null.
            makes_address = self._target.name == "arm" and step.places[0].base == "constant-pool"
        else:
            makes_address = (
                instruction.opcode in _PASS_IT_ON
                or ("frame-setup" in instruction.flags and bool(step.uses))
                or any(map(_names_a_table, instruction.operands))
            )
        if makes_address and self.has_safe_address(step, values):
            self._anchored.add(result)

    def has_safe_address(self, step: MachineStep, values: dict[int, Operand]) -> bool:
        """`values` are those of its operands, by place."""
        address = x86_address(self._target, step.instruction.opcode)
        tied = self._target.ties(step.instruction)
        for use in step.uses:
            is_unread = use.is_undef and use.place in tied  # the lanes that a vector load leaves alone
            if use.operand.is_implicit or is_unread or (address and use.place not in address):
                continue
            is_given = use.operand.name in (self._target.stack_pointer, "$rip", "$fs", "$gs")
            if not is_given and not self._is_anchored(values[use.place]):
                return False
        return True

    def _is_anchored(self, value: Operand) -> bool:
        if isinstance(value, Operation):  # a part of a register, or parts that are joined
            return bool(value.operands) and all(map(self._is_anchored, value.operands))
        return value in self._anchored


def _names_a_table(operand: MachineOperand) -> bool:
    if not isinstance(operand, ValueOperand):
        return False
    is_entry = any(word in operand.target_flags for word in _OF_THE_GOT)
    return is_entry or operand.kind in (OperandKind.CONSTANT, OperandKind.STACK)
