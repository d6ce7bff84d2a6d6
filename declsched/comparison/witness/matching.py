"""Which nodes of two versions are twins. That names a fault, and tells a change that only moves code.

This is value numbering with one table for both versions, in reverse post-order. A node's shape numbers its whole
expression, and its kind only its operation. Twins have the same shape, or are the only nodes of their kind. Two
versions have the same code if they have the same shapes, and the same branches once plain jumps are skipped.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from declsched.comparison.witness.linker import Routine
from declsched.ir.semantics import Op, Operand, Operation, Storage

_DEEPEST_CONSTANT = 8
_GLUE = (Op.PHI, Op.JUMP)  # they come and go as blocks are split and joined


class Expressions:
    """Numbers the nodes of one version, as value numbering does. `numbers` is shared with the other version."""

    def __init__(self, routine: Routine, numbers: dict[Hashable, int]) -> None:
        self.routine, self.operations, self._numbers = routine, routine.operations, numbers

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _head(self, operation: Operation) -> Hashable:
        if operation.op is not Op.ADDRESS:
            return operation.op, operation.type, operation.detail
        target = operation.detail
        return operation.op, self._locals.get(target.name) if target.storage is Storage.LOCAL else target.name

    @cached_property
    def _locals(self) -> dict[str, Hashable]:
        """Each local object by its size and its place among those of that size, since its name may change."""
        counts, found = dict[int | None, int](), dict[str, Hashable]()
        for node in self.routine.home:
            operation = self.operations[node]
            for part in (operation, *operation.operands):
                if not isinstance(part, int) and part.op is Op.ADDRESS and part.detail.name not in found:
                    counts[part.detail.size] = counts.get(part.detail.size, 0) + (
                        part.detail.storage is Storage.LOCAL
                    )
                    found[part.detail.name] = part.detail.size, counts[part.detail.size]
        return found

    def _shape_of(self, operand: Operand, shapes: dict[int, int], depth: int = 0) -> int:
        if isinstance(operand, int):
            return shapes.get(operand, -1)
        parts = operand.operands if depth < _DEEPEST_CONSTANT else ()
        return self._number(
            (self._head(operand), *(self._shape_of(part, shapes, depth + 1) for part in parts))
        )

    @cached_property
    def shapes(self) -> dict[int, int]:
        """Equal for the same expression, wherever it stands. It does not look along back edges."""
        shapes: dict[int, int] = {}
        for node in self.routine.home:
            operation = self.operations[node]
            if operation.op is not Op.PHI:
                shapes[node] = self._shape_of(operation, shapes)
                continue
            known = frozenset(self._shape_of(value, shapes) for value in operation.operands)
            is_copy = len(known) == 1 and -1 not in known
            shapes[node] = min(known) if is_copy else self._number((Op.PHI, operation.type, known))
        return shapes

    @cached_property
    def kinds(self) -> dict[int, int]:
        """Equal for the same operation, whatever its operands. That of a call has its callee."""
        kinds = {}
        for node in self.routine.home:
            operation, action = self.operations[node], self.routine.actions.get(node)
            detail = None if operation.op in (Op.PHI, Op.ADDRESS) else operation.detail
            kinds[node] = self._number((operation.op, operation.type, detail, action and action.name))
        return kinds

    @cached_property
    def by_shape(self) -> dict[int, list[int]]:
        return _grouped({node: shape for node, shape in self.shapes.items() if self._is_own(node)})

    def _is_own(self, node: int) -> bool:
        """Whether a node is more than a phi that passes one expression on."""
        operation = self.operations[node]
        values = (value for value in operation.operands if isinstance(value, int))
        return operation.op is not Op.PHI or all(
            self.shapes.get(value) != self.shapes[node] for value in values
        )

    @cached_property
    def by_kind(self) -> dict[int, list[int]]:
        return _grouped(self.kinds)

    @cached_property
    def used_shapes(self) -> set[int]:
        found: set[int] = set()
        for node in self.routine.home:
            operands = self.operations[node].operands
            found.update(self.shapes.get(operand, -1) for operand in operands if isinstance(operand, int))
        return found

    @cached_property
    def decisions(self) -> list[Hashable]:
        """Each block that branches or leaves, as it is met: what it tests, and which of them come next."""
        blocks, rpo, ahead = self.routine.blocks, self.routine.flow.rpo, dict[int, int]()
        for block in reversed(rpo):
            succs = blocks[block].succs
            ahead[block] = ahead[succs[0]] if len(succs) == 1 and succs[0] in ahead else block
        met = [ahead[rpo[0]]]
        numbers, found = {met[0]: 0}, list[Hashable]()
        for block in met:  # it grows
            succs = tuple(ahead[succ] for succ in blocks[block].succs)
            for succ in succs:
                if numbers.setdefault(succ, len(met)) == len(met):
                    met.append(succ)
            end = blocks[block].end if len(succs) != 1 else None
            found.append((None if end is None else self.shapes[end], *(numbers[succ] for succ in succs)))
        return found

    def instructions(self) -> set[Hashable]:
        """Each expression, with what it claims."""
        found: set[Hashable] = set()
        for node, shape in self.shapes.items():
            operation = self.operations[node]
            if operation.op not in _GLUE:
                found.add((shape, operation.poison_flags, operation.ub_attributes))
        return found


def _grouped(keys: dict[int, int]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for node, key in keys.items():
        groups.setdefault(key, []).append(node)
    return groups


class Matching:
    def __init__(self, before: Routine, after: Routine) -> None:
        numbers: dict[Hashable, int] = {}
        self.sides = Expressions(before, numbers), Expressions(after, numbers)

    def equals(self, side: int, node: int) -> list[int]:
        """The nodes of the other version that are the same expression."""
        return self.sides[1 - side].by_shape.get(self.sides[side].shapes[node], [])

    def twins(self, side: int, node: int) -> list[int]:
        """Its equals, or failing that the only operation of its kind."""
        own, other = self.sides[side], self.sides[1 - side]
        alike = other.by_kind.get(own.kinds[node], [])
        is_only = len(alike) == len(own.by_kind[own.kinds[node]]) == 1
        return self.equals(side, node) or (alike if is_only else [])

    @cached_property
    def has_same_code(self) -> bool:
        """Whether both have the same expressions and make the same decisions."""
        before, after = (
            {shape for node, shape in side.shapes.items() if side.operations[node].op not in _GLUE}
            for side in self.sides
        )
        return before == after and self.sides[0].decisions == self.sides[1].decisions

    @cached_property
    def is_mere_move(self) -> bool:
        """Whether they also claim the same. Then the compiler has folded nothing, whatever it knew."""
        before, after = self.sides
        is_claimed_alike = before.routine.semantics.ub_attributes == after.routine.semantics.ub_attributes
        return self.has_same_code and is_claimed_alike and before.instructions() == after.instructions()

    @cached_property
    def has_new_kinds(self) -> bool:
        before, after = self.sides
        new = (nodes[0] for kind, nodes in after.by_kind.items() if kind not in before.by_kind)
        return any(after.operations[node].op not in _GLUE for node in new)

    @cached_property
    def has_same_forks(self) -> bool:
        """Whether the branches that have no operands can be paired by the order in which they are met."""
        before, after = (
            sorted(len(side.routine.blocks[block].succs) for block in side.routine.flow.rpo)
            for side in self.sides
        )
        return [count for count in before if count > 1] == [count for count in after if count > 1]

    def is_used_by_both(self, side: int, node: int) -> bool:
        """Whether both have the expression, and the later one has not just stopped using it."""
        shape = self.sides[side].shapes[node]
        before, after = (shape in expressions.used_shapes for expressions in self.sides)
        return bool(self.equals(side, node)) and before == after
