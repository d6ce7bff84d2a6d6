"""The table of commands. Each is the function of its name, in the file of its name."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from declsched import __version__

_COMMANDS = {
    "solve": "Find the best valid schedule, and write it in the input's own form.",
    "verify": "List every rule that a schedule breaks.",
    "compare": "Prove that a pass kept what each function does, or show where it did not.",
    "repair": "Edit a program until it breaks no rule, and computes the same.",
    "where": "List the blocks where a value may stand, even in an unfinished program.",
    "export": "Write the scheduling problem that an input poses.",
    "show": "Draw the blocks, their nodes, what is wrong, and what would move.",
    "bench": "Compare solvers, textbook schedulers and your own on every function.",
    "hunt": "Run your tools on generated programs, and shrink a case of each failure.",
    "reduce": "Shrink a file on which a tool fails, or a wrong or undecided pair, keeping it valid and the finding the same.",
    "rules": "List the rules, or explain one and show its clauses.",
}
_EXIT_STATUSES = (
    "Exit status: 0 done or valid; 1 violations found, or no schedule exists; 2 bad input or usage; "
    "3 the time limit came before any schedule, or something is undecided or was not judged; "
    "70 a fault in declsched."
)


def app_for(arguments: Sequence[str]) -> typer.Typer:
    """Only the command that is asked for is imported, so that start-up and --help stay quick."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        epilog=_EXIT_STATUSES,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_declsched)
    asked = next((word for word in arguments if word in _COMMANDS), None)
    for name, summary in _COMMANDS.items():
        command = getattr(import_module(f"declsched.cli.{name}"), name) if name == asked else _only_listed
        app.command(name, help=summary)(command)
    return app


def _only_listed() -> None:
    raise AssertionError("a command runs only if it is named")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"declsched {__version__}")
        raise typer.Exit


def _declsched(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    """Solve, verify and repair compiler schedules from declared rules."""
