"""Searches ever wider windows for the fewest edits to the control flow, and makes them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice

from declsched.analysis.flow import Flow
from declsched.analysis.graph import nearest, reverse
from declsched.model import Block, Dialect, Function, Merge, Ref
from declsched.solvers.asp import Clingo
from declsched.solvers.backend import Atoms
from declsched.solvers.checker import rule_text
from declsched.solvers.draft import Draft
from declsched.solvers.facts import Facts
from declsched.solvers.repair.choices import Choices
from declsched.solvers.repair.window import Window
from declsched.solvers.rulebook import STRUCTURE_FILES

_FIRST_WINDOW = 8


@dataclass(frozen=True, slots=True)
class Plan:
    choices: Choices
    atoms: Atoms
    depth: int  # of landings, if the search saw the whole function and ran to its end; else 0


def solve_window(function: Function, facts: Facts, solver: Clingo) -> tuple[Atoms, bool] | None:
    stems = ["facts", "merges", *(STRUCTURE_FILES if Dialect.STRUCTURED in function.dialect else ())]
    return solver.solve_by_rules(rule_text(stems), "repair_structure", facts)


def plans(function: Function, flow: Flow, faults: list[set[int]], solver: Clingo) -> Iterator[Plan | None]:
    """The best plan of each window, or None. The last window has every block that is not intact."""
    seeds = sorted(set().union(*faults))
    succs, preds = flow.structural_succs, reverse(flow.structural_succs)
    for level in count():
        size, depth = _FIRST_WINDOW << level, 1 << level
        around = islice(
            nearest(lambda block: succs[block] + preds[block], seeds), len(seeds) + _FIRST_WINDOW * level
        )
        window = Window(function, flow, faults, {block for block, _ in around} if level else ())
        free = window.nearest_blocks(size)
        choices = Choices(function, flow, window, free, depth)
        found = solve_window(function, choices.facts(), solver)
        is_all_free = len(free) == len(window.succs)
        yield found and Plan(choices, found[0], depth if found[1] and is_all_free and window.is_whole else 0)
        if level and is_all_free and choices.has_every_landing:
            return


def least_merges(function: Function, flow: Flow) -> int:
    """Each loop and each switch that has no merge takes an edit of its own."""
    if Dialect.STRUCTURED not in function.dialect:
        return 0
    loops = {merge.header for merge in function.merges if merge.continue_target is not None}
    selections = {merge.header for merge in function.merges if merge.continue_target is None}
    switches = (block for block in flow.rpo if function.blocks[block].switch)
    return len(set(flow.loops.headers) - loops) + sum(block not in selections for block in switches)


def carry_out(plan: Plan, draft: Draft) -> list[int]:
    """Returns the merges whose operands the solver chose."""
    builder = _Builder(plan, draft)
    builder.add_blocks()
    for (switch,) in plan.atoms["reordered"]:
        builder.reorder_cases(switch)
    return builder.declare_merges()


class _Builder:
    def __init__(self, plan: Plan, draft: Draft) -> None:
        self._choices, self._atoms, self._draft, self._function = (
            plan.choices,
            plan.atoms,
            draft,
            draft.function,
        )
        self._now: dict[int, int] = {}  # the blocks of the plan that have another index in the draft
        self._label_of: dict[int, int] = {}  # for a lower half, the block that it was split off

    def _at(self, block: int) -> int:
        return self._now.get(block, block)

    def add_blocks(self) -> None:
        draft, choices, spell = self._draft, self._choices, self._function.spell_block
        next_stop = {(source, block): landing for source, block, landing in self._atoms["diverted"]}

        def passes(source: int, block: int, landing: int) -> bool:
            while source != landing and (source, block) in next_stop:
                source = next_stop[source, block]
            return source == landing

        for landing in sorted(set(next_stop.values())):
            block = choices.landings[landing]
            ways = [
                way
                for way, to in next_stop
                if to == block and way not in choices.landings and passes(way, block, landing)
            ]
            sources = [self._at(source) for way in ways for source in choices.window.sources(way, block)]
            onward = next_stop.get((landing, block), block)
            target = self._at(onward)
            if draft.takes_all_ways(target, sources):
                self._now[landing], self._now[onward] = target, draft.split(target)
                self._label_of[self._now[onward]] = self._label_of.get(target, target)
                draft.note(
                    "split-block",
                    f"split {spell(target)}; its lower half is {spell(self._now[onward])}",
                    Ref("block", target),
                )
            else:
                self._now[landing] = draft.land(
                    target, sources, all(choices.goes_back(way, block) for way in ways)
                )
                edges = f"the edge{'s' * (len(sources) > 1)} from {', '.join(map(spell, sources))} to {spell(target)}"
                draft.note(
                    "split-edge",
                    f"put a new block {spell(self._now[landing])} on {edges}",
                    Ref("block", target),
                )
        for header, merge in self._atoms["merges"]:
            if merge == choices.spare:
                spare = Block(draft.fresh_name(self._function.blocks[self._at(header)].name, "merge"))
                self._now[merge] = draft.add_block(spare, len(draft.layout))
                draft.add_terminator(self._now[merge])
                draft.note(
                    "add-block",
                    f"added the unreachable block {spell(self._now[merge])}",
                    Ref("block", header),
                )

    def reorder_cases(self, switch: int) -> None:
        falls = {
            self._at(case): self._at(into) for owner, case, into in self._atoms["falls"] if owner == switch
        }
        block = self._function.blocks[self._at(switch)]
        places: dict[int, int] = {}
        for case in [*block.succs[1:], block.succs[0]]:
            chain = [] if case in falls.values() else [case]
            while chain and chain[-1] in falls:
                chain.append(falls[chain[-1]])
            for member in chain:
                places.setdefault(member, len(places))
        order = (0, *sorted(range(1, len(block.succs)), key=lambda way: places[block.succs[way]]))
        weights = block.weights and tuple(block.weights[way] for way in order)
        succs = tuple(block.succs[way] for way in order)
        self._function.blocks[self._at(switch)] = replace(
            block, succs=succs, weights=weights, case_order=order
        )
        message = f"reordered the cases of the switch in {self._function.spell_block(switch)}"
        self._draft.note("reorder-cases", message, Ref("block", switch))

    def declare_merges(self) -> list[int]:
        draft, function, spell = self._draft, self._function, self._function.spell_block
        hosted = {header: index for header, index in self._atoms["hosts"]}
        targets = {header: self._at(target) for header, target in self._atoms["continues"]}
        chosen: list[int] = []
        for fixed, merge in enumerate(function.merges):
            if fixed not in hosted.values() and merge.header in self._now:
                is_own_target = merge.continue_target == merge.header
                header = self._at(merge.header)
                draft.set_merge(
                    fixed,
                    merge._replace(
                        header=header, continue_target=header if is_own_target else merge.continue_target
                    ),
                )
        for header, block in sorted(self._atoms["merges"]):
            merge, index = Merge(self._at(header), self._at(block), targets.get(header)), hosted.get(header)
            if index is None:
                chosen.append(len(function.merges))
                draft.note(
                    "add-merge",
                    f"added a {_kind(merge)} merge to {spell(merge.header)}: {self._operands(merge)}",
                    Ref("block", header),
                )
                draft.set_merge(None, merge)
                continue
            given = function.merges[index]
            if header in self._choices.window.members and given.continue_target is not None:
                is_own_target = given.continue_target == given.header
                merge = merge._replace(
                    continue_target=merge.header if is_own_target else given.continue_target
                )
            subject = Ref("block", given.header) if given.node is None else Ref("node", given.node)
            if self._label_of.get(merge.header, merge.header) != given.header:
                draft.note(
                    "move-merge",
                    f"moved the {_kind(merge)} merge from {spell(given.header)} to {spell(merge.header)}",
                    subject,
                )
            if merge.operands != given.operands:
                chosen.append(index)
                change = f"{self._operands(merge)}, where it had {' and '.join(map(spell, given.operands))}"
                draft.note(
                    "change-merge",
                    f"gave the {_kind(merge)} merge in {spell(merge.header)} {change}",
                    subject,
                )
            draft.set_merge(index, merge)
        return chosen

    def _operands(self, merge: Merge) -> str:
        named = zip(
            ("merge block", "continue target"), map(self._function.spell_block, merge.operands), strict=False
        )
        return " and ".join(" ".join(pair) for pair in named)


def _kind(merge: Merge) -> str:
    return "selection" if merge.continue_target is None else "loop"
