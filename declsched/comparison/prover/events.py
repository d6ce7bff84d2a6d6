"""Finds the source's event for each event of the target: on each path, the next one that is left.

An event is a call or another effect, a loop entry, a back edge or an exit. The source's events form a list, and each
has the condition of the paths on which it is still unmatched. An event of the target walks that list, and takes from
each entry the paths that the two share, until its own paths are used up. So it may have several partners. Each has to
be the same operation, on refined operands and memory. It may pass over the end of a lifetime, what is done to a local
object that the target does without, and a loop that does nothing and has to end.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from declsched.analysis.alias import follows_from
from declsched.comparison.graph import Unrelated
from declsched.comparison.prover.bdd import FALSE, Condition
from declsched.comparison.prover.goals import NoNewClaims, OpenGoal, SameEvent, SameMemory, SameValues
from declsched.comparison.prover.judge import Judge
from declsched.comparison.prover.memories import MemoryView
from declsched.comparison.prover.operand_claims import gained_claims
from declsched.comparison.prover.operations import OPERAND_PROMISES, claim_name, claims_beside_noundef
from declsched.comparison.prover.questions import BY_ARITHMETIC, BY_CASES, BY_SHAPE, Effort
from declsched.comparison.prover.source_trace import ENTER, Event
from declsched.comparison.prover.symbolic import Partners
from declsched.comparison.prover.term import Term
from declsched.comparison.scalars import are_implied_by
from declsched.ir.semantics import Claims, ModRef, Op, Operation, Trait


class TargetEvent(NamedTuple):
    node: int | None
    operation: Operation
    args: tuple[Term, ...]
    memory: Term
    ways: int  # on from it
    active_set: Callable[[], Term]


class EventMatcher:
    def __init__(self, judge: Judge, has_fewer_loops: bool) -> None:
        self._judge, self._trace, self._has_fewer_loops = judge, judge.trace, has_fewer_loops

    def take(
        self, node: int | None, path: Condition, relate: Callable[[Event, Condition], None]
    ) -> tuple[Partners, Condition]:
        """The partners, and the path without the parts that need none. `relate` refuses an event that is another."""
        trace, wanted, partners = self._trace, path, Partners()
        for event in trace.pending():
            shared = wanted & event.left
            if shared is FALSE:
                if trace.dead is not FALSE:
                    trace.take(event, FALSE)
                continue
            if self._is_dropped_marker(event):  # shortcut
                trace.take(event, shared)
                continue
            try:
                relate(event, shared)
            except Unrelated:
                if self._skips(event, shared):
                    continue
                if not self._judge.is_moot(shared):
                    raise
                path -= shared
            else:
                partners.append((shared, event))
            trace.take(event, shared)
            wanted -= shared
            if wanted is FALSE:
                return partners, path
        if not self._judge.is_moot(wanted):
            raise Unrelated("{node} runs on paths where the earlier file does nothing like it", node)
        return partners, path - wanted

    def require_none_left(self) -> None:
        for event in self._trace.pending():
            if not self.may_go(event) and not self._judge.is_moot(event.left):
                raise Unrelated(
                    "nothing was found that does what {earlier} of the earlier file did",
                    None,
                    self.node_of(event),
                )
            self._skips(event, event.left)

    def may_go(self, event: Event) -> bool:
        """Lemma: an object may live longer than it did, and a loop that has to end and does nothing may go."""
        if event.operation is not ENTER or event.loop is None:
            return (
                event.operation.op is Op.END or self._is_dropped_marker(event) or self._is_dead_write(event)
            )
        if not self._has_fewer_loops:  # shortcut
            return False
        return event.loop.is_quiet

    def _is_dropped_marker(self, event: Event) -> bool:
        """Lemma: an object without markers lives for the whole call, so the target needs none of the source's.

        The source's memory still has the marker. So what the target reads there has to refine undef, as before.
        """
        return event.operation.op in (Op.BEGIN, Op.END) and event.args[0].roots <= self._judge.unmarked

    def _is_dead_write(self, event: Event) -> bool:
        """Lemma: a fill or a transfer does nothing but write, and each later comparison of memory sees that it did."""
        if not event.args or not self._judge.memories.is_unread(event.args[0].roots):  # shortcut
            return False
        return event.operation.op in (Op.FILL, Op.TRANSFER)

    def _skips(self, event: Event, path: Condition) -> bool:
        if not self.may_go(event):
            return False
        if event.loop is not None:
            for edge in event.loop.back_edges:
                self._trace.dead |= edge.path & path
        self._trace.take(event, path)
        return True

    def node_of(self, event: Event) -> int | None:
        """The node of the source that a message names for it."""
        return event.node if event.loop is None else self._judge.source.graph.blocks[event.loop.header].end

    def same_memory(
        self, old: Term, new: Term, view: MemoryView, path: Condition, most: Effort = BY_ARITHMETIC
    ) -> bool:
        return old is new or self._judge.holds(
            path, partial(self._judge.memories.refines, old, new, view), most
        )

    def relate(self, new: TargetEvent, old: Event, path: Condition) -> Term:
        """Lemma: the same operation, on refined operands and memory, may do what the source's did.

        It gives the target's memory afterwards.
        """
        judge = self._judge
        self._require_alike(new, old, path)
        same_operands = partial(judge.values.all_refine, old.args, new.args)
        if new.args != old.args and not judge.holds(path, same_operands):
            raise OpenGoal(
                SameValues(old.args, new.args, path),
                "{node} is not known to get the same operands as {earlier} of the earlier file",
                new.node,
                old.node,
            )
        if self.same_memory(old.memory, new.memory, MemoryView(), path, BY_SHAPE):
            return old.after
        leaves = not new.ways or bool(old.operation.traits & Trait.EXITS)
        view = MemoryView(old.reads, leaves)
        if not self.same_memory(old.memory, new.memory, view, path):
            raise OpenGoal(
                SameMemory(old.memory, new.memory, view, path),
                "at {node}, memory is not known to hold what it did at {earlier} of the earlier file",
                new.node,
                old.node,
            )
        return judge.stores.changed(new.memory, old) if old.writes else new.memory

    def _require_alike(self, event: TargetEvent, partner: Event, path: Condition) -> None:
        old, new = partner.operation, event.operation
        if not _is_same_operation(event, partner):
            raise OpenGoal(
                SameEvent(path),
                "{node} stands where the earlier file has {earlier}",
                event.node,
                self.node_of(partner),
            )
        if not _claims_no_more(new, old, self._true_claims(event, partner, path)):
            raise OpenGoal(
                NoNewClaims(old, new),
                "{node} claims more than {earlier} of the earlier file did",
                event.node,
                partner.node,
            )
        if not _touches_no_more(new, old):
            raise OpenGoal(
                NoNewClaims(old, new),
                "{node} may touch more memory than {earlier} of the earlier file did",
                event.node,
                partner.node,
            )
        if (old.traits | new.traits) & Trait.CONVERGENT and partner.active_set is not event.active_set():
            raise Unrelated(
                "{node} is not known to be run by the same invocations together as before",
                event.node,
                partner.node,
            )

    def _true_claims(self, event: TargetEvent, partner: Event, path: Condition) -> Claims:
        """Lemma: the source's claims are true of refined operands, and so are those that are proved of them."""
        claims = self._judge.operand_claims
        if event.operation.ub_attributes <= partner.operation.ub_attributes:  # shortcut
            return partner.operation.ub_attributes
        known = claims.known_of(partner.operation, partner.args)
        gained = gained_claims(event.operation, known)
        if self._judge.holds(path, partial(claims.hold, gained, event.operation, event.args), BY_CASES):
            return known | gained
        return known


def _is_same_operation(event: TargetEvent, partner: Event) -> bool:
    """Lemma: only an invoke and a call are one operation with different numbers of successors."""
    old, new = partner.operation, event.operation
    if old.op is not new.op or old.detail != new.detail or old.type is not new.type:
        return False
    return event.ways == partner.ways or bool((old.traits | new.traits) & Trait.INVOKES)


def _claims_no_more(new: Operation, old: Operation, known: Claims) -> bool:
    """Lemma: the target's claims are true where the source makes them too, and it catches nothing that got away."""
    if new.traits & Trait.INVOKES and old.traits & Trait.EXITS and not old.traits & Trait.INVOKES:
        return False
    # The term of a result has its flags, but a flag such as `nnan` also speaks of the operands.
    if any(claim_name(flag) not in OPERAND_PROMISES for flag in new.poison_flags - old.poison_flags):
        return False
    return (
        are_implied_by(claims_beside_noundef(new), known)
        and follows_from(new.access, old.access)
        and new.access.align <= old.access.align
    )


def _touches_no_more(new: Operation, old: Operation) -> bool:
    """Lemma: a call that has only lost attributes still does what it did."""
    if new.ub_attributes < old.ub_attributes:
        return True
    return not new.reads & ~old.reads and not new.writes & ~old.writes & ~ModRef.HIDDEN
