"""States a function in the vocabulary of rules/facts.lp."""

from __future__ import annotations

from dataclasses import dataclass

from declsched.analysis.flow import Flow
from declsched.engines.facts import Facts, quoted
from declsched.ir.model import ENTRY, Block, Dialect, Effect, Function, Merge, Node, Ref, Role

ROLE_PREDICATES = {
    Role.PHI: "phi",
    Role.VARIABLE: "variable",
    Role.MARKER: "marker",
    Role.MERGE: "merge_instruction",
    Role.TERMINATOR: "terminator",
}


@dataclass(frozen=True, slots=True)
class Numbering:
    """Gives a function a run of integers, blocks first, so that several can share one grounding."""

    function: Function
    flow: Flow
    first_block: int = 0

    @property
    def first_node(self) -> int:
        return self.first_block + len(self.function.blocks)

    @property
    def end(self) -> int:
        return self.first_node + len(self.function.nodes)

    def term(self, term: Ref | int | str) -> int | str:
        if isinstance(term, Ref):
            return term.number + (self.first_node if term.kind == "node" else self.first_block)
        return quoted(term) if isinstance(term, str) else term

    def ref(self, number: int) -> Ref:
        if number < self.first_node:
            return Ref("block", number - self.first_block)
        return Ref("node", number - self.first_node)


def state_function(facts: Facts, numbering: Numbering) -> None:
    state_graph(facts, numbering)
    state_nodes(facts, numbering)
    state_schedule(facts, numbering)
    if "token_use" in numbering.function.facts:
        state_loops(facts, numbering)
    for predicate, rows in numbering.function.facts.items():
        facts.extend(predicate, [tuple(map(numbering.term, row)) for row in rows])


def state_graph(facts: Facts, numbering: Numbering) -> None:
    function, flow, base = numbering.function, numbering.flow, numbering.first_block
    blocks, tree = list(enumerate(function.blocks, base)), flow.dominators
    facts.tables.update({str(flag): [()] for flag in sorted(function.dialect)})
    facts.add("entry", base + ENTRY)
    facts.extend("block", [(number,) for number, _ in blocks])
    facts.extend("branch", [(number, base + succ) for number, block in blocks for succ in block.succs])
    for number, block in blocks:
        if block.switch or len(block.succs) > 1:
            facts.extend("target", [(number, index, base + succ) for index, succ in enumerate(block.succs)])
        if block.switch:
            facts.add("switch", number)
    facts.extend("idom", [(base + block, base + tree.parent[block]) for block in tree.preorder[1:]])
    facts.extend("subtree", [(base + block, tree.first[block], tree.last[block]) for block in tree.preorder])
    for merge in function.merges:
        state_merge(facts, merge, base)
    if Dialect.STRUCTURED in function.dialect:
        _state_structure(facts, numbering)
    if Dialect.CONTIGUOUS_LOOPS in function.dialect:
        state_loops(facts, numbering)


def state_merge(facts: Facts, merge: Merge, base: int = 0) -> None:
    if merge.continue_target is None:
        facts.add("selection_merge", base + merge.header, base + merge.block)
    else:
        facts.add("loop_merge", base + merge.header, base + merge.block, base + merge.continue_target)


def _state_structure(facts: Facts, numbering: Numbering) -> None:
    function, flow, base = numbering.function, numbering.flow, numbering.first_block
    tree = flow.structural_dominators
    facts.extend(
        "structural_parent", [(base + block, base + tree.parent[block]) for block in tree.preorder[1:]]
    )
    rank = flow.structural_ranks(function.schedule.layout if function.schedule else range(len(flow.succs)))
    facts.extend("rank", enumerate(rank, base))
    edges = ((block, succ) for block, succs in enumerate(flow.succs) for succ in succs)
    facts.extend(
        "back_edge", [(base + block, base + succ) for block, succ in edges if rank[succ] <= rank[block]]
    )


def state_nodes(facts: Facts, numbering: Numbering) -> None:
    blocks, base = numbering.first_block, numbering.first_node
    nodes = list(enumerate(numbering.function.nodes, base))
    facts.extend("node", [(number,) for number, _ in nodes])
    facts.extend("uses", [(number, base + value) for number, node in nodes for value in node.inputs])
    facts.extend("after", [(number, base + earlier) for number, node in nodes for earlier in node.after])
    facts.extend("pinned", [(number, blocks + node.pin) for number, node in nodes if node.pin is not None])
    facts.extend(
        "glued", [(number, base + node.glued_to) for number, node in nodes if node.glued_to is not None]
    )
    facts.extend("local", [(number, node.local) for number, node in nodes if node.local])
    for number, node in nodes:
        if node.only_in is not None:
            facts.add("confined", number)
            facts.extend("allowed", [(number, blocks + block) for block in sorted(node.only_in)])
    facts.extend("ahead_of", [(number, base + later) for number, node in nodes for later in node.ahead_of])
    facts.extend("behind", [(number, base + earlier) for number, node in nodes for earlier in node.behind])
    incoming, ordinary = [], Role.ORDINARY
    for number, node in nodes:
        if node.role is not ordinary:
            facts.add(ROLE_PREDICATES[node.role], number)
            for index, (pred, value) in enumerate(node.incoming):
                incoming.append(
                    (number, index, blocks + pred, -1 if isinstance(value, str) else base + value)
                )
    facts.extend("incoming", incoming)
    tied = [(number, node) for number, node in nodes if node.below is not None]
    facts.extend("below", [(number, blocks + node.below) for number, node in tied if node.below is not None])
    # A pinned node cannot move, so no built-in rule asks about its effects.
    facts.extend("effect", [(number, effect) for number, node in tied for effect in sorted(node.effects)])
    if any(Effect.WRITES in node.effects for _, node in tied):
        state_loops(facts, numbering)


def state_loops(facts: Facts, numbering: Numbering) -> None:
    loops, base = numbering.flow.loops, numbering.first_block
    outer = loops.forest.parent
    facts.extend(
        "in_loop", [(block, base + loop) for block, loop in enumerate(loops.innermost, base) if loop >= 0]
    )
    facts.extend(
        "outer_loop", [(base + loop, base + outer[loop]) for loop in loops.headers if outer[loop] >= 0]
    )


def state_schedule(facts: Facts, numbering: Numbering) -> None:
    schedule, blocks, base = numbering.function.schedule, numbering.first_block, numbering.first_node
    if schedule is None:
        return
    facts.extend("laid_out", [(blocks + block, index) for index, block in enumerate(schedule.layout, blocks)])
    facts.extend(
        "position",
        [
            (base + node, block, index)
            for block, nodes in enumerate(schedule.order, blocks)
            for index, node in enumerate(nodes)
        ],
    )


def state_names(facts: Facts, numbering: Numbering) -> None:
    """What only people and their own rules read."""
    function, base = numbering.function, numbering.first_node
    items: list[Block | Node] = [*function.blocks, *function.nodes]
    facts.extend(
        "name", [(number, quoted(item.name)) for number, item in enumerate(items, numbering.first_block)]
    )
    facts.extend("op", [(number, quoted(node.op)) for number, node in enumerate(function.nodes, base)])
    untied = [(number, node) for number, node in enumerate(function.nodes, base) if node.below is None]
    facts.extend("effect", [(number, effect) for number, node in untied for effect in sorted(node.effects)])
