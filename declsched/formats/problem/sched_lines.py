"""One line of a .sched file, to and from a record of the problem format.

A regular expression cuts the line into tokens, which are parsed from left to right. A line whose second token is `=` is
a node, and any other goes by its first word. Attributes come last, as `key`, `key=value` or `key=a,b`.
"""

from __future__ import annotations

import json
import re
from decimal import Decimal, InvalidOperation

from declsched.formats.problem.records import MEANING, Record
from declsched.ir.model import Details
from declsched.support.errors import InputError
from declsched.support.text import clipped, suggestion

_BARE = r'(?:[^\s=(),:"#-]|-(?!>)|(?!))++'
_TOKEN = re.compile(rf'\s*+(?:("(?:[^"\\]|\\.|(?!))*+"|->|[=(),:]|{_BARE})|(#.*|\Z)|(.))', re.DOTALL)
_PUNCTUATION = ("->", "=", "(", ")", ",", ":", "")
_NUMBERS = ("weights", "freq", "cost", "registers")
_LISTS = ("weights", "after", "effects", "memory", "flags")
_FLAGS = ("structured", "switch", "pinned", "terminator", "safe", "stops", "invariant")
_MOST_DIGITS = 1000  # of a number that is turned into an int, which takes quadratic time
ATTRIBUTES = {
    "function": ("structured",),
    "block": ("switch", "weights", "freq", "merge", "continue"),
    "node": ("after", "pinned", "pin", "below", "effects", *Details._fields, "cost", "terminator"),
}


class Line:
    """`kind` is "declsched", "function", "region", "block" or "node", and empty for a blank line or a comment."""

    def __init__(self, text: str, number: int) -> None:
        self.number = number
        self._tokens: list[tuple[str, int]] = []
        for found in _TOKEN.finditer(text):
            if found[3]:
                raise InputError("this string is never closed", number, found.start(3) + 1)
            if not found[1]:
                self.ending = text[found.start() :]  # the comment and the line break
                self._tokens.append(("", found.start() + 1))
                break
            self._tokens.append((found[1], found.start(1) + 1))
        self._tokens.reverse()
        self.indent = text[: self._tokens[-1][1] - 1]
        self.record: Record = {}
        self.kind = self._parse() if self._next else ""

    @property
    def _next(self) -> str:
        return self._tokens[-1][0]

    def _error(self, cause: str) -> InputError:
        return InputError(cause, self.number, self._tokens[-1][1])

    def _expected(self, what: str) -> InputError:
        found = f"'{clipped(self._next)}'" if self._next else "the end of the line"
        return self._error(f"expected {what}, not {found}")

    def _accept(self, token: str) -> bool:
        return self._next == token and bool(self._tokens.pop())

    def _name(self, what: str = "a name") -> str:
        if self._next in _PUNCTUATION:
            raise self._expected(what)
        try:
            name: str = json.loads(self._next, strict=False) if self._next[0] == '"' else self._next
        except ValueError:
            raise self._error("this string has an escape that JSON does not know") from None
        self._tokens.pop()
        return name

    def _number(self) -> int | Decimal:
        try:
            number = Decimal(self._next)
        except InvalidOperation:
            raise self._expected("a number") from None
        return (
            int(number) if self._tokens.pop()[0].isdecimal() and number.adjusted() < _MOST_DIGITS else number
        )

    def _parse(self) -> str:
        if self._tokens[-2][0] == "=":
            kind = "node"
            self._parse_node()
        elif self._accept("declsched"):
            kind, self.record["declsched"] = "declsched", self._number()
        elif self._accept("function"):
            kind, self.record["name"] = "function", self._name("the function's name")
        elif self._accept("region"):
            kind, self.record["entry"] = "region", self._name("the region's entry block")
            if not self._accept("->"):
                raise self._expected("'->' and the region's exit block")
            self.record["exit"] = self._name("the region's exit block")
        elif self._accept("block"):
            kind, self.record["id"] = "block", self._name("the block's name")
            if self._accept("->"):
                self.record["succs"] = [self._name("a successor")]
                while self._accept(","):
                    self.record["succs"].append(self._name("a successor"))
        else:
            raise self._expected("'function NAME', 'block NAME' or 'NAME = op(inputs)'")
        while self._next:
            self._parse_attribute(kind)
        if MEANING in self.record:  # JSON may hold a compiler's own data under that key, but a line cannot
            self.record[MEANING].setdefault("flags", [])
        return kind

    def _parse_node(self) -> None:
        record = self.record
        record["id"] = self._name()
        self._accept("=")
        record["op"] = self._name("an operation")
        if not self._accept("("):
            return
        if self._accept(":"):
            record["phi"] = {}
        while not self._accept(")"):
            if ("phi" in record or "inputs" in record) and not self._accept(","):
                raise self._expected("',' or ')'")
            name = self._name("an input")
            if not self._accept(":"):
                record.setdefault("inputs", []).append(name)
            elif name in record.setdefault("phi", {}):
                raise self._error(f"this phi names the block '{name}' twice")
            else:
                record["phi"][name] = self._name("the value that comes from that block")

    def _parse_attribute(self, kind: str) -> None:
        key, known = self._next, ATTRIBUTES.get(kind, ())
        if key not in known:
            hint = suggestion(key, known) or (f"; there are {', '.join(known)}" if known else "")
            raise self._error(f"'{clipped(key)}' is no attribute of a {kind} line{hint}")
        record = self.record.setdefault(MEANING, {}) if key in Details._fields else self.record
        if key in record:
            raise self._error(f"'{key}' is given twice")
        self._tokens.pop()
        if key in _FLAGS:
            record[key] = True
            return
        if not self._accept("="):
            raise self._expected(f"'=' after '{key}'")
        values = [self._number() if key in _NUMBERS else self._name()]
        while key in _LISTS and self._accept(","):
            values.append(self._number() if key in _NUMBERS else self._name())
        record[key] = values if key in _LISTS else values[0]


def _spell(value: object) -> str:
    text = str(value)
    if not isinstance(value, str) or (re.fullmatch(_BARE, text) and text.isprintable()):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


def spell_line(kind: str, record: Record, home: str | None = None) -> str:
    """`home` is the block that a node is listed under."""
    if kind == "region":
        return f"region {_spell(record['entry'])} -> {_spell(record['exit'])}"
    if kind == "node":
        if "phi" in record:
            listed = (
                ", ".join(f"{_spell(pred)}: {_spell(value)}" for pred, value in record["phi"].items()) or ":"
            )
        else:
            listed = ", ".join(map(_spell, record.get("inputs", ())))
        words = [f"{_spell(record['id'])} = {_spell(record.get('op', ''))}({listed})"]
        if home is not None and record.get("pin") == home:
            is_implied = ("phi" in record or "terminator" in record) and "effects" not in record
            record = {**record, "pin": None, "pinned": not is_implied}
    else:
        words = [kind, _spell(record["name" if kind == "function" else "id"])]
        if "succs" in record:
            words.append(f"-> {', '.join(map(_spell, record['succs']))}")
    for key in ATTRIBUTES[kind]:
        value = (record.get(MEANING, {}) if key in Details._fields else record).get(key)
        if value is True:
            words.append(key)
        elif value is not None and value is not False and value != []:
            words.append(f"{key}={','.join(map(_spell, value if key in _LISTS else [value]))}")
    return " ".join(words)
