"""The blocks of each region, and the analyses of all of them at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.ir.model import ENTRY, Block, Function, Role
from declsched.support.graphs import reachable, reverse

FIXED = -1


class MalformedRegion(Exception):
    def __init__(self, region: int, cause: str) -> None:
        super().__init__(region, cause)
        self.region, self.cause = region, cause


def owners(function: Function) -> list[int]:
    """The region of each block, or FIXED."""
    succs, spell = [block.succs for block in function.blocks], function.spell_block
    preds, owner = reverse(succs), [FIXED] * len(succs)
    held = {(node.pin, node.role) for node in function.nodes if node.role is not Role.ORDINARY}
    for index, (entry, exit) in enumerate(function.regions):
        members = set(reachable(succs.__getitem__, [entry]))
        faults = [
            *(f"{spell(block)} is in two regions" for block in members if owner[block] != FIXED),
            *(f"it holds {spell(ENTRY)}, the function's entry" for _ in members & {ENTRY}),
            *(
                f"{spell(pred)} branches to its entry {spell(entry)}, which can have no predecessors"
                for pred in preds[entry]
            ),
            *(
                f"it has no exit: {spell(exit)} cannot be reached from {spell(entry)}"
                for _ in {exit} - members
            ),
            *(f"its exit {spell(exit)} has successors" for _ in succs[exit][:1]),
            *_other_entries_and_exits(function, sorted(members), members, preds, exit),
            *(f"its entry {spell(entry)} has a phi" for _ in held & {(entry, Role.PHI)}),
            *(f"its exit {spell(exit)} has a terminator" for _ in held & {(exit, Role.TERMINATOR)}),
            *(
                f"the frequency of {spell(block)} is relative to the host, so it has to be 1"
                for block in (entry, exit)
                if function.blocks[block].freq not in (None, 1)
            ),
        ]
        if faults:
            raise MalformedRegion(index, faults[0])
        for block in members:
            owner[block] = index
    return owner


def _other_entries_and_exits(
    function: Function, blocks: list[int], members: set[int], preds: Sequence[list[int]], exit: int
) -> list[str]:
    spell = function.spell_block
    entries = []
    for block in blocks:
        outside = (pred for pred in preds[block] if pred not in members)
        entries += [f"it has a second entry: {spell(pred)} branches to {spell(block)}" for pred in outside]
    ends = (block for block in blocks if block != exit and not function.blocks[block].succs)
    return entries + [f"it has a second exit: {spell(block)} has no successors" for block in ends]


def flow_of_all(function: Function) -> Flow:
    """One more block leads to the entry and to each region, so that each of them runs once."""
    entries = (ENTRY, *(region.entry for region in function.regions))
    root = Block("", entries, weights=(1,) * len(entries), freq=len(entries))
    return Flow(replace(function, blocks=[*function.blocks, root]), root=len(function.blocks))
