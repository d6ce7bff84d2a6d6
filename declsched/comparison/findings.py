"""Puts what was found to rules/against.lp, and words the answer."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from declsched.analysis.flow import Flow
from declsched.checking.checker import Verdict, judge, rule_text
from declsched.checking.vocabulary import Numbering
from declsched.comparison.graph import Unrelated
from declsched.engines.facts import Facts
from declsched.ir.model import Function, Note, Ref, Violation

if TYPE_CHECKING:
    from declsched.comparison.witness.causes import Causes
    from declsched.comparison.witness.matching import Matching
    from declsched.comparison.witness.search import Trial

_WHOLE = Ref("function", 0)
_MOST_DIFFERENCES = 8  # of one trial


class Findings:
    def __init__(self, before: Function, after: Function) -> None:
        self._before, self._after = before, after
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
        if key in self._verdicts:
            return self._verdicts[key]
        facts = Facts()
        for predicate, rows in tables.items():
            facts.extend(
                predicate,
                [
                    tuple(term if isinstance(term, str) else self._numbering.term(term) for term in row)
                    for row in rows
                ],
            )
        return self._verdicts.setdefault(key, judge(rule_text(["against"]), facts, [self._numbering])[0])

    def _placed(self, ref: Ref | None) -> Ref | None:
        if ref is not None and ref.kind == "node" and ref.number >= len(self._after.nodes):
            return Ref("earlier", ref.number - len(self._after.nodes))
        return (
            None if ref is not None and ref.kind == "block" and ref.number >= len(self._after.blocks) else ref
        )

    def _told(self, found: Violation, notes: Sequence[Note]) -> Violation:
        subject = self._placed(found.subject)
        return replace(
            found,
            subject=_WHOLE if subject is None or subject.kind == "earlier" else subject,
            notes=tuple(Note(note.message, self._placed(note.subject)) for note in (*found.notes, *notes)),
            witness=tuple(filter(None, map(self._placed, found.witness))),
        )

    def of_pins(self, moves: Sequence[tuple[int, int, int]]) -> list[Violation]:
        rows = [
            (Ref("node", node), Ref("block", len(self._after.blocks) + old), Ref("block", new))
            for node, old, new in moves
        ]
        return (
            [self._told(each, ()) for each in self._judged({"left_its_pin": rows}).violations] if rows else []
        )

    def of_trial(self, matching: Matching, trial: Trial) -> tuple[list[Violation], list[Violation]]:
        """The violations, and the warnings where the rules excuse what was found."""
        from declsched.comparison.witness.causes import Causes
        from declsched.comparison.witness.messages import Telling

        telling, violations, warnings = Telling(matching, trial), [], []
        for difference in trial.found[:_MOST_DIFFERENCES]:
            causes = Causes(matching, trial, difference)
            verdict = self._judged(
                {**causes.facts, "has_poison": [()] * matching.sides[0].version.semantics.has_poison}
            )
            for each in verdict.violations:
                guard = self._guard(causes, each.subject)
                violations.append(
                    self._told(each, [*guard, Note(telling.inputs()), Note(telling.results(difference))])
                )
            warnings += [self._told(each, ()) for each in verdict.warnings]
        return violations, warnings

    def _guard(self, causes: Causes, node: Ref | None) -> list[Note]:
        if node not in causes.guards:
            return []
        block, branch = causes.guards[node]
        name, is_lost = self._numbering.function.spell(block), block.number >= len(self._after.blocks)
        text = (
            f"the branch of {name} guarded it in the earlier file"
            if is_lost
            else f"the branch of {name} now decides whether it runs"
        )
        return [Note(text, branch)]

    def doubt(self, failure: Unrelated, is_move: bool) -> Violation:
        """`is_move` says that both versions have the same instructions."""
        refs = [
            Ref("node", failure.node)
            if failure.node is not None and failure.node < len(self._after.nodes)
            else None,
            Ref("earlier", failure.earlier)
            if failure.earlier is not None and failure.earlier < len(self._before.nodes)
            else None,
        ]
        node, earlier = (
            function.spell_node(ref.number) if ref else "the end of a block"
            for ref, function in zip(refs, (self._after, self._before), strict=True)
        )
        notes = (Note(f"{earlier} of the earlier file is here", refs[1]),) if refs[1] else ()
        message = failure.reason.format(node=node, earlier=earlier)
        return Violation(
            "unjudged-move",
            message,
            refs[0] or _WHOLE,
            notes,
            tuple(filter(None, refs)),
            "unjudged" if is_move else "unrelated",
        )
