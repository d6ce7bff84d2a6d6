"""Why there is no schedule: pins, uses and rules that cannot all hold, though any fewer can."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.checking.user_rules import UserRules
from declsched.engines.backend import Backend
from declsched.ir.model import Effect, Function, Ref, Role, Violation
from declsched.search.anywhere import Anywhere
from declsched.support.graphs import nearest, reverse

ADVICE = "these cannot all hold; without any one of them, the rest can"


class Demand(NamedTuple):
    rule: str
    node: int = -1  # -1 for a user's rule
    value: int = -1
    block: int = -1


def conflict(
    function: Function, flow: Flow, suspects: Sequence[int], rules: UserRules, backend: Backend
) -> list[Violation]:
    """Empty if the nodes can be placed after all, so that the fault is in their order or in the graph."""
    nodes, with_rules = _cone(function, suspects), False

    def holds(kept: list[Demand]) -> bool:
        relaxed, names = (
            _with_only(function, nodes, kept),
            {demand.rule for demand in kept if demand.node < 0},
        )
        if not _has_places(relaxed, flow):
            return False
        return not with_rules or any(
            Anywhere(relaxed, flow).placements((), rules.only(names), backend, function)
        )

    demands = _demands(function, nodes)
    if rules and holds(demands):
        # A rule may count any node, so all of them stay.
        nodes, with_rules = list(range(len(function.nodes))), True
        demands = [*map(Demand, rules.names()), *_demands(function, nodes)]
    return [] if holds(demands) else [_worded(function, demand) for demand in _minimal(demands, holds)]


def _cone(function: Function, suspects: Sequence[int]) -> list[int]:
    """A conflict runs from pinned nodes, through free ones, to pinned uses."""
    nodes = function.nodes
    needs = [
        (*node.inputs, *node.after, *(value for _, value in node.incoming if isinstance(value, int)))
        for node in nodes
    ]
    onwards = [
        [edges if node.pin is None else () for node, edges in zip(nodes, graph, strict=True)]
        for graph in (needs, reverse(needs))
    ]
    return sorted({node for graph in onwards for node, _ in nearest(graph.__getitem__, suspects)})


def _demands(function: Function, nodes: list[int]) -> list[Demand]:
    demands, present = [], set(nodes)
    for index in nodes:
        node = function.nodes[index]
        demands += (
            [Demand("pinned", index, block=node.pin)]
            if node.pin is not None and node.role is not Role.PHI
            else []
        )
        demands += [Demand("below-control", index, block=node.below)] if node.below is not None else []
        demands += [
            Demand("use-before-def", index, value) for value in dict.fromkeys(node.inputs) if value in present
        ]
        demands += [
            Demand("effect-order", index, value) for value in dict.fromkeys(node.after) if value in present
        ]
        demands += [
            Demand("phi-input-dominates", index, value, pred)
            for pred, value in node.incoming
            if isinstance(value, int) and value in present
        ]
    return demands


def _with_only(function: Function, nodes: list[int], demands: list[Demand]) -> Function:
    number = {node: index for index, node in enumerate(nodes)}
    bare = [
        replace(
            node,
            inputs=(),
            after=(),
            incoming=(),
            below=None,
            pin=node.pin if node.role is Role.PHI else None,
        )
        for node in map(function.nodes.__getitem__, nodes)
    ]
    for rule, index, value, block in (demand for demand in demands if demand.node >= 0):
        node = bare[number[index]]
        if rule == "pinned":
            node.pin = block
        elif rule == "below-control":
            node.below = block
        elif rule == "phi-input-dominates":
            node.incoming += ((block, number[value]),)
        else:
            node.inputs += (number[value],)
    return replace(function, nodes=bare, schedule=None, dialect=frozenset())


def _has_places(function: Function, flow: Flow) -> bool:
    """Whether each range has a block, and each need could be met with its node as early as it can be."""
    ranges, tree = Ranges(function, flow, settles_unused=False), flow.dominators
    if any(ranges.is_empty(node) for node in ranges.free if node not in ranges.loose):
        return False
    needs = [(need, ranges.early[user]) for user, listed in enumerate(ranges.needs) for need in listed]
    needs += [
        (value, pred) for node in function.nodes for pred, value in node.incoming if isinstance(value, int)
    ]
    guards = [
        (node.below, ranges.early[index])
        for index, node in enumerate(function.nodes)
        if node.below is not None
    ]
    return all(
        block not in tree or tree.is_ancestor(home, block)
        for home, block in [*((ranges.early[need], at) for need, at in needs), *guards]
    )


def _minimal(demands: list[Demand], holds: Callable[[list[Demand]], bool]) -> list[Demand]:
    """Each round finds, by bisection, the demand that ends the shortest run which cannot hold."""
    needed: list[Demand] = []
    while holds(needed):
        low, high = 0, len(demands)
        if high > 1 and holds(needed + demands[:-1]):
            low = high - 1  # in a long chain every link is needed, so try that first
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if holds(needed + demands[:middle]) else (low, middle)
        needed.append(demands[low])
        demands = demands[:low]
    return needed[::-1]


def _worded(function: Function, demand: Demand) -> Violation:
    if demand.node < 0:
        return Violation(demand.rule, f"the rule {demand.rule} has to hold")
    node, value = function.nodes[demand.node], function.spell_node(demand.value) if demand.value >= 0 else ""
    block = function.spell_block(demand.block) if demand.block >= 0 else ""
    phi = function.nodes[demand.value] if demand.value >= 0 else node
    value += (
        f", a phi of {function.spell_block(phi.pin)}"
        if value and phi.role is Role.PHI and phi.pin is not None
        else ""
    )
    text = {
        "pinned": f"is pinned to {block}",
        "below-control": f"has to stay below {block}"
        + ", and out of the loops under it" * (Effect.WRITES in node.effects),
        "use-before-def": f"uses {value}",
        "effect-order": f"has to come after {value}",
        "phi-input-dominates": f"needs, at the end of {block}, {value}",
    }[demand.rule]
    return Violation(demand.rule, f"{function.spell_node(demand.node)} {text}", Ref("node", demand.node))
