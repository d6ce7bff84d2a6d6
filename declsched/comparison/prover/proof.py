"""Drives one proof, with as many guesses as its budget allows.

The local objects of the two versions are paired, and the source is run once. The target is then run against it. A run
that fails bans one guess at a loop invariant, the refuted one or else the least sure, and the target is run again. A
proof that exceeds its budget starts over without threading gates. One that fails is tried once more, with the
instructions that seem to have sunk into a loop header lifted back into its predecessors.
"""

from __future__ import annotations

from collections import Counter
from contextlib import closing, suppress
from typing import NamedTuple

from declsched.analysis.alias import Root, Roots
from declsched.analysis.points_to import Memory
from declsched.comparison.graph import Graph, Unrelated
from declsched.comparison.locals import pair_locals
from declsched.comparison.prover.arithmetic import Z3Session
from declsched.comparison.prover.budget import (
    MOST_BLIND_RUNS,
    MOST_LIFTED_HEADERS,
    MOST_RUNS,
    STEPS_TO_RUN_A_NODE_AGAIN,
    Budget,
    OverBudget,
)
from declsched.comparison.prover.goals import OpenGoal, SameSignature, new_claims
from declsched.comparison.prover.induction import WrongGuess
from declsched.comparison.prover.judge import Judge
from declsched.comparison.prover.loop_invariants import LoopInvariants
from declsched.comparison.prover.memory_ssa import MemorySsa
from declsched.comparison.prover.operations import marks_lifetime
from declsched.comparison.prover.source import SourceRun
from declsched.comparison.prover.target import TargetRun
from declsched.comparison.prover.terms import Terms
from declsched.comparison.scalars import are_implied_by
from declsched.ir.model import ENTRY
from declsched.ir.semantics import Object, Op, Semantics, Storage, Trait


class _Locals(NamedTuple):
    paired: dict[Object, Object]  # the source's object for each local one of the target
    unread: frozenset[Root]  # the private ones that the target never reads
    unmarked: frozenset[Root]  # the private ones whose lives the target does not mark
    mortal: Roots  # those whose lives have markers


def prove(old: Graph, new: Graph) -> Terms:
    """Raises Unrelated, unless the new version refines the old. It gives the terms of the proof."""
    before, after = old.version, new.version
    if before.semantics.signature != after.semantics.signature:
        raise OpenGoal(SameSignature(), "its signature has changed")
    if not are_implied_by(after.semantics.ub_attributes, before.semantics.ub_attributes):
        raise OpenGoal(
            new_claims(before.semantics.ub_attributes, after.semantics.ub_attributes),
            "it claims more of itself than it did in the earlier file",
        )
    pointers = Memory(before.semantics)
    objects = _locals(pointers, old, new)
    if len(old.loops) != len(new.loops):
        old, new = Graph(before, joins_headers=True), Graph(after, joins_headers=True)
    try:
        return _attempt(old, new, pointers, objects)
    except Unrelated:
        if lifts := _sunk_into_headers(old, new):
            with suppress(Unrelated):
                return _attempt(old, Graph(after, lifts=lifts), pointers, objects)
        raise


def _attempt(old: Graph, new: Graph, pointers: Memory, objects: _Locals) -> Terms:
    semantics, size = old.version.semantics, len(old.operations) + len(new.operations)
    for threads_gates in (True, False):
        with suppress(OverBudget), closing(Z3Session(size)) as z3:
            terms = Terms(Budget(size), semantics.has_poison, threads_gates)
            stores = MemorySsa(terms, pointers.overlap, objects.mortal, size, semantics.is_big_endian)
            if semantics.has_poison and semantics.may_have_poison:
                stores.unwritten = Op.POISON
            source = SourceRun(old, stores, pointers)
            source.run()
            _run_target(source, new, z3, objects)
            return terms
    raise Unrelated("the proof ran past its budget")


def _run_target(source: SourceRun, new: Graph, z3: Z3Session, objects: _Locals) -> None:
    """Again and again, each time without one more guess. If none succeeds, the first failure is the one to report."""
    guesses, failures, blind_runs = LoopInvariants(source, new), list[Unrelated](), 0
    for _ in range(MOST_RUNS):
        guesses.restart()
        try:
            TargetRun(new, Judge(source, z3, objects.unread, objects.unmarked), guesses, objects.paired).run()
        except WrongGuess as failure:
            failures.append(failure)
            guesses.banned.add(failure.guess)
        except Unrelated as failure:
            failures.append(failure)
            blind_runs += 1
            if blind_runs > MOST_BLIND_RUNS or (guess := guesses.weakest_guess()) is None:
                break
            guesses.banned.add(guess)
        else:
            return
        source.terms.budget.spend(STEPS_TO_RUN_A_NODE_AGAIN * len(new.operations))
    raise failures[0]


def _sunk_into_headers(old: Graph, new: Graph) -> dict[int, int]:
    """How many nodes at the top of each header of the target seem to have stood before the loop and at its end."""
    lifts: dict[int, int] = {}
    for old_header, header in zip(old.loops, new.loops, strict=False):
        is_own = header != ENTRY and header < len(new.version.function.blocks)
        phis = [new.operations[phi] for phi in new.blocks[header].phis]
        if not is_own or any(phi.poison_flags or phi.ub_attributes for phi in phis):
            continue
        if count := _count_sunk(old, old_header, new, header):
            lifts[header] = count
    return lifts if len(lifts) <= MOST_LIFTED_HEADERS else {}


def _count_sunk(old: Graph, old_header: int, new: Graph, header: int) -> int:
    tails = [
        Counter(old.operations[node].op for node in old.blocks[pred].body) for pred in old.preds[old_header]
    ]
    body, count = new.blocks[header].body, 0
    while count < len(body) - len(old.blocks[old_header].body):
        operation = new.operations[body[count]]
        if sum(tail[operation.op] > 0 for tail in tails) <= 1 or operation.traits & Trait.CONVERGENT:
            break
        count += 1
        for tail in tails:
            tail[operation.op] -= 1
    return count


def _locals(pointers: Memory, old: Graph, new: Graph) -> _Locals:
    has_locals = any(variable.storage is Storage.LOCAL for variable in pointers.objects)
    if not has_locals and not any(map(marks_lifetime, new.operations)):
        return _Locals({}, frozenset(), frozenset(), frozenset())
    theirs = Memory(new.version.semantics)
    paired = pair_locals(pointers, theirs, old.version, new.version)

    def in_source(roots: set[Root]) -> set[Root]:
        return {paired.get(root, root) if isinstance(root, Object) else root for root in roots}

    mortal, marked = (
        _mortal(pointers, old.version.semantics),
        in_source(_mortal(theirs, new.version.semantics)),
    )

    def new_marker() -> int | None:
        for node, operation in enumerate(new.version.semantics.operations):
            if (
                marks_lifetime(operation)
                and not in_source(set(theirs.roots(operation.operands[-1]))) <= mortal
            ):
                return node
        return None

    # A marker makes its object dead at first, even if it never runs.
    if not marked <= mortal:
        raise Unrelated("{node} marks the lifetime of an object that the earlier file did not", new_marker())
    read: set[Root] = set()
    for node, operation in enumerate(new.version.semantics.operations):
        if operation.may_read:
            for place in theirs.reads(node).locations:
                read |= place.roots
    private = {variable for variable in pointers.overlap.private if variable.storage is Storage.LOCAL}
    return _Locals(
        paired, frozenset(private - in_source(read)), frozenset(private - marked), frozenset(mortal)
    )


def _mortal(pointers: Memory, semantics: Semantics) -> set[Root]:
    found: set[Root] = set()
    for operation in filter(marks_lifetime, semantics.operations):
        for root in pointers.roots(operation.operands[-1]):
            if isinstance(root, Object) and root.size is not None:
                found.add(root)
    return found
