"""Runs one scheduler on one function, has the rules check the result, and prices it.

A method is a solver, the given schedule, a user's command or a baseline. The solvers check and price their own results.
A baseline decides the placement, as Click's global code motion does, or the layout, or the order in each block. The rest
stays as given where that is valid. The files of a run that failed are returned as evidence.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from declsched.analysis import greedy
from declsched.analysis.effects import with_effect_order
from declsched.analysis.flow import Flow
from declsched.analysis.kernels import kernel_of
from declsched.analysis.list_scheduling import hill_climb, list_schedule
from declsched.analysis.ranges import Ranges
from declsched.bench import external, layouts
from declsched.bench.rows import EVIDENCE, Row, RowStatus
from declsched.checking.user_check import judgement
from declsched.checking.verify import verify
from declsched.engines.asp import Clingo
from declsched.engines.backend import Deadline
from declsched.ir.machine import Kernel
from declsched.ir.model import Dialect, Function, Number, Objective, Outcome, Schedule, Status, Violation
from declsched.report.as_json import plain
from declsched.search.goal import Goal, solver_for
from declsched.search.layout import Frame, frame_of
from declsched.search.order import order_blocks
from declsched.search.prices import price
from declsched.search.solve import solve

PLACEMENTS: dict[str, Callable[[Ranges], list[int]]] = {
    "early": greedy.early,
    "late": greedy.late,
    "click-depth": greedy.click_by_loop_depth,
    "click-frequency": greedy.click_by_frequency,
}
LAYOUTS: dict[str, Callable[[Flow, Frame], list[int]]] = {
    "rpo": layouts.reverse_post_order,
    "chains": layouts.greedy_chains,
}
# Each gets a kernel, and the seconds that it may take.
ORDERS: dict[str, Callable[[Kernel, float], list[int]]] = {
    "list": lambda kernel, seconds: list_schedule(kernel, tries=1),
    "hill-climb": lambda kernel, seconds: hill_climb(kernel, seconds=seconds),
}
_SHARE_FOR_ORDERS = 0.8  # of the time limit


@dataclass(frozen=True, slots=True)
class Measurement:
    function: Function
    method: str
    goal: Goal
    command: tuple[str, ...] = ()  # of a scheduler that is not ours


def run(trial: Measurement) -> Iterator[Row]:
    """What to report if the run were killed now, and last the result."""
    function = replace(trial.function, semantics=None)  # only the solvers unpin
    if trial.goal.machine is not None:
        function.refuse_if_fixed()  # Machine IR has dependences that its nodes do not show
    if function.skipped:
        yield _verdict(RowStatus.SKIPPED, function.skipped.message)
    elif trial.method == trial.goal.solver:
        yield from _by_solver(trial)
    elif trial.method == "given" and function.schedule is None:
        yield _verdict(RowStatus.NOT_APPLICABLE, "the input has no schedule")
    elif trial.method == "given":
        yield _judged(function, function, trial)
    elif (fixed := external.with_fixed_control(function)) is None:
        yield _verdict(RowStatus.NOT_APPLICABLE, "its regions have no place")
    elif trial.command:
        yield _by_command(fixed, trial)
    elif trial.method in ORDERS:
        yield _by_order(fixed, trial)
    else:
        yield _by_baseline(fixed, trial)


def _verdict(status: str, message: str | None = None) -> Row:
    return {"status": str(status), "message": message}


def _first_of(violations: list[Violation]) -> str:
    more = f", and {len(violations) - 1} more" if len(violations) > 1 else ""
    return f"{violations[0].message} [{violations[0].rule}]{more}"


def _by_solver(trial: Measurement) -> Iterator[Row]:
    start = time.perf_counter()
    for (outcome,) in solve([trial.function], trial.goal):
        status = RowStatus.TIMEOUT if outcome.status is Status.UNKNOWN else outcome.status
        yield _verdict(status, _first_of(outcome.violations) if outcome.violations else None) | {
            "seconds": time.perf_counter() - start,
            "cost": _plain({name: cost.after for name, cost in outcome.cost.items()}),
            "bound": _plain({name: cost.bound for name, cost in outcome.cost.items()}),
        }


def _plain(costs: Mapping[str, Number | None]) -> Row:
    return {str(name): plain(cost) for name, cost in costs.items() if cost is not None}


def _by_baseline(function: Function, trial: Measurement) -> Row:
    """What a baseline does not decide stays as given, or failing that is Click's and reverse post-order."""
    flow = Flow(function)
    (given,) = verify([function], [flow])
    is_valid = function.schedule is not None and given.status is Status.VALID
    has_layout = Dialect.NESTED_SCOPES not in function.dialect
    start, ranges = time.perf_counter(), Ranges(function, flow)
    if ranges.nodes_that_close_cycles() or any(map(ranges.is_empty, ranges.free)):
        return _verdict(RowStatus.NOT_APPLICABLE, "some node has no legal block")
    if trial.method in LAYOUTS and not has_layout:
        return _verdict(RowStatus.NOT_APPLICABLE, "this IR has no layout")
    if is_valid and trial.method not in PLACEMENTS:
        homes = [home or 0 for home in ranges.given]
    else:
        homes = PLACEMENTS.get(trial.method, greedy.click_by_frequency)(ranges)
    seconds = time.perf_counter() - start
    layout = function.schedule.layout if function.schedule else list(range(len(function.blocks)))
    schedule = Schedule(_ordered(function, homes, given), layout)
    if has_layout and (trial.method in LAYOUTS or not is_valid):
        frame, start = frame_of(replace(function, schedule=schedule), flow), time.perf_counter()
        if frame is not None:
            lay_out = LAYOUTS.get(trial.method, layouts.reverse_post_order)
            schedule = replace(schedule, layout=lay_out(flow, frame))
        if trial.method in LAYOUTS:  # a baseline is timed on its own half
            seconds = time.perf_counter() - start
    proposal = replace(with_effect_order(function), schedule=schedule)
    return _judged(proposal, function, trial) | {"seconds": seconds}


def _as_placed(function: Function, goal: Goal) -> Function | None:
    """The function as the solvers have it when they start to order its blocks, if that is their only objective."""
    if function.schedule is not None and verify([function])[0].status is Status.VALID and not goal.rules:
        return function
    rules = replace(goal.rules, timed=(), shown=())
    placing = Goal(
        (Objective.MOVES,), goal.time_limit, solver_for(rules), rules=rules, registers=goal.registers
    )
    *_, (outcome,) = solve([function], placing)
    return (outcome.result or function) if outcome.cost else None


def _by_order(function: Function, trial: Measurement) -> Row:
    """Each block gets a share of the time by its length."""
    end = time.perf_counter() + (trial.goal.time_limit or math.inf) * _SHARE_FOR_ORDERS
    placed = _as_placed(function, trial.goal)
    if placed is None:
        return _verdict(RowStatus.NOT_APPLICABLE, "there is no valid schedule to reorder")
    assert placed.schedule is not None and trial.goal.machine is not None
    start, order = time.perf_counter(), placed.schedule.order.copy()
    nodes_left = sum(map(len, order))
    for block in Flow(placed).rpo:
        if order[block]:
            kernel = kernel_of(placed, block, trial.goal.machine)
            share = (end - time.perf_counter()) * len(order[block]) / nodes_left
            order[block] = [kernel.nodes[op] for op in ORDERS[trial.method](kernel, share)]
            nodes_left -= len(order[block])
    seconds = time.perf_counter() - start
    proposal = replace(with_effect_order(function), schedule=Schedule(order, placed.schedule.layout))
    return _judged(proposal, function, trial) | {"seconds": seconds}


def _has_moved(function: Function, schedule: Schedule, goal: Goal) -> bool:
    """Whether a node has left the block to which the solvers keep it. Their optimum says nothing of such a schedule."""
    if goal.ordering is None or len(goal.objectives) > 1:
        return False
    placed, count = _as_placed(function, goal), len(function.nodes)
    if placed is None or placed.schedule is None:
        return False
    return placed.schedule.homes(count) != schedule.homes(count)


def _ordered(function: Function, homes: list[int], given: Outcome) -> list[list[int]]:
    """Where the given order is at fault, each block is ordered anew."""
    found = order_blocks(
        replace(function, schedule=None) if given.violations else function, homes, Clingo(Deadline())
    )
    assert found is not None, "only a suspect block can refuse"
    return found.blocks


def _by_command(function: Function, trial: Measurement) -> Row:
    question = external.as_sent([function]).encode()
    files = {"input.json": question}
    try:
        ran = external.ask(trial.command, question, trial.goal.time_limit)
        files |= {"output.json": ran.output, "stderr.txt": ran.errors.encode()}
        reply = external.reply(function, question, ran)
    except external.Failure as failure:
        return _verdict(failure.verdict, failure.cause) | {EVIDENCE: files}
    row = _judged(reply.as_posed, function, trial, reply.schedule) | {"seconds": ran.seconds}
    return row | {EVIDENCE: files} if row["status"] == RowStatus.INVALID else row


def _judged(
    proposal: Function, function: Function, trial: Measurement, schedule: Schedule | None = None
) -> Row:
    """`schedule` is the proposal's, in the numbering of `function`."""
    (outcome,), goal, flow = verify([proposal]), trial.goal, Flow(function)
    schedule = schedule or proposal.schedule
    assert schedule is not None
    # A user's rule may compare the schedule with the given one, which only `function` has.
    if violations := outcome.violations or judgement(goal.rules, function, flow, schedule.order).violations:
        files = {}
        if not trial.command:  # a command's own files are kept as it saw them
            for name, version in (("input.json", function), ("output.json", proposal)):
                files[name] = external.as_sent([replace(version, floating=None)]).encode()
        return _verdict(RowStatus.INVALID, _first_of(violations)) | {EVIDENCE: files}
    # With floating control, each result has blocks of its own to count moves and steps by.
    is_floating = trial.function.regions or trial.function.floating
    left_out = (Objective.MOVES, Objective.LATE) if is_floating else ()
    costs = {name: cost for name, cost in price(function, schedule, goal).items() if name not in left_out}
    row = _verdict(RowStatus.VALID) | {"cost": _plain(costs)}
    keeps_blocks = trial.method == "given" or (trial.method in ORDERS and not trial.command)
    return row | {"moved": True} if not keeps_blocks and _has_moved(function, schedule, goal) else row
