"""The `where` command."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import typer

import declsched
from declsched.cli import options, streams
from declsched.cli.inputs import Selection, display_name, load
from declsched.formats import in_form_of
from declsched.report.as_json import VERSION
from declsched.report.results import Exit
from declsched.report.terminal import harmless
from declsched.search.where import Places
from declsched.support.errors import InputError, InvalidSchedule

_MOST_REASONS = 10


@dataclass(frozen=True, slots=True)
class WhereOptions:
    node: str | None
    expr: str | None
    used_in: Sequence[str]
    why: Sequence[str]
    insert: bool
    output: str | None
    json: bool
    rules: Sequence[str]
    unpin: bool
    clone: bool


def where(
    path: options.Input,
    node: Annotated[str | None, typer.Option(metavar="ID", help="Ask about a node of the input.")] = None,
    expr: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Ask about a new expression, in the input's syntax.")
    ] = None,
    used_in: Annotated[
        list[str] | None, typer.Option(metavar="BLOCK", help="A block that will use it. Repeatable.")
    ] = None,
    why: Annotated[
        list[str] | None, typer.Option(metavar="BLOCK", help="Say why this block is not legal. Repeatable.")
    ] = None,
    insert: Annotated[
        bool, typer.Option("--insert", help="Write the input with the expression in its best block.")
    ] = False,
    rules: options.Rules = None,
    unpin: options.Unpin = False,
    clone: options.Clone = False,
    output: options.Output = None,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
    json: options.Json = False,
) -> None:
    if (node is None) == (expr is None):
        raise typer.BadParameter("give one of --node and --expr")
    if (insert and expr is None) or (output is not None and not insert) or (json and output == "-"):
        raise typer.BadParameter(
            "--insert goes with --expr, and -o with --insert; with --json, -o has to name a file"
        )
    run = WhereOptions(node, expr, used_in or [], why or [], insert, output, json, rules or [], unpin, clone)
    raise typer.Exit(_run(path, Selection(format, function, phase), run))


def _run(path: str, selection: Selection, run: WhereOptions) -> Exit:
    try:
        program = load(path, selection)
        places = declsched.where(
            program,
            node=run.node,
            expr=run.expr,
            used_in=run.used_in,
            rules=run.rules,
            unpin=run.unpin,
            clone=run.clone,
        )
        others = run.why or places.illegal[: None if run.json else _MOST_REASONS]
        reasons = {block: places.why_not(block) for block in others}
        if run.insert and places.legal:
            changed = declsched.insert(program, run.expr or "", used_in=run.used_in, rules=run.rules)
            if run.output or not run.json:
                output = run.output or streams.STANDARD
                streams.write_bytes(output, in_form_of(output, changed.format, changed.to_bytes()))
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
