"""States what led to a difference, as facts for rules/against.lp. The rules name it.

From the first branch that went another way, or else from the difference itself, it follows both runs back along the
operands that differ. That ends at the instruction to blame: one that is new, or that has its twin's operands and gives
something else. A read does so if it saw another write, and a convergent operation if other invocations ran it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from declsched.comparison.witness.difference import Difference, Symptom
from declsched.comparison.witness.linker import EARLIER, LATER
from declsched.comparison.witness.search import Trial
from declsched.comparison.witness.state import Ending, Instance
from declsched.comparison.witness.tally import WRITES, RunCounts, side_of, writes
from declsched.comparison.witness.values import POISON, Pointer, differs, holds
from declsched.ir.semantics import Op
from declsched.ir.types import ANY

_MOST_SUSPECTS = 20
_LONGEST_WALK = 100_000


class Ordinal(NamedTuple):
    """An instance is the counterpart of the one that has all of this in common with it, but for the side."""

    side: int
    invocation: int
    expression: tuple[int, int | None]  # its shape, and the node within a callee
    number: int  # among the instances of that expression


def causes_of(trial: Trial, found: Difference) -> RunCounts:
    tally = RunCounts(trial, found)
    Blame(trial, found, tally).explain()
    return tally


class Blame:
    def __init__(self, trial: Trial, found: Difference, tally: RunCounts) -> None:
        self._runs, self._found = (trial.old, trial.new), found
        self._matching, self._routines = trial.old.matching, trial.old.linker.compared
        self.facts, self.ref, self._block, self._tally = tally.facts, tally.ref, tally.block, tally.state
        self._culprit = found.new  # in the later run
        self._convergent_user: Instance | None = None  # through which the culprit reaches another invocation

    def explain(self) -> None:
        self._explain(self._found)
        self._state_place(self._found)

    def _state_place(self, found: Difference) -> None:
        culprit, seen = _site(self._culprit), _site(found.new)
        place = self._block(LATER, 0) if seen is None else self.ref(LATER, seen)
        self.facts["undefined" if found.how in (Symptom.UNDEFINED, Symptom.RISK) else "differs"].append(
            (place,)
        )
        if culprit is not None and culprit != seen:
            self.facts["changed"].append((self.ref(LATER, culprit),))
            if (user := _site(self._convergent_user)) is not None and user != culprit:
                self.facts["feeds"].append((self.ref(LATER, culprit), self.ref(LATER, user)))

    def _explain(self, found: Difference) -> None:
        old, new = found.old, found.new
        if found.how in (Symptom.RISK, Symptom.WAIT):
            self._tally(old if new is None else new)
            if old is not None and new is not None:
                self._overtook(new, old.frame.thread.events[len(_events_before(new)) :])
        elif (fork := self._first_fork(found)) is not None:
            self._walk(*fork, fork[1])
        elif found.how is Symptom.UNDEFINED and new is not None:
            self._explain_undefined(new)
        elif found.how in (Symptom.MEMORY, Symptom.FREED):
            if (pair := self._of_writes(*found.writers, None)) is not None:
                self._walk(*pair, pair[1])
            self._tally(old)
            self._tally(new)
        elif old is not None and new is not None:
            self._explain_event(found, old, new)

    def _explain_undefined(self, new: Instance) -> None:
        self._tally(new)
        if (old := self._counterpart(new) or self._with_other_operands(new)) is not None:
            if not self._crossed_barrier(new) and (new.value is not None or _differing_inputs(old, new)):
                self._walk(old, new, new)
            if self._runs[LATER].cause.startswith("its object") and (end := self._ender(new)) is not None:
                self._cross(new, end)

    def _ender(self, access: Instance) -> Instance | None:
        """What ended the life of the object that an access goes to."""
        pointer = access.inputs[0].value if access.inputs else None
        writer = self._runs[LATER].heap.object(pointer.target).writer if type(pointer) is Pointer else None
        return writer if isinstance(writer, Instance) else None

    def _explain_event(self, found: Difference, old: Instance, new: Instance) -> None:
        if found.how is Symptom.ACTIVE_SET:
            self._walk(old, new, new)
            return
        is_counterpart = self._counterpart(new) is old or not self._has_equal(new) or not self._has_equal(old)
        if found.how is Symptom.OPERAND and is_counterpart:
            self._walk(old, new, new)
            return
        is_whole = all(run.ending is Ending.LEFT for run in self._runs)
        for instance in (old, new):
            events = instance.frame.thread.events[len(_events_before(instance)) :]
            for event in events[: _MOST_SUSPECTS if is_whole else 1]:
                self._tally(event.instance)
        if self._counterpart(old) is not None and self._counterpart(new) is not None:
            self._cross(new, old)

    def _first_fork(self, found: Difference) -> tuple[Instance, Instance] | None:
        """The first branch of the later run that is the same expression as its twin, and goes another way."""
        thread = self._runs[LATER].threads[0] if found.new is None else found.new.frame.thread
        for new in thread.instances:
            if new is found.new:
                break
            if new.node is None or not new.frame.is_compared:
                continue
            if new.operation.op in (Op.BRANCH, Op.SWITCH) and (old := self._counterpart(new)) is not None:
                twins = self._matching.equals(LATER, new.node)
                if len(twins) == 1 and _differing_inputs(old, new) is not None:
                    is_only = len(self._matching.equals(EARLIER, twins[0])) == 1
                    return (old, new) if is_only else None
        return None

    def _walk(self, old: Instance, new: Instance, user: Instance) -> None:
        """The two stand for each other, and differ in their result or in an operand."""
        for _ in range(_LONGEST_WALK):
            if new.operation.op is old.operation.op is Op.PHI and new.frame.is_compared:
                if self._is_other_phi(old, new):
                    self._culprit = user
                    return
                user = new
            old, new = _source(old), _source(new)
            self._culprit = new if new.node is not None and not self._has_equal(new) else user
            if old.operation.op is not new.operation.op or new.node is None:
                return
            if self._is_other_kind(old, new):
                return
            pair = _differing_inputs(old, new)
            if pair is not None and not self._has_equal(new) and self._is_other_operand(*pair):
                return
            if pair is None:
                pair = self._with_equal_operands(old, new)
            if pair is None:
                return
            user, (old, new) = new if new.site is not None else user, pair

    def _is_other_phi(self, old: Instance, new: Instance) -> bool:
        """Whether the user has taken another phi of the same block. Their shapes may not tell."""
        before, after = self._routines
        if old.node is None or new.node is None or not old.frame.is_compared:
            return False
        others = [phi for phi in after.blocks[after.home[new.node]].phis if phi != new.node]
        name = before.function.nodes[old.node].name
        return any(after.function.nodes[phi].name == name for phi in others)

    def _is_other_kind(self, old: Instance, new: Instance) -> bool:
        if old.node is None or new.node is None or not (old.frame.is_compared and new.frame.is_compared):
            return False
        before, after = self._matching.sides
        return before.kinds[old.node] != after.kinds[new.node]

    def _is_other_operand(self, old: Instance, new: Instance) -> bool:
        """Whether each is an expression that both versions have, and the two are not the same one."""
        if old.node is None or new.node is None or not (old.frame.is_compared and new.frame.is_compared):
            return False
        before, after = self._matching.sides
        is_other = before.shapes[old.node] != after.shapes[new.node]
        return is_other and self._has_equal(old) and self._has_equal(new)

    def _with_equal_operands(self, old: Instance, new: Instance) -> tuple[Instance, Instance] | None:
        """States why two instances with equal operands differ, or gives a pair that is further back."""
        operation, old_site, new_site = new.operation, old.site, new.site
        if old_site is None or new_site is None:
            return None
        if operation.poison_flags - old.operation.poison_flags and holds(new.value, POISON):
            self.facts["poisoned"].append((self.ref(LATER, new_site), self.ref(EARLIER, old_site)))
            return None
        if _indices(old.peers) != _indices(new.peers) and old.peers and new.peers:
            self._tally(new)
            self.facts["regrouped"].append((self.ref(LATER, new_site),))
            return None
        for old_peer, new_peer in zip(old.peers, new.peers, strict=False):
            if (pair := _differing_inputs(old_peer, new_peer)) is not None:
                self._convergent_user = new
                return pair
        if operation.reads or operation.op in (Op.LOAD, Op.MASKED_LOAD):
            return self._of_read(old, new)
        return None

    def _of_read(self, old: Instance, new: Instance) -> tuple[Instance, Instance] | None:
        if self._crossed_barrier(new):
            return None
        writers = old.origin, new.origin
        if new.operation.op is Op.OPAQUE and not any(isinstance(writer, Instance) for writer in writers):
            writers = _last_write(old), _last_write(new)
        return self._of_writes(*writers, new)

    def _of_writes(self, old: Any, new: Any, reader: Instance | None) -> tuple[Instance, Instance] | None:
        """Each version's last write to a place where the two differ. Gives the two if they stand for each other."""
        writers = list(filter(_is_in_function, (old, new)))
        unmatched = [writer for writer in writers if not self._has_equal(writer)]
        if len(writers) == 2 and (self._counterpart(new) is old or len(unmatched) == 2):
            self._culprit = new
            return (old, new) if _differing_inputs(old, new) is not None else None
        if any(self._crossed_barrier(writer) for writer in writers):
            return None
        for writer in writers:
            other = self._counterpart(writer)
            if other is None or reader is None:
                self._tally(writer)
            if other is not None and self._is_misplaced(writer, other):
                return (writer, other) if side_of(writer) == EARLIER else (other, writer)
        if unmatched:
            self._culprit = new if new in unmatched else self._like(old) or self._culprit
        elif writers:
            self._state_order(writers, reader)
        return None

    def _state_order(self, writers: Sequence[Instance], reader: Instance | None) -> None:
        """Both versions have these writes, so one has changed places with the reader, the other or the observer."""
        if reader is not None:
            self._cross(reader, self._between(writers, reader))
        elif len(writers) > 1:
            old, new = writers
            self._cross(new, old)
        elif self._found.new is not None:
            self._cross(writers[0], self._found.new)

    def _is_misplaced(self, write: Instance, counterpart: Instance) -> bool:
        """Whether the only run of a write goes to another address in each version."""
        if not write.inputs or not counterpart.inputs or write.operation.type is ANY:
            return False
        is_only = all(
            self._ordinals[done].number == 1 and self._next(done) is None for done in (write, counterpart)
        )
        one, other = write.inputs[0].value, counterpart.inputs[0].value
        return (
            is_only
            and type(one) is type(other) is Pointer
            and (differs(one, other) or one.offset != other.offset)
        )

    def _next(self, instance: Instance) -> Instance | None:
        ordinal = self._ordinals[instance]
        return self._by_ordinal.get(ordinal._replace(number=ordinal.number + 1))

    def _between(self, writers: Sequence[Instance], reader: Instance) -> Instance:
        """Of the two writes that a read saw, the one that it has passed. That is the later in the later run."""
        trace = reader.frame.thread.instances
        places = {instance: place for place, instance in enumerate(trace)}

        def place(writer: Instance) -> int:
            later = writer if side_of(writer) == LATER else self._counterpart(writer)
            return len(trace) if later is None else places.get(later, -1)

        return max(writers, key=place)

    def _like(self, old: Instance) -> Instance | None:
        """A write of the later run that is new, and of the kind of one that is gone."""
        for new in self._runs[LATER].threads[old.frame.thread.index].instances:
            if new.operation.op is old.operation.op and new.frame.is_compared and not self._has_equal(new):
                return new
        return None

    def _crossed_barrier(self, instance: Instance) -> bool:
        """Whether it has passed a barrier, an acquire or a release. If so, that is stated."""
        other = self._counterpart(instance)
        if other is None:
            return False
        old, new = (instance, other) if side_of(instance) == EARLIER else (other, instance)
        olds, news = old.frame.thread.synchronizations, new.frame.thread.synchronizations
        counts = _count_before(old, olds), _count_before(new, news)
        if counts[0] == counts[1]:
            return False
        passed = min(counts)
        if len(olds) > len(news) and self._runs[LATER].ending is Ending.LEFT:
            self._tally(olds[passed])
        self._cross(new, news[passed] if passed < len(news) else olds[passed], is_barrier=True)
        return True

    def _overtook(self, risk: Instance, events: Sequence[Any]) -> None:
        stop = next((event.instance for event in events if event.may_stop), None)
        if stop is not None and risk.site is not None and (node := self._later_node(stop)) is not None:
            reader, writer = risk.operation, stop.operation
            spaces = [set(operation.spaces or [""]) for operation in (reader, writer)]
            is_conflict = reader.reads and writer.writes and not spaces[0].isdisjoint(spaces[1])
            self.facts["crossed" if is_conflict else "overtook"].append(
                (self.ref(LATER, risk.site), self.ref(LATER, node))
            )

    def _later_node(self, instance: Instance) -> int | None:
        if side_of(instance) == LATER or instance.site is None:
            return instance.site
        if (other := self._counterpart(instance)) is not None:
            return other.site
        return next(iter(self._matching.twins(EARLIER, instance.site)), None)

    def _cross(self, one: Instance, other: Instance, is_barrier: bool = False) -> None:
        """States that two have changed order, with the one that has moved further first."""
        first, second = self._later_node(one), self._later_node(other)
        if first is None or second is None or first == second:
            return
        operations = self._routines[LATER].operations
        if operations[second].op is Op.RETURN:
            self._culprit = one if side_of(one) == LATER else self._culprit
            return
        if not is_barrier and self._displacement(second) > self._displacement(first):
            first, second = second, first
        self.facts["passed" if is_barrier else "crossed"].append(
            (self.ref(LATER, first), self.ref(LATER, second))
        )

    def _displacement(self, node: int) -> int:
        """How many others a node of the later version has passed, in the order of the code."""
        (before, after), matching = self._routines, self._matching
        twins = matching.equals(LATER, node)
        if len(twins) != 1:
            return 0
        if len(matching.equals(EARLIER, twins[0])) > 1:
            return len(after.place)  # it has been copied
        passed = 0
        for other, place in after.place.items():
            others = matching.equals(LATER, other)
            if len(others) == 1 and (after.operations[other].op in (Op.LOAD, Op.OPAQUE, Op.BRANCH, *WRITES)):
                passed += (place < after.place[node]) != (before.place[others[0]] < before.place[twins[0]])
        return passed

    def _has_equal(self, instance: Instance) -> bool:
        return instance.site is not None and bool(self._matching.equals(side_of(instance), instance.site))

    @cached_property
    def _ordinals(self) -> dict[Instance, Ordinal]:
        found = {}
        for side, run in enumerate(self._runs):
            shapes = self._matching.sides[side].shapes
            for thread in run.threads:
                counts = Counter[Any]()
                for instance in thread.instances:
                    if instance.site is not None and instance.operation.op is not Op.PHI:
                        inner = None if instance.frame.is_compared else instance.node
                        key = shapes[instance.site], inner
                        counts[key] += 1
                        found[instance] = Ordinal(side, thread.index, key, counts[key])
        return found

    @cached_property
    def _by_ordinal(self) -> dict[Ordinal, Instance]:
        return {ordinal: instance for instance, ordinal in self._ordinals.items()}

    def _counterpart(self, instance: Instance) -> Instance | None:
        if instance not in self._ordinals:
            return None
        ordinal = self._ordinals[instance]
        return self._by_ordinal.get(ordinal._replace(side=1 - ordinal.side))

    def _with_other_operands(self, new: Instance) -> Instance | None:
        """The earlier run's instance of its twin, which is the only operation of its kind."""
        if new not in self._ordinals or not new.frame.is_compared or new.node is None:
            return None
        twins = self._matching.twins(LATER, new.node)
        if not twins:
            return None
        expression = self._matching.sides[EARLIER].shapes[twins[0]], None
        return self._by_ordinal.get(self._ordinals[new]._replace(side=EARLIER, expression=expression))


def _site(instance: Instance | None) -> int | None:
    return None if instance is None else instance.site


def _is_in_function(origin: object) -> bool:
    return isinstance(origin, Instance) and origin.site is not None


def _indices(peers: Sequence[Instance]) -> list[int]:
    return [peer.frame.thread.index for peer in peers]


def _source(instance: Instance) -> Instance:
    """The instance that made a value, past those that only pass it on."""
    while True:
        op, origin = instance.operation.op, instance.origin
        if op is Op.COPY:
            instance = instance.inputs[0]
        elif isinstance(origin, Instance) and (
            op in (Op.PHI, Op.PARAMETER) or (op is Op.OPAQUE and origin.frame.call is instance)
        ):
            instance = origin
        else:
            return instance


def _differing_inputs(old: Instance, new: Instance) -> tuple[Instance, Instance] | None:
    for one, other in zip(old.inputs, new.inputs, strict=False):
        if (
            type(one.value) is Pointer
            and type(other.value) is Pointer
            and one.value.offset != other.value.offset
        ):
            return one, other
        if differs(one.value, other.value):
            return one, other
    return None


def _before(instance: Instance) -> list[Instance]:
    trace = instance.frame.thread.instances
    return trace[: trace.index(instance)] if instance in trace else trace


def _count_before(instance: Instance, others: Sequence[Instance]) -> int:
    return len(set(others).intersection(_before(instance)))


def _events_before(instance: Instance) -> list[Any]:
    earlier = set(_before(instance))
    return [event for event in instance.frame.thread.events if event.instance in earlier]


def _last_write(reader: Instance) -> Instance | None:
    """Near enough to name a culprit, where a call reads what it likes."""
    return next((done for done in reversed(_before(reader)) if writes(done.operation)), None)
