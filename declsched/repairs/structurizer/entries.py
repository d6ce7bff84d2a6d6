"""Gives each cycle one entry.

A graph is irreducible exactly where siblings in the dominator tree form a cycle, each with its subtree
(Janssen and Corporaal, "Making Graphs Reducible with Controlled Node Splitting", 1997). Such siblings are the
*states* of a state machine. In reverse post-order, each state but the last gets a *guard*, a flow block that
tests whether control is bound for it:

    loop { if (bound for A) A;  if (bound for B) B;  C }

An edge to a later state leads to the next guard. An edge from outside, or to an earlier state, leads to the
first guard, which so becomes the header of one loop. That adds at most two blocks for each state, however
tangled they are. No block with code loses a dominator, and a natural loop within a state stays as it is.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict

from declsched.analysis.dominators import Tree
from declsched.repairs.structurizer.cfg import Cfg, CfgView, Edge, Obstacle, ObstacleKind
from declsched.support.graphs import strong_components

# An edge between guards lists the states still to come, up to so many. Beyond that it names all states,
# in one set that the guards share, since the lists would take a square of memory.
_LONGEST_EXACT_GOALS = 16


def is_reducible(view: CfgView) -> bool:
    for block in view.rpo:
        for succ in view.succs[block]:
            if view.rank[succ] <= view.rank[block] and not view.tree.is_ancestor(succ, block):
                return False
    return True


def unify_entries(cfg: Cfg) -> CfgView:
    view = cfg.view()
    if is_reducible(view):
        return view
    # For each block: the edges into it, by the sibling that they come from, or else by its dominator.
    entering: dict[int, dict[int, list[Edge]]] = defaultdict(lambda: defaultdict(list))
    for block in view.rpo:
        for edge in cfg.edges[block]:
            if not view.tree.is_ancestor(edge.target, block):
                entering[edge.target][_sibling_above(view.tree, edge.target, block)].append(edge)
    for states in strong_components(view.rpo[1:], entering.__getitem__):
        if len(states) > 1:
            _add_guards(cfg, sorted(states, key=view.rank.__getitem__), entering)
    return cfg.view()


def _sibling_above(tree: Tree, target: int, source: int) -> int:
    """The sibling of `target` that dominates `source`, or `source` itself if it is their parent."""
    if source == tree.parent[target]:
        return source
    siblings = tree.children[tree.parent[target]]
    return siblings[bisect_right(siblings, tree.first[source], key=tree.first.__getitem__) - 1]


def _add_guards(cfg: Cfg, states: list[int], entering: dict[int, dict[int, list[Edge]]]) -> None:
    position = {state: index for index, state in enumerate(states)}
    into_guard: list[list[Edge]] = [[] for _ in states]
    for state in states:
        for source, edges in entering[state].items():
            is_forward = source in position and position[source] < position[state]
            into_guard[position[source] + 1 if is_forward else 0] += edges
    *guarded, last = states
    guards = [cfg.gather(into_guard[position[state]]) for state in guarded]
    all_states = frozenset(states)
    for guard, state, onward in zip(guards, guarded, [*guards[1:], last], strict=True):
        first_later = position[state] + 1
        is_short = len(states) - first_later <= _LONGEST_EXACT_GOALS
        later = frozenset(states[first_later:]) if is_short else all_states
        cfg.edges[guard] = [Edge(guard, {state: frozenset((state,))}), Edge(guard, {onward: later})]
        cfg.guards[guard], cfg.place[guard] = state, cfg.place[state]
        cfg.note(Obstacle(ObstacleKind.ENTRIES, states[0], states[first_later]))
    cfg.machines.append(states)
