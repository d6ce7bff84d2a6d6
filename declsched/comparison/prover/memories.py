"""Where does one memory refine another?"""

from __future__ import annotations

from abc import ABC
from functools import partial
from typing import NamedTuple

from declsched.analysis.alias import Footprint, Location, Root
from declsched.comparison.prover.bdd import FALSE, TRUE
from declsched.comparison.prover.memory_ssa import STORE
from declsched.comparison.prover.refinement import Effort, Refinement
from declsched.comparison.prover.source_trace import Cell, Event
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.values import CHANGED, GATE
from declsched.ir.semantics import Object, Op, Storage


class View(NamedTuple):
    """The part of memory that matters."""

    reads: Footprint | None = None  # None for all of it
    leaves: bool = False  # also all that outlives the call
    settled: frozenset[Location] = frozenset()  # but not these
    most_steps: int = 1 << 62
    is_lossless: bool = (
        False  # the old memory is to stand in for the new, so it may not lack one of its stores
    )


def bare(place: Location) -> Location:
    return Location(place.roots, place.space, place.base, place.offset, place.indices, place.size)


class Memories(Refinement, ABC):
    unread: frozenset[Root] = frozenset()  # private objects that the later version never reads
    culprit: Cell | None = None  # the store at which the last comparison stopped

    def same_view(self, old: Term, new: Term, care: int, reads: Footprint) -> int:
        return self.same_memory(old, new, care, View(reads))

    def same_memory(self, old: Term, new: Term, care: int, view: View) -> int:
        if old is new:
            return TRUE
        return self.remembered((old, new, view), care, self._unwind, old, new, view)

    def _matters(self, place: Location, view: View) -> bool:
        if place.roots and place.roots <= self.unread:
            return False
        if view.reads is None or self.stores.overlap.touches(view.reads, place):
            return True
        return view.leaves and not all(
            isinstance(root, Object) and root.storage is Storage.LOCAL for root in place.roots
        )

    def _can_be_seen(self, event: Event, view: View) -> bool:
        writes = event.writes
        if writes.reach and (
            view.reads is None
            or view.leaves
            or self.stores.overlap.meet(writes._replace(locations=()), view.reads)
        ):
            return True
        return any(self._matters(place, view) for place in writes.locations)

    def _unwind(self, old: Term, new: Term, view: View, care: int) -> int:
        """Takes the latest change off one or both, until what lies beneath is the same."""
        conditions, written = self.conditions, self.stores.written
        holds, settled, overwritten = TRUE, set(view.settled), set[Location]()

        def is_moot(memory: Term) -> bool:
            if memory.op is not STORE:
                return False
            place = written[memory]
            if not self._matters(place, view):
                return True
            if not settled and not overwritten:
                return False
            plain = bare(place)
            return (
                plain in settled
                or plain in overwritten
                or (len(settled) < 16 and any(each.covers(place) for each in settled))
            )

        for _ in range(view.most_steps):
            if old is new:
                return holds
            self.terms.budget.spend(2)
            if is_moot(old):
                old = old.args[0]
                continue
            if is_moot(new):
                new = new.args[0]
                continue
            if old.op is STORE is new.op and old.args[2].type is new.args[2].type:
                found = self.agree(old.args[1], new.args[1], care)
                if conditions.implies(care, found):
                    found = conditions.both(found, self.agree(old.args[2], new.args[2], care))
                    if not conditions.implies(care, found):
                        self.culprit = old.args[1], old.args[2].type, old.flags
                    holds, care = conditions.both(holds, found), conditions.both(care, found)
                    if care == FALSE:
                        return FALSE
                    overwritten.update((bare(written[old]), bare(written[new])))
                    old, new = old.args[0], new.args[0]
                    continue
            if (peeled := self._peeled(old, new, care, view)) is not None:
                holds = conditions.both(holds, peeled[1])
                settled.add(bare(written[peeled[0]]))
            elif GATE in (old.op, new.op):
                known = settled | overwritten if self.effort >= Effort.CASES else settled
                relate = partial(self.same_memory, view=view._replace(settled=frozenset(known)))
                return conditions.both(holds, self.split_gate(old, new, care, relate))
            elif old.op is CHANGED is new.op and old.detail is new.detail and old.detail.loop is None:
                # It could read the same, so it wrote the same.
                old, new = old.args[0], new.args[0]
            elif old.op is CHANGED and (
                old.detail.operation.op is Op.END or not self._can_be_seen(old.detail, view)
            ):
                old = old.args[0]
            elif new.op is CHANGED and not self._can_be_seen(new.detail, view):
                new = new.args[0]
            else:
                stuck = next((each for each in (old, new) if each.op is STORE), None)
                self.culprit = (stuck.args[1], stuck.args[2].type, stuck.flags) if stuck else None
                return FALSE
        return FALSE

    def _peeled(self, old: Term, new: Term, care: int, view: View) -> tuple[Term, int] | None:
        """A store on top of one memory whose value the other has too."""
        for store, other in ((old, new), (new, old)):
            if store.op is STORE:
                _, address, value = store.args
                there = self.stores.load(other, address, value.type, store.flags)
                if view.is_lossless and there.op is Op.UNDEFINED:
                    continue
                holds = self.agree(value, there, care) if store is old else self.agree(there, value, care)
                if self.conditions.implies(care, holds):
                    return store, holds
        return None
