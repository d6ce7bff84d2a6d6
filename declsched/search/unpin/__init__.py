"""The steps before and after a search that let nodes with effects move, as far as rules/motion.lp allows."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.checking.checker import check
from declsched.ir.model import Edit, Function, Outcome, Ref, Violation
from declsched.ir.semantics import Semantics
from declsched.search.unpin.forwarding import bypassed, forwarding_phis, restored
from declsched.search.unpin.freedom import with_freed_nodes
from declsched.search.unpin.hazards import DominatorEdges, Hazards
from declsched.search.unpin.moves import Motion, has_unknown_rules, with_facts_of_moves
from declsched.search.unpin.preheaders import lacking_preheaders, with_preheaders, without_empty_preheaders
from declsched.support.errors import InternalError


class Unpinned:
    """`function` is the one to search. Its nodes and blocks keep their numbers, and preheaders follow them."""

    def __init__(self, given: Function, flow: Flow, hazards: Hazards, headers: Collection[int]) -> None:
        self.given, self._given_flow, self.hazards = given, flow, hazards
        self.phis = forwarding_phis(given, flow, hazards.freeable) if hazards.semantics else {}
        offered = with_preheaders(bypassed(given, self.phis), flow, headers)
        self.headers = {block.succs[0] for block in offered.blocks[len(given.blocks) :]}
        self.flow = Flow(offered) if self.headers else flow
        self.edges = DominatorEdges(offered, self.flow, hazards)
        self.function = with_freed_nodes(offered, self.edges, hazards)
        self.own_facts = self.function.facts
        if has_unknown_rules(given):
            self.function = with_facts_of_moves(self.function, self.edges, hazards)

    def offering(self, headers: Collection[int]) -> Unpinned:
        """The same, with preheaders for these loops only."""
        return Unpinned(self.given, self._given_flow, self.hazards, headers)


def unpin(function: Function, flow: Flow, semantics: Semantics | None) -> Unpinned | None:
    """For a function with a valid schedule; None if there is nothing to change.

    Nodes that the input ties `below` a block keep their order against the effects of that schedule. With semantics,
    reads and what may trap lose their pins too, and loops are offered preheaders.
    """
    if function.floating is not None:
        return None
    hazards = Hazards(function, semantics)
    if semantics is None:
        return Unpinned(function, flow, hazards, ()) if hazards.tied else None
    return Unpinned(function, flow, hazards, lacking_preheaders(function, flow, hazards.freeable))


def repin(unpinned: Unpinned, outcome: Outcome) -> Outcome:
    """Has the rules judge the moves, and gives the result the input's form again, with the preheaders in use."""
    if (semantics := unpinned.hazards.semantics) and semantics.obstacle and outcome.advice is None:
        outcome = replace(outcome, advice=f"--unpin has freed nothing here, because {semantics.obstacle}")
    if outcome.result is None:
        return outcome
    given, moves = unpinned.given, Motion(unpinned.function, outcome.result, unpinned.edges, unpinned.hazards)
    _refuse(moves.violations())
    pinned = _pinned_again(replace(outcome.result, facts=unpinned.own_facts), given, moves.roots)
    pruned = without_empty_preheaders(pinned, given)
    result = restored(pruned.function, given, unpinned.phis) if unpinned.phis else pruned.function
    if unpinned.phis or len(result.blocks) < len(outcome.result.blocks):
        _refuse(check([(result, Flow(result))])[0].violations)
    sure = [(Ref("node", pruned.nodes[node]),) for node in moves.moved if moves.is_sure_to_run(node)]
    result = replace(result, facts={**result.facts, "sure_to_run": list(sure)})
    edits = [_preheader_edit(result, block) for block in range(len(given.blocks), len(result.blocks))]
    edits += [_phi_edit(result, phi) for phi, _ in result.facts.get("bypassed", ()) if isinstance(phi, Ref)]
    edits += [edit._replace(subject=pruned.renumbered(edit.subject)) for edit in outcome.edits]
    return replace(outcome, result=result, edits=edits)


def _refuse(violations: list[Violation]) -> None:
    if violations:
        raise InternalError(f"the rules reject the solver's schedule: {violations[0].message}")


def _pinned_again(result: Function, given: Function, roots: list[int]) -> Function:
    assert result.schedule is not None
    nodes, homes = result.nodes.copy(), result.schedule.homes(len(result.nodes))
    for index, node in enumerate(nodes):
        if node.only_in is not None:
            old = given.nodes[roots[index]]
            pin = None if old.pin is None else homes[index]
            nodes[index] = replace(
                node, pin=pin, only_in=old.only_in, ahead_of=old.ahead_of, behind=old.behind
            )
    return replace(result, nodes=nodes)


def _phi_edit(result: Function, phi: Ref) -> Edit:
    return Edit(
        "remove-phi", f"removed the phi {result.spell(phi)}, whose only input now stands below it", phi
    )


def _preheader_edit(result: Function, block: int) -> Edit:
    (header,) = result.blocks[block].succs
    message = f"gave the loop at {result.spell_block(header)} the preheader {result.spell_block(block)}"
    return Edit("add-preheader", message, Ref("block", header))
