"""The choices of the source: its freezes, and without poison its uses of undef and its branches on them.

The source may make each choice as the target does. But it makes it once, so it can follow only one choice of the
target, and only one that is made no more often.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from declsched.comparison.prover.bdd import FALSE, TRUE, Condition
from declsched.comparison.prover.questions import BY_SHAPE, Effort
from declsched.comparison.prover.source_trace import Loop, is_within
from declsched.comparison.prover.term import FREEZE, UNDEFINED, Term

if TYPE_CHECKING:
    from declsched.comparison.prover.judge import Judge


class Freezes:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._olds = judge, judge.source.freezes
        self._follows: dict[Term, Term] = {}  # the target's freeze that each of the source's is bound to
        self._news: dict[Term, Loop | None] = {}  # the target's freezes, with the loop in which each picks
        # A pick is for good. So where the target has kept every use of undef, each waits for one of those.
        self.target_keeps_undef = False

    def of_target(self, value: Term, loop: Loop | None) -> Term:
        """Lemma: a freeze of the source that can follow the target's may stand for it, if their cores are the same.

        The source need not run it, and then the claims by which another operand refines its own may be false.
        """
        judge = self._judge
        for old in self._olds:
            judge.terms.budget.spend(1)
            if old.args[0].core is not value.core:
                continue
            if judge.answers.ask(self._can_follow, old, value, loop, BY_SHAPE):
                self._follows[old], self._news[old] = old, loop
                return old
        new = judge.terms.freeze(value, loop.entry.time if loop else 0)
        self._news[new] = loop
        return new

    def of_branch(self, value: Term, path: Condition, loop: Loop | None) -> Term:
        """Lemma: without poison, the source's branch on undef may go as one branch of the target does, at its place."""
        judge = self._judge
        for old in judge.source.picks.get((path, loop), ()):
            if old in self._follows:
                continue
            if not path.implies(judge.answers.ask(judge.values.refines, old.args[0], value, path, BY_SHAPE)):
                continue
            self._follows[old] = old
            return old
        if not value.has_undef:
            return value
        return judge.terms.freeze(value, loop.entry.time if loop else 0)

    def picks(self, use: Term, new: Term) -> bool:
        """Lemma: a use of undef may pick one value of the target, if that is fixed by then. Its results keep that."""
        if use in self._follows:
            return self._follows[use] is new
        if new.birth > self._judge.source.undef_uses[use]:
            return False
        is_one_use = new.op is UNDEFINED and new.detail is not None
        if self.target_keeps_undef and not is_one_use:  # shortcut
            return False
        if new.has_undef and not is_one_use:
            return False
        self._follows[use] = new
        return True

    def refines(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: a freeze refines what its operand refines, and equals its operand where that is defined."""
        values = self._judge.values
        if old.op is not FREEZE:
            return values.refines(old, new.args[0], care, effort)
        if old in self._follows:
            followed = self._follows[old]
            return FALSE if followed is old else values.refines(followed, new, care, effort)
        if new in self._news and self._can_follow(old, new.args[0], self._news[new], effort):
            self._follows[old] = new
            return TRUE
        holds = values.refines(old.args[0], new, care, effort)
        if holds is FALSE:
            return FALSE
        return holds & self._judge.poison.is_defined(old.args[0], care, effort)

    def _can_follow(self, old: Term, value: Term, loop: Loop | None, effort: Effort) -> bool:
        """Lemma: an unbound freeze can pick what a freeze of a refined value does, if that picks no more often."""
        if old not in self._olds:  # shortcut
            return False
        if old in self._follows or not is_within(self._olds[old], loop):
            return False
        return self._judge.values.refines(old.args[0], value, TRUE, effort) is TRUE
