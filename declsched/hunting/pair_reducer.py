"""Shrinks both versions of a program, while `compare` gives the same rule and cause on what is left.

The search is that of reducer.py, with its edits. But no tool makes the later version anew, and two files that are cut
apart from each other soon have nothing in common. So an edit is made in both at once, at the places that alignment.py
lines up. One version alone only loses empty blocks, and nodes that the other lacks and that nothing in both depends on.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from declsched.api.comparison import Comparison
from declsched.api.program import Program, load
from declsched.formats.workbench import reduction_writer_of
from declsched.hunting import edits
from declsched.hunting.alignment import Alignment, aligned
from declsched.hunting.bisection import chunks
from declsched.hunting.edits import EditKind, Edits, Simplification
from declsched.hunting.reducer import FEW_GRAPH_EDITS, are_valid, edited, size_of
from declsched.hunting.reduction import members_of
from declsched.hunting.signatures import FailureKind, FunctionFailure, failures_of
from declsched.ir.model import Function, Role
from declsched.support.errors import InputError
from declsched.support.graphs import reachable

_Placed = tuple[int, Simplification]  # with the index of its function


class Pair(NamedTuple):
    before: Program
    after: Program

    def failures(self) -> list[FunctionFailure]:
        comparison = Comparison(self.before, self.after)
        return failures_of(self.after._functions, comparison.outcomes())


class _PairEdit(NamedTuple):
    before: _Placed | None
    after: _Placed | None


def shrink_pair(
    pair: Pair, known: list[FunctionFailure], failure: FunctionFailure, on_step: Callable[[Pair], None]
) -> None:
    """`known` is all that is wrong or undecided in the pair. `on_step` hears of each smaller one."""
    _PairReducer(pair, known, failure, on_step).run()


class _Side:
    def __init__(self, program: Program) -> None:
        self.program, self.writer = program, reduction_writer_of(program._document)
        self.edits = {
            index: Edits(function, index, self.writer)
            for index, function in enumerate(program._functions)
            if not function.skipped
        }

    def edited(self, chosen: list[_Placed]) -> bytes | None:
        return edited(self.writer, self.edits, chosen) if chosen else self.program.to_bytes()


class _PairReducer:
    def __init__(
        self,
        pair: Pair,
        known: list[FunctionFailure],
        failure: FunctionFailure,
        on_step: Callable[[Pair], None],
    ) -> None:
        self._failure, self._on_step = failure, on_step
        self._known = {found.signature for found in known}
        self._tried: set[int] = set()  # hashes of candidates
        self._adopt(pair)

    def _adopt(self, pair: Pair) -> None:
        self._best, self._old, self._new = pair, _Side(pair.before), _Side(pair.after)
        partners = Comparison(*pair).partners
        self._partners = {
            new: old for new, old in partners.items() if new in self._new.edits and old in self._old.edits
        }
        self._alignments: dict[int, Alignment] = {}

    def run(self) -> None:
        self._bisect(self._other_bodies)
        self._trim()
        before = None
        while before is not self._best:
            before = self._best
            self._bisect(partial(self._listed, Edits.bodies))
            for kind in (*edits.OF_BLOCKS, *edits.OF_NODES, *edits.FINE):
                self._bisect(partial(self._listed, kind), 0 if kind in edits.OF_NODES else FEW_GRAPH_EDITS)
            self._trim()

    def _bisect(self, listed: Callable[[], list[_PairEdit]], few: int = 0) -> None:
        for chunk in chunks(listed, lambda: self._best, few):
            olds = [edit.before for edit in chunk if edit.before]
            news = [edit.after for edit in chunk if edit.after]
            self._consider(self._old.edited(olds), self._new.edited(news))

    def _trim(self) -> None:
        """What is left out may have been all that needed something else."""
        before = None
        while before is not self._best:
            before = self._best
            for spares in chunks(self._spares, lambda: self._best):
                writers = self._old.writer, self._new.writer
                self._consider(
                    *(writer.without(set(writer.spares()).intersection(spares)) for writer in writers)
                )

    def _spares(self) -> list[Hashable]:
        return list(dict.fromkeys([*self._new.writer.spares(), *self._old.writer.spares()]))

    # ---- Edits of both ----

    def _other_bodies(self) -> list[_PairEdit]:
        functions = self._best.after._functions
        return [
            edit
            for edit in self._listed(Edits.bodies)
            if edit.after is None or functions[edit.after[0]].name != self._failure.function
        ]

    def _listed(self, kind: EditKind) -> list[_PairEdit]:
        found = [edit for new, old in self._partners.items() for edit in self._of_function(kind, old, new)]
        for old in self._old.edits.keys() - self._partners.values():
            found += [_PairEdit((old, edit), None) for edit in kind(self._old.edits[old])]
        for new in self._new.edits.keys() - self._partners.keys():
            found += [_PairEdit(None, (new, edit)) for edit in kind(self._new.edits[new])]
        return found

    def _of_function(self, kind: EditKind, old: int, new: int) -> Iterator[_PairEdit]:
        olds, news = list(kind(self._old.edits[old])), list(kind(self._new.edits[new]))
        if kind is Edits.bodies:
            if olds or news:
                yield _PairEdit((old, olds[0]) if olds else None, (new, news[0]) if news else None)
            return
        if not olds and not news:
            return
        if new not in self._alignments:
            self._alignments[new] = aligned(self._best.before._document, old, self._best.after._document, new)
        alignment, earlier_edits = self._alignments[new], set(olds)
        before, after = self._best.before._functions[old], self._best.after._functions[new]
        for edit in news:
            old_edit = edit.renumbered(alignment.nodes, _with_targets(edit, alignment, before, after))
            if old_edit is not None and old_edit in earlier_edits:
                yield _PairEdit((old, old_edit), (new, edit))
        old_spare = _spare_nodes(before, alignment.nodes.values())
        new_spare = _spare_nodes(after, alignment.nodes)
        yield from (_PairEdit(None, (new, edit)) for edit in news if _is_harmless(edit, after, new_spare))
        yield from (_PairEdit((old, edit), None) for edit in olds if _is_harmless(edit, before, old_spare))

    # ---- Candidates ----

    def _consider(self, before: bytes | None, after: bytes | None) -> None:
        if before is None or after is None or hash((before, after)) in self._tried:
            return
        self._tried.add(hash((before, after)))
        try:
            pair = Pair(
                load(before, format=self._best.before.format), load(after, format=self._best.after.format)
            )
            if _size(pair) < _size(self._best) and self._fails_alike(pair) and are_valid([pair.before])[0]:
                self._adopt(pair)
                self._on_step(pair)
        except InputError:  # such as a region that has lost its exit
            return

    def _fails_alike(self, pair: Pair) -> bool:
        """The name of a function may go with the debug information. No edit may add a fault of its own."""
        failures = pair.failures()
        if any(
            found.signature.kind is FailureKind.WRONG and found.signature not in self._known
            for found in failures
        ):
            return False
        if any(function.name == self._failure.function for function in pair.after._functions):
            return self._failure in failures
        return any(found.signature == self._failure.signature for found in failures)


def _size(pair: Pair) -> list[int]:
    return [one + other for one, other in zip(size_of(pair.before), size_of(pair.after), strict=True)]


def _with_targets(
    edit: Simplification, alignment: Alignment, before: Function, after: Function
) -> Mapping[int, int]:
    """The earlier block for each later one. A target of a branch that has none, as on a split edge, goes by its position."""
    block, *_ = edit.arguments
    if edit.method != "jump" or not isinstance(block, int) or block not in alignment.blocks:
        return alignment.blocks
    olds, news = before.blocks[alignment.blocks[block]].succs, after.blocks[block].succs
    if len(olds) != len(news):
        return alignment.blocks
    split = {new: old for new, old in zip(news, olds, strict=True) if alignment.blocks.get(new) not in olds}
    return ChainMap(split, alignment.blocks)


def _spare_nodes(function: Function, matched: Collection[int]) -> set[int]:
    """Those that only this version has, and whose values nothing that both have depends on. Also dead code."""
    ends = [index for index, node in enumerate(function.nodes) if node.role is Role.TERMINATOR]
    needed = reachable(lambda node: function.nodes[node].operands, [*matched, *ends])
    used = {operand for node in function.nodes for operand in node.operands}
    dead = {index for index, node in enumerate(function.nodes) if index not in used and not node.effects}
    return set(range(len(function.nodes))).difference(needed) | dead


def _is_harmless(edit: Simplification, function: Function, spare: set[int]) -> bool:
    """Whether one version alone can take it, without losing what the two have in common."""
    subject, *_ = edit.arguments
    if edit.method == "bypass" and isinstance(subject, int):
        is_empty = all(
            function.nodes[node].role is not Role.ORDINARY for node in members_of(function)[subject]
        )
        return is_empty and len(function.blocks[subject].succs) == 1
    return edit.method == "join" or (edit.method == "remove" and subject in spare)
