"""What a mismatch of two terms shows. Each method gives None where its cause does not fit."""

from __future__ import annotations

from declsched.comparison.diagnosis.claims import added_claims, beyond, of_claims, of_qualifiers
from declsched.comparison.diagnosis.counterparts import Counterparts
from declsched.comparison.diagnosis.mismatches import Mismatch, Mismatches
from declsched.comparison.diagnosis.names import Cause, Names, earlier, later
from declsched.comparison.prover.bdd import Condition
from declsched.comparison.prover.term import CONSTANT, LOAD, POISON, PROMISE, UNDEFINED, Term
from declsched.comparison.witness.linker import EARLIER, LATER
from declsched.ir.model import Ref
from declsched.ir.semantics import NO_CLAIMS

_LITERALS = (CONSTANT, UNDEFINED, POISON)


class Changes:
    def __init__(self, names: Names, counterparts: Counterparts, terms: Mismatches) -> None:
        self._names, self._counterparts, self._terms = names, counterparts, terms
        self._source, self._target = terms.source, terms.target
        self._has_blamed_a_branch = False

    def of_mismatch(self, mismatch: Mismatch | None) -> Cause | None:
        if mismatch is None:
            return None
        return (
            self._of_overlap(mismatch)
            or self._of_flags(mismatch)
            or self.of_paths(mismatch.condition)
            or self._of_stores(mismatch)
            or self._of_first_trip(mismatch)
            or self._of_constant(mismatch)
            or self._of_values(mismatch)
        )

    def of_instruction(self, old: int | None, new: int, path: Condition) -> Cause | None:
        """What an instruction claims, or is given, that its counterpart is not."""
        if old is None:
            return None
        one, other = self._source.operations[old], self._target.operations[new]
        # A flag alone makes nothing undefined.
        if added := added_claims(one, other._replace(poison_flags=NO_CLAIMS)):
            return of_claims(self._names, earlier(old), later(new), added)
        olds, news = self._source.operands(old), self._target.operands(new)
        if olds is None or news is None:
            return None
        if old in self._source.run.values and new in self._target.run.values:
            olds.append(self._source.run.values[old])
            news.append(self._target.run.values[new])
        return self.of_mismatch(self._terms.among(olds, news, path, old, new))

    def of_paths(self, condition: Condition | None) -> Cause | None:
        """Where the paths of the two versions cannot be related, since one tests something else."""
        if condition is None or self._has_blamed_a_branch:
            return None
        branch = self._terms.unrelated_branch(condition)
        if branch is None:
            return None
        self._has_blamed_a_branch = True
        return self.of_instruction(self._counterparts.of(LATER, branch), branch, condition) or self.of_test(
            branch
        )

    def of_test(self, branch: int) -> Cause:
        text = "{0} decides a branch, and could not be related to any test of the earlier file"
        return Cause(text, (later(self._target.test_of(branch)),))

    def _computing(self, mismatch: Mismatch) -> tuple[int | None, int | None]:
        return self._source.computing.get(mismatch.old), self._target.computing.get(mismatch.new)

    def _of_overlap(self, mismatch: Mismatch) -> Cause | None:
        write = self._terms.passed_write(mismatch)
        access = self._access(mismatch) if write else None
        if write is None or access is None:
            return None
        write = self._in_the_later_file(write)
        if write == access:
            return None
        if write.kind == "earlier":
            return Cause("{1} may overlap {0}, and no counterpart was found for it", (access, write))
        if access.kind == "earlier":
            return Cause("{0} is gone, though it may overlap {1}", (access, write), is_move=True)
        if self._counterparts.is_surplus(LATER, write.number):
            return Cause("{0} may be new, and may overlap {1}", (write, access))
        if self._counterparts.keep_their_order(access.number, write.number):
            return None
        # A copy, as in a loop that was rotated, is no evidence of a mere move.
        is_move = None if self._counterparts.is_surplus(LATER, access.number) else True
        return Cause("{0} has moved past {1}, and the two may overlap", (access, write), is_move)

    def _access(self, mismatch: Mismatch) -> Ref | None:
        """The read whose value the mismatch is about, or the store that was to leave it in memory."""
        if mismatch.held is not None:
            stores = _both(mismatch.held.old_store, mismatch.held.new_store)
            return self._in_the_later_file(stores[0]) if stores else None
        old, new = self._computing(mismatch)
        is_read = old is not None and self._source.operations[old].may_read
        if old is not None and is_read and self._counterparts.is_merged(old):
            return earlier(old)
        if new is not None and self._target.operations[new].may_read:
            return later(new)
        return self._in_the_later_file(earlier(old)) if old is not None and is_read else None

    def _in_the_later_file(self, ref: Ref) -> Ref:
        twin = self._counterparts.of(EARLIER, ref.number) if ref.kind == "earlier" else None
        return ref if twin is None else later(twin)

    def _of_flags(self, mismatch: Mismatch) -> Cause | None:
        old, new = mismatch.old, mismatch.new
        if new.op is not PROMISE and (new.op is LOAD or not self._terms.differ_in_flags_only(mismatch)):
            return None
        added = beyond(new.flags, old.flags if old.op == new.op else NO_CLAIMS)
        twin, node = (
            self._source.computing.get(old, mismatch.old_node),
            self._target.computing.get(new, mismatch.new_node),
        )
        if not added or node is None:
            return None
        return of_claims(self._names, None if twin is None else earlier(twin), later(node), added)

    def _of_stores(self, mismatch: Mismatch) -> Cause | None:
        """Where one version leaves a cell as it was."""
        if mismatch.held is None:
            return None
        cell, old, new = mismatch.held

        def is_untouched(value: Term) -> bool:
            return value.op is UNDEFINED or (value.op is LOAD and value.args[1].core is cell.address.core)

        if old is not None and (new is None or is_untouched(mismatch.new)):
            text = "{0} writes memory that this file is not known to write on the same paths"
            return Cause(text, tuple(reversed(_both(old, new))))
        if new is not None and (old is None or is_untouched(mismatch.old)):
            text = "{0} writes memory that the earlier file is not known to write on the same paths"
            return Cause(text, _both(old, new))
        # Each version may leave there what another of the same stores wrote.
        old, new = (
            self._source.store_of(cell.address, mismatch.old),
            self._target.store_of(cell.address, mismatch.new),
        )
        if old is None or new is None or self._counterparts.of(LATER, new) == old:
            return None
        if not (self._counterparts.has_equal(LATER, new) and self._counterparts.has_equal(EARLIER, old)):
            return None
        return Cause("{0} is the last to write there on paths on which {1} was", (later(new), earlier(old)))

    def _of_first_trip(self, mismatch: Mismatch) -> Cause | None:
        phi, user = self._terms.phi_ahead_of_its_loop(mismatch), mismatch.new_user
        if phi is None or user is None:
            return None
        text = "{0} uses the first value of {1} ahead of its loop, as when a loop is rotated or peeled"
        return Cause(text, (later(user), earlier(phi)), is_move=False)

    def _of_constant(self, mismatch: Mismatch) -> Cause | None:
        old, new = self._computing(mismatch)
        was_constant, is_constant = mismatch.old.op in _LITERALS, mismatch.new.op in _LITERALS
        if is_constant and not was_constant and old is not None and mismatch.new_user is not None:
            text = "{0} uses a constant in place of {1}, which could not be shown to have that value"
            return Cause(text, (later(mismatch.new_user), earlier(old)))
        if was_constant and not is_constant and new is not None and mismatch.old_node is not None:
            text = "{0} could not be shown to equal the constant that {1} uses"
            return Cause(text, (later(new), earlier(mismatch.old_node)))
        return None

    def _of_values(self, mismatch: Mismatch) -> Cause | None:
        if mismatch.old_node is None or mismatch.new_node is None:
            return None
        old, new = earlier(mismatch.old_node), later(mismatch.new_node)
        if self._names.quote(old) != self._names.quote(new):
            return Cause("{0} could not be related to {1}", (new, old))
        if cause := of_qualifiers(self._names, old, new) or self.of_paths(mismatch.path):
            return cause
        writes = self._terms.last_writes(mismatch)
        if writes is not None:
            return Cause("{0} reads what {1} writes, which could not be related to {2}", (new, *writes))
        was, now = self._computing(mismatch)
        if now is not None and was is None:
            return Cause("{0} could not be related to the value that {1} uses", (later(now), old))
        if was is not None and now is None:
            return Cause("{0} uses a value that could not be related to {1}", (new, earlier(was)))
        return Cause("{0} is not known to have the operands that it had in the earlier file", (new, old))


def _both(old: int | None, new: int | None) -> tuple[Ref, ...]:
    """Those that there are, the later one first."""
    return tuple(side(node) for side, node in ((later, new), (earlier, old)) if node is not None)
