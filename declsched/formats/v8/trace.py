"""The phases of a --trace-turbo file. They are decoded one by one, so a damaged file keeps the complete ones."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from declsched.support.text import Source

_DECODER = json.JSONDecoder(strict=False)
_PHASES = re.compile(r'"phases"\s*:\s*\[')
_PHASE = re.compile(r'\{\s*"name"\s*:\s*"[^"\n]*"\s*,\s*"type"\s*:\s*"(\w+)"')
_GAP = re.compile(r"[\s,]*")
_NAME = re.compile(r'"function"\s*:\s*(?:\{[^{}]*?"functionName"\s*:\s*)?("(?:[^"\\]|\\.)*")')


@dataclass(frozen=True, slots=True)
class Phase:
    name: str
    start: int
    end: int
    data: Any


@dataclass(frozen=True, slots=True)
class GraphAndSchedule:
    graph: Phase
    schedule: Phase | None


class Trace:
    def __init__(self, source: Source, wanted: str | None) -> None:
        """Keeps each schedule with the last graph before it, or else the last graph. `wanted` names one phase."""
        self._source, self._wanted = source, wanted
        self.pairs: list[GraphAndSchedule] = []
        self.names: list[str] = []
        self.damage: int | None = None  # where the JSON first goes wrong
        self.has_lost_phases = False  # graphs or schedules, in that damage
        self.cut_at: int | None = None  # if the list of phases never ends: the end of its last whole phase
        opening = _PHASES.search(source.text)
        if opening is None:
            raise source.error('this trace is cut short, or is no trace: it has no list of "phases"', 0)
        named = _NAME.search(source.text, 0, opening.start()) or _NAME.search(source.text)
        decoded = _decoded(named[1], 0) if named else None
        self.function: str = decoded[0] if decoded and decoded[0] else "anonymous"
        self._read(opening.end())

    def _note_damage(self, position: int) -> None:
        if self.damage is None:
            self.damage = position

    def _read(self, position: int) -> None:
        text, graph, chosen, whole_up_to = self._source.text, None, None, position
        while not text.startswith("]", position := _skip(text, position)):
            found = _decoded(text, position)
            if found is None or not isinstance(found[0], dict):
                self._note_damage(position)
                broken, following = _PHASE.match(text, position), _PHASE.search(text, position + 1)
                if following is None or broken is None or broken[1] in ("graph", "schedule"):
                    self.has_lost_phases = True
                if following is None:
                    self.cut_at = whole_up_to
                    break
                # A later schedule must not be paired with an earlier graph.
                graph, position = graph if broken and broken[1] != "graph" else None, following.start()
                continue
            record, start, position = found[0], position, found[1]
            whole_up_to = position
            phase = Phase(str(record.get("name", "")), start, position, record.get("data"))
            if record.get("type") == "graph":
                self.names.append(phase.name)
                graph, chosen = phase, phase if self._wanted in (None, phase.name) else chosen
            elif record.get("type") == "schedule" and graph is not None:
                self.names.append(phase.name)
                if self._wanted in (None, graph.name, phase.name):
                    self.pairs.append(GraphAndSchedule(graph, phase))
        else:
            if _decoded('{"phases": [' + text[position:], 0) is None:
                self._note_damage(position)
        if not self.pairs and chosen is not None:
            self.pairs.append(GraphAndSchedule(chosen, None))


def _skip(text: str, position: int) -> int:
    found = _GAP.match(text, position)
    return found.end() if found else position


def _decoded(text: str, position: int) -> tuple[Any, int] | None:
    try:
        return _DECODER.raw_decode(text, position)
    except (ValueError, RecursionError):
        return None
