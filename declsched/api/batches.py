"""Runs a task over a program's functions, in batches of a size that suits the solver."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

from declsched.ir.model import Function, Outcome, Status
from declsched.support import processes

# A task yields ever better outcomes, one for each function that it was given.
Case = TypeVar("Case", bound=Function | tuple[Function, Outcome])
Task = Callable[[Sequence[Case]], Iterator[list[Outcome]]]

_NODES_IN_A_BATCH = 5_000


def ignore(count: int) -> None:
    """For a caller that shows no progress."""


def run(
    task: Task[Case],
    functions: Sequence[Case],
    time_limit: float | None = None,
    jobs: int = 1,
    on_done: Callable[[int], None] = ignore,
) -> list[Outcome]:
    """The task and the functions have to be picklable. A function that runs out of time is `unknown`."""
    outcomes = [Outcome(Status.UNKNOWN) for _ in functions]
    batches = list(_batches(functions, alone=time_limit is not None))
    with closing(processes.spread(task, [functions[batch] for batch in batches], time_limit, jobs)) as ends:
        for index, found in ends:
            batch = batches[index]
            outcomes[batch] = found or outcomes[batch]
            on_done(batch.stop - batch.start)
    return outcomes


def _batches(functions: Sequence[Case], alone: bool) -> Iterator[slice]:
    start = size = 0
    for end, function in enumerate(functions, 1):
        alone = alone or not isinstance(function, Function)
        size += len(function.nodes) + len(function.blocks) if isinstance(function, Function) else 0
        if alone or size >= _NODES_IN_A_BATCH or end == len(functions):
            yield slice(start, end)
            start, size = end, 0
