"""Shrinks failing programs. Each step is valid by the rules, smaller, and fails with the same signature."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from declsched.api.program import Program, load
from declsched.formats.workbench import workbench_for
from declsched.hunting import edits
from declsched.hunting.edits import Edit, EditKind, Edits
from declsched.hunting.reduction import Reduction
from declsched.hunting.signatures import HANG, FailureSignature
from declsched.hunting.trials import Command, ToolTrial, ToolVerdict, trial, try_all, verified
from declsched.support.errors import InputError

_Item = TypeVar("_Item")
_FEW = 12  # edits of the graph; no more are tried one at a time
_LEAST_PATIENCE, _PATIENCE = 0.5, 10  # seconds, and times the slowest run that ended
_QUICKLY_SOLVED, _SECONDS_TO_SOLVE = 150, 10  # nodes


class Case(NamedTuple):
    command: Command
    format: str
    data: bytes
    signature: FailureSignature


class Size(NamedTuple):
    blocks: int
    nodes: int
    edges: int
    bytes: int


class Shrunk(NamedTuple):
    data: bytes
    verdict: ToolVerdict


def size_of(program: Program) -> Size:
    functions = program._functions
    return Size(
        sum(len(each.blocks) for each in functions),
        sum(len(each.nodes) for each in functions),
        sum(len(each.merges) + sum(len(block.succs) for block in each.blocks) for each in functions),
        len(program.to_bytes()),
    )


def shrink(cases: Sequence[Case], on_step: Callable[[Program], None] = lambda _: None) -> list[Shrunk | None]:
    """None for a case that does not fail again. The cases go in step, so that they share each check by the rules."""
    verdicts = try_all([trial(case.command, case.format, case.data) for case in cases])
    reducers = {
        index: _Reducer(case, verdict)
        for index, (case, verdict) in enumerate(zip(cases, verdicts, strict=True))
        if verdict.signature == case.signature
    }
    active = [(each, each.candidates()) for each in reducers.values()]
    while offers := [(each, offer) for each, candidates in active if (offer := next(candidates, None))]:
        offers = [
            pair
            for pair, is_valid in zip(offers, are_valid([offer for _, offer in offers]), strict=True)
            if is_valid
        ]
        trials = [each.trial(offer) for each, offer in offers]
        for (each, offer), verdict in zip(offers, try_all(trials), strict=True):
            if each.takes(offer, verdict):
                on_step(offer)
    return [reducers[index].result() if index in reducers else None for index in range(len(cases))]


def are_valid(programs: Sequence[Program]) -> list[bool]:
    """A problem with no schedule is valid if it has one."""
    return [
        not any(outcome.violations for outcome in outcomes) and _can_be_scheduled(program)
        for program, outcomes in zip(programs, verified(programs), strict=True)
    ]


def _can_be_scheduled(program: Program) -> bool:
    if all(each.schedule is not None or each.skipped for each in program._functions):
        return True
    from declsched.api.solve import solve

    try:  # a time limit costs a process, which is more than a small search does
        is_small = size_of(program).nodes < _QUICKLY_SOLVED
        return solve(program, objectives="work", time_limit=None if is_small else _SECONDS_TO_SOLVE).ok
    except InputError:
        return False


class _Reducer:
    def __init__(self, case: Case, verdict: ToolVerdict) -> None:
        self._case, self._tried = case, set[int]()
        self._slowest: float | None = None
        self._is_hasty = case.signature == HANG
        self._adopt(load(case.data, format=case.format), verdict)

    def _adopt(self, program: Program, verdict: ToolVerdict) -> None:
        self._best, self._verdict, self._size = program, verdict, size_of(program)
        self._writer = workbench_for(self._case.format).reduction_writer(program._document)
        self._edits = {
            index: Edits(each, index, self._writer)
            for index, each in enumerate(program._functions)
            if not each.skipped
        }

    def result(self) -> Shrunk:
        return Shrunk(self._best.to_bytes(), self._verdict)

    def trial(self, offer: Program) -> ToolTrial:
        """Each step of a hang would take the whole time limit, so a run that is far slower than any that ended will do."""
        command = self._case.command
        if self._is_hasty and self._slowest is not None:
            command = command._replace(
                seconds=min(command.seconds, max(_LEAST_PATIENCE, _PATIENCE * self._slowest))
            )
        return trial(command, self._case.format, offer.to_bytes())

    def takes(self, offer: Program, verdict: ToolVerdict) -> bool:
        if verdict.ran.stopped is None:
            self._slowest = max(self._slowest or 0, verdict.ran.seconds)
        if verdict.signature == self._case.signature:
            self._adopt(offer, verdict)
        return self._best is offer

    def candidates(self) -> Iterator[Program]:
        """Each is made from the best so far, so it has to be tried before the next is asked for."""
        given = self._best, self._verdict
        yield from self._rounds()
        if self._is_hasty:
            self._is_hasty, self._tried = False, set()
            if try_all([self.trial(self._best)])[0].signature != self._case.signature:  # it was only slow
                self._adopt(*given)
                yield from self._rounds()

    def _rounds(self) -> Iterator[Program]:
        """Declarations go last where they are few, as the constants among them serve the other edits."""
        if len(self._edits) > 1:
            yield from self._bisected(partial(self._listed, Edits.bodies), self._edited)
        if len(self._edits) > 2:
            yield from self._trimmed()
        before = None
        while before is not self._best:
            before = self._best
            for kind in (*edits.OF_BLOCKS, *edits.OF_NODES, *edits.FINE):
                yield from self._bisected(
                    partial(self._listed, kind), self._edited, 0 if kind in edits.OF_NODES else _FEW
                )
        yield from self._trimmed()

    def _trimmed(self) -> Iterator[Program]:
        """What is left out may have been all that needed something else."""
        before = None
        while before is not self._best:
            before = self._best
            yield from self._bisected(
                lambda: self._writer.spares(), lambda spares: self._writer.without(spares)
            )

    def _listed(self, kind: EditKind) -> list[tuple[int, Edit]]:
        return [(index, edit) for index, each in self._edits.items() for edit in kind(each)]

    def _edited(self, chosen: list[tuple[int, Edit]]) -> bytes | None:
        reductions: dict[int, Reduction] = {}
        for index, edit in chosen:
            edit(
                reductions[index]
                if index in reductions
                else reductions.setdefault(index, self._edits[index].reduction())
            )
        return self._writer.write({index: reduction.finished() for index, reduction in reductions.items()})

    def _bisected(
        self, listed: Callable[[], list[_Item]], applied: Callable[[list[_Item]], bytes | None], few: int = 0
    ) -> Iterator[Program]:
        """Tries all of the items at once, then each half, and so on."""
        items = listed()
        count = len(items)
        while count:
            at, count = 0, 1 if len(items) <= few else min(count, len(items))
            while at < len(items):
                before = self._best
                yield from self._if_smaller(applied(items[at : at + count]))
                at, items = (at + count, items) if self._best is before else (at, listed())
            count //= 2

    def _if_smaller(self, data: bytes | None) -> Iterator[Program]:
        if data is None or hash(data) in self._tried:
            return
        self._tried.add(hash(data))
        try:
            program = load(data, format=self._case.format)
        except InputError:  # such as a region that has lost its exit
            return
        if size_of(program) < self._size:
            yield program
