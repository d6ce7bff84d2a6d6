"""Finds the best schedules, and has the rules check them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.checking.checker import check
from declsched.checking.verify import verify
from declsched.engines.backend import Backend
from declsched.ir.model import Cost, Function, Outcome, Status
from declsched.search.floating_search import FloatingSearch
from declsched.search.goal import Goal
from declsched.search.search import Search
from declsched.support.errors import InputError, OutOfTime

_SOLVED = (Status.OPTIMAL, Status.FEASIBLE)


def solve(functions: Sequence[Function], goal: Goal) -> Iterator[list[Outcome]]:
    """Yields what to report if time ran out now, and last the final outcomes."""
    backend, flows = goal.backend(), [Flow(function) for function in functions]
    outcomes = verify(functions, flows, goal.rules)
    searches = {
        index: _search(functions[index], flows[index], outcome, goal, backend)
        for index, outcome in enumerate(outcomes)
        if outcome.status is not Status.SKIPPED
    }
    if goal.time_limit is not None:
        yield [
            searches[index].fallback() if index in searches else skip for index, skip in enumerate(outcomes)
        ]
    for index, outcome in _next_outcomes(searches).items():
        outcomes[index] = outcome
    for index, outcome in enumerate(outcomes if goal.counts_live_values else ()):
        if outcome.result is not None and isinstance(searches[index], FloatingSearch):
            yield outcomes
            floating = functions[index].floating
            has_regions = bool((floating.function if floating else functions[index]).regions)
            outcomes[index] = _with_registers(outcome, outcome.result, has_regions, goal, backend)
    for index, search in searches.items() if goal.count > 1 else ():
        best = outcomes[index]
        while (
            best.status in _SOLVED
            and len(best.others) + 1 < goal.count
            and isinstance(search, Search)
            and search.advance()
        ):
            best.others += _next_outcomes({index: search}).values()
            if goal.time_limit is not None:
                yield outcomes
        if backend.deadline.seconds_left <= 0:
            best.advice = "the time limit ended the list of placements; there may be more"
    yield outcomes


def _with_registers(
    placed: Outcome, spliced: Function, has_regions: bool, goal: Goal, backend: Backend
) -> Outcome:
    """Regions stay where `work` alone put them. That is proved best only if it spills nothing."""
    spliced, flow = replace(spliced, floating=None), Flow(spliced)
    (outcome,) = _next_outcomes({0: _search(spliced, flow, Outcome(Status.VALID), goal, backend)}).values()
    is_proved = placed.status is outcome.status is Status.OPTIMAL and not (
        has_regions and "spill" in outcome.cost and outcome.cost["spill"].before
    )
    cost, work = {}, placed.cost.get("work", Cost(None, 0, 0)).bound
    least = {"work": work, "work+spill": work}
    for name, each in outcome.cost.items():
        first = placed.cost.get(name, Cost(None, 0, 0))
        cost[name] = Cost(
            first.before,
            each.after,
            each.after if is_proved or name == "pressure" else least.get(name, 0),
        )
    return replace(
        placed,
        status=Status.OPTIMAL if is_proved else Status.FEASIBLE,
        cost=cost,
        result=outcome.result or spliced,
    )


def _next_outcomes(searches: Mapping[int, Search | FloatingSearch]) -> dict[int, Outcome]:
    """The proposals are checked together, as the rules cost as much to load as to run."""
    outcomes: dict[int, Outcome] = {}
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
    for (index, (proposal, _)), verdict in zip(
        proposals.items(), check(list(proposals.values())), strict=True
    ):
        outcomes[index] = searches[index].conclude(proposal, verdict.violations)
    return outcomes


def _search(
    function: Function, flow: Flow, given: Outcome, goal: Goal, backend: Backend
) -> Search | FloatingSearch:
    if not (function.regions or function.floating):
        return Search(
            function, flow, given, goal.objectives, backend, goal.rules, goal.count > 0, goal.registers
        )
    if goal.rules or goal.count:
        raise InputError(
            f"function '{function.name}' has floating control, which cannot be placed under your own rules or enumerated"
        )
    return FloatingSearch(function, flow, given, goal.objectives, backend)
