"""A function under edit. Its blocks and nodes keep their indices, and new ones follow them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from declsched.ir.model import ENTRY, Block, Dialect, Edit, Function, Merge, Node, Ref, Role, Schedule
from declsched.support.graphs import reverse

# What a writer has to know of the nodes that an edit makes from nothing.
FLAG, NUMBER = "flag", "number"  # the types of the phis that say where control is bound
EQUAL = "equal"  # the op that compares two numbers; any other ordinary node is a constant
TRUE, FALSE, UNDEFINED = "true", "false", "undef"  # a number's op is its digits
DROPPED = "dropped"  # the op of the marker that keeps a deleted node's index

_OPENERS = (Role.PHI, Role.VARIABLE, Role.MARKER)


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
            at = next((at for at, each in enumerate(roles) if each not in passed), len(roles))
        self.order[block] = [*listed[:at], *added, *listed[at:]]

    def move(self, node: int, block: int) -> None:
        self._members[self.homes[node]].discard(node)
        self._members[block].add(node)
        self.homes[node] = block
        if self.function.nodes[node].pin is not None:
            self.function.nodes[node] = replace(self.function.nodes[node], pin=block)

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
        merges[slice(len(merges), None) if index is None else slice(index, index + 1)] = [
            merge._replace(node=node)
        ]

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

    def add_terminator(self, block: int, condition: int | None = None) -> None:
        """Where control is not explicit, only a branch on a value needs a node."""
        if condition is not None or Dialect.EXPLICIT_CONTROL in self.function.dialect:
            name = (
                "branch" if condition is None else self.fresh_name(self.function.blocks[block].name, "branch")
            )
            inputs = () if condition is None else (condition,)
            self.place(self.add_node(Node(name, "branch", Role.TERMINATOR, inputs), block))

    def takes_all_ways(self, target: int, sources: Collection[int]) -> bool:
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
        self, target: int, sources: Collection[int], is_latch: bool = False, way: int | None = None
    ) -> int:
        """Returns a new block that takes the branches from `sources` to `target`, or only their `way`."""
        blocks = self.function.blocks
        position = max(map(self.layout.index, sources)) + 1 if is_latch else max(self.layout.index(target), 1)
        name = self.fresh_name(blocks[target].name, "latch" if is_latch else "landing")
        landing = self.add_block(Block(name, (target,)), position)
        self.add_terminator(landing)
        for source in sources:
            succs = (
                landing if succ == target and way in (None, at) else succ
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
            rest = [(pred, value) for pred, value in node.incoming if pred not in sources or way is not None]
            self._set_incoming(phi, [*rest, *((landing, value) for value in values[:1])])
        return landing
