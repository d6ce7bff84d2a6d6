"""The `bench` command.

It turns the options into a plan of methods, and the files and generated families into inputs. `bench/` measures what
the folder of results still lacks. The tables, the page and the exit status are then made from the rows.
"""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from declsched.api.arguments import machine_in
from declsched.bench import store, tables
from declsched.bench.plan import BenchInput, BenchPlan, Contest, carry_out
from declsched.bench.rows import BASELINES, CYCLE_BASELINES, FAILURES, SOLVERS, Row, RowStatus, key_of
from declsched.checking.user_files import load_rules
from declsched.checking.user_rules import UserRules
from declsched.cli import options, streams
from declsched.cli.bench_gate import count_runs
from declsched.cli.folders import FoundFiles, files_in
from declsched.cli.inputs import Selection, content_of, display_name
from declsched.cli.reports import conclude, warn_of
from declsched.formats import machine_file
from declsched.generators import families
from declsched.ir.machine import Machine
from declsched.report.gate import Gate
from declsched.report.results import Exit, FileReport
from declsched.report.terminal import counted, harmless
from declsched.search.goal import Goal, solver_for
from declsched.support import commands, pools
from declsched.support.errors import InputError
from declsched.support.files import read_file, write_file
from declsched.support.limits import MAX_NODES

_NAMED_COMMAND = re.compile(r"([\w.+-]+)=(.*)", re.DOTALL)
_LARGEST_SIZE = MAX_NODES // 2


@dataclass(frozen=True, slots=True)
class BenchOptions:
    folder: str
    solvers: Sequence[str]
    baselines: Sequence[str]
    schedulers: Sequence[str]
    objectives: Sequence[str]
    registers: int | None
    machine: str | None
    families: Sequence[str]
    sizes: str
    seeds: Sequence[int]
    time_limit: float
    memory_limit: int
    jobs: int | None
    cluster: str | None
    selection: Selection
    rules: Sequence[str]
    unpin: bool
    clone: bool
    fail_on: Sequence[str]


def bench(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR", help="The folder of results. A run in it resumes.")
    ],
    paths: Annotated[list[str] | None, typer.Argument(metavar="PATH...", help="Files or folders.")] = None,
    solver: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="clingo (the default), z3, all or none.")
    ] = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="given, early, late, click-depth, click-frequency, rpo, chains, list, hill-climb, "
            "all (the default) or none.",
        ),
    ] = None,
    scheduler: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=COMMAND", help="Your own: it reads and writes the JSON format. Repeatable."
        ),
    ] = None,
    objective: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="What to minimise. Repeatable. Default: work,fallthrough."),
    ] = None,
    registers: options.Registers = None,
    machine: options.MachineFile = None,
    rules: options.Rules = None,
    unpin: options.Unpin = False,
    clone: options.Clone = False,
    family: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="Also generate nested-diamonds, loop-nests, call-chains, irreducible, high-pressure, "
            "straight-blocks, self-loops or all.",
        ),
    ] = None,
    sizes: Annotated[
        str, typer.Option(metavar="LIST", help="Of each family, in nodes.")
    ] = "100,300,1000,3000",
    seed: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Of each family. Repeatable. Default: 0.")
    ] = None,
    time_limit: options.TimeLimit = 10,
    memory_limit: Annotated[int, typer.Option(metavar="MIB", min=1, help="For each run.")] = 4096,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="Exit with 1 if your scheduler, or `given`, ends in invalid, crash, timeout, out-of-memory or all.",
        ),
    ] = None,
    allow_unjudged: options.AllowUnjudged = False,
    jobs: options.Jobs = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
) -> None:
    if not hasattr(os, "fork"):
        raise typer.BadParameter("bench isolates its runs by forking, which this system cannot do")

    run = BenchOptions(
        folder=output,
        solvers=solver or [],
        baselines=baseline or ["all"],
        schedulers=scheduler or [],
        objectives=objective or ["work,fallthrough"],
        registers=registers,
        machine=machine,
        families=family or [],
        sizes=sizes,
        seeds=seed or [0],
        time_limit=time_limit or 0,
        memory_limit=memory_limit,
        jobs=jobs,
        cluster=cluster,
        selection=Selection(format, function, phase),
        rules=rules or [],
        unpin=unpin,
        clone=clone,
        fail_on=fail_on or [],
    )
    raise typer.Exit(_run(paths or [], run, Gate(allow_unjudged=allow_unjudged)))


def _run(paths: Sequence[str], run: BenchOptions, gate: Gate) -> Exit:
    passed_over: list[FileReport] = []
    try:
        fatal = _chosen(run.fail_on, FAILURES, "failure")
        plan, instances = _plan(run, is_gate=bool(fatal)), _instances(run)
        if not (paths or instances or Path(run.folder, store.SETUP).exists()):
            raise InputError("there is nothing to run: name files, folders or a --family")
        with store.opened(Path(run.folder)) as results:
            if paths or instances:
                inputs = [
                    *_files(paths, results.folder, passed_over),
                    *(_generated(instance, results.folder) for instance in instances),
                ]
                _measure(
                    plan, list({given.path: given for given in inputs}.values()), instances, results, run
                )
            rows = results.finish()
            _publish(rows, results)
    except InputError as error:
        streams.complain(error.describe())
        return Exit.BAD_INPUT
    status = _conclude(rows, results)
    warn_of(passed_over)
    if not fatal:
        return status
    if not (paths or instances):
        streams.complain("--fail-on judges only the runs that it makes, so name the inputs again")
        return Exit.BAD_INPUT
    gate.unusable += status is not Exit.DONE
    gate.unjudged += len(passed_over) + len(plan.goals[0].goal.rules.warnings)
    count_runs(rows, results, fatal, gate)
    gate_status = conclude(gate, "--fail-on")
    return status if status is Exit.OUR_FAULT else gate_status


def _words(texts: Sequence[str]) -> list[str]:
    return [name.strip().lower() for text in texts for name in text.split(",")]


def _chosen(texts: Sequence[str], known: Sequence[str], kind: str) -> list[str]:
    names = _words(texts)
    for name in names:
        if name not in (*known, "all", "none"):
            raise InputError(f"there is no {kind} '{name}'; there are {', '.join(known)}, all and none")
    return [name for name in known if name in names or "all" in names]


def _plan(run: BenchOptions, is_gate: bool) -> BenchPlan:
    machine = machine_in(run.machine)
    # A rule that reads a cycle can only be obeyed if every goal counts them.
    rules = load_rules(run.rules, machine if all(map(_counts_cycles, run.objectives)) else None)
    solvers = _chosen(run.solvers or [solver_for(rules)], SOLVERS, "solver")
    schedulers = _schedulers(run, has_machine=machine is not None)
    streams.say(sys.stderr, (harmless(f"warning: {warning.message}") for warning in rules.warnings))
    contests, methods = [], dict[str, tuple[str, ...]]()
    for goal in _goals(run, solvers, rules, machine):
        ours = [*solvers, *_baselines(run, goal)]
        contests.append(Contest(goal, [*ours, *schedulers]))
        methods |= dict.fromkeys(ours, ())
    selection = run.selection.format, run.selection.function, run.selection.phase
    recorded = {
        "rules": rules and _name_of(run.rules, rules),
        "unpin": run.unpin,
        "clone": run.clone,
        "machine": machine and f"{machine.name}@{_digest(machine_file.dump(machine))}",
    }
    return BenchPlan(
        methods | schedulers,
        contests,
        run.time_limit,
        run.memory_limit,
        selection,
        {name: value for name, value in recorded.items() if value},
        reruns_commands=is_gate,
    )


def _goals(run: BenchOptions, solvers: list[str], rules: UserRules, machine: Machine | None) -> list[Goal]:
    """Each solver that is to run has to accept each goal; the other methods only read it."""
    goals, is_machine_used = {}, any(map(_counts_cycles, run.objectives))
    given = Goal((), run.time_limit, rules=rules, registers=run.registers, unpin=run.unpin, clone=run.clone)
    for text, solver in product(run.objectives, solvers or [solver_for(rules)]):
        own = None if is_machine_used and not _counts_cycles(text) else machine
        goal = replace(given, solver=solver, machine=own).with_objectives(text.split(","))
        goals[goal.objectives] = goal
    return list(goals.values())


def _baselines(run: BenchOptions, goal: Goal) -> list[str]:
    """`all` stands for those that decide something that the goal counts."""
    chosen = _chosen(run.baselines, BASELINES, "baseline")
    named = set(_words(run.baselines))
    if goal.machine is None:
        if run.machine is None and (idle := named.intersection(CYCLE_BASELINES)):
            raise InputError(f"the baseline {min(idle)} needs --objective cycles and --machine")
        return [name for name in chosen if name not in CYCLE_BASELINES]
    if len(goal.objectives) == 1:
        return [name for name in chosen if name in ("given", *CYCLE_BASELINES, *named)]
    return chosen


def _schedulers(run: BenchOptions, has_machine: bool) -> dict[str, tuple[str, ...]]:
    taken = [name for name in (*SOLVERS, *BASELINES) if has_machine or name not in CYCLE_BASELINES]
    schedulers: dict[str, tuple[str, ...]] = {}
    for text in run.schedulers:
        name, command = named.groups() if (named := _NAMED_COMMAND.fullmatch(text)) else (text, text)
        words = commands.split(command, must_exist=not run.cluster)
        if name in (*taken, *schedulers):
            raise InputError(f"the name '{name}' is taken; give the scheduler another, as NAME=COMMAND")
        schedulers[name] = words
    return schedulers


def _counts_cycles(objectives: str) -> bool:
    return "cycles" in _words([objectives])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _name_of(paths: Sequence[str], rules: UserRules) -> str:
    """It changes when the rules do, so that rows which were made under other rules are never compared."""
    texts = [*(statement.text for statement in rules.asp), *rules.commands()]
    return f"{','.join(Path(path).name for path in paths)}@{_digest(repr(texts))}"


def _instances(run: BenchOptions) -> list[Row]:
    sizes = [text.strip() for text in run.sizes.split(",")]
    if not all(text.isdecimal() and len(text) < 10 and 0 < int(text) <= _LARGEST_SIZE for text in sizes):
        raise InputError(f"--sizes takes whole numbers from 1 to {_LARGEST_SIZE:,}, with commas between them")
    names = _chosen(run.families, families.NAMES, "family")
    return [
        {"family": name, "size": int(size), "seed": seed}
        for name, size, seed in product(names, sizes, run.seeds)
    ]


def _generated(instance: Row, folder: Path) -> BenchInput:
    """It is saved too, for other tools to read."""
    name = "instances/{family}-{size}-{seed}.json".format_map(instance)

    def content() -> bytes:
        (folder / name).parent.mkdir(exist_ok=True)
        data = families.generate(**instance)
        if not os.path.lexists(folder / name):
            write_file(folder / name, data)
        elif read_file(folder / name) != data:
            cause = "--family would replace it with another problem; move it away"
            raise InputError(cause, path=str(folder / name))
        return data

    return BenchInput(instance["family"], name, content)


def _files(paths: Sequence[str], results: Path, passed_over: list[FileReport]) -> Iterator[BenchInput]:
    """Adds to `passed_over` what the folders hold, and was not read."""
    ours = [
        Path(os.path.realpath(results / name))
        for name in (store.SETUP, store.FAILED, store.PLOTS, "instances")
    ]

    def is_ours(path: str) -> bool:
        return any(Path(os.path.realpath(path)).is_relative_to(place) for place in ours)

    for suite in map(os.path.normpath, paths):
        found = files_in(suite) if os.path.isdir(suite) else FoundFiles()
        passed_over += [report for report in found.passed_over if not is_ours(report.path)]
        # A run's own folder may lie among its inputs.
        for path in [path for path in found.files if is_ours(suite) or not is_ours(path)] or [suite]:
            yield BenchInput(
                display_name(suite), display_name(os.path.normpath(path)), partial(content_of, path)
            )


def _measure(
    plan: BenchPlan, inputs: list[BenchInput], instances: list[Row], results: store.Store, run: BenchOptions
) -> None:
    limits = {"time_limit": plan.time_limit, "memory_limit": plan.memory_limit}
    schedulers = {name: list(command) for name, command in plan.methods.items() if command}
    with pools.opened(run.jobs, run.cluster) as pool:
        results.begin(limits, schedulers, instances, pool.machines)
        with streams.progress("running", len(inputs)) as advance:
            carry_out(plan, inputs, pool, results, advance)


def _publish(rows: list[Row], results: store.Store) -> None:
    from declsched.bench.page import report

    write_file(results.folder / store.TABLE, tables.as_csv(rows))
    for name, data in report(rows, results.setup).items():
        path = results.folder / name
        with suppress(OSError):  # write_file then names the cause
            path.parent.mkdir(exist_ok=True)
        write_file(path, data)


def _conclude(rows: list[Row], results: store.Store) -> Exit:
    for goal, own in tables.by_goal(rows).items():
        streams.say(sys.stdout, [harmless(f"Minimising {goal}"), ""])
        for table in (tables.statuses(own), *tables.gap_tables(own)):
            streams.say(sys.stdout, tables.as_text(table))
    status = _complain([row for row in rows if row["path"] in results.digests], results)
    streams.say(
        sys.stdout, [harmless(f"{counted(len(rows), 'row')}; the report is {results.folder / store.REPORT}")]
    )
    return status


def _complain(rows: list[Row], results: store.Store) -> Exit:
    """What a scheduler got wrong is a finding. Only a bad file, or a crash of ours, is an error."""
    unread, faults = [], []
    refusals: dict[str, str] = {}  # one for each cause
    has_crashed = False
    for row in rows:
        path, message = row["path"], row["message"]
        is_bad_input = row["status"] == RowStatus.BAD_INPUT
        is_our_crash = row["status"] == RowStatus.CRASH and row["method"] not in results.setup["schedulers"]
        has_crashed |= is_our_crash
        if row["method"] is None:  # the message of bad input names its own place
            unread.append(str(message) if is_bad_input else f"{path}: it was not read: {message}")
        elif is_our_crash:
            faults.append(f"a fault in declsched, on {row['function']} of {path}: {message}")
        elif is_bad_input and key_of(row) in results.asked:
            refusals[message] = f"on {row['function']} of {path}: {message}"
    for complaint in (*unread, *faults, *refusals.values()):
        streams.complain(complaint)
    if has_crashed:
        return Exit.OUR_FAULT
    return Exit.BAD_INPUT if unread or refusals else Exit.DONE
