"""How time and memory grow with the size of one function.

Each shape runs at two sizes, one ten times the other. Times are CPU seconds of the whole process.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.measure import DECLSCHED, fastest, figure
from tests.kit.shapes import loops_in_a_row

FEW_IN_ENTRY = "#minimize { 1, Node : at(Node, Block), entry(Block) }.\n"
PATIENCE = ("--time-limit", 300)  # so that a shape which has become slow fails, and does not hang


def _problem(blocks, nodes):
    return {"declsched": 1, "functions": [{"name": "f", "blocks": blocks, "nodes": nodes}]}


def swapped_pair(count):
    """One block, in which each node uses the one before. The two in the middle have changed places."""
    nodes = [{"id": f"v{at}", "op": "inc", "inputs": [f"v{at - 1}"] if at else []} for at in range(count)]
    order, middle = [node["id"] for node in nodes], count // 2
    order[middle], order[middle + 1] = order[middle + 1], order[middle]
    return _problem([{"id": "entry", "nodes": order}], nodes)


def long_lived_diamonds(count):
    """Three blocks a diamond. One arm uses a value of the entry's, and the last block uses it again."""
    blocks, nodes = [], [{"id": "p", "op": "param", "pin": "fork0"}]
    for at in range(count):
        fork, left, right, join = f"fork{at}", f"left{at}", f"right{at}", f"fork{at + 1}"
        blocks += [
            {"id": fork, "succs": [left, right]},
            {"id": left, "succs": [join]},
            {"id": right, "succs": [join]},
        ]
        nodes += [
            {"id": f"v{at}", "op": "mul", "inputs": ["p"]},
            {"id": f"near{at}", "op": "use", "inputs": [f"v{at}"], "pin": left},
            {"id": f"w{at}", "op": "add", "inputs": ["p"]},
            {"id": f"far{at}", "op": "use", "inputs": [f"v{at}", f"w{at}"], "pin": f"fork{count}"},
        ]
    return _problem([*blocks, {"id": f"fork{count}"}], nodes)


class Shape(NamedTuple):
    problem: Callable[[int], dict]
    count: int  # what the problem is given at the full size
    arguments: tuple
    most_growth: int = 15


def _shapes(rules):
    scheduled, unscheduled = partial(loops_in_a_row, scheduled=True), partial(loops_in_a_row, scheduled=False)
    solve, repair = ("solve", "--json"), ("repair", "--json", *PATIENCE)
    minimize = (*solve, "--rules", rules, *PATIENCE)
    return {
        "`repair` of one swapped pair in a block": Shape(swapped_pair, 20_000, repair),
        "`export --to asp` of diamonds": Shape(long_lived_diamonds, 2000, ("export", "--to", "asp")),
        "`solve` with a `#minimize` of your own, on diamonds": Shape(long_lived_diamonds, 3334, minimize),
        "`solve` with that `#minimize`, on loops": Shape(scheduled, 5000, minimize),
        "`export --to smt2` of diamonds": Shape(long_lived_diamonds, 2000, ("export", "--to", "smt2")),
        "`solve` of loops without a schedule": Shape(unscheduled, 5000, solve, most_growth=13),
        "`solve` of loops with a schedule": Shape(scheduled, 5000, solve, most_growth=13),
    }


def scale(job):
    rules = job.folder / "few-in-entry.lp"
    rules.write_text(FEW_IN_ENTRY)
    shapes = _shapes(rules)
    for name in job.cases(shapes, smallest=3):
        shape, commands = shapes[name], []
        count = shape.count * job.size // 100
        for size in (count // 10, count):
            path = job.folder / f"{size}.json"
            path.write_text(json.dumps(shape.problem(size)))
            commands.append((*DECLSCHED, *shape.arguments, path, "-o", job.folder / "out"))
        small, large = fastest(commands, job.rounds(2))
        if "--json" in shape.arguments:
            assert [function["status"] for function in large.functions] == ["optimal"]
        growth = large.cpu_seconds / small.cpu_seconds
        figure(name, large.cpu_seconds, "s", column="CPU time")
        figure(name, growth, "times", column="Time over the smaller", at_most=shape.most_growth)
        figure(name, large.mebibytes / small.mebibytes, "times", column="Memory over the smaller", at_most=15)
        figure(name, large.mebibytes, "MiB", column="Memory", at_most=2048)
