"""Builds the `Function` of one LLVM function from its text, without parsing types or constants.

An instruction's inputs are the local names that it mentions, and a block's successors are the labels of its terminator.
The result of an invoke exists only on its normal edge, so it is a phi of its own in that successor. A function whose
names are ambiguous is skipped.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict

from declsched.formats.llvm.descriptions import describe
from declsched.formats.llvm.index import ModuleIndex
from declsched.formats.llvm.placement import Placement
from declsched.formats.llvm.text import TERMINATORS, Item, TextFunction, is_debug, locals_in
from declsched.formats.llvm.tokens import NAME
from declsched.ir.model import ENTRY, Block, Dialect, Function, Node, Ref, Role, Schedule, Violation
from declsched.support.graphs import depth_first, reverse
from declsched.support.text import Source

_TARGET = re.compile(rf"\blabel\s+(%{NAME})")
_INCOMING = re.compile(rf",\s*(%{NAME})\s*\]")
_PROFILE = re.compile(r"!prof\s+(!\d+)")
_WEIGHTS = re.compile(r'\s*!\{\s*!"branch_weights"([^}]*)\}')
_WEIGHT = re.compile(r"i\d+\s+(-?\d{1,20})")
_INVOKE_WEIGHTS = (2**20 - 1, 1)  # LLVM's own guess at how seldom a call unwinds
BLOCK_ADDRESS = re.compile(rf"(blockaddress\s*\(\s*@({NAME})\s*,\s*)(%{NAME})")
_DIALECT = frozenset({Dialect.CLOSED_ENTRY, Dialect.LLVM})


def _in_open_bracket(text: str) -> str:
    """What follows the last '[' that is not closed. An array constant has brackets of its own."""
    opened = [0]
    for found in re.finditer(r'"[^"]*"|[][]', text):
        if found[0] == "[":
            opened.append(found.end())
        elif found[0] == "]" and len(opened) > 1:
            opened.pop()
    return text[opened[-1] :]


class Model:
    """The nodes are the instructions in order, then the arguments, then each invoke's result on its normal edge.

    Each is pinned and has no effects, until `semantics/effects.py` is asked.
    """

    def __init__(self, source: Source, text: TextFunction, types: set[str], index: ModuleIndex) -> None:
        self.text, self._source, self._types, self._index = text, source, types, index
        self.items = [item for block in text.blocks for item in block.instructions]
        self.function = Function(text.name, [], [], dialect=_DIALECT, aliases=(f"@{text.name}",))
        self._facts: dict[str, list[tuple[Ref | int | str, ...]]] = defaultdict(list)
        self._blocks = {block.name: index for index, block in enumerate(text.blocks)}
        self.values = {item.result: index for index, item in enumerate(self.items) if item.result}
        self._refuse_duplicates()
        if (reason := self._why_skipped()) is not None:
            self.function.skipped = Violation(
                "skipped", f"{reason}, so this function is left alone, unchecked"
            )
            return
        self.function.blocks = [
            self._block(block.name, block.label, block.instructions) for block in text.blocks
        ]
        self._read_nodes()

    def item_of(self, node: int) -> Item | None:
        """None for an argument. The result of an invoke has the invoke."""
        if node < len(self.items):
            return self.items[node]
        return next((item for item in self.items if item.result == self.function.nodes[node].name), None)

    def _refuse_duplicates(self) -> None:
        seen = set(self.text.parameters)
        for name, item in [
            *((block.name, block.label) for block in self.text.blocks),
            *((item.result, item) for item in self.items),
        ]:
            if name in seen:
                raise self._source.error(f"{name} is defined twice in @{self.text.name}", item.code_start)
            if name:
                seen.add(name)

    def _why_skipped(self) -> str | None:
        if clash := self._types & {*self.values, *self._blocks}:
            return f"{min(clash)} is both a type and a local name"
        if any(item.op == "uselistorder" for item in self.items):
            return "declsched does not model uselistorder"
        return None

    def _block_named(self, name: str, item: Item) -> int:
        if name not in self._blocks:
            raise self._source.error(f"{name} is not a block of @{self.text.name}", item.code_start)
        return self._blocks[name]

    def _block(self, name: str, label: Item, items: list[Item]) -> Block:
        end = next((item for item in items if item.op in TERMINATORS), None)
        if end is None:
            raise self._source.error(
                f"the block {name} has no terminator, such as br or ret", label.code_start
            )
        block = Block(
            name,
            tuple(self._block_named(target, end) for target in _TARGET.findall(end.code)),
            switch=end.op == "switch",
            is_closed=end.op == "catchswitch",
            has_fixed_targets=end.op not in ("br", "switch", "invoke") or end.result is not None,
        )
        weights = self._weights(end)
        if weights and len(weights) == len(block.succs):
            block.weights = weights
        elif end.op == "invoke" and len(block.succs) == 2:
            block.weights = _INVOKE_WEIGHTS
        return block

    def _weights(self, terminator: Item) -> tuple[int, ...]:
        profile = _PROFILE.search(terminator.code)
        listed = profile and _WEIGHTS.match(self._index.value(profile[1]))
        return tuple(int(weight) % 2**32 for weight in _WEIGHT.findall(listed[1])) if listed else ()

    def _read_nodes(self) -> None:
        function, order, start = self.function, list[list[int]](), 0
        for text in self.text.blocks:
            order.append(list(range(start, start + len(text.instructions))))
            start += len(text.instructions)
        succs = [block.succs for block in function.blocks]
        self._preds = reverse(succs)
        self.live_blocks = set(depth_first(succs, [ENTRY]).preorder)
        # The invoke, by the node of its result and the two ends of its normal edge.
        self._invokes: dict[tuple[int, int, int], int] = {}
        results = [Node(name, "argument", pin=ENTRY, cost=0) for name in self.text.parameters]
        self.values.update((node.name, index) for index, node in enumerate(results, len(self.items)))
        for block, nodes in enumerate(order):
            last = self.items[nodes[-1]]
            if last.op == "invoke" and last.result:
                results.append(self._result_on_edge(nodes[-1], block, len(self.items) + len(results)))
        for block, nodes in enumerate(order):
            function.nodes += [self._node(index, block, block in self.live_blocks) for index in nodes]
        function.facts = Placement(self.items, function.nodes, self.values, self._blocks, self._facts).facts(
            order
        )
        for node in results:
            order[node.pin or ENTRY].insert(0, len(function.nodes))
            function.nodes.append(node)
        function.schedule = Schedule(order, list(range(len(order))))

    def _result_on_edge(self, invoke: int, block: int, index: int) -> Node:
        name, normal = str(self.items[invoke].result), (*self.function.blocks[block].succs, ENTRY)[0]
        self.values[name], self._invokes[index, block, normal] = index, invoke
        self._facts["invoke_result"].append((Ref("node", index), Ref("block", block)))
        return Node(
            name,
            "result",
            Role.PHI,
            incoming=tuple((pred, "poison") for pred in self._preds[normal]),
            pin=normal,
            cost=0,
        )

    def inputs_of(self, code: str, offset: int) -> tuple[int, ...]:
        names = locals_in(BLOCK_ADDRESS.sub("", code) if "blockaddress" in code else code)
        for name in names:
            if name not in self.values and name not in self._types and name not in self._blocks:
                raise self._source.error(f"{name} is used, but defined nowhere in @{self.text.name}", offset)
        return tuple([self.values[name] for name in names if name in self.values])

    def _node(self, index: int, block: int, is_live: bool) -> Node:
        item = self.items[index]
        node = Node(item.result or item.op, item.op, pin=block)
        node.description = None if item.result else describe(item, self._types)
        code = item.code[item.operands_start :]
        if item.op == "phi":
            node.role, node.incoming = Role.PHI, self._incoming(index, code, block)
            return node
        # Debug records are no uses, and in dead code LLVM lets a value be used anywhere.
        inputs = () if is_debug(item) else self.inputs_of(code, item.code_start)
        node.inputs = inputs if is_live else ()
        node.cost = int(not is_debug(item) and item.op != "alloca")
        if item.op in TERMINATORS:
            node.role = Role.TERMINATOR
        return node

    def _incoming(self, index: int, code: str, block: int) -> tuple[tuple[int, int | str], ...]:
        item, pairs, done = self.items[index], list[tuple[int, int | str]](), 0
        for found in _INCOMING.finditer(code):
            value, pred = code[done : found.start()], self._block_named(found[1], item)
            inputs, done = self.inputs_of(value, item.code_start), found.end()
            source: int | str = inputs[-1] if inputs else _in_open_bracket(value).strip()
            if isinstance(source, int):
                source = self._invokes.get((source, pred, block), source)
            pairs.append((pred, source))
        # A predecessor is listed once for each of its edges.
        for pred, count in Counter(pred for pred, _ in pairs).items():
            edges = self.function.blocks[pred].succs.count(block)
            if max(count, edges) > 1:
                self._facts["phi_entries"].append((Ref("node", index), Ref("block", pred), count, edges))
        return tuple(dict.fromkeys(pairs))
