"""The one list of what means nothing in a machine function. All else has a meaning, or has to be equal on both sides.

Besides these: comments, debug instructions, the numbers of blocks, virtual registers and frame objects, the names and
probabilities of blocks, blocks that nothing leads to, and what only sums up the code for later passes and is checked
by `verify` and obligations.py: `killed`, `dead`, `renamable`, `internal`, the live-ins of blocks, and the operands of a BUNDLE.
"""

from __future__ import annotations

ATTRIBUTES = frozenset({"debug-location", "debug-instr-number", "heap-alloc-marker"})  # of an instruction
BLOCK_ATTRIBUTES = ("%ir-block.", "align ", "call-frame-size ")
# Keys of the YAML, at any depth.
KEYS = frozenset(
    """preferred-register virtual-reg occupancy debugInstrRef tracksDebugUserValues debugValueSubstitutions callSites
    entry_values debug-info-variable debug-info-expression debug-info-location""".split()
)
# Keys of the function itself. The last four say what the code shows in any case.
PROPERTIES = frozenset({"alignment", "failsVerification", "tracksRegLiveness", "noPhis", "isSSA", "noVRegs"})
SHRINK_WRAPPING = frozenset({"savePoint", "restorePoint"})  # once the frame is lowered
