"""Guesses which instruction of one version stands for which of the other. Only messages rest on the guess."""

from __future__ import annotations

from functools import cached_property

from declsched.comparison.diagnosis.claims import added_claims
from declsched.comparison.scalars import are_implied_by
from declsched.comparison.witness.linker import EARLIER, LATER
from declsched.comparison.witness.matching import Matching
from declsched.ir.semantics import Op, Operation

_FURTHEST = 12  # instructions between a changed one and the place where its counterpart is expected
_GLUE = (Op.PHI, Op.JUMP)


def callee_of(operation: Operation) -> Operation | None:
    """Of a direct call."""
    if operation.op is not Op.OPAQUE or not operation.operands:
        return None
    callee = operation.operands[-1]
    return callee if not isinstance(callee, int) and callee.op is Op.ADDRESS else None


class Counterparts:
    def __init__(self, matching: Matching) -> None:
        self._matching, self._sides = matching, matching.sides

    def of(self, side: int, node: int) -> int | None:
        """The same expression, or else the same operation at about the same place."""
        own, other = self._sides[side], self._sides[1 - side]
        if node not in own.shapes:
            return None
        expected = self._expected_place(side, node)
        equals = self._matching.equals(side, node)
        if self.has_an_equal_of_its_own(side, node):
            return min(equals, key=lambda equal: abs(equal - expected))
        near = []
        for alike in other.by_kind.get(own.kinds[node], ()):
            is_free = alike in equals or not self.has_an_equal_of_its_own(1 - side, alike)
            if is_free and abs(alike - expected) <= _FURTHEST:
                near.append(alike)
        return min(near, key=lambda alike: (alike not in equals, abs(alike - expected)), default=None)

    def has_an_equal_of_its_own(self, side: int, node: int) -> bool:
        """Where the other version has fewer copies of an expression, a distant one may belong to another."""
        own = self._sides[side]
        return 0 < len(own.by_shape.get(own.shapes[node], ())) <= len(self._matching.equals(side, node))

    def _expected_place(self, side: int, node: int) -> int:
        """As far behind the last expression that both versions have equally often."""
        own = self._sides[side]
        for anchor in range(node, -1, -1):
            copies = own.by_shape.get(own.shapes.get(anchor, -1), [])
            equals = self._matching.equals(side, anchor) if anchor in copies else []
            if equals and len(equals) == len(copies) and own.operations[anchor].op not in _GLUE:
                return sorted(equals)[sorted(copies).index(anchor)] + node - anchor
        return node

    def are_alike(self, old: int, new: int) -> bool:
        """Whether the two are one operation, or calls of one function."""
        return self._sides[EARLIER].kinds.get(old) == self._sides[LATER].kinds.get(new)

    def has_equal(self, side: int, node: int) -> bool:
        return node in self._sides[side].shapes and bool(self._matching.equals(side, node))

    def is_merged(self, old: int) -> bool:
        """Whether the later version has an expression, but less often."""
        return self.has_equal(EARLIER, old) and not self.has_an_equal_of_its_own(EARLIER, old)

    def is_surplus(self, side: int, node: int) -> bool:
        """Whether the other version has fewer operations of its kind."""
        own, other = self._sides[side], self._sides[1 - side]
        kind = own.kinds.get(node)
        return kind is not None and len(own.by_kind[kind]) > len(other.by_kind.get(kind, ()))

    def keep_their_order(self, one: int, other: int) -> bool:
        """Whether two nodes of the later version share a block, as their counterparts did, and in the same order."""
        old_one, old_other = self.of(LATER, one), self.of(LATER, other)
        if old_one is None or old_other is None:
            return False
        old_home, home = (side.routine.home for side in self._sides)
        are_together = home[one] == home[other] and old_home[old_one] == old_home[old_other]
        return are_together and (one < other) == (old_one < old_other)

    def lost_call_near(self, new: int) -> int | None:
        """A call of the earlier version whose callee is called less often in the later one."""
        before = self._sides[EARLIER]
        if new not in self._sides[LATER].shapes:
            return None
        calls = [node for node in before.shapes if callee_of(before.operations[node]) is not None]
        lost = [call for call in calls if self.is_surplus(EARLIER, call)]
        expected = self._expected_place(LATER, new)
        return min(lost, key=lambda call: abs(call - expected), default=None)

    def first_difference(self) -> int | None:
        """The first instruction of the later version that the earlier does not have in that place."""
        before, after = self._sides
        olds, news = (
            [node for node in sorted(side.shapes) if side.operations[node].op not in _GLUE]
            for side in self._sides
        )
        for old, new in zip(olds, news, strict=False):
            if before.shapes[old] != after.shapes[new]:
                return new
        return None

    @cached_property
    def only_moves(self) -> bool:
        """Whether both hold the same instructions, and the later version claims no more of any."""
        before, after = self._sides
        claimed, known = after.routine.semantics.ub_attributes, before.routine.semantics.ub_attributes
        if not self._matching.has_same_code or not are_implied_by(claimed, known):
            return False
        for shape, nodes in after.by_shape.items():
            olds = {before.operations[old]._replace(operands=()) for old in before.by_shape.get(shape, ())}
            for node in nodes:
                if olds and all(added_claims(old, after.operations[node]) for old in olds):
                    return False
        return True
