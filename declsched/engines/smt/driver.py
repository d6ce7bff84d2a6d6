"""Drives z3."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import z3

from declsched.engines.backend import Answer, Atoms, Deadline, Extra, interruptibly, lifted
from declsched.engines.facts import Facts, Row
from declsched.engines.s_expressions import Form, read
from declsched.engines.smt.completion import complete
from declsched.engines.smt.template import Ground, Template, Value, spell
from declsched.support import resources
from declsched.support.errors import OutOfTime

_LONGEST_TIMEOUT_MS = 2**31
_SHOWN_AS = {"chosen": "at", "stands": "at"}


@cache
def template(path: str) -> list[Form]:
    return read(resources.read(path))


def fill_in(
    encodings: Sequence[str], facts: Facts, extra: Extra | None = None, deadline: Deadline | None = None
) -> Ground:
    commands = [command for name in encodings for command in template(f"encodings/smt/{name}.smt2")]
    filled = Template(commands, facts, deadline)
    if extra:
        filled.run([*template("encodings/smt/vocabulary.smt2"), *extra.commands], lifted)
        complete(extra.clauses, filled, is_read=bool(extra.commands))
    return filled.ground


class Z3:
    def __init__(self, deadline: Deadline, reports_costs: bool = False) -> None:
        self.deadline, self._reports_costs = deadline, reports_costs
        self._context = z3.Context()  # the global one is not safe for threads, and its past sways the answers

    def optimise(
        self, encodings: tuple[str, ...], facts: Facts, extra: Extra | None = None, fixed: Atoms | None = None
    ) -> Answer | None:
        self.deadline.enforce()
        ground = fill_in(encodings, facts, extra, self.deadline)
        shown: dict[str, list[tuple[Row, Value]]] = defaultdict(list)
        for name, instances in ground.shown.items():
            shown[_SHOWN_AS.get(name, name)] += instances
        for name, instances in shown.items() if fixed is not None else ():
            wanted = set(fixed.get(name, ()) if fixed else ())
            agreements = [value if row in wanted else f"(not {spell(value)})" for row, value in instances]
            ground.hard += [
                (Form(), {}, value) for value in [*agreements, wanted <= {row for row, _ in instances}]
            ]
        truths, model = set[str](), None
        if ground.hard or any(ground.soft.values()):
            model = best_model(ground, self.deadline, self._context)
            if model is None:
                return None
            truths = {name for name, value in _assignments(model) if value == "true"}
        atoms: Atoms = defaultdict(list)
        for name, instances in shown.items():
            atoms[name] = [
                tuple(map(int, row)) for row, value in instances if value is True or value in truths
            ]
        return Answer(atoms, True, costs_in(ground, model) if self._reports_costs else {})


def _assignments(model: Any) -> list[tuple[str, str]]:
    """Through one string, as each call into z3 costs as much as a line of it."""
    words = model.sexpr().replace(")", " ").split()
    return [
        (words[at + 1], words[at + 4])
        for at, word in enumerate(words)
        if word == "(define-fun" and words[at + 3] == "Bool"
    ]


def costs_in(ground: Ground, model: Any) -> dict[int, int]:
    costs = {}
    for level, softs in ground.soft.items():
        total = " ".join(f"(ite {spell(value)} 0 {spell(weight)})" for weight, value in softs)
        if softs:
            text = f"{ground.declarations()}(assert (>= (+ 0 0 {total}) 0))"
            (equation,) = z3.parse_smt2_string(text, ctx=model.ctx)
            costs[level] = model.eval(equation.arg(0), model_completion=True).as_long()
    return {level: cost for level, cost in costs.items() if cost}


def best_model(ground: Ground, deadline: Deadline, context: Any = None) -> Any:
    """None if there is no model. An answer that the deadline or Ctrl-C cut short is never taken for one."""
    solver = (z3.Optimize if any(ground.soft.values()) else z3.SimpleSolver)(ctx=context or z3.Context())
    solver.from_string(ground.text())
    deadline.enforce()
    solver.set("timeout", int(min(deadline.seconds_left * 1000 + 1, _LONGEST_TIMEOUT_MS)))
    if any(ground.soft.values()):
        solver.set("maxsat_engine", "rc2")
    solver.set("ctrl_c", False)  # z3's own handler would take the signal from Python
    verdict = interruptibly(solver.check, solver.ctx.interrupt, Deadline())
    if verdict == z3.unknown:
        raise OutOfTime
    return solver.model() if verdict == z3.sat else None
