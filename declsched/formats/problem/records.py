"""Reads functions from plain dicts and lists, the form that JSON and .sched share.

The blocks are numbered first and then the nodes, so a record may name one that comes later. An error carries the path
of keys to its cause, which each form turns into a line of its own text.
"""

from __future__ import annotations

from decimal import Decimal
from difflib import get_close_matches
from fractions import Fraction
from typing import Any, TypeVar

from declsched.analysis.regions.shape import MalformedRegion, owners
from declsched.formats.sizes import TOO_LARGE, is_too_large
from declsched.ir.model import (
    Block,
    Details,
    Dialect,
    Effect,
    Function,
    Merge,
    Node,
    Number,
    Region,
    Role,
    Schedule,
)
from declsched.support.limits import MAX_DIGITS, MAX_UNITS
from declsched.support.text import clipped, suggestion

VERSION = 1
Record = dict[str, Any]
Path = tuple[str | int, ...]  # keys and indices, from the top of the file
_Value = TypeVar("_Value")

FILE_KEYS = frozenset({"declsched", "functions", "$schema"})
FUNCTION_KEYS = frozenset({"name", "blocks", "nodes", "structured", "regions"})
REGION_KEYS = frozenset({"entry", "exit"})
BLOCK_KEYS = frozenset({"id", "succs", "weights", "freq", "merge", "continue", "switch", "nodes"})
NODE_KEYS = frozenset({"id", "op", "inputs", "phi", "after", "pin", "below", "effects", "cost", "terminator"})
# Files from before this key may hold a compiler's own data under it, or under a name like it.
MEANING = "meaning"
_TELLING_KEYS = ("memory", "safe", "stops", "flags", "copy_of")  # any of these makes its value ours
_LONGEST_MISSPELT_KEY, _NEAR_ENOUGH = 30, 0.75
_TYPE_NAMES = {str: "a string", list: "a list", dict: "an object", bool: "true or false"}


class RecordError(Exception):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause


def read_functions(data: object) -> list[FunctionReader]:
    if not isinstance(data, dict) or "declsched" not in data:
        raise RecordError(
            (), f'this is not a declsched problem: it does not begin with {{"declsched": {VERSION}, ...'
        )
    version = data["declsched"]
    if type(version) is not int or version < 1:
        raise RecordError(
            ("declsched",),
            f"the format version has to be a whole number from 1; this release reads {VERSION}",
        )
    if version > VERSION:
        cause = f"format version {clipped(str(version))} needs a newer declsched; this one reads {VERSION}"
        raise RecordError(("declsched",), cause)
    strays = _unknown_keys(data, (), FILE_KEYS)
    if "functions" not in data:
        raise RecordError((), 'the key "functions" is missing')
    readers = [
        FunctionReader(_typed(record, dict, ("functions", index)), index)
        for index, record in enumerate(_typed(data["functions"], list, ("functions",)))
    ]
    if readers:
        readers[0].strays[:0] = strays
    return readers


def _typed(value: object, kind: type[_Value], path: Path) -> _Value:
    if not isinstance(value, kind):
        what = f'"{path[-1]}"' if isinstance(path[-1], str) else f'each item of "{path[-2]}"'
        raise RecordError(path, f"{what} has to be {_TYPE_NAMES[kind]}")
    return value


def _number(value: object, path: Path) -> Number:
    key = path[-1] if isinstance(path[-1], str) else path[-2]
    if (
        type(value) not in (int, Decimal)
        or not isinstance(value, int | Decimal)
        or not Decimal(value).is_finite()
    ):
        raise RecordError(path, f'"{key}" has to be a finite number')
    if value < 0:
        raise RecordError(path, f'"{key}" cannot be negative, but is {clipped(str(value))}')
    exact = Decimal(value)
    if abs(exact.adjusted()) > MAX_DIGITS or len(exact.as_tuple().digits) > MAX_DIGITS:
        raise RecordError(path, f'"{key}" is beyond the limit of {MAX_DIGITS} digits, or of 1e±{MAX_DIGITS}')
    return value if isinstance(value, int) else Fraction(value)


def _unknown_keys(record: Record, path: Path, known: frozenset[str]) -> list[Path]:
    """Another compiler may keep its own data here, but a slip of the pen must not change the problem."""
    if record.keys() <= known:
        return []
    unknown = [key for key in record if key not in known]
    for key in unknown:
        if len(key) >= _LONGEST_MISSPELT_KEY:
            continue
        if meant := get_close_matches(key.lower(), known - record.keys(), 1, _NEAR_ENOUGH):
            raise RecordError((*path, key), f'unknown key "{key}"; did you mean "{meant[0]}"?')
    return [(*path, key) for key in unknown]


def _is_meaning(node: Record) -> bool:
    """Whether the node's key "meaning" is ours. Stored files may hold a compiler's own data there."""
    value, effects = node.get(MEANING), node.get("effects")
    if not isinstance(value, dict):
        return False
    if value.keys() == {"invariant"}:
        return isinstance(value["invariant"], bool) and isinstance(effects, list) and Effect.READS in effects
    if "registers" in value and value.keys() <= {"registers", "invariant"}:
        return type(value["registers"]) is int
    return not value.keys().isdisjoint(_TELLING_KEYS)


def _names(record: Record, key: str, path: Path) -> tuple[str, ...]:
    names = _typed(record.get(key, []), list, (*path, key))
    return tuple(_typed(name, str, (*path, key, index)) for index, name in enumerate(names))


def _switch(record: Record, key: str, path: Path) -> bool:
    return _typed(record.get(key, False), bool, (*path, key))


def _details(record: Record, path: Path, effects: frozenset[Effect]) -> Details:
    for key in record.keys() - Details._fields:
        hint = suggestion(key, Details._fields) or f"; there are {', '.join(Details._fields)}"
        raise RecordError((*path, key), f'"{clipped(key)}" is no key of "{MEANING}"{hint}')
    details = Details(
        memory=_names(record, "memory", path),
        flags=_names(record, "flags", path),
        safe=_switch(record, "safe", path),
        stops=_switch(record, "stops", path),
        invariant=_switch(record, "invariant", path),
        copy_of=_typed(record.get("copy_of", ""), str, (*path, "copy_of")),
        registers=record.get("registers", 0),
    )
    if "registers" in record and (
        type(details.registers) is not int or not 1 <= details.registers <= MAX_UNITS
    ):
        raise RecordError((*path, "registers"), f'"registers" has to be a whole number from 1 to {MAX_UNITS}')
    reads, writes = Effect.READS in effects, Effect.WRITES in effects
    for key, fits, node in (
        ("memory", reads or writes, "reads or writes"),
        ("safe", reads and Effect.TRAPS not in effects, 'reads, and has no effect "traps"'),
        ("stops", writes or Effect.CHECKS in effects, "writes or checks, which keeps its place"),
        ("invariant", reads and not writes, "reads, and does not write"),
    ):
        if getattr(details, key) and not fits:
            raise RecordError((*path, key), f'"{key}" is for a node that {node}')
    return details


class FunctionReader:
    """`strays` are the keys that mean nothing to us."""

    def __init__(self, record: Record, index: int) -> None:
        self._path: Path = ("functions", index)
        self.strays = _unknown_keys(record, self._path, FUNCTION_KEYS)
        self._stray_keys: set[str | int] = set()
        self.foreign: dict[int, dict[str, str]] = {}  # for a node with such keys: what they hold
        name = _typed(record.get("name", f"function{index + 1}"), str, (*self._path, "name"))
        listed = (record.get(key) for key in ("blocks", "nodes"))
        if is_too_large(*(len(items) if isinstance(items, list) else 0 for items in listed)):
            raise RecordError(self._path, TOO_LARGE)
        blocks, nodes = self._items(record, "blocks", BLOCK_KEYS), self._items(record, "nodes", NODE_KEYS)
        if not blocks:
            raise RecordError(
                self._path, f"function '{name}' has no blocks; it needs at least an entry block"
            )
        self._ids = {"block": self._numbered(blocks, "block"), "node": self._numbered(nodes, "node")}
        self.function = function = Function(
            name, [self._block(*block) for block in blocks], [], has_stated_pins=True
        )
        function.merges = [merge for at, block in enumerate(blocks) if (merge := self._merge(at, *block))]
        if _switch(record, "structured", self._path) or function.merges:
            function.dialect = frozenset({Dialect.STRUCTURED})
        if any("nodes" in block for block, _ in blocks):
            order = [list(self._refs(block, "nodes", "node", path)) for block, path in blocks]
            function.schedule = Schedule(order, list(range(len(blocks))))
        homes = function.schedule.homes(len(nodes)) if function.schedule else [None] * len(nodes)
        for (node, path), home in zip(nodes, homes, strict=True):
            function.nodes.append(self.read_node(node, path, home))
        self._read_regions(self._items(record, "regions", REGION_KEYS))

    def foreign_keys(self) -> set[str]:
        return {key for held in self.foreign.values() for key in held}

    def add_node(self, record: Record, block: str | None) -> None:
        home = None if block is None else self._ref(block, "block", ("block",))
        self.function.nodes.append(self.read_node(record, (), home))
        self._ids["node"][record["id"]] = len(self.function.nodes) - 1

    def _read_regions(self, regions: list[tuple[Record, Path]]) -> None:
        function = self.function
        for record, path in regions:
            entry, exit = (self._optional_ref(record, key, path) for key in ("entry", "exit"))
            if entry is None or exit is None:
                raise RecordError(path, f"this region has no {'entry' if entry is None else 'exit'}")
            if function.schedule is not None:
                raise RecordError(
                    path, "a function with regions can have no given schedule: placing them is part of it"
                )
            function.regions.append(Region(entry, exit))
        try:
            if regions:
                owners(function)
        except MalformedRegion as error:
            raise RecordError(regions[error.region][1], f"this region is malformed: {error.cause}") from None

    def _items(self, record: Record, key: str, known: frozenset[str]) -> list[tuple[Record, Path]]:
        items = []
        for index, item in enumerate(_typed(record.get(key, []), list, (*self._path, key))):
            path = (*self._path, key, index)
            foreign = _typed(item, dict, path).keys() - known
            if key == "nodes" and _is_meaning(item):
                foreign.remove(MEANING)
            if key == "nodes" and foreign:
                self.foreign[index] = {name: repr(item[name]) for name in foreign}
            if not foreign <= self._stray_keys:
                for stray in _unknown_keys(item, path, known):
                    if stray[-1] in foreign and stray[-1] not in self._stray_keys:
                        self._stray_keys.add(stray[-1])
                        self.strays.append(stray)
            items.append(({key: value for key, value in item.items() if value is not None}, path))
        return items

    @staticmethod
    def _numbered(items: list[tuple[Record, Path]], kind: str) -> dict[str, int]:
        numbers: dict[str, int] = {}
        for index, (item, path) in enumerate(items):
            if "id" not in item:
                raise RecordError(path, f'this {kind} has no "id"')
            if numbers.setdefault(_typed(item["id"], str, (*path, "id")), index) != index:
                raise RecordError(
                    (*path, "id"), f"duplicate id: there is already a {kind} '{clipped(item['id'])}'"
                )
        return numbers

    def _ref(self, name: object, kind: str, path: Path) -> int:
        ids = self._ids[kind]
        if isinstance(name, str) and name in ids:
            return ids[name]
        name = _typed(name, str, path)
        raise RecordError(
            path, f"there is no {kind} '{clipped(name)}' in this function{suggestion(name, ids)}"
        )

    def _optional_ref(self, record: Record, key: str, path: Path) -> int | None:
        return self._ref(record[key], "block", (*path, key)) if key in record else None

    def _refs(self, record: Record, key: str, kind: str, path: Path) -> tuple[int, ...]:
        if key not in record:
            return ()
        names = _typed(record[key], list, (*path, key))
        return tuple([self._ref(name, kind, (*path, key, index)) for index, name in enumerate(names)])

    def _block(self, record: Record, path: Path) -> Block:
        block = Block(record["id"], self._refs(record, "succs", "block", path))
        block.switch = _switch(record, "switch", path) or len(block.succs) > 2
        if block.switch and not block.succs:
            raise RecordError((*path, "switch"), "a switch needs at least one successor, its default")
        if "freq" in record:
            block.freq = _number(record["freq"], (*path, "freq"))
        if "weights" in record:
            weights = _typed(record["weights"], list, (*path, "weights"))
            block.weights = tuple(
                _number(weight, (*path, "weights", at)) for at, weight in enumerate(weights)
            )
            if len(weights) != len(block.succs):
                cause = f"block '{block.name}' has {len(block.succs)} successors, but {len(weights)} weights"
                raise RecordError((*path, "weights"), cause)
        return block

    def _merge(self, header: int, record: Record, path: Path) -> Merge | None:
        merge = self._optional_ref(record, "merge", path)
        target = self._optional_ref(record, "continue", path)
        if merge is None and target is not None:
            raise RecordError(
                (*path, "continue"), 'a block with a "continue" target needs a "merge" block too'
            )
        return None if merge is None else Merge(header, merge, target)

    def read_node(self, record: Record, path: Path, home: int | None) -> Node:
        node = Node(record["id"], _typed(record.get("op", ""), str, (*path, "op")))
        node.inputs = self._refs(record, "inputs", "node", path)
        node.after = self._refs(record, "after", "node", path)
        node.pin = self._optional_ref(record, "pin", path)
        node.below = self._optional_ref(record, "below", path)
        if "cost" in record:
            node.cost = _number(record["cost"], (*path, "cost"))
        if "effects" in record:
            node.effects = self._effects(record["effects"], (*path, "effects"))
            if node.effects and node.pin is None and node.below is None:
                raise RecordError(path, f'node \'{node.name}\' has effects, so it needs a "pin" or a "below"')
            if Effect.CHECKS in node.effects and node.pin is None:
                node.pin = node.below if home is None else home  # anywhere else it would fail on other paths
        if _is_meaning(record):
            node.details = _details(record[MEANING], (*path, MEANING), node.effects)
        if _switch(record, "terminator", path):
            node.role = Role.TERMINATOR
        if "phi" in record:
            if node.role is Role.TERMINATOR or node.inputs:
                raise RecordError(path, f"the phi '{node.name}' can have no \"inputs\", and is no terminator")
            node.role = Role.PHI
            node.incoming = self._incoming(record["phi"], (*path, "phi"))
        if node.role is not Role.ORDINARY and node.pin is None:
            if home is None:
                raise RecordError(
                    path, f"the {node.role.value} '{node.name}' needs a \"pin\" that names its block"
                )
            node.pin = home
        return node

    def _incoming(self, phi: object, path: Path) -> tuple[tuple[int, int], ...]:
        incoming = []
        for pred, value in _typed(phi, dict, path).items():
            incoming.append(
                (self._ref(pred, "block", (*path, pred)), self._ref(value, "node", (*path, pred)))
            )
        return tuple(incoming)

    @staticmethod
    def _effects(names: object, path: Path) -> frozenset[Effect]:
        listed = _typed(names, list, path)
        for index, name in enumerate(listed):
            if name not in list(Effect):
                raise RecordError(
                    (*path, index), f"'{clipped(str(name))}' is no effect; there are {', '.join(Effect)}"
                )
        return frozenset(map(Effect, listed))
