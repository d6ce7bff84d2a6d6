"""Warns where a repair had to guess a merge, and a convergent operation could tell the guesses apart."""

from __future__ import annotations

from declsched.analysis.flow import Flow
from declsched.checking.vocabulary import state_merge
from declsched.engines.asp import Clingo
from declsched.ir.model import Effect, Function, Note, Ref, Violation
from declsched.repairs.choices import Choices
from declsched.repairs.structure import solve_window
from declsched.repairs.window import Window

_MOST_ALTERNATIVES = 24


def doubts(function: Function, flow: Flow, index: int, solver: Clingo) -> list[Violation]:
    """`function` is valid. Asks the solver whether it would be with another block in one of its merges."""
    assert function.schedule is not None
    merge, tree = function.merges[index], flow.structural_dominators
    sensitive = [
        (node, block)
        for block, nodes in enumerate(function.schedule.order)
        if block in flow.dominators and tree.is_ancestor(merge.header, block)
        for node in nodes
        if Effect.CONVERGENT in function.nodes[node].effects
    ]
    if not sensitive:
        return []
    window = Window(function, flow, [{merge.header, *merge.operands}], [merge.header])
    near = window.nearest_blocks(_MOST_ALTERNATIVES)
    choices = Choices(function, flow, window, [], 0)
    for position, (role, chosen) in enumerate(
        zip(("merge block", "continue target"), merge.operands, strict=False)
    ):
        after = flow.dominators.is_ancestor
        witnesses = {
            other: node
            for other in near
            for node, block in sensitive
            if other not in window.bridged and after(chosen, block) != after(other, block)
        }
        facts = choices.graph_facts()
        for other_index, settled in window.merges.items():
            if other_index != index:
                state_merge(facts, settled)
        facts.add(
            "given",
            index,
            "selection" if merge.continue_target is None else "loop",
            merge.header,
            merge.block,
        )
        facts.add("may_host", merge.header, index)
        for at, predicate in enumerate(("may_merge", "may_continue")[: len(merge.operands)]):
            blocks = (
                [b for b in witnesses if choices.may_name(merge.header, b)]
                if at == position
                else [merge.operands[at]]
            )
            facts.extend(predicate, [(merge.header, block, rank) for rank, block in enumerate(blocks)])
        if found := solve_window(function, facts, solver):
            ((_, other),) = found[0]["continues" if position else "merges"]
            spell, witness = function.spell_block, witnesses[other]
            message = (
                f"the repair chose {spell(chosen)} as the {role} of {spell(merge.header)}; {spell(other)} would be "
                f"valid too, and could change which invocations run {function.spell_node(witness)} together"
            )
            note = Note("this depends on which invocations are active", Ref("node", witness))
            return [Violation("ambiguous-merge", message, Ref("block", merge.header), (note,))]
    return []
