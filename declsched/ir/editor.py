"""Edits to a function. Blocks and nodes keep their indices, and new ones follow them, until `compact` numbers them anew.

An `Editor` works on a copy, and keeps the predecessors and the members of each block up to date. `split`, `land` and
`remove_block` mend the phis too, and `retarget` leaves them to its caller. Nothing is checked here: the rules judge the
result.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from declsched.ir.model import ENTRY, Block, Dialect, Edit, Function, Merge, Node, Ref, Region, Role, Schedule
from declsched.support.graphs import reverse

# What a writer has to know of the nodes that an edit makes from nothing.
FLAG, NUMBER = "flag", "number"  # the types of the phis that say where control is bound
EQUAL = "equal"  # the op that compares two numbers; any other ordinary node is a constant
TRUE, FALSE, UNDEFINED = "true", "false", "undef"  # a number's op is its digits
DROPPED = "dropped"  # the op of the marker that keeps a deleted node's index

_OPENERS = (Role.PHI, Role.VARIABLE, Role.MARKER)


def with_uses(user: Node, block: int, value_for: Callable[[int, int], int]) -> Node:
    """The node with `value_for(value, block of the use)` in place of each value. A phi uses one in its predecessor."""
    incoming = []
    for pred, value in user.incoming:
        incoming.append((pred, value_for(value, pred) if isinstance(value, int) else value))
    inputs = tuple(value_for(value, block) for value in user.inputs)
    return replace(user, inputs=inputs, incoming=tuple(incoming))


class Compacted(NamedTuple):
    function: Function
    # The new index of each that is left, by its old one.
    blocks: dict[int, int]
    nodes: dict[int, int]

    def renumbered(self, ref: Ref | None) -> Ref | None:
        if ref is None or ref.kind not in ("block", "node"):
            return ref
        number = (self.blocks if ref.kind == "block" else self.nodes).get(ref.number)
        return None if number is None else Ref(ref.kind, number)


def compact(function: Function, kept_blocks: Iterable[int], kept_nodes: Iterable[int]) -> Compacted:
    """Only these blocks and nodes, numbered in the order given.

    Nothing that is kept may use, branch to or be pinned to the rest. The IR's own facts stay as they are.
    """
    blocks = {old: new for new, old in enumerate(kept_blocks)}
    nodes = {old: new for new, old in enumerate(kept_nodes)}
    if [*blocks, *nodes] == [*range(len(function.blocks)), *range(len(function.nodes))]:
        return Compacted(function, blocks, nodes)
    result = replace(function, blocks=[], nodes=[], merges=[])
    for block in map(function.blocks.__getitem__, blocks):
        result.blocks.append(replace(block, succs=tuple(blocks[succ] for succ in block.succs)))
    result.nodes = [_renumbered(function.nodes[node], blocks, nodes) for node in nodes]
    for merge in function.merges:
        result.merges.append(merge.with_blocks(blocks.__getitem__)._replace(node=_one(merge.node, nodes)))
    result.regions = [Region(blocks[entry], blocks[exit]) for entry, exit in function.regions]
    if function.schedule is not None:
        order = [list(_those_left(function.schedule.order[block], nodes)) for block in blocks]
        result.schedule = Schedule(order, list(_those_left(function.schedule.layout, blocks)))
    return Compacted(result, blocks, nodes)


def _renumbered(node: Node, blocks: dict[int, int], nodes: dict[int, int]) -> Node:
    node = with_uses(node, ENTRY, lambda value, _: nodes[value])
    node.incoming = tuple((blocks[pred], value) for pred, value in node.incoming)
    node.pin, node.below = _one(node.pin, blocks), _one(node.below, blocks)
    node.origin, node.glued_to = _one(node.origin, nodes), _one(node.glued_to, nodes)
    node.after = _those_left(node.after, nodes)
    node.ahead_of, node.behind = _those_left(node.ahead_of, nodes), _those_left(node.behind, nodes)
    if node.only_in is not None:
        node.only_in = frozenset(_those_left(node.only_in, blocks))
    return node


def _one(old: int | None, numbers: dict[int, int]) -> int | None:
    return None if old is None else numbers[old]


def _those_left(olds: Iterable[int], numbers: dict[int, int]) -> tuple[int, ...]:
    return tuple(numbers[old] for old in olds if old in numbers)


class Editor:
    """`homes` says where each node is to stand. The schedule lists it there once the order stage has run."""

    def __init__(self, function: Function, homes: list[int]) -> None:
        given = function.schedule
        self.order = [nodes.copy() for nodes in given.order] if given else [[] for _ in function.blocks]
        self.layout = given.layout.copy() if given else list(range(len(function.blocks)))
        self.function = replace(
            function,
            blocks=function.blocks.copy(),
            nodes=function.nodes.copy(),
            merges=function.merges.copy(),
            schedule=Schedule(self.order, self.layout),
        )
        self.homes = homes.copy()
        self.edits: list[Edit] = []
        self._removed: set[int] = set()  # blocks
        self._constants: dict[str, int] = {}
        self._suffixed: Counter[str] = Counter()

    @cached_property
    def _members(self) -> list[set[int]]:
        members: list[set[int]] = [set() for _ in self.function.blocks]
        for node, block in enumerate(self.homes):
            members[block].add(node)
        return members

    @cached_property
    def _preds(self) -> list[list[int]]:
        return reverse([block.succs for block in self.function.blocks])

    @cached_property
    def _names(self) -> set[str]:
        return {block.name for block in self.function.blocks} | {node.name for node in self.function.nodes}

    def note(self, kind: str, message: str, subject: Ref | None) -> None:
        self.edits.append(Edit(kind, message, subject))

    def fresh_name(self, name: str, suffix: str) -> str:
        stem = wanted = f"{name}_{suffix}"
        while wanted in self._names:
            self._suffixed[stem] += 1
            wanted = f"{stem}{self._suffixed[stem] + 1}"
        self._names.add(wanted)
        return wanted

    # ---- Nodes ----

    def add_node(self, node: Node, block: int) -> int:
        self._members[block].add(len(self.homes))
        self.function.nodes.append(replace(node, pin=block))
        self.homes.append(block)
        return len(self.homes) - 1

    def add_copy(self, origin: int, block: int) -> int:
        """The copy is as free as its original."""
        node = self.function.nodes[origin]
        index = self.add_node(
            replace(node, name=self.fresh_name(node.name, "copy"), origin=origin, alias=None), block
        )
        self.function.nodes[index].pin = None if node.pin is None else block
        return index

    def constant(self, op: str) -> int:
        if op not in self._constants:
            self._constants[op] = self.add_node(Node(self.fresh_name("constant", op), op, cost=0), ENTRY)
            self.place(self._constants[op])
        return self._constants[op]

    def members(self, block: int) -> Collection[int]:
        return self._members[block]

    def place(self, *added: int) -> None:
        """Lists nodes of one block and role where that role belongs; ordinary ones open the body."""
        nodes, block = self.function.nodes, self.homes[added[0]]
        listed = [node for node in self.order[block] if self.homes[node] == block and node not in added]
        roles, role = [nodes[node].role for node in listed], nodes[added[0]].role
        if role in (Role.MERGE, Role.TERMINATOR):
            at = roles.index(Role.TERMINATOR) if Role.TERMINATOR in roles else len(roles)
        else:
            passed = (Role.PHI,) if role is Role.PHI else _OPENERS
            at = next((at for at, other in enumerate(roles) if other not in passed), len(roles))
        self.order[block] = [*listed[:at], *added, *listed[at:]]

    def move(self, node: int, block: int) -> None:
        self._members[self.homes[node]].discard(node)
        self._members[block].add(node)
        self.homes[node] = block
        if self.function.nodes[node].pin is not None:
            self.function.nodes[node] = replace(self.function.nodes[node], pin=block)

    def replace_uses(self, user: int, old: int, new: int, block: int) -> None:
        """Those that the user has in that block."""
        nodes = self.function.nodes
        nodes[user] = with_uses(
            nodes[user], self.homes[user], lambda value, at: new if (value, at) == (old, block) else value
        )

    def _phis(self, block: int) -> list[int]:
        return sorted(node for node in self._members[block] if self.function.nodes[node].role is Role.PHI)

    def _set_incoming(self, phi: int, incoming: list[tuple[int, int | str]]) -> None:
        self.function.nodes[phi] = replace(self.function.nodes[phi], incoming=tuple(incoming))

    def set_merge(self, index: int | None, merge: Merge) -> None:
        """Replaces a merge, or for None adds one. Its instruction follows."""
        merges = self.function.merges
        node = None if index is None else merges[index].node
        if node is not None and self.homes[node] != merge.header:
            self.move(node, merge.header)
            self.place(node)
        elif node is None and Dialect.EXPLICIT_CONTROL in self.function.dialect:
            self.place(node := self.add_node(Node("merge", role=Role.MERGE, cost=0), merge.header))
        if index is None:
            merges.append(merge._replace(node=node))
        else:
            merges[index] = merge._replace(node=node)

    def drop_merge(self, index: int) -> None:
        if (node := self.function.merges.pop(index).node) is not None:
            self.function.nodes[node] = Node(DROPPED, DROPPED, Role.MARKER, pin=self.homes[node], cost=0)
            self.place(node)

    # ---- Blocks ----

    def add_block(self, block: Block, position: int) -> int:
        index = len(self.order)
        self._members.append(set())
        self._preds.append([])
        self.function.blocks.append(block)
        self.order.append([])
        self.layout.insert(position, index)
        for succ in dict.fromkeys(block.succs):
            self._preds[succ].append(index)
        return index

    def retarget(self, block: int, succs: tuple[int, ...]) -> None:
        """Leaves the phis to the caller."""
        old = self.function.blocks[block]
        for succ in set(old.succs) - set(succs):
            self._preds[succ].remove(block)
        for succ in set(succs) - set(old.succs):
            self._preds[succ].append(block)
        self.function.blocks[block] = replace(old, succs=succs) if succs != old.succs else old

    def redirect(self, block: int, old: int, new: int) -> None:
        """Its branches to one block go to another. Leaves the phis to the caller."""
        self.retarget(
            block, tuple(new if succ == old else succ for succ in self.function.blocks[block].succs)
        )

    def remove_block(self, block: int) -> None:
        """Undoes `land`: whatever led to a block of phis and a jump leads to its successor. Merges are the caller's."""
        nodes, (target,) = self.function.nodes, self.function.blocks[block].succs
        sources = self._preds[block].copy()
        for phi in self._phis(target):
            incoming: list[tuple[int, int | str]] = []
            for pred, value in nodes[phi].incoming:
                if pred != block:
                    incoming.append((pred, value))
                elif isinstance(value, int) and self.homes[value] == block:
                    incoming += nodes[value].incoming
                else:
                    incoming += [(source, value) for source in sources]
            self._set_incoming(phi, incoming)
        for source in sources:
            self.redirect(source, block, target)
        self.retarget(block, ())
        self._removed.add(block)

    def compact(self) -> Compacted:
        """The function without the removed blocks and their nodes."""
        blocks = [block for block in range(len(self.order)) if block not in self._removed]
        nodes = [node for node, home in enumerate(self.homes) if home not in self._removed]
        return compact(self.function, blocks, nodes)

    def add_terminator(self, block: int, condition: int | None = None) -> None:
        """Where control is not explicit, only a branch on a value needs a node."""
        if condition is not None or Dialect.EXPLICIT_CONTROL in self.function.dialect:
            name = (
                "branch" if condition is None else self.fresh_name(self.function.blocks[block].name, "branch")
            )
            inputs = () if condition is None else (condition,)
            self.place(self.add_node(Node(name, "branch", Role.TERMINATOR, inputs), block))

    def are_all_preds(self, target: int, sources: Collection[int]) -> bool:
        return set(self._preds[target]) == set(sources)

    def split(self, block: int, upper_nodes: Collection[int] | None = None, as_switch: bool = False) -> int:
        """Returns the lower half, which takes the branch. The upper keeps the label, and by default the phis.

        `as_switch` makes the lower half the one case of a switch in the upper.
        """
        whole = self.function.blocks[block]
        upper_nodes = self._phis(block) if upper_nodes is None else upper_nodes
        lower = self.add_block(
            replace(whole, name=self.fresh_name(whole.name, "lower"), alias=None),
            self.layout.index(block) + 1,
        )
        self.function.blocks[block] = Block(
            whole.name, (lower,), freq=whole.freq, switch=as_switch, alias=whole.alias
        )
        for succ in dict.fromkeys(whole.succs):
            self._preds[succ].remove(block)
            for phi in self._phis(succ):
                incoming = self.function.nodes[phi].incoming
                self._set_incoming(
                    phi, [(lower if pred == block else pred, value) for pred, value in incoming]
                )
        self._preds[lower].append(block)
        for node in self._members[block].difference(upper_nodes):
            self.move(node, lower)
        self.order[lower] = [node for node in self.order[block] if self.homes[node] == lower]
        needs_selector = as_switch and Dialect.EXPLICIT_CONTROL in self.function.dialect
        self.add_terminator(block, self.constant("0") if needs_selector else None)
        return lower

    def land(
        self, target: int, sources: Collection[int], is_latch: bool = False, succ_index: int | None = None
    ) -> int:
        """Returns a new block that takes the branches from `sources` to `target`, or only their `succ_index`."""
        blocks = self.function.blocks
        position = max(map(self.layout.index, sources)) + 1 if is_latch else max(self.layout.index(target), 1)
        name = self.fresh_name(blocks[target].name, "latch" if is_latch else "landing")
        landing = self.add_block(Block(name, (target,)), position)
        self.add_terminator(landing)
        for source in sources:
            succs = (
                landing if succ == target and succ_index in (None, at) else succ
                for at, succ in enumerate(blocks[source].succs)
            )
            blocks[source] = replace(blocks[source], succs=tuple(succs))
            self._preds[landing].append(source)
            if target not in blocks[source].succs:
                self._preds[target].remove(source)
        for phi in self._phis(target):
            node = self.function.nodes[phi]
            taken = tuple((pred, value) for pred, value in node.incoming if pred in sources)
            values = [value for _, value in taken]
            if len(set(values)) > 1:
                joined = Node(
                    self.fresh_name(node.name, "part"), node.op, Role.PHI, incoming=taken, origin=phi
                )
                values = [self.add_node(joined, landing)]
            rest = [
                (pred, value)
                for pred, value in node.incoming
                if pred not in sources or succ_index is not None
            ]
            self._set_incoming(phi, [*rest, *((landing, value) for value in values[:1])])
        return landing
