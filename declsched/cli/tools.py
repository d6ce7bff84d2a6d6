"""What `hunt` and `reduce` share: the limits of the command under test, and a line of live progress."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated

import typer

from declsched.cli import streams
from declsched.cli.options import _seconds
from declsched.hunting.trials import Command
from declsched.report.terminal import harmless
from declsched.support import commands

_SECONDS, MEBIBYTES = 10.0, 2048
RUN_HELP = "The tool, in quotes. {in} and {out} are files; without them, standard input and output serve."
TimeLimit = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        callback=_seconds,
        help="For each run of a command. A longer one is a hang. Default: at most 10.",
    ),
]
MemoryLimit = Annotated[int, typer.Option(metavar="MIB", min=1, help="For each run of a command.")]


def command(text: str, seconds: float | None, mebibytes: int, is_local: bool = True) -> Command:
    return Command(text, commands.split(text, is_local), seconds or _SECONDS, mebibytes)


@contextlib.contextmanager
def status(text: str) -> Iterator[Callable[..., None]]:
    """Yields a function of the line's new text, and of lines to print above it. Only a terminal shows the line."""
    if not sys.stderr.isatty():
        yield lambda _, above=(): streams.say(sys.stderr, map(harmless, above))
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as line:
        task = line.add_task(text, total=None)

        def update(text: str, above: Iterable[str] = ()) -> None:
            line.update(task, description=text)
            for message in above:
                line.console.out(harmless(message), highlight=False)

        yield update
