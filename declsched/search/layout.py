"""Has the solver lay out the blocks (encodings/*/layout).

The solver chooses which block follows which, so that the most frequent jumps fall through. The chains that result are
then joined in an order that the rules allow. It is the problem of Pettis and Hansen's "Profile guided code
positioning", solved exactly and in independent parts.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from declsched.analysis.dominators import dominator_tree
from declsched.analysis.flow import Flow
from declsched.analysis.loops import Loops
from declsched.checking import loader, rulebook
from declsched.checking.slicing import RuleSet, relevant
from declsched.checking.vocabulary import DENSE, Numbering, state, state_sparse, stated_in
from declsched.engines import asp
from declsched.engines.backend import Backend, Deadline, Extra
from declsched.engines.facts import Facts, Row
from declsched.ir.model import ENTRY, Dialect, Function, Number, Objective
from declsched.search.binding import layout_clauses
from declsched.search.weights import batches, level_of, weighed, whole_numbers
from declsched.support.errors import OutOfTime
from declsched.support.graphs import Partition, depth_first, edges_on_common_cycles, ranks

Edge = tuple[int, int]


@cache
def _precedence_rules(dialect: frozenset[Dialect], by_construct: bool) -> RuleSet:
    convention = asp.program_text("encodings/asp/construct_order.lp") if by_construct else ""
    return RuleSet((*rulebook.rules_for(dialect).statements, *loader.statements(convention)))


def precedences(function: Function, flow: Flow, conventional: bool) -> list[Edge]:
    """The pairs of blocks whose order the rules fix, and in a `conventional` layout the encoding too."""
    facts, numbering = Facts(), Numbering(function, flow)
    structured = Dialect.STRUCTURED in function.dialect
    state_sparse(facts, numbering)
    rules = _precedence_rules(function.dialect, structured and conventional)
    # A use bears on the layout only in dead code.
    dense = DENSE if len(flow.rpo) < len(flow.succs) else DENSE - {"uses/2", "position/3"}
    part = relevant(rules, stated_in(facts) | dense, frozenset(["precedes/2"]))
    state(facts, numbering, part.reads & dense)
    control = asp.ground(part.text, facts.read_by(part.text), Deadline())
    atoms = asp.read_atoms(asp.derived(control, "precedes", 2))
    pairs = {(earlier, later) for earlier, later in atoms["precedes"] if earlier != later}
    pairs.update((ENTRY, block) for block in range(len(flow.succs)) if block not in flow.dominators)
    if structured and function.schedule is not None:
        # Which edge of a dead cycle counts as its back edge depends on the order of its blocks.
        dead = (block for block in function.schedule.layout if block not in flow.structural_dominators)
        with_dead = pairs.union(pairwise(dead))
        pairs = with_dead if conventional or _is_acyclic(list(with_dead), len(flow.succs)) else pairs
    return sorted(pairs)


class Frame(NamedTuple):
    """What any layout of a function has to keep to."""

    precedes: list[Edge]
    loops: Loops | None  # if each has to be one run of blocks

    def may_follow(self, pair: Edge) -> bool:
        # A chain that left a loop could have to wait for a block outside, with the loop unfinished.
        return self.loops is None or self.loops.innermost[pair[0]] == self.loops.forest.parent[pair[1]]

    def join(self, follows: dict[int, int], preference: Sequence[int]) -> list[int]:
        return _join_chains(follows, self.precedes, ranks(preference, len(preference)), self.loops)


def frame_of(function: Function, flow: Flow) -> Frame | None:
    """A conventional one if that can be had, and None if the function has no layout at all."""
    for conventional in (True, False):
        if _is_acyclic(precedes := precedences(function, flow, conventional), len(function.blocks)):
            return Frame(precedes, flow.loops if Dialect.CONTIGUOUS_LOOPS in function.dialect else None)
    return None


def lay_out(
    function: Function,
    flow: Flow,
    ranked: Sequence[str],
    neighbours: list[Edge],
    backend: Backend,
    kinds: frozenset[str] = frozenset(),
) -> tuple[list[int], bool] | None:
    """The best layout, and whether that is proved. It tries to keep `neighbours` together.

    `kinds` are witnesses of rules/ that the frame does not rule out. They make all blocks one problem.
    """
    if (frame := frame_of(function, flow)) is None:
        return None
    parts = _parts(flow, frame.precedes, set(filter(frame.may_follow, neighbours)), ranked)
    if kinds:
        facts, guess = Facts(), Facts()
        for part in parts:
            facts.update(part)
        guess.tables = {"may_follow": facts.tables.get("may_follow", []), "has_to_precede": [*frame.precedes]}
        answer = backend.optimise(
            ("layout",), facts, Extra(layout_clauses(function, flow, kinds, guess, backend.deadline))
        )
        return answer and (
            [block for block, _ in sorted(answer.atoms["laid_out"], key=lambda row: row[1])],
            answer.proved,
        )
    follows: dict[int, int] = {}
    proved = True
    for facts in batches(parts):
        try:
            answer = backend.optimise(("layout",), facts)
        except OutOfTime:  # the placement is worth keeping, and the other blocks can stand alone
            proved = False
            break
        assert answer is not None, "chains of one block each are always a model"
        follows.update((block, successor) for block, successor in answer.atoms["follows"])
        proved &= answer.proved
    return frame.join(
        follows, function.schedule.layout if function.schedule else range(len(function.blocks))
    ), proved


def _successors(edges: list[Edge], size: int) -> list[list[int]]:
    succs: list[list[int]] = [[] for _ in range(size)]
    for source, target in edges:
        succs[source].append(target)
    return succs


def _is_acyclic(edges: list[Edge], size: int) -> bool:
    finished = ranks(depth_first(_successors(edges, size), range(size)).postorder, size)
    return all(finished[target] < finished[source] for source, target in edges)


def _parts(flow: Flow, precedes: list[Edge], neighbours: set[Edge], ranked: Sequence[str]) -> Iterator[Facts]:
    """Two choices only interact on a common cycle, or when they compete for one end of a block."""
    size = len(flow.succs)
    fences = dominator_tree(_successors(precedes, size), ENTRY)
    jumps: dict[Edge, Number] = {}
    for block, chances in enumerate(flow.chances):
        if often := flow.frequency[block]:
            jumps |= {(block, succ): often * chance for succ, chance in chances.items() if chance}
    choices = [
        (block, succ) for block, succ in sorted({*jumps, *neighbours}) if not fences.is_ancestor(succ, block)
    ]
    edges = choices + precedes
    partition: Partition = edges_on_common_cycles(size, edges)
    first_at_end: dict[tuple[int, int], int] = {}
    for index, edge in enumerate(choices):
        for end in enumerate(edge):
            partition.join(index, first_at_end.setdefault(end, index))
    for group in partition.groups(range(len(edges))):
        open_edges = [edges[index] for index in group if index < len(choices)]
        if not open_edges:
            continue
        fixed_edges = [edges[index] for index in group if index >= len(choices)]
        facts = Facts()
        if Objective.FALLTHROUGH in ranked:
            weights = dict(
                zip(open_edges, whole_numbers([jumps.get(edge, 0) for edge in open_edges]), strict=True)
            )
            _state_shares(facts, weights, level_of(Objective.FALLTHROUGH, ranked))
        facts.extend("may_follow", open_edges)
        facts.extend("precedes", fixed_edges)
        facts.extend("fence", sorted({(later, fences.parent[later]) for _, later in fixed_edges}))
        facts.extend(
            "neighbour",
            [(*edge, level_of(Objective.MOVES, ranked)) for edge in open_edges if edge in neighbours],
        )
        yield facts


def _state_shares(facts: Facts, weights: dict[Edge, int], level: int) -> None:
    """Any shares that cover each weight give the same optimum. Tight ones spare the solver its proof."""
    ways = Counter(block for (block, _), weight in weights.items() if weight)
    starts, ends = Counter[int](), Counter[int]()
    for (block, succ), weight in weights.items():
        starts[succ] = max(starts[succ], weight if ways[block] == 1 else 0)
    for (block, succ), weight in weights.items():
        ends[block] = max(ends[block], weight - starts[succ])
    costs: dict[Row, int] = {("open_end", block): share for block, share in ends.items()}
    costs |= {("open_start", block): share for block, share in starts.items()}
    costs |= {
        ("shortfall", *edge): ends[edge[0]] + starts[edge[1]] - weight for edge, weight in weights.items()
    }
    for predicate, *terms in weighed(list(costs), list(costs.values()), level):
        facts.add(str(predicate), *terms)


def _join_chains(
    follows: dict[int, int], precedes: list[Edge], preference: list[int], loops: Loops | None
) -> list[int]:
    """A stable topological sort of the chains. With `loops`, a loop that has begun is finished first."""
    chains: dict[int, list[int]] = {}
    head_of: dict[int, int] = {}
    for head in set(range(len(preference))) - set(follows.values()):
        chain = chains[head] = [head]
        while chain[-1] in follows:
            chain.append(follows[chain[-1]])
        head_of.update(dict.fromkeys(chain, head))
    between = [
        (head_of[earlier], head_of[later])
        for earlier, later in precedes
        if head_of[earlier] != head_of[later]
    ]
    succs, waiting = _successors(between, len(preference)), [0] * len(preference)
    for _, later in between:
        waiting[later] += 1

    def entry(head: int) -> tuple[int, int, int]:
        # Of the chains that are ready, only those of the loops still open lie in any, so depth tells the innermost.
        return -loops.forest.depth[head] if loops else 0, preference[head], head

    ready = sorted(entry(head) for head in chains if not waiting[head])
    layout: list[int] = []
    while ready:
        *_, head = heapq.heappop(ready)
        layout += chains[head]
        for later in succs[head]:
            waiting[later] -= 1
            if not waiting[later]:
                heapq.heappush(ready, entry(later))
    return layout
