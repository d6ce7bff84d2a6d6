"""Debug markers, which describe the instructions that follow them up to the end of the block."""

from __future__ import annotations

from declsched.formats.spirv.grammar import SHADER_DEBUG_INFO
from declsched.formats.spirv.instruction import EXTENDED, OLD_DEBUG_SETS, Instruction
from declsched.formats.spirv.module import SpirvModule

# Each marker, and the one that ends its effect.
ENDED_BY = {"OpLine": "OpNoLine", "DebugScope": "DebugNoScope", "DebugLine": "DebugNoLine"}
NUMBERS = {"DebugNoScope": 24, "DebugNoLine": 104}
_CHANNELS = {marker: marker for marker in ENDED_BY} | {end: marker for marker, end in ENDED_BY.items()}


def debug_name(module: SpirvModule, instruction: Instruction) -> str:
    """The name of an instruction from a set of debug information. Empty for any other."""
    set_name, name = module.extended_name(instruction)
    return name if set_name in OLD_DEBUG_SETS or set_name.startswith(SHADER_DEBUG_INFO) else ""


def channel(module: SpirvModule, instruction: Instruction) -> tuple[str, bool] | None:
    """For a marker: which kind it is, and whether it starts a stretch rather than ends one."""
    name = debug_name(module, instruction) if instruction.op in EXTENDED else instruction.op
    return (_CHANNELS[name], name in ENDED_BY) if name in _CHANNELS else None


def may_stand_among_phis(module: SpirvModule, instruction: Instruction) -> bool:
    return instruction.op in ("OpLine", "OpNoLine") or module.extended_name(instruction)[0] in OLD_DEBUG_SETS
