"""A back end that has a second solver confirm every answer of the first."""

from __future__ import annotations

from declsched.engines import asp
from declsched.engines.backend import Answer, Atoms, Backend, Deadline, Extra
from declsched.engines.facts import Facts
from declsched.engines.smt.driver import Z3, fill_in
from declsched.support.errors import Disagreement


class CrossChecked:
    def __init__(self, deadline: Deadline, z3_leads: bool) -> None:
        self.deadline, z3 = deadline, Z3(deadline, reports_costs=True)
        both: list[Backend] = [asp.Clingo(deadline), z3]
        self._first, self._second = reversed(both) if z3_leads else both

    def optimise(
        self, encodings: tuple[str, ...], facts: Facts, extra: Extra | None = None, fixed: Atoms | None = None
    ) -> Answer | None:
        self._first.deadline = self._second.deadline = self.deadline
        answer, optimum = (
            backend.optimise(encodings, facts, extra) for backend in (self._first, self._second)
        )
        if answer is None or optimum is None:
            complaint = None if answer is optimum else "only one of them finds a model"
        elif (same := self._second.optimise(encodings, facts, extra, answer.atoms)) is None:
            complaint = "the second rejects the first's answer"
        elif not (answer.proved and optimum.proved and same.proved):
            return answer._replace(proved=False)
        else:
            costs = answer.costs, same.costs, optimum.costs
            complaint = (
                None
                if costs[0] == costs[1] == costs[2]
                else "the costs by level are {}, {} and at best {}".format(*costs)
            )
        if complaint is not None:
            smt = "".join(
                f"% {line}\n"
                for line in f"{fill_in(encodings, facts, extra).text()}(check-sat)\n(get-objectives)".splitlines()
            )
            # A file for stock clingo, with z3's version in its comments.
            text = (
                f"{asp.encoding_text(encodings)}{facts.text()}{extra.clauses.text() if extra else ''}\n{smt}"
            )
            raise Disagreement(
                f"clingo and z3 disagree on {encodings[0]}: {complaint}", {"problem.lp": text.encode()}
            )
        return answer
