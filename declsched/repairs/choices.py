"""States the edits that a repair of the control flow may choose from, as the facts of encodings/asp/repair_structure.lp.

Nothing is chosen here. The solver gets a window of the CFG, in which each intact construct is collapsed to its header,
and three kinds of choice for the editable blocks of that window:

1. Split edges. Each block is offered some landings: new blocks in front of it, to which the solver may divert any of its
   incoming edges (`may_divert`). One spare block, which nothing reaches, is offered as a merge block.
2. Place merge instructions. A block may host a selection merge if it branches, and a loop merge if a back edge leads
   to it. A given merge may move to such a host (`may_host`), and a new one may be added there (`may_add`).
3. Choose their operands. Each host is offered the blocks that it could dominate, ranked with the likeliest first
   (`may_merge`, `may_continue`).

A given merge that can neither move nor name a landing is no choice, and is stated as the plain fact that the rules read.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from functools import partial

from declsched.analysis.flow import Flow
from declsched.checking.vocabulary import merge_fact
from declsched.engines.facts import Facts
from declsched.ir.model import ENTRY, Effect, Function
from declsched.repairs.window import CfgWindow
from declsched.support.graphs import depth_first, ranks


class Choices:
    """New blocks are numbered after the function's own."""

    def __init__(
        self, function: Function, flow: Flow, window: CfgWindow, editable: list[int], most_landings: int
    ) -> None:
        """Merges may change in the `editable` blocks, and each may get up to `most_landings` landings."""
        self._function, self._flow, self.window = function, flow, window
        self._editable = [block for block in editable if block not in window.bridged]
        self._preds: dict[int, list[int]] = {block: [] for block in window.succs}
        for block, succs in window.succs.items():
            for succ in succs:
                self._preds[succ].append(block)
        self._rank, self._walk_root = _reverse_postorder(function, flow)
        self._has_convergent_nodes = any(Effect.CONVERGENT in node.effects for node in function.nodes)
        self.landings: dict[int, int] = {}  # each new block, and the one that it stands in front of
        self.has_every_landing = True  # so that a higher `most_landings` would offer nothing more
        for block in self._editable:
            # One for each edge into the block, one for each merge that names it, and one to split it.
            merges_naming_it = sum(block in merge.operands for merge in window.merges.values())
            useful_landings = 0 if block == ENTRY else len(self._preds[block]) + merges_naming_it + 1
            self.has_every_landing &= useful_landings <= most_landings
            for _ in range(min(useful_landings, most_landings)):
                self.landings[len(function.blocks) + len(self.landings)] = block
        self.spare = len(function.blocks) + len(self.landings) if most_landings else None

    def facts(self) -> Facts:
        facts = self.graph_facts()
        hosts = {"selection": self._selection_hosts(), "loop": self._loop_hosts()}
        movable = set(self._editable) - self.window.collapsed.keys()  # their merges may move or change
        # For each host, the operands of the given merges that it may take, with their landings.
        operands: dict[int, set[int]] = {header: set() for headers in hosts.values() for header in headers}
        for index, merge in self.window.merges.items():
            kind = "selection" if merge.continue_target is None else "loop"
            named = self._with_landings(merge.operands)
            if merge.header not in movable and named == set(merge.operands):
                facts.extend(*merge_fact(merge))
                continue
            headers = [merge.header, *hosts[kind]] if merge.header in movable else [merge.header]
            facts.add("given", index, kind, merge.header, merge.block)
            facts.extend("given_continue", [(index, target) for target in merge.operands[1:]])
            facts.extend("may_host", [(header, index) for header in headers])
            for header in headers:
                operands.setdefault(header, set()).update(named)
        for kind, headers in hosts.items():
            facts.extend("may_add", [(header, kind) for header in headers])
        any_editable = self._with_landings(self._editable)
        for header, named in operands.items():
            if header in movable or header in self.landings:
                self._state_operands(facts, header, named | any_editable, with_spare=True)
            else:
                self._state_operands(facts, header, named)
        return facts

    def _state_operands(
        self, facts: Facts, header: int, blocks: Iterable[int], with_spare: bool = False
    ) -> None:
        """The blocks that `header` may name, ranked. It has to dominate them."""
        options = sorted(
            (block for block in blocks if block != header and self._may_name(header, block)),
            key=partial(self._preference, inner=self._blocks_before_last_latch(header)),
        )
        spare = [self.spare] if with_spare and self.spare is not None else []
        facts.extend("may_merge", [(header, block, rank) for rank, block in enumerate(options + spare)])
        targets = [block for block in [header, *options] if self._may_continue(header, block)]
        targets.sort(key=lambda block: -self._rank[self._real_block(block)])
        facts.extend("may_continue", [(header, block, rank) for rank, block in enumerate(targets)])

    def _may_continue(self, header: int, block: int) -> bool:
        """A continue target dominates a back-edge block, unless one of the two is dead."""
        tree, start, real = self._flow.dominators, self._real_block(header), self._real_block(block)
        latches = [pred for pred in self._preds[start] if self.goes_back(pred, start)]
        if real == start or real not in tree:
            return True
        return any(latch not in tree or tree.is_ancestor(real, latch) for latch in latches)

    def graph_facts(self) -> Facts:
        """The blocks and edges, old and new, without any merge."""
        facts, window = Facts(), self.window
        spares = [] if self.spare is None else [self.spare]
        facts.tables.update({str(flag): [()] for flag in self._function.dialect})
        facts.add("entry", ENTRY)
        facts.extend("block", [(block,) for block in [*window.succs, *self.landings, *spares]])
        facts.extend("spare", [(block,) for block in spares])
        facts.extend("returns", [(block,) for block in sorted(window.returning)])
        for block in window.succs:
            self._state_block(facts, block)
        for landing in self.landings:
            self._state_landing(facts, landing)
        return facts

    def _state_block(self, facts: Facts, block: int) -> None:
        """Ranks are doubled, which leaves room for a landing in front of each block."""
        given = self._function.blocks[block]
        facts.add("kept", block)
        if block in self._flow.dominators:
            facts.add("live", block)
        facts.add("rank", block, 2 * self._rank[block] + 1)
        for succ in self.window.succs[block]:
            facts.add("arc", block, succ)
            if predicate := self._back_edge_fact(block, succ):
                facts.add(predicate, block, succ)
        if block in self.window.collapsed:
            facts.add("two_way", block)
        elif given.switch or len(given.succs) > 1:
            facts.extend("listed_way", [(block, index, succ) for index, succ in enumerate(given.succs)])
            if given.switch:
                facts.add("switch", block)
            if given.switch and block in self._editable:
                facts.add("may_reorder", block)

    def _state_landing(self, facts: Facts, landing: int) -> None:
        block = self.landings[landing]
        facts.add("landing", landing, block)
        facts.add("arc", landing, block)
        facts.add("rank", landing, 2 * self._rank[block])
        # The landings of one block may form a chain, in which a higher number comes first.
        outer = [other for other, same in self.landings.items() if same == block and other > landing]
        facts.extend("may_divert", [(source, block, landing) for source in self._preds[block] + outer])
        visible_preds = {source for pred in self._preds[block] for source in self.window.sources(pred, block)}
        if visible_preds == set(self._flow.preds[block]):
            facts.add("may_split", block)

    def goes_back(self, source: int, target: int) -> bool:
        return self._back_edge_fact(source, target) != ""

    def _back_edge_fact(self, source: int, target: int) -> str:
        """Its predicate, or "" for a forward edge. Out of dead code, only the merges can tell which it is."""
        if self._walk_root[source] != self._walk_root[target]:
            return "may_go_back" if target != ENTRY else ""
        return "backward" if self._rank[target] <= self._rank[source] else ""

    def _real_block(self, block: int) -> int:
        """The block that a landing leads to. Any other block is itself."""
        return self.landings.get(block, block)

    def _with_landings(self, blocks: Iterable[int]) -> set[int]:
        wanted = set(blocks)
        return wanted | {landing for landing, block in self.landings.items() if block in wanted}

    def _selection_hosts(self) -> list[int]:
        blocks = self._function.blocks
        branching = [
            block for block in self._editable if blocks[block].switch or len(blocks[block].succs) > 1
        ]
        return [block for block in branching if block not in self.window.collapsed]

    def _loop_hosts(self) -> list[int]:
        targets = [
            block
            for block in self._editable
            if any(self.goes_back(pred, block) for pred in self._preds[block])
        ]
        return sorted(self._with_landings(targets) - self.window.collapsed.keys())

    def _may_name(self, header: int, block: int) -> bool:
        """Whether `block` could be the merge block or the continue target of `header`."""
        tree, above = self._flow.dominators, self._real_block(header)
        ends = self._preds[self.landings[block]] if block in self.landings else [block]
        if block == above and header not in self.landings:
            return False
        if above not in tree:
            # The rules pass over dead code, so they would not notice a merge that points backwards.
            real = self._real_block(block)
            return real not in tree and (
                self._walk_root[real] != self._walk_root[above] or self._rank[real] >= self._rank[above]
            )
        return block != ENTRY and any(end not in tree or tree.is_ancestor(above, end) for end in ends)

    def _preference(self, block: int, inner: Container[int]) -> tuple[int, ...]:
        """The sort key of a merge block. Dead blocks come first, as they were most likely put there for that.

        Then come the blocks outside `inner`, and then the highest in the dominator tree, which people write.
        """
        tree, real = self._flow.dominators, self._real_block(block)
        if real not in tree:
            return 0, self._rank[real]
        size = tree.last[real] - tree.first[real]
        return 1, real in inner, tree.depth[real], -size, -self._rank[real], block

    def _blocks_before_last_latch(self, header: int) -> Container[int]:
        """The blocks laid out ahead of the header's last latch, if a convergent operation could tell the difference."""
        assert self._function.schedule is not None
        start, layout = self._real_block(header), self._function.schedule.layout
        latches = [
            pred
            for pred in self._flow.preds[start]
            if self._has_convergent_nodes and self.goes_back(pred, start)
        ]
        return set(layout[: max(map(layout.index, latches), default=0)])


def _reverse_postorder(function: Function, flow: Flow) -> tuple[list[int], list[int]]:
    """Reverse post-order of the branches alone, as the given merges may be wrong. Dead code comes last.

    Also returns the block that the walk began at when it found each block.
    """
    assert function.schedule is not None
    layout = function.schedule.layout
    walk = depth_first(flow.succs, [ENTRY, *(block for block in layout if not flow.preds[block]), *layout])
    root = list(range(len(layout)))
    for block in walk.preorder:
        root[block] = block if walk.parent[block] < 0 else root[walk.parent[block]]
    found = ranks(walk.preorder, len(layout))
    order = walk.postorder[::-1]
    return ranks(sorted(order, key=lambda block: found[root[block]]), len(layout)), root
