"""The edits that are worth trying on a function, in kinds. Those that cut most come first.

Each method of `Edits` lists one kind. An edit is a call of a method of `Reduction`, and need not give a valid function:
the rules judge that afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.formats.reduce import ReductionWriter
from declsched.hunting.reduction import Reduction, members_of
from declsched.ir.model import ENTRY, Function, Role

_MOST_TARGETS, _MOST_BYPASSED_TARGETS, _MOST_OPERANDS = 4, 2, 3  # to try, of one branch or node


class Simplification(NamedTuple):
    """A call of a method of `Reduction`, on nodes or else on blocks."""

    method: str
    arguments: tuple[int | tuple[int, ...] | None, ...]

    def __call__(self, reduction: Reduction) -> None:
        getattr(reduction, self.method)(*self.arguments)

    def renumbered(self, nodes: Mapping[int, int], blocks: Mapping[int, int]) -> Simplification | None:
        """The same edit of another version, or None if that lacks something which it names."""
        numbers = nodes if self.method in ("remove", "empty") else blocks
        arguments = list(self.arguments)
        try:
            for at, argument in enumerate(self.arguments):
                if isinstance(argument, tuple):
                    arguments[at] = tuple(numbers[number] for number in argument)
                elif argument is not None and not (at and self.method == "drop_case"):  # a position
                    arguments[at] = numbers[argument]
        except KeyError:
            return None
        return Simplification(self.method, tuple(arguments))


def _edit(method: str, *arguments: int | tuple[int, ...] | None) -> Simplification:
    return Simplification(method, arguments)


class Edits:
    def __init__(self, function: Function, index: int, writer: ReductionWriter) -> None:
        self._function, self._index, self._writer, self._flow = function, index, writer, Flow(function)
        self._blocks = list(enumerate(function.blocks))

    def reduction(self) -> Reduction:
        return Reduction(self._function, lambda node: self._writer.has_constants(self._index, node))

    def _removable(self) -> list[int]:
        """Users before their inputs."""
        nodes = self._function.nodes
        listed = dict.fromkeys(chain(*members_of(self._function), range(len(nodes))))
        return [
            node
            for node in reversed(listed)
            if nodes[node].role not in (Role.MERGE, Role.TERMINATOR)
            and self._writer.is_removable(self._index, node)
        ]

    def bodies(self) -> Iterator[Simplification]:
        if (nodes := self._removable()) or len(self._blocks) > 1:
            yield _edit("empty", tuple(nodes))

    def constructs(self) -> Iterator[Simplification]:
        for region in self._function.regions:
            yield _edit("drop_region", region.entry)
        for merge in self._function.merges:
            yield _edit("skip", merge.header, merge.block)

    def returns(self) -> Iterator[Simplification]:
        """At the top level of a structured function, as a return elsewhere leaves the merge block behind."""
        tree, merges = self._flow.structural_dominators, self._function.merges
        on_top = {ENTRY, *(merge.block for merge in merges)} if merges else tree
        for index, block in self._blocks:
            if block.succs and index in on_top:
                yield _edit("jump", index, None)

    def first_targets(self) -> Iterator[Simplification]:
        """A branch becomes a jump."""
        for index, block in self._blocks:
            if len(block.succs) > 1 or block.switch:
                yield _edit("jump", index, block.succs[0])

    def other_targets(self) -> Iterator[Simplification]:
        for index, block in self._blocks:
            for succ in dict.fromkeys(block.succs[1:_MOST_TARGETS]):
                yield _edit("jump", index, succ)

    def cases(self) -> Iterator[Simplification]:
        for index, block in self._blocks:
            if block.switch:
                for position in range(1, len(block.succs)):
                    yield _edit("drop_case", index, position)

    def loops(self) -> Iterator[Simplification]:
        tree = self._flow.structural_dominators
        for merge in self._function.merges:
            if merge.continue_target is not None:
                latches = [
                    pred for pred in self._flow.preds[merge.header] if tree.is_ancestor(merge.header, pred)
                ]
                yield _edit("run_once", merge.header, merge.block, tuple(latches))

    def joins(self) -> Iterator[Simplification]:
        for index, block in self._blocks:
            if len(block.succs) == 1:
                (succ,) = block.succs
                if self._flow.preds[succ] == [index] and succ not in (index, ENTRY):
                    yield _edit("join", index, succ)

    def bypasses(self) -> Iterator[Simplification]:
        roots = {ENTRY, *(region.entry for region in self._function.regions)}
        for index, block in self._blocks:
            if index not in roots:
                for succ in dict.fromkeys(block.succs[:_MOST_BYPASSED_TARGETS]):
                    yield _edit("bypass", index, succ)

    def ends(self) -> Iterator[Simplification]:
        """Blocks that nothing leads to, or that lead nowhere."""
        kept = {ENTRY, *(block for region in self._function.regions for block in region)}
        for index, block in self._blocks:
            if index not in kept and not (block.succs and index in self._flow.dominators):
                yield _edit("drop", index)

    def arms(self) -> Iterator[Simplification]:
        """One arm of a construct goes straight to its merge block, or in a loop to its continue target."""
        for merge in self._function.merges:
            for succ in dict.fromkeys(self._flow.succs[merge.header]):
                if succ not in merge.operands:
                    yield _edit("redirect", merge.header, succ, merge.operands[-1])

    def merges(self) -> Iterator[Simplification]:
        yield from (_edit("unmerge", merge.header) for merge in self._function.merges)

    def endings(self) -> Iterator[Simplification]:
        """A terminator that does more than jump or return."""
        for index, block in self._blocks:
            if len(block.succs) < 2:
                yield _edit("jump", index, next(iter(block.succs), None))

    def nodes(self) -> Iterator[Simplification]:
        yield from (_edit("remove", node) for node in self._removable())

    def first_operands(self) -> Iterator[Simplification]:
        return self._operands(slice(1))

    def other_operands(self) -> Iterator[Simplification]:
        return self._operands(slice(1, _MOST_OPERANDS))

    def _operands(self, which: slice) -> Iterator[Simplification]:
        """A node gives way to one of its own inputs."""
        for index in self._removable():
            node, wanted = self._function.nodes[index], self._writer.type_of(self._index, index)
            if not wanted:
                continue
            operands = dict.fromkeys(node.operands)
            alike = [operand for operand in operands if self._writer.type_of(self._index, operand) == wanted]
            for operand in alike[which]:
                yield _edit("remove", index, operand)


EditKind = Callable[[Edits], Iterator[Simplification]]
OF_BLOCKS: tuple[EditKind, ...] = (
    Edits.returns,
    Edits.constructs,
    Edits.first_targets,
    Edits.other_targets,
    Edits.loops,
    Edits.joins,
)
OF_NODES: tuple[EditKind, ...] = (Edits.nodes, Edits.first_operands, Edits.other_operands)
FINE: tuple[EditKind, ...] = (
    Edits.bypasses,
    Edits.ends,
    Edits.cases,
    Edits.arms,
    Edits.merges,
    Edits.endings,
)
