"""Claims that an operand has one value in all the invocations that run its operation together.

An operation makes one with ("uniform index", position) among its `ub_attributes`. It is about a whole active set, so unlike
other needs it cannot be met by one fact on some paths and by another on the rest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from declsched.comparison.prover.active_sets import ActiveSet
from declsched.comparison.prover.questions import BY_ARITHMETIC, BY_CASES
from declsched.comparison.prover.source_trace import Fact, is_within
from declsched.comparison.prover.term import Term
from declsched.ir.semantics import Op, Operation

if TYPE_CHECKING:
    from declsched.comparison.prover.judge import Judge


class Agreement(NamedTuple):
    fact: Fact  # its one operand is the value, and its operation makes the claim
    among: ActiveSet


class Uniformity:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._agreements = judge, judge.source.agreements
        self._by_core: dict[Term, list[int]] = defaultdict(list)
        for position, agreement in enumerate(self._agreements):
            self._by_core[agreement.fact.args[0].core].append(position)
        self._next = 0  # the target mostly needs them in the source's order

    def is_uniform(self, user: Operation, value: Term, among: ActiveSet) -> bool:
        """Lemma: a value is uniform among some invocations if it refines one that is, among those and perhaps more."""
        judge, count = self._judge, len(self._agreements)
        for most in (BY_CASES, BY_ARITHMETIC):
            for position in chain(self._by_core[value.core], range(self._next, count), range(self._next)):
                fact, wider = self._agreements[position]
                if not _is_same_use(user, fact.operation) or not _is_part_of(among, wider):
                    continue
                if judge.holds(among.path, partial(judge.vouches, fact, (value,)), most):
                    self._next = position
                    return True
        return judge.is_moot(among.path)


def _is_same_use(user: Operation, known: Operation) -> bool:
    """Lemma: a plain access vouches for any, but other uses only for their like. A call may never touch its descriptor."""
    return _use(user) == _use(known)


def _use(operation: Operation) -> Hashable:
    return Op.LOAD if operation.op is Op.STORE else operation.op, operation.detail


def _is_part_of(part: ActiveSet, whole: ActiveSet) -> bool:
    """Lemma: on one path, invocations that are together in a loop or a construct are together in each around it."""
    return is_within(part.loop, whole.loop) and set(whole.partings) <= set(part.partings)
