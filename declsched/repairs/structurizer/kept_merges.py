"""The operands of OpSelectionMerge and OpLoopMerge that the structurizer should keep, where it would choose its own.

They come from the input (`as_given`), from loops that only its layout suggests (`hollow_loops`), or from an earlier
attempt of the structurizer on the same function. They are sifted twice. `feasible` keeps each that could hold by itself
in the plain CFG, which has only the branches as edges, by dominance and loop nesting. `compatible` adds them all as
edges, beside those of the constructs that the structurizer has made so far. It drops each whose header is then not the
immediate dominator of the block that it names, and repeats until none is dropped.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from enum import Enum

from declsched.analysis.flow import Flow
from declsched.analysis.loops import Loops
from declsched.ir.model import ENTRY, Function
from declsched.repairs.structurizer.cfg import Cfg, CfgView
from declsched.repairs.subtrees import natural_headers
from declsched.support.graphs import ranks


class MergeOperand(Enum):
    """Each is named as its table in `KeptMerges` is."""

    LOOP_MERGE = "loop_merges"
    CONTINUE_TARGET = "continues"
    SELECTION_MERGE = "selections"


@dataclass(slots=True)
class KeptMerges:
    """Each table is by header. An entry is an edge of the structural graph, so it shapes the dominator tree."""

    selections: dict[int, int] = field(default_factory=dict)
    loop_merges: dict[int, int] = field(default_factory=dict)
    continues: dict[int, int] = field(default_factory=dict)

    def table(self, operand: MergeOperand) -> dict[int, int]:
        table: dict[int, int] = getattr(self, operand.value)
        return table

    def edges(self) -> Iterator[tuple[int, int]]:
        for operand in MergeOperand:
            yield from self.table(operand).items()

    def filtered(self, keeps: Callable[[MergeOperand, int, int], bool]) -> KeptMerges:
        """`keeps` takes the operand, the header and the block."""
        kept = KeptMerges()
        for operand in MergeOperand:
            for header, block in self.table(operand).items():
                if keeps(operand, header, block):
                    kept.table(operand)[header] = block
        return kept

    def apart_from(self, blocks: Collection[int]) -> KeptMerges:
        return self.filtered(lambda _, header, block: header not in blocks and block not in blocks)

    def copy(self) -> KeptMerges:
        return self | KeptMerges()

    def __bool__(self) -> bool:
        return bool(self.selections or self.loop_merges or self.continues)

    def __or__(self, other: KeptMerges) -> KeptMerges:
        return KeptMerges(
            self.selections | other.selections,
            self.loop_merges | other.loop_merges,
            self.continues | other.continues,
        )


def as_given(function: Function, distrusted: Collection[int]) -> KeptMerges:
    """But for those of the `distrusted` headers. Of two merges on one header, the first counts."""
    merges = KeptMerges()
    for merge in function.merges:
        if merge.header in distrusted:
            continue
        if merge.continue_target is None:
            merges.selections.setdefault(merge.header, merge.block)
        else:
            merges.loop_merges.setdefault(merge.header, merge.block)
            merges.continues.setdefault(merge.header, merge.continue_target)
    return merges


def feasible(merges: KeptMerges, cfg: Cfg, plain: CfgView) -> KeptMerges:
    """Those that could hold, each taken by itself. A block is named once at most."""
    tree, loops = plain.tree, Loops(plain.preds, plain.walk)
    around = loops.forest.parent

    def could_hold(operand: MergeOperand, header: int, block: int) -> bool:
        if block == header:
            return False
        is_unreachable = block not in tree  # SPIR-V lets a merge name such a block
        if operand is MergeOperand.CONTINUE_TARGET:
            return is_unreachable or around[block] == header
        if operand is MergeOperand.LOOP_MERGE and loops.contains(header, block):
            return False
        if (
            operand is MergeOperand.SELECTION_MERGE
            and not cfg.is_switch(header)
            and len(cfg.edges[header]) < 2
        ):
            return False
        enters_no_loop = around[block] < 0 or loops.contains(around[block], header)
        return is_unreachable or (tree.is_ancestor(header, block) and enters_no_loop)

    kept = _with_loops_put_right(merges, plain, loops).filtered(could_hold)
    taken: set[int] = set()
    for table in (kept.continues, kept.loop_merges, kept.selections):
        for header in sorted(table, key=plain.rank.__getitem__):
            if table[header] in taken:
                del table[header]
            else:
                taken.add(table[header])
    return kept


def _with_loops_put_right(merges: KeptMerges, plain: CfgView, loops: Loops) -> KeptMerges:
    """An OpLoopMerge in a block that heads no loop goes to the header of the loop that holds its continue target."""
    put, tree = merges.copy(), plain.tree
    headers = set(loops.headers)
    for header, target in merges.continues.items():
        true_header = loops.innermost[target]
        if header in tree and target in tree and header not in headers:
            merge = put.loop_merges.pop(header, None)
            del put.continues[header]
            if true_header >= 0 and true_header not in put.continues and merge is not None:
                put.loop_merges[true_header], put.continues[true_header] = merge, target
    return put


def hollow_loops(function: Function) -> KeptMerges:
    """A dead block that branches back, as the layout has it, may be the continue target of a loop that never
    goes round. Front ends write such a loop for the sake of its breaks."""
    assert function.schedule is not None
    flow, merges = Flow(function), KeptMerges()
    place = ranks(function.schedule.layout, len(function.blocks))
    taken = {ENTRY, *natural_headers(flow), *(merge.header for merge in function.merges)}
    named = {block for merge in function.merges for block in merge.operands}
    for block in set(range(len(place))).difference(flow.rpo, named):
        for header in flow.succs[block]:
            is_free = header in flow.dominators and header not in taken
            if is_free and flow.succs[header] and place[header] < place[block]:
                merges.continues.setdefault(header, block)
    return merges


def compatible(merges: KeptMerges, cfg: Cfg) -> tuple[KeptMerges, CfgView]:
    """Without the merges that cross another, and with the structural graph of the rest."""

    def holds(operand: MergeOperand, header: int, block: int) -> bool:
        if view.tree.parent[block] != header:
            return False
        goes_round = any(view.rank[pred] >= view.rank[header] for pred in view.preds[header])
        return operand is MergeOperand.SELECTION_MERGE or goes_round

    while True:
        view = cfg.view([*cfg.declared_edges(), *merges.edges()])
        kept = merges.filtered(holds)
        if kept == merges:
            return kept, view
        merges = kept
