"""How a message names an instruction that has no result to go by."""

from __future__ import annotations

from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.module import SpirvModule

# {0} is the first id that the instruction names, and {1} the second.
_PHRASES = {
    "OpStore": "the store to {0}",
    "OpAtomicStore": "the atomic store to {0}",
    "OpCopyMemory": "the copy from {1} to {0}",
    "OpCopyMemorySized": "the copy from {1} to {0}",
    "OpImageWrite": "the write to the image {0}",
    "OpControlBarrier": "the control barrier",
    "OpMemoryBarrier": "the memory barrier",
    "OpBranch": "the branch to {0}",
    "OpBranchConditional": "the branch on {0}",
    "OpSwitch": "the switch on {0}",
    "OpReturn": "the return",
    "OpReturnValue": "the return of {0}",
    "OpSelectionMerge": "the OpSelectionMerge for {0}",
    "OpLoopMerge": "the OpLoopMerge for {0}",
    "OpLine": "an OpLine",
    "OpNoLine": "an OpNoLine",
}
_THROUGH_A_POINTER = ("OpStore", "OpAtomicStore", "OpCopyMemory", "OpCopyMemorySized")
_LONGEST_CHAIN = 8  # dead code may hold a cycle of them


def describe(module: SpirvModule, instruction: Instruction) -> str:
    op, ids = instruction.op, instruction.ids
    phrase = _PHRASES.get(op) or (f"the {op} on {{0}}" if ids else f"the {op}")
    if op in _THROUGH_A_POINTER:
        return phrase.format(*[_pointer(module, name) for name in ids[:2]])
    return phrase.format(*ids[:1])


def _pointer(module: SpirvModule, pointer: str) -> str:
    """With the user's name for the variable that it points into."""
    base = pointer
    for _ in range(_LONGEST_CHAIN):
        chain = module.definitions.get(base)
        if chain is None or not chain.op.endswith("AccessChain") or len(chain.ids) < 2:
            break
        base = chain.ids[1]
    name = module.names.get(base) if base[1:].isdigit() else None
    if base == pointer:
        return f"{pointer} ({name})" if name else pointer
    return f"{pointer} (in {name or base})"
