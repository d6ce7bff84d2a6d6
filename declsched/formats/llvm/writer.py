"""Prints a function's blocks and instructions in a new order, with any copies and new blocks.

An instruction keeps its text, and only the names in it are replaced. Unnamed values are numbered anew in the order of
the layout. A moved instruction loses the claims that held only at its old place (moved.py). A debug record that its
value does not dominate after the move takes a copy that does, or else `undef`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import count

from declsched.analysis.flow import Flow
from declsched.formats.llvm.functions import BLOCK_ADDRESS, Model
from declsched.formats.llvm.moved import without_local_claims
from declsched.formats.llvm.text import Item, is_debug, locals_in, respelled
from declsched.formats.llvm.tokens import NAME, is_number
from declsched.ir.model import ENTRY, Effect, Function, Ref, Role, Schedule
from declsched.support.text import Source

Places = dict[int, tuple[int, int]]  # each node's block, and its index there

_BARE = re.compile(r"[-a-zA-Z$._][-\w$.]*", re.ASCII)
_TARGET = re.compile(rf'(\blabel\s+)%{NAME}|"[^"]*"|;[^\r\n]*')
_BRACKET = re.compile(r'"[^"]*"|[][]')
_PAIR = re.compile(rf"\[\s*(.*?)\s*,\s*(%{NAME})\s*\]")
_PREDS = re.compile(r"(?<=; preds = )[^\r\n]*")


def rewrite(source: Source, model: Model, result: Function) -> tuple[str, dict[str, str]]:
    """The new body, and the new numbers of its unnamed values, which have to rise through the function."""
    writer = _Writer(source, model, result)
    return "".join(writer.parts()), writer.numbers


def _numbers(result: Function, predicate: str) -> list[tuple[int, ...]]:
    """What the search has said of the result."""
    rows = result.facts.get(predicate, ())
    return [tuple(ref.number for ref in row if isinstance(ref, Ref)) for row in rows]


def _spelled(name: str) -> str:
    return f"%{name}" if _BARE.fullmatch(name) else f'%"{name}"'


def _phi_parts(code: str) -> tuple[str, dict[str, str], str]:
    """The text ahead of a phi's pairs, the value for each predecessor, and the text after them."""
    pairs, depth, start = list[re.Match[str]](), 0, 0
    for found in _BRACKET.finditer(code):
        start = found.start() if depth == 0 else start
        depth += {"[": 1, "]": -1}.get(found[0], 0)
        if depth == 0 and (pair := _PAIR.fullmatch(code, start, found.end())):
            pairs = [*pairs, pair] if pairs and code[pairs[-1].end() : start].strip() == "," else [pair]
    return code[: pairs[0].start()], {pair[2]: pair[1] for pair in pairs}, code[pairs[-1].end() :]


class _Writer:
    def __init__(self, source: Source, model: Model, result: Function) -> None:
        assert result.schedule is not None and model.function.schedule is not None
        self._source, self._model, self._result = source, model, result
        # Phis that nothing uses any longer, each with the value that it passed on.
        self._bypassed = {row[0]: row[1] for row in _numbers(result, "bypassed")}
        order = [[node for node in nodes if node not in self._bypassed] for nodes in result.schedule.order]
        self._given, self._schedule = model.function, Schedule(order, result.schedule.layout)
        self._was, self._now = model.function.schedule.places(), self._schedule.places()
        self._flow = Flow(result)
        # For each node, the one that was read, which it is or derives from.
        self._roots = list(range(len(self._given.nodes)))
        for index, node in enumerate(result.nodes[len(self._roots) :], len(self._roots)):
            self._roots.append(index if node.origin is None else self._roots[node.origin])
        self._labels = [block.name for block in result.blocks]
        self._names = [node.name for node in result.nodes]
        self._name_new_ones()
        self.numbers = self._renumber()

    def _item(self, node: int) -> Item | None:
        """None for an argument, an invoke's result on its edge, and the jump that ends a new block."""
        root = self._roots[node]
        return self._model.items[root] if root < len(self._model.items) else None

    # ---- Names ----

    def _name_new_ones(self) -> None:
        """What derives from an unnamed value or block is unnamed too."""
        taken = {*self._model.values, *self._labels[: len(self._given.blocks)]}
        for names, first in ((self._labels, len(self._given.blocks)), (self._names, len(self._given.nodes))):
            for index in range(first, len(names)):
                stem = names[index].removeprefix("%").replace('"', "")
                choices = (_spelled(f"{stem}{number or ''}") for number in count())
                names[index] = "%0" if stem[:1].isdecimal() else next(n for n in choices if n not in taken)
                taken.add(names[index])

    def _renumber(self) -> dict[str, str]:
        unnamed: list[tuple[list[str], int, bool]] = []
        for block in self._schedule.layout:
            unnamed.append((self._labels, block, block < len(self._given.blocks)))
            written = (node for node in self._schedule.order[block] if self._item(node))
            unnamed += [(self._names, node, node < len(self._given.nodes)) for node in written]
        unnamed = [(names, index, is_old) for names, index, is_old in unnamed if is_number(names[index])]
        read = (self._given.blocks, self._given.nodes[: len(self._model.items)])
        given = (entity.name for entities in read for entity in entities)
        first = min(
            (int(name[1:]) for name in given if is_number(name)),
            default=sum(map(is_number, self._model.text.parameters)),
        )
        numbers = {}
        for number, (names, index, is_old) in enumerate(unnamed, first):
            if is_old:
                numbers[names[index]] = f"%{number}"
            names[index] = f"%{number}"
        for node in range(len(self._model.items), len(self._given.nodes)):
            self._names[node] = numbers.get(self._names[node], self._names[node])
        return numbers

    # ---- Text ----

    def parts(self) -> Iterator[str]:
        nodes, newline = self._result.nodes, self._source.newline
        for block in self._schedule.layout:
            yield self._label(block)
            for node in self._schedule.order[block]:
                if item := self._item(node):
                    if node < len(self._given.nodes):
                        yield respelled(self._source.text[item.start : item.code_start], self.numbers)
                    yield self._instruction(node, item, block)
            members = self._schedule.order[block]
            if not any(nodes[node].role is Role.TERMINATOR and self._item(node) for node in members[::-1]):
                (target,) = self._result.blocks[block].succs
                yield f"  br label {self._labels[target]}{newline}"

    @cached_property
    def _given_preds(self) -> list[list[int]]:
        return Flow(self._given).preds

    def _label(self, block: int) -> str:
        name, newline = self._labels[block][1:], self._source.newline
        if block >= len(self._given.blocks):
            return f"{newline}{name}:{newline}"
        item, text = self._model.text.blocks[block].label, self._source.text
        if not item.code:
            return respelled(text[item.start : item.end], self.numbers)
        line = respelled(text[item.code_start : item.end], self.numbers)
        if name.isdecimal():
            line = re.sub(r"\d+", name, line, count=1)
        if (preds := self._flow.preds[block]) != self._given_preds[block]:
            line = _PREDS.sub(lambda _: ", ".join(self._labels[pred] for pred in preds), line)
        return respelled(text[item.start : item.code_start], self.numbers) + line

    def _instruction(self, index: int, item: Item, block: int) -> str:
        node, old = self._result.nodes[index], self._given.nodes[self._roots[index]]
        text, renamed = self._source.text[item.code_start : item.end], dict[str, str]()
        if index != self._roots[index] and item.result:
            renamed[item.result] = self._names[index]
        if node.role is Role.PHI and (renamed or set(node.incoming) != set(old.incoming)):
            return self._phi(index, item, block, renamed)
        for before, after in zip(old.inputs, node.inputs, strict=False):
            if before != after:
                renamed[self._given.nodes[before].name] = self._names[after]
        if is_debug(item):
            renamed = self._values_in_reach(index, item)
        elif node.role is Role.ORDINARY and self._has_moved(index):
            text = without_local_claims(text, self._is_speculated(index))
        text = self._respelled(text, renamed)
        succs = self._result.blocks[block].succs
        if (
            node.role is Role.TERMINATOR
            and succs != self._given.blocks[self._was[self._roots[index]][0]].succs
        ):
            targets = (self._labels[succ] for succ in succs)
            text = _TARGET.sub(lambda found: found[1] + next(targets) if found[1] else found[0], text)
        return text

    def _respelled(self, text: str, renamed: dict[str, str]) -> str:
        """The block of a blockaddress may be another function's; the document sees to those."""
        if "blockaddress" in text:
            text = BLOCK_ADDRESS.sub(lambda found: f"{found[1]}\0{found[3][1:]}", text)
        if not renamed:
            return respelled(text, self.numbers).replace("\0", "%")
        renamed = renamed | {f'%"{old[1:]}"': new for old, new in renamed.items() if not is_number(old)}
        names = {name: renamed.get(name) or self.numbers.get(name, name) for name in locals_in(text)}
        return respelled(text, names).replace("\0", "%")

    def _phi(self, index: int, item: Item, block: int, renamed: dict[str, str]) -> str:
        """A predecessor is listed once for each of its edges."""
        head, values, tail = _phi_parts(item.code)
        old = self._given.nodes[self._roots[index]].incoming
        constants = {value: values[self._given.blocks[pred].name] for pred, value in old}
        pairs = [
            f"[ {self._names[value] if isinstance(value, int) else constants.get(value, value)}, {self._labels[pred]} ]"
            for pred, value in self._result.nodes[index].incoming
            for _ in range(self._result.blocks[pred].succs.count(block))
        ]
        return f"{self._respelled(head, renamed)}{', '.join(pairs)}{tail}{self._source.newline}"

    # ---- What a move changes ----

    @cached_property
    def _writes_ahead(self) -> list[dict[int, int]]:
        """Before and after: for each node, how many writes its block has ahead of it."""
        counts: list[dict[int, int]] = []
        for schedule in (self._given.schedule, self._schedule):
            assert schedule is not None
            counts.append({})
            for members in schedule.order:
                seen = 0
                for node in members:
                    counts[-1][node] = seen
                    seen += Effect.WRITES in self._result.nodes[node].effects
        return counts

    def _has_moved(self, node: int) -> bool:
        root, (before, after) = self._roots[node], self._writes_ahead
        return self._was[root][0] != self._now[node][0] or before[root] != after[node]

    def _is_speculated(self, node: int) -> bool:
        """Whether it may now run where it did not. What `sure_to_run` lists was lifted, but onto no new path."""
        root, (before, after) = self._roots[node], self._writes_ahead
        if node in self._sure_to_run:
            return False
        home, block = self._was[root][0], self._now[node][0]
        if home == block:
            return after[node] < before[root]
        return not self._flow.dominators.is_ancestor(home, block)

    @cached_property
    def _sure_to_run(self) -> set[int]:
        return {node for (node,) in _numbers(self._result, "sure_to_run")}

    @cached_property
    def _copies(self) -> dict[int, list[int]]:
        copies: dict[int, list[int]] = defaultdict(list)
        for node in range(len(self._given.nodes), len(self._roots)):
            if self._result.nodes[node].role is not Role.PHI:
                copies[self._roots[node]].append(node)
        return copies

    def _values_in_reach(self, record: int, item: Item) -> dict[str, str]:
        """A debug record that lost its value takes a copy, or else says that the variable is not available."""

        def reaches(value: int, places: Places) -> bool:
            ahead, here = places.get(value, (ENTRY, 0)), places[record]
            return (
                ahead < here if ahead[0] == here[0] else self._flow.dominators.is_ancestor(ahead[0], here[0])
            )

        renamed = {}
        for name in locals_in(item.code):
            value = self._model.values.get(name)
            if value is None:
                continue
            if value in self._bypassed or (reaches(value, self._was) and not reaches(value, self._now)):
                value = self._bypassed.get(value, value)
                copies = (value, *self._copies[value])
                serving = (self._names[copy] for copy in copies if reaches(copy, self._now))
                renamed[name] = next(serving, "undef")
        return renamed
