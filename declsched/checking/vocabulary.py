"""States a function in the vocabulary of rules/facts.lp."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from declsched.analysis.flow import Flow
from declsched.engines.facts import Facts, Row, quoted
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

    def blocks(self) -> Iterator[tuple[int, Block]]:
        return enumerate(self.function.blocks, self.first_block)

    def nodes(self) -> Iterator[tuple[int, Node]]:
        return enumerate(self.function.nodes, self.first_node)


# ---- The rows of each predicate ----


def _branches(numbering: Numbering) -> list[Row]:
    base = numbering.first_block
    return [(number, base + succ) for number, block in numbering.blocks() for succ in block.succs]


def _targets(numbering: Numbering) -> list[Row]:
    return [
        (number, index, numbering.first_block + succ)
        for number, block in numbering.blocks()
        if block.switch or len(block.succs) > 1
        for index, succ in enumerate(block.succs)
    ]


def _parents(numbering: Numbering, is_structural: bool = False) -> list[Row]:
    flow, base = numbering.flow, numbering.first_block
    tree = flow.structural_dominators if is_structural else flow.dominators
    return [(base + block, base + tree.parent[block]) for block in tree.preorder[1:]]


def _subtrees(numbering: Numbering) -> list[Row]:
    tree, base = numbering.flow.dominators, numbering.first_block
    return [(base + block, tree.first[block], tree.last[block]) for block in tree.preorder]


def _innermost_loops(numbering: Numbering) -> list[Row]:
    base, innermost = numbering.first_block, numbering.flow.loops.innermost
    return [(block, base + loop) for block, loop in enumerate(innermost, base) if loop >= 0]


def _outer_loops(numbering: Numbering) -> list[Row]:
    base, loops = numbering.first_block, numbering.flow.loops
    outer = loops.forest.parent
    return [(base + loop, base + outer[loop]) for loop in loops.headers if outer[loop] >= 0]


def _uses(numbering: Numbering) -> list[Row]:
    base = numbering.first_node
    return [(number, base + value) for number, node in numbering.nodes() for value in node.inputs]


def _pins(numbering: Numbering) -> list[Row]:
    base = numbering.first_block
    return [(number, base + node.pin) for number, node in numbering.nodes() if node.pin is not None]


def _incoming(numbering: Numbering) -> list[Row]:
    blocks, base = numbering.first_block, numbering.first_node
    return [
        (number, index, blocks + pred, -1 if isinstance(value, str) else base + value)
        for number, node in numbering.nodes()
        if node.incoming
        for index, (pred, value) in enumerate(node.incoming)
    ]


def _effects(numbering: Numbering) -> list[Row]:
    return [(number, effect) for number, node in numbering.nodes() for effect in sorted(node.effects)]


def _names(numbering: Numbering) -> list[Row]:
    items: list[Block | Node] = [*numbering.function.blocks, *numbering.function.nodes]
    return [(number, quoted(item.name)) for number, item in enumerate(items, numbering.first_block)]


def _layout(numbering: Numbering) -> list[Row]:
    schedule, base = numbering.function.schedule, numbering.first_block
    return [(base + block, index) for index, block in enumerate(schedule.layout if schedule else (), base)]


def _positions(numbering: Numbering) -> list[Row]:
    schedule, base = numbering.function.schedule, numbering.first_node
    return [
        (base + node, block, index)
        for block, nodes in enumerate(schedule.order if schedule else (), numbering.first_block)
        for index, node in enumerate(nodes)
    ]


# These have a row for most blocks or nodes, or need an analysis. So they are worth stating only on demand.
_LARGE: dict[str, Callable[[Numbering], list[Row]]] = {
    "block": lambda numbering: list(zip(range(numbering.first_block, numbering.first_node))),
    "branch": _branches,
    "target": _targets,
    "idom": _parents,
    "subtree": _subtrees,
    "structural_parent": partial(_parents, is_structural=True),
    "in_loop": _innermost_loops,
    "outer_loop": _outer_loops,
    "node": lambda numbering: list(zip(range(numbering.first_node, numbering.end))),
    "uses": _uses,
    "pinned": _pins,
    "incoming": _incoming,
    "effect": _effects,
    "name": _names,
    "op": lambda numbering: [(number, quoted(node.op)) for number, node in numbering.nodes()],
    "laid_out": _layout,
    "position": _positions,
}
_WALKED = ("rank", "back_edge")  # one walk gives both
ON_DEMAND = frozenset([*_LARGE, *_WALKED])


def state_on_demand(facts: Facts, numbering: Numbering, predicates: Iterable[str]) -> None:
    """Each of `predicates` that is in ON_DEMAND, whole."""
    wanted = set(predicates)
    for predicate, rows in _LARGE.items():
        if predicate in wanted:
            facts.extend(predicate, rows(numbering))
    if wanted.intersection(_WALKED):
        _state_walk(facts, numbering)


def state_rest(facts: Facts, numbering: Numbering) -> None:
    """All that is not in ON_DEMAND."""
    _state_block_traits(facts, numbering)
    _state_node_traits(facts, numbering)
    _state_own_facts(facts, numbering)


# ---- By topic ----


def state_function(facts: Facts, numbering: Numbering) -> None:
    """What the built-in rules read."""
    state_graph(facts, numbering)
    state_nodes(facts, numbering)
    state_schedule(facts, numbering)
    if "token_use" in numbering.function.facts:
        state_loops(facts, numbering)
    _state_own_facts(facts, numbering)


def state_graph(facts: Facts, numbering: Numbering) -> None:
    dialect = numbering.function.dialect
    _state_block_traits(facts, numbering)
    state_on_demand(facts, numbering, ("block", "branch", "target", "idom", "subtree"))
    if Dialect.STRUCTURED in dialect:
        state_on_demand(facts, numbering, ("structural_parent", *_WALKED))
    if Dialect.CONTIGUOUS_LOOPS in dialect:
        state_loops(facts, numbering)


def state_merge(facts: Facts, merge: Merge, base: int = 0) -> None:
    if merge.continue_target is None:
        facts.add("selection_merge", base + merge.header, base + merge.block)
    else:
        facts.add("loop_merge", base + merge.header, base + merge.block, base + merge.continue_target)


def state_nodes(facts: Facts, numbering: Numbering) -> None:
    state_on_demand(facts, numbering, ("node", "uses", "pinned", "incoming"))
    _state_node_traits(facts, numbering)
    # A pinned node cannot move, so no built-in rule asks about its effects.
    tied = [(number, node) for number, node in numbering.nodes() if node.below is not None]
    facts.extend("effect", [(number, effect) for number, node in tied for effect in sorted(node.effects)])
    if any(Effect.WRITES in node.effects for _, node in tied):
        state_loops(facts, numbering)


def state_loops(facts: Facts, numbering: Numbering) -> None:
    state_on_demand(facts, numbering, ("in_loop", "outer_loop"))


def state_schedule(facts: Facts, numbering: Numbering) -> None:
    state_on_demand(facts, numbering, ("laid_out", "position"))


def state_names(facts: Facts, numbering: Numbering) -> None:
    """What `state_function` leaves out, as only people and their own rules read it."""
    state_on_demand(facts, numbering, ("name", "op"))
    untied = [(number, node) for number, node in numbering.nodes() if node.below is None]
    facts.extend("effect", [(number, effect) for number, node in untied for effect in sorted(node.effects)])


def _state_block_traits(facts: Facts, numbering: Numbering) -> None:
    function, base = numbering.function, numbering.first_block
    facts.tables.update({str(flag): [()] for flag in sorted(function.dialect)})
    facts.add("entry", base + ENTRY)
    facts.extend("switch", [(number,) for number, block in numbering.blocks() if block.switch])
    for merge in function.merges:
        state_merge(facts, merge, base)


def _state_node_traits(facts: Facts, numbering: Numbering) -> None:
    blocks, base, ordinary = numbering.first_block, numbering.first_node, Role.ORDINARY
    roles = [(number, node.role) for number, node in numbering.nodes() if node.role is not ordinary]
    for role, predicate in ROLE_PREDICATES.items():
        facts.extend(predicate, [(number,) for number, each in roles if each is role])
    for number, node in numbering.nodes():
        if node.after or node.ahead_of or node.behind:
            for predicate in ("after", "ahead_of", "behind"):
                facts.extend(predicate, [(number, base + other) for other in getattr(node, predicate)])
        if node.glued_to is not None:
            facts.add("glued", number, base + node.glued_to)
        if node.local:
            facts.add("local", number, node.local)
        if node.below is not None:
            facts.add("below", number, blocks + node.below)
        if node.only_in is not None:
            facts.add("confined", number)
            facts.extend("allowed", [(number, blocks + block) for block in sorted(node.only_in)])


def _state_own_facts(facts: Facts, numbering: Numbering) -> None:
    for predicate, rows in numbering.function.facts.items():
        facts.extend(predicate, [tuple(map(numbering.term, row)) for row in rows])


def _state_walk(facts: Facts, numbering: Numbering) -> None:
    function, flow, base = numbering.function, numbering.flow, numbering.first_block
    rank = flow.structural_ranks(function.schedule.layout if function.schedule else range(len(flow.succs)))
    facts.extend("rank", enumerate(rank, base))
    edges = ((block, succ) for block, succs in enumerate(flow.succs) for succ in succs)
    facts.extend(
        "back_edge", [(base + block, base + succ) for block, succ in edges if rank[succ] <= rank[block]]
    )
