"""Turns inputs into jobs, and the jobs' endings into rows.

A file takes two rounds of jobs, each in a process of its own. The first reads it, and gives back its functions, pickled.
The second runs each method on each function, unless the store has that row already.
"""

from __future__ import annotations

import hashlib
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import NamedTuple

from declsched.api.program import Program
from declsched.bench import methods
from declsched.bench.rows import SOLVERS, Row, RowStatus, key_of, new_row
from declsched.bench.store import Store
from declsched.checking import fast_forms
from declsched.search.goal import Goal
from declsched.support.errors import InputError, OutOfSpace
from declsched.support.pools import Pool, ending_of
from declsched.support.processes import Job, JobEnding, Stop

_SECONDS_TO_READ = 120
# Beyond the limit, for checking and pricing the result.
_NO_MACHINE_IR = (
    "bench does not take Machine IR; "
    "`verify --gap --objective cycles --cpu NAME` sets the order of such a file beside the best one"
)
_SECONDS_OF_GRACE, _SECONDS_OF_GRACE_A_NODE = 1, 3e-4


class BenchInput(NamedTuple):
    suite: str
    path: str
    content: Callable[[], bytes]


class Contest(NamedTuple):
    goal: Goal
    methods: Sequence[str]  # those that run under it


@dataclass(frozen=True, slots=True)
class BenchPlan:
    methods: dict[str, tuple[str, ...]]  # each with its command, if it has one
    goals: Sequence[Contest]
    time_limit: float
    memory_limit: int
    selection: tuple[str | None, str | None, str | None]  # format, function and phase
    options: Row  # those of GOAL_OPTIONS that were given, as a row records them
    reruns_commands: bool = False  # a gate cannot trust a stored row, since the scheduler may have changed


class _FileToRead(NamedTuple):
    data: bytes
    path: str
    selection: tuple[str | None, str | None, str | None]
    unpin: bool


class _Pickled(NamedTuple):
    fields: Row
    function: bytes


def carry_out(
    plan: BenchPlan,
    inputs: Sequence[BenchInput],
    pool: Pool,
    store: Store,
    advance: Callable[[int, int], None],
) -> None:
    """Reads the next file only when the pool is about to run dry, so that few are held at once."""
    files, trials = deque(inputs), deque[tuple[Row, Job]]()
    running: dict[Future[JobEnding], Row] = {}
    while files or trials or running:
        while (files or trials) and len(running) < 2 * pool.slots:
            row, job = trials.popleft() if trials else _reading(plan, files.popleft())
            if job is None:
                store.add(row)
                advance(1, 0)
            else:
                running[pool.submit(job)] = row
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            row, ending = running.pop(future), ending_of(future)
            more: list[tuple[Row, Job]] = []
            if row["method"] is not None:
                store.add(row | _measured(ending))
            elif ending.failure or isinstance(ending.result, str):
                status, message = ending.failure or RowStatus.BAD_INPUT, ending.cause or ending.result
                store.add(row | {"status": status, "message": message})
            else:
                store.withdraw(row)
                for function in ending.result:
                    more += _trials(plan, row, function, store)
                trials += more
            advance(1, len(more))


def _reading(plan: BenchPlan, given: BenchInput) -> tuple[Row, Job | None]:
    row = new_row(suite=given.suite, path=given.path)
    try:
        data = given.content()
    except OutOfSpace:
        raise
    except InputError as error:
        return row | {"status": RowStatus.BAD_INPUT, "message": error.describe(given.path)}, None
    argument = pickle.dumps(_FileToRead(data, given.path, plan.selection, "unpin" in plan.options))
    job = Job(_read, argument, max(plan.time_limit, _SECONDS_TO_READ), plan.memory_limit)
    return row | {"sha256": hashlib.sha256(data).hexdigest()}, job


def _read(file: _FileToRead) -> Iterator[list[_Pickled] | str]:
    """Its functions, or why it cannot be read."""
    try:
        program = Program(file.data, file.path, *file.selection)
    except InputError as error:
        yield error.describe(file.path)
        return
    if program.format == "mir":
        yield InputError(_NO_MACHINE_IR).describe(file.path)
        return
    pickled = []
    for index, function in zip(program._chosen, program._to_search(file.unpin), strict=True):
        fields: Row = {"format": program.format, "index": index, "function": function.name}
        fields |= {"nodes": len(function.nodes), "blocks": len(function.blocks)}
        pickled.append(_Pickled(fields, pickle.dumps(function)))
    yield pickled


def _trials(plan: BenchPlan, file: Row, function: _Pickled, store: Store) -> Iterator[tuple[Row, Job]]:
    seconds = plan.time_limit + _SECONDS_OF_GRACE + _SECONDS_OF_GRACE_A_NODE * function.fields["nodes"]
    for goal, names in plan.goals:
        for method in names:
            row, command = file | function.fields | plan.options, plan.methods[method]
            if goal.machine is None:  # a goal that counts no cycles is the same on every machine
                row.pop("machine", None)
            row |= {"objective": ",".join(goal.objectives), "registers": goal.registers, "method": method}
            store.asked.add(key_of(row))
            if key_of(row) not in store or (command and plan.reruns_commands):
                own = replace(goal, solver=method if method in SOLVERS else SOLVERS[0])
                argument = pickle.dumps((function.function, method, own, command))
                yield row, Job(_try, argument, seconds, plan.memory_limit, partial(_load, own.solver))


def _load(solver: str) -> None:
    """What a process pays for only once is no part of any method's time."""
    for name in fast_forms.listed():
        fast_forms.holds(name)
    if solver == "z3":
        import_module("declsched.engines.smt.driver")


def _try(trial: tuple[bytes, str, Goal, tuple[str, ...]]) -> Iterator[Row]:
    function, method, goal, command = trial
    try:
        yield from methods.run(methods.Measurement(pickle.loads(function), method, goal, command))
    except OutOfSpace:  # a stored row would outlast the cause
        raise
    except InputError as error:  # in a user's rules, or in what they ask of this function
        yield {"status": RowStatus.BAD_INPUT, "message": error.describe()}


def _measured(ending: JobEnding) -> Row:
    """A solver that is stopped keeps the schedule that it had by then."""
    row: Row = ending.result or {}
    if ending.failure is Stop.TIMEOUT and row.get("cost"):
        row |= {"seconds": ending.seconds}
    elif ending.failure:
        row = {"status": ending.failure, "message": ending.cause, "seconds": ending.seconds}
    seconds = row.get("seconds")
    return row | {"seconds": seconds and round(seconds, 6), "mebibytes": round(ending.mebibytes, 1)}
