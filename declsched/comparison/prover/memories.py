"""Finds the paths on which a memory of the target refines one of the source, within a view: the part that matters.

Both are chains of stores and events, as in MemorySSA. The latest change is taken off one or both, until what lies beneath
is the same term. A store comes off if the view cannot see it, if a later one covers it, if the other chain has a matching
store on top, or if a load from the other chain gives its value. At a gate, which is a phi of memory, the question splits
into one for each arm. `old` is the source's and `new` the target's. `care` holds the paths on which a yes is needed.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from declsched.analysis.alias import Footprint, Location, Root
from declsched.comparison.prover.bdd import FALSE, TRUE, Condition
from declsched.comparison.prover.budget import MOST_COVERING_PLACES, STEPS_FOR_A_STORE
from declsched.comparison.prover.memory_ssa import Cell, cell_of
from declsched.comparison.prover.questions import Effort, arm_of, by_cases, newer_gate
from declsched.comparison.prover.source_trace import Event
from declsched.comparison.prover.term import CHANGED, GATE, LOAD, POISON, STORE, UNDEFINED, Term
from declsched.ir.semantics import Object, Op, Storage

if TYPE_CHECKING:
    from declsched.comparison.prover.judge import Judge


class MemoryView(NamedTuple):
    """The part of memory that matters."""

    reads: Footprint | None = None  # None for all that the target can ever see
    leaves: bool = False  # also all that outlives the call
    settled: frozenset[Location] = frozenset()  # but not these, which later stores have covered
    most_steps: int = sys.maxsize
    # The old memory is to stand in for the new, so it may not lack one of its stores.
    is_lossless: bool = False


@dataclass(slots=True)
class _Unwinding:
    """Two memories refine each other under `holds`, if `old` and `new` do outside the places that are done."""

    old: Term
    new: Term
    care: Condition
    settled: set[Location]  # shown to agree, though only one side has a store to it on top
    overwritten: set[Location] = field(default_factory=set)  # by a pair of matching stores
    holds: Condition = TRUE
    is_at_gate: bool = False
    culprit: Cell | None = None  # the first store that could not be matched on all of `care`


def bare(place: Location) -> Location:
    """Without what is claimed of it."""
    return Location(place.roots, place.space, place.base, place.offset, place.indices, place.size)


class MemoryRefinement:
    def __init__(self, judge: Judge, unread: frozenset[Root]) -> None:
        self._judge, self._stores, self._unread = judge, judge.stores, unread

    def refines(self, old: Term, new: Term, view: MemoryView, care: Condition, effort: Effort) -> Condition:
        if old is new:
            return TRUE
        return self._judge.answers.remembered(self._refines, (old, new, view), care, effort)

    def culprit(self, old: Term, new: Term, view: MemoryView, care: Condition, effort: Effort) -> Cell | None:
        """A cell that keeps one memory from refining the other, if a store is to blame."""
        while True:
            state = self._unwound(old, new, view, care, effort)
            if state.culprit or not state.is_at_gate:
                return state.culprit
            condition, view = newer_gate(state.old, state.new), _beneath(state, view, effort)
            for index, side in ((1, ~condition), (0, condition)):
                old, new = arm_of(state.old, condition, index), arm_of(state.new, condition, index)
                care = state.care & side
                if care is not FALSE and not care.implies(self.refines(old, new, view, care, effort)):
                    break
            else:
                return None

    def is_unread(self, roots: frozenset[Root]) -> bool:
        return bool(roots) and roots <= self._unread

    def _refines(self, old: Term, new: Term, view: MemoryView, care: Condition, effort: Effort) -> Condition:
        """Lemma: memories refine each other if their latest changes do, and what lies beneath does on each path."""
        state = self._unwound(old, new, view, care, effort)
        if state.old is state.new:
            return state.holds
        if not state.is_at_gate:
            return FALSE
        condition, beneath = newer_gate(state.old, state.new), _beneath(state, view, effort)

        def arm(index: int, rest: Condition) -> Condition:
            old, new = arm_of(state.old, condition, index), arm_of(state.new, condition, index)
            return self.refines(old, new, beneath, rest, effort)

        return state.holds & by_cases(condition, state.care, arm)

    def _unwound(self, old: Term, new: Term, view: MemoryView, care: Condition, effort: Effort) -> _Unwinding:
        """Goes on until the two are the same, or a gate is next, or nothing more can be taken off."""
        state = _Unwinding(old, new, care, set(view.settled))
        for _ in range(view.most_steps):
            if state.old is state.new or state.care is FALSE:
                break
            self._judge.terms.budget.spend(STEPS_FOR_A_STORE)
            if self._is_moot(state.old, state, view):
                state.old = state.old.args[0]
            elif self._is_moot(state.new, state, view):
                state.new = state.new.args[0]
            elif (
                self._took_both_stores(state, effort)
                or self._settled_one_store(state, view, effort)
                or self._took_buried_store(state, effort)
            ):
                continue
            elif GATE in (state.old.op, state.new.op):
                state.is_at_gate = True
                break
            elif not self._took_event(state, view):
                stuck = state.old if state.old.op is STORE else state.new
                if stuck.op is STORE and state.culprit is None:
                    state.culprit = cell_of(stuck)
                break
        return state

    def _is_moot(self, memory: Term, state: _Unwinding, view: MemoryView) -> bool:
        """Lemma: a store does not count if the view cannot see it, or if a later one has covered its place."""
        if memory.op is not STORE:
            return False
        place = self._stores.written[memory]
        if not self._matters(place, view):
            return True
        if not state.settled and not state.overwritten:  # shortcut
            return False
        if (plain := bare(place)) in state.settled or plain in state.overwritten:
            return True
        if len(state.settled) >= MOST_COVERING_PLACES:  # shortcut
            return False
        return any(later.covers(place) for later in state.settled)

    def _took_both_stores(self, state: _Unwinding, effort: Effort) -> bool:
        """Lemma: stores of one type to one address leave refined bytes there, where their values are refined."""
        old, new, values = state.old, state.new, self._judge.values
        if old.op is not STORE or new.op is not STORE:
            return False
        (old_rest, _, old_value), (new_rest, _, new_value) = old.args, new.args
        if old_value.type is not new_value.type:  # shortcut
            return False
        same_address = self._same_address(old, new, state.care, effort)
        if not state.care.implies(same_address):  # shortcut
            return False
        holds = same_address & values.refines(old_value, new_value, state.care, effort)
        if state.culprit is None and not state.care.implies(holds):  # shortcut
            state.culprit = cell_of(old)
        state.holds &= holds
        state.care &= holds
        state.overwritten.update((bare(self._stores.written[old]), bare(self._stores.written[new])))
        state.old, state.new = old_rest, new_rest
        return True

    def _same_address(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: an address equals what refines it, if it is defined. That of a store is, unless nothing runs the store."""
        old_address, new_address = old.args[1], new.args[1]
        holds = self._judge.values.refines(old_address, new_address, care, effort)
        if old in self._stores.assumed and old_address.core is not new_address.core:  # shortcut
            holds &= self._judge.poison.is_defined(old_address, care & holds, effort)
        return holds

    def _settled_one_store(self, state: _Unwinding, view: MemoryView, effort: Effort) -> bool:
        """Settles the place of a store on top of one memory, if the other holds its value too."""
        for store, is_there in ((state.old, self._is_in_new), (state.new, self._is_in_old)):
            if store.op is STORE and self._settled(state, is_there(state, view, effort), store):
                return True
        return False

    def _settled(self, state: _Unwinding, holds: Condition, *stores: Term) -> bool:
        """Whether the memories agree at the places of these stores on all paths that matter. `holds` is where they do."""
        if not state.care.implies(holds):
            return False
        state.holds &= holds
        state.settled.update(bare(self._stores.written[store]) for store in stores)
        return True

    def _took_buried_store(self, state: _Unwinding, effort: Effort) -> bool:
        """Matches the store on top of the source's memory with one that lies beneath others, as exchanged ones do."""
        buried = self._last_store(state.new, cell_of(state.old)) if state.old.op is STORE else None
        if buried is None:
            return False
        return self._settled(
            state, self._same_store(state.old, buried, state.care, effort), state.old, buried
        )

    def _last_store(self, memory: Term, cell: Cell) -> Term | None:
        """Lemma: a load stops at the last store that may write its cell, if that has another term for an address."""
        there = self._stores.load(memory, cell)
        if there.op is not LOAD or there.args[0].op is not STORE or there.args[1] is not cell.address:
            return None
        return there.args[0]

    def _same_store(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: a store of a refined value to the same address leaves refined bytes there."""
        same_address = self._same_address(old, new, care, effort)
        return same_address & self._judge.values.refines(
            old.args[2], new.args[2], care & same_address, effort
        )

    def _is_in_new(self, state: _Unwinding, view: MemoryView, effort: Effort) -> Condition:
        """Lemma: the bytes of a stored value are refined by any bytes from which a load gives a refined value."""
        there = self._stores.load(state.new, cell_of(state.old))
        if view.is_lossless and there.op in (UNDEFINED, POISON):  # shortcut
            return FALSE
        return self._judge.values.refines(state.old.args[2], there, state.care, effort)

    def _is_in_old(self, state: _Unwinding, view: MemoryView, effort: Effort) -> Condition:
        """Lemma: a store that only the target has changes nothing, if it refines a load that loses nothing.

        Any other load may lose bits beside the value, a pointer's provenance, or the good bytes beside a poison one.
        """
        cell, has_poison = cell_of(state.new), self._judge.terms.has_poison
        there = self._stores.load(state.old, cell)
        if view.is_lossless and there.op in (UNDEFINED, POISON):  # shortcut
            return FALSE
        # Without poison, a load that holds no literal undef is taken to have one value.
        if not has_poison and there.has_undef:
            return FALSE
        holds = self._judge.values.refines(there, state.new.args[2], state.care, effort)
        if holds is FALSE or not has_poison:
            return holds
        return holds & self._stores.is_written_whole(state.old, cell)

    def _took_event(self, state: _Unwinding, view: MemoryView) -> bool:
        """Lemma: an event that both made wrote the same, as it could read the same. An object may outlive its end."""
        old, new = state.old, state.new
        if old.op is CHANGED and new.op is CHANGED and old.detail is new.detail:
            state.old, state.new = old.args[0], new.args[0]
        elif old.op is CHANGED and (old.detail.operation.op is Op.END or not self._is_seen(old.detail, view)):
            state.old = old.args[0]
        elif new.op is CHANGED and not self._is_seen(new.detail, view):
            state.new = new.args[0]
        else:
            return False
        return True

    def _matters(self, place: Location, view: MemoryView) -> bool:
        if view.reads is None:
            return not self.is_unread(place.roots)
        if self._stores.overlap.touches(view.reads, place):
            return True
        return view.leaves and not all(
            isinstance(root, Object) and root.storage is Storage.LOCAL for root in place.roots
        )

    def _is_seen(self, event: Event, view: MemoryView) -> bool:
        writes = event.writes
        if writes.reach:
            if view.reads is None or view.leaves:
                return True
            if self._stores.overlap.meet(writes._replace(locations=()), view.reads):
                return True
        return any(self._matters(place, view) for place in writes.locations)


def _beneath(state: _Unwinding, view: MemoryView, effort: Effort) -> MemoryView:
    """The view for what lies beneath a gate. Each place in it makes the question one of its own."""
    done = state.settled | state.overwritten if effort.minds_cases else state.settled
    return view._replace(settled=frozenset(done))
