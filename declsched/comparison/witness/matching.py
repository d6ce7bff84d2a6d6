"""Which nodes of two versions are twins, and on which operations a witness may rest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import cached_property

from declsched.analysis.points_to import Memory
from declsched.comparison.graph import Graph
from declsched.comparison.locals import pair_locals
from declsched.ir.semantics import Object, Op, Operand, Operation, Storage, Trait
from declsched.ir.types import ANY, Kind

_PASSES_ON = frozenset({Op.PHI, Op.COPY, Op.SELECT})
_DEEPEST_CONSTANT = 8


class Side:
    def __init__(self, graph: Graph, numbers: dict[Hashable, int]) -> None:
        """`numbers` is shared with the other side."""
        self.graph, self.version, self.operations = graph, graph.version, graph.operations
        self.pointers = Memory(graph.version.semantics)
        self.names: dict[Object, Object] = {}  # of local objects, where they are the other side's
        self.home = {
            node: block
            for block in graph.order
            for stretch in [graph.blocks[block]]
            for node in (*stretch.phis, *stretch.body, *([stretch.end] * (stretch.end is not None)))
            if node is not None
        }
        self._numbers = numbers

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _constant(self, operation: Operation, depth: int = 0) -> Hashable:
        detail = (
            self.names.get(operation.detail, operation.detail)
            if operation.op is Op.ADDRESS
            else operation.detail
        )
        operands = (
            each for each in operation.operands if not isinstance(each, int) and depth < _DEEPEST_CONSTANT
        )
        return operation.op, operation.type, detail, *(self._constant(each, depth + 1) for each in operands)

    @cached_property
    def shapes(self) -> dict[int, int]:
        """Equal for the same expression, wherever it stands. It looks no further back than a phi."""
        shapes: dict[int, int] = {}

        def of(operand: Operand) -> int:
            return shapes[operand] if isinstance(operand, int) else self._number(self._constant(operand))

        for node, block in self.home.items():
            operation = self.operations[node]
            if operation.op is Op.PHI:
                values = list(self.graph.blocks[block].phis[node].values())
                known = frozenset(of(each) for each in values if not isinstance(each, int) or each in shapes)
                is_lone = len(known) == 1 and block not in self.graph.loops
                shapes[node] = min(known) if is_lone else self._number((Op.PHI, operation.type, known))
            else:
                shapes[node] = self._number(
                    (self._constant(operation._replace(operands=())), *map(of, operation.operands))
                )
        return shapes

    @cached_property
    def kinds(self) -> dict[int, int]:
        """Equal for the same operation, whatever its operands. That of a call has its callee."""
        kinds = {}
        for node in self.home:
            operation = self.operations[node]
            last = operation.operands[-1] if operation.op is Op.OPAQUE and operation.operands else 0
            is_callee = (
                not isinstance(last, int)
                and last.op is Op.ADDRESS
                and last.detail.size is None
                and last.detail.is_constant
            )
            detail = None if operation.op in (Op.PHI, Op.ADDRESS) else operation.detail
            kinds[node] = self._number((operation.op, operation.type, detail, last if is_callee else None))
        return kinds

    @cached_property
    def decisions(self) -> list[Hashable]:
        """Each block that branches or leaves, as it is met: what it tests, and which of them come next."""
        blocks, ahead = self.graph.blocks, dict[int, int]()
        for block in reversed(self.graph.order):
            succs = blocks[block].succs
            is_jump = len(succs) == 1 and succs[0] in ahead and block not in self.graph.loops
            ahead[block] = ahead[succs[0]] if is_jump else block
        met = [ahead[self.graph.order[0]]]
        numbers, found = {met[0]: 0}, list[Hashable]()
        for block in met:  # it grows
            succs = [ahead[succ] for succ in blocks[block].succs]
            for succ in succs:
                if numbers.setdefault(succ, len(met)) == len(met):
                    met.append(succ)
            end = blocks[block].end if len(succs) != 1 else None
            found.append((None if end is None else self.shapes[end], *map(numbers.__getitem__, succs)))
        return found

    @cached_property
    def by_shape(self) -> dict[int, list[int]]:
        return _grouped(self.shapes)

    @cached_property
    def by_kind(self) -> dict[int, list[int]]:
        return _grouped(self.kinds)

    @cached_property
    def _users(self) -> dict[int, list[int]]:
        users: dict[int, list[int]] = defaultdict(list)
        for node in self.home:
            for operand in self.operations[node].operands:
                if isinstance(operand, int):
                    users[operand].append(node)
        return users

    def consumers(self, nodes: list[int]) -> set[Hashable]:
        """The kinds of operation that use them. What a label means is anyone's guess, so there effects do not count."""
        seen, pending, found = set(nodes), nodes.copy(), set[Hashable]()
        while pending:
            node = pending.pop()
            for user in self._users.get(node, ()):
                operation = self.operations[user]
                if operation.op is Op.SELECT and operation.operands[0] == node:
                    found.add(Op.BRANCH)
                elif operation.op not in _PASSES_ON:
                    is_effect = operation.type is ANY and bool(
                        operation.writes or operation.traits & Trait.EXITS
                    )
                    found.update(
                        [] if is_effect else [self.kinds[user] if operation.op is Op.OPAQUE else operation.op]
                    )
                elif user not in seen:
                    seen.add(user)
                    pending.append(user)
        return found


def _grouped(keys: dict[int, int]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for node, key in keys.items():
        groups.setdefault(key, []).append(node)
    return groups


class Matching:
    def __init__(self, old: Graph, new: Graph) -> None:
        numbers: dict[Hashable, int] = {}
        self.sides = before, after = Side(old, numbers), Side(new, numbers)
        after.names = pair_locals(before.pointers, after.pointers, old.version, new.version)
        self._trusted: dict[Hashable, bool] = {}

    def twins(self, side: int, node: int) -> list[int]:
        """On the other side: the same expression, or failing that the only operation of its kind."""
        own, other = self.sides[side], self.sides[1 - side]
        found = other.by_shape.get(own.shapes[node], [])
        alike = other.by_kind.get(own.kinds[node], [])
        return found or alike * (len(alike) == 1 == len(own.by_kind[own.kinds[node]]))

    @cached_property
    def is_same_code(self) -> bool:
        """Whether the later version only has operations that the earlier has, and has lost none with effects."""
        before, after = (
            {side.shapes[node] for node in side.home if side.operations[node].op not in (Op.PHI, Op.JUMP)}
            for side in self.sides
        )
        return before == after and self.sides[0].decisions == self.sides[1].decisions

    @cached_property
    def has_same_locals(self) -> bool:
        """If not, a compiler may have let one object serve for another."""

        def census(side: Side) -> Counter[Hashable]:
            sizes = (each[1:] for each in side.pointers.objects if each.storage is Storage.LOCAL)
            return Counter(
                [*sizes, *(Op.TRANSFER for node in side.home if side.operations[node].op is Op.TRANSFER)]
            )

        return census(self.sides[0]) == census(self.sides[1])

    @cached_property
    def has_same_decisions(self) -> bool:
        """Whether the branches that have no operands can be paired by the order in which they are met."""
        before, after = (
            [
                len(each.succs)
                for block in side.graph.order
                if len((each := side.graph.blocks[block]).succs) > 1
            ]
            for side in self.sides
        )
        return sorted(before) == sorted(after)

    @cached_property
    def has_same_invokes(self) -> bool:
        before, after = (
            {side.kinds[node] for node in side.home if side.operations[node].traits & Trait.INVOKES}
            for side in self.sides
        )
        counts = {sum(bool(each.traits & Trait.INVOKES) for each in side.operations) for side in self.sides}
        return before == after and len(counts) == 1

    def keeps_stores_to(self, target: Object) -> bool:
        """Whether both versions have as many. Those to an internal object may go, if the module never reads it."""
        counts = (
            sum(
                target in side.pointers.roots(each.operands[0])
                for each in side.version.semantics.operations
                if each.op is Op.STORE
            )
            for side in self.sides
        )
        return len(set(counts)) == 1

    def is_trusted(self, side: int, node: int) -> bool:
        """Whether nothing shows that the compiler has used more knowledge of this operation than the model has."""
        own = self.sides[side]
        operation = own.operations[node]
        has_effects = bool(operation.writes or operation.traits & (Trait.EXITS | Trait.HANGS))
        # Arithmetic may be regrouped, so there the whole expression has to be the same.
        by_shape = (
            not has_effects
            and (operation.type is ANY or operation.type.lane.kind is Kind.FLOAT)
            and operation.op is not Op.PARAMETER
        )
        key = by_shape, (own.shapes if by_shape else own.kinds)[node]
        if key not in self._trusted:
            groups = [(each.by_shape if by_shape else each.by_kind).get(key[1], []) for each in self.sides]
            self._trusted[key] = self._are_used_alike(operation, groups, by_shape, has_effects)
        return self._trusted[key]

    def _are_used_alike(
        self, operation: Operation, groups: list[list[int]], by_shape: bool, has_effects: bool
    ) -> bool:
        before, after = self.sides
        olds, news = (
            {each.operations[node][4:6] for node in group}
            for each, group in zip(self.sides, groups, strict=True)
        )
        claims_more = olds and not all(
            any(mine <= poison_flags and own <= ub_attributes for poison_flags, ub_attributes in olds)
            for mine, own in news
        )
        if claims_more and (operation.op is not Op.PARAMETER or before.version.semantics.is_internal):
            return False  # a compiler may know that to be true
        if operation.op is Op.PARAMETER:
            if not before.version.semantics.is_internal:
                return True
        elif not operation.traits & Trait.KNOWN:
            return True
        if operation.type is ANY and has_effects:
            return set(after.by_kind) <= {
                *before.by_kind,
                *(after.kinds[node] for node in after.home if after.operations[node].op in (Op.PHI, Op.JUMP)),
            }
        is_counted_alike = (
            bool(groups[0]) == bool(groups[1]) if by_shape else len(groups[0]) == len(groups[1])
        )
        return is_counted_alike and before.consumers(groups[0]) == after.consumers(groups[1])
