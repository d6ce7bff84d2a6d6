"""What the flags hold, where LLVM sees one register that each writer replaces whole. These facts are written by hand."""

from __future__ import annotations

import re
from functools import cache
from itertools import pairwise

from declsched.formats.mir.syntax import (
    MachineFunction,
    MachineInstruction,
    OperandKind,
    RegisterOperand,
    ValueOperand,
)

X86_FLAGS, ARM_FLAGS = "$eflags", "$cpsr"
CARRY, OVERFLOW, OTHERS = "the carry flag", "the overflow flag", "the other flags"
_ALL = {X86_FLAGS: (CARRY, OTHERS), ARM_FLAGS: (CARRY, OVERFLOW, OTHERS)}
_KEEPS_CARRY = re.compile(r"(?:LOCK_)?(?:INC|DEC)\d|ADOX")
_KEEPS_OTHERS = re.compile(r"(?:LOCK_)?BT[CRS]?\d|R[OC][LR]\d|ADCX")
_MAY_KEEP_ALL = re.compile(r"(?:SH[LR]D?|SAR|R[OC][LR])\d+[rm]+(?:CL|i)")  # if the count is 0
_READS_CARRY = re.compile(r"ADC|SBB|RC[LR]\d|SETB_C")
_HAS_CONDITION = ("JCC_", "SETCC", "CMOV")
_READ_BY_CONDITION = {2: (CARRY,), 3: (CARRY,), 6: (CARRY, OTHERS), 7: (CARRY, OTHERS)}  # B, AE, BE and A
_LEAST_WRAPPING_COUNT = 32
_ARM_SHIFT = re.compile(r"(?:t2?)?(?:(?:LS[LR]|ASR|ROR)(?:ri|s1|i)|MOVs(?:i|r[al]_)|RRX)")
_ARM_LOGIC = re.compile(r"(?:t2?)?(?:MOV|MVN|AND|OR[RN]|EOR|BIC|[SU]?M(?:UL|LA)|TST|TEQ|LS[LR]|ASR|ROR)")
_ARM_SHIFTED_OPERAND = re.compile(r"(?:i|rs|sr)$")  # or an immediate, which is rotated
_ARM_READS_CARRY = re.compile(r"(?:t2?)?(?:ADC|SBC|RSC|RRX)")
# By pairs of opposite conditions: EQ, CS, MI, VS, HI, GE and GT.
_ARM_CONDITIONS = (
    (OTHERS,), (CARRY,), (OTHERS,), (OVERFLOW,), (CARRY, OTHERS), (OVERFLOW, OTHERS), (OVERFLOW, OTHERS),
)  # fmt: skip
_COMPARISON = re.compile(
    r"(?:t2?)?(?:(?P<difference>CMP|SUB)|(?P<sum>CMN|ADD)|(?P<common>TE?ST|AND)|(?P<either>OR))"
)


@cache
def flags_kept(opcode: str, register: str) -> tuple[str, ...]:
    """Those that an opcode which writes the register leaves as they were."""
    if register == ARM_FLAGS and _ARM_SHIFT.match(opcode):
        return (OVERFLOW,)
    if register == ARM_FLAGS:
        return (CARRY, OVERFLOW) if _ARM_LOGIC.match(opcode) else ()
    if _KEEPS_CARRY.match(opcode):
        return (CARRY,)
    return (OTHERS,) if _KEEPS_OTHERS.match(opcode) else ()


def flags_replaced(instruction: MachineInstruction, register: str) -> list[str]:
    """Those that an instruction which writes the register is sure to set."""
    if register == X86_FLAGS and _MAY_KEEP_ALL.match(instruction.opcode):
        *_, count = 0, *instruction.values(OperandKind.IMMEDIATE)
        if instruction.opcode.endswith("CL") or count % _LEAST_WRAPPING_COUNT == 0:
            return []
    return [flag for flag in _ALL[register] if flag not in flags_kept(instruction.opcode, register)]


def flags_sometimes_set(instruction: MachineInstruction, register: str) -> list[str]:
    """Those that an instruction which writes the register sets for some operands, and leaves alone for others."""
    opcode = instruction.opcode
    if register == ARM_FLAGS:
        return [CARRY] if _ARM_LOGIC.match(opcode) and _ARM_SHIFTED_OPERAND.search(opcode) else []
    known = (*flags_replaced(instruction, register), *flags_kept(opcode, register))
    return [flag for flag in _ALL[register] if flag not in known]


def reads_past_a_writer(function: MachineFunction, register: str) -> bool:
    """Whether some reader may see a flag that the last writer ahead of it is not sure to set."""
    live_in, left_unset = set[str](), set[str]()
    for block in function.blocks:
        unset: set[str] | None = None  # by the last writer in this block
        for bundle in block.instructions:
            for instruction in bundle.bundled or (bundle,):
                operands = [operand for operand in instruction.registers if operand.name == register]
                if any(operand.reads for operand in operands):
                    if unset is None:
                        live_in.update(flags_read(instruction, register))
                    elif unset.intersection(flags_read(instruction, register)):
                        return True
                if any(operand.is_def for operand in operands):
                    unset = set(_ALL[register]).difference(flags_replaced(instruction, register))
        left_unset.update(unset or ())
    return not live_in.isdisjoint(left_unset)


def flags_read(instruction: MachineInstruction, register: str) -> tuple[str, ...]:
    """Of an instruction that reads the register."""
    if register == ARM_FLAGS:
        return _arm_flags_read(instruction)
    numbers = instruction.values(OperandKind.IMMEDIATE)
    if numbers and instruction.opcode.startswith(_HAS_CONDITION):
        return _READ_BY_CONDITION.get(numbers[-1], (OTHERS,))
    return (CARRY,) if _READS_CARRY.match(instruction.opcode) else _ALL[register]


def _arm_flags_read(instruction: MachineInstruction) -> tuple[str, ...]:
    """A predicate is a condition, and then the register."""
    read = (CARRY,) if _ARM_READS_CARRY.match(instruction.opcode) else tuple[str, ...]()
    for code, operand in pairwise(instruction.operands):
        if not isinstance(code, ValueOperand) or not isinstance(operand, RegisterOperand):
            continue
        is_predicate = operand.name == ARM_FLAGS and operand.reads and not operand.is_implicit
        if is_predicate and code.value in range(2 * len(_ARM_CONDITIONS)):
            return read + _ARM_CONDITIONS[int(code.value) // 2]
    return read or _ALL[ARM_FLAGS]


def kind_of_comparison(opcode: str) -> str | None:
    """On any target. Two of one kind set the flags alike, as CMP and SUB do."""
    found = _COMPARISON.match(opcode)
    return found.lastgroup if found else None
