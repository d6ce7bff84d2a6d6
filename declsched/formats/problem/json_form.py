"""The problem format as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from declsched.formats.json_text import JsonText, Span
from declsched.formats.problem.document import ProblemDocument
from declsched.formats.problem.export import record_of
from declsched.formats.problem.records import MEANING, VERSION, Record, RecordError, read_functions
from declsched.formats.sizes import refuse_large_json
from declsched.ir.model import Function, Ref, Violation
from declsched.support.text import Place, Source


class JsonDocument(ProblemDocument):
    format = "json"

    def __init__(self, source: Source) -> None:
        refuse_large_json(source)
        self._json = JsonText(source)
        try:
            super().__init__(source, read_functions(self._json.load()))
        except RecordError as error:
            raise source.error(error.cause, self._json.span(error.path).start) from None

    def warnings(self, function: int) -> list[Violation]:
        return [
            Violation(
                "unknown-key",
                f'the key "{path[-1]}" means nothing to declsched; it is kept, and has no effect',
                Ref("line", self._json.span(path).start),
            )
            for path in self._readers[function].strays
        ]

    def locate(self, function: int, ref: Ref) -> Place | None:
        if ref.kind == "line":
            return self._source.place(ref.number)
        span = self._json.span(("functions", function))
        if ref.kind == "function":
            return self._source.place(span.start)
        items = self._json.children(span).get(f"{ref.kind}s")
        item = items and self._json.children(items).get(ref.number)
        return self._source.place(item.start) if item else None

    def write(self, results: Mapping[int, Function]) -> bytes:
        text, parts, done = self._source.text, [], 0
        for index in sorted(results):
            span = self._json.span(("functions", index))
            parts += [
                text[done : span.value],
                self._patched(span, record_of(self.functions[index]), record_of(results[index])),
            ]
            done = span.end
        return self._source.encode("".join(parts) + text[done:])

    def _patched(self, span: Span, old: Record, new: Record) -> str:
        changes: dict[str, str | None] = {key: None for key in old if key not in new}
        members = self._json.children(span)
        for key, value in new.items():
            if value == old.get(key):
                continue
            if "id" not in new and key in ("blocks", "nodes") and key in members:
                changes[key] = self._patched_list(members[key], old[key], value)
            else:
                changes[key] = self._json.spell(value)
        return self._json.with_members(span, changes)

    def _patched_list(self, span: Span, old: list[Record], new: list[Record]) -> str:
        known = {
            record["id"]: (record, item)
            for record, item in zip(old, self._json.children(span).values(), strict=True)
        }
        items = []
        for record in new:
            # A copy is written as its original is, with any keys of the compiler's own.
            model = known.get(record["id"]) or known.get(record.get(MEANING, {}).get("copy_of"))
            if model is None:
                items.append(self._json.spell(record))
                continue
            before, item = model
            items.append(
                self._json.original(item) if before == record else self._patched(item, before, record)
            )
        return self._json.with_items(span, items)


def dump(functions: Sequence[Function]) -> str:
    """One block or node a line."""

    def member(key: str, value: object) -> str:
        if not isinstance(value, list) or not value:
            return f'  "{key}": {json.dumps(value)}'
        return f'  "{key}": [\n' + ",\n".join(f"    {json.dumps(item)}" for item in value) + "]"

    bodies = (",\n".join(member(*pair) for pair in record_of(function).items()) for function in functions)
    return (
        f'{{"declsched": {VERSION}, "functions": [' + ", ".join(f"{{\n{body}}}" for body in bodies) + "]}\n"
    )
