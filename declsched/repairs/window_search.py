"""Searches ever wider windows for the fewest edits to the control flow, and makes them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.checking.checker import rule_text
from declsched.checking.rulebook import STRUCTURE_FILES
from declsched.engines.asp import Clingo
from declsched.engines.backend import Answer, Atoms
from declsched.engines.facts import Facts
from declsched.ir.editor import Editor
from declsched.ir.model import Block, Dialect, Function, Merge, Ref
from declsched.repairs.choices import Choices
from declsched.repairs.declaring import declare, reorder_cases
from declsched.repairs.joins import Joins
from declsched.repairs.window import CfgWindow
from declsched.support.graphs import nearest, reverse

_FIRST_WINDOW = 8
_LARGEST_PROOF = 48  # blocks and landings
_WIDEST_GAP = 4  # edits beyond the bound; each is one more landing in front of every block


@dataclass(frozen=True, slots=True)
class Plan:
    choices: Choices
    atoms: Atoms


class Score(NamedTuple):
    """The lower the better. Reconvergence comes before the count of edits."""

    lost_joins: int
    edits: int


def solve_window(function: Function, facts: Facts, solver: Clingo) -> Answer | None:
    stems = ["facts", "merges", *(STRUCTURE_FILES if Dialect.STRUCTURED in function.dialect else ())]
    return solver.solve_by_rules(rule_text(stems), "repair_structure", facts)


class Planner:
    """`faults` holds the blocks that each violation names."""

    def __init__(
        self, function: Function, flow: Flow, faults: list[set[int]], solver: Clingo, may_reorder: bool
    ) -> None:
        self._function, self._flow, self._faults, self._solver = function, flow, faults, solver
        self._may_reorder = may_reorder
        self.joins = Joins(function, flow, set().union(*faults))
        self.best: Score | None = None  # of the best plan that passed the rules

    def plans(self, most_levels: int | None = None) -> Iterator[Plan]:
        """From ever wider windows, the last of which has every block that is not intact.

        Splits multiply the cost of a search, so windows without them come first and grow faster.
        """
        for level in islice(count(), most_levels):
            plain = 2 * _FIRST_WINDOW * 3**level
            for opened, size, depth in (
                (plain // 2, plain, 0),
                (_FIRST_WINDOW * level, _FIRST_WINDOW << level, max(level, 1)),
            ):
                window = self._window(opened if level else None)
                free = window.nearest_blocks(size)
                choices = Choices(self._function, self._flow, window, free, depth)
                if not (self.meets_bound and not self._loses_joins) and (answer := self._solve(choices)):
                    yield Plan(choices, answer.atoms)
            if self.best is not None or (
                level and len(free) == len(window.succs) and choices.has_every_landing
            ):
                return

    def _window(self, opened: int | None) -> CfgWindow:
        """Constructs are opened around so many blocks besides the faults' own."""
        if opened is None:
            return CfgWindow(self._function, self._flow, self._faults, ())
        seeds = sorted(set().union(*self._faults))
        succs, preds = self._flow.structural_succs, reverse(self._flow.structural_succs)
        around = islice(nearest(lambda block: succs[block] + preds[block], seeds), len(seeds) + opened)
        return CfgWindow(self._function, self._flow, self._faults, {block for block, _ in around})

    @property
    def _loses_joins(self) -> bool:
        return self.best is not None and self.best.lost_joins > 0

    @property
    def _least_edits(self) -> int:
        assert self.best is not None
        return self.joins.least_merges(self.best.lost_joins)

    @property
    def meets_bound(self) -> bool:
        return self.best is not None and self.best.edits <= max(self._least_edits, 1)

    @property
    def can_search_everything(self) -> bool:
        assert self.best is not None
        gap = self.best.edits - self._least_edits
        return gap <= _WIDEST_GAP and len(self._function.blocks) * gap <= _LARGEST_PROOF

    def cheaper_plan(self) -> Plan | None:
        """Searches the whole function, with as many landings as a plan with fewer edits could have."""
        assert self.best is not None
        blocks = list(range(len(self._function.blocks)))
        window = CfgWindow(self._function, self._flow, self._faults, blocks)
        choices = Choices(self._function, self._flow, window, blocks, self.best.edits - 1 - self._least_edits)
        answer = self._solve(choices)
        return None if answer is None else Plan(choices, answer.atoms)

    def _solve(self, choices: Choices) -> Answer | None:
        facts = choices.facts()
        if not self._may_reorder:
            facts.tables.pop("may_reorder", None)
        facts.extend("better_than", [] if self.best is None else [self.best])
        facts.extend(
            "tolerated", [(block,) for block in self.joins.tolerated if block in choices.window.succs]
        )
        return solve_window(self._function, facts, self._solver)


def carry_out(plan: Plan, editor: Editor) -> list[int]:
    """Returns the headers whose merges have new operands."""
    builder = _PlanBuilder(plan, editor)
    builder.add_blocks()
    for (switch,) in plan.atoms["reordered"]:
        builder.reorder_cases(switch)
    return builder.declare_merges()


class _PlanBuilder:
    def __init__(self, plan: Plan, editor: Editor) -> None:
        self._choices, self._atoms, self._editor, self._function = (
            plan.choices,
            plan.atoms,
            editor,
            editor.function,
        )
        self._now: dict[int, int] = {}  # the blocks of the plan that have another index in the editor
        self._label_of: dict[int, int] = {}  # for a lower half, the block that it was split off

    def _at(self, block: int) -> int:
        return self._now.get(block, block)

    def add_blocks(self) -> None:
        editor, choices, spell = self._editor, self._choices, self._function.spell_block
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
            if editor.takes_all_ways(target, sources):
                self._now[landing], self._now[onward] = target, editor.split(target)
                self._label_of[self._now[onward]] = self._label_of.get(target, target)
                editor.note(
                    "split-block",
                    f"split {spell(target)}; its lower half is {spell(self._now[onward])}",
                    Ref("block", target),
                )
            else:
                self._now[landing] = editor.land(
                    target, sources, all(choices.goes_back(way, block) for way in ways)
                )
                edges = f"the edge{'s' * (len(sources) > 1)} from {', '.join(map(spell, sources))} to {spell(target)}"
                editor.note(
                    "split-edge",
                    f"put a new block {spell(self._now[landing])} on {edges}",
                    Ref("block", target),
                )
        for header, merge in self._atoms["merges"]:
            if merge == choices.spare:
                spare = Block(editor.fresh_name(self._function.blocks[self._at(header)].name, "merge"))
                self._now[merge] = editor.add_block(spare, len(editor.layout))
                editor.add_terminator(self._now[merge])
                editor.note(
                    "add-block",
                    f"added the unreachable block {spell(self._now[merge])}",
                    Ref("block", header),
                )

    def reorder_cases(self, switch: int) -> None:
        falls = (row[1:] for row in self._atoms["falls"] if row[0] == switch)
        reorder_cases(
            self._editor, self._at(switch), {self._at(case): self._at(into) for case, into in falls}
        )

    def declare_merges(self) -> list[int]:
        editor, function = self._editor, self._function
        hosted = {row[0]: row[1] for row in self._atoms["hosts"]}
        targets = {header: self._at(target) for header, target in self._atoms["continues"]}
        chosen: list[int] = []
        for fixed, merge in enumerate(function.merges):
            if fixed not in hosted.values() and merge.header in self._now:
                is_own_target = merge.continue_target == merge.header
                header = self._at(merge.header)
                editor.set_merge(
                    fixed,
                    merge._replace(
                        header=header, continue_target=header if is_own_target else merge.continue_target
                    ),
                )
        for header, block in sorted(self._atoms["merges"]):
            merge, index = Merge(self._at(header), self._at(block), targets.get(header)), hosted.get(header)
            given = None if index is None else function.merges[index]
            if given and header in self._choices.window.members and given.continue_target is not None:
                is_own_target = given.continue_target == given.header
                merge = merge._replace(
                    continue_target=merge.header if is_own_target else given.continue_target
                )
            if given is None or merge.operands != given.operands:
                chosen.append(merge.header)
            label = self._label_of.get(merge.header, merge.header)
            declare(editor, merge, index, label, Ref("block", label))
        return chosen
