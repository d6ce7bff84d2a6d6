"""The problem format as .sched text: one function, block or node a line.

The lines are parsed into the same records as the JSON form, and one reader checks both. To write a result, each old
line is reused with the comments above it, and spelt anew only if its record has changed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from declsched.formats.problem.document import ProblemDocument
from declsched.formats.problem.export import record_of
from declsched.formats.problem.records import VERSION, Path, Record, RecordError, read_functions
from declsched.formats.problem.sched_lines import Line, spell_line
from declsched.formats.sizes import refuse_large_text
from declsched.ir.model import Function, Ref
from declsched.support.errors import InputError
from declsched.support.text import Place, Source


@dataclass(slots=True)
class _Lines:
    """Where the parts of one function stand."""

    header: Line
    last: int
    blocks: list[Line] = field(default_factory=list)
    nodes: list[Line] = field(default_factory=list)
    regions: list[Line] = field(default_factory=list)

    def of(self, kind: str) -> list[Line]:
        return {"block": self.blocks, "node": self.nodes, "region": self.regions}[kind]


class SchedDocument(ProblemDocument):
    format = "sched"

    def __init__(self, source: Source) -> None:
        refuse_large_text(source, r"function\s++[^=\s]", r"block\s++[^=\s]", r"[^\s#=]++[ \t]*=")
        self._texts = [
            source.text[start:end] for start, end in pairwise([*source.line_starts, len(source.text)])
        ]
        self._lines: list[_Lines] = []
        self._comments_from: dict[int, int] = {}  # for each line, the first of the comments above it
        version, *lines = self._parse()
        if version.kind != "declsched":
            raise InputError(f"a .sched file begins with the line 'declsched {VERSION}'", version.number)
        try:
            read_functions({**version.record, "functions": []})
            super().__init__(source, read_functions({**version.record, "functions": self._records(lines)}))
        except RecordError as error:
            raise InputError(error.cause, (self._line_at(error.path) or version).number) from None

    def _parse(self) -> list[Line]:
        lines, previous = [], 0
        for number, text in enumerate(self._texts, 1):
            line = Line(text, number)
            if line.kind:
                lines.append(line)
                self._comments_from[number], previous = previous + 1, number
        if not lines:
            raise InputError("the file is empty apart from comments", 1)
        return lines

    def _records(self, lines: list[Line]) -> list[Record]:
        functions: list[Record] = []
        for line in lines:
            if line.kind == "function":
                functions.append({**line.record, "blocks": [], "nodes": [], "regions": []})
                self._lines.append(_Lines(line, line.number))
                continue
            if line.kind == "declsched" or not functions:
                raise InputError("expected 'function NAME' here", line.number)
            record, blocks = dict(line.record), functions[-1]["blocks"]
            if record.pop("pinned", False):
                if not blocks or "pin" in record:
                    raise InputError(
                        "'pinned' is for a node under a block; any other takes 'pin=BLOCK'", line.number
                    )
                record["pin"] = blocks[-1]["id"]
            if line.kind == "node" and blocks:
                blocks[-1].setdefault("nodes", []).append(record["id"])
            functions[-1][f"{line.kind}s"].append(record)
            self._lines[-1].of(line.kind).append(line)
            self._lines[-1].last = line.number
        return functions

    def _line_at(self, path: Path) -> Line | None:
        match path:
            case ("functions", int(function), "blocks" | "nodes" | "regions" as kind, int(index), *_):
                return self._lines[function].of(kind[:-1])[index]
            case ("functions", int(function), *_):
                return self._lines[function].header
        return None

    def _line(self, function: int, ref: Ref) -> Line | None:
        lines = self._lines[function]
        listed = {"block": lines.blocks, "node": lines.nodes}.get(ref.kind)
        if listed is None:
            return lines.header
        return listed[ref.number] if ref.number < len(listed) else None

    def locate(self, function: int, ref: Ref) -> Place | None:
        line = self._line(function, ref)
        return None if line is None else self._source.place(self._source.line_starts[line.number - 1])

    def write(self, results: Mapping[int, Function]) -> bytes:
        written, done = [], 0
        for index in sorted(results):
            lines = self._lines[index]
            written += self._texts[done : lines.header.number]
            chunks = list(self._chunks(lines, record_of(self.functions[index]), record_of(results[index])))
            newline = self._source.newline
            written += [chunk if chunk.endswith(("\r", "\n")) else chunk + newline for chunk in chunks]
            if not self._texts[lines.last - 1].endswith(("\r", "\n")):
                written[-1] = written[-1].removesuffix(newline)
            done = lines.last
        return self._source.encode("".join(written + self._texts[done:]))

    def _chunks(self, lines: _Lines, old: Record, new: Record) -> Iterator[str]:
        """Each line with the comments above it, which move along."""
        known: dict[tuple[str, str], tuple[Line, Record]] = {}
        for kind in ("block", "node"):
            for line, record in zip(lines.of(kind), old[f"{kind}s"], strict=True):
                known[kind, line.record["id"]] = line, record
        for line in lines.regions:  # the regions are spliced in, but what was said of them stays
            yield from self._texts[self._comments_from[line.number] - 1 : line.number - 1]
        for kind, record, home in _listing(new):
            if (kind, record["id"]) not in known:
                yield "".join(line.indent for line in lines.of(kind)[:1]) + spell_line(kind, record, home)
                continue
            line, before = known[kind, record["id"]]
            *comments, text = self._texts[self._comments_from[line.number] - 1 : line.number]
            if {**before, "nodes": None} != {**record, "nodes": None}:
                text = line.indent + spell_line(kind, record, home) + line.ending
            yield "".join([*comments, text])


def _listing(function: Record) -> Iterator[tuple[str, Record, str | None]]:
    """The nodes that are in no block, then each block with its nodes."""
    nodes = {node["id"]: node for node in function["nodes"]}
    placed = [name for block in function["blocks"] for name in block.get("nodes", ())]
    homeless = nodes.keys() - placed
    if len(placed) + len(homeless) > len(nodes):
        raise InputError(f"function '{function['name']}' lists a node twice, which a .sched file cannot say")
    yield from (("node", node, None) for name, node in nodes.items() if name in homeless)
    yield from (("region", region, None) for region in function.get("regions", ()))
    for block in function["blocks"]:
        yield "block", block, None
        yield from (("node", nodes[name], block["id"]) for name in block.get("nodes", ()))


def dump(functions: Sequence[Function]) -> str:
    lines = [f"declsched {VERSION}"]
    for record in map(record_of, functions):
        lines += ["", spell_line("function", record)]
        for kind, item, home in _listing(record):
            indent = "  " if kind == "node" else ""
            lines.append(indent + spell_line(kind, item, home))
    return "\n".join(lines) + "\n"
