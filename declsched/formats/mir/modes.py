"""State of the processor for which LLVM has no register, and which changes what instructions do or records what they did.

Such are x86's segment bases, AArch64's thread pointer and streaming mode, the saturation flags, MVE's tail predicate and
AMDGPU's register index. All of it counts as one register. Both rules fail closed: whatever has side effects may set or
inspect it, unless it is known not to, and whatever is more than arithmetic on general registers depends on it.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache

from declsched.formats.mir.syntax import (
    ASSEMBLY,
    NO_REGISTER,
    MachineFunction,
    MachineInstruction,
    OperandKind,
)
from declsched.formats.mir.target import Target

_VOLATILE = 1  # among the bits of the effects of inline assembly
NZCV = 55824  # as the operand of AArch64's MRS and MSR
# These count even as branches, and even with a memory operand.
_SETTERS = re.compile(
    r"MVE_\w*(?:LSTP|L[EC]TP)|POP[FG]S|L[FG]S\d|MOV16sm|F?X(?:RSTOR|SAVE)|VL(?:LD|ST)M|V(?:LD|ST)R_FP"
)
# What compilers emit with side effects, and yet leaves the state alone: fences, hints, the frame's upkeep, and the like.
_HARMLESS = {
    "x86_64": r"I?DIV\d|MULX|[LSM]FENCE|OR32mi8Locked|PAUSE|PREFETCH|ENDBR|VZEROUPPER|VASTART_SAVE|LEAVE|REP_[MS]"
    r"|(?:PUSH|POP)(?:\d+[rim]|P64r|2)|[A-Z]+_F(?:[\dpPrI]|$)|FLDCW|FNSTCW|WAIT",
    "aarch64": r"[DI][MS]B|CLREX|CMP_SWAP|PRFU?M|HINT|PAC|AUT|XPAC|PAUTH_|JumpTableDest|SMOVv"
    r"|[A-Z\d]+_(?:M[PX]|ZPM|M$)",  # the last work on the tiles of SME
    "arm": r"(?:t2?)?(?:[DI][MS]B|CLREX|CMP_SWAP|PL[DI]|HINT|IT$|(?:ADD|SUB)(?:r?[sS][pP]|frame)|PUSH|POP|LEApcrel|ADR"
    r"|[SU]BFX|RS[BC]rr|ADC|SBC|CMPhir|MOVT?i16|DLS|DoLoop|WhileLoop)|V(?:BI[FT]|BSL|TB[LX]|TRN|UZP|ZIP|SWP)",
    "riscv": r"FENCE|Pseudo(?:Masked)?(?:Atomic|CmpXchg)|PREFETCH|PseudoVSET|(?:Read|Write|Swap)F(?:RM|FLAGS)|WriteVXRM",
    "amdgcn": r"(?!S_SET(?!PRIO)|S_ALLOC_VGPR)",  # LLVM has $mode, $m0 and $exec for what others set
}
_HARMLESS_ANYWHERE = re.compile(r"G_|LIFETIME_|MEMBARRIER|\w+_LABEL|CFI_|FAKE_USE|PSEUDO_PROBE|SEH_|BUNDLE")
# General registers and flags, and their classes.
_GENERAL = {
    "x86_64": r"\$(?:[re]?(?:[a-d][xlh]|[sd]il?|[sb]pl?|ip)|r\d+[bwd]?|eflags|ssp)$|gr(?:8|16|32|64)",
    "aarch64": r"\$(?:[wx](?:\d+|zr)|w?sp|fp|lr|nzcv)$|(?:tc)?gpr",
    "arm": r"\$(?:r\d+|sp|lr|pc|cpsr|itstate)$|[rth]?(?:c?gpr)",
    "riscv": r"\$x\d+$|gpr",
    "amdgcn": r"\$(?:sgpr|scc|vcc|exec|m0)|s(?:reg|gpr)",
}
# Opcodes that depend on the state, though they name only those.
_DEPENDENT = {
    "aarch64": r"MOVbaseTLS|LOAD_STACK_GUARD|(?:ADD|RD)S?[VP]L|\w+_[XW]Pi",
    "arm": r"(?:t2)?(?:[SU]SAT|QD?(?:ADD|SUB)$|SML[AS]|SMU[AS]D|SEL$|[SU](?:ADD|SUB|ASX|SAX))|MVE_|LOAD_STACK_GUARD",
    "x86_64": r"LOAD_STACK_GUARD",
}


def _family(target: Target) -> str:
    return "riscv" if target.name.startswith("riscv") else target.name


def _is_empty(assembly: MachineInstruction) -> bool:
    return assembly.values(OperandKind.SYMBOL)[:1] == ['&""']


def sets_modes(function: MachineFunction, opcodes: Collection[str], target: Target) -> bool:
    """Whether any of its instructions may. Most functions have no opcode that could."""
    suspects = {name for name in opcodes if _SETTERS.match(name) or has_unknown_effects(name, target)}
    suspects.update(set(opcodes).intersection(ASSEMBLY))
    for block in function.blocks if suspects else ():
        for instruction in block.instructions:
            for member in (instruction, *instruction.bundled):
                if member.opcode in suspects and may_set_modes(member, target):
                    return True
    return False


def may_set_modes(instruction: MachineInstruction, target: Target) -> bool:
    """Or inspect them. A callee is taken to leave them as they were."""
    if instruction.opcode in ASSEMBLY:
        effects, *_ = *instruction.values(OperandKind.IMMEDIATE), _VOLATILE
        return bool(effects & _VOLATILE) and not _is_empty(instruction)
    if _SETTERS.match(instruction.opcode):
        return True
    if instruction.memory or not has_unknown_effects(instruction.opcode, target):
        return False
    return instruction.opcode not in ("MRS", "MSR") or instruction.values(OperandKind.IMMEDIATE) != [NZCV]


@cache
def has_unknown_effects(opcode: str, target: Target) -> bool:
    flags, harmless = target.opcode(opcode).flags, _HARMLESS.get(_family(target))
    if "side_effects" not in flags or not flags.isdisjoint(("call", "return", "branch", "trap", "meta")):
        return False
    if opcode in target.call_frame or _HARMLESS_ANYWHERE.match(opcode):
        return False
    return not (harmless and re.match(harmless, opcode))


def depends_on_modes(instruction: MachineInstruction, function: MachineFunction, target: Target) -> bool:
    if instruction.opcode in ("COPY", "IMPLICIT_DEF"):
        return False
    if instruction.opcode in ASSEMBLY:
        return not _is_empty(instruction)
    family = _family(target)
    if family not in _GENERAL or (family in _DEPENDENT and re.match(_DEPENDENT[family], instruction.opcode)):
        return True
    for operand in instruction.registers:
        name = function.classes.get(operand.name, operand.name)
        if name != NO_REGISTER and not re.match(_GENERAL[family], name):
            return True
    return False
