"""What a search is asked for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from declsched.checking.user_rules import UserRules
from declsched.engines.asp import Clingo
from declsched.engines.backend import Backend, Deadline
from declsched.ir.model import Objective
from declsched.support.errors import InputError

_SECONDS_FOR_LIVE_VALUES = 10  # those searches may have no end


@dataclass(frozen=True, slots=True)
class Goal:
    objectives: tuple[Objective, ...]
    time_limit: float | None = None
    solver: str = "clingo"
    cross_check: bool = False
    rules: UserRules = field(default_factory=UserRules)
    registers: int | None = None
    count: int = 0  # of placements to list; 0 for just the best
    unpin: bool = False
    clone: bool = False

    @property
    def counts_live_values(self) -> bool:
        return self.registers is not None or Objective.PEAK in self.objectives

    def backend(self) -> Backend:
        deadline = Deadline.after(self.time_limit)
        if self.cross_check:
            from declsched.engines.cross_check import CrossChecked

            return CrossChecked(deadline, z3_leads=self.solver == "z3")
        if self.solver == "z3":
            from declsched.engines.smt.driver import Z3

            return Z3(deadline)
        return Clingo(deadline)


def solver_for(rules: UserRules) -> str:
    """For the commands that have no --solver."""
    return "z3" if rules.smt else "clingo"


def goal_from(
    objectives: Sequence[str],
    time_limit: float | None,
    solver: str,
    cross_check: bool,
    rules: UserRules,
    registers: int | None,
    *,
    unpin: bool = False,
    clone: bool = False,
) -> Goal:
    """From a user's options, which may make no sense."""
    if solver not in ("clingo", "z3"):
        raise InputError(f"there is no solver '{solver}'; there are clingo and z3")
    if rules.smt and cross_check:
        raise InputError("a cross-check needs both solvers, and only z3 reads rules in .smt2 files")
    if rules.smt and solver == "clingo":
        raise InputError("clingo cannot read rules in .smt2 files; they are for the solver z3")
    if registers is not None and registers < 0:
        raise InputError("the number of registers cannot be negative")
    listed = _objectives(objectives, registers is not None)
    goal = Goal(listed, time_limit, solver, cross_check, rules, registers, unpin=unpin, clone=clone)
    return (
        replace(goal, time_limit=time_limit or _SECONDS_FOR_LIVE_VALUES) if goal.counts_live_values else goal
    )


def _objectives(names: Sequence[str], has_registers: bool) -> tuple[Objective, ...]:
    listed = [name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)]
    for name in listed or [""]:
        if name not in (*Objective, "spill") or listed.count(name) > 1:
            raise InputError(f"list each objective once, from {', '.join(Objective)}; not '{name}'")
    if "spill" in listed and not has_registers:
        raise InputError("the objective spill needs a number of registers, from --registers")
    if Objective.PEAK in listed[:-1]:
        raise InputError("list the objective peak last: it orders each block once the others have filled it")
    # `spill` is part of `work`, so naming it is naming that.
    return tuple(dict.fromkeys(Objective("work" if name == "spill" else name) for name in listed))
