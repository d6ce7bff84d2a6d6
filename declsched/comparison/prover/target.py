"""Runs the target, and checks each step of it against the source's trace.

The run is symbolic.py's, and these are its hooks. Where the source stated a fact, the target has to prove one: that an
access is safe, a value defined or a path never taken. An event needs a partner (events.py), and a loop an invariant
(induction.py). Branch conditions and memory are replaced by the source's own wherever they refine them, so that later
terms of both versions come out identical. The first thing that cannot be shown raises `Unrelated`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import islice

from declsched.analysis.alias import FROM_ANYWHERE
from declsched.analysis.points_to import kept_operands
from declsched.comparison.graph import Graph, Unrelated, uniform_operands
from declsched.comparison.prover.bdd import FALSE, Condition
from declsched.comparison.prover.budget import LONGEST_GLANCE, MOST_GLANCES
from declsched.comparison.prover.events import EventMatcher, TargetEvent
from declsched.comparison.prover.goals import Attempt, NoNewClaims, NoUndefinedBehaviour, OpenGoal
from declsched.comparison.prover.induction import Induction
from declsched.comparison.prover.judge import Judge
from declsched.comparison.prover.loop_invariants import LoopInvariants
from declsched.comparison.prover.memories import MemoryView
from declsched.comparison.prover.operations import is_event
from declsched.comparison.prover.questions import BY_CASES, BY_SHAPE, EFFORTS, picked_arm
from declsched.comparison.prover.safety import TargetAccess
from declsched.comparison.prover.source import state_key
from declsched.comparison.prover.source_trace import Event
from declsched.comparison.prover.symbolic import Partners, SymbolicRun
from declsched.comparison.prover.term import GATE, Term
from declsched.comparison.prover.uniformity import Uniformity
from declsched.comparison.scalars import are_implied_by
from declsched.ir.semantics import Object, Op, Operand, Operation, Trait
from declsched.ir.types import Kind

_GLANCE = MemoryView(most_steps=LONGEST_GLANCE, is_lossless=True)
_UNDECLARED = Operation(Op.PARAMETER)


class TargetRun(SymbolicRun):
    def __init__(
        self, graph: Graph, judge: Judge, guesses: LoopInvariants, paired: dict[Object, Object]
    ) -> None:
        """`paired` has the source's object for each local one."""
        super().__init__(graph, judge.stores)
        self._judge, self._source, self._paired = judge, judge.source, paired
        self._events = EventMatcher(judge, len(graph.loops) < len(judge.source.graph.loops))
        self._uniformity = Uniformity(judge)
        self._induction = Induction(graph, judge, self._events, guesses)

    def run(self) -> None:
        self._judge.trace.restart()
        if self._source.undef_uses:
            self._judge.freezes.target_keeps_undef = (
                self.count_undef_uses() >= self._source.count_undef_uses()
            )
        try:
            super().run()
        except OpenGoal as failure:
            failure.attempt = Attempt(self._judge, self)
            raise
        self._events.require_none_left()
        for header in self.loops:
            self._induction.require_claims_checked(header)

    def need_access(self, node: int, operation: Operation, address: Term, value: Term) -> None:
        access = TargetAccess(operation, address, value, self.loop)
        if not self._judge.holds_now_or_ahead(self.path, partial(self._judge.safety.is_accessible, access)):
            raise OpenGoal(
                NoUndefinedBehaviour(self.path),
                "{node} touches memory, or claims something of it, where the earlier file is not known to",
                node,
            )

    def need_defined(self, node: int, value: Term) -> None:
        if not self._judge.holds_now_or_ahead(self.path, partial(self._judge.poison.is_defined, value)):
            raise OpenGoal(
                NoUndefinedBehaviour(self.path),
                "{node} needs a value that is not poison, and the earlier file is not known to need the same",
                node,
            )

    def need_safe(self, node: int, operation: Operation, args: tuple[Term, ...]) -> None:
        question = partial(self._judge.safety.cannot_trap, operation, args or (self.terms.true,))
        if not self._judge.holds_now_or_ahead(self.path, question):
            raise OpenGoal(
                NoUndefinedBehaviour(self.path),
                "{node} may trap, and the earlier file is not known to run the same on these paths",
                node,
            )

    def need_same_values(self, node: int, args: tuple[Term, ...]) -> None:
        for arg in args:
            if not self._judge.holds(self.path, partial(self._judge.poison.is_defined, arg)):
                raise Unrelated(
                    "{node} repeats a call on what may be undef, and may not come back again", node
                )

    def never(self, node: int, path: Condition) -> None:
        if not self._judge.is_moot(path):
            raise OpenGoal(
                NoUndefinedBehaviour(path),
                "{node} makes the program undefined on paths where the earlier file is not known to be",
                node,
            )

    def decide(self, node: int, value: Term, labels: Sequence[int]) -> list[Condition]:
        judge = self._judge
        if not self.terms.has_poison:
            value = judge.freezes.of_branch(value, self.path, self.loop)
        cases = self.atoms.cases(value, labels)
        for effort in EFFORTS:
            if all(self._source.has_asked(self.path & case) for case in cases):
                break
            cases = judge.answers.ask(judge.branches.cases, value, labels, self.path, effort)
        self.need_defined(node, value)
        return cases

    def selector(self, value: Term) -> Term:
        """Lemma: a switch on a refined value parts the invocations no more than the source's may."""
        for old in self._source.selectors.get(self.path, ()):
            if self._judge.holds(self.path, partial(self._judge.values.refines, old, value), BY_CASES):
                return old
        return value

    def variable(self, operation: Operation) -> Term:
        if operation.op is Op.ADDRESS:
            return self.address_of(operation, self._paired.get(operation.detail, operation.detail))
        term = self.terms.raw(Op.PARAMETER, operation.type, (), operation.detail)
        old = self._source.parameters.get(term, _UNDECLARED)
        keeps_flags = are_implied_by(operation.poison_flags, old.poison_flags)
        if not keeps_flags or not are_implied_by(operation.ub_attributes, old.ub_attributes):
            raise OpenGoal(
                NoNewClaims(old, operation), "it claims more of a parameter than the earlier file did"
            )
        return term

    def value(self, operand: Operand) -> Term:
        term = super().value(operand)
        return self._on_this_path(term) if term.op is GATE else term

    def _on_this_path(self, term: Term) -> Term:
        """Decides the gates that the source does not have, such as those of calls that were merged."""
        while term.op is GATE and term.number >= self._source.term_count:
            index = picked_arm(term, self.path)
            if index is None:
                break
            term = term.args[index]
        return term

    def execute(self, node: int) -> None:
        operation, private = self.graph.operations[node], self.stores.overlap.private
        # An event has the operands of its partner, which let nothing private out.
        if private and not is_event(operation):
            for position in kept_operands(operation):
                arg = self.value(operation.operands[position])
                if arg.type.kind is Kind.POINTER and (arg.roots & private or arg.roots & FROM_ANYWHERE):
                    raise Unrelated("{node} lets out an address that the earlier file kept to itself", node)
        for operand in uniform_operands(operation):
            among = self.active_sets.at(self.block, self.path, self.loop)
            if not self._uniformity.is_uniform(operation, self.value(operand), among):
                raise Unrelated(
                    "the invocations that run {node} are not known to agree on its descriptor", node
                )
        super().execute(node)

    def freeze(self, value: Term) -> Term:
        return self._judge.freezes.of_target(value, self.loop)

    def settle(self) -> None:
        """Lemma: the source's memory may stand for the target's, if that refines it. What follows then needs no proof."""
        if self.memory.number < self._source.term_count:  # shortcut
            return
        self.memory = self._on_this_path(self.memory)
        trace = self._judge.trace
        states = self._source.states.get(state_key(self.stores, self.path, self.memory), {})
        for state, time in islice(states.items(), MOST_GLANCES):
            # The flags and claims of its stores are only true if the source gets there.
            if trace.in_need_of_proof(self.path - trace.reached(self.path, time)) is not FALSE:
                continue
            if self._events.same_memory(state, self.memory, _GLANCE, self.path, BY_SHAPE):
                self.memory = state
                return

    def enter(self, header: int, phis: dict[int, Term], needless: dict[int, Term]) -> None:
        loop, self.path = self._induction.partner_loop(header, self.path)
        if loop is None:
            return
        self.loops[header] = loop
        self.memory = self._induction.assume_memory(header, loop, self.memory, self.values, self.path)
        self.values.update(self._induction.assume_phis(header, loop, phis, needless, self.path))

    def repeat(self, latch: int, header: int, phis: dict[int, Term]) -> None:
        self._induction.keep(latch, header, self.loops[header], phis, self.memory, self.path)

    def event(self, node: int | None, operation: Operation, args: tuple[Term, ...]) -> Partners:
        block = self.graph.blocks[self.block]
        active_set = partial(self.active_sets.of_event, self.block, self.path, self.loop)
        ways = len(block.succs) if node == block.end else 1
        new, memories = TargetEvent(node, operation, args, self.memory, ways, active_set), []

        def relate(old: Event, path: Condition) -> None:
            memories.append((path, self._events.relate(new, old, path)))

        partners, self.path = self._events.take(node, self.path, relate)
        if partners:
            self.memory = self.merger.merged(memories)
        for path, old in partners:
            if ways == 1 and old.way is not None and old.operation.traits & Trait.EXITS:
                self._throw_on(node, path & self.atoms.is_case(old.way, 1))
        return partners

    def _throw_on(self, node: int | None, thrown: Condition) -> None:
        """Lemma: a call may stand for an invoke whose handler only throws the same exception on."""
        judge, path, memory = self._judge, self.path, self.memory
        self.path = thrown
        self.memory = self._on_this_path(memory)

        def relate(old: Event, part: Condition) -> None:
            if not self._only_resumes(old, part):
                raise Unrelated("{node} no longer catches what it throws", node, old.node)

        if not thrown.implies(judge.trace.dead):  # shortcut
            self._events.take(node, thrown, relate)
        self.path, self.memory = path - thrown, memory

    def _only_resumes(self, old: Event, path: Condition) -> bool:
        """Lemma: a resume does what an uncaught throw does, if it has that exception and leaves the same memory."""
        if old.operation.op is not Op.RESUME:
            return False
        (resumed,) = old.args
        exception = self.function(Operation(Op.CAUGHT, resumed.type), ())
        if not self._judge.holds(path, partial(self._judge.values.refines, resumed, exception)):
            return False
        return self._events.same_memory(old.memory, self.memory, MemoryView(old.reads, leaves=True), path)
