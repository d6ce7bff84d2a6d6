"""A scheduler that is a command: the JSON format in, the same with a schedule out."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from declsched import formats
from declsched.analysis.effects import with_effect_order
from declsched.analysis.flow import Flow
from declsched.bench.rows import Verdict
from declsched.formats.problem import json_form
from declsched.formats.problem.export import unique_names
from declsched.ir.model import ENTRY, Dialect, Function, Schedule
from declsched.support import commands
from declsched.support.text import clipped

_WITHOUT_BLOCK_ORDER = {Dialect.LLVM, Dialect.NESTED_SCOPES}


class Failure(Exception):
    def __init__(self, verdict: Verdict, cause: str) -> None:
        super().__init__(verdict, cause)
        self.verdict, self.cause = verdict, cause


class Reply(NamedTuple):
    as_posed: Function  # the problem that the command was given, with its schedule
    schedule: Schedule  # the same, for the function that the problem was made from
    seconds: float


def ask(command: Sequence[str], function: Function, time_limit: float | None) -> Reply:
    """Only the order of the blocks and their lists of nodes are taken from the answer, so it cannot change the problem."""
    blocks = [
        replace(block, freq=freq)
        for block, freq in zip(function.blocks, Flow(function).frequency, strict=True)
    ]
    question = json_form.dump([replace(function, blocks=blocks)]).encode()
    (posed,) = formats.read(question).functions
    posed.dialect |= function.dialect & _WITHOUT_BLOCK_ORDER
    ran = _ran(command, question, time_limit)
    seconds, listed = ran.seconds, _listing(ran.output)
    if sorted(name for name, _ in listed) != sorted(block.name for block in posed.blocks):
        raise Failure(Verdict.INVALID, "the answer does not list each block of the problem once")
    if listed[0][0] != posed.blocks[ENTRY].name:
        raise Failure(Verdict.INVALID, "the answer's first block is not the entry")
    for name in {name for _, names in listed for name in names} - {node.name for node in posed.nodes}:
        raise Failure(Verdict.INVALID, f"the answer lists '{clipped(name)}', which is no node of the problem")
    as_posed, schedule = (
        replace(with_effect_order(posed), schedule=_numbered(listed, posed)),
        _numbered(listed, function),
    )
    for node, home in enumerate(schedule.homes(len(function.nodes))):
        if home is None:  # a marker or a merge instruction, which the format leaves out
            schedule.order[function.nodes[node].pin or ENTRY].append(node)
    return Reply(as_posed, schedule, seconds)


def _ran(command: Sequence[str], question: bytes, time_limit: float | None) -> commands.Ran:
    try:
        ran = commands.run(command, question, time_limit, suffixes=(".json", ".json"))
    except commands.CannotStart as error:
        raise Failure(Verdict.CRASH, error.cause) from None
    if not ran.ok:
        raise Failure(Verdict(ran.stopped or Verdict.CRASH), f"the command {ran.ending}")
    return ran


def _listing(answer: bytes) -> list[tuple[str, list[str]]]:
    try:
        blocks: Any = json.loads(answer)["functions"][0]["blocks"]
        return [(str(block["id"]), list(map(str, block.get("nodes") or ()))) for block in blocks]
    except (ValueError, RecursionError) as error:
        raise Failure(Verdict.INVALID, f"the answer is not JSON: {error}") from None
    except (LookupError, TypeError, AttributeError):
        raise Failure(
            Verdict.INVALID, 'the answer lacks "functions", their "blocks", or a block\'s "id"'
        ) from None


def _numbered(listed: list[tuple[str, list[str]]], function: Function) -> Schedule:
    """Passes over the nodes that the format adds, for constants."""
    blocks = {name: at for at, name in enumerate(unique_names(block.name for block in function.blocks))}
    nodes = {name: at for at, name in enumerate(unique_names(node.name for node in function.nodes))}
    order = {blocks[block]: [nodes[name] for name in names if name in nodes] for block, names in listed}
    return Schedule([order[block] for block in range(len(blocks))], list(order))
