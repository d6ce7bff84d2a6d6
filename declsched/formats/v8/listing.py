"""V8's text form of a schedule."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from declsched.formats.sizes import refuse_large
from declsched.formats.v8.graph import SeaOfNodes, Vertex
from declsched.support.errors import InputError
from declsched.support.text import clipped

_HEADER = re.compile(r"--- BLOCK B(\d{1,9})( id-?\d+)?( \(deferred\))?(?: <- (B\d{1,9}(?:, B\d{1,9})*))? ---")
_GOTO = re.compile(r"\s*Goto -> B(\d{1,9})")
_NODE = re.compile(r"\s*(\d{1,9}): (\w+)")
_REST = re.compile(r"(?:\((\d{1,9}(?:, \d{1,9})*)\))?(?: -> (B\d{1,9}(?:, B\d{1,9})*)| : .*)?")


@dataclass(slots=True)
class Entry:
    """One node's line."""

    id: int
    mnemonic: str
    text: str
    operator_end: int = 0  # where the mnemonic and its parameters end
    inputs: list[int] = field(default_factory=list)
    origin: int | None = None  # the graph node that it is, or is a clone of
    is_terminator: bool = False


@dataclass(slots=True)
class ListedBlock:
    number: int
    text: str
    is_deferred: bool
    preds: list[int]
    succs: list[int] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    has_id: bool = True


def parse(text: object, graph: SeaOfNodes) -> list[ListedBlock]:
    refuse_large(str(text).count("--- BLOCK B"))
    blocks: list[ListedBlock] = []
    for number, line in enumerate(str(text).replace("\r", "").split("\n"), 1):
        if header := _HEADER.fullmatch(line.strip()):
            blocks.append(
                ListedBlock(
                    int(header[1]), line, bool(header[3]), _numbers(header[4]), has_id=bool(header[2])
                )
            )
        elif blocks and (goto := _GOTO.fullmatch(line.rstrip())):
            blocks[-1].succs = [int(goto[1])]
        elif blocks and (node := _NODE.match(line)):
            blocks[-1].entries.append(Entry(int(node[1]), node[2], line.rstrip(), node.end()))
        elif line.strip():
            raise InputError(f"line {number} of this schedule is not understood: '{clipped(line.strip())}'")
    if not blocks:
        raise InputError("this schedule has no blocks")
    _read_inputs(blocks, graph)
    return blocks


def _numbers(text: str | None) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text or "")]


def _read_inputs(blocks: list[ListedBlock], graph: SeaOfNodes) -> None:
    """A clone has an id that the graph lacks. It is known by the input that it stands in for."""
    lines = [(block, entry) for block in blocks for entry in block.entries]
    clones = {entry.id: (block, entry) for block, entry in lines if entry.id not in graph.everything}
    pending = [(block, entry, entry.id) for block, entry in lines if entry.id in graph.everything]
    while pending:
        block, entry, origin = pending.pop()
        entry.origin, wanted = origin, graph.everything[origin].inputs
        _read_rest(block, entry, len(wanted))
        pending += [
            (*clones.pop(id), source)
            for id, source in zip(entry.inputs, wanted, strict=False)
            if id in clones
        ]
    for block, entry in lines:
        if entry.origin is None:
            _read_rest(block, entry, None)


def _read_rest(block: ListedBlock, entry: Entry, count: int | None) -> None:
    """Parameters and types can hold any text, so each closing bracket is tried as the operator's end."""
    text, start = entry.text, entry.operator_end
    has_parameters = text[start : start + 1] in ("[", "<")
    ends = (found.end() for found in re.finditer(r"[\]>]", text)) if has_parameters else [start]
    readings = [found for end in ends if (found := _REST.fullmatch(text, end))]
    if not readings:
        raise InputError(f"this line of the schedule is not understood: '{clipped(text.strip())}'")
    found = next((part for part in readings if len(_numbers(part[1])) == count), readings[0])
    entry.operator_end, entry.inputs, entry.is_terminator = found.start(), _numbers(found[1]), bool(found[2])
    block.succs = _numbers(found[2]) or block.succs


def spell_entry(vertex: Vertex, given: Entry | None, is_terminator: bool) -> Entry:
    """A node as the graph has it, in the words of the given schedule if those agree."""
    words = " ".join(vertex.title.splitlines())
    if given is not None and given.mnemonic == vertex.mnemonic:
        words = given.text[: given.operator_end].partition(": ")[2]
    operator = f"  {vertex.id}: {words}"
    kind = f" : {' '.join(str(vertex.type).splitlines())}" if vertex.type and not is_terminator else ""
    text = operator + _spell_inputs(vertex.inputs) + kind
    return Entry(vertex.id, vertex.mnemonic, text, len(operator), vertex.inputs, vertex.id, is_terminator)


def respelled(entry: Entry, id: int, inputs: list[int]) -> Entry:
    """The same line, under another id or with other inputs."""
    if (id, inputs) == (entry.id, entry.inputs):
        return entry
    operator = f"  {id}: {entry.text[: entry.operator_end].partition(': ')[2]}"
    rest = entry.text[entry.operator_end + len(_spell_inputs(entry.inputs)) :]
    text = operator + _spell_inputs(inputs) + rest
    return replace(entry, id=id, text=text, operator_end=len(operator), inputs=inputs)


def _spell_inputs(inputs: list[int]) -> str:
    return f"({', '.join(map(str, inputs))})" if inputs else ""


def spell(blocks: Sequence[ListedBlock], with_ids: bool) -> Iterator[str]:
    """Numbers the blocks by their position."""
    names = {block.number: f"B{position}" for position, block in enumerate(blocks)}
    for position, block in enumerate(blocks):
        preds, succs = (
            ", ".join(names[number] for number in numbers) for numbers in (block.preds, block.succs)
        )
        kept = re.search(r"(?<= )id-?\d+", block.text)
        words = [f"B{position}"]
        if with_ids:
            words.append(kept[0] if kept else f"id{position}")
        if block.is_deferred:
            words.append("(deferred)")
        if preds:
            words.append(f"<- {preds}")
        yield f"--- BLOCK {' '.join(words)} ---\n"
        for entry in block.entries:
            end = f"{entry.text[: entry.operator_end]}{_spell_inputs(entry.inputs)} -> {succs}"
            yield f"{end if entry.is_terminator else entry.text}\n"
        if succs and not any(entry.is_terminator for entry in block.entries):
            yield f"  Goto -> {succs}\n"
