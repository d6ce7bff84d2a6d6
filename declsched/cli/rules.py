"""The `rules` command."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Iterator
from typing import Annotated

import typer

from declsched.checking import rulebook
from declsched.cli import streams
from declsched.report.results import Exit
from declsched.support.text import suggestion


def rules(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The rule to explain.")] = None,
) -> None:
    raise typer.Exit(_run(name))


def _run(name: str | None) -> Exit:
    known = rulebook.rules()
    width = min(shutil.get_terminal_size((100, 0)).columns, 120)
    if name is None:
        streams.say(sys.stdout, _overview(list(known.values()), width))
    elif name in known:
        streams.say(sys.stdout, _explanation(known[name], width))
    else:
        streams.complain(
            f"there is no rule '{name}'{suggestion(name, known) or '; `declsched rules` lists them'}"
        )
        return Exit.BAD_INPUT
    return Exit.DONE


def _marked(text: str, rule: rulebook.RuleEntry) -> str:
    return f"{text} (warning)" if rule.is_warning else text


def _overview(rules: list[rulebook.RuleEntry], width: int) -> Iterator[str]:
    column = max(len(rule.name) for rule in rules) + 2
    for rule in rules:
        summary = _marked(rule.summary, rule)
        yield textwrap.fill(
            summary,
            max(width, column + 30),
            initial_indent=rule.name.ljust(column),
            subsequent_indent=" " * column,
        )


def _explanation(rule: rulebook.RuleEntry, width: int) -> Iterator[str]:
    yield from (_marked(rule.name, rule), "", textwrap.fill(rule.explanation, width))
    for path, line, text in rule.statements:
        yield from ("", f"% {path}:{line}", text)
