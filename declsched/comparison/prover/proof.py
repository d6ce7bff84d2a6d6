"""One proof, with as many guesses as its budget allows."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

from declsched.analysis.alias import Root
from declsched.analysis.points_to import Memory
from declsched.comparison.graph import Graph, Unrelated
from declsched.comparison.locals import pair_locals
from declsched.comparison.prover.budget import Budget, OverBudget
from declsched.comparison.prover.induction import Induction, WrongGuess
from declsched.comparison.prover.loop_invariants import LoopInvariants
from declsched.comparison.prover.memory_ssa import MemorySsa
from declsched.comparison.prover.source import Source
from declsched.comparison.prover.source_trace import SourceTrace
from declsched.comparison.prover.values import Terms
from declsched.comparison.scalars import follow_from
from declsched.ir.model import ENTRY
from declsched.ir.semantics import Object, Op, Storage, Trait

_MOST_LIFTS = 40
_MOST_RUNS = 8
_MOST_BLIND_RUNS = 2


def prove(old: Graph, new: Graph) -> None:
    """Raises Unrelated, unless the new version refines the old."""
    before, after = old.version, new.version
    if before.semantics.signature != after.semantics.signature:
        raise Unrelated("its signature has changed")
    if not follow_from(after.semantics.ub_attributes, before.semantics.ub_attributes):
        raise Unrelated("it claims more of itself than it did in the earlier file")
    if len(old.loops) != len(new.loops):
        old, new = Graph(before, joins_headers=True), Graph(after, joins_headers=True)
    try:
        _attempt(old, new)
    except Unrelated as failure:
        lifts = _sunk_into_headers(old, new)
        if not lifts:
            raise
        try:
            _attempt(old, Graph(after, lifts=lifts))
        except Unrelated:
            raise failure from None


def _sunk_into_headers(old: Graph, new: Graph) -> dict[int, int]:
    """How many nodes at the top of each later header seem to have stood before the loop and at its end."""
    lifts: dict[int, int] = {}
    for earlier, later in zip(old.loops, new.loops, strict=False):
        body, count = new.blocks[later].body, 0
        tails = [
            Counter(old.operations[node].op for node in old.blocks[pred].body) for pred in old.preds[earlier]
        ]
        for operation in (
            new.operations[node] for node in body[: max(len(body) - len(old.blocks[earlier].body), 0)]
        ):
            if sum(tail[operation.op] > 0 for tail in tails) < 2 or operation.traits & Trait.CONVERGENT:
                break
            count += 1
            for tail in tails:
                tail[operation.op] -= 1
        is_plain = later < len(new.version.function.blocks) and not any(
            new.operations[phi].poison_flags for phi in new.blocks[later].phis
        )
        lifts.update([(later, count)] * (count > 0 and is_plain and later != ENTRY))
    return lifts if len(lifts) <= _MOST_LIFTS else {}


def _attempt(old: Graph, new: Graph) -> None:
    for threads_gates in (True, False):
        with suppress(OverBudget):
            return _run(old, new, threads_gates)
    raise Unrelated("the proof ran past its budget")


def _run(old: Graph, new: Graph, threads_gates: bool) -> None:
    size, pointers = len(old.operations) + len(new.operations), Memory(old.version.semantics)
    terms = Terms(Budget(size), old.version.semantics.has_poison, threads_gates)
    stores = MemorySsa(terms, pointers.overlap, size, old.version.semantics.is_big_endian)
    earlier = Source(old, stores, SourceTrace(terms, pointers.overlap), pointers)
    earlier.run()
    partners, (paired, unread) = LoopInvariants(earlier, new), _locals(pointers, old, new)
    first, blind = None, 0
    for _ in range(_MOST_RUNS):
        partners.doubts.clear()
        try:
            Induction(new, earlier, partners, paired, unread).run()
        except Unrelated as failure:
            first = first or failure
            if isinstance(failure, WrongGuess):
                partners.banned.add(failure.guess)
            elif partners.doubts and blind < _MOST_BLIND_RUNS:
                blind += 1
                partners.banned.add(min(reversed(partners.doubts), key=lambda doubt: doubt[0])[1])
            else:
                break
            terms.budget.spend(10 * len(new.operations))
        else:
            return
    assert first is not None
    raise first


def _locals(pointers: Memory, old: Graph, new: Graph) -> tuple[dict[Object, Object], frozenset[Root]]:
    """The earlier object for each local one of the later version, and the private ones that it never reads."""
    if not any(each.storage is Storage.LOCAL for each in pointers.objects):
        return {}, frozenset()
    later = Memory(new.version.semantics)
    paired = pair_locals(pointers, later, old.version, new.version)
    read = {
        paired.get(root, root) if isinstance(root, Object) else root
        for node, each in enumerate(new.version.semantics.operations)
        if each.reads or each.op in (Op.LOAD, Op.MASKED_LOAD, Op.TRANSFER)
        for place in later.reads(node).locations
        for root in place.roots
    }
    return paired, frozenset(
        each for each in pointers.overlap.private if each.storage is Storage.LOCAL and each not in read
    )
