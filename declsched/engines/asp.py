"""Drives clingo: grounds the rules to check a schedule, and solves the encodings to find one.

The rules are stratified, so grounding alone decides a check. A search grounds an encoding with the facts, and by
default optimises by unsatisfiable cores, which also gives a lower bound if time runs out. An answer is proved only if
the search was exhausted, or nothing has a cost. `clauses_of` grounds a program without solving it, and records the
ground rules.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

import clingo

from declsched.engines.backend import Answer, Atoms, Deadline, Extra, interruptibly, lifted
from declsched.engines.clauses import Atom, Clauses, Recorder
from declsched.engines.facts import Facts
from declsched.support import resources
from declsched.support.errors import InternalError, OutOfTime

_ATOM = re.compile(r"(\w+)\(([-\d,]+)\)")
_EXTERNAL = re.compile(r"^#external (\w+)\((.*?)\)", re.MULTILINE)
_GOES_WITH = {"spill": ["rules/liveness.lp"]}
_CORES = "--opt-strategy=usc"
_OPTIONS = re.compile(r"^% clingo options: (.*)", re.MULTILINE)  # in an encoding that needs others
_CONFLICTS_IN_A_QUICK_TRY = 3_000


class Clingo:
    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline

    def optimise(
        self, encodings: tuple[str, ...], facts: Facts, extra: Extra | None = None, fixed: Atoms | None = None
    ) -> Answer | None:
        program = encoding_text(encodings) + (extra.clauses.text() if extra else "")
        for name, arity in (
            re.findall(r"^#show (\w+)/(\d)", program, re.MULTILINE) if fixed is not None else ()
        ):
            terms = ",".join("XYZ"[: int(arity)])
            program += "".join(
                f"fixed_{name}({','.join(map(str, row))}).\n" for row in (fixed or {}).get(name, ())
            )
            program += f":- {name}({terms}), not fixed_{name}({terms}).\n:- fixed_{name}({terms}), not {name}({terms}).\n"
        if encodings[0] == "layout":
            # Most layouts need no search, and then a round for each distinct weight would only cost time.
            with suppress(OutOfTime):
                answer = self.solve(program, facts, [_CORES, f"--solve-limit={_CONFLICTS_IN_A_QUICK_TRY}"])
                if answer is None or answer.proved:
                    return answer
        options = _OPTIONS.search(program_text(f"encodings/asp/{encodings[0]}.lp"))
        return self.solve(program, facts, options[1].split() if options else [_CORES])

    def solve_by_rules(self, rules: str, encoding: str, facts: Facts) -> Answer | None:
        """For an encoding that guesses the facts which the rules read, and forbids every violation."""
        return self.solve(rules + program_text(f"encodings/asp/{encoding}.lp"), facts)

    def solve(self, program: str, facts: Facts, options: Sequence[str] = (_CORES,)) -> Answer | None:
        found = self.best_symbols(program, facts, options)
        return None if found is None else found[1]._replace(atoms=read_atoms(found[0]))

    def best_symbols(
        self, program: str, facts: Facts, options: Sequence[str] = (_CORES,)
    ) -> tuple[Sequence[clingo.Symbol], Answer] | None:
        control = ground(program, facts, self.deadline, options)
        best: Sequence[clingo.Symbol] | None = None
        costs: dict[int, int] = {}

        def keep(model: clingo.Model) -> None:
            nonlocal best, costs
            best, costs = model.symbols(shown=True), dict(zip(model.priority, model.cost, strict=True))

        result = interruptibly(lambda: control.solve(on_model=keep), control.interrupt, self.deadline)
        if best is None:
            if result.unsatisfiable and not result.interrupted:
                return None
            raise OutOfTime
        is_proved = not costs or (result.exhausted and not result.interrupted)
        lower = [] if is_proved else control.statistics["summary"].get("lower", [])[:1]
        slack = {
            level: max(costs[level] - int(least), 0)
            for level, least in zip(costs, lower, strict=False)
            if math.isfinite(least)
        }
        return best, Answer({}, is_proved, {level: cost for level, cost in costs.items() if cost}, slack)


def encoding_text(names: Iterable[str]) -> str:
    paths = (path for name in names for path in (*_GOES_WITH.get(name, ()), f"encodings/asp/{name}.lp"))
    return "".join(map(program_text, paths))


@cache
def program_text(path: str) -> str:
    return resources.read(path) + "\n"


def ground(
    program: str,
    facts: Facts,
    deadline: Deadline,
    options: Sequence[str] = (),
    recorder: Recorder | None = None,
) -> clingo.Control:
    deadline.enforce()
    complaints: list[str] = []
    control = clingo.Control(["--warn=none", *options], logger=lambda _, text: complaints.append(text))
    if recorder is not None:
        control.register_observer(recorder, replace=True)  # type: ignore[arg-type]

    def work() -> None:
        control.add(program + facts.packed_text())
        control.ground()

    try:
        interruptibly(work, control.interrupt, Deadline())
    except RuntimeError as error:
        raise InternalError(f"clingo refused the program: {' '.join(complaints) or error}") from error
    deadline.enforce()
    return control


def clauses_of(
    program: str, facts: Facts, deadline: Deadline, outputs: Sequence[tuple[str, int]] = ()
) -> tuple[Clauses, clingo.Control]:
    """The program's `#external` atoms, which are over integers, become the inputs."""
    control = ground(program, facts, deadline, recorder=(recorder := Recorder()))

    def named(signatures: Iterable[tuple[str, int]], is_input: bool) -> dict[int, Atom]:
        found = (atom for signature in signatures for atom in control.symbolic_atoms.by_signature(*signature))
        wanted = [atom for atom in found if atom.literal and (atom.is_external or not is_input)]
        spelt = _ATOM.findall(str(clingo.Function("", [atom.symbol for atom in wanted])))
        rows = ((name, tuple(map(int, terms.split(",")))) for name, terms in spelt)
        return dict(zip((atom.literal for atom in wanted), rows, strict=True))

    externals = {(name, terms.count(",") + 1) for name, terms in _EXTERNAL.findall(program)}
    clauses = recorder.finish(named(sorted(externals), is_input=True), named(outputs, is_input=False))
    clauses.costs = [(literal, weight, lifted(level)) for literal, weight, level in clauses.costs]
    return clauses, control


def derived(control: clingo.Control, predicate: str, arity: int) -> list[clingo.Symbol]:
    """The atoms of a stratified program, which grounding alone decides."""
    return [atom.symbol for atom in control.symbolic_atoms.by_signature(predicate, arity)]


def read_atoms(symbols: Iterable[clingo.Symbol]) -> Atoms:
    """Atoms over integers. One string and one regex are four times as fast as asking each symbol."""
    atoms: Atoms = defaultdict(list)
    for predicate, terms in _ATOM.findall(str(clingo.Function("", list(symbols)))):
        atoms[predicate].append(tuple(map(int, terms.split(","))))
    return atoms
