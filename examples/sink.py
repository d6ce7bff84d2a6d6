"""A scheduler for `declsched bench`: it sinks a free node into the block of its users, if they all share one.

It starts from the given schedule, so its answer is invalid where the input has none.

declsched bench examples/blur.spvasm -o results --scheduler 'sink=python3 examples/sink.py'
"""

import json
import sys

problem = json.load(sys.stdin)
(function,) = problem["functions"]
blocks = {block["id"]: block for block in function["blocks"]}
home = {name: block["id"] for block in blocks.values() for name in block.get("nodes", [])}
readers = {node["id"]: [] for node in function["nodes"]}
handed_on = {node["id"]: set() for node in function["nodes"]}  # a phi needs its input in the predecessor
for node in function["nodes"]:
    for value in node.get("inputs", []) + node.get("after", []):
        readers[value].append(node["id"])
    for predecessor, value in node.get("phi", {}).items():
        handed_on[value].add(predecessor)
endings = [node["id"] for node in function["nodes"] if node.get("terminator")]

for name in reversed(
    [node["id"] for node in function["nodes"] if "pin" not in node and "effects" not in node]
):
    wanted_in = {home.get(reader) for reader in readers[name]} | handed_on[name]
    if name in home and len(wanted_in) == 1 and home[name] not in wanted_in:
        blocks[home[name]]["nodes"].remove(name)
        home[name] = wanted_in.pop()
        listed = blocks[home[name]]["nodes"]
        stops = [at for at, other in enumerate(listed) if other in readers[name] or other in endings]
        listed.insert(min(stops, default=len(listed)), name)

json.dump(problem, sys.stdout)
