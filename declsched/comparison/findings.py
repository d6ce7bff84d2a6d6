"""Puts what was found to rules/against.lp, and words the answer."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from declsched.analysis.flow import Flow
from declsched.checking.checker import Verdict, judge
from declsched.checking.vocabulary import Numbering
from declsched.comparison.pins import LeftPin
from declsched.engines.facts import Facts, quoted
from declsched.ir.model import Function, Note, Outcome, Ref, Status, Violation

if TYPE_CHECKING:
    from declsched.comparison.witness.search import Trial

UNCONFIRMED = (
    "the two differ on some arguments, but no run of this function's callers was found that shows it"
)
_WHOLE = Ref("function", 0)
_MOST_DIFFERENCES = 8  # of one trial


class Findings:
    def __init__(self, before: Function, after: Function, scope: str = "comparison") -> None:
        """`scope` is what the rules that it asks apply to."""
        self._before, self._after, self._scope = before, after, scope
        self._verdicts: dict[Hashable, Verdict] = {}

    @cached_property
    def _numbering(self) -> Numbering:
        """The earlier version's blocks and nodes follow the later one's, so that a message can name both."""
        before, after = self._before, self._after
        return Numbering(
            replace(after, blocks=after.blocks + before.blocks, nodes=after.nodes + before.nodes), Flow(after)
        )

    def _judged(self, tables: Mapping[str, Sequence[tuple[Ref | int | str, ...]]]) -> Verdict:
        key = tuple((predicate, *rows) for predicate, rows in tables.items())
        if key not in self._verdicts:
            facts = Facts()
            for predicate, rows in tables.items():
                facts.extend(predicate, [tuple(map(self._term, row)) for row in rows])
            self._verdicts[key] = judge(self._scope, facts, self._numbering)
        return self._verdicts[key]

    def _term(self, term: Ref | int | str) -> int | str:
        if isinstance(term, Ref) and term.kind == "earlier":
            term = Ref("node", len(self._after.nodes) + term.number)
        return term if isinstance(term, str) else self._numbering.term(term)

    def _placed(self, ref: Ref | None) -> Ref | None:
        """In its own version. A block of the earlier one cannot be pointed at."""
        if ref is None:
            return None
        if ref.kind == "node" and ref.number >= len(self._after.nodes):
            return Ref("earlier", ref.number - len(self._after.nodes))
        return None if ref.kind == "block" and ref.number >= len(self._after.blocks) else ref

    def _worded(self, found: Violation, notes: Sequence[Note] = ()) -> Violation:
        subject = self._placed(found.subject)
        return replace(
            found,
            subject=_WHOLE if subject is None or subject.kind == "earlier" else subject,
            notes=tuple(Note(note.message, self._placed(note.subject)) for note in (*found.notes, *notes)),
            witness=tuple(filter(None, map(self._placed, found.witness))),
        )

    def of_pins(self, moves: Sequence[LeftPin]) -> list[Violation]:
        shift = len(self._after.blocks)
        rows = [
            (Ref("node", move.node), Ref("block", shift + move.was), Ref("block", move.now)) for move in moves
        ]
        return list(map(self._worded, self._judged({"left_its_pin": rows}).violations)) if rows else []

    def of_facts(self, tables: Mapping[str, Sequence[tuple[Ref | int | str, ...]]]) -> Outcome:
        """The violations and the warnings. Each string in the facts is text, and no symbol."""
        spelt = {}
        for predicate, rows in tables.items():
            spelt[predicate] = [
                tuple(quoted(term) if isinstance(term, str) else term for term in row) for row in rows
            ]
        verdict = self._judged(spelt)
        violations, warnings = (
            list(map(self._worded, found)) for found in (verdict.violations, verdict.warnings)
        )
        return Outcome(Status.INVALID, violations, warnings)

    def of_trial(self, trial: Trial) -> Outcome:
        """The violations, and the warnings where the rules excuse what was found."""
        from declsched.comparison.witness.causes import causes_of
        from declsched.comparison.witness.messages import Narrator

        narrator, outcome = Narrator(trial), Outcome(Status.INVALID)
        for difference in trial.found[:_MOST_DIFFERENCES]:
            causes = causes_of(trial, difference)
            verdict = self._judged(causes.facts)
            story = Note(narrator.inputs()), Note(narrator.results(difference))
            for violation in verdict.violations:
                guard = (
                    [self._guard(*causes.guards[violation.subject])]
                    if violation.subject in causes.guards
                    else []
                )
                outcome.violations.append(self._worded(violation, [*guard, *story]))
            outcome.warnings += map(self._worded, verdict.warnings)
        return outcome

    def _guard(self, block: Ref, branch: Ref) -> Note:
        name = self._numbering.function.spell(block)
        if block.number >= len(self._after.blocks):
            return Note(f"the branch of {name} guarded it in the earlier file", branch)
        return Note(f"the branch of {name} now decides whether it runs", branch)
