"""Reads and writes a machine as JSON. docs/machine.schema.json is its schema.

The reader checks each value by its path in the document, so that an error names the line on which that value stands.
"""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from typing import Any

from declsched.formats.json_text import JsonText
from declsched.ir.machine import Machine, OpCost
from declsched.support.errors import InputError
from declsched.support.files import read_file
from declsched.support.limits import MAX_CYCLES, MAX_UNITS
from declsched.support.text import Source, clipped, suggestion

VERSION = 1
_KEYS = ("declsched", "machine", "width", "units", "ops", "comment", "$schema")
_OP_KEYS = (
    "latency",
    "unit",
    "busy",
    "units",
    "slots",
    "opens",
    "closes",
    "write_back",
    "forwarding",
    "comment",
)
_Path = tuple[str | int, ...]


def load_machine(path: str | os.PathLike[str]) -> Machine:
    try:
        return read(read_file(path))
    except InputError as error:
        raise InputError(error.cause, error.line, error.column, os.fspath(path)) from None


def read(data: bytes) -> Machine:
    return _MachineReader(JsonText(Source(data))).machine()


class _MachineReader:
    def __init__(self, text: JsonText) -> None:
        self._text, self._top = text, text.load()
        self._units: dict[str, int] = {}
        self._forwarding: dict[tuple[str, str, int | None], int] = {}

    def _error(self, path: _Path, cause: str) -> InputError:
        return self._text.source.error(cause, self._text.span(path).start)

    def _at(self, path: _Path) -> Any:
        value = self._top
        for step in path:
            value = value[step]
        return value

    def _object(
        self, path: _Path, keys: Collection[str] = (), required: Collection[str] = ()
    ) -> dict[str, Any]:
        record, subject = self._at(path), _spelt(path)
        if not isinstance(record, dict):
            raise self._error(path, f"{subject} has to be an object")
        for key in record:
            if keys and key not in keys:
                raise self._error(
                    (*path, key), f'{subject} has no key "{clipped(key)}"{suggestion(key, keys)}'
                )
        for key in required:
            if key not in record:
                raise self._error(path, f'{subject} needs the key "{key}"')
        return record

    def _number(self, path: _Path, least: int, most: int) -> int:
        value = self._at(path)
        if type(value) is not int or not least <= value <= most:
            raise self._error(path, f"{_spelt(path)} has to be a whole number from {least} to {most}")
        return value

    def _unit(self, path: _Path, name: object) -> str:
        if not isinstance(name, str) or name not in self._units:
            cause = f'"units" does not list "{clipped(str(name))}"{suggestion(str(name), self._units)}'
            raise self._error(path, cause)
        return name

    def machine(self) -> Machine:
        version = self._object((), required=("declsched", "machine"))["declsched"]
        if type(version) is not int or version != VERSION:
            raise self._error(("declsched",), f"this release reads machines of version {VERSION} only")
        top = self._object((), _KEYS, ("width", "ops"))
        if not isinstance(top["machine"], str):
            raise self._error(("machine",), '"machine" has to be a string: its name')
        width = self._number(("width",), 1, MAX_UNITS)
        for unit in self._object(("units",)) if "units" in top else ():
            self._units[unit] = self._number(("units", unit), 1, MAX_UNITS)
        ops = {op: self._op(op) for op in self._object(("ops",))}
        return Machine(top["machine"], width, self._units, ops, self._forwarding)

    def _op(self, op: str) -> OpCost:
        path = ("ops", op)
        record = self._object(path, _OP_KEYS, ("latency",))
        latency = self._number((*path, "latency"), 0, MAX_CYCLES)
        slots = self._number((*path, "slots"), 0, MAX_CYCLES) if "slots" in record else 1
        if not slots and (latency or record.keys() - {"latency", "slots", "comment"}):
            raise self._error(path, "an op with no slots never issues, so it has latency 0 and no other key")
        for flag in ("opens", "closes"):
            if not isinstance(record.get(flag, False), bool):
                raise self._error((*path, flag), f'"{flag}" has to be true or false')
        for key in self._object((*path, "forwarding")) if "forwarding" in record else ():
            consumer, _, operand = key.rpartition(":")
            is_by_operand = consumer and operand.isascii() and operand.isdigit() and len(operand) < 10
            pair = (op, consumer, int(operand)) if is_by_operand else (op, key, None)
            self._forwarding[pair] = self._number((*path, "forwarding", key), 0, MAX_CYCLES)
        write_back = self._write_back((*path, "write_back")) if "write_back" in record else None
        opens, closes = record.get("opens", False), record.get("closes", False)
        return OpCost(latency, self._held(path, record), slots, opens, closes, write_back)

    def _held(self, path: _Path, record: dict[str, Any]) -> tuple[tuple[str, int], ...]:
        if "unit" in record and "units" in record:
            raise self._error((*path, "units"), 'an op has "unit" or "units", not both')
        if "unit" in record:
            busy = self._number((*path, "busy"), 1, MAX_CYCLES) if "busy" in record else 1
            return ((self._unit((*path, "unit"), record["unit"]), busy),)
        if "busy" in record:
            raise self._error((*path, "busy"), '"busy" needs a "unit" to hold')
        held = []
        for unit in self._object((*path, "units")) if "units" in record else ():
            place = (*path, "units", unit)
            held.append((self._unit(place, unit), self._number(place, 1, MAX_CYCLES)))
        return tuple(held)

    def _write_back(self, path: _Path) -> tuple[int, int]:
        if not isinstance(pair := self._at(path), list) or len(pair) != 2:
            raise self._error(
                path, '"write_back" has to be a pair: the cycles until the first and the last write'
            )
        first = self._number((*path, 0), 0, MAX_CYCLES)
        return first, self._number((*path, 1), first, MAX_CYCLES)


def _spelt(path: _Path) -> str:
    if not path:
        return "a machine"
    return (
        f'"{clipped(path[-1])}"'
        if isinstance(path[-1], str)
        else f"item {path[-1] + 1} of {_spelt(path[:-1])}"
    )


def dump(machine: Machine) -> str:
    """One op to a line."""
    records = {op: _record(cost) for op, cost in machine.ops.items()}
    for (producer, consumer, operand), latency in machine.forwarding.items():
        key = consumer if operand is None else f"{consumer}:{operand}"
        records[producer].setdefault("forwarding", {})[key] = latency
    head = {
        "declsched": VERSION,
        "machine": machine.name,
        "width": machine.width,
        "units": dict(machine.units),
    }
    lines = [f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in head.items()]
    ops = ",\n".join(f"  {json.dumps(op)}: {json.dumps(record)}" for op, record in records.items())
    return "{\n" + "".join(lines) + ' "ops": {\n' + ops + "\n }\n}\n"


def _record(cost: OpCost) -> dict[str, Any]:
    record: dict[str, Any] = {"latency": cost.latency}
    if len(cost.units) == 1:
        ((record["unit"], busy),) = cost.units
        if busy > 1:
            record["busy"] = busy
    elif cost.units:
        record["units"] = dict(cost.units)
    for key in ("slots", "opens", "closes", "write_back"):
        if getattr(cost, key) != OpCost._field_defaults[key]:
            record[key] = getattr(cost, key)
    return record
