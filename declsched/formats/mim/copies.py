"""Writes each copy of a `let` beside its original. From there it moves as any other `let` does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from declsched.formats.mim.functions import MimModel, groups
from declsched.formats.mim.parser import ParsedProgram
from declsched.formats.mim.syntax import Binding, Body, Let, fresh_name
from declsched.ir.model import Function, Schedule
from declsched.support.text import Source

Changes = Sequence[tuple[MimModel, Function]]


def with_copies(program: ParsedProgram, changes: Changes) -> tuple[ParsedProgram, Changes]:
    """A program that already has the copies, and the same schedules in its terms."""
    if all(len(result.nodes) == len(model.sources) for model, result in changes):
        return program, changes
    copier = _Copier(program)
    copies = [copier.add(model, result) for model, result in changes]
    grown = ParsedProgram(Source(program.source.encode(copier.text())))
    grown_body = dict(zip(program.bodies, grown.bodies, strict=True))
    group_of = {body: bodies for bodies in groups(grown) for body in bodies}
    translated = []
    for (model, result), named in zip(changes, copies, strict=True):
        other = MimModel(grown, group_of[grown_body[model.bodies[0]]])
        translated.append((other, _translated(model, result, other, named)))
    return grown, translated


def _translated(model: MimModel, result: Function, other: MimModel, copies: dict[str, int]) -> Function:
    """The copies are known by their names, and all else has kept its order."""
    assert result.schedule is not None
    originals, numbers = count(), {}
    for index, source in enumerate(other.sources):
        names = (
            [binding.name for binding in source.names if binding.name in copies]
            if isinstance(source, Let)
            else []
        )
        numbers[copies[names[0]] if names else next(originals)] = index
    order = [[numbers[node] for node in nodes] for nodes in result.schedule.order]
    blocks = other.function.blocks if result.blocks == model.function.blocks else result.blocks
    return replace(other.function, blocks=blocks, schedule=Schedule(order, result.schedule.layout))


class _Copier:
    def __init__(self, program: ParsedProgram) -> None:
        self._program, self._tokens = program, program.tokens
        self._taken = {*program.bindings, *(use.name for use in program.uses)}
        self._edits: list[tuple[int, int, str]] = []  # from, to, and the new text

    def add(self, model: MimModel, result: Function) -> dict[str, int]:
        """Returns the node of each new name."""
        sources, names = list(model.sources), dict[int, dict[Binding, str]]()
        for index, node in enumerate(result.nodes[len(sources) :], len(sources)):
            assert node.origin is not None
            sources.append(let := sources[node.origin])
            assert isinstance(let, Let)
            names[index] = {
                old: fresh_name(old.name + "_", self._taken) for old in let.names if old.name != "_"
            }
        for index, source in enumerate(sources):
            if not isinstance(source, Let | Body):
                continue
            serving = (names.get(value, {}) for value in (*result.nodes[index].inputs, index))
            spelling = {binding: name for renames in serving for binding, name in renames.items()}
            renamed = [(use.token, use.binding) for use in source.uses]
            renamed += [(binding.token, binding) for binding in names.get(index, ())]
            edits = [self._renaming(at, of, spelling[of]) for at, of in renamed if of and of in spelling]
            self._edits += (
                [self._beside(source, edits)] if isinstance(source, Let) and index in names else edits
            )
        return {name: index for index, renames in names.items() for name in renames.values()}

    def _renaming(self, token: int, binding: Binding, name: str) -> tuple[int, int, str]:
        start = self._tokens[token].start + self._tokens[token].text.index(binding.name)
        return start, start + len(binding.name), name

    def _beside(self, let: Let, edits: list[tuple[int, int, str]]) -> tuple[int, int, str]:
        """On the side where the copy cannot see the original, which may hide a name that both use."""
        source, first, last = self._program.source, self._tokens[let.start], self._tokens[let.end - 1]
        end = last.start + len(last.text)
        line = source.text[source.line_starts[source.line_of(first.start) - 1] : first.start]
        text = source.newline + line[: len(line) - len(line.lstrip())] + self._edited(first.start, end, edits)
        assert let.parent is not None
        if let in let.parent.items[let.parent.where_from :]:
            return end, end, f";{text}"
        return first.cut, first.cut, f"{text};"

    def _edited(self, start: int, end: int, edits: list[tuple[int, int, str]]) -> str:
        text, parts = self._program.source.text, []
        for begin, stop, new in sorted(edits):
            parts += [text[start:begin], new]
            start = stop
        return "".join(parts) + text[start:end]

    def text(self) -> str:
        return self._edited(0, len(self._program.source.text), self._edits)
