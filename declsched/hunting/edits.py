"""The edits that are worth trying on a function, in kinds. Those that cut most come first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import methodcaller

from declsched.analysis.flow import Flow
from declsched.formats.reduce import ReductionWriter
from declsched.hunting.reduction import Reduction, members_of
from declsched.ir.model import ENTRY, Function, Role

Edit = Callable[[Reduction], None]


class Edits:
    def __init__(self, function: Function, index: int, writer: ReductionWriter) -> None:
        self._function, self._index, self._writer, self._flow = function, index, writer, Flow(function)
        self._blocks = list(enumerate(function.blocks))

    def reduction(self) -> Reduction:
        return Reduction(self._function, lambda node: self._writer.has_constants(self._index, node))

    def _removable(self) -> list[int]:
        """Users before their inputs."""
        nodes = self._function.nodes
        listed = dict.fromkeys(
            [*(node for members in members_of(self._function) for node in members), *range(len(nodes))]
        )
        return [
            node
            for node in reversed(listed)
            if nodes[node].role not in (Role.MERGE, Role.TERMINATOR)
            and self._writer.is_removable(self._index, node)
        ]

    def bodies(self) -> Iterator[Edit]:
        if (nodes := self._removable()) or len(self._blocks) > 1:
            yield methodcaller("empty", nodes)

    def constructs(self) -> Iterator[Edit]:
        yield from (methodcaller("drop_region", region.entry) for region in self._function.regions)
        yield from (methodcaller("skip", merge.header, merge.block) for merge in self._function.merges)

    def returns(self) -> Iterator[Edit]:
        """At the top level of a structured function, as a return elsewhere leaves the merge block behind."""
        tree, merges = self._flow.structural_dominators, self._function.merges
        on_top = {ENTRY, *(merge.block for merge in merges)} if merges else tree
        yield from (
            methodcaller("jump", index, None)
            for index, block in self._blocks
            if block.succs and index in on_top
        )

    def first_ways(self) -> Iterator[Edit]:
        yield from (
            methodcaller("jump", at, block.succs[0])
            for at, block in self._blocks
            if block.succs[1:] or block.switch
        )

    def other_ways(self) -> Iterator[Edit]:
        for index, block in self._blocks:
            yield from (methodcaller("jump", index, succ) for succ in dict.fromkeys(block.succs[1:4]))

    def cases(self) -> Iterator[Edit]:
        for index, block in ((index, block) for index, block in self._blocks if block.switch):
            yield from (methodcaller("drop_case", index, position) for position in range(1, len(block.succs)))

    def loops(self) -> Iterator[Edit]:
        tree = self._flow.structural_dominators
        for merge in (merge for merge in self._function.merges if merge.continue_target is not None):
            latches = [
                pred for pred in self._flow.preds[merge.header] if tree.is_ancestor(merge.header, pred)
            ]
            yield methodcaller("run_once", merge.header, merge.block, latches)

    def joins(self) -> Iterator[Edit]:
        for index, block in self._blocks:
            if len(block.succs) == 1 and self._flow.preds[block.succs[0]] == [index] != [block.succs[0]] != [
                ENTRY
            ]:
                yield methodcaller("join", index, block.succs[0])

    def bypasses(self) -> Iterator[Edit]:
        roots = {ENTRY, *(region.entry for region in self._function.regions)}
        for index, block in self._blocks:
            yield from (
                methodcaller("bypass", index, succ)
                for succ in dict.fromkeys(block.succs[:2])
                if index not in roots
            )

    def ends(self) -> Iterator[Edit]:
        """Blocks that nothing leads to, or that lead nowhere."""
        kept = {ENTRY, *(block for region in self._function.regions for block in region)}
        for index, block in self._blocks:
            if index not in kept and not (block.succs and index in self._flow.dominators):
                yield methodcaller("drop", index)

    def arms(self) -> Iterator[Edit]:
        for merge in self._function.merges:
            for succ in dict.fromkeys(self._flow.succs[merge.header]):
                if succ not in merge.operands:
                    yield methodcaller("redirect", merge.header, succ, merge.operands[-1])

    def merges(self) -> Iterator[Edit]:
        yield from (methodcaller("unmerge", merge.header) for merge in self._function.merges)

    def endings(self) -> Iterator[Edit]:
        """A terminator that does more than jump or return."""
        for index, block in self._blocks:
            if len(block.succs) < 2:
                yield methodcaller("jump", index, next(iter(block.succs), None))

    def nodes(self) -> Iterator[Edit]:
        yield from (methodcaller("remove", node) for node in self._removable())

    def first_operands(self) -> Iterator[Edit]:
        return self._operands(slice(1))

    def other_operands(self) -> Iterator[Edit]:
        return self._operands(slice(1, 3))

    def _operands(self, which: slice) -> Iterator[Edit]:
        """A node gives way to one of its own inputs."""
        for index in self._removable():
            node, wanted = self._function.nodes[index], self._writer.type_of(self._index, index)
            operands = dict.fromkeys(
                [*node.inputs, *(value for _, value in node.incoming if isinstance(value, int))]
            )
            alike = [
                each for each in operands if wanted and self._writer.type_of(self._index, each) == wanted
            ]
            yield from (methodcaller("remove", index, each) for each in alike[which])


EditKind = Callable[[Edits], Iterator[Edit]]
OF_BLOCKS: tuple[EditKind, ...] = (
    Edits.returns,
    Edits.constructs,
    Edits.first_ways,
    Edits.other_ways,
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
