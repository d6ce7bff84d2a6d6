"""The nearest valid schedule."""

from __future__ import annotations

from functools import partial

from declsched.api import batches
from declsched.api.arguments import Paths, Progress, Source, program_of, rules_in
from declsched.api.result import Result, rewritten
from declsched.checking import verify as verifying
from declsched.ir.model import Status
from declsched.support.errors import InputError


def repair(
    source: Source,
    *,
    rules: Paths = (),
    strict: bool = False,
    restructure: bool = False,
    time_limit: float | None = 10,
    jobs: int = 1,
    _progress: Progress = batches.ignore,
) -> Result:
    """The nearest valid schedule of each function. `strict` also mends warnings.

    `restructure` may add switches, flags and copied blocks, and drop merges, so that any control flow is structured.
    """
    from declsched.repairs import repair as task

    program, own = program_of(source), rules_in(rules)
    if own.smt:
        raise InputError("repair runs on clingo alone, so its rules have to be in .lp files")
    functions = list(map(verifying.as_given, program._functions))
    for function in functions:
        function.refuse_if_fixed()
    outcomes = batches.run(partial(verifying.once, rules=own), functions, jobs=jobs)
    verdicts = outcomes.copy()
    faulty = [
        index
        for index, outcome in enumerate(outcomes)
        if task.needs_repair(functions[index], outcome, strict)
    ]
    _progress(len(functions) - len(faulty))
    work = partial(task.repair, request=task.Request(strict, restructure, time_limit, own))
    narrowed = program._document.with_call_effects() if faulty else []
    cases = [(verifying.as_given(narrowed[program._chosen[index]]), outcomes[index]) for index in faulty]
    mended = dict(zip(faulty, batches.run(work, cases, time_limit, jobs, _progress), strict=True))
    # Only the text shows whether its new nesting brings each name into scope.
    renested = {
        program._chosen[i]: outcome.result
        for i, outcome in mended.items()
        if outcome.result and task.renests(outcome)
    }
    written = program._document.as_written(renested)
    stuck = {
        function.name
        for function, found in zip(written, verifying.verify(written), strict=True)
        if found.violations
    }
    for index, outcome in mended.items():
        is_stuck = outcome.result and functions[index].name in stuck
        outcomes[index] = task.out_of_reach(outcomes[index]) if is_stuck else outcome
    late = [index for index in faulty if mended[index].status is Status.UNKNOWN]
    for index in late:
        outcomes[index] = task.out_of_time(verdicts[index])
    return rewritten(program, outcomes)
