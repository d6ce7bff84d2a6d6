"""Asks the rules whether one schedule is a legal rescheduling of another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from declsched.checking.checker import judge, rule_text
from declsched.checking.vocabulary import Numbering
from declsched.comparison.matching import Matching, match_nodes
from declsched.comparison.motion import Motion, overlap
from declsched.comparison.stations import Mismatch, Version, find_stations
from declsched.engines.facts import Facts
from declsched.ir.model import Function, Meaning, Outcome, Ref, Status, Violation

Described = tuple[Function, Sequence[Meaning]]


def against(earlier: Described, later: Described, verdict: Outcome) -> Outcome:
    """Adds to the verdict on the later schedule. Raises Mismatch if the two are different programs."""
    if earlier[0].skipped or later[0].skipped:
        skipped = Violation(
            "skipped", "this function was skipped in the earlier file, so the two were not compared"
        )
        return (
            verdict
            if later[0].skipped
            else replace(verdict, status=Status.SKIPPED, warnings=[*verdict.warnings, skipped])
        )
    before, after = Version(*earlier), Version(*later)
    find_stations(before, after)
    try:
        matching = match_nodes(before, after, trusts_names=True)
    except Mismatch as by_name:
        try:
            matching = match_nodes(before, after, trusts_names=False)
        except Mismatch:
            raise by_name from None
    # The earlier version's blocks and nodes follow the later one's, so that messages can name both.
    both = replace(
        after.function,
        blocks=after.function.blocks + before.function.blocks,
        nodes=after.function.nodes + before.function.nodes,
    )
    numbering = Numbering(both, after.flow)
    (found,) = judge(rule_text(["against"]), _facts(before, after, matching, numbering), [numbering])
    violations = verdict.violations + [_located(each, after.function) for each in found.violations]
    return replace(
        verdict,
        status=Status.INVALID if violations else verdict.status,
        violations=violations,
        warnings=verdict.warnings + found.warnings,
    )


def _located(violation: Violation, later: Function) -> Violation:
    is_gone = violation.subject is not None and violation.subject.number >= len(later.nodes)
    return replace(violation, subject=Ref("function", 0)) if is_gone else violation


def _facts(before: Version, after: Version, matching: Matching, numbering: Numbering) -> Facts:
    facts, motion, base = Facts(), Motion(before, after, matching), numbering.first_node
    originals, partners = matching.pairs | matching.copies, {old: new for new, old in matching.pairs.items()}
    named = {base + len(after.function.nodes) + old: old for old in matching.dropped}
    facts.extend("dropped", [(number,) for number in named])
    facts.extend("repeated", [(base + new, base + partners[old]) for new, old in matching.copies.items()])
    involved = set(matching.copies)
    for node in motion.moved:
        if motion.stays_below(node):
            continue
        involved.add(node)
        old, new = motion.was[node][0], motion.now[node][0]
        facts.add(
            "moved",
            base + node,
            len(after.function.blocks) + (motion.old_home[originals[node]] or 0),
            motion.new_home[node] or 0,
        )
        holds = {
            "new_path": motion.has_new_path(node),
            "early_trip": motion.only_skipped_by_loop_exits(node),
            "in_step": after.flow.run_in_step(old, new),
            "stated": before.function.has_stated_pins,
        }
        for predicate in filter(holds.__getitem__, holds):
            facts.add(predicate, base + node)
    for one, other in motion.crossings():
        involved.update((one, other))
        facts.add("crossed", base + one, base + other, overlap(after.meanings[one], after.meanings[other]))
    for number, old in (named | {base + node: originals[node] for node in involved}).items():
        meaning = before.meanings[old]
        facts.extend("effect", [(number, effect) for effect in before.function.nodes[old].effects])
        holds = {
            "doubtful": meaning.is_doubtful,
            "safe": meaning.is_safe,
            "memory_access": meaning.memory is not None,
        }
        for predicate in filter(holds.__getitem__, holds):
            facts.add(predicate, number)
    return facts
