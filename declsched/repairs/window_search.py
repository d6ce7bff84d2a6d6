"""Searches ever wider windows for the fewest edits to the control flow, and makes them.

A window (window.py) is the part of the CFG near the faults, and `Choices` states the edits that are open in it.
clingo picks the cheapest under which no rule is violated (encodings/asp/repair_structure.lp). That is a `Plan`,
which `carry_out` turns into edits of the whole function. Every split is a *landing* there: a new block in front
of an old one, which takes some of the edges into it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.checking.rulebook import STRUCTURE_FILES, rule_text
from declsched.engines.asp import Clingo
from declsched.engines.backend import Answer, Atoms
from declsched.engines.facts import Facts
from declsched.ir.editor import Editor
from declsched.ir.model import Block, Dialect, Function, Merge, Ref
from declsched.repairs.choices import Choices
from declsched.repairs.declaring import declare, edges_from, reorder_cases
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
            for opened, size, most_landings in (
                (plain // 2, plain, 0),
                (_FIRST_WINDOW * level, _FIRST_WINDOW << level, max(level, 1)),
            ):
                window = self._window(opened if level else None)
                editable = window.nearest_blocks(size)
                choices = Choices(self._function, self._flow, window, editable, most_landings)
                if not (self.meets_bound and not self._loses_joins) and (answer := self._solve(choices)):
                    yield Plan(choices, answer.atoms)
            if self.best is not None or (
                level and len(editable) == len(window.succs) and choices.has_every_landing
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


def carry_out(plan: Plan, editor: Editor) -> None:
    builder = _PlanBuilder(plan, editor)
    builder.add_blocks()
    for (switch,) in plan.atoms["reordered"]:
        builder.reorder_cases(switch)
    builder.declare_merges()


class _PlanBuilder:
    def __init__(self, plan: Plan, editor: Editor) -> None:
        self._choices, self._atoms = plan.choices, plan.atoms
        self._editor, self._function = editor, editor.function
        self._now: dict[int, int] = {}  # the blocks of the plan that have another index in the editor
        self._label_of: dict[int, int] = {}  # for a lower half, the block that it was split off

    def _at(self, block: int) -> int:
        return self._now.get(block, block)

    def add_blocks(self) -> None:
        next_stop = {(source, block): landing for source, block, landing in self._atoms["diverted"]}

        def passes(source: int, block: int, landing: int) -> bool:
            while source != landing and (source, block) in next_stop:
                source = next_stop[source, block]
            return source == landing

        for landing in sorted(set(next_stop.values())):
            block = self._choices.landings[landing]
            diverted = [pred for pred, to in next_stop if to == block and pred not in self._choices.landings]
            preds = [pred for pred in diverted if passes(pred, block, landing)]
            self._add_landing(landing, preds, onward=next_stop.get((landing, block), block))
        for header, merge in self._atoms["merges"]:
            if merge == self._choices.spare:
                self._add_spare(merge, header)

    def _add_landing(self, landing: int, preds: list[int], onward: int) -> None:
        editor, choices, spell = self._editor, self._choices, self._function.spell_block
        block, target = choices.landings[landing], self._at(onward)
        sources = [self._at(source) for pred in preds for source in choices.window.sources(pred, block)]
        if editor.are_all_preds(target, sources):
            lower = editor.split(target)
            self._now[landing], self._now[onward] = target, lower
            self._label_of[lower] = self._label_of.get(target, target)
            kind, message = "split-block", f"split {spell(target)}; its lower half is {spell(lower)}"
        else:
            is_latch = all(choices.goes_back(pred, block) for pred in preds)
            self._now[landing] = editor.land(target, sources, is_latch)
            edges = f"{edges_from(self._function, sources)} to {spell(target)}"
            kind, message = "split-edge", f"put a new block {spell(self._now[landing])} on {edges}"
        editor.note(kind, message, Ref("block", target))

    def _add_spare(self, spare: int, header: int) -> None:
        editor = self._editor
        name = editor.fresh_name(self._function.blocks[self._at(header)].name, "merge")
        self._now[spare] = added = editor.add_block(Block(name), len(editor.layout))
        editor.add_terminator(added)
        message = f"added the unreachable block {self._function.spell_block(added)}"
        editor.note("add-block", message, Ref("block", header))

    def reorder_cases(self, switch: int) -> None:
        falls = {
            self._at(case): self._at(into) for owner, case, into in self._atoms["falls"] if owner == switch
        }
        reorder_cases(self._editor, self._at(switch), falls)

    def declare_merges(self) -> None:
        editor, function = self._editor, self._function
        hosted = {header: index for header, index in self._atoms["hosts"]}  # noqa: C416
        targets = {header: self._at(target) for header, target in self._atoms["continues"]}
        for fixed, merge in enumerate(function.merges):
            if fixed not in hosted.values() and merge.header in self._now:
                editor.set_merge(fixed, _with_header(merge, self._at(merge.header)))
        for header, block in sorted(self._atoms["merges"]):
            merge, index = Merge(self._at(header), self._at(block), targets.get(header)), hosted.get(header)
            if index is not None and header in self._choices.window.collapsed:
                # The window showed a whole construct as one block, and hid its continue target.
                given = _with_header(function.merges[index], merge.header)
                if given.continue_target is not None:
                    merge = merge._replace(continue_target=given.continue_target)
            label = self._label_of.get(merge.header, merge.header)
            declare(editor, merge, index, label, Ref("block", label))


def _with_header(merge: Merge, header: int) -> Merge:
    """A header that is its own continue target stays so."""
    target = header if merge.continue_target == merge.header else merge.continue_target
    return merge._replace(header=header, continue_target=target)
