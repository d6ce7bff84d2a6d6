"""Instructions that use registers which their operands do not list. Each is taken to read and write every register.

It fails closed: a real instruction with unknown effects and no register in its description is one of them, as a system
call is, and so is a hint whose number is not known to be harmless.
"""

from __future__ import annotations

import re
from functools import cache

from declsched.formats.mir.modes import NZCV, has_unknown_effects
from declsched.formats.mir.syntax import ASSEMBLY, MachineInstruction, OperandKind
from declsched.formats.mir.target import Target

_SYSTEM_CALL = re.compile(r"t?2?(?:SVC|HVC|SMC)")  # Arm describes these as calls
_BREAKPOINT = re.compile(r"INT3|t?BKPT")  # what llc makes of llvm.debugtrap, which changes no register
_HINT = re.compile(r"t?2?HINT")
_HARMLESS_HINTS = (0, 1, 2, 3, 4, 5, 32, 34, 36, 38)  # NOP, those that wait and wake, and BTI
_MOVES_FLAGS = re.compile(r"(?:t2)?M(?:RS|SR)(?:_AR|_M|i|sys)?|RDFLAGS\d+")
_LAST_PSR = 3  # among the special registers of Arm's M profile
_SHIFTED = re.compile(r"\w+si|t2\w+rs|t2MVNs")
_SHIFTED_INDEX = re.compile(r"(?:LD|ST)RB?(?:rs|T?_(?:PRE|POST)_REG)")
_RRX = 5  # the kind of shift that reads the carry
_SHIFT_OF_AN_INDEX = 13  # the bit at which an address has its kind of shift


def uses_unlisted_registers(instruction: MachineInstruction, target: Target) -> bool:
    name, flags = instruction.opcode, target.opcode(instruction.opcode).flags
    if "call" in flags and "return" not in flags:
        # A routine such as __riscv_save_0 makes the frame of its caller, and saves its registers.
        is_for_frame = not {"frame-setup", "frame-destroy"}.isdisjoint(instruction.flags)
        return is_for_frame or bool(_SYSTEM_CALL.fullmatch(name))
    if not _is_suspect(name, target):
        return False
    number: int = next(iter(instruction.values(OperandKind.IMMEDIATE)), -1)
    if _HINT.fullmatch(name):
        return number not in _HARMLESS_HINTS
    if _is_bare(name, target):
        return True
    is_write = "MSR" in name
    for operand in instruction.registers:
        if operand.is_implicit and operand.name in target.status and operand.is_def == is_write:
            return False  # LLVM lists the flags where it has meant to move them
    if _MOVES_FLAGS.fullmatch(name):
        if target.name == "aarch64":
            return number == NZCV
        return not name.endswith("_M") or number % 256 <= _LAST_PSR
    shift = number >> _SHIFT_OF_AN_INDEX if _SHIFTED_INDEX.fullmatch(name) else number
    return shift % 8 == _RRX


@cache
def _is_suspect(name: str, target: Target) -> bool:
    is_shifted = target.name == "arm" and bool(_SHIFTED.fullmatch(name) or _SHIFTED_INDEX.fullmatch(name))
    return is_shifted or _is_bare(name, target) or bool(_HINT.fullmatch(name) or _MOVES_FLAGS.fullmatch(name))


def _is_bare(name: str, target: Target) -> bool:
    opcode = target.opcode(name)
    if name in ASSEMBLY or "pseudo" in opcode.flags or opcode.implicit_uses or opcode.implicit_defs:
        return False
    has_register = any(operand.register_class and not operand.is_predicate for operand in opcode.operands)
    return not has_register and not _BREAKPOINT.fullmatch(name) and has_unknown_effects(name, target)
