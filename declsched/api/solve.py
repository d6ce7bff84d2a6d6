"""The best schedule, or the best few."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from declsched.api import batches
from declsched.api.arguments import Paths, Progress, Source, machine_in, program_of, rules_in
from declsched.api.result import Result, rewritten
from declsched.ir.model import DEFAULT_OBJECTIVES, Status
from declsched.search import solve as solving
from declsched.search.goal import Goal
from declsched.support.errors import InputError


def solve(
    source: Source,
    *,
    objectives: Sequence[str] = DEFAULT_OBJECTIVES,
    solver: str = "clingo",
    rules: Paths = (),
    cross_check: bool = False,
    registers: int | None = None,
    machine: str | os.PathLike[str] | None = None,
    cpu: str | None = None,
    rename: bool = False,
    unpin: bool = False,
    clone: bool = False,
    time_limit: float | None = None,
    jobs: int = 1,
    _progress: Progress = batches.ignore,
) -> Result:
    """The best valid schedule of each function. `time_limit` is in seconds, for each.

    On Machine IR, `cpu` takes the machine from LLVM's model, and `rename` frees values from their registers.
    """
    own, program = rules_in(rules, model := machine_in(machine)), program_of(source)
    options = Goal((), time_limit, solver, cross_check, own, registers, unpin=unpin, clone=clone)
    if program.format == "mir" or cpu is not None or rename:
        from declsched.api.machine_code import MachineCodeSolver, schedulable_for

        others = {"--rules": rules, "--registers": registers is not None, "--unpin": unpin, "--clone": clone}
        code, model = schedulable_for(program, objectives, model, cpu, others)
        goal = replace(options, machine=model).with_objectives(objectives)
        return MachineCodeSolver(program, code, goal, rename).solve(jobs, _progress)
    goal = replace(options, machine=model).with_objectives(objectives)
    search = partial(solving.solve, goal=goal)
    outcomes = batches.run(search, program._to_search(unpin), goal.time_limit, jobs, _progress)
    return rewritten(program, outcomes)


def solve_all(
    source: Source,
    count: int,
    *,
    objectives: Sequence[str] = DEFAULT_OBJECTIVES,
    solver: str = "clingo",
    rules: Paths = (),
    cross_check: bool = False,
    registers: int | None = None,
    machine: str | os.PathLike[str] | None = None,
    unpin: bool = False,
    clone: bool = False,
    time_limit: float | None = None,
) -> list[Result]:
    """Up to `count` distinct valid placements of one function, best first. If there is none, one result says why."""
    own = rules_in(rules, model := machine_in(machine))
    options = Goal((), time_limit, solver, cross_check, own, registers, count, unpin, clone, model)
    goal, program = options.with_objectives(objectives), program_of(source)
    if len(program._functions) != 1 or count < 1:
        raise InputError(
            f"placements are listed for one function, and at least one; choose from {', '.join(program.function_names[:9])}"
        )
    (best,) = batches.run(partial(solving.solve, goal=goal), program._to_search(unpin), goal.time_limit)
    for other in best.others:  # it is the next best, not the best
        costs = {}
        for name, cost in other.cost.items():
            least = best.cost[name].bound
            costs[name] = cost._replace(bound=None if least is None else min(cost.after, least))
        other.status, other.cost = Status.FEASIBLE, costs
    return [
        rewritten(program, [outcome]) for outcome in [best, *best.others] if outcome.cost or outcome is best
    ]
