"""The options that several commands share."""

from __future__ import annotations

import math
from enum import StrEnum
from typing import Annotated

import typer

from declsched.formats import Format
from declsched.ir import model

DEFAULT_OBJECTIVES = ",".join(model.DEFAULT_OBJECTIVES)


class SolverName(StrEnum):
    CLINGO = "clingo"
    Z3 = "z3"


def _seconds(value: float | None) -> float | None:
    if value is not None and not (value > 0 and math.isfinite(value)):
        raise typer.BadParameter("it has to be a number of seconds above 0")
    return value


Input = Annotated[str, typer.Argument(metavar="INPUT", help="The file to read, or - for standard input.")]
Output = Annotated[
    str | None, typer.Option("--output", "-o", metavar="OUT", help="Write here, not to standard output.")
]
InputFormat = Annotated[
    Format | None, typer.Option("--format", help="Read the input as this, whatever it looks like.")
]
FunctionName = Annotated[
    str | None, typer.Option("--function", metavar="NAME", help="Work on this function alone.")
]
Phase = Annotated[
    str | None, typer.Option("--phase", metavar="NAME", help="In a V8 trace, this graph or schedule alone.")
]
MirTarget = Annotated[
    str | None,
    typer.Option(
        "--target", metavar="19|22|TABLE", help="For Machine IR, the version of LLVM, or your own table."
    ),
]
Rules = Annotated[
    list[str] | None,
    typer.Option("--rules", metavar="FILE", help="Your own rules: .lp or .smt2. Repeatable."),
]
Solver = Annotated[SolverName, typer.Option("--solver", help="Which solver searches.")]
Json = Annotated[
    bool, typer.Option("--json", help="Print the report as JSON, and nothing else, on standard output.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 1 on warnings too.")]
AllowUndecided = Annotated[
    bool, typer.Option("--allow-undecided", help="Exit with 0, not 3, if a proof was tried and not found.")
]
AllowUnjudged = Annotated[
    bool,
    typer.Option(
        "--allow-unjudged", help="Exit with 0, not 3, if a part was not judged. It is still listed."
    ),
]
Objectives = Annotated[
    str, typer.Option("--objective", metavar="LIST", help="What to minimise, most important first.")
]
TimeLimit = Annotated[
    float | None,
    typer.Option("--time-limit", metavar="SECONDS", callback=_seconds, help="For each function."),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", metavar="N", min=1, help="How many processes to use. Default: one for each core."
    ),
]
Registers = Annotated[
    int | None,
    typer.Option(
        "--registers", metavar="K", min=0, help="Add the cost of spills to work, with this many registers."
    ),
]
MachineFile = Annotated[
    str | None,
    typer.Option("--machine", metavar="FILE", help="The machine that the objective cycles counts on."),
]
Cpu = Annotated[
    str | None,
    typer.Option(
        "--cpu", metavar="NAME", help="For Machine IR: take the machine from LLVM's model of this core."
    ),
]
Rename = Annotated[
    bool,
    typer.Option("--rename", help="For Machine IR: give values other registers where that saves cycles."),
]
Unpin = Annotated[
    bool, typer.Option("--unpin", help="Also move reads and what may trap, wherever that changes nothing.")
]
Clone = Annotated[bool, typer.Option("--clone", help="Give a node several copies where that costs less.")]
