"""JSON text that remembers where its values stand, so that errors have a line and edits keep the rest.

The standard library parses the values. Their spans are found afterwards, one container at a time, and only for the
containers that an error or an edit asks about.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from itertools import pairwise
from typing import Any, NamedTuple

from declsched.support.limits import MAX_DIGITS, MAX_JSON_NESTING
from declsched.support.text import Source, clipped

_STRING = r'"(?:[^"\\\n]++|\\.|(?!))*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_BRACKET = re.compile(rf'(?:[^"\[\]{{}}]++|{_STRING}|"|(?!))*+([\[\]{{}}]|\Z)')
_PUNCTUATION = re.compile(r"[\s,:]*")
_SKIPPER = json.JSONDecoder(parse_float=str, parse_int=str)


class Span(NamedTuple):
    start: int  # of the key, in an object
    value: int
    end: int


class _RepeatedKey(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise _RepeatedKey
    return record


class JsonText:
    """Comments are allowed, and count as white space."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._bare = source.text
        if "//" in self._bare or "/*" in self._bare:
            self._bare = _COMMENT.sub(lambda found: found[1] or " " * len(found[0]), self._bare)
        self._children: dict[int, dict[str | int, Span]] = {}
        self._is_ascii = source.text.isascii()

    def load(self) -> Any:
        self._refuse_deep_nesting()
        try:
            return json.loads(
                self._bare, parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_object
            )
        except json.JSONDecodeError as error:
            is_cut = not self._bare[error.pos :].strip() or error.msg.startswith("Unterminated")
            cause = (
                "the JSON is cut short"
                if is_cut
                else f"this is not valid JSON: {error.msg.removesuffix(' at').lower()}"
            )
            raise self.source.error(cause, min(error.pos, len(self._bare.rstrip()))) from None
        except _RepeatedKey:
            raise self._repeated_key() from None
        except (ValueError, InvalidOperation):
            found = re.search(rf"\d{{{MAX_DIGITS}}}|[eE][-+]?\d{{10}}", self._bare)
            raise self.source.error(
                f"a number is beyond the limit of {MAX_DIGITS} digits", found.start() if found else 0
            ) from None

    def _refuse_deep_nesting(self) -> None:
        depth = 0
        for found in _BRACKET.finditer(self._bare):
            depth += 1 if found[1] in ("[", "{") else -1
            if depth > MAX_JSON_NESTING:
                raise self.source.error(
                    f"JSON is nested more than {MAX_JSON_NESTING} deep, which is the limit", found.start(1)
                )

    def _repeated_key(self) -> Exception:
        open_objects: list[set[str]] = []
        for found in re.finditer(rf"({_STRING})(\s*:)?|[{{}}]", self._bare):
            if found[0] == "{":
                open_objects.append(set())
            elif found[0] == "}":
                open_objects.pop()
            elif found[2]:
                key = json.loads(found[1])
                if key in open_objects[-1]:
                    return self.source.error(
                        f'duplicate key: "{clipped(key)}" appears twice in one object', found.start()
                    )
                open_objects[-1].add(key)
        raise AssertionError("the decoder saw a repeated key")

    def span(self, path: Iterable[str | int]) -> Span:
        """The value at `path`, or the nearest one above it that exists."""
        start = len(self._bare) - len(self._bare.lstrip())
        span = Span(start, start, len(self._bare.rstrip()))
        for step in path:
            span = self.children(span).get(step, span)
        return span

    def children(self, span: Span) -> dict[str | int, Span]:
        text = self._bare
        if span.value not in self._children:
            children = self._children[span.value] = {}
            position = self._skip(span.value + 1)
            while text[span.value] in "[{" and text[position] not in "]}":
                start, key = position, len(children)
                if text[span.value] == "{":
                    key, position = _SKIPPER.raw_decode(text, position)
                    position = self._skip(position)
                children[key] = Span(start, position, _SKIPPER.raw_decode(text, position)[1])
                position = self._skip(children[key].end)
        return self._children[span.value]

    def _skip(self, position: int) -> int:
        found = _PUNCTUATION.match(self._bare, position)
        return found.end() if found else position

    # ---- Editing ----

    def spell(self, value: object) -> str:
        text = json.dumps(value, ensure_ascii=self._is_ascii)
        return text if text.isprintable() else json.dumps(value)

    def original(self, span: Span) -> str:
        return self.source.text[span.value : span.end]

    def with_items(self, container: Span, items: Sequence[str]) -> str:
        """An array or object with other items, between the separators and comments that it has."""
        text, spans = self.source.text, list(self.children(container).values())
        if not spans or not items:
            return text[container.value] + ", ".join(items) + text[container.end - 1]
        gaps = [text[one.end : other.start] for one, other in pairwise(spans)]
        last_gap = gaps[-1] if gaps else text[container.value + 1 : spans[0].start]
        indent = re.search(r"(?:\r\n|\r|\n)[ \t]*\Z", last_gap)
        comma = "," if last_gap == "," else ", "
        gaps += ["," + indent[0] if indent else comma] * (len(items) - len(spans))
        body = "".join(gap + item for gap, item in zip(["", *gaps], items, strict=False))
        return text[container.value : spans[0].start] + body + text[spans[-1].end : container.end]

    def with_members(self, container: Span, changes: Mapping[str, str | None]) -> str:
        """An object with some values respelled, added, or (for None) removed."""
        text, members = self.source.text, self.children(container)
        items = []
        for key, span in members.items():
            value = changes.get(str(key), self.original(span))
            items += [] if value is None else [text[span.start : span.value] + value]
        items += [
            f"{self.spell(key)}: {value}" for key, value in changes.items() if key not in members and value
        ]
        return self.with_items(container, items)
