"""Runs the later version, and holds each of its events and needs against the earlier version's ledger."""

from __future__ import annotations

from abc import ABC
from collections.abc import Callable, Sequence
from typing import Any

from declsched.analysis.alias import FROM_ANYWHERE, FROM_OUTSIDE, Footprint, Root, follows_from
from declsched.analysis.points_to import kept_operands
from declsched.comparison.graph import Graph, Unrelated
from declsched.comparison.prover.bdd import FALSE, TRUE
from declsched.comparison.prover.loop_invariants import LoopInvariants
from declsched.comparison.prover.memories import View
from declsched.comparison.prover.refinement import Effort
from declsched.comparison.prover.run import ENTER, Run
from declsched.comparison.prover.safety import Safety
from declsched.comparison.prover.source import Source, state_key
from declsched.comparison.prover.source_trace import Event
from declsched.comparison.prover.symbolic import WAY
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.trips import at_first_trips
from declsched.comparison.prover.values import GATE
from declsched.comparison.scalars import follow_from
from declsched.ir.semantics import ModRef, Object, Op, Operand, Operation, Trait
from declsched.ir.types import Kind

_GLANCE = View(most_steps=24, is_lossless=True)


class Target(Run, ABC):
    def __init__(
        self,
        graph: Graph,
        earlier: Source,
        partners: LoopInvariants,
        locals_: dict[Object, Object],
        unread: frozenset[Root],
    ) -> None:
        super().__init__(graph, earlier.stores)
        self._earlier, self.trace, self._partners, self._locals = earlier, earlier.trace, partners, locals_
        self.evidence = Safety(earlier)
        self.evidence.unread = unread
        self._spare_loops = len(earlier.graph.loops) - len(graph.loops)
        self.trace.restart()

    def run(self) -> None:
        super().run()
        for event in self.trace.pending():
            if event.operation.op is not Op.END and not self._is_moot(event.left):
                raise Unrelated(
                    "nothing was found that does what {earlier} of the earlier file did",
                    None,
                    self._node_of(event),
                )

    def _node_of(self, event: Event) -> int | None:
        return event.node if event.loop is None else self._earlier.graph.blocks[event.loop.header].end

    def _is_moot(self, path: int) -> bool:
        """Whether the earlier version is undefined on those paths, or nothing takes them."""
        rest = self.trace.spare(path)
        if rest and self.evidence.is_impossible(rest):
            self.trace.dead, rest = self.conditions.either(self.trace.dead, rest), FALSE
        return rest == FALSE

    def _holds(
        self, path: int, question: Callable[..., int], *args: Any, most: Effort = Effort.ARITHMETIC
    ) -> bool:
        """Asks with more and more effort. The path is the question's last argument."""
        evidence = self.evidence
        for evidence.effort in tuple(Effort)[: most + 1]:
            path = self.conditions.without(path, evidence.ask(question, *args, path))
            if path == FALSE or (path := self.trace.spare(path)) == FALSE:
                break
        evidence.effort = Effort.SHAPE
        return path == FALSE or (most is Effort.ARITHMETIC and self._is_moot(path))

    def _ahead_too(self, question: Callable[..., int], *args: Any) -> bool:
        """For a need, which a fact can meet that lies in the first trip of a loop, or beyond one that has to end."""
        if self._holds(self.path, question, *args, most=Effort.SHAPE):
            return True
        for trips in (
            at_first_trips(self.stores, self.trace.loops, self.path),
            self.trace.at_last_trips(self.path),
        ):
            if trips != self.path and self._holds(trips, question, *args, most=Effort.SHAPE):
                return True
        return self._holds(self.path, question, *args)

    def need_access(self, node: int, operation: Operation, address: Term) -> None:
        if not self._ahead_too(self.evidence.accessible, operation, address):
            raise Unrelated(
                "{node} touches memory, or claims something of it, where the earlier file is not known to",
                node,
            )

    def need_defined(self, node: int, value: Term) -> None:
        if not self._ahead_too(self.evidence.defined, value):
            raise Unrelated(
                "{node} needs a value that is not poison, and the earlier file is not known to need the same",
                node,
            )

    def need_safe(self, node: int, operation: Operation, args: tuple[Term, ...]) -> None:
        if not self._ahead_too(self.evidence.safe, operation, args or (self.terms.true,)):
            raise Unrelated(
                "{node} may trap, and the earlier file is not known to run the same on these paths", node
            )

    def never(self, node: int, path: int) -> None:
        if path and not self._is_moot(path):
            raise Unrelated(
                "{node} makes the program undefined on paths where the earlier file is not known to be", node
            )

    def decide(self, node: int, value: Term, labels: Sequence[int]) -> list[int]:
        conditions, evidence = self.conditions, self.evidence
        cases = self.cases(value, labels)
        for effort in Effort:
            if all(self._earlier.has_asked(conditions.both(self.path, each)) for each in cases):
                break
            evidence.effort = effort
            cases = evidence.ask(evidence.cases, value, labels, self.path)
        evidence.effort = Effort.SHAPE
        self.need_defined(node, value)
        return cases

    def parameter(self, operation: Operation) -> Term:
        term = self.terms.raw(Op.PARAMETER, operation.type, (), operation.detail)
        old = self._earlier.parameters.get(term, Operation(Op.PARAMETER))
        if not follow_from(operation.poison_flags, old.poison_flags) or not follow_from(
            operation.ub_attributes, old.ub_attributes
        ):
            raise Unrelated("it claims more of a parameter than the earlier file did")
        return term

    def local(self, target: Object) -> Object:
        return self._locals.get(target, target)

    def value(self, operand: Operand) -> Term:
        operation = self.graph.operations[operand] if isinstance(operand, int) else operand
        if operation.op is Op.UNDEFINED and not self.terms.has_poison:
            # Each use may see another value. Where there is poison, the rules for that say so.
            return self.terms.undefined(Op.UNDEFINED, operation.type, is_new=True)
        term = self.values[operand] if isinstance(operand, int) else super().value(operand)
        return self._on_this_path(term) if term.op is GATE else term

    def _on_this_path(self, term: Term) -> Term:
        """Decides the gates that the earlier version does not have, such as those of calls that were merged."""
        while term.op is GATE and term.number >= self._earlier.term_count:
            index = next(
                (each for each in (0, 1) if self.conditions.implies(self.path, term.detail ^ each)), None
            )
            if index is None:
                break
            term = term.args[index]
        return term

    def computed(self, node: int, operation: Operation, args: tuple[Term, ...]) -> None:
        private = self.stores.overlap.private
        for at in kept_operands(operation) if private else ():
            if args[at].type.kind is Kind.POINTER and not args[at].roots.isdisjoint(private | FROM_ANYWHERE):
                raise Unrelated("{node} lets out an address that the earlier file kept to itself", node)

    def freeze(self, value: Term) -> Term:
        """The earlier version's freeze may pick whatever this one does, if this one picks no more often."""
        evidence = self.evidence
        for old, loop in self._earlier.frozen.items():
            self.terms.budget.spend(1)
            is_as_seldom = loop.is_within(self.loop) if loop else self.loop is None
            if (
                old not in evidence.chosen
                and is_as_seldom
                and evidence.ask(evidence.agree, old.args[0], value, TRUE) == TRUE
            ):
                evidence.chosen[old], evidence.frozen_in[old] = old, self.loop
                return old
        term = self.terms.raw(
            Op.FREEZE, value.type, (value, self.terms.symbol(WAY, self.loop.entry.time if self.loop else 0))
        )
        term.roots, evidence.frozen_in[term] = value.roots | FROM_OUTSIDE, self.loop
        return term

    def settle(self) -> None:
        """Takes over the earlier version's memory where it is the same, so that what follows needs no proof."""
        if self.memory.number < self._earlier.term_count:
            return
        self.memory = self._on_this_path(self.memory)
        for state in self._earlier.states.get(state_key(self.stores, self.path, self.memory), ())[:3]:
            if self._same_memory(state, self.path, _GLANCE, Effort.SHAPE):
                self.memory = state
                return

    def _same_memory(self, old: Term, path: int, view: View, most: Effort = Effort.ARITHMETIC) -> bool:
        new = self.memory
        return old is new or self._holds(
            path, lambda care: self.evidence.same_memory(old, new, care, view), most=most
        )

    def _take(self, node: int | None, relate: Callable[[Event, int], None]) -> list[tuple[int, Event]]:
        """On each path, the next event of the earlier version. `relate` raises Unrelated if that is another."""
        conditions, trace, wanted, parts = self.conditions, self.trace, self.path, []
        for event in trace.pending():
            shared = conditions.both(wanted, event.left)
            if shared == FALSE:
                if trace.dead:
                    trace.take(event, FALSE)
                continue
            try:
                relate(event, shared)
            except Unrelated:
                if self._skips(event, shared):
                    continue
                if not self._is_moot(shared):
                    raise
                self.path = conditions.without(self.path, shared)
            else:
                parts.append((shared, event))
            trace.take(event, shared)
            wanted = conditions.without(wanted, shared)
            if wanted == FALSE:
                return parts
        if not self._is_moot(wanted):
            raise Unrelated("{node} runs on paths where the earlier file does nothing like it", node)
        self.path = conditions.without(self.path, wanted)
        return parts

    def _skips(self, event: Event, path: int) -> bool:
        """An object may live longer than it did, and a loop that has to end and does nothing may go."""
        if (
            event.operation is ENTER
            and event.loop is not None
            and event.loop.is_quiet
            and self._spare_loops > 0
        ):
            for edge in event.loop.back_edges:
                self.trace.dead = self.conditions.either(
                    self.trace.dead, self.conditions.both(edge.path, path)
                )
        elif event.operation.op is not Op.END:
            return False
        self.trace.take(event, path)
        return True

    def event(
        self, node: int | None, operation: Operation, args: tuple[Term, ...]
    ) -> list[tuple[int, Event]]:
        memories: list[tuple[int, Term]] = []
        ways = len(self.graph.blocks[self.block].succs) if node == self.graph.blocks[self.block].end else 1

        def relate(event: Event, path: int) -> None:
            self._require_alike(node, operation, event, path, ways)
            if args != event.args and not self._holds(path, self.evidence.all_agree, event.args, args):
                raise Unrelated(
                    "{node} is not known to get the same operands as {earlier} of the earlier file",
                    node,
                    event.node,
                )
            if self._same_memory(event.memory, path, View(), Effort.SHAPE):
                memories.append((path, event.after))
                return
            if not self._same_memory(event.memory, path, _view(event, is_last=not ways)):
                raise Unrelated(
                    "at {node}, memory is not known to hold what it did at {earlier} of the earlier file",
                    node,
                    event.node,
                )
            memories.append((path, self.stores.changed(self.memory, event) if event.writes else self.memory))

        parts = self._take(node, relate)
        if parts:
            self.memory = self.merged(memories)
        if ways == 1:
            self._throw_on(node, parts)
        return parts

    def _require_alike(
        self, node: int | None, operation: Operation, event: Event, path: int, ways: int
    ) -> None:
        old = event.operation
        is_like = old.op is operation.op and old.detail == operation.detail and old.type is operation.type
        if not is_like or (ways != event.ways and not (old.traits | operation.traits) & Trait.INVOKES):
            raise Unrelated("{node} stands where the earlier file has {earlier}", node, self._node_of(event))
        claims = operation.ub_attributes - {"noundef"}
        is_caught_anew = (
            operation.traits & Trait.INVOKES and old.traits & Trait.EXITS and not old.traits & Trait.INVOKES
        )
        if (
            is_caught_anew
            or not follow_from(claims, old.ub_attributes)
            or not follows_from(operation.access, old.access)
            or operation.access.align > old.access.align
        ):
            raise Unrelated("{node} claims more than {earlier} of the earlier file did", node, event.node)
        if (
            operation.reads & ~old.reads or operation.writes & ~old.writes & ~ModRef.HIDDEN
        ) and not operation.ub_attributes < old.ub_attributes:
            raise Unrelated(
                "{node} may touch more memory than {earlier} of the earlier file did", node, event.node
            )
        if (old.traits | operation.traits) & Trait.CONVERGENT and event.active_set is not self.active_set():
            raise Unrelated(
                "{node} is not known to be run by the same invocations together as before", node, event.node
            )

    def _throw_on(self, node: int | None, parts: list[tuple[int, Event]]) -> None:
        """A call that was an invoke: what it throws leaves the function."""
        conditions, memory = self.conditions, self.memory
        for path, event in parts:
            if event.way is not None and event.operation.traits & Trait.EXITS:
                thrown, rest = conditions.both(path, self.terms.is_case(event.way, 1)), self.path
                self.path = thrown
                resume = next(
                    (
                        each
                        for each in self.trace.pending()
                        if each.operation.op is Op.RESUME and conditions.both(thrown, each.left)
                    ),
                    None,
                )
                if resume is None:
                    self.never(node or 0, thrown)
                else:
                    self.memory = self._on_this_path(memory)
                    self._resume(node, self._function(Operation(Op.CAUGHT, resume.args[0].type), ()))
                self.path, self.memory = conditions.without(rest, thrown), memory

    def _resume(self, node: int | None, exception: Term) -> None:
        def relate(event: Event, path: int) -> None:
            is_same = event.operation.op is Op.RESUME and self._holds(
                path, self.evidence.agree, event.args[0], exception
            )
            if not is_same or not self._same_memory(event.memory, path, _view(event, is_last=True)):
                raise Unrelated("{node} no longer catches what it throws", node, event.node)

        self._take(node, relate)


def _view(event: Event, is_last: bool) -> View:
    leaves = is_last or bool(event.operation.traits & Trait.EXITS)
    return View(event.reads or Footprint(), leaves)
