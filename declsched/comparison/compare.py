"""The verdict on two versions of one function: a proof, or failing that a witness, which the rules then name."""

from __future__ import annotations

import os
from collections.abc import Hashable
from itertools import islice

from declsched.comparison.findings import Findings
from declsched.comparison.graph import Graph, Unrelated
from declsched.comparison.pins import unpinned
from declsched.comparison.prover.proof import prove
from declsched.ir.model import Outcome, Relation, Status, Violation
from declsched.ir.semantics import Op, Operand, Storage, Version
from declsched.support.collector import collector_paused
from declsched.support.errors import Disagreement

_MOST_WITNESSES = 6


def compare(before: Version, after: Version, cross_check: bool = False) -> Outcome:
    """Whether `after` does what `before` did. Whether each is a valid schedule is the checker's question.

    `wrong` comes with violations, and `undecided` with a warning. They point into `after`, but for a
    `Ref("earlier", node)`, which is a node of `before`.

    With `cross_check`, the search for a witness follows a proof too, and finding one raises `Disagreement`.
    """
    cross_check = cross_check or os.environ.get("DECLSCHED_CROSS_CHECK") == "1"
    findings = Findings(before.function, after.function)
    violations = findings.of_pins(list(unpinned(before.function, after.function)))
    verdict, warnings = Relation.UNCHANGED, list[Violation]()
    if not _is_unchanged(before, after):
        try:
            with collector_paused():
                found, warnings = _faults(before, after, findings, cross_check)
        except RecursionError:
            too_deep = Unrelated("a constant or a type in it is nested too deeply")
            found, warnings = [], [findings.doubt(too_deep, is_move=False)]
        verdict, violations = Relation.UNDECIDED if warnings else Relation.PROVED, violations + found
    if violations:
        return Outcome(Status.INVALID, violations, verdict=Relation.WRONG)
    return Outcome(Status.UNKNOWN if warnings else Status.VALID, warnings=warnings, verdict=verdict)


def _faults(
    before: Version, after: Version, findings: Findings, cross_check: bool
) -> tuple[list[Violation], list[Violation]]:
    """The violations, or else why there is no proof. Neither, if there is one."""
    if obstacle := after.semantics.obstacle or before.semantics.obstacle:
        return [], [findings.doubt(Unrelated(obstacle.replace("{", "{{").replace("}", "}}")), is_move=False)]
    graphs: list[Graph] = []
    try:
        graphs += [Graph(before)]
        graphs += [Graph(after)]
        prove(*graphs)
    except Unrelated as failure:
        if len(graphs) < 2 or before.semantics.signature != after.semantics.signature:
            stop = (
                failure
                if graphs
                else Unrelated(
                    failure.reason.replace("{node}", "{earlier} of the earlier file"), None, failure.node
                )
            )
            return [], [findings.doubt(stop, is_move=False)]
        return _witnessed(graphs[0], graphs[1], failure, findings)
    if cross_check:
        _cross_check(graphs[0], graphs[1], findings)
    return [], []


def _cross_check(old: Graph, new: Graph, findings: Findings) -> None:
    """No proof has stopped, so the search has no place to aim at."""
    violations, _ = _witnessed(old, new, Unrelated("it was proved"), findings)
    if violations:
        first = violations[0]
        shown = "; ".join([f"{first.message} [{first.rule}]", *(note.message for note in first.notes)])
        raise Disagreement(f"'{new.version.function.name}' is proved, and yet has a witness: {shown}", {})


def _witnessed(
    old: Graph, new: Graph, failure: Unrelated, findings: Findings
) -> tuple[list[Violation], list[Violation]]:
    from declsched.comparison.witness.matching import Matching  # most comparisons never get here
    from declsched.comparison.witness.search import Search

    matching, found, excused = Matching(old, new), dict[Hashable, Violation](), list[Violation]()
    search = Search(matching, *((0, failure.earlier) if failure.node is None else (1, failure.node)))
    for trial in islice(search.trials(), _MOST_WITNESSES):
        violations, warnings = findings.of_trial(matching, trial)
        excused += warnings
        for each in violations:
            found.setdefault((each.rule, frozenset(each.witness[:2])), each)
        if found:
            search.wind_down()
    # One input may show a cause where another shows only its consequence.
    named = [each for each in found.values() if each.rule != "different-result"]
    return named or list(found.values())[:1], [] if found else excused[:1] or [
        findings.doubt(failure, matching.is_same_code)
    ]


def _is_unchanged(before: Version, after: Version) -> bool:
    """But for names, and for what means nothing."""
    one, other = before.semantics, after.semantics
    if (one.signature, one.ub_attributes, one.obstacle) != (
        other.signature,
        other.ub_attributes,
        other.obstacle,
    ) or one.obstacle:
        return False
    sides = [version.function for version in (before, after)]
    shapes = [
        (
            [block.succs for block in each.blocks],
            [merge[:3] for merge in each.merges],
            each.schedule and each.schedule.layout,
        )
        for each in sides
    ]
    if shapes[0] != shapes[1]:
        return False
    olds, news = (
        [
            [node for node in nodes if version.semantics.operations[node].op is not Op.NOTHING]
            for nodes in (version.function.schedule.order if version.function.schedule else ())
        ]
        for version in (before, after)
    )
    if list(map(len, olds)) != list(map(len, news)):
        return False
    twins: dict[Operand, Operand] = {
        new: old for pair in zip(olds, news, strict=True) for old, new in zip(*pair, strict=True)
    }
    for new, old in twins.items():
        assert isinstance(new, int) and isinstance(old, int)
        mine, theirs = one.operations[old], other.operations[new]
        operands = _renumbered(theirs.operands, twins)
        is_local = mine.op is Op.ADDRESS is theirs.op and mine.detail.storage is Storage.LOCAL
        detail = theirs.detail._replace(name=mine.detail.name) if is_local else theirs.detail
        if mine != (theirs.op, theirs.type, operands, detail, *theirs[4:]):
            return False
    return True


def _renumbered(operands: tuple[Operand, ...], twins: dict[Operand, Operand]) -> tuple[Operand, ...]:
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
