"""Searches ever wider windows for the fewest edits to the control flow, and makes them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice

from declsched.analysis.flow import Flow
from declsched.checking.checker import rule_text
from declsched.checking.rulebook import STRUCTURE_FILES
from declsched.engines.asp import Clingo
from declsched.engines.backend import Answer, Atoms
from declsched.engines.facts import Facts
from declsched.ir.editor import Editor
from declsched.ir.model import Block, Dialect, Function, Merge, Ref
from declsched.repairs.choices import Choices
from declsched.repairs.window import Window
from declsched.support.graphs import nearest, reverse

_FIRST_WINDOW = 8
_LARGEST_PROOF = 48  # blocks and landings


@dataclass(frozen=True, slots=True)
class Plan:
    choices: Choices
    atoms: Atoms


def solve_window(function: Function, facts: Facts, solver: Clingo) -> Answer | None:
    stems = ["facts", "merges", *(STRUCTURE_FILES if Dialect.STRUCTURED in function.dialect else ())]
    return solver.solve_by_rules(rule_text(stems), "repair_structure", facts)


class Planner:
    """`faults` holds the blocks that each violation names."""

    def __init__(self, function: Function, flow: Flow, faults: list[set[int]], solver: Clingo) -> None:
        self._function, self._flow, self._faults, self._solver = function, flow, faults, solver
        self._forced = _forced_edits(function, flow)
        self.fewest: int | None = None  # the edits of the best plan that passed the rules

    def plans(self) -> Iterator[Plan]:
        """From ever wider windows, the last of which has every block that is not intact.

        Splits multiply the cost of a search, so windows without them come first and grow faster.
        """
        for level in count():
            plain = 2 * _FIRST_WINDOW * 3**level
            for opened, size, depth in (
                (plain // 2, plain, 0),
                (_FIRST_WINDOW * level, _FIRST_WINDOW << level, max(level, 1)),
            ):
                window = self._window(opened if level else None)
                free = window.nearest_blocks(size)
                choices = Choices(self._function, self._flow, window, free, depth)
                if not self.meets_bound and (answer := self._solve(choices)):
                    yield Plan(choices, answer.atoms)
            if self.fewest is not None or (
                level and len(free) == len(window.succs) and choices.has_every_landing
            ):
                return

    def _window(self, opened: int | None) -> Window:
        """Constructs are opened around so many blocks besides the faults' own."""
        if opened is None:
            return Window(self._function, self._flow, self._faults, ())
        seeds = sorted(set().union(*self._faults))
        succs, preds = self._flow.structural_succs, reverse(self._flow.structural_succs)
        around = islice(nearest(lambda block: succs[block] + preds[block], seeds), len(seeds) + opened)
        return Window(self._function, self._flow, self._faults, {block for block, _ in around})

    @property
    def meets_bound(self) -> bool:
        return self.fewest is not None and self.fewest <= max(self._forced, 1)

    @property
    def can_search_everything(self) -> bool:
        assert self.fewest is not None
        return len(self._function.blocks) * (self.fewest - self._forced) <= _LARGEST_PROOF

    def cheaper_plan(self) -> Plan | None:
        """Searches the whole function, with as many landings as a plan with fewer edits could have."""
        assert self.fewest is not None
        blocks = list(range(len(self._function.blocks)))
        window = Window(self._function, self._flow, self._faults, blocks)
        choices = Choices(self._function, self._flow, window, blocks, self.fewest - 1 - self._forced)
        answer = self._solve(choices)
        return None if answer is None else Plan(choices, answer.atoms)

    def _solve(self, choices: Choices) -> Answer | None:
        facts = choices.facts()
        facts.extend("fewer_than", [] if self.fewest is None else [(self.fewest,)])
        return solve_window(self._function, facts, self._solver)


def _forced_edits(function: Function, flow: Flow) -> int:
    """Each loop and each switch that has no merge takes an edit of its own."""
    if Dialect.STRUCTURED not in function.dialect:
        return 0
    loops = {merge.header for merge in function.merges if merge.continue_target is not None}
    selections = {merge.header for merge in function.merges if merge.continue_target is None}
    switches = (block for block in flow.rpo if function.blocks[block].switch)
    return len(set(flow.loops.headers) - loops) + sum(block not in selections for block in switches)


def carry_out(plan: Plan, editor: Editor) -> list[int]:
    """Returns the merges whose operands the solver chose."""
    builder = _Builder(plan, editor)
    builder.add_blocks()
    for (switch,) in plan.atoms["reordered"]:
        builder.reorder_cases(switch)
    return builder.declare_merges()


class _Builder:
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
        self._editor.note("reorder-cases", message, Ref("block", switch))

    def declare_merges(self) -> list[int]:
        editor, function, spell = self._editor, self._function, self._function.spell_block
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
            if index is None:
                chosen.append(len(function.merges))
                editor.note(
                    "add-merge",
                    f"added a {_kind(merge)} merge to {spell(merge.header)}: {self._operands(merge)}",
                    Ref("block", header),
                )
                editor.set_merge(None, merge)
                continue
            given = function.merges[index]
            if header in self._choices.window.members and given.continue_target is not None:
                is_own_target = given.continue_target == given.header
                merge = merge._replace(
                    continue_target=merge.header if is_own_target else given.continue_target
                )
            subject = Ref("block", given.header) if given.node is None else Ref("node", given.node)
            if self._label_of.get(merge.header, merge.header) != given.header:
                editor.note(
                    "move-merge",
                    f"moved the {_kind(merge)} merge from {spell(given.header)} to {spell(merge.header)}",
                    subject,
                )
            if merge.operands != given.operands:
                chosen.append(index)
                change = f"{self._operands(merge)}, where it had {' and '.join(map(spell, given.operands))}"
                editor.note(
                    "change-merge",
                    f"gave the {_kind(merge)} merge in {spell(merge.header)} {change}",
                    subject,
                )
            editor.set_merge(index, merge)
        return chosen

    def _operands(self, merge: Merge) -> str:
        named = zip(
            ("merge block", "continue target"), map(self._function.spell_block, merge.operands), strict=False
        )
        return " and ".join(" ".join(pair) for pair in named)


def _kind(merge: Merge) -> str:
    return "selection" if merge.continue_target is None else "loop"
