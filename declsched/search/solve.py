"""Runs the searches of several functions side by side, so that the rules can check their schedules together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.checking.checker import check
from declsched.checking.user_check import shown_atoms
from declsched.checking.verify import verify
from declsched.engines.backend import Backend, Deadline
from declsched.ir.model import Cost, Function, Objective, Outcome, Status, Violation
from declsched.search.goal import Goal
from declsched.search.prices import RULES, price
from declsched.search.regions import RegionSearch
from declsched.search.search import Search, Steps
from declsched.search.unpin import unpin
from declsched.search.unpin.search import UnpinnedSearch
from declsched.support.errors import OutOfTime

_LONG_BLOCK = 48  # in nodes. A shorter one grounds too quickly to overrun a time limit
_MOST_NODES_TO_CHECK_TWICE = 5_000
_DESCRIPTIONS_TO_FINISH = 2  # the result is checked, priced and described
_SHARE_FOR_GREEDY_ORDERS = 0.5  # of the time, at most


def solve(functions: Sequence[Function], goal: Goal) -> Iterator[list[Outcome]]:
    """Yields what to report if time ran out now, and last the final outcomes."""
    for function in functions:
        function.refuse_if_fixed()
    backend, flows = goal.backend(), [Flow(function) for function in functions]
    given = verify(functions, flows, goal.rules)
    if goal.unpin and goal.time_limit is not None:  # finding what may move takes time too
        yield [_as_given(function, verdict, goal) for function, verdict in zip(functions, given, strict=True)]
    greedy = _greedily_ordered(functions, goal)
    searches = {
        index: _search(function, flow, verdict, goal, backend)
        for index, (function, flow, verdict) in enumerate(zip(functions, flows, given, strict=True))
        if verdict.status is not Status.SKIPPED
    }

    def outcomes() -> list[Outcome]:
        found = [searches[index].outcome() if index in searches else skip for index, skip in enumerate(given)]
        for index, outcome in greedy.items():
            (name,) = goal.objectives
            if name not in found[index].cost or outcome.cost[name].after < found[index].cost[name].after:
                found[index] = outcome
        return found

    if goal.ordering and goal.time_limit is not None:
        # The order stage uses all its time. What it takes to describe the input shows what the result will need.
        left = backend.deadline.seconds_left
        yield outcomes()
        reserve = _DESCRIPTIONS_TO_FINISH * (left - backend.deadline.seconds_left)
        backend.deadline = Deadline(backend.deadline.moment - min(reserve, max(left, 0) / 2))
    for _ in rounds({index: search.steps() for index, search in searches.items()}):
        if goal.time_limit is not None:
            yield outcomes()
    final = outcomes()
    if goal.count > 1 and backend.deadline.seconds_left <= 0:
        for outcome in final:
            outcome.advice = "the time limit ended the list of placements; there may be more"
    yield final
    if goal.rules.shown:
        for function, best in zip(functions, final, strict=True):
            _add_shown_atoms(function, best, goal)
        yield final


def _add_shown_atoms(function: Function, best: Outcome, goal: Goal) -> None:
    if best.cost:
        for outcome in (best, *best.others):
            result = outcome.result or function
            outcome.shown = shown_atoms(goal.rules, result, Flow(result))


def _greedily_ordered(functions: Sequence[Function], goal: Goal) -> dict[int, Outcome]:
    """A search that overruns its time limit is killed. A long block then keeps its greedy order, which is checked."""
    is_cycles_alone = goal.machine is not None and len(goal.objectives) == 1
    if goal.is_greedy or not is_cycles_alone or goal.rules or goal.count or goal.time_limit is None:
        return {}
    quick, found = replace(goal, is_greedy=True, time_limit=goal.time_limit * _SHARE_FOR_GREEDY_ORDERS), {}
    for index, function in enumerate(functions):
        longest = max(map(len, function.schedule.order)) if function.schedule else 0
        if longest > _LONG_BLOCK and len(function.nodes) <= _MOST_NODES_TO_CHECK_TWICE:
            *_, (outcome,) = solve([function], quick)
            if outcome.cost:
                found[index] = outcome
    return found


def _as_given(function: Function, verdict: Outcome, goal: Goal) -> Outcome:
    if verdict.status is not Status.VALID or function.schedule is None or function.floating:
        return verdict if verdict.status is Status.SKIPPED else Outcome(Status.UNKNOWN)
    costs = price(function, function.schedule, goal).items()
    bounded = {name: Cost(cost, cost, None if name.startswith(RULES) else 0) for name, cost in costs}
    return Outcome(Status.FEASIBLE, warnings=verdict.warnings, cost=bounded)


def _search(
    function: Function, flow: Flow, given: Outcome, goal: Goal, backend: Backend
) -> Search | RegionSearch | UnpinnedSearch:
    if function.floating and given.status is Status.VALID and goal.ordering and len(goal.objectives) == 1:
        function = replace(function, floating=None)  # only the order in its blocks is asked for
    if function.regions or function.floating:
        return RegionSearch(function, flow, given, goal, backend)
    semantics, function = function.semantics, replace(function, semantics=None)
    is_sound = function.schedule is not None and all(
        violation.kind == "user" for violation in given.violations
    )
    if is_sound and (unpinned := unpin(function, flow, semantics)):
        return UnpinnedSearch(unpinned, given, goal, backend)
    return Search(function, flow, given, goal, backend)


def rounds(running: Mapping[int, Steps]) -> Iterator[None]:
    """Takes each search to its next schedule, and has the rules check them all. Yields before each round."""
    verdicts: dict[int, list[Violation] | None] = dict.fromkeys(running)
    while verdicts:
        yield
        proposals: dict[int, tuple[Function, Flow]] = {}
        for index, violations in verdicts.items():
            with suppress(StopIteration, OutOfTime):
                proposals[index] = (
                    next(running[index]) if violations is None else running[index].send(violations)
                )
        verdicts = {
            index: found.violations
            for index, found in zip(proposals, check(list(proposals.values())), strict=True)
        }


def near_given(function: Function, verdict: Outcome, backend: Backend) -> Outcome:
    """For a repair: places the regions anew, with as few moves from the given schedule as it takes."""
    search = RegionSearch(
        function, Flow(function), verdict, Goal((Objective.MOVES,)), backend, stays_near=True
    )
    for _ in rounds({0: search.steps()}):
        pass
    return search.outcome()
