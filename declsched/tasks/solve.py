"""Finds the best schedules, and has the rules check them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from declsched.analysis.flow import Flow
from declsched.errors import OutOfTime
from declsched.model import (
    Function,
    Objective,
    Outcome,
    Status,
)
from declsched.solvers.asp import Clingo
from declsched.solvers.backend import Deadline
from declsched.solvers.checker import check
from declsched.tasks.floating_search import FloatingSearch
from declsched.tasks.search import Search
from declsched.tasks.verify import verify


@dataclass(frozen=True, slots=True)
class Goal:
    objectives: tuple[Objective, ...]
    time_limit: float | None = None


def solve(functions: Sequence[Function], goal: Goal) -> Iterator[list[Outcome]]:
    """Yields what to report if time ran out now, and last the final outcomes."""
    backend = Clingo(Deadline.after(goal.time_limit))
    flows = [Flow(function) for function in functions]
    outcomes = verify(functions, flows)
    searches = {
        index: _search_for(functions[index])(
            functions[index], flows[index], outcome, goal.objectives, backend
        )
        for index, outcome in enumerate(outcomes)
        if outcome.status is not Status.SKIPPED
    }
    if goal.time_limit is not None:
        yield [
            searches[index].fallback() if index in searches else skip for index, skip in enumerate(outcomes)
        ]
    proposals: dict[int, tuple[Function, Flow]] = {}
    for index, search in searches.items():
        try:
            found = search.run()
        except OutOfTime:
            found = search.fallback()
        if isinstance(found, Outcome):
            outcomes[index] = found
        else:
            proposals[index] = found
    verdicts = check(list(proposals.values()))
    for (index, (proposal, _)), verdict in zip(proposals.items(), verdicts, strict=True):
        outcomes[index] = searches[index].conclude(proposal, verdict.violations)
    yield outcomes


def _search_for(function: Function) -> type[Search | FloatingSearch]:
    return FloatingSearch if function.regions or function.floating else Search
