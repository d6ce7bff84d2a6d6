"""Whether two runs on one input are sure to differ.

Objects of the input are compared by their addresses. A private object is compared by what it holds, with the object
that the other version has in the same place: as the same argument, or behind the same pointer in memory.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from declsched.comparison.witness.floats import Rounded
from declsched.comparison.witness.heap import Allocation, Heap, Home, Unread
from declsched.comparison.witness.inputs import BYTE, StoredByte
from declsched.comparison.witness.state import PRINTED, Ending, Execution, Instance, Observation, Thread, View
from declsched.comparison.witness.values import Pointer, Value, differs, is_plain
from declsched.ir.semantics import ModRef, Op
from declsched.ir.types import Type

_FIRST_BYTES = 32  # that are compared of two objects with other contents


class Symptom(Enum):
    UNDEFINED = auto()  # the later version is
    HANGS = auto()
    EFFECT = auto()  # the two do different things next
    OPERAND = auto()
    MEMORY = auto()
    FREED = auto()  # one version alone has freed an object
    ACTIVE_SET = auto()  # other invocations make a convergent call together, or with other arguments
    RISK = auto()  # the later version runs what may trap, where the earlier has not and need not
    WAIT = auto()  # one version alone runs something that may never return


class Difference(NamedTuple):
    how: Symptom
    old: Instance | None = None
    new: Instance | None = None
    values: tuple[Value, Value] = (None, None)
    kind: Type | None = None  # of those
    position: int = 0  # of the operand
    place: Pointer | None = None  # in the earlier version's memory
    writers: tuple[Any, Any] = (None, None)
    variable: str | None = None  # an internal one, if it is all that differs at the exit


def differences(old: Execution, new: Execution) -> Iterator[Difference]:
    if old.setup.is_group and old.ending is not Ending.LEFT:
        return
    for one, other in zip(old.threads, new.threads, strict=True):
        if (found := _first_in_events(one, other)) is not None:
            if not _may_be_exchanged(one, other, found):
                yield found
            return
    if new.ending in (Ending.UNDEFINED, Ending.HUNG) and new.last is not None:
        thread = new.last.frame.thread
        expected = sure_events(old.threads[thread.index])[len(thread.events) :]
        if expected:
            yield Difference(
                Symptom.HANGS if new.ending is Ending.HUNG else Symptom.UNDEFINED,
                expected[0].instance,
                new.last,
            )
    if old.ending is Ending.LEFT and not old.setup.is_group:
        yield from _in_queries(old.threads[0], new.threads[0])


def sure_events(thread: Thread) -> list[Observation]:
    """A run that did not get to its end is still defined up to an event that may never return."""
    if thread.execution.ending in (Ending.LEFT, Ending.SPINS):
        return thread.events
    stops = [position for position, event in enumerate(thread.events) if event.may_stop]
    return thread.events[: stops[-1] + 1] if stops else []


def _first_in_events(old: Thread, new: Thread) -> Difference | None:
    for one, other in zip(sure_events(old), new.events, strict=False):
        if one.kind != other.kind:
            return Difference(Symptom.EFFECT, one.instance, other.instance)
        if one.kind == PRINTED and (_is_cut_short(one, other) or _is_cut_short(other, one)):
            return None
        if (found := Contrast(one, other).of_event()) is not None:
            return found
    return None


def _may_be_exchanged(old: Thread, new: Thread, found: Difference) -> bool:
    """Whether the runs part at two events that cannot see each other. Then nothing that follows can be compared."""
    if found.how is not Symptom.EFFECT:
        return False
    one, other = next(
        pair for pair in zip(old.events, new.events, strict=False) if pair[0].kind != pair[1].kind
    )
    return not one.touches & other.touches & (ModRef.HIDDEN | ModRef.OTHER)


def _is_cut_short(line: Observation, whole: Observation) -> bool:
    """Whether its run was given up within a line that may yet have become the other."""
    return line is line.instance.frame.thread.events[-1] and bool(whole.args[0].startswith(line.args[0]))


def _in_queries(old: Thread, new: Thread) -> Iterator[Difference]:
    for queries in new.queries.values():
        for query in queries:
            twin = _first_like(query, old)
            if query.may_trap and (twin is None or _may_stop_between(old, query.position, twin.position)):
                yield Difference(Symptom.RISK, twin.instance if twin else None, query.instance)
                break
            if query.may_stop and twin is None:
                yield Difference(Symptom.WAIT, None, query.instance)
                break
    for queries in old.queries.values() if new.execution.ending is Ending.LEFT else ():
        for query in queries:
            # Where progress is promised, to wait for ever without an effect is undefined.
            may_wait = query.may_stop and "mustprogress" not in query.instance.frame.claims
            if may_wait and _first_like(query, new) is None:
                yield Difference(Symptom.WAIT, query.instance, None)
                break


def _first_like(query: Observation, thread: Thread) -> Observation | None:
    """The first query of another thread that may have the same arguments."""
    for other in thread.queries.get(query.kind, ()):
        pairs = zip(query.args, other.args, strict=False)
        if not any(
            differs(one, two) and differs(two, one) and type(one) is not Pointer for one, two in pairs
        ):
            return other
    return None


def _may_stop_between(thread: Thread, start: int, end: int) -> bool:
    return any(event.may_stop for event in thread.events[start:end])


class Contrast:
    """Compares two observations. What the first one can see is what counts."""

    def __init__(self, old: Observation, new: Observation) -> None:
        self._old, self._new = old, new
        self.is_in_doubt = False  # whether the two might differ, though no difference was found
        self._pending: list[tuple[Pointer, Pointer, int | None]] = []  # memory to compare, and how much
        self._met: set[tuple[int, int, int, int]] = set()

    def of_call(self) -> Difference | None:
        """For a call without effects."""
        if self._old.hidden_writes != self._new.hidden_writes:
            return self._found(Symptom.EFFECT)
        return self.of_event()

    def of_event(self) -> Difference | None:
        found = self._in_arguments() or self._in_peers()
        old_view, new_view = self._old.view, self._new.view
        if found is not None or old_view is None or new_view is None:
            return found
        for handle in old_view.escaped:
            one, other = (
                seen.instance.frame.thread.escaped_pointer(handle) for seen in (self._old, self._new)
            )
            if one is not None and other is not None and one.target not in old_view.hidden:
                self._follow(one, other, None)
        for target in self._visible(old_view, new_view.heap):
            place = Pointer(target)
            if found := self._in_object(old_view.heap.object(target), new_view.heap.object(target), place):
                return found
        while self._pending:
            if found := self._behind(old_view.heap, new_view.heap, *self._pending.pop()):
                return found
        return self._in_variables(old_view.heap, new_view.heap) if old_view.is_exit else None

    def _found(self, how: Symptom, **details: Any) -> Difference:
        return Difference(how, self._old.instance, self._new.instance, **details)

    def _in_arguments(self) -> Difference | None:
        old, new = self._old, self._new
        for position, (one, other) in enumerate(zip(old.args, new.args, strict=False)):
            readable = {} if old.view is None else old.view.arguments
            if type(one) is Pointer and type(other) is Pointer:
                is_unaddressed = position in old.unaddressed or position in new.unaddressed
                is_different = self._addresses_differ(one, other, is_unaddressed, position)
                if position in readable:
                    self._follow(one, other, readable[position])
            else:
                is_different = self._values_differ(one, other)
            if is_different:
                inputs = new.instance.inputs
                kind = inputs[position].operation.type if position < len(inputs) else None
                return self._found(Symptom.OPERAND, values=(one, other), kind=kind, position=position)
        return None

    def _values_differ(self, one: Value, other: Value) -> bool:
        if differs(one, other):
            return True
        self.is_in_doubt |= one != other or not is_plain(one) or type(one) is Rounded
        return False

    def _addresses_differ(
        self, one: Pointer, other: Pointer, is_unaddressed: bool, position: int | None
    ) -> bool:
        if not one.target or not other.target:
            return not one.is_at(other)
        self.is_in_doubt |= not one.is_at(other)
        executions = [seen.instance.frame.thread.execution for seen in (self._old, self._new)]
        objects = [executions[0].heap.object(one.target), executions[1].heap.object(other.target)]
        if any(found.is_constant or found.home is Home.MODULE for found in objects):
            return False  # a compiler merges and renames these
        if one.target > 0 and other.target > 0:
            # A function that only reads what it is lent cannot tell that from a copy.
            is_read_only = is_unaddressed and position in self._old.instance.operation.unwritten
            return not is_read_only and not one.is_at(other)
        return not is_unaddressed and (one.target > 0 or other.target > 0)

    def _in_peers(self) -> Difference | None:
        olds, news = self._old.instance.peers, self._new.instance.peers
        if not olds or not news:
            return None
        if [peer.frame.thread.index for peer in olds] != [peer.frame.thread.index for peer in news]:
            return self._found(Symptom.ACTIVE_SET)
        for one, other in zip(olds, news, strict=True):
            for old_input, new_input in zip(one.inputs, other.inputs, strict=False):
                if type(old_input.value) is not Pointer and differs(old_input.value, new_input.value):
                    return self._found(Symptom.ACTIVE_SET)
        return None

    def _visible(self, view: View, later: Heap) -> Iterator[int]:
        """The objects of the input that are seen whole."""
        if not view.sees_open:
            return
        returns = view.is_exit and self._old.instance.operation.op is Op.RETURN
        for target in sorted({*view.heap.objects, *later.objects} - view.hidden):
            if target > 0:
                given = view.heap.input.world.objects[target]
                if given.is_open or (returns and given.is_seen):
                    yield target

    def _in_object(self, old: Allocation, new: Allocation, place: Pointer) -> Difference | None:
        """Of one that both versions have in the same place."""
        if old.is_dead or new.is_dead:
            is_exit = self._old.view is not None and self._old.view.is_exit
            if old.is_dead != new.is_dead and (is_exit or new.is_dead):
                return self._found(Symptom.FREED, place=place, writers=(old.writer, new.writer))
            return None
        offsets = {*old.cells, *new.cells}
        if old.contents is not new.contents and old.contents.default is None is new.contents.default:
            offsets.update(range(min(old.size or 1, _FIRST_BYTES)))
        return self._in_bytes(old, new, place, 0, sorted(offsets))

    def _in_variables(self, old: Heap, new: Heap) -> Difference | None:
        """What the module's own variables hold after the return may be seen by the functions that read them."""
        execution = self._old.instance.frame.thread.execution
        if execution.setup.launch.is_entry_point:
            return None
        for key, target in old.variables.items():
            (name, _), one = key, old.object(target)
            untouched = Allocation(Home.MODULE, one.contents, one.size)
            other = new.object(new.variables[key]) if key in new.variables else untouched
            if one.is_constant or one.size != other.size:
                continue
            found = self._in_bytes(one, other, Pointer(target), 0, sorted({*one.cells, *other.cells}))
            if found is not None and all(
                routine.runtime.readers(name) for routine in execution.linker.compared
            ):
                return found._replace(variable=name)
        return None

    def _follow(self, one: Pointer, other: Pointer, limit: int | None) -> None:
        key = one.target, one.offset, other.target, other.offset
        if one.target and other.target and key not in self._met:
            self._met.add(key)
            self._pending.append((one, other, limit))

    def _behind(
        self, old: Heap, new: Heap, one: Pointer, other: Pointer, limit: int | None
    ) -> Difference | None:
        """Compares from two pointers on, as far as both objects go."""
        first, second = old.object(one.target), new.object(other.target)
        if first.is_dead or second.is_dead or (first.is_constant and first.size is None):
            return None
        sizes = [
            found.size - at.offset for found, at in ((first, one), (second, other)) if found.size is not None
        ]
        if limit is not None:
            sizes.append(limit)
        if not sizes and not one.is_at(other):
            sizes.append(1)
        shift = other.offset - one.offset
        offsets = {*first.cells, *(offset - shift for offset in second.cells)}
        if first.contents is not second.contents or shift:
            offsets.update(range(one.offset, one.offset + min(*sizes, _FIRST_BYTES) if sizes else 0))
        end = one.offset + min(sizes) if sizes else None
        within = [
            offset for offset in sorted(offsets) if offset >= one.offset and (end is None or offset < end)
        ]
        return self._in_bytes(first, second, Pointer(one.target), shift, within)

    def _in_bytes(
        self, old: Allocation, new: Allocation, start: Pointer, shift: int, offsets: Iterable[int]
    ) -> Difference | None:
        heap = self._old.instance.frame.thread.execution.heap
        for offset in offsets:
            one, other = old.cell(offset), new.cell(offset + shift)
            if type(one.value) is Unread and one.value == other.value:
                continue
            # A byte that nothing has asked for is chosen to match the type of its counterpart.
            like = other if type(one.value) is Unread else one
            kind, place = (BYTE, 0) if type(like.value) is Unread else (like.kind, like.place)
            one, other = heap.resolved(one, kind, place), heap.resolved(other, kind, place)
            if self._cells_differ(heap, one, other):
                is_alike = one.kind is other.kind and one.place == other.place
                return self._found(
                    Symptom.MEMORY,
                    values=(one.value, other.value) if is_alike else (heap.byte(one), heap.byte(other)),
                    kind=one.kind if is_alike else BYTE,
                    place=start.moved(offset - one.place if is_alike else offset),
                    writers=(one.origin, other.origin),
                )
        return None

    def _cells_differ(self, heap: Heap, one: StoredByte, other: StoredByte) -> bool:
        is_alike = one.kind is other.kind and one.place == other.place
        if is_alike and type(one.value) is Pointer and type(other.value) is Pointer:
            if one.place:
                return False
            view = self._old.view
            if view is not None and view.sees_open and self._may_follow(one.value, view):
                self._follow(one.value, other.value, None)
            return self._addresses_differ(one.value, other.value, False, None)
        if is_alike and (type(one.value) is not int or type(other.value) is not int or one.kind.bits % 8):
            return not one.place and self._values_differ(one.value, other.value)
        return self._values_differ(heap.byte(one), heap.byte(other))

    def _may_follow(self, pointer: Pointer, view: View) -> bool:
        """A function that sees open memory only by throwing reads through no pointer."""
        if pointer.target >= 0 or view.heap.object(pointer.target).home is Home.MODULE:
            return False
        return view.is_exit or bool(self._old.instance.operation.reads & ModRef.OTHER)
