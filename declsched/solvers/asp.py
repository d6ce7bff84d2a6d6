"""Drives clingo: grounds the rules to check a schedule, and solves the encodings to find one."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TypeVar

import clingo

from declsched import resources
from declsched.errors import InternalError, OutOfTime
from declsched.solvers.backend import Answer, Atoms, Deadline
from declsched.solvers.facts import Facts

_Result = TypeVar("_Result")
_ATOM = re.compile(r"(\w+)\(([-\d,]+)\)")
_POLL_SECONDS = 0.05


class Clingo:
    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline

    def optimise(self, encodings: tuple[str, ...], facts: Facts) -> Answer | None:
        program = "".join(program_text(f"encodings/asp/{name}.lp") for name in encodings)
        return self.solve(program, facts)

    def solve_by_rules(self, rules: str, encoding: str, facts: Facts) -> Answer | None:
        """For an encoding that guesses the facts which the rules read, and forbids every violation."""
        return self.solve(rules + program_text(f"encodings/asp/{encoding}.lp"), facts)

    def solve(self, program: str, facts: Facts) -> Answer | None:
        control = ground(program, facts, self.deadline, ["--opt-strategy=usc"])
        best: Sequence[clingo.Symbol] | None = None
        has_costs = False

        def keep(model: clingo.Model) -> None:
            nonlocal best, has_costs
            best, has_costs = model.symbols(shown=True), bool(model.cost)

        result = _interruptibly(lambda: control.solve(on_model=keep), control, self.deadline)
        if best is not None:
            return Answer(read_atoms(best), proved=result.exhausted or not has_costs)
        if result.unsatisfiable and not result.interrupted:
            return None
        raise OutOfTime


@cache
def program_text(path: str) -> str:
    return resources.read(path) + "\n"


def ground(program: str, facts: Facts, deadline: Deadline, options: Sequence[str] = ()) -> clingo.Control:
    deadline.enforce()
    complaints: list[str] = []
    control = clingo.Control(["--warn=none", *options], logger=lambda _, text: complaints.append(text))

    def work() -> None:
        control.add(program + facts.packed_text())
        control.ground()

    try:
        _interruptibly(work, control, Deadline())
    except RuntimeError as error:
        raise InternalError(f"clingo refused the program: {' '.join(complaints) or error}") from error
    deadline.enforce()
    return control


def derived(control: clingo.Control, predicate: str, arity: int) -> list[clingo.Symbol]:
    """The atoms of a stratified program, which grounding alone decides."""
    return [atom.symbol for atom in control.symbolic_atoms.by_signature(predicate, arity)]


def read_atoms(symbols: Iterable[clingo.Symbol]) -> Atoms:
    """Atoms over integers. One string and one regex are four times as fast as asking each symbol."""
    atoms: Atoms = defaultdict(list)
    for predicate, terms in _ATOM.findall(str(clingo.Function("", list(symbols)))):
        atoms[predicate].append(tuple(map(int, terms.split(","))))
    return atoms


def _interruptibly(work: Callable[[], _Result], control: clingo.Control, deadline: Deadline) -> _Result:
    """Runs clingo in another thread, because the thread that it runs in cannot see Ctrl-C."""
    results: list[_Result] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        while thread.is_alive():
            thread.join(_POLL_SECONDS)
            if deadline.seconds_left <= 0:
                control.interrupt()
    except KeyboardInterrupt:
        control.interrupt()
        raise
    if errors:
        raise errors[0]
    return results[0]
