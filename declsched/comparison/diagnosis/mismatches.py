"""Follows two terms that the prover could not relate down to the innermost pair that differs.

The questions go to the judge of the failed run, which remembers its answers. They never go to z3.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from declsched.analysis.alias import Footprint, Location
from declsched.comparison.diagnosis.names import earlier, later
from declsched.comparison.prover.bdd import FALSE, Condition
from declsched.comparison.prover.goals import Attempt, SameMemory
from declsched.comparison.prover.memories import MemoryView
from declsched.comparison.prover.memory_ssa import Cell
from declsched.comparison.prover.questions import BY_CASES, arm_of, newer_gate
from declsched.comparison.prover.source_trace import Event, Fact, FactKind
from declsched.comparison.prover.symbolic import SymbolicRun
from declsched.comparison.prover.term import CHANGED, GATE, LOAD, MEMORY, PROMISE, STORE, SYMBOL, Term
from declsched.comparison.prover.terms import COMMUTING
from declsched.ir.model import Ref
from declsched.ir.semantics import Op

_MOST_WRITES_PASSED = 40  # by one read


class HeldIn(NamedTuple):
    """A cell, with the store to it of each version."""

    cell: Cell
    old_store: int | None
    new_store: int | None


class Mismatch(NamedTuple):
    """Two terms, with the nearest instructions that compute or use them."""

    old: Term
    new: Term
    path: Condition
    old_node: int | None
    new_node: int | None
    new_user: int | None = None  # the nearest instruction that uses the new term, and does not compute it
    condition: Condition | None = None  # of the last gate on the way down
    held: HeldIn | None = None  # if the terms are what two memories hold


class TermNodes:
    """The instructions of one run, by their terms."""

    def __init__(self, run: SymbolicRun) -> None:
        self.run, self.operations = run, run.graph.operations
        self._count = len(run.graph.version.function.nodes)  # the prover adds nodes of its own

    @cached_property
    def computing(self) -> dict[Term, int]:
        """Copies, and loads of what was stored, come after the node that computes a value."""
        nodes: dict[Term, int] = {}
        for node, term in self.run.values.items():
            if node < self._count:
                nodes.setdefault(term, node)
                if term.op is PROMISE:
                    nodes.setdefault(term.args[0], node)
        return nodes

    def operands(self, node: int) -> list[Term] | None:
        """None unless the run has computed them all."""
        terms = [self.run.known_value(operand) for operand in self.operations[node].operands]
        return None if None in terms else list(filter(None, terms))

    @cached_property
    def stores(self) -> dict[int, list[Term]]:
        """The address and the value of each."""
        found = {}
        for node in range(self._count):
            if self.operations[node].op is STORE and (operands := self.operands(node)):
                found[node] = operands
        return found

    def branches(self) -> Iterator[tuple[int, list[Condition]]]:
        """Those that the run has come to, in its order, each with the conditions of its cases."""
        graph = self.run.graph
        ends = (graph.blocks[block].end for block in graph.order)
        for node in (end for end in ends if end is not None and end < self._count):
            operation = self.operations[node]
            if operation.op in (Op.BRANCH, Op.SWITCH) and (tests := self.operands(node)):
                yield (
                    node,
                    self.run.atoms.cases(tests[0], operation.detail if operation.op is Op.SWITCH else [1]),
                )

    def test_of(self, branch: int) -> int:
        """The instruction that computes its condition, or else the branch itself."""
        test, *_ = self.operations[branch].operands
        return test if isinstance(test, int) and self.operations[test].op is not Op.PARAMETER else branch

    def store_of(self, address: Term, value: Term | None) -> int | None:
        """One of that value, if there is any."""
        nodes = [node for node, (to, _) in self.stores.items() if to.core is address.core]
        exact = [node for node in nodes if value and self.stores[node][1].core is value.core]
        return next(iter(exact or nodes), None)


class Mismatches:
    def __init__(self, attempt: Attempt) -> None:
        self.judge, self._stores = attempt.judge, attempt.judge.stores
        self.source, self.target = TermNodes(attempt.judge.source), TermNodes(attempt.target)

    def are_related(self, old: Term, new: Term, path: Condition) -> bool:
        if old.type is MEMORY:
            return new.type is MEMORY and old is new
        return self.judge.holds(path, partial(self.judge.values.refines, old, new), BY_CASES)

    def among(
        self,
        olds: Sequence[Term | None],
        news: Sequence[Term],
        path: Condition,
        old: int | None,
        new: int | None,
    ) -> Mismatch | None:
        """Of the operands of two nodes."""
        for one, other in zip(olds, news, strict=False):
            if one is not None and not self.are_related(one, other, path):
                return self._innermost(Mismatch(one, other, path, old, new, new_user=new))
        return None

    def in_memory(self, goal: SameMemory) -> Mismatch | None:
        mismatch = self._held_by(goal)
        return mismatch and self._innermost(mismatch)

    def fact_of(self, old: int) -> Fact | None:
        """That the source runs an access, or another operation that may trap."""
        facts, cores = self.judge.trace.facts, [term.core for term in self.source.operands(old) or ()]
        for fact in facts.get(FactKind.ACCESS, []) + facts.get(FactKind.RAN, []):
            if fact.operation is self.source.operations[old] and fact.args[0].core in cores:
                return fact
        return None

    def in_memory_read_by(self, fact: Fact, path: Condition) -> Mismatch | None:
        """Of a call that only reads, against the memory of the target where it has stopped."""
        memory = next((arg for arg in fact.args if arg.type is MEMORY), None)
        if memory is None:
            return None
        reads, _ = self._stores.footprints(fact.operation, fact.args)
        return self.in_memory(SameMemory(memory, self.target.run.memory, MemoryView(reads), path))

    def _held_by(self, goal: SameMemory) -> Mismatch | None:
        """What the two memories hold in a cell that keeps them apart."""
        judge, path = self.judge, self.judge.trace.in_need_of_proof(goal.path)
        cell = judge.answers.ask(judge.memories.culprit, goal.old, goal.new, goal.view, path, BY_CASES)
        if cell is None:
            return None
        old, new = self._stores.load(goal.old, cell), self._stores.load(goal.new, cell)
        old_store, new_store = (
            self.source.store_of(cell.address, old),
            self.target.store_of(cell.address, new),
        )
        return Mismatch(
            old, new, path, old_store, new_store, new_user=new_store, held=HeldIn(cell, old_store, new_store)
        )

    def _innermost(self, mismatch: Mismatch) -> Mismatch:
        for _ in self.judge.terms.all:  # each step goes to an older term
            old_node = self.source.computing.get(mismatch.old)
            new_node = self.target.computing.get(mismatch.new)
            if old_node is not None and new_node is not None:
                mismatch = mismatch._replace(old_node=old_node, new_node=new_node)
            inner = self._inner(mismatch)
            if inner is None:
                break
            is_operand = new_node is not None and inner.new is not mismatch.new and inner.held is None
            mismatch = inner._replace(new_user=new_node) if is_operand else inner
        return mismatch

    def _inner(self, mismatch: Mismatch) -> Mismatch | None:
        old, new, path = mismatch.old, mismatch.new, mismatch.path
        if GATE in (old.op, new.op):
            return self._in_an_arm(mismatch)
        if PROMISE in (old.op, new.op):
            one, other = (term.args[0] if term.op is PROMISE else term for term in (old, new))
            return None if self.are_related(one, other, path) else mismatch._replace(old=one, new=other)
        if not _are_one_operation(old, new):
            return None
        unrelated = self._unrelated_operands(mismatch)
        values = [(one, other) for one, other in unrelated if one.type is not MEMORY]
        if not unrelated:
            return None
        if not values:
            return self._in_what_is_read(mismatch, *unrelated[0])
        one, other = values[0]
        if one.type is not other.type or (len(values) > 1 and one.op != other.op):
            return None
        return mismatch._replace(old=one, new=other, held=None)

    def _in_an_arm(self, mismatch: Mismatch) -> Mismatch | None:
        condition = newer_gate(mismatch.old, mismatch.new)
        for index, side in enumerate((condition, ~condition)):
            old, new = arm_of(mismatch.old, condition, index), arm_of(mismatch.new, condition, index)
            path = mismatch.path & side
            if path is not FALSE and not self.are_related(old, new, path):
                return mismatch._replace(old=old, new=new, path=path, condition=condition)
        return None

    def differ_in_flags_only(self, mismatch: Mismatch) -> bool:
        old, new = mismatch.old, mismatch.new
        return old.core is new.core or (
            _are_one_operation(old, new) and not self._unrelated_operands(mismatch)
        )

    def _unrelated_operands(self, mismatch: Mismatch) -> list[tuple[Term, Term]]:
        old, new = mismatch.old, mismatch.new
        orders = [new.args, new.args[::-1]] if old.op in COMMUTING else [new.args]
        choices = []
        for order in orders:
            pairs = zip(old.args, order, strict=True)
            choices.append([pair for pair in pairs if not self.are_related(*pair, mismatch.path)])
        return min(choices, key=len)

    def _in_what_is_read(self, mismatch: Mismatch, old: Term, new: Term) -> Mismatch | None:
        """Two reads of one address see different memory. A read that has only passed a write is the answer itself."""
        if self.passed_write(mismatch):
            return None
        place = self._place_of(mismatch.old)
        view = MemoryView(Footprint((place,)) if place else self._stores.read_by.get(mismatch.old))
        inner = self._held_by(SameMemory(old, new, view, mismatch.path))
        if inner is None or inner.old.number + inner.new.number >= mismatch.old.number + mismatch.new.number:
            return None  # it would lead round in a circle
        return inner

    # ---- Accesses that may overlap ----

    def passed_write(self, mismatch: Mismatch) -> Ref | None:
        """A write at which the read of one version is stuck, if the two terms would be related without it."""
        old, new, path = mismatch.old, mismatch.new, mismatch.path
        for read in (old, new):
            for beneath in self._beneath(read):
                pair = (beneath, new) if read is old else (old, beneath)
                related = self.judge.answers.ask(self.judge.values.refines, *pair, path, BY_CASES)
                if path.meets(related):
                    return self._write(read)
        return None

    def last_writes(self, mismatch: Mismatch) -> tuple[Ref, Ref] | None:
        """Where both terms are reads that are stuck at a store: that of the target, and that of the source."""
        old, new = _memory_of(mismatch.old), _memory_of(mismatch.new)
        if old is None or new is None or not old.op is new.op is STORE:
            return None
        (_, *earlier_operands), (_, *later_operands) = old.args, new.args
        one, other = self.source.store_of(*earlier_operands), self.target.store_of(*later_operands)
        return None if one is None or other is None else (later(other), earlier(one))

    def _beneath(self, read: Term) -> Iterator[Term]:
        """What a read would give, if it overlapped one write fewer, then two."""
        pending, seen = [read], {read}
        for term in pending:  # it grows
            for deeper in term.args if term.op is GATE else self._past_one_write(term):
                if deeper not in seen and len(seen) <= _MOST_WRITES_PASSED:
                    seen.add(deeper)
                    pending.append(deeper)
                    if read.op is not GATE:
                        yield deeper

    def _past_one_write(self, read: Term) -> list[Term]:
        memory = _memory_of(read)
        if memory is None or memory.op not in (STORE, CHANGED):
            return []
        beneath = memory.args[0]
        if reads := self._stores.read_by.get(read):
            beneath = self._stores.seen_by(beneath, reads)
        return [self._stores.rebuilt(read, tuple(beneath if arg is memory else arg for arg in read.args))]

    def _write(self, read: Term) -> Ref | None:
        write = _memory_of(read)
        assert write is not None
        if write.op is STORE:
            _, address, value = write.args
            if (node := self.target.store_of(address, value)) is not None:
                return later(node)
            node = self.source.store_of(address, value)
        elif write.detail.loop is None:
            node = write.detail.node
        else:
            node = self._write_in_loop(write.detail, self._place_of(read))
        return None if node is None else earlier(node)

    def _place_of(self, read: Term) -> Location | None:
        return self._stores.place(Cell(read.args[1], read.type, read.flags)) if read.op is LOAD else None

    def _write_in_loop(self, entry: Event, place: Location | None) -> int | None:
        """The first that may overlap the place."""
        assert entry.loop is not None
        graph, overlap = self.source.run.graph, self._stores.overlap
        events = {event.node: event for event in self.judge.trace.events if event.loop is None}
        for node in graph.nodes_in(entry.loop.header):
            operation = graph.operations[node]
            if node in self.source.stores:
                address, _ = self.source.stores[node]
                written = self._stores.place(Cell(address, operation.type, operation.access.across_trips()))
                if place is None or overlap.between(written, place):
                    return node
            writes = events[node].writes if node in events else None
            if writes and (place is None or overlap.touches(writes, place)):
                return node
        return None

    # ---- Branches ----

    def unrelated_branch(self, condition: Condition) -> int | None:
        """The first branch of the target that the condition depends on, and whose test the source never makes."""
        source, bdd = self.judge.source, self.judge.terms.bdd
        if source.has_asked(condition):
            return None
        variables = bdd.variables(condition)
        for branch, cases in self.target.branches():
            if any(
                not source.has_asked(case) and not variables.isdisjoint(bdd.variables(case)) for case in cases
            ):
                return branch
        return None

    def guard_of(self, fact: Fact, path: Condition) -> int | None:
        """The last test of the source that is decided where the fact was stated, and not on the path."""
        for branch, cases in reversed(list(self.source.branches())):
            for way in (*cases, *(~case for case in cases)):
                if fact.path.implies(way) and not path.implies(way):
                    return self.source.test_of(branch)
        return None

    def phi_ahead_of_its_loop(self, mismatch: Mismatch) -> int | None:
        """A phi of the source whose first value the target has in its place, without having entered that loop."""
        for loop in self.judge.trace.loops:
            start = loop.entry.phis.get(mismatch.old)
            if start is not None and loop not in self.target.run.loops.values():
                return (
                    loop.nodes[mismatch.old] if self.are_related(start, mismatch.new, mismatch.path) else None
                )
        return None


def _are_one_operation(old: Term, new: Term) -> bool:
    is_alike = old.op == new.op and old.type is new.type and len(old.args) == len(new.args)
    return is_alike and old.op is not SYMBOL and old.detail == new.detail


def _memory_of(read: Term) -> Term | None:
    return next((arg for arg in read.args if arg.type is MEMORY), None)
