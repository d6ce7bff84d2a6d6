"""Test-case reduction: shrinks failing programs. Each step is valid by the rules, smaller, and fails the same way.

The search is delta debugging (Zeller and Hildebrandt, "Simplifying and isolating failure-inducing input", 2002) over
edits of the model, as in llvm-reduce and spirv-reduce. For each kind of edit in `edits.py`, it tries all of them at
once, then each half, and so on down to single ones. It goes round the kinds until none helps, and then drops the
declarations that nothing needs.

A case is run again before the search, and its result after it. If the result then fails no more, some step passed by
chance, and the search starts anew with each step run twice.

Each case has a generator of candidates, and `shrink` takes one from each in turn. So the cases share their checks by
the rules, which cost little more for many functions than for one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple, TypeVar

from declsched.api.program import Program, load
from declsched.formats.reduce import ReductionWriter
from declsched.formats.workbench import workbench_for
from declsched.hunting import edits
from declsched.hunting.bisection import chunks
from declsched.hunting.edits import EditKind, Edits, Simplification
from declsched.hunting.reduction import Reduction
from declsched.hunting.signatures import HANG, FailureSignature
from declsched.hunting.trials import Command, ToolTrial, ToolVerdict, trial, try_all, try_one, verified
from declsched.report.terminal import counted
from declsched.support.errors import InputError

_Item = TypeVar("_Item")
FEW_GRAPH_EDITS = 12  # no more than these are tried one at a time, without halving
_LEAST_PATIENCE, _PATIENCE = 0.5, 10  # seconds, and times the slowest run that ended
_QUICKLY_SOLVED_NODES, _SECONDS_TO_SOLVE = 150, 10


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
    verdict: ToolVerdict  # of a run on `data`
    repeats: bool = True  # if not, `data` is the case as it was given


def size_of(program: Program) -> Size:
    blocks = nodes = edges = 0
    for function in program._functions:
        blocks += len(function.blocks)
        nodes += len(function.nodes)
        edges += len(function.merges) + sum(len(block.succs) for block in function.blocks)
    return Size(blocks, nodes, edges, len(program.to_bytes()))


def size_in_words(program: Program) -> str:
    size = size_of(program)
    return f"{counted(size.nodes, 'node')} in {counted(size.blocks, 'block')}"


def edited(
    writer: ReductionWriter, functions: Mapping[int, Edits], chosen: list[tuple[int, Simplification]]
) -> bytes | None:
    """Each edit comes with the index of its function."""
    reductions: dict[int, Reduction] = {}
    for index, edit in chosen:
        if index not in reductions:
            reductions[index] = functions[index].reduction()
        edit(reductions[index])
    return writer.write({index: reduction.finished() for index, reduction in reductions.items()})


def shrink(cases: Sequence[Case], on_step: Callable[[Program], None] = lambda _: None) -> list[Shrunk]:
    """`on_step` hears of each new best case. The first is the given one, once it has failed again."""
    verdicts = try_all([trial(case.command, case.format, case.data) for case in cases])
    reducers = [_Reducer(case, verdict, on_step) for case, verdict in zip(cases, verdicts, strict=True)]
    searches = {reducer: reducer.candidates() for reducer in reducers}
    while True:
        offers: dict[_Reducer, Program] = {}
        for reducer, candidates in searches.items():
            if offer := next(candidates, None):
                offers[reducer] = offer
        if not offers:
            return [reducer.result() for reducer in reducers]
        valid = list(compress(offers.items(), are_valid(list(offers.values()))))
        verdicts = try_all([reducer.trial(offer) for reducer, offer in valid])
        for (reducer, offer), verdict in zip(valid, verdicts, strict=True):
            reducer.consider(offer, verdict)


def are_valid(programs: Sequence[Program]) -> list[bool]:
    """A problem with no schedule is valid if it has one."""
    return [
        not any(outcome.violations for outcome in outcomes) and _can_be_scheduled(program)
        for program, outcomes in zip(programs, verified(programs), strict=True)
    ]


def _can_be_scheduled(program: Program) -> bool:
    if all(function.schedule is not None or function.skipped for function in program._functions):
        return True
    from declsched.api.solve import solve

    try:  # a time limit costs a process, which is more than a small search does
        is_small = size_of(program).nodes < _QUICKLY_SOLVED_NODES
        return solve(program, objectives="work", time_limit=None if is_small else _SECONDS_TO_SOLVE).ok
    except InputError:
        return False


class _Reducer:
    def __init__(self, case: Case, verdict: ToolVerdict, on_step: Callable[[Program], None]) -> None:
        self._case, self._on_step = case, on_step
        self._given = self._best = load(case.data, format=case.format)
        self._verdict = verdict
        self._tried: set[int] = set()  # hashes of candidates
        self._slowest: float | None = None  # of the runs that ended
        self._is_careful = False

    def _adopt(self, program: Program, verdict: ToolVerdict) -> None:
        self._best, self._verdict, self._size = program, verdict, size_of(program)
        self._writer = workbench_for(self._case.format).reduction_writer(program._document)
        self._edits = {
            index: Edits(function, index, self._writer)
            for index, function in enumerate(program._functions)
            if not function.skipped
        }
        self._on_step(program)

    def _is_the_failure(self, verdict: ToolVerdict) -> bool:
        return self._case.signature in (verdict.signature, *(doubt.signature for doubt in verdict.doubts))

    def result(self) -> Shrunk:
        return Shrunk(self._best.to_bytes(), self._verdict, self._is_the_failure(self._verdict))

    def trial(self, offer: Program) -> ToolTrial:
        """Each step of a hang would take the whole time limit, so a run that is far slower than any that ended will do."""
        command = self._case.command
        if self._case.signature == HANG and not self._is_careful and self._slowest is not None:
            patience = max(_LEAST_PATIENCE, _PATIENCE * self._slowest)
            command = command._replace(seconds=min(command.seconds, patience))
        return trial(command, self._case.format, offer.to_bytes())

    def _run_again(self, program: Program) -> ToolVerdict:
        """With the whole time limit."""
        return try_one(trial(self._case.command, self._case.format, program.to_bytes()))

    def consider(self, offer: Program, verdict: ToolVerdict) -> None:
        if verdict.ran.stopped is None:
            self._slowest = max(self._slowest or 0, verdict.ran.seconds)
        if self._is_careful and self._is_the_failure(verdict):
            verdict = self._run_again(offer)
        if self._is_the_failure(verdict):
            self._adopt(offer, verdict)

    def candidates(self) -> Iterator[Program]:
        """Each is made from the best so far, so it has to be tried before the next is asked for."""
        if not self._is_the_failure(self._verdict):
            return
        self._adopt(self._given, self._verdict)
        yield from self._rounds()
        if self._is_the_failure(self._run_again(self._best)):
            return
        # Some step failed by chance, or was only slow.
        self._is_careful, self._tried = True, set()
        self._adopt(self._given, self._run_again(self._given))
        if self._is_the_failure(self._verdict):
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
                few = 0 if kind in edits.OF_NODES else FEW_GRAPH_EDITS
                yield from self._bisected(partial(self._listed, kind), self._edited, few)
        yield from self._trimmed()

    def _trimmed(self) -> Iterator[Program]:
        """What is left out may have been all that needed something else."""
        before = None
        while before is not self._best:
            before = self._best
            # Not bound methods, since each step brings a new writer.
            yield from self._bisected(
                lambda: self._writer.spares(), lambda spares: self._writer.without(spares)
            )

    def _listed(self, kind: EditKind) -> list[tuple[int, Simplification]]:
        """Each edit with the index of its function."""
        return [(index, edit) for index, of_function in self._edits.items() for edit in kind(of_function)]

    def _edited(self, chosen: list[tuple[int, Simplification]]) -> bytes | None:
        return edited(self._writer, self._edits, chosen)

    def _bisected(
        self, listed: Callable[[], list[_Item]], applied: Callable[[list[_Item]], bytes | None], few: int = 0
    ) -> Iterator[Program]:
        for chunk in chunks(listed, lambda: self._best, few):
            yield from self._if_smaller(applied(chunk))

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
