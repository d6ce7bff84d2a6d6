"""What a search is asked for.

`Goal.with_objectives` checks a user's options. The objectives are lexicographic: the listed ones come first,
and the others break ties in a fixed order. An objective on the order within a block comes last, and is found by its
name among the files of block_objectives/. A search that may never end gets a time limit by default.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module

from declsched.checking.user_rules import UserRules
from declsched.engines.asp import Clingo
from declsched.engines.backend import Backend, Deadline
from declsched.ir.machine import Machine
from declsched.ir.model import Objective
from declsched.search import block_objectives
from declsched.search.objectives import (
    COPIES,
    UNUSED,
    Copies,
    Criterion,
    Fallthrough,
    Late,
    Moves,
    Unused,
    Work,
    WorkAndSpill,
)
from declsched.search.reordering import BlockCriterion
from declsched.support.errors import InputError

_SECONDS_IF_OPEN_ENDED = 10
_TIE_BREAKS = (Objective.MOVES, Objective.WORK, Objective.FALLTHROUGH, Objective.LATE)


@dataclass(frozen=True, slots=True)
class Goal:
    objectives: tuple[str, ...] = ()
    time_limit: float | None = None
    solver: str = "clingo"
    cross_check: bool = False
    rules: UserRules = field(default_factory=UserRules)
    registers: int | None = None
    count: int = 0  # of placements to list; 0 for just the best
    unpin: bool = False
    clone: bool = False
    machine: Machine | None = None
    is_greedy: bool = False  # the order stage stops at its greedy orders

    @property
    def work(self) -> Work:
        return Work() if self.registers is None else WorkAndSpill(self.registers)

    @property
    def criteria(self) -> dict[str, Criterion]:
        """All objectives on placement and layout, whether they are listed or only break ties."""
        criteria = (self.work, Moves(), Fallthrough(), Late(), Copies(), Unused())
        return {criterion.name: criterion for criterion in criteria}

    @property
    def ordering(self) -> BlockCriterion | None:
        """The objective on the order within a block."""
        if self.objectives[-1] in tuple(Objective):
            return None
        criterion: type[BlockCriterion] = import_module(
            f"{block_objectives.__name__}.{self.objectives[-1]}"
        ).CRITERION
        return criterion(self)

    @property
    def ranked(self) -> list[str]:
        """What places nodes and blocks, most important first."""
        names = [name for name in dict.fromkeys([*self.objectives, *_TIE_BREAKS]) if name in _TIE_BREAKS]
        if self.clone:
            names.insert(names.index(Objective.WORK) + 1, COPIES)
        return names if self.count else [UNUSED, *names]

    @property
    def remarks(self) -> tuple[str, ...]:
        """The figures in a report that are not minimised."""
        return self.work.remarks + (self.ordering.remarks if self.ordering else ())

    def spelt(self, name: str) -> str:
        """The cost that stands at an objective's rank."""
        return self.work.total if name == Objective.WORK else name

    def backend(self) -> Backend:
        deadline = Deadline.after(self.time_limit)
        if self.cross_check:
            from declsched.engines.cross_check import CrossChecked

            return CrossChecked(deadline, z3_leads=self.solver == "z3")
        if self.solver == "z3":
            from declsched.engines.smt.driver import Z3

            return Z3(deadline)
        return Clingo(deadline)

    def with_objectives(self, names: Sequence[str]) -> Goal:
        """Also checks the other options, which come from a user and may make no sense."""
        if self.solver not in ("clingo", "z3"):
            raise InputError(f"there is no solver '{self.solver}'; there are clingo and z3")
        if self.rules.smt and self.cross_check:
            raise InputError("a cross-check needs both solvers, and only z3 reads rules in .smt2 files")
        if self.rules.smt and self.solver == "clingo":
            raise InputError("clingo cannot read rules in .smt2 files; they are for the solver z3")
        if self.registers is not None and self.registers < 0:
            raise InputError("the number of registers cannot be negative")
        goal = replace(self, objectives=_objectives(names, self.registers is not None))
        needs_machine = goal.ordering is not None and goal.ordering.needs_machine
        if needs_machine and self.machine is None:
            raise InputError(f"the objective {goal.objectives[-1]} needs a machine, from --machine")
        if self.machine is not None and not needs_machine:
            raise InputError("a machine counts only for the objective cycles; add --objective cycles")
        if goal.work.is_open_ended or (goal.ordering and goal.ordering.is_open_ended):
            return replace(goal, time_limit=self.time_limit or _SECONDS_IF_OPEN_ENDED)
        return goal


def solver_for(rules: UserRules) -> str:
    """For the commands that have no --solver."""
    return "z3" if rules.smt else "clingo"


def _objectives(names: Sequence[str], has_registers: bool) -> tuple[str, ...]:
    listed = [name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)]
    known = [*Objective, *block_objectives.NAMES]
    for name in listed or [""]:
        if name not in (*known, "spill") or listed.count(name) > 1:
            raise InputError(f"list each objective once, from {', '.join(known)}; not '{name}'")
    if "spill" in listed and not has_registers:
        raise InputError("the objective spill needs a number of registers, from --registers")
    for name in listed[:-1]:
        if name in block_objectives.NAMES:
            raise InputError(
                f"list the objective {name} last: it orders each block once the others have filled it"
            )
    # `spill` is part of `work`, so naming it is naming that.
    return tuple(dict.fromkeys("work" if name == "spill" else name for name in listed))
