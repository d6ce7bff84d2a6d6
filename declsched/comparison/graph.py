"""A function's control flow in the one form that the prover knows: each loop has a single header."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from declsched.analysis.dominators import Tree, dominator_tree
from declsched.ir import types as types
from declsched.ir.model import ENTRY, Role
from declsched.ir.semantics import Op, Operand, Operation, Version, constant
from declsched.support.graphs import strong_components

_SELECTOR = types.integer(32)
_DEEPEST = 200  # loops inside each other
_ENDS = frozenset({Op.JUMP, Op.BRANCH, Op.SWITCH, Op.RETURN, Op.RESUME, Op.UNREACHABLE})
_WAYS = {Op.JUMP: 1, Op.BRANCH: 2, Op.RETURN: 0, Op.RESUME: 0, Op.UNREACHABLE: 0}


class Unrelated(Exception):
    """The proof stops here. `reason` may name {node} of the later version, and {earlier} of the other."""

    def __init__(self, reason: str, node: int | None = None, earlier: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.node, self.earlier = reason, node, earlier


@dataclass(slots=True)
class BasicBlock:
    """A block, without what means nothing."""

    succs: list[int]
    phis: dict[int, dict[int, Operand]] = field(
        default_factory=dict
    )  # for each: its value from each predecessor
    body: list[int] = field(default_factory=list)
    end: int | None = None


def stretches(version: Version, tree: Tree) -> dict[int, BasicBlock]:
    """The blocks that can be reached. Raises Unrelated unless they are in SSA form."""
    function, operations = version.function, version.semantics.operations
    assert function.schedule is not None
    succs = [block.succs for block in function.blocks]
    found, home = dict[int, BasicBlock](), dict[int, int]()

    def require(user: int, operand: Operand, block: int) -> None:
        if isinstance(operand, int) and not (operand in home and tree.is_ancestor(home[operand], block)):
            raise Unrelated("{node} uses a value that is not defined on every path to it", user)

    for block in tree.preorder:
        stretch = found[block] = BasicBlock(list(succs[block]))
        for node in function.schedule.order[block]:
            operation = operations[node]
            op = operation.op
            if op is Op.NOTHING:
                continue
            if node in home or stretch.end is not None:
                raise Unrelated("{node} stands twice, or after the end of its block", node)
            if op is Op.PHI:
                stretch.phis[node] = dict(zip(operation.detail, operation.operands, strict=True))
            else:
                for operand in operation.operands:
                    if isinstance(operand, int) and home.get(operand) != block:
                        require(node, operand, block)
                if op in _ENDS or function.nodes[node].role is Role.TERMINATOR:
                    stretch.end = node
                    ways = len(operation.detail) + 1 if op is Op.SWITCH else _WAYS.get(op, len(stretch.succs))
                    if ways != len(stretch.succs):
                        raise Unrelated("{node} does not have the successors that it needs", node)
                else:
                    stretch.body.append(node)
            home[node] = block
    for block, stretch in found.items():
        for phi, incoming in (each for succ in set(stretch.succs) for each in found[succ].phis.items()):
            if block not in incoming:
                raise Unrelated("{node} lacks a value for a predecessor", phi)
            require(phi, incoming[block], block)
    if version.semantics.has_poison:  # without, a branch may be on a value that differs at each use
        _use_known_tests(found, operations)
    for phi in found[ENTRY].phis:
        raise Unrelated("{node} is a phi in the entry block", phi)
    return found


def _use_known_tests(blocks: dict[int, BasicBlock], operations: list[Operation]) -> None:
    """A phi that takes the very condition which led to it takes a constant."""
    arrivals = Counter(succ for stretch in blocks.values() for succ in stretch.succs)
    for block, stretch in blocks.items():
        if stretch.end is None or operations[stretch.end].op is not Op.BRANCH or len(set(stretch.succs)) < 2:
            continue
        (test,) = operations[stretch.end].operands
        for succ, truth in zip(stretch.succs, (1, 0), strict=True):
            pred = block
            while True:
                for incoming in blocks[succ].phis.values():
                    if incoming[pred] == test:
                        incoming[pred] = constant(types.BOOL, truth)
                if arrivals[succ] != 1 or len(blocks[succ].succs) != 1 or succ == ENTRY:
                    break
                pred, succ = succ, blocks[succ].succs[0]


class Graph:
    """`order` is topological but for back edges, and keeps the blocks of each loop together.

    Blocks and nodes that it adds are numbered after the function's own.
    """

    def __init__(
        self, version: Version, joins_headers: bool = False, lifts: Mapping[int, int] | None = None
    ) -> None:
        """`lifts` has, for some blocks, how many of their first nodes to put on each edge that leads to them."""
        self.version, self.operations = version, list(version.semantics.operations)
        tree = dominator_tree([block.succs for block in version.function.blocks], ENTRY)
        self.blocks, self._next = stretches(version, tree), len(version.function.blocks)
        self._weights = {block: len(set(stretch.succs)) // 2 for block, stretch in self.blocks.items()}
        for block in reversed(tree.preorder[1:]):
            self._weights[tree.parent[block]] += self._weights[block]
        self.preds: dict[int, list[int]] = {block: [] for block in self.blocks}
        for block, stretch in self.blocks.items():
            for succ in dict.fromkeys(stretch.succs):
                self.preds[succ].append(block)
        self.order: list[int] = []
        self.loops: dict[int, list[int]] = {}  # the blocks of each, by its header
        for block, count in (lifts or {}).items():
            self._lift(block, count)
        self._arrange(joins_headers)
        self.place = {block: place for place, block in enumerate(self.order)}

    def nodes_in(self, header: int) -> Iterator[int]:
        for stretch in map(self.blocks.__getitem__, self.loops[header]):
            yield from stretch.body
            if stretch.end is not None:
                yield stretch.end

    def _arrange(self, joins_headers: bool) -> None:
        pending: list[tuple[list[int], int] | tuple[int, int]] = [
            (part, 0) for part in reversed(self._parts(list(self.blocks)))
        ]
        while pending:
            part, depth = pending.pop()
            if isinstance(part, int):
                self.loops[part] = self.order[depth:]
            elif len(part) == 1 and part[0] not in self.blocks[part[0]].succs:
                self.order.append(part[0])
            elif depth > _DEEPEST:
                raise Unrelated(f"its loops are nested more than {_DEEPEST} deep")
            else:
                header = self._header(part, joins_headers)
                pending.append((header, len(self.order)))
                self.order.append(header)
                inside = self._parts([block for block in part if block != header])
                pending += [(each, depth + 1) for each in reversed(inside)]

    def _parts(self, blocks: list[int]) -> list[list[int]]:
        """The strong components in order. An arm with few branches goes first, which keeps path conditions small."""
        parts = strong_components(blocks, lambda block: self.blocks[block].succs)
        part_of = {block: index for index, part in enumerate(parts) for block in part}
        succs = [
            dict.fromkeys(
                part_of[succ]
                for block in part
                for succ in self.blocks[block].succs
                if part_of.get(succ, index) != index
            )
            for index, part in enumerate(parts)
        ]
        waiting = Counter(succ for each in succs for succ in each)
        weights = [max(self._weights.get(block, 0) for block in part) for part in parts]
        pending, order = list[int](), []
        ready = [index for index in range(len(parts)) if not waiting[index]]
        ready.sort(key=lambda index: min(parts[index]))
        while ready or pending:
            pending += sorted(ready, key=weights.__getitem__)[::-1]
            index = pending.pop()
            order.append(parts[index])
            for succ in succs[index]:
                waiting[succ] -= 1
            ready = [succ for succ in succs[index] if not waiting[succ]]
        return order

    def _header(self, part: list[int], joins_headers: bool) -> int:
        """Adds the blocks that it makes to `part`."""
        members = set(part)
        entries = sorted(b for b in part if b == ENTRY or not members.issuperset(self.preds[b]))
        if len(entries) > 1:
            return self._dispatch(entries, part, members)
        header = entries[0]
        while joins_headers and header != ENTRY and (inner := self._lone_inner_header(header)) is not None:
            self._join(header, inner, part)
            header = inner
        return header

    def _block(self, succs: list[int]) -> int:
        self._next += 1
        self.blocks[self._next - 1], self.preds[self._next - 1] = BasicBlock(succs), []
        return self._next - 1

    def _node(self, operation: Operation) -> int:
        self.operations.append(operation)
        return len(self.operations) - 1

    def _reroute(self, pred: int, old: int, new: int, part: list[int] | None) -> int:
        """Through a block of its own, which joins `part`, or else is placed at once."""
        between = self._block([new])
        self.blocks[pred].succs = [between if succ == old else succ for succ in self.blocks[pred].succs]
        self.preds[between].append(pred)
        self.preds[new].append(between)
        (self.order if part is None else part).append(between)
        return between

    def _lift(self, block: int, count: int) -> None:
        """Undoes the sinking of like instructions out of all predecessors."""
        stretch, operations = self.blocks[block], self.operations
        lifted, stretch.body, preds = stretch.body[:count], stretch.body[count:], self.preds[block]
        self.preds[block], phis = [], dict[int, dict[int, Operand]]()
        for pred in preds:
            edge = self._reroute(pred, block, block, [])
            values = {phi: incoming[pred] for phi, incoming in stretch.phis.items()}
            for node in lifted:
                operands = tuple(
                    values.get(each, each) if isinstance(each, int) else each
                    for each in operations[node].operands
                )
                values[node] = copy = self._node(operations[node]._replace(operands=operands))
                self.blocks[edge].body.append(copy)
            for node, value in values.items():
                phis.setdefault(node, {})[edge] = value
        for node in lifted:
            operations[node] = Operation(Op.PHI, operations[node].type)
        stretch.phis = phis
        everything = self.blocks.values()
        nodes = (node for each in everything for node in (*each.body, each.end) if node is not None)
        used = {
            operand for node in nodes for operand in operations[node].operands if isinstance(operand, int)
        }
        used.update(
            value
            for each in everything
            for phi in each.phis.values()
            for value in phi.values()
            if isinstance(value, int)
        )
        stretch.phis = {phi: incoming for phi, incoming in phis.items() if phi in used}

    def _dispatch(self, entries: list[int], part: list[int], members: set[int]) -> int:
        """A loop with several entries gets a header that switches on where the edge to it led."""
        header = self._block(list(entries))
        edges = {
            self._reroute(pred, entry, header, part if pred in members else None): (pred, entry)
            for entry in entries
            for pred in self.preds[entry]
        }
        stretch, selector = self.blocks[header], self._node(Operation(Op.PHI, _SELECTOR))
        stretch.phis[selector] = {
            edge: constant(_SELECTOR, entries.index(to)) for edge, (_, to) in edges.items()
        }
        stretch.end = self._node(
            Operation(Op.SWITCH, operands=(selector,), detail=tuple(range(1, len(entries))))
        )
        for entry in entries:
            self.preds[entry] = [header]
            for phi, incoming in self.blocks[entry].phis.items():
                unused = Operation(Op.POISON, self.operations[phi].type)
                stretch.phis[phi] = {
                    edge: incoming[pred] if to == entry else unused for edge, (pred, to) in edges.items()
                }
            self.blocks[entry].phis = {}
        return header

    def _lone_inner_header(self, header: int) -> int | None:
        """Where a header holds only phis, and goes straight on to that of another loop."""
        stretch = self.blocks[header]
        is_plain = stretch.end is None or self.operations[stretch.end].op is Op.JUMP
        if stretch.body or not is_plain or len(stretch.succs) != 1 or stretch.succs[0] == header:
            return None
        return stretch.succs[0] if len(self.preds[stretch.succs[0]]) > 1 else None

    def _join(self, outer: int, inner: int, part: list[int]) -> None:
        """Makes one loop of two, which undoes the giving of a header to each kind of back edge."""
        phis, members = self.blocks[outer].phis, set(part)
        self.preds[inner].remove(outer)
        latches = list(self.preds[inner])
        edges = {
            self._reroute(pred, outer, inner, part if pred in members else None): pred
            for pred in self.preds[outer]
        }
        for incoming in self.blocks[inner].phis.values():
            value = incoming.pop(outer)
            for edge, pred in edges.items():
                incoming[edge] = phis[value][pred] if isinstance(value, int) and value in phis else value
        for phi, incoming in phis.items():
            self.blocks[inner].phis[phi] = {
                **dict.fromkeys(latches, phi),
                **{e: incoming[p] for e, p in edges.items()},
            }
        part.remove(outer)
