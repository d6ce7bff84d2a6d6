"""How time and memory grow with the size of one function: python -m benchmarks.scale [SHAPE...]

Each shape runs at two sizes, one ten times the other. Times are CPU seconds of the whole process.
"""

import json
import sys
from functools import partial

from benchmarks.measure import DECLSCHED, fastest, figure, in_temporary_folder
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
            *({"id": arm, "succs": [join]} for arm in (left, right)),
        ]
        nodes += [
            {"id": f"v{at}", "op": "mul", "inputs": ["p"]},
            {"id": f"near{at}", "op": "use", "inputs": [f"v{at}"], "pin": left},
            {"id": f"w{at}", "op": "add", "inputs": ["p"]},
            {"id": f"far{at}", "op": "use", "inputs": [f"v{at}", f"w{at}"], "pin": f"fork{count}"},
        ]
    return _problem([*blocks, {"id": f"fork{count}"}], nodes)


def growth(folder, name, problem, count, command, *options, at_most=15):
    """Prints the ratios between `count` and a tenth of it, and gives the larger run."""
    paths = [folder / f"{size}.json" for size in (count // 10, count)]
    for path in paths:
        path.write_text(json.dumps(problem(int(path.stem))))
    commands = [(*DECLSCHED, command, path, *options, "-o", folder / "out") for path in paths]
    small, large = fastest(commands, rounds=2)
    if "--json" in options:
        assert json.loads(large.output)["files"][0]["functions"][0]["status"] == "optimal"
    figure(f"{name}: seconds", large.cpu_seconds)
    figure(f"{name}: time over a tenth of it", large.cpu_seconds / small.cpu_seconds, at_most=at_most)
    figure(f"{name}: memory over a tenth of it", large.mebibytes / small.mebibytes, at_most=15)
    figure(f"{name}: MiB", large.mebibytes, at_most=2048)
    return large


def solve(folder):
    for scheduled, kind in ((False, "no schedule"), (True, "given a schedule")):
        name, problem = f"100,000 nodes, {kind}", partial(loops_in_a_row, scheduled=scheduled)
        large = growth(folder, name, problem, 5000, "solve", "--json", at_most=13)
        figure(f"{name}: ms a node", large.seconds / 100, at_most=0.25)


def repair(folder):
    growth(folder, "a swapped pair in 20,000 nodes", swapped_pair, 20_000, "repair", "--json", *PATIENCE)


def export(folder):
    for form in ("asp", "smt2"):
        growth(folder, f"2,000 diamonds to {form}", long_lived_diamonds, 2000, "export", "--to", form)


def minimize(folder):
    (rules := folder / "few-in-entry.lp").write_text(FEW_IN_ENTRY)
    options = "solve", "--json", "--rules", rules, *PATIENCE
    growth(folder, "#minimize, 10,000 blocks of diamonds", long_lived_diamonds, 3334, *options)
    growth(
        folder, "#minimize, 10,000 blocks of loops", partial(loops_in_a_row, scheduled=True), 5000, *options
    )


SHAPES = {shape.__name__: shape for shape in (solve, repair, export, minimize)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(SHAPES):
        sys.exit(f"{__doc__}\nThe shapes are {', '.join(SHAPES)}.")
    in_temporary_folder(*(SHAPES[name] for name in sys.argv[1:] or SHAPES))
