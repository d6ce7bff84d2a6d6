"""A function's control flow in the one form that the prover knows: each loop has a single header.

The blocks are put in a weak topological order, as in Bourdoncle's "Efficient chaotic iteration strategies with
widenings": sort the strong components, take the header out of each, and do the same with what is left of it. A
component with several entries first gets a header that switches between them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

from declsched.analysis.dominators import Tree, dominator_tree
from declsched.ir import types as types
from declsched.ir.model import ENTRY, Role
from declsched.ir.semantics import (
    DIVISIONS,
    NO_CLAIMS,
    Claims,
    Op,
    Operand,
    Operation,
    Trait,
    Version,
    constant,
)
from declsched.support.graphs import strong_components

MUST_END = "mustprogress"
_SELECTOR = types.integer(32)
_DEEPEST = 200  # loops inside each other
_ENDS = frozenset({Op.JUMP, Op.BRANCH, Op.SWITCH, Op.RETURN, Op.RESUME, Op.UNREACHABLE})
_WAYS = {Op.JUMP: 1, Op.BRANCH: 2, Op.RETURN: 0, Op.RESUME: 0, Op.UNREACHABLE: 0}


class Unrelated(Exception):
    """The proof stops here. `reason` may name {node} of the target, and {earlier} of the source."""

    def __init__(self, reason: str, node: int | None = None, earlier: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.node, self.earlier = reason, node, earlier


@dataclass(slots=True)
class BasicBlock:
    """A block, without what means nothing."""

    succs: list[int]
    # Each with its value from each predecessor.
    phis: dict[int, dict[int, Operand]] = field(default_factory=dict)
    body: list[int] = field(default_factory=list)
    end: int | None = None
    splits: int | None = None  # of a block that was put on an edge: the block where that edge began


def nodes_of(operand: Operand) -> list[int]:
    """The node that it is, or those that stand anywhere in it."""
    if isinstance(operand, int):
        return [operand]
    nodes = []
    for inner in operand.operands:
        nodes += nodes_of(inner)
    return nodes


def uniform_operands(operation: Operation) -> list[Operand]:
    """Those that it claims to be the same in all the invocations that run it together."""
    operands = []
    for claim in operation.ub_attributes:
        if isinstance(claim, tuple) and claim[0] == "uniform index":
            operands.append(operation.operands[claim[1]])
    return operands


def _renamed(operand: Operand, names: Mapping[int, Operand]) -> Operand:
    if isinstance(operand, int):
        return names.get(operand, operand)
    return operand._replace(operands=tuple(_renamed(inner, names) for inner in operand.operands))


class _SsaReader:
    """Reads the blocks that can be reached. Raises Unrelated unless they are in SSA form."""

    def __init__(self, version: Version, tree: Tree) -> None:
        self._function, self._operations, self._tree = version.function, version.semantics.operations, tree
        self._homes: dict[int, int] = {}

    def blocks(self) -> dict[int, BasicBlock]:
        blocks = {number: self._block(number) for number in self._tree.preorder}
        if blocks[ENTRY].phis:
            raise Unrelated("{node} is a phi in the entry block", next(iter(blocks[ENTRY].phis)))
        for pred, block in blocks.items():
            for succ in set(block.succs):
                for phi, incoming in blocks[succ].phis.items():
                    if pred not in incoming:
                        raise Unrelated("{node} lacks a value for a predecessor", phi)
                    self._require(phi, incoming[pred], pred)
        return blocks

    def _block(self, number: int) -> BasicBlock:
        function = self._function
        assert function.schedule is not None
        block = BasicBlock(list(function.blocks[number].succs))
        for node in function.schedule.order[number]:
            operation = self._operations[node]
            if operation.op is Op.NOTHING:
                continue
            if node in self._homes or block.end is not None:
                raise Unrelated("{node} stands twice, or after the end of its block", node)
            if operation.op is Op.PHI:
                block.phis[node] = dict(zip(operation.detail, operation.operands, strict=True))
            else:
                for operand in operation.operands:
                    if not isinstance(operand, int) or self._homes.get(operand) != number:
                        self._require(node, operand, number)
                if operation.op in _ENDS or function.nodes[node].role is Role.TERMINATOR:
                    block.end = node
                    if not _can_have(operation, len(block.succs)):
                        raise Unrelated("{node} does not have the successors that it needs", node)
                else:
                    block.body.append(node)
            self._homes[node] = number
        return block

    def _require(self, user: int, operand: Operand, block: int) -> None:
        if isinstance(operand, int):
            if operand not in self._homes or not self._tree.is_ancestor(self._homes[operand], block):
                raise Unrelated("{node} uses a value that is not defined on every path to it", user)
            return
        if _has_effects(operand):
            raise Unrelated("a constant in {node} has effects", user)
        for inner in operand.operands:
            self._require(user, inner, block)


def _can_have(terminator: Operation, successors: int) -> bool:
    if terminator.op is Op.SWITCH:
        return successors == len(terminator.detail) + 1
    return successors == _WAYS.get(terminator.op, successors)


def _has_effects(constant: Operation) -> bool:
    """Nothing checks where a constant is used, so it may not trap, as a division by an address would."""
    if constant.op in DIVISIONS or constant.reads or constant.writes:
        return True
    return bool(constant.traits) and bool(constant.traits & ~Trait.KNOWN)


def _use_known_tests(blocks: dict[int, BasicBlock], operations: list[Operation]) -> None:
    """A phi that takes the very condition which led to it takes a constant."""
    arrivals = Counter(succ for block in blocks.values() for succ in block.succs)
    for number, block in blocks.items():
        if block.end is None or operations[block.end].op is not Op.BRANCH or len(set(block.succs)) == 1:
            continue
        (test,) = operations[block.end].operands
        for succ, truth in zip(block.succs, (1, 0), strict=True):
            pred = number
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
        self.blocks, self._next = _SsaReader(version, tree).blocks(), len(version.function.blocks)
        if version.semantics.has_poison:  # without, a branch may be on a value that differs at each use
            _use_known_tests(self.blocks, self.operations)
        # About how many branches each block dominates.
        self._weights = {number: len(set(block.succs)) // 2 for number, block in self.blocks.items()}
        for block in reversed(tree.preorder[1:]):
            self._weights[tree.parent[block]] += self._weights[block]
        self.preds: dict[int, list[int]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            for succ in dict.fromkeys(self.blocks[block].succs):
                self.preds[succ].append(block)
        self.order: list[int] = []
        self.loops: dict[int, list[int]] = {}  # the blocks of each, by its header
        # The back edges, as latch and header, of the loops that have to end. Two loops that were joined count apart.
        self.edges_that_end: set[tuple[int, int]] = set()
        for block, count in (lifts or {}).items():
            self._lift(block, count)
        self._arrange(joins_headers)
        self.place = {block: place for place, block in enumerate(self.order)}

    def nodes_in(self, header: int) -> Iterator[int]:
        """Those of a loop, without its phis."""
        return self._nodes_of_blocks(self.loops[header])

    def loop_claims(self, latch: int) -> Claims:
        """What the branch of a latch claims of its loop."""
        block = self.blocks[latch]
        while block.splits is not None:
            block = self.blocks[block.splits]
        if block.end is None or self.operations[block.end].op is Op.OPAQUE:
            return NO_CLAIMS
        return self.operations[block.end].ub_attributes

    def _nodes_of_blocks(self, numbers: Iterable[int]) -> Iterator[int]:
        for block in map(self.blocks.__getitem__, numbers):
            yield from block.body
            if block.end is not None:
                yield block.end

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
                pending += [(inner, depth + 1) for inner in reversed(inside)]

    def _parts(self, blocks: list[int]) -> list[list[int]]:
        """The strong components in order. An arm with few branches goes first, which keeps path conditions small."""
        parts = strong_components(blocks, lambda block: self.blocks[block].succs)
        succs = self._edges_between(parts)
        waiting = Counter(chain.from_iterable(succs))
        weights = [max(self._weights.get(block, 0) for block in part) for part in parts]
        pending, order = list[int](), []
        ready = [index for index in range(len(parts)) if not waiting[index]]
        ready.sort(key=lambda index: min(parts[index]))
        while ready or pending:
            pending += reversed(sorted(ready, key=weights.__getitem__))  # noqa: C413
            index = pending.pop()
            order.append(parts[index])
            for succ in succs[index]:
                waiting[succ] -= 1
            ready = [succ for succ in succs[index] if not waiting[succ]]
        return order

    def _edges_between(self, parts: list[list[int]]) -> list[dict[int, None]]:
        """For each part, the others that it leads to, by their indices."""
        part_of = {block: index for index, part in enumerate(parts) for block in part}
        succs: list[dict[int, None]] = [{} for _ in parts]
        for block, index in part_of.items():
            for succ in self.blocks[block].succs:
                if part_of.get(succ, index) != index:
                    succs[index][part_of[succ]] = None
        return succs

    def _header(self, part: list[int], joins_headers: bool) -> int:
        """Adds the blocks that it makes to `part`."""
        members = set(part)
        entries = sorted(
            block for block in part if block == ENTRY or not members.issuperset(self.preds[block])
        )
        header = self._dispatch(entries, part, members) if len(entries) > 1 else entries[0]
        self._note_if_it_ends(header, list(set(part).intersection(self.preds[header])))
        while joins_headers and len(entries) == 1 and (inner := self._lone_inner_header(header)) is not None:
            if not self._can_be_joined(header, part):
                break
            self._join(header, inner, part)
            header = inner
        return header

    def _note_if_it_ends(self, header: int, latches: list[int], is_in_one_that_ends: bool = False) -> None:
        """A loop has to end only if all its latches say so."""
        if is_in_one_that_ends or all(MUST_END in self.loop_claims(latch) for latch in latches):
            self.edges_that_end.update((latch, header) for latch in latches)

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
        self.blocks[between].splits = pred
        self.blocks[pred].succs = [between if succ == old else succ for succ in self.blocks[pred].succs]
        self.preds[between].append(pred)
        self.preds[new].append(between)
        (self.order if part is None else part).append(between)
        return between

    def _lift(self, number: int, count: int) -> None:
        """Undoes the sinking of like instructions out of all predecessors."""
        block, operations, preds = self.blocks[number], self.operations, self.preds[number]
        lifted, block.body = block.body[:count], block.body[count:]
        self.preds[number], phis = [], dict[int, dict[int, Operand]]()
        for pred in preds:
            edge = self._reroute(pred, number, number, [])
            values = {phi: incoming[pred] for phi, incoming in block.phis.items()}
            for node in lifted:
                operands = tuple(_renamed(operand, values) for operand in operations[node].operands)
                values[node] = copy = self._node(operations[node]._replace(operands=operands))
                self.blocks[edge].body.append(copy)
            for node, value in values.items():
                phis.setdefault(node, {})[edge] = value
        for node in lifted:
            operations[node] = Operation(Op.PHI, operations[node].type)
        block.phis = phis
        used = self._used_nodes()
        block.phis = {phi: incoming for phi, incoming in phis.items() if phi in used}

    def _used_nodes(self) -> set[int]:
        used: set[int] = set()
        for block in self.blocks.values():
            for node in (*block.body, block.end):
                if node is not None:
                    used.update(nodes_of(self.operations[node]))
            for incoming in block.phis.values():
                for value in incoming.values():
                    used.update(nodes_of(value))
        return used

    def _dispatch(self, entries: list[int], part: list[int], members: set[int]) -> int:
        """A loop with several entries gets a header that switches on where the edge to it led."""
        header = self._block(list(entries))
        edges = {
            self._reroute(pred, entry, header, part if pred in members else None): (pred, entry)
            for entry in entries
            for pred in self.preds[entry]
        }
        dispatcher, selector = self.blocks[header], self._node(Operation(Op.PHI, _SELECTOR))
        dispatcher.phis[selector] = {
            edge: constant(_SELECTOR, entries.index(to)) for edge, (_, to) in edges.items()
        }
        dispatcher.end = self._node(
            Operation(Op.SWITCH, operands=(selector,), detail=tuple(range(1, len(entries))))
        )
        for entry in entries:
            self.preds[entry] = [header]
            for phi, incoming in self.blocks[entry].phis.items():
                unused = Operation(Op.POISON, self.operations[phi].type)
                dispatcher.phis[phi] = {
                    edge: incoming[pred] if to == entry else unused for edge, (pred, to) in edges.items()
                }
            self.blocks[entry].phis = {}
        return header

    def _lone_inner_header(self, header: int) -> int | None:
        """Where a header holds only phis, and goes straight on to that of another loop."""
        block = self.blocks[header]
        if header == ENTRY or block.body or len(block.succs) != 1 or block.succs[0] == header:
            return None
        if block.end is not None and self.operations[block.end].op is not Op.JUMP:
            return None
        return block.succs[0] if len(self.preds[block.succs[0]]) > 1 else None

    def _can_be_joined(self, outer: int, part: list[int]) -> bool:
        """Lemma: two such loops do what one does, unless a flag is lost, or it matters where invocations meet."""
        block = self.blocks[outer]
        for node in (*block.phis, block.end):
            if node is not None and (
                self.operations[node].poison_flags or self.operations[node].ub_attributes
            ):
                return False
        inside = map(self.operations.__getitem__, self._nodes_of_blocks(part))
        return not any(
            operation.traits & Trait.CONVERGENT or uniform_operands(operation) for operation in inside
        )

    def _join(self, outer: int, inner: int, part: list[int]) -> None:
        """Makes one loop of two, which undoes the giving of a header to each kind of back edge."""
        phis, members = self.blocks[outer].phis, set(part)
        self.preds[inner].remove(outer)
        latches = list(self.preds[inner])
        edges = {
            self._reroute(pred, outer, inner, part if pred in members else None): pred
            for pred in self.preds[outer]
        }
        ending = [(edge, inner) for edge, pred in edges.items() if (pred, outer) in self.edges_that_end]
        self.edges_that_end.update(ending)
        self._note_if_it_ends(inner, latches, is_in_one_that_ends=bool(ending))
        on_edge = {pred: {phi: phis[phi][pred] for phi in phis} for pred in edges.values()}
        for incoming in self.blocks[inner].phis.values():
            value = incoming.pop(outer)
            for edge, pred in edges.items():
                incoming[edge] = _renamed(value, on_edge[pred])
        for phi, incoming in phis.items():
            self.blocks[inner].phis[phi] = {
                **dict.fromkeys(latches, phi),
                **{edge: incoming[pred] for edge, pred in edges.items()},
            }
        part.remove(outer)
