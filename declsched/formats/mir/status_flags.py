"""What the flags hold, where LLVM sees one register that each writer replaces whole.

In the machine, INC leaves the carry alone, ANDS the overflow flag, and a shift by 0 all of them. So each flag is followed
backwards from its readers, as in liveness analysis. A writer that is not sure to set all live flags also reads the register.
The lists are written by hand, and fail closed: a writer that they lack is sure to set no flag, and such a reader reads all.
"""

from __future__ import annotations

import re
from enum import IntFlag
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from declsched.formats.mir.cells import RegisterView
from declsched.formats.mir.syntax import MachineInstruction, OperandKind, RegisterOperand, ValueOperand

if TYPE_CHECKING:
    from declsched.formats.mir.pieces import Piece

X86_FLAGS, ARM_FLAGS = "$eflags", "$cpsr"
PARTLY_WRITTEN = {"x86_64": X86_FLAGS, "arm": ARM_FLAGS}  # elsewhere, LLVM says that a partial writer reads


class StatusFlag(IntFlag):
    CARRY = 1
    ZERO = 2
    SIGN = 4
    OVERFLOW = 8
    PARITY = 16  # with the auxiliary carry, on x86


_C, _Z, _S, _O, _P = StatusFlag
_NONE, _ALL = StatusFlag(0), ~StatusFlag(0)
_X86_SHIFT = re.compile(r"(?:SH[LR]D?|SAR)\d+[rm]+i")
_ARM_SHIFT = re.compile(r"t2?(?:LS[LR]|ASR|ROR)ri")
_ARM_LOGIC = r"(?:t2?)?(?:MOV|MVN|AND|OR[RN]|EOR|BIC|[SU]?M(?:UL|LA)|TST|TEQ|LS[LR]|ASR|ROR)"
# What each opcode is sure to set. The first entry that matches counts.
_SET_BY = {
    X86_FLAGS: (
        (r"L?CMPXCHG(?:8|16)B|BS[FR]\d", _Z),
        (r"(?:LOCK_|L)?(?:AD[DC]|S[UB]B|CMP|NEG|AND|X?OR|TEST|XADD|CMPXCHG|CCMP|CTEST|POPCNT)\d", _ALL),
        (r"V?U?COMIS|V?PTEST|VTESTP|K(?:OR)?TEST|V?PCMP[EI]STR|U?COM_Fp?I|RD(?:RAND|SEED)|POPF", _ALL),
        (r"SETB_C|MOV32r0", _ALL),  # they become SBB and XOR
        (r"(?:LOCK_)?(?:INC|DEC)\d", _ALL & ~_C),
        (r"(?:ANDN|BLS[IR]|BLSMSK|BZHI)\d", _ALL & ~_P),
        (r"SAHF|(?:SH[LR]|SAR)\d+[rm]1", _ALL & ~_O),
        (r"BEXTR\d", _C | _Z | _O),
        (r"I?MUL\d", _C | _O),
        (r"[LT]ZCNT\d", _C | _Z),
        (r"(?:LOCK_)?BT[CRS]?\d|ADCX|STC$|CLC$", _C),
        (r"ADOX", _O),
        (r"R[OC][LR]\d+[rm]1", _C | _O),
    ),
    ARM_FLAGS: (
        (r"(?:t2?)?(?:CM[PN]|AD[DC]|SUB|SBC|RS[BC])|FMSTAT", _ALL),
        (r"(?:t2)?(?:(?:LSR|ASR)s1|MOVsr[al]_|RRX)", _C | _Z | _S),
        (_ARM_LOGIC, _Z | _S),
    ),
}
# What each opcode is known to leave alone, where others leave it undefined. No proof rests on this.
_KEPT_BY = {
    X86_FLAGS: (
        (r"(?:LOCK_)?(?:INC|DEC)\d", _C),
        (r"(?:LOCK_)?BT[CRS]?\d", _Z),
        (r"R[OC][LR]\d", _Z | _S | _P),
        (r"ADCX", _ALL & ~_C),
        (r"ADOX", _ALL & ~_O),
    ),
    ARM_FLAGS: (
        (r"(?:t2?)?(?:(?:LS[LR]|ASR|ROR)(?:ri|s1|i)|MOVs(?:i|r[al]_)|RRX)", _O),
        (_ARM_LOGIC, _C | _O),
    ),
}
_X86_HAS_CONDITION = re.compile(r"JCC_|SET(?:ZU)?CC|CMOV[\d_]")
_X86_READS_CARRY = re.compile(r"ADC|SBB|RC[LR]\d|SETB_C")
_ARM_READS_CARRY = re.compile(r"(?:t2?)?(?:ADC|SBC|RSC|RRX)")
# By pairs of opposite conditions. On x86: O, B, E, BE, S, P, L and LE. On Arm: EQ, CS, MI, VS, HI, GE and GT.
_X86_CONDITIONS = (_O, _C, _Z, _C | _Z, _S, _P, _S | _O, _Z | _S | _O)
_ARM_CONDITIONS = (_Z, _C, _S, _O, _C | _Z, _S | _O, _Z | _S | _O)
_COMPARISON = re.compile(
    r"(?:t2?)?(?:(?P<difference>CMP|SUB)|(?P<sum>CMN|ADD)|(?P<common>TE?ST|AND)|(?P<either>OR))"
)


def follow_flags(pieces: list[Piece], register: str, view: RegisterView) -> None:
    """Gives a hidden use of the register to each writer through which a flag may pass to a reader."""
    effects = [_flag_effects(piece, register, view) for piece in pieces]
    live_in, is_settled = [_NONE] * len(pieces), False
    while not is_settled:
        is_settled = True
        for piece in reversed(pieces):
            live = _NONE
            for succ in piece.succs:
                live |= live_in[succ.number]
            for hidden_uses, replaced, read in effects[piece.number]:
                if replaced is not None and live:
                    live &= ~replaced
                    if live and view not in hidden_uses:
                        hidden_uses.append(view)
                if read:
                    live |= read
            if live != live_in[piece.number]:
                live_in[piece.number], is_settled = live, False


def _flag_effects(
    piece: Piece, register: str, view: RegisterView
) -> list[tuple[list[RegisterView], StatusFlag | None, StatusFlag]]:
    """From the last step to the first: its hidden uses, what it replaces if it is a writer, and what it reads."""
    effects = []
    for step in reversed(piece.steps):
        read, replaced = _NONE, None
        for use in step.uses:
            if use.view is view and not use.is_undef:
                read = flags_read(step.instruction, register)
        if step.touches_all:
            read = _ALL
        if step.clobbers and view.cells[0] in step.clobbers:  # nothing can be relied on to pass a callee
            replaced = _ALL
        elif view in step.hidden_defs or any(written.view is view for written in step.defs):
            replaced = flags_replaced(step.instruction, register)
        if replaced is not None and step.is_predicated:
            replaced = _NONE
        if read or replaced is not None:
            effects.append((step.hidden_uses, replaced, read))
    return effects


def flags_replaced(instruction: MachineInstruction, register: str) -> StatusFlag:
    """Those that an instruction which writes the register is sure to set, if it runs."""
    if register == X86_FLAGS and _X86_SHIFT.match(instruction.opcode):
        *_, count = 0, *instruction.values(OperandKind.IMMEDIATE)
        period = 64 if "64" in instruction.opcode else 32  # the count wraps around
        return _ALL & ~_O if count % period else _NONE
    if register == ARM_FLAGS and _ARM_SHIFT.match(instruction.opcode):
        count, *_ = *instruction.values(OperandKind.IMMEDIATE), 0
        return _C | _Z | _S if count else _Z | _S
    return _listed(instruction.opcode, _SET_BY[register])


def flags_kept(opcode: str, register: str) -> StatusFlag:
    return _listed(opcode, _KEPT_BY[register])


@cache
def _listed(opcode: str, entries: tuple[tuple[str, StatusFlag], ...]) -> StatusFlag:
    return next((flags for pattern, flags in entries if re.match(pattern, opcode)), _NONE)


def flags_read(instruction: MachineInstruction, register: str) -> StatusFlag:
    """Of an instruction that reads the register."""
    if register == ARM_FLAGS:
        return _arm_flags_read(instruction)
    if _X86_HAS_CONDITION.match(instruction.opcode):
        *_, code = -1, *instruction.values(OperandKind.IMMEDIATE)
        return _X86_CONDITIONS[code // 2] if code in range(2 * len(_X86_CONDITIONS)) else _ALL
    return _C if _X86_READS_CARRY.match(instruction.opcode) else _ALL


def _arm_flags_read(instruction: MachineInstruction) -> StatusFlag:
    """A predicate is a condition, and then the register."""
    read = _C if _ARM_READS_CARRY.match(instruction.opcode) else _NONE
    flags = [operand for operand in instruction.registers if operand.name == ARM_FLAGS]
    is_writer = any(operand.is_def for operand in flags)  # under a predicate, it lists them as read too
    if not read and not is_writer and any(operand.is_implicit for operand in flags):
        return _ALL  # it reads more than its predicate, as MRS does, and the MOV that RRX becomes
    for code, operand in pairwise(instruction.operands):
        if not isinstance(code, ValueOperand) or not isinstance(operand, RegisterOperand):
            continue
        is_predicate = operand.name == ARM_FLAGS and operand.reads and not operand.is_implicit
        if is_predicate and code.value in range(2 * len(_ARM_CONDITIONS)):
            return read | _ARM_CONDITIONS[int(code.value) // 2]
    return read or _ALL


def kind_of_comparison(opcode: str) -> str | None:
    """On any target. Two of one kind set the flags alike, as CMP and SUB do."""
    found = _COMPARISON.match(opcode)
    return found.lastgroup if found else None
