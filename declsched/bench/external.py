"""A scheduler that is a command: the JSON format in, the same with a schedule out."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from declsched import formats
from declsched.analysis.effects import with_effect_order
from declsched.analysis.flow import Flow
from declsched.bench.rows import RowStatus
from declsched.formats.problem import json_form
from declsched.ir.model import ENTRY, Dialect, Function, Objective, Role, Schedule
from declsched.search.goal import Goal
from declsched.search.solve import solve
from declsched.support import commands
from declsched.support.errors import InputError
from declsched.support.text import clipped, unique_names

_WITHOUT_BLOCK_ORDER = {Dialect.LLVM, Dialect.NESTED_SCOPES}


class Failure(Exception):
    def __init__(self, verdict: RowStatus, cause: str) -> None:
        super().__init__(verdict, cause)
        self.verdict, self.cause = verdict, cause


class Reply(NamedTuple):
    as_posed: Function  # the problem that the command was given, with its schedule
    schedule: Schedule  # the same, for the function that the problem was made from


def with_fixed_control(function: Function) -> Function | None:
    """Only the solvers place regions. For other methods each goes to its latest host first; None if one has no host."""
    if not (function.regions or function.floating):
        return function
    *_, (outcome,) = solve([function], Goal((Objective.LATE,)))
    return outcome.result and replace(outcome.result, floating=None)


def with_frequencies(function: Function) -> Function:
    frequencies = Flow(function).frequency
    blocks = [replace(block, freq=freq) for block, freq in zip(function.blocks, frequencies, strict=True)]
    return replace(function, blocks=blocks)


def as_sent(functions: Sequence[Function]) -> str:
    """For one function, exactly what a command gets."""
    sent = []
    for function in functions:
        if (fixed := with_fixed_control(function)) is None:
            raise InputError(
                f"the regions of function '{function.name}' have no place, so bench would not send it"
            )
        sent.append(with_frequencies(fixed))
    return json_form.dump(sent)


def ask(command: Sequence[str], question: bytes, time_limit: float | None) -> commands.Ran:
    try:
        return commands.run(command, question, time_limit, suffixes=(".json", ".json"))
    except commands.CannotStart as error:
        raise Failure(RowStatus.CRASH, error.cause) from None


def reply(function: Function, question: bytes, ran: commands.Ran) -> Reply:
    """Only the order of the blocks and their lists of nodes are taken from the answer, so it cannot change the problem."""
    if not ran.ok:
        raise Failure(RowStatus(ran.stopped or RowStatus.CRASH), f"the command {ran.ending}")
    (posed,), listed = formats.read(question).functions, _listing(ran.output)
    posed.dialect |= function.dialect & _WITHOUT_BLOCK_ORDER
    if sorted(name for name, _ in listed) != sorted(block.name for block in posed.blocks):
        raise Failure(RowStatus.INVALID, "the answer does not list each block of the problem once")
    if listed[0][0] != posed.blocks[ENTRY].name:
        raise Failure(RowStatus.INVALID, "the answer's first block is not the entry")
    for name in sorted({name for _, names in listed for name in names} - {node.name for node in posed.nodes}):
        raise Failure(
            RowStatus.INVALID, f"the answer lists '{clipped(name)}', which is no node of the problem"
        )
    schedule = _numbered(listed, function)
    for node, home in enumerate(schedule.homes(len(function.nodes))):
        if home is None:  # a marker or a merge instruction, which the format leaves out
            order = schedule.order[function.nodes[node].pin or ENTRY]
            is_closed = bool(order) and function.nodes[order[-1]].role is Role.TERMINATOR
            order.insert(len(order) - 1 if is_closed else len(order), node)
    return Reply(replace(with_effect_order(posed), schedule=_numbered(listed, posed)), schedule)


def _listing(answer: bytes) -> list[tuple[str, list[str]]]:
    if not answer.strip():
        raise Failure(RowStatus.INVALID, "the command wrote no answer")
    try:
        blocks: Any = json.loads(answer)["functions"][0]["blocks"]
        return [(str(block["id"]), list(map(str, block.get("nodes") or ()))) for block in blocks]
    except (ValueError, RecursionError) as error:
        raise Failure(RowStatus.INVALID, f"the answer is not JSON: {error}") from None
    except (LookupError, TypeError, AttributeError):
        raise Failure(
            RowStatus.INVALID, 'the answer lacks "functions", their "blocks", or a block\'s "id"'
        ) from None


def _numbered(listed: list[tuple[str, list[str]]], function: Function) -> Schedule:
    """Passes over the nodes that the format adds, for constants."""
    blocks = {name: at for at, name in enumerate(unique_names(block.name for block in function.blocks))}
    nodes = {name: at for at, name in enumerate(unique_names(node.name for node in function.nodes))}
    order = {blocks[block]: [nodes[name] for name in names if name in nodes] for block, names in listed}
    return Schedule([order[block] for block in range(len(blocks))], list(order))
