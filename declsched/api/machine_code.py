"""`solve` on Machine IR: orders each block for cycles, after register allocation.

The search first keeps the registers, and under `rename` goes on from its result with the values freed. Each of the two
gives candidates. `compare` has to prove them, and where LLVM is at hand llvm-mca chooses among them and the input.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.api.arguments import Progress
from declsched.api.comparison import Comparison
from declsched.api.program import Program
from declsched.api.result import Result
from declsched.checking.verify import verify
from declsched.engines.backend import within
from declsched.formats.mir.document import MirDocument
from declsched.formats.mir.functions import WHY_FIXED
from declsched.formats.mir.renaming import Renaming
from declsched.formats.mir.reordering import Reordered, reordered
from declsched.formats.mir.scheduling import BlockId, Reorderings, Schedulable
from declsched.ir.machine import Kernel, Machine
from declsched.ir.model import Cost, Function, Number, Outcome, Relation, Schedule, Status
from declsched.search.block_objectives.cycles import Cycles, CyclesSearch
from declsched.search.edits import edits_between
from declsched.search.goal import Goal
from declsched.search.order import out_of_sequence
from declsched.search.reordering import search_blocks
from declsched.support import processes
from declsched.support.errors import InputError, InternalError

_SHARE_BEFORE_RENAMING = 0.3  # of the time
_MOST_BLOCKS_IN_A_NOTE = 3
_MOST_FURTHER_PROOFS = 10  # for a function, to find the blocks that compare cannot prove


class _Kernels(NamedTuple):
    """Of one function, by block."""

    kept: dict[int, Kernel]  # with the registers as they are
    freed: dict[int, Kernel]
    frequencies: Sequence[Number]


class _Orders(NamedTuple):
    """Of the blocks that have gained."""

    kept: dict[int, list[int]]
    freed: dict[int, list[int]]
    bounds: dict[int, int]


def _document_of(program: Program) -> MirDocument:
    if not isinstance(program._document, MirDocument):
        raise InputError("--cpu and --rename are for Machine IR; for another format, give --machine a file")
    return program._document


def machine_of(program: Program, cpu: str) -> Machine:
    """LLVM's model of the CPU, for the instructions of the program."""
    return Schedulable(_document_of(program), program._chosen, cpu).derived_machine()


def schedulable_for(
    program: Program,
    objectives: Sequence[str],
    machine: Machine | None,
    cpu: str | None,
    other_options: Mapping[str, object],
) -> tuple[Schedulable, Machine]:
    """Refuses what cannot be done on Machine IR, before any tool runs."""
    document = _document_of(program)
    listed = objectives if isinstance(objectives, str) else ",".join(objectives)
    if listed.strip().lower() != Cycles.name:
        raise InputError(WHY_FIXED)
    for option, is_given in other_options.items():
        if is_given:
            raise InputError(f"{option} does not work on Machine IR")
    if (machine is None) == (cpu is None):
        raise InputError("the objective cycles needs one machine, from either --machine or --cpu")
    code = Schedulable(document, program._chosen, cpu)
    return code, machine or code.derived_machine()


def _search(kernels: _Kernels, goal: Goal) -> Iterator[_Orders]:
    backend, kept, freed = goal.backend(), dict[int, CyclesSearch](), dict[int, CyclesSearch]()
    for block, kernel in kernels.kept.items():
        kept[block] = CyclesSearch(kernel, list(range(len(kernel.costs))), kernels.frequencies[block])
    with within(backend, backend.deadline.seconds_left * (_SHARE_BEFORE_RENAMING if kernels.freed else 1)):
        search_blocks(list(kept.values()), backend)
    for block, kernel in kernels.freed.items():
        freed[block] = CyclesSearch(kernel, kept[block].ops(kept[block].result()), kept[block].weight)
    if freed:
        search_blocks(list((kept | freed).values()), backend)
    yield _Orders(
        _gains(kept), _gains(freed), {block: search.bound for block, search in (kept | freed).items()}
    )


def _gains(searches: dict[int, CyclesSearch]) -> dict[int, list[int]]:
    return {block: search.ops(search.order) for block, search in searches.items() if search.is_gain()}


class MachineCodeSolver:
    def __init__(self, program: Program, code: Schedulable, goal: Goal, rename: bool) -> None:
        assert goal.machine is not None
        self._program, self._code, self._goal = program, code, goal
        self._outcomes = dict(zip(program._chosen, verify(program._functions), strict=True))
        for index, why in code.left_alone.items():
            self._outcomes[index] = Outcome(Status.SKIPPED, warnings=[why])
        valid = [index for index, outcome in self._outcomes.items() if outcome.status is Status.VALID]
        self._functions = {index: code.timed(index, goal.machine) for index in valid}
        self._renamings: dict[BlockId, Renaming] = {}
        self._kernels: dict[int, _Kernels] = {}
        for index, function in self._functions.items():
            self._kernels[index] = _Kernels(function.kernels, {}, Flow(function).frequency)
            for block, renaming in code.renamings(index).items() if rename else ():
                self._renamings[index, block] = renaming
                self._kernels[index].freed[block] = renaming.kernel(goal.machine)
        self._notes: dict[int, list[str]] = {index: [] for index in valid}

    def solve(self, jobs: int, progress: Progress) -> Result:
        indices, found = list(self._kernels), dict[int, _Orders]()
        search = partial(_search, goal=self._goal)
        with closing(processes.spread(search, list(self._kernels.values()), None, jobs)) as ends:
            for at, orders in ends:
                assert orders is not None
                found[indices[at]] = orders
                progress(1)
        kept, freed = dict[BlockId, Reordered](), dict[BlockId, Reordered]()
        for index, orders in sorted(found.items()):
            for block, order in orders.kept.items():
                kept[index, block] = reordered(self._code.block((index, block)), order, None)
            for block, order in orders.freed.items():
                freed[index, block] = reordered(
                    self._code.block((index, block)), order, self._renamings[index, block]
                )
        candidates = self._proved(freed, "the new registers"), self._proved(kept, "the new order")
        changes = self._best_of(candidates)
        if changes not in candidates:
            changes = self._proved(changes, "the new order")
        for index, orders in found.items():
            self._describe(index, changes, orders.bounds)
        outcomes = list(self._outcomes.values())
        return Result(self._program._report(outcomes), partial(self._code.written, changes), outcomes)

    def _proved(self, changes: Reorderings, what: str) -> Reorderings:
        """Those that `compare` proves."""
        doubts = self._doubts(changes)
        proved = {(index, block): change for (index, block), change in changes.items() if index not in doubts}
        for index, cause in doubts.items():
            own = {key: change for key, change in changes.items() if key[0] == index}
            saved = self._provable_part(own)
            proved |= saved
            dropped = [
                self._functions[index].blocks[block].name for _, block in own if (index, block) not in saved
            ]
            self._notes[index].append(
                f"compare did not prove {what} of {_listed(dropped)}, which was dropped{cause}"
            )
        return proved

    def _provable_part(self, changes: Reorderings) -> Reorderings:
        """Of a function that is not proved as a whole. One hard block should not cost the others their gain."""
        proved: dict[BlockId, Reordered] = {}
        pending = deque(_halves(list(changes)))
        for _ in range(_MOST_FURTHER_PROOFS):
            if not pending:
                break
            blocks = pending.popleft()
            tried = proved | {key: changes[key] for key in blocks}
            if len(tried) < len(changes) and not self._doubts(tried):
                proved = tried
            else:
                pending += _halves(blocks)
        return proved

    def _doubts(self, changes: Reorderings) -> dict[int, str]:
        """The functions that `compare` does not prove, each with the cause as the end of a sentence."""
        if not changes:
            return {}
        comparison = Comparison(self._program, self._program._with(self._code.written(changes)))
        changed, doubts = {index for index, _ in changes}, {}
        for index, outcome in zip(self._program._chosen, comparison.outcomes(), strict=True):
            if index in changed and outcome.verdict not in (Relation.PROVED, Relation.UNCHANGED):
                remarks = [*outcome.violations, *outcome.warnings]
                doubts[index] = f": {remarks[0].message}" if remarks else ""
        return doubts

    def _best_of(self, candidates: tuple[Reorderings, Reorderings]) -> Reorderings:
        """The first are better by our model, and so win a tie."""
        freed, kept = candidates
        if self._code.tools is None:
            return {**kept, **freed}
        best: dict[BlockId, Reordered] = {}
        cycles: dict[BlockId, tuple[Fraction, Fraction]] = {}
        for changes in candidates:
            try:
                measured = self._code.measured(changes)
            except InputError as error:
                raise InternalError(f"LLVM refuses a result that compare has proved: {error.cause}") from None
            for key, (before, after) in measured.items():
                _, least = cycles.setdefault(key, (before, before))
                if after < least:
                    best[key], cycles[key] = changes[key], (before, after)
        self._note_measures(cycles)
        return best

    def _note_measures(self, cycles: dict[BlockId, tuple[Fraction, Fraction]]) -> None:
        for index, function in self._functions.items():
            gains, unchanged = [], []
            for block in range(len(function.blocks)):
                if (index, block) in cycles:
                    before, after = map(float, cycles[index, block])
                    if after == before:
                        unchanged.append(function.blocks[block].name)
                    elif function.kernels[block].is_loop:
                        gains.append(
                            f"{function.blocks[block].name} goes from {before:.4g} cycles to {after:.4g}"
                        )
            if gains:
                self._notes[index].append(f"by llvm-mca, {_listed(gains)}")
            if unchanged:
                self._notes[index].append(
                    f"llvm-mca sees no gain in {_listed(unchanged)}, so the input was kept there"
                )

    def _describe(self, index: int, changes: Reorderings, bounds: dict[int, int]) -> None:
        kept, freed, _ = self._kernels[index]
        # The freer kernel times an order alike, and its limits hold for all orders.
        function, criterion = replace(self._functions[index], kernels=kept | freed), self._goal.ordering
        assert function.schedule is not None and criterion is not None
        order, displaced = function.schedule.order.copy(), set[int]()
        for block, nodes in enumerate(function.schedule.order):
            if change := changes.get((index, block)):
                order[block] = [nodes[place] for place in change.order]
                displaced.update(out_of_sequence(nodes, order[block]))
        result: Function = replace(function, schedule=Schedule(order, function.schedule.layout))
        outcome, flow = self._outcomes[index], Flow(function)
        criterion.describe(outcome, function, result, flow, bounds)
        assert outcome.cycles is not None
        weighted = [
            (flow.frequency[block], outcome.cycles[function.blocks[block].name]) for block in flow.rpo
        ]
        cost = outcome.cost[criterion.name] = Cost(
            sum(often * (timing.before or 0) for often, timing in weighted),
            sum(often * timing.after for often, timing in weighted),
            sum(often * timing.bound for often, timing in weighted),
        )
        outcome.status = Status.OPTIMAL if cost.after == cost.bound else Status.FEASIBLE
        outcome.result = result if displaced else None
        outcome.edits = edits_between(function, result, displaced)
        outcome.advice = "; ".join(self._notes[index]) or None


def _halves(blocks: list[BlockId]) -> list[list[BlockId]]:
    middle = len(blocks) // 2
    return [blocks[:middle], blocks[middle:]] if middle else []


def _listed(items: list[str]) -> str:
    more = len(items) - _MOST_BLOCKS_IN_A_NOTE
    return ", ".join(items[:_MOST_BLOCKS_IN_A_NOTE]) + (f" and {more} more" if more > 0 else "")
