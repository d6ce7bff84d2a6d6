"""The Python interface, which the command line uses too. It never prints and never exits. See docs/api.md."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from declsched import questions
from declsched.errors import InputError, InternalError, InvalidSchedule
from declsched.files import write_file
from declsched.model import DEFAULT_OBJECTIVES, Outcome, Status
from declsched.problem import Problem
from declsched.program import Program, load
from declsched.report.results import Exit, FileReport, FunctionReport
from declsched.report.terminal import Terminal
from declsched.solvers.user_rules import UserRules, load_rules
from declsched.tasks import solve as solving
from declsched.tasks import verify as verifying
from declsched.tasks import workers
from declsched.tasks.goal import Goal, goal_from
from declsched.tasks.where import Places

Source = Program | Problem | str | os.PathLike[str] | bytes
Paths = Sequence[str | os.PathLike[str]]
Progress = Callable[[int], None]


@dataclass(frozen=True, slots=True)
class Result:
    """What a call found, function by function. `str()` gives the diagnostics that the command line prints."""

    _report: FileReport
    _write: Callable[[], bytes] | None = field(default=None, repr=False)
    _outcomes: Sequence[Outcome] = field(default=(), repr=False)

    @property
    def functions(self) -> list[FunctionReport]:
        return self._report.functions

    @property
    def ok(self) -> bool:
        """Whether the command line would exit with 0."""
        return self._report.exit(strict=False) is Exit.DONE

    def to_bytes(self) -> bytes:
        """The result of `solve` or `repair`, in the input's own form."""
        if self._write is None or not self.ok:
            raise InvalidSchedule(f"there is no schedule to write\n{self}")
        return self._write()

    def write(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file whole, or not at all."""
        write_file(path, self.to_bytes())

    def __str__(self) -> str:
        terminal = Terminal()
        return "\n".join([*terminal.diagnostics(self._report), *terminal.changes(self._report)])


def _program(source: Source) -> Program:
    return (
        source
        if isinstance(source, Program)
        else load(source.to_json().encode() if isinstance(source, Problem) else source)
    )


def solve(
    source: Source,
    *,
    objectives: Sequence[str] = DEFAULT_OBJECTIVES,
    solver: str = "clingo",
    rules: Paths = (),
    cross_check: bool = False,
    registers: int | None = None,
    time_limit: float | None = None,
    jobs: int = 1,
    _progress: Progress = workers.ignore,
) -> Result:
    """The best valid schedule of each function. `time_limit` is in seconds, for each."""
    goal = _goal(objectives, solver, rules, cross_check, time_limit, registers)
    program, time_limit = _program(source), goal.time_limit
    return _rewritten(
        program,
        workers.run(partial(solving.solve, goal=goal), program._functions, time_limit, jobs, _progress),
    )


def solve_all(
    source: Source,
    count: int,
    *,
    objectives: Sequence[str] = DEFAULT_OBJECTIVES,
    solver: str = "clingo",
    rules: Paths = (),
    cross_check: bool = False,
    time_limit: float | None = None,
) -> list[Result]:
    """Up to `count` distinct valid placements of one function, best first. If there is none, one result says why."""
    program, goal = (
        _program(source),
        replace(_goal(objectives, solver, rules, cross_check, time_limit), count=count),
    )
    if len(program._functions) != 1 or count < 1:
        raise InputError(
            f"placements are listed for one function, and at least one; choose from {', '.join(program.function_names[:9])}"
        )
    (best,) = workers.run(partial(solving.solve, goal=goal), program._functions, goal.time_limit)
    for other in best.others:  # it is the next best, not the best
        other.status, other.cost = (
            Status.FEASIBLE,
            {
                name: cost._replace(bound=min(cost.after, best.cost[name].bound))
                for name, cost in other.cost.items()
            },
        )
    return [
        _rewritten(program, [outcome]) for outcome in [best, *best.others] if outcome.cost or outcome is best
    ]


def _goal(
    objectives: Sequence[str],
    solver: str,
    rules: Paths,
    cross_check: bool,
    time_limit: float | None,
    registers: int | None = None,
) -> Goal:
    return goal_from(objectives, time_limit, solver, cross_check, _rules(rules), registers)


def _rules(paths: Paths) -> UserRules:
    return load_rules([paths] if isinstance(paths, str) else paths)


def repair(
    source: Source,
    *,
    rules: Paths = (),
    strict: bool = False,
    time_limit: float | None = 10,
    jobs: int = 1,
    _progress: Progress = workers.ignore,
) -> Result:
    """The nearest valid schedule of each function. `strict` also mends warnings."""
    from declsched.tasks import repair as task

    program, own = _program(source), _rules(rules)
    if own.smt:
        raise InputError("repair runs on clingo alone, so its rules have to be in .lp files")
    functions = list(map(verifying.as_given, program._functions))
    outcomes = workers.run(partial(verifying.once, rules=own), functions, jobs=jobs)
    faulty = [index for index, outcome in enumerate(outcomes) if task.needs_repair(outcome, strict)]
    _progress(len(functions) - len(faulty))
    work, cases = (
        partial(task.repair, strict=strict, time_limit=time_limit, rules=own),
        [(functions[i], outcomes[i]) for i in faulty],
    )
    mended = dict(zip(faulty, workers.run(work, cases, time_limit, jobs, _progress), strict=True))
    # Only the text shows whether its new nesting brings each name into scope.
    renested = {
        program._chosen[i]: each.result for i, each in mended.items() if each.result and task.renests(each)
    }
    written = program._document.as_written(renested)
    stuck = {
        each.name for each, found in zip(written, verifying.verify(written), strict=True) if found.violations
    }
    for index, outcome in mended.items():
        is_stuck = outcome.result and functions[index].name in stuck
        outcomes[index] = task.out_of_reach(outcomes[index]) if is_stuck else outcome
    return _rewritten(program, outcomes)


def _rewritten(program: Program, outcomes: list[Outcome]) -> Result:
    results = {
        index: each.result for index, each in zip(program._chosen, outcomes, strict=True) if each.result
    }

    def write() -> bytes:
        for verdict in verifying.verify(program._document.as_written(results)):
            if verdict.violations:
                raise InternalError(
                    f"the rules reject the schedule as written: {verdict.violations[0].message}"
                )
        return program._document.write(results)

    return Result(program._report(outcomes), write, outcomes)


def verify(source: Source, *, against: Source | None = None, rules: Paths = ()) -> Result:
    """Every rule that each function's schedule breaks. With `against`, also each illegal move since then."""
    program = _program(source)
    outcomes = verifying.verify(list(map(verifying.as_given, program._functions)), rules=_rules(rules))
    return Result(
        program._report(outcomes if against is None else program._compared(_program(against), outcomes))
    )


def assert_valid(source: Source, *, against: Source | None = None, rules: Paths = ()) -> None:
    """For a compiler's own tests. A function that was skipped fails too, as nothing is known of it."""
    __tracebackhide__ = True
    result = verify(source, against=against, rules=rules)
    if any(function.status is not Status.VALID for function in result.functions):
        raise InvalidSchedule(f"the schedule is not valid\n{result}")


def where(
    source: Source,
    *,
    node: str | None = None,
    expr: str | None = None,
    used_in: Sequence[str] = (),
    rules: Paths = (),
) -> Places:
    """The blocks where an existing `node`, or a new expression, may stand. It is also needed in `used_in`."""
    if (node is None) == (expr is None):
        raise InputError("ask about either a node or an expression")
    used_in = [used_in] if isinstance(used_in, str) else used_in
    if isinstance(source, Problem) and not rules:
        return source._where(node, expr, used_in)
    program = _program(source)
    if expr is not None:
        return questions.about_expression(program, expr, used_in, _rules(rules))[2]
    return questions.about_node(program, node or "", used_in, _rules(rules))


def insert(
    source: Source, expr: str, *, used_in: Sequence[str] = (), block: str | None = None, rules: Paths = ()
) -> Program:
    """The program with the expression in `block`, or in its best one. Its free inputs move along if need be."""
    program = _program(source)
    index, expression, places = questions.about_expression(
        program, expr, [used_in] if isinstance(used_in, str) else used_in, _rules(rules)
    )
    function, name = program._document.functions[index], block or places.best
    if name is None or places.why_not(name) is not None:
        raise InvalidSchedule(
            f"the expression may not stand in '{name}': {places.why_not(name)}"
            if name
            else "the expression has no legal block"
        )
    changed = program._with(program._document.insert(index, expression, function.block_named(name)))
    if function.schedule is None:
        return changed
    known, grown = {node.name for node in function.nodes}, changed._document.functions[index]
    for node in (node for node in grown.nodes if node.name not in known and node.pin is None):
        node.pin = grown.block_named(name)  # so that its inputs give way, and not the node itself
    mended = repair(changed, rules=rules, time_limit=None)
    if mended.ok:
        return program._with(mended.to_bytes())
    # An unfinished program may stay unfinished, but must not get worse.
    before, after = (
        sum(len(each.violations) for each in verify(one).functions) for one in (program, changed)
    )
    if after > before:
        raise InvalidSchedule(f"the expression does not fit\n{verify(changed)}")
    return program._with(changed.to_bytes())
