"""The merges that a proposal should keep: those that were given, and those that an earlier try found useful."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from declsched.analysis.flow import Flow
from declsched.analysis.loops import Loops
from declsched.ir.model import ENTRY, Function
from declsched.repairs.structurizer.cfg import Cfg, CfgView
from declsched.support.graphs import ranks


@dataclass(slots=True)
class KeptMerges:
    """Each table is by header. A kept merge is an edge of the structural graph, so it shapes the dominator tree."""

    selections: dict[int, int] = field(default_factory=dict)
    loop_merges: dict[int, int] = field(default_factory=dict)
    continues: dict[int, int] = field(default_factory=dict)

    @property
    def tables(self) -> tuple[dict[int, int], ...]:
        return self.loop_merges, self.continues, self.selections

    def edges(self) -> Iterator[tuple[int, int]]:
        return (pair for table in self.tables for pair in table.items())

    def apart_from(self, blocks: Collection[int]) -> KeptMerges:
        tables = (self.selections, self.loop_merges, self.continues)
        return KeptMerges(
            *({h: b for h, b in table.items() if h not in blocks and b not in blocks} for table in tables)
        )

    def __or__(self, other: KeptMerges) -> KeptMerges:
        return KeptMerges(
            self.selections | other.selections,
            self.loop_merges | other.loop_merges,
            self.continues | other.continues,
        )


def as_given(function: Function, distrusted: Collection[int]) -> KeptMerges:
    """Of two merges on one header, the first counts."""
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
    merges = _with_loops_put_right(merges, plain, loops)

    def may_end(header: int, block: int) -> bool:
        if block not in tree:
            return block != header
        is_in_step = around[block] < 0 or loops.contains(around[block], header)
        return block != header and tree.is_ancestor(header, block) and is_in_step

    def may_continue(header: int, block: int) -> bool:
        return block != header and (block not in tree or around[block] == header)

    def branches(header: int) -> bool:
        return cfg.is_switch(header) or len(cfg.edges[header]) > 1

    kept = KeptMerges(
        {
            header: block
            for header, block in merges.selections.items()
            if branches(header) and may_end(header, block)
        },
        {
            h: block
            for h, block in merges.loop_merges.items()
            if may_end(h, block) and not loops.contains(h, block)
        },
        {header: block for header, block in merges.continues.items() if may_continue(header, block)},
    )
    taken: set[int] = set()
    for table in (kept.continues, kept.loop_merges, kept.selections):
        for header in sorted(table, key=plain.rank.__getitem__):
            if table[header] in taken:
                del table[header]
            else:
                taken.add(table[header])
    return kept


def _with_loops_put_right(merges: KeptMerges, plain: CfgView, loops: Loops) -> KeptMerges:
    """A loop merge that slipped from its header still says where its loop ends."""
    put, tree = merges | KeptMerges(), plain.tree
    headers = set(loops.headers)
    for header, target in merges.continues.items():
        meant = loops.innermost[target]
        if header in tree and target in tree and header not in headers:
            merge = put.loop_merges.pop(header, None)
            del put.continues[header]
            if meant >= 0 and meant not in put.continues and merge is not None:
                put.loop_merges[meant], put.continues[meant] = merge, target
    return put


def hollow_loops(function: Function) -> KeptMerges:
    """A dead block that branches back, as the layout has it, may be the continue target of a loop that never
    goes round. Front ends write such a loop for the sake of its breaks."""
    assert function.schedule is not None
    flow, merges = Flow(function), KeptMerges()
    place = ranks(function.schedule.layout, len(function.blocks))
    taken = {ENTRY, *flow.loops.headers, *(merge.header for merge in function.merges)}
    named = {block for merge in function.merges for block in merge.operands}
    for block in set(range(len(place))).difference(flow.rpo, named):
        for header in flow.succs[block]:
            if (
                header in flow.dominators
                and header not in taken
                and flow.succs[header]
                and place[header] < place[block]
            ):
                merges.continues.setdefault(header, block)
    return merges


def compatible(merges: KeptMerges, cfg: Cfg) -> tuple[KeptMerges, CfgView]:
    """Without the kept merges that cross another, and with the structural graph of the rest."""
    while True:
        view = cfg.view([*cfg.declared_edges(), *merges.edges()])
        parent, rank = view.tree.parent, view.rank

        def goes_round(header: int, view: CfgView = view) -> bool:
            return any(view.rank[pred] >= view.rank[header] for pred in view.preds[header])

        kept = KeptMerges(
            {h: block for h, block in merges.selections.items() if parent[block] == h and rank[h] >= 0},
            {h: block for h, block in merges.loop_merges.items() if parent[block] == h and goes_round(h)},
            {h: block for h, block in merges.continues.items() if parent[block] == h and goes_round(h)},
        )
        if kept == merges:
            return kept, view
        merges = kept
