"""The questions that one run of the target may ask, and the ways of asking them until a whole path is covered.

The questions call each other: a value refines another if memory does, a new flag is harmless if the value is no poison,
and a fact vouches for a value if that refines the fact's. Each kind has a class of its own, and finds the others here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from declsched.analysis.alias import Root
from declsched.comparison.prover.arithmetic import BitVectors, Z3Session
from declsched.comparison.prover.bdd import FALSE, Condition
from declsched.comparison.prover.branches import BranchTests
from declsched.comparison.prover.budget import FURTHEST_FACT
from declsched.comparison.prover.freezes import Freezes
from declsched.comparison.prover.loop_edges import at_first_trips
from declsched.comparison.prover.memories import MemoryRefinement
from declsched.comparison.prover.operand_claims import OperandClaims
from declsched.comparison.prover.poison import Definedness
from declsched.comparison.prover.questions import BY_ARITHMETIC, BY_SHAPE, EFFORTS, Answers, Effort
from declsched.comparison.prover.refinement import Refinement
from declsched.comparison.prover.safety import Safety
from declsched.comparison.prover.source import SourceRun
from declsched.comparison.prover.source_trace import Fact, FactKind
from declsched.comparison.prover.term import Term

Asker = Callable[[Condition, Effort], Condition]


class Judge:
    def __init__(
        self, source: SourceRun, z3: Z3Session, unread: frozenset[Root], unmarked: frozenset[Root]
    ) -> None:
        """`unread` holds the private objects that the target never reads, and `unmarked` those without its markers."""
        self.unmarked = unmarked
        self.source, self.stores, self.terms, self.trace = source, source.stores, source.terms, source.trace
        self.answers = Answers(self.terms.budget)
        self.values = Refinement(self)
        self.memories = MemoryRefinement(self, unread)
        self.poison = Definedness(self)
        self.branches = BranchTests(self)
        self.freezes = Freezes(self)
        self.operand_claims = OperandClaims(self)
        self.safety = Safety(self)
        self.arithmetic = BitVectors(self, z3)

    def holds(self, path: Condition, question: Asker, most: Effort = BY_ARITHMETIC) -> bool:
        """Asks with more and more effort, until no part of the path is left that needs a proof."""
        for effort in EFFORTS[: most.rank + 1]:
            path -= self.answers.ask(question, path, effort)
            if path is FALSE or (path := self.trace.in_need_of_proof(path)) is FALSE:
                return True
        return most.asks_z3 and self.is_moot(path)

    def holds_now_or_ahead(self, path: Condition, question: Asker) -> bool:
        """For a need, which a fact can meet that lies in the first trip of a loop, or beyond one that has to end."""
        if self.holds(path, question, BY_SHAPE):
            return True
        for trips in (at_first_trips(self.stores, self.trace.loops, path), self.trace.at_last_trips(path)):
            if trips is not path and self.holds(trips, question, BY_SHAPE):
                return True
        return self.holds(path, question)

    def is_moot(self, path: Condition) -> bool:
        """Lemma: a path needs no proof if the source is undefined on it, or if its tests contradict each other."""
        rest = self.trace.in_need_of_proof(path, is_thorough=True)
        if rest is FALSE:
            return True
        if not self.arithmetic.is_impossible(rest):
            return False
        self.trace.dead |= rest
        return True

    def vouches(self, fact: Fact, args: Sequence[Term], care: Condition, effort: Effort) -> Condition:
        """Lemma: a fact that the source is sure to reach is true of whatever refines its operands."""
        holds = self.values.all_refine(fact.args, args, care, effort)
        if holds is FALSE:
            return FALSE
        return holds & self.trace.reached(fact.path, fact.time)

    def candidates(
        self, kind: FactKind, term: Term, fits: Callable[[Fact], bool], effort: Effort
    ) -> Iterator[Fact]:
        """The facts about the same core, and then others that lie near."""
        yield from filter(fits, self.trace.nearby((kind, term.core)))
        left = effort.candidates
        for fact in islice(self.trace.nearby(kind), FURTHEST_FACT):
            subject = fact.args[0]
            if subject.type is term.type and subject.core is not term.core and fits(fact):
                yield fact
                left -= 1
                if not left:
                    return

    def by_some_fact(
        self,
        kind: FactKind,
        term: Term,
        fits: Callable[[Fact], bool],
        proves: Callable[[Fact, Condition], Condition],
        care: Condition,
        effort: Effort,
    ) -> Condition:
        """Where `proves` says so of some fact that `fits`. It is given the part of `care` on the fact's path."""
        holds = FALSE

        def is_of_use(fact: Fact) -> bool:
            return fits(fact) and care.meets(fact.path)

        for fact in self.candidates(kind, term, is_of_use, effort):
            found = proves(fact, care & fact.path) & fact.path
            if found is not FALSE:
                self.trace.served(fact)
                holds, care = holds | found, care - found
                if care is FALSE:
                    break
        return holds
