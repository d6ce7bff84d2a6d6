"""The verdict on two versions of one function: a proof, or failing that a witness, which the rules then name.

Versions that are the same node for node are `unchanged`. Otherwise prover/ tries to show that the later refines the
earlier. Where it fails, witness/ runs both on inputs aimed at that place, and an input on which they differ makes the
verdict `wrong`. So does a node that left its pin. With neither a proof nor a witness, the verdict is `undecided`.
"""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from declsched.comparison.diagnosis.names import Names, Side, escaped
from declsched.comparison.findings import UNCONFIRMED, Findings
from declsched.comparison.graph import Graph, Unrelated
from declsched.comparison.pins import left_pins
from declsched.comparison.prover.proof import prove
from declsched.ir.model import Note, Outcome, Relation, Status, Violation
from declsched.ir.semantics import Op, Operand, Storage, Version
from declsched.support.collector import collector_paused
from declsched.support.errors import Disagreement

if TYPE_CHECKING:
    from declsched.comparison.witness.matching import Matching

_MOST_WITNESSES = 6


class Faults(NamedTuple):
    """With neither, there is a proof."""

    violations: list[Violation]
    doubt: Violation | None


def compare(
    before: Version, after: Version, cross_check: bool = False, names: Names | None = None
) -> Outcome:
    """Whether `after` does what `before` did. Whether each is a valid schedule is the checker's question.

    `wrong` comes with violations, and `undecided` with a warning. They point into `after`, but for a
    `Ref("earlier", node)`, which is a node of `before`.

    With `cross_check`, the search for a witness follows a proof too, and finding one raises `Disagreement`.
    `names` lets a warning quote the files.
    """
    cross_check = cross_check or os.environ.get("DECLSCHED_CROSS_CHECK") == "1"
    findings = Findings(before.function, after.function)
    names = names or Names(Side(before.function), Side(after.function))
    violations = findings.of_pins(list(left_pins(before.function, after.function)))
    if _is_unchanged(before, after):
        faults = Faults([], None)
        verdict = Relation.PROVED if after.semantics.is_restated else Relation.UNCHANGED
    else:
        try:
            with collector_paused():
                faults = _faults(before, after, findings, names, cross_check)
        except RecursionError:
            faults = _doubted(Unrelated("a constant or a type in it is nested too deeply"), names)
        verdict = Relation.PROVED
    if violations or faults.violations:
        return Outcome(Status.INVALID, violations + faults.violations, verdict=Relation.WRONG)
    if faults.doubt is not None:
        return Outcome(Status.UNKNOWN, warnings=[faults.doubt], verdict=Relation.UNDECIDED)
    return Outcome(Status.VALID, verdict=verdict)


def _faults(before: Version, after: Version, findings: Findings, names: Names, cross_check: bool) -> Faults:
    if obstacle := after.semantics.obstacle or before.semantics.obstacle:
        return _doubted(Unrelated(escaped(obstacle)), names)
    try:
        old = Graph(_with_any_poison(before))
    except Unrelated as failure:
        reason = failure.reason.replace("{node}", "{earlier} of the earlier file")
        return _doubted(Unrelated(reason, None, failure.node), names)
    try:
        new = Graph(_with_any_poison(after))
    except Unrelated as failure:
        return _doubted(failure, names)
    try:
        if before.semantics.may_have_poison:
            _prove_both_ways(old, new, before, after)
        else:
            prove(old, new)
    except Unrelated as failure:
        if before.semantics.signature != after.semantics.signature:
            return _doubted(failure, names)
        return _witnessed(before, after, failure, findings, names)
    if cross_check:
        _cross_check(before, after, findings)
    return Faults([], None)


def _with_any_poison(version: Version) -> Version:
    if not version.semantics.may_have_poison:
        return version
    return version._replace(semantics=replace(version.semantics, has_poison=True))


def _prove_both_ways(old: Graph, new: Graph, before: Version, after: Version) -> None:
    """The graphs are read with poison, and the versions without.

    A proof with poison holds whatever the inputs and the unknown functions give, so also if they give no poison. Then
    the two readings differ only in the undefined results that it has met, and without those it is a proof of both.
    """
    try:
        terms = prove(old, new)
    except Unrelated as failure:
        prove(Graph(before), Graph(after))  # if this fails too, poison is not the cause
        reason = f"if an undefined result is poison, {failure.reason}"
        raise Unrelated(reason, failure.node, failure.earlier) from None
    if terms.has_undefined_results():
        prove(Graph(before), Graph(after))


def _cross_check(before: Version, after: Version, findings: Findings) -> None:
    """No proof has stopped, so the search has no place to aim at."""
    for first in _witnessed(before, after, Unrelated("it was proved"), findings, None).violations:
        shown = "; ".join([f"{first.message} [{first.rule}]", *(note.message for note in first.notes)])
        raise Disagreement(f"'{after.function.name}' is proved, and yet has a witness: {shown}", {})


def _witnessed(
    before: Version, after: Version, failure: Unrelated, findings: Findings, names: Names | None
) -> Faults:
    """Without `names`, no doubt is worded."""
    from declsched.comparison.witness.search import Witnesses  # most comparisons never get here

    witnesses = Witnesses(before, after, failure)
    found, excuses = dict[Hashable, Violation](), list[Violation]()
    for trial in islice(witnesses, _MOST_WITNESSES):
        verdict = findings.of_trial(trial)
        excuses += verdict.warnings
        for violation in verdict.violations:
            found.setdefault((violation.rule, frozenset(violation.witness[:2])), violation)
    if found:
        # One input may show a cause where another shows only its consequence.
        named = [violation for violation in found.values() if violation.rule != "different-result"]
        return Faults(named or [next(iter(found.values()))], None)
    if names is None:
        return Faults([], None)
    if excuses:
        return Faults([], excuses[0])
    return _doubted(failure, names, witnesses.matching, [Note(UNCONFIRMED)] if witnesses.unconfirmed else [])


def _doubted(
    failure: Unrelated, names: Names, matching: Matching | None = None, notes: Sequence[Note] = ()
) -> Faults:
    from declsched.comparison.diagnosis.doubts import doubt  # most comparisons never get here

    found = doubt(failure, names, matching)
    return Faults([], replace(found, notes=(*found.notes, *notes)))


def _is_unchanged(before: Version, after: Version) -> bool:
    """But for names, and for what means nothing."""
    one, other = before.semantics, after.semantics
    if one.obstacle or other.obstacle or _outline(before) != _outline(after):
        return False
    olds, news = _meaningful(before), _meaningful(after)
    if list(map(len, olds)) != list(map(len, news)):
        return False
    twins = dict(zip(chain(*news), chain(*olds), strict=True))
    for new, old in twins.items():
        mine, theirs = one.operations[old], other.operations[new]
        theirs = theirs._replace(operands=_renumbered(theirs.operands, twins))
        if mine.op is Op.ADDRESS and theirs.op is Op.ADDRESS and mine.detail.storage is Storage.LOCAL:
            theirs = theirs._replace(detail=theirs.detail._replace(name=mine.detail.name))
        if mine != theirs:
            return False
    return True


def _outline(version: Version) -> tuple[object, ...]:
    """All but the instructions."""
    function, semantics = version.function, version.semantics
    return (
        semantics.signature,
        semantics.ub_attributes,
        [block.succs for block in function.blocks],
        [(merge.header, merge.operands) for merge in function.merges],
        function.schedule and function.schedule.layout,
    )


def _meaningful(version: Version) -> list[list[int]]:
    """The nodes of each block."""
    schedule, operations, found = version.function.schedule, version.semantics.operations, []
    for nodes in schedule.order if schedule else ():
        found.append([node for node in nodes if operations[node].op is not Op.NOTHING])
    return found


def _renumbered(operands: tuple[Operand, ...], twins: dict[int, int]) -> tuple[Operand, ...]:
    """With each node replaced by its twin, inside other operands too."""
    found: list[Operand] = []
    for operand in operands:
        if isinstance(operand, int):
            found.append(twins.get(operand, -1))
        elif operand.operands:
            found.append(operand._replace(operands=_renumbered(operand.operands, twins)))
        else:
            found.append(operand)
    return tuple(found)
