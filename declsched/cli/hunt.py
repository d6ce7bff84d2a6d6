"""The `hunt` command: locks the folder of findings, runs a `Campaign` in it, and prints what each command did.

The exit status goes by all that the folder holds, so the findings of a resumed hunt count too.
"""

from __future__ import annotations

import json as json_module
import math
import sys
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from declsched.cli import options, streams, tools
from declsched.cli.reports import conclude
from declsched.formats import GENERATED, Format
from declsched.generators import programs as generator
from declsched.hunting import folder as folders
from declsched.hunting.batches import PROBES
from declsched.hunting.campaign import Campaign, HuntBudget, Unusable
from declsched.hunting.folder import Finding, Folder, Tally
from declsched.hunting.page import summary
from declsched.hunting.trials import Command, Fate
from declsched.report.gate import Gate
from declsched.report.results import Exit
from declsched.report.terminal import counted, harmless
from declsched.support import pools
from declsched.support.errors import InputError
from declsched.support.files import locked_folder
from declsched.support.signals import INTERRUPTED

_SECONDS = 60


if TYPE_CHECKING:
    ProgramFormat = Format
else:
    ProgramFormat = StrEnum("ProgramFormat", {format.name: format.value for format in GENERATED})


def hunt(
    run: Annotated[list[str], typer.Option(metavar="COMMAND", help=f"{tools.RUN_HELP} Repeatable.")],
    format: Annotated[
        ProgramFormat, typer.Option(help="What the commands read. SPIR-V is sent as a binary.")
    ],
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="DIR", help="The folder of findings. A hunt in it resumes."),
    ],
    more: Annotated[
        list[str] | None, typer.Argument(metavar="[COMMAND]...", help="More commands to run.")
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            metavar="N", callback=options._seconds, help=f"Search for this long. Default: {_SECONDS}."
        ),
    ] = None,
    programs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Search until this many programs have been tried.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same programs.")] = 0,
    goal: Annotated[
        str | None, typer.Option(metavar="FILE.lp", help="Rules for a shape that every program is to have.")
    ] = None,
    unscheduled: Annotated[
        bool,
        typer.Option("--unscheduled", help="Send JSON with no given schedule, and with floating regions."),
    ] = False,
    time_limit: tools.TimeLimit = None,
    memory_limit: tools.MemoryLimit = tools.MEBIBYTES,
    jobs: options.Jobs = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    allow_undecided: options.AllowUndecided = False,
    allow_unjudged: options.AllowUnjudged = False,
    json: options.Json = False,
) -> None:
    if seconds and programs:
        raise typer.BadParameter("choose one of --seconds and --programs")
    budget = HuntBudget(
        programs or math.inf, seconds or (math.inf if programs else _SECONDS), time_limit is None
    )
    try:
        texts = list(dict.fromkeys([*run, *(more or ())]))
        commands = [tools.command(text, time_limit, memory_limit, cluster is None) for text in texts]
        series = generator.series(format, seed, goal, unscheduled)
        setup = folders.Setup(format.value, seed, series.goal and series.goal.text, unscheduled)
        with locked_folder(Path(output)):
            folder = folders.opened(Path(output), setup, texts)
            if folder.programs >= budget.programs and not folder.faults:
                # With no run of its own, it would vouch for tools that may have changed since.
                streams.say(
                    sys.stderr, ["this hunt has ended with no failure, so its programs are tried again"]
                )
                budget = budget._replace(programs=folder.programs)
                folder.programs, folder.commands = 0, [Tally(tally.command) for tally in folder.commands]
            is_done = _hunted(folder, series, commands, budget, jobs, cluster)
    except InputError as error:
        streams.complain(error.describe())
        streams.say(sys.stderr, error.errors if isinstance(error, Unusable) else ())
        raise typer.Exit(Exit.BAD_INPUT) from None
    lines = [json_module.dumps(folder.report(), indent=2)] if json else map(harmless, _conclusion(folder))
    streams.say(sys.stdout, lines)
    if not is_done:
        streams.say(sys.stderr, ["interrupted; the same command goes on from here"])
        raise typer.Exit(INTERRUPTED)
    gate = Gate(allow_undecided, allow_unjudged, faults=len(folder.faults))
    for tally in folder.commands:
        _count(tally, folder.programs, gate)
    raise typer.Exit(conclude(gate, output, hints_at_undecided=True))


def _count(tally: Tally, programs: int, gate: Gate) -> None:
    gate.judged += tally.passed + tally.undecided + tally.failed
    gate.undecided += tally.undecided
    gate.unjudged += tally.refused
    if tally.refused == programs > PROBES:
        streams.complain(f"'{tally.command}' refused every program")
        gate.unusable += 1
    elif tally.undecided and not (tally.passed or tally.failed):
        streams.say(
            sys.stderr, [harmless(f"warning: no output of '{tally.command}' could be related to its input")]
        )
        gate.unjudged += 1
    elif tally.first_mishap:
        gate.unjudged += 1


def _hunted(
    folder: Folder,
    series: generator.Series,
    commands: Sequence[Command],
    budget: HuntBudget,
    jobs: int | None,
    cluster: str | None,
) -> bool:
    """False after Ctrl-C."""
    try:
        with pools.opened(jobs, cluster) as pool, tools.status("trying the commands") as show:

            def on_change(finding: Finding | None) -> None:
                waiting = sum(known.is_waiting for known in folder.findings)
                above = [f"found {finding.signature}: {finding.command}"] if finding else []
                show(f"{summary(folder)}, {waiting} to shrink" if waiting else summary(folder), above)

            Campaign(folder, series, commands, on_change).run(pool, budget)
    except KeyboardInterrupt:
        return False
    return True


def _conclusion(folder: Folder) -> Iterator[str]:
    for tally in folder.commands:
        counts = [f"{count:,} {fate}" for fate in Fate if (count := getattr(tally, fate))]
        yield f"{tally.command}: {', '.join(counts) or 'not run yet'}"
        if tally.first_refusal:
            yield f"  its first refusal {tally.first_refusal}"
        if tally.first_mishap:
            yield f"  a fault in declsched left an output undecided, on {tally.first_mishap}"
        for finding in folder.findings:
            if finding.command == tally.command:
                yield f"  {finding.signature}: {counted(finding.count, 'program')}"
                yield f"    {folder.path / finding.input} ({_state(finding)})"
                if (issue := folder.issue_of(finding)).exists():
                    yield f"    {issue}" + (
                        f" (the pass is {finding.guilty_pass})" if finding.guilty_pass else ""
                    )
    page = folder.path / folders.PAGE
    yield f"{summary(folder)}; the page is {page}" if page.exists() else summary(folder)


def _state(finding: Finding) -> str:
    size = counted(finding.blocks, "block")
    if not finding.repeats:
        return f"{size}, did not fail again, so it does not count"
    return size if finding.shrunk else f"{size}, not shrunk"
