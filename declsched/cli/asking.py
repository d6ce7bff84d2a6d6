"""The `where` command."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from declsched import api
from declsched.cli import streams
from declsched.cli.inputs import Selection, display_name, load
from declsched.errors import InputError, InvalidSchedule
from declsched.report.as_json import VERSION
from declsched.report.results import Exit
from declsched.report.terminal import harmless
from declsched.tasks.where import Places

_MOST_REASONS = 10


@dataclass(frozen=True, slots=True)
class Run:
    node: str | None
    expr: str | None
    used_in: Sequence[str]
    why: Sequence[str]
    insert: bool
    output: str | None
    json: bool
    rules: Sequence[str]


def where(path: str, selection: Selection, run: Run) -> Exit:
    try:
        program = load(path, selection)
        places = api.where(program, node=run.node, expr=run.expr, used_in=run.used_in, rules=run.rules)
        others = run.why or places.illegal[: None if run.json else _MOST_REASONS]
        reasons = {block: places.why_not(block) for block in others}
        if run.insert and places.legal:
            changed = api.insert(program, run.expr or "", used_in=run.used_in, rules=run.rules)
            if run.output or not run.json:
                streams.write_bytes(run.output or streams.STANDARD, changed.to_bytes())
    except InputError as error:
        streams.complain(error.describe(display_name(path)))
        return Exit.BAD_INPUT
    except InvalidSchedule as error:
        streams.say(sys.stderr, map(harmless, str(error).splitlines()))
        return Exit.FAULTS_FOUND
    if run.json:
        answer = {"legal": places.legal, "early": places.early, "late": places.late, "best": places.best}
        streams.say(sys.stdout, [json.dumps({"declsched": VERSION, **answer, "reasons": reasons})])
    else:
        is_taken = run.insert and run.output in (None, streams.STANDARD)
        streams.say(sys.stderr if is_taken else sys.stdout, map(harmless, _lines(places, reasons)))
    return Exit.DONE if places.legal else Exit.FAULTS_FOUND


def _lines(places: Places, reasons: dict[str, str | None]) -> Iterator[str]:
    yield f"legal: {', '.join(places.legal) or 'no block'}"
    if places.legal:
        yield from (
            f"early: {places.early}",
            f"late:  {places.late or 'any, as nothing uses it'}",
            f"best:  {places.best}",
        )
    yield from (
        f"not {block}: {reason}" if reason else f"{block} is legal" for block, reason in reasons.items()
    )
    if len(reasons) == _MOST_REASONS < len(places.illegal):
        yield f"... and {len(places.illegal) - _MOST_REASONS:,} more; --why BLOCK asks about one"
