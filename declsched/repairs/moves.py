"""Finds the fewest nodes to move between blocks (encodings/asp/repair_moves.lp)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product, takewhile
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.checking.checker import rule_text
from declsched.checking.vocabulary import Numbering, state_loops
from declsched.engines.asp import Clingo
from declsched.engines.facts import Facts
from declsched.ir.model import ENTRY, Effect, Function, Role, Violation
from declsched.support.graphs import nearest, ranks

_MOST_NODES_FOR_A_PROOF = 300


class Moves(NamedTuple):
    homes: dict[int, int]
    proved: bool
    least_edits: int  # moves, and reorderings within a block, that any repair needs


def fewest_moves(function: Function, flow: Flow, faults: list[Violation], solver: Clingo) -> Moves | None:
    """Only nodes near a fault are free to move. The neighbourhood widens until it holds the answer."""
    culprits = [{ref.number for ref in fault.witness if ref.kind == "node"} for fault in faults]
    seeds = sorted(set().union(*culprits))
    for candidate in _with_ever_fewer_pins(function, flow, seeds):
        search = _Search(candidate, flow, seeds, solver)
        radius, best = 0, None
        while True:
            movers = search.movers(radius)
            if best is not None and len(movers) > _MOST_NODES_FOR_A_PROOF:
                return best
            is_complete = len(movers) == len(search.movers(radius + 1))
            found = search.solve(movers)
            if found is not None:
                # Fewer moves would all lie within len - 2 steps of a fault.
                is_least = found.least_edits <= max(_disjoint(culprits), radius + 2) or is_complete
                best = found._replace(proved=found.proved and is_least)
                if is_least:
                    return best
            elif is_complete:
                break
            radius = 2 * radius + 1
    return None


def _disjoint(groups: list[set[int]]) -> int:
    """Faults that share no node take a move each."""
    count, taken = 0, set[int]()
    for group in groups:
        if taken.isdisjoint(group):
            count, taken = count + 1, taken | group
    return count


def _with_ever_fewer_pins(function: Function, flow: Flow, seeds: list[int]) -> Iterator[Function]:
    nodes, tree = function.nodes.copy(), flow.dominators
    for index in seeds:
        node = nodes[index]
        if node.role is Role.VARIABLE:
            nodes[index] = replace(node, pin=ENTRY)
    yield replace(function, nodes=nodes)
    trapping = [
        i
        for i in seeds
        if nodes[i].effects == {Effect.TRAPS} and not nodes[i].local and (nodes[i].pin or ENTRY) in tree
    ]
    if trapping and not function.has_stated_pins:
        # What may trap can still go wherever it runs on no new path.
        nodes = nodes.copy()
        for index in trapping:
            top = block = nodes[index].pin or ENTRY
            while top != ENTRY and flow.leads_to(tree.parent[top], block):
                top = tree.parent[top]
            nodes[index] = replace(nodes[index], pin=None, below=top)
        yield replace(function, nodes=nodes)


class _Search:
    def __init__(self, function: Function, flow: Flow, seeds: list[int], solver: Clingo) -> None:
        self._flow, self._seeds, self._solver = flow, seeds, solver
        self._phi_users: dict[int, list[int]] = {}
        for index, node in enumerate(function.nodes):
            for _, value in node.incoming:
                if isinstance(value, int):
                    self._phi_users.setdefault(value, []).append(index)
        assert function.schedule is not None
        self._given = function.schedule.homes(len(function.nodes))
        self._index = {node: at for nodes in function.schedule.order for at, node in enumerate(nodes)}
        self._function = self._with_phis_at_their_joins(function)
        self._ranges = Ranges(self._function, flow, settles_unused=False)
        self._rank = ranks(self._ranges.order, len(function.nodes))

    def _with_phis_at_their_joins(self, function: Function) -> Function:
        """A phi can only stand in a block whose predecessors it lists, and above what uses it."""
        flow, nodes = self._flow, function.nodes.copy()
        for index in self._seeds:
            parents = sorted(pred for pred, _ in nodes[index].incoming)
            if parents and parents != flow.preds[nodes[index].pin or ENTRY]:
                joins = [block for block in flow.succs[parents[0]] if flow.preds[block] == parents]
                uses = [self._given[user] for user, node in enumerate(nodes) if index in node.inputs]
                uses += [
                    pred
                    for user in self._phi_users.get(index, ())
                    for pred, v in nodes[user].incoming
                    if v == index
                ]
                if joins:
                    join = max(
                        joins, key=lambda b: sum(flow.dominators.is_ancestor(b, use or ENTRY) for use in uses)
                    )
                    nodes[index] = replace(nodes[index], pin=join)
        return replace(function, nodes=nodes)

    def _neighbours(self, node: int) -> list[int]:
        inputs = [value for _, value in self._function.nodes[node].incoming if isinstance(value, int)]
        return [*self._ranges.needs[node], *inputs, *self._ranges.users[node]]

    def movers(self, radius: int) -> list[int]:
        fixed = self._ranges.fixed

        def onward(node: int) -> list[int]:
            stays = fixed[node] is not None and fixed[node] == self._given[node]
            return [] if stays else [other for other in self._neighbours(node) if fixed[other] is None]

        near = takewhile(lambda pair: pair[1] <= radius, nearest(onward, self._seeds))
        return sorted((node for node, _ in near), key=self._rank.__getitem__)

    def solve(self, movers: list[int]) -> Moves | None:
        blocks: dict[int, list[int]] = {}
        for node in movers:
            blocks[node] = self._blocks_for(node, blocks)
            if not blocks[node]:
                return None
        rules = rule_text(["facts", "dominator_tree", "placement", "dominance", "phis"])
        answer = self._solver.solve_by_rules(rules, "repair_moves", self._facts(blocks))
        if answer is None:
            return None
        base = len(self._function.blocks)
        placed = ((number - base, block) for number, block, _ in answer.atoms["position"])
        homes = {node: block for node, block in placed if block != self._given[node]}
        return Moves(homes, answer.proved, len(homes) + len(answer.atoms["displaced"]))

    def _blocks_for(self, node: int, so_far: dict[int, list[int]]) -> list[int]:
        """A node that moves at all can always join its deepest input, so few blocks need trying. Best first."""
        ranges, tree, given = self._ranges, self._flow.dominators, self._given
        if (pin := ranges.fixed[node]) is not None:
            return [pin]
        blocks = {ranges.early[node], ranges.late[node], given[node]}
        blocks.update(block for need in ranges.needs[node] for block in so_far.get(need, [given[need]]))
        blocks.update(given[user] for user in ranges.users[node])
        if ranges.floor[node] > tree.depth[ranges.early[node]] or ranges.is_tied_write(node):
            blocks.update(tree.preorder)
        legal = [block for block in blocks if block is not None and ranges.contains(node, block)]
        if (home := given[node]) is not None and home not in tree and node in ranges.loose:
            legal.append(home)
        return sorted(legal, key=lambda block: (self._flow.frequency[block], -tree.depth[block], block))

    def _facts(self, blocks: dict[int, list[int]]) -> Facts:
        facts, nodes, base = Facts(), self._function.nodes, len(self._function.blocks)
        flow, tree = self._flow, self._flow.dominators
        users = {
            *blocks,
            *(u for node in blocks for u in (*self._ranges.users[node], *self._phi_users.get(node, ()))),
        }
        named: set[int] = set()
        for index in sorted(users):
            node = nodes[index]
            for predicate, needs in (("uses", node.inputs), ("after", node.after)):
                facts.extend(
                    predicate,
                    [(base + index, base + need) for need in needs if {index, need} & blocks.keys()],
                )
            if node.role is Role.PHI:
                facts.add("phi", base + index)
                facts.extend("branch", [(pred, node.pin or ENTRY) for pred in flow.preds[node.pin or ENTRY]])
                for at, (pred, value) in enumerate(node.incoming):
                    facts.add(
                        "incoming", base + index, at, pred, base + value if isinstance(value, int) else -1
                    )
                    named.add(pred)
            if node.below is not None and index in blocks:
                facts.add("below", base + index, node.below)
                facts.extend(
                    "effect", [(base + index, effect) for effect in node.effects if node.pin is None]
                )
                named.add(node.below)
        if any(map(self._ranges.is_tied_write, blocks)):
            state_loops(facts, Numbering(self._function, flow))
        for index in sorted(users.union(*map(self._neighbours, blocks))):
            given = self._given[index]
            if given is not None:
                if index in blocks:
                    facts.add("given", base + index, given)
                else:
                    facts.add("position", base + index, given, 0)
                named.add(given)
            facts.extend(
                "may_stand", [(base + index, block, rank) for rank, block in enumerate(blocks.get(index, ()))]
            )
            named.update(blocks.get(index, ()))
        facts.extend(
            "subtree",
            [(block, tree.first[block], tree.last[block]) for block in sorted(named) if block in tree],
        )
        self._state_order(facts, blocks)
        return facts

    def _state_order(self, facts: Facts, blocks: dict[int, list[int]]) -> None:
        given, ranges, base = self._given, self._ranges, len(self._function.blocks)

        def wrong_way(user: int, need: int) -> int | None:
            is_wrong = given[user] == given[need] and self._index.get(user, 0) < self._index.get(need, 0)
            return given[user] if is_wrong else None

        for node in blocks:
            users, needs = ranges.users[node], ranges.needs[node]
            for user, need in [*((user, node) for user in users), *((node, need) for need in needs)]:
                if (block := wrong_way(user, need)) is not None:
                    facts.add("inverted", base + user, base + need, block)
            for user, need in product(users, needs):
                if (block := wrong_way(user, need)) is not None:
                    facts.add("wedged", base + node, base + user, base + need, block)
