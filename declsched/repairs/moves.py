"""Finds the fewest nodes to move between blocks. It is the search of `solve`, with `moves` as its objective.

Only the free nodes that uses connect with a fault may move. A misplaced phi is first pinned to the join whose
predecessors it lists. If there is no answer, a node that may trap loses its pin too, but may run on no new path.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.checking import fast_forms, loader
from declsched.checking.user_rules import UserRules
from declsched.checking.vocabulary import Numbering
from declsched.engines import asp
from declsched.engines.backend import Backend, lifted
from declsched.engines.facts import Facts
from declsched.ir.model import ENTRY, Effect, Function, Objective, Ref, Role, Violation
from declsched.search.binding import RuleBinding, with_clauses
from declsched.search.edits import nodes_named
from declsched.search.goal import Goal
from declsched.search.model import model_of
from declsched.search.objectives import UNUSED
from declsched.search.prices import Prices
from declsched.search.space import linked
from declsched.search.weights import level_of


class FewestMoves(NamedTuple):
    homes: dict[int, int]
    proved: bool
    least_edits: int  # moves, and reorderings within a block, that any repair needs


def fewest_moves(
    function: Function, flow: Flow, faults: list[Violation], solver: Backend, rules: UserRules | None = None
) -> FewestMoves | None:
    """Nodes that have nothing to do with a fault or a rule stay as they are. A fault that no move bears on stays too."""
    seeds = sorted(nodes_named(faults))
    rules = with_clauses(
        (rules or UserRules()).without_objectives(), function, fast_forms.unencoded(function.dialect)
    )
    for candidate in _with_ever_fewer_pins(_with_phis_at_their_joins(function, flow, seeds), flow, seeds):
        if found := _moves(Ranges(candidate, flow), set(seeds), rules, solver):
            return found
    return None


def _moves(ranges: Ranges, seeds: set[int], rules: UserRules, solver: Backend) -> FewestMoves | None:
    function, given = ranges.function, ranges.given
    if not Ranges(function, ranges.flow, settles_unused=False).is_feasible(seeds):
        return None
    faulty = _with_neighbours(ranges, seeds)
    groups = linked(ranges, [*ranges.free, *ranges.settled])
    involved = [node for group in groups if not faulty.isdisjoint(group) for node in group]
    if len(clashes := _clashes(ranges, involved)):
        rules = replace(
            rules, asp=(*rules.asp, *loader.statements(asp.program_text("encodings/asp/displacing.lp")))
        )
    binding = RuleBinding(rules, Numbering(function, ranges.flow), excuses=lambda _: True) if rules else None
    if binding is not None:
        binding.facts.update(clashes)
    prices = Prices(ranges, Goal((Objective.MOVES,)))
    prices.ranked.append(prices.ranked.pop(prices.ranked.index(UNUSED)))
    model = model_of(prices, binding, solver.deadline, ranges.settled.intersection(involved), faulty)
    if model is None:
        return None
    level, clauses = level_of(Objective.MOVES, prices.ranked), model.extra.clauses
    clauses.costs = [
        (literal, weight, own - lifted(0) + level if own > 0 else own)
        for literal, weight, own in clauses.costs
    ]
    if (choice := model.solve(solver)) is None:
        return None
    homes = {node: block for node, (block,) in enumerate(choice.placement) if block != given[node]}
    return FewestMoves(homes, choice.proved, len(homes) - choice.costs.get(level - 1, 0))


def _with_neighbours(ranges: Ranges, seeds: set[int]) -> set[int]:
    """The seeds, what they need and what needs them."""
    nodes = seeds.copy()
    for seed in seeds:
        nodes.update(ranges.users[seed], ranges.needs[seed])
        nodes.update(value for _, value in ranges.function.nodes[seed].incoming if isinstance(value, int))
    return nodes


def _clashes(ranges: Ranges, nodes: list[int]) -> Facts:
    """The facts of displacing.lp."""
    assert ranges.function.schedule is not None
    facts, given, base = Facts(), ranges.given, len(ranges.function.blocks)
    index = {node: at for listed in ranges.function.schedule.order for at, node in enumerate(listed)}

    def turned(pairs: Iterator[tuple[int, int]]) -> list[tuple[int, int, int]]:
        """Those pairs of one block in which the user stands ahead of what it needs."""
        rows = []
        for user, need in pairs:
            block = given[user]
            if block is not None and block == given[need] and index[user] < index[need]:
                rows.append((base + user, base + need, block))
        return rows

    for node in nodes:
        users, needs = ranges.users[node], ranges.needs[node]
        facts.extend("turned", turned(product(users, [node])) + turned(product([node], needs)))
        facts.extend("wedged", [(base + node, *row) for row in turned(product(users, needs))])
    return facts


def _with_phis_at_their_joins(function: Function, flow: Flow, seeds: list[int]) -> Function:
    """A phi can only stand in a block whose predecessors it lists, and above what uses it."""
    assert function.schedule is not None
    nodes, given = function.nodes.copy(), function.schedule.homes(len(function.nodes))
    for index in seeds:
        parents = sorted(pred for pred, _ in nodes[index].incoming)
        if parents and parents != flow.preds[nodes[index].pin or ENTRY]:
            uses = [given[user] or ENTRY for user, node in enumerate(nodes) if index in node.inputs]
            uses += [pred for node in nodes for pred, value in node.incoming if value == index]
            joins = [block for block in flow.succs[parents[0]] if flow.preds[block] == parents]
            if joins:
                join = max(
                    joins, key=lambda block: sum(flow.dominators.is_ancestor(block, use) for use in uses)
                )
                nodes[index] = replace(nodes[index], pin=join)
    return replace(function, nodes=nodes)


def _with_ever_fewer_pins(function: Function, flow: Flow, seeds: list[int]) -> Iterator[Function]:
    nodes, tree = function.nodes.copy(), flow.dominators
    for index in seeds:
        node = nodes[index]
        is_for_the_entry = (Ref("node", index),) in function.facts.get("entry_only", ()) and not node.effects
        if node.role is Role.VARIABLE or is_for_the_entry:
            nodes[index] = replace(node, pin=ENTRY)
    yield replace(function, nodes=nodes)
    trapping = [index for index in seeds if nodes[index].effects == {Effect.TRAPS} and not nodes[index].local]
    trapping = [index for index in trapping if (nodes[index].pin or ENTRY) in tree]
    if trapping and not function.has_stated_pins:
        # What may trap can still go wherever it runs on no new path.
        nodes = nodes.copy()
        for index in trapping:
            top = block = nodes[index].pin or ENTRY
            while top != ENTRY and flow.leads_to(tree.parent[top], block):
                top = tree.parent[top]
            nodes[index] = replace(nodes[index], pin=None, below=top)
        yield replace(function, nodes=nodes)
