"""An endless, numbered series of valid programs. A program depends on the series and its own number alone.

Each is made in four steps: a graph comes from `grammar.py` or `solver.py`, its blocks are laid out, `instructions.py`
fills them, and the format prints the result. If the rules reject that text, the program's generator draws again.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

from declsched import formats
from declsched.analysis.flow import Flow
from declsched.checking.verify import verify
from declsched.formats import GENERATED, Format
from declsched.formats.workbench import workbench_for
from declsched.generators import grammar, solver
from declsched.generators.floating import FloatingGenerator
from declsched.generators.goal import HuntGoal, load_goal, some_graphs
from declsched.generators.instructions import InstructionGenerator
from declsched.ir.editor import compact
from declsched.ir.generated import GeneratedProgram
from declsched.ir.model import ENTRY, Block, Function
from declsched.support.errors import InputError, InternalError

_SOLVED_SHARE, _SOLVED_SIZE = 0.25, 9  # of graphs that clingo draws, and their size
_SHARE_WITH_DEAD_BLOCKS, _SHARE_WITH_HELPER, _SHARE_UNROLLED = 0.3, 0.4, 0.6
_SHARE_SHUFFLED, _SHARE_WITH_DEAD_SHUFFLED = 0.35, 0.6  # of layouts
_SHARING_GRAPHS = 16  # programs in a row, under a goal
_MOST_TRIES = 50


class Series(NamedTuple):
    format: Format
    seed: int = 0
    goal: HuntGoal | None = None
    is_unscheduled: bool = False


def series(format: str, seed: int, goal_path: str | os.PathLike[str] | None, is_unscheduled: bool) -> Series:
    if format not in GENERATED:
        raise InputError(f"programs can be generated as {', '.join(GENERATED)}, but not as '{format}'")
    if is_unscheduled and format != Format.JSON:
        raise InputError(f"only json can hold a program that has no schedule, and {format} cannot")
    goal = None if goal_path is None else load_goal(goal_path, workbench_for(format).needs_structure)
    return Series(Format(format), seed, goal, is_unscheduled)


def programs(series: Series, numbers: Sequence[int]) -> list[bytes]:
    """The programs as text, which the rules have checked. One call checks all, as that is far cheaper than one each."""
    rngs = {number: Random(f"{series.seed} {number}") for number in numbers}
    valid: dict[int, bytes] = {}
    for _ in range(_MOST_TRIES):
        texts = {number: _printed(series, number, rng) for number, rng in rngs.items() if number not in valid}
        owners, functions = [], []
        for number, text in texts.items():
            for function in formats.read(text).functions:
                owners.append(number)
                functions.append(function)
        invalid = {
            number for number, outcome in zip(owners, verify(functions), strict=True) if outcome.violations
        }
        valid |= {number: text for number, text in texts.items() if number not in invalid}
        if not invalid:
            return [valid[number] for number in numbers]
    raise InternalError(f"the rules rejected {_MOST_TRIES} generated programs in a row")


def simplest(series: Series) -> bytes:
    """A program of one block, which any tool that reads the format should take."""
    function = InstructionGenerator(
        Function("program", [Block("b0")], []), Random(0), is_helper=True
    ).filled()
    return workbench_for(series.format).printed(
        GeneratedProgram([replace(function, schedule=None) if series.is_unscheduled else function])
    )


def _printed(series: Series, number: int, rng: Random) -> bytes:
    workbench, graph = workbench_for(series.format), _graph(series, number, rng)
    if series.is_unscheduled:
        graph = _laid_out(Function("", graph.blocks, []), rng, keeps_dead_blocks=False)
        return workbench.printed(GeneratedProgram([FloatingGenerator(graph, rng).filled()]))
    keeps_dead_blocks = bool(graph.dialect) or rng.random() < _SHARE_WITH_DEAD_BLOCKS
    graph, functions = _laid_out(graph, rng, keeps_dead_blocks), []
    has_helper = rng.random() < _SHARE_WITH_HELPER
    if has_helper:
        callee = _laid_out(grammar.structured_graph(rng, rng.randint(2, 4)), rng, keeps_dead_blocks=True)
        functions.append(InstructionGenerator(replace(callee, name="helper"), rng, is_helper=True).filled())
    functions.append(InstructionGenerator(graph, rng, has_helper=has_helper).filled())
    unrolled = frozenset(
        header for header in sorted(Flow(graph).loops.headers) if rng.random() < _SHARE_UNROLLED
    )
    return workbench.printed(
        GeneratedProgram(functions, unrolled, is_signed=rng.random() < 0.5, variant=rng.randrange(2**8))
    )


def _graph(series: Series, number: int, rng: Random) -> Function:
    if series.goal is not None:
        return rng.choice(some_graphs(series.goal, f"{series.seed} {number // _SHARING_GRAPHS}"))
    graph = _structured_graph(rng)
    keeps_structure = workbench_for(series.format).needs_structure or rng.random() < 0.5
    return graph if keeps_structure else grammar.loosened(graph, rng)


def _structured_graph(rng: Random) -> Function:
    if rng.random() < _SOLVED_SHARE:
        return solver.all_graphs(_SOLVED_SIZE).draw(rng)
    return grammar.structured_graph(rng, rng.randint(4, 16))


def _laid_out(graph: Function, rng: Random, keeps_dead_blocks: bool) -> Function:
    """Renumbered: mostly as a front end would, and sometimes in any order that puts dominators first."""
    flow = Flow(graph)
    dominators, count, roll = flow.dominators, len(graph.blocks), rng.random()
    rank: list[float] = []
    for block, place in enumerate(flow.structural_ranks(range(count))):
        chance_of_shuffle = _SHARE_SHUFFLED if block in dominators else _SHARE_WITH_DEAD_SHUFFLED
        if roll < chance_of_shuffle:
            rank.append(rng.uniform(0, count))
        elif block in flow.structural_dominators:
            rank.append(place)
        else:
            rank.append(place + count)  # after all the others
    waiting = [block for block in range(1, count) if keeps_dead_blocks or block in dominators]
    waiting.sort(key=rank.__getitem__)
    layout = [ENTRY]
    while waiting:
        layout.append(next(block for block in waiting if dominators.parent[block] in (-1, *layout)))
        waiting.remove(layout[-1])
    laid_out = compact(graph, layout, ()).function
    blocks = [replace(block, name=f"b{at}") for at, block in enumerate(laid_out.blocks)]
    return Function("program", blocks, [], merges=laid_out.merges, dialect=graph.dialect)
