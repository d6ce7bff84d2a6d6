"""What the flags hold, where LLVM sees one register that each writer replaces whole. These facts are written by hand."""

from __future__ import annotations

import re
from functools import cache

from declsched.formats.mir.syntax import MachineInstruction, OperandKind

X86_FLAGS = "$eflags"
CARRY, OTHERS = "the carry flag", "the other flags"
_ALL = (CARRY, OTHERS)
_KEEPS_CARRY = re.compile(r"(?:LOCK_)?(?:INC|DEC)\d|ADOX")
_KEEPS_OTHERS = re.compile(r"(?:LOCK_)?BT[CRS]?\d|R[OC][LR]\d|ADCX")
_MAY_KEEP_ALL = re.compile(r"(?:SH[LR]D?|SAR|R[OC][LR])\d+[rm]+(?:CL|i)")  # if the count is 0
_READS_CARRY = re.compile(r"ADC|SBB|RC[LR]\d|SETB_C")
_HAS_CONDITION = ("JCC_", "SETCC", "CMOV")
_READ_BY_CONDITION = {2: (CARRY,), 3: (CARRY,), 6: _ALL, 7: _ALL}  # B, AE, BE and A
_LEAST_WRAPPING_COUNT = 32
_COMPARISON = re.compile(
    r"(?:t2?)?(?:(?P<difference>CMP|SUB)|(?P<sum>CMN|ADD)|(?P<common>TE?ST|AND)|(?P<either>OR))"
)


@cache
def x86_flags_kept(opcode: str) -> tuple[str, ...]:
    """Those that an opcode which writes $eflags always leaves as they were."""
    if _KEEPS_CARRY.match(opcode):
        return (CARRY,)
    return (OTHERS,) if _KEEPS_OTHERS.match(opcode) else ()


def x86_flags_replaced(instruction: MachineInstruction) -> list[str]:
    """Those that an instruction which writes $eflags is sure to set."""
    if _MAY_KEEP_ALL.match(instruction.opcode):
        *_, count = 0, *instruction.values(OperandKind.IMMEDIATE)
        if "CL" in instruction.opcode[3:] or count % _LEAST_WRAPPING_COUNT == 0:
            return []
    return [flag for flag in _ALL if flag not in x86_flags_kept(instruction.opcode)]


def x86_flags_read(instruction: MachineInstruction) -> tuple[str, ...]:
    """Of an instruction that reads $eflags."""
    numbers = instruction.values(OperandKind.IMMEDIATE)
    if numbers and instruction.opcode.startswith(_HAS_CONDITION):
        return _READ_BY_CONDITION.get(numbers[-1], (OTHERS,))
    return (CARRY,) if _READS_CARRY.match(instruction.opcode) else _ALL


def kind_of_comparison(opcode: str) -> str | None:
    """On any target. Two of one kind set the flags alike, as CMP and SUB do."""
    found = _COMPARISON.match(opcode)
    return found.lastgroup if found else None
