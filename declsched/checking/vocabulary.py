"""States a function in the vocabulary of rules/facts.lp. One table gives the rows of every predicate, for every kind of rule.

Blocks and nodes become integers (`Numbering`), and each predicate is a function from that numbering to its rows. The
sparse predicates are always stated. The dense ones, and dominance, are stated only where a clause reads them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from declsched.analysis.flow import Flow
from declsched.checking.statement import Predicate
from declsched.engines.facts import Facts, Row, quoted
from declsched.ir.model import ENTRY, Block, Function, Merge, Node, Ref, Role

_LARGEST_COST = 2**20
_LARGEST_FREQUENCY = 10**9  # in thousandths
ROLE_PREDICATES = {
    Role.PHI: "phi",
    Role.VARIABLE: "variable",
    Role.MARKER: "marker",
    Role.MERGE: "merge_instruction",
    Role.TERMINATOR: "terminator",
}


@dataclass(frozen=True)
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

    @property
    def order(self) -> list[list[int]]:
        return self.function.schedule.order if self.function.schedule else []

    @cached_property
    def with_roles(self) -> list[tuple[int, Role]]:
        ordinary = Role.ORDINARY
        return [(number, node.role) for number, node in self.nodes() if node.role is not ordinary]

    @cached_property
    def tied(self) -> list[tuple[int, Node]]:
        """The nodes that have more than inputs and a pin. They are few, so several tables share this pass."""
        tied = []
        for number, node in self.nodes():
            is_ordered = node.after or node.ahead_of or node.behind or node.glued_to is not None
            if is_ordered or node.local or node.below is not None or node.only_in is not None:
                tied.append((number, node))
        return tied

    @cached_property
    def ranks(self) -> list[int]:
        schedule = self.function.schedule
        return self.flow.structural_ranks(schedule.layout if schedule else range(len(self.flow.succs)))

    def __contains__(self, number: int) -> bool:
        return self.first_block <= number < self.end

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
    base = numbering.first_node
    return [
        (base + node, block, index)
        for block, nodes in enumerate(numbering.order, numbering.first_block)
        for index, node in enumerate(nodes)
    ]


def _back_edges(numbering: Numbering) -> list[Row]:
    base, rank = numbering.first_block, numbering.ranks
    edges = ((block, succ) for block, succs in enumerate(numbering.flow.succs) for succ in succs)
    return [(base + block, base + succ) for block, succ in edges if rank[succ] <= rank[block]]


def _dominance(numbering: Numbering) -> list[Row]:
    tree, base, rows = numbering.flow.dominators, numbering.first_block, list[Row]()
    for above in tree.preorder:
        below = tree.preorder[tree.first[above] : tree.last[above] + 1]
        rows += [(base + above, base + block) for block in below]
    return rows


def _loop_depths(numbering: Numbering) -> list[Row]:
    loops = numbering.flow.loops
    depths = [0 if loop < 0 else loops.forest.depth[loop] + 1 for loop in loops.innermost]
    return list(enumerate(depths, numbering.first_block))


def _frequencies(numbering: Numbering) -> list[Row]:
    thousandths = [min(round(often * 1000), _LARGEST_FREQUENCY) for often in numbering.flow.frequency]
    return list(enumerate(thousandths, numbering.first_block))


def _costs(numbering: Numbering) -> list[Row]:
    return [(number, min(round(node.cost), _LARGEST_COST)) for number, node in numbering.nodes()]


def _phi_inputs(numbering: Numbering) -> list[Row]:
    return [(phi, pred, value) for phi, _, pred, value in _incoming(numbering) if value != -1]


def _with_role(role: Role, numbering: Numbering) -> list[Row]:
    return [(number,) for number, own in numbering.with_roles if own is role]


def _ordered(relation: str, numbering: Numbering) -> list[Row]:
    base = numbering.first_node
    return [(number, base + other) for number, node in numbering.tied for other in getattr(node, relation)]


def _glued(numbering: Numbering) -> list[Row]:
    base = numbering.first_node
    return [(number, base + node.glued_to) for number, node in numbering.tied if node.glued_to is not None]


def _below(numbering: Numbering) -> list[Row]:
    base = numbering.first_block
    return [(number, base + node.below) for number, node in numbering.tied if node.below is not None]


def _allowed(numbering: Numbering) -> list[Row]:
    base = numbering.first_block
    return [(number, base + block) for number, node in numbering.tied for block in sorted(node.only_in or ())]


def merge_fact(merge: Merge, base: int = 0) -> tuple[str, list[Row]]:
    """Its predicate, and its one row."""
    if merge.continue_target is None:
        return "selection_merge", [(base + merge.header, base + merge.block)]
    return "loop_merge", [(base + merge.header, base + merge.block, base + merge.continue_target)]


def _merges(predicate: str, numbering: Numbering) -> list[Row]:
    facts = [merge_fact(merge, numbering.first_block) for merge in numbering.function.merges]
    return [row for name, (row,) in facts if name == predicate]


# ---- The table ----

_Rows = Callable[[Numbering], list[Row]]

# These are short, and often empty. The checker states them first, to learn which clauses cannot fire.
_SPARSE: dict[Predicate, _Rows] = {
    "entry/1": lambda numbering: [(numbering.first_block + ENTRY,)],
    "switch/1": lambda numbering: [(number,) for number, block in numbering.blocks() if block.switch],
    "selection_merge/2": partial(_merges, "selection_merge"),
    "loop_merge/3": partial(_merges, "loop_merge"),
    **{f"{name}/1": partial(_with_role, role) for role, name in ROLE_PREDICATES.items()},
    "after/2": partial(_ordered, "after"),
    "ahead_of/2": partial(_ordered, "ahead_of"),
    "behind/2": partial(_ordered, "behind"),
    "glued/2": _glued,
    "local/2": lambda numbering: [(number, node.local) for number, node in numbering.tied if node.local],
    "below/2": _below,
    "confined/1": lambda numbering: [
        (number,) for number, node in numbering.tied if node.only_in is not None
    ],
    "allowed/2": _allowed,
}
# These have a row for most blocks or nodes, or need an analysis. So they are worth stating only on demand.
_DENSE: dict[Predicate, _Rows] = {
    "block/1": lambda numbering: list(zip(range(numbering.first_block, numbering.first_node))),
    "branch/2": _branches,
    "target/3": _targets,
    "idom/2": _parents,
    "subtree/3": _subtrees,
    "structural_parent/2": partial(_parents, is_structural=True),
    "rank/2": lambda numbering: list(enumerate(numbering.ranks, numbering.first_block)),
    "back_edge/2": _back_edges,
    "in_loop/2": _innermost_loops,
    "outer_loop/2": _outer_loops,
    "loop_depth/2": _loop_depths,
    "frequency/2": _frequencies,
    "node/1": lambda numbering: list(zip(range(numbering.first_node, numbering.end))),
    "uses/2": _uses,
    "pinned/2": _pins,
    "incoming/4": _incoming,
    "phi_input/3": _phi_inputs,
    "cost/2": _costs,
    "effect/2": _effects,
    "given/2": lambda numbering: [(node, block) for node, block, _ in _positions(numbering)],
    "laid_out/2": _layout,
    "position/3": _positions,
    "name/2": _names,
    "op/2": lambda numbering: [(number, quoted(node.op)) for number, node in numbering.nodes()],
}
# The rules derive these for the pairs that they ask about. Whole, they are quadratic.
_DOMINANCE: dict[Predicate, _Rows] = {"dominates/2": _dominance, "asked/2": _dominance}

VOCABULARY = _SPARSE | _DENSE | _DOMINANCE
DENSE = frozenset(_DENSE)


def state(facts: Facts, numbering: Numbering, predicates: Collection[Predicate]) -> None:
    """Those of the predicates that are in the vocabulary, whole."""
    for predicate, rows in VOCABULARY.items():
        if predicate in predicates:
            facts.extend(predicate.partition("/")[0], rows(numbering))


def state_sparse(facts: Facts, numbering: Numbering) -> None:
    """The short tables, with the function's dialect and the facts that its reader adds."""
    facts.tables.update({str(flag): [()] for flag in sorted(numbering.function.dialect)})
    state(facts, numbering, _SPARSE)
    for name, rows in numbering.function.facts.items():
        facts.extend(name, [tuple(map(numbering.term, row)) for row in rows])


def stated_in(facts: Facts) -> frozenset[Predicate]:
    return frozenset(f"{name}/{len(rows[0])}" for name, rows in facts.tables.items() if rows)
