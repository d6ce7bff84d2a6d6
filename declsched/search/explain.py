"""Why there is no schedule: a set of pins, uses and rules that contradict one another, with none to spare.

That is a minimal unsatisfiable subset. It is found by insertion with bisection, as in Junker's QuickXplain: take the
shortest prefix of the list that cannot hold, keep its last member, and go on with the part before it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.checking.user_rules import UserRules
from declsched.checking.vocabulary import Numbering
from declsched.engines.backend import Backend
from declsched.ir.model import Effect, Function, Ref, Role, Schedule, Violation
from declsched.search.binding import RuleBinding
from declsched.search.goal import Goal
from declsched.search.model import model_of
from declsched.search.order import in_dependency_order
from declsched.search.prices import Prices
from declsched.support.graphs import reachable, reverse

ADVICE = "these cannot all hold; without any one of them, the rest can"


class Requirement(NamedTuple):
    rule: str
    node: int = -1  # -1 for a user's rule
    value: int = -1
    block: int = -1


def most_hopeful(ranges: Ranges) -> Function:
    """Each node as early as it can be. Where no schedule exists, the rules say why when they are shown this one."""
    function, flow, ranks = ranges.function, ranges.flow, {role: rank for rank, role in enumerate(Role)}
    by_role = sorted(range(len(function.nodes)), key=lambda node: ranks[function.nodes[node].role])
    order: list[list[int]] = [[] for _ in function.blocks]
    for node in in_dependency_order(by_role, dict(enumerate(map(list, ranges.needs)))):
        order[ranges.early[node]].append(node)
    dead = [block for block in range(len(order)) if block not in flow.dominators]
    return replace(function, schedule=Schedule(order, flow.rpo + dead))


def conflict(
    function: Function, flow: Flow, suspects: Sequence[int], rules: UserRules, goal: Goal, backend: Backend
) -> list[Violation]:
    """Empty if the nodes can be placed after all, so that the fault is in their order or in the graph."""
    nodes, with_rules = _cone(function, suspects), False

    def holds(kept: list[Requirement]) -> bool:
        ranges = Ranges(_with_only(function, nodes, kept), flow, settles_unused=False)
        if not (is_feasible := ranges.is_feasible()) or not with_rules:
            return is_feasible
        binding = RuleBinding(
            rules.only({requirement.rule for requirement in kept if requirement.node < 0}),
            Numbering(function, flow),
        )
        model = model_of(Prices(ranges, replace(goal, clone=False)), binding, backend.deadline)
        return model is not None and model.solve(backend, is_priced=False) is not None

    required = _requirements(function, nodes)
    if rules and holds(required):
        # A rule may count any node, so all of them stay.
        nodes, with_rules = list(range(len(function.nodes))), True
        required = [*map(Requirement, rules.names()), *_requirements(function, nodes)]
    return (
        []
        if holds(required)
        else [_worded(function, requirement) for requirement in _minimal(required, holds)]
    )


def _cone(function: Function, suspects: Sequence[int]) -> list[int]:
    """A conflict runs from pinned nodes, through free ones, to pinned uses."""
    nodes = function.nodes
    needs = [(*node.operands, *node.after) for node in nodes]
    onwards = [
        [edges if node.pin is None else () for node, edges in zip(nodes, graph, strict=True)]
        for graph in (needs, reverse(needs))
    ]
    return sorted({node for graph in onwards for node in reachable(graph.__getitem__, suspects)})


def _requirements(function: Function, nodes: list[int]) -> list[Requirement]:
    found, present = [], set(nodes)
    for index in nodes:
        node = function.nodes[index]
        if node.pin is not None and node.role is not Role.PHI:
            found.append(Requirement("pinned", index, block=node.pin))
        if node.only_in is not None:
            found.append(Requirement("allowed-blocks", index))
        if node.below is not None:
            found.append(Requirement("below-control", index, block=node.below))
        for rule, values in (("use-before-def", node.inputs), ("effect-order", node.after)):
            found += [Requirement(rule, index, value) for value in dict.fromkeys(values) if value in present]
        for pred, value in node.incoming:
            if isinstance(value, int) and value in present:
                found.append(Requirement("phi-input-dominates", index, value, pred))
    return found


def _with_only(function: Function, nodes: list[int], required: list[Requirement]) -> Function:
    number = {node: index for index, node in enumerate(nodes)}
    bare = [
        replace(
            node,
            inputs=(),
            after=(),
            incoming=(),
            below=None,
            only_in=None,
            pin=node.pin if node.role is Role.PHI else None,
        )
        for node in map(function.nodes.__getitem__, nodes)
    ]
    for rule, index, value, block in (requirement for requirement in required if requirement.node >= 0):
        node = bare[number[index]]
        if rule == "pinned":
            node.pin = block
        elif rule == "below-control":
            node.below = block
        elif rule == "allowed-blocks":
            node.only_in = function.nodes[index].only_in
        elif rule == "phi-input-dominates":
            node.incoming += ((block, number[value]),)
        else:
            node.inputs += (number[value],)
    return replace(function, nodes=bare, schedule=None, dialect=frozenset())


def _minimal(required: list[Requirement], holds: Callable[[list[Requirement]], bool]) -> list[Requirement]:
    """Each round finds, by bisection, the requirement that ends the shortest run which cannot hold."""
    needed: list[Requirement] = []
    while holds(needed):
        low, high = 0, len(required)
        if high > 1 and holds(needed + required[:-1]):
            low = high - 1  # in a long chain every link is needed, so try that first
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if holds(needed + required[:middle]) else (low, middle)
        needed.append(required[low])
        required = required[:low]
    return needed[::-1]


def _worded(function: Function, requirement: Requirement) -> Violation:
    if requirement.node < 0:
        return Violation(requirement.rule, f"the rule {requirement.rule} has to hold")
    block = function.spell_block(requirement.block) if requirement.block >= 0 else ""
    value = ""
    if requirement.value >= 0:
        value, phi = function.spell_node(requirement.value), function.nodes[requirement.value]
        if phi.role is Role.PHI and phi.pin is not None:
            value += f", a phi of {function.spell_block(phi.pin)}"
    writes = Effect.WRITES in function.nodes[requirement.node].effects
    text = {
        "pinned": f"is pinned to {block}",
        "below-control": f"has to stay below {block}{', and out of the loops under it' if writes else ''}",
        "allowed-blocks": "may only stand where it reads the same memory, and runs on no new path",
        "use-before-def": f"uses {value}",
        "effect-order": f"has to come after {value}",
        "phi-input-dominates": f"needs, at the end of {block}, {value}",
    }[requirement.rule]
    return Violation(
        requirement.rule, f"{function.spell_node(requirement.node)} {text}", Ref("node", requirement.node)
    )
