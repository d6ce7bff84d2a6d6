"""A scheduler for `declsched bench`: it sinks a free node into the block of its users, if they all share one.

declsched bench examples -o results --scheduler 'sink=python3 examples/sink.py'
"""

import json
import sys

problem = json.load(sys.stdin)
(function,) = problem["functions"]
blocks = {block["id"]: block for block in function["blocks"]}
home = {name: block["id"] for block in blocks.values() for name in block.get("nodes", [])}
users = {node["id"]: [] for node in function["nodes"]}
for node in function["nodes"]:
    for value in [*node.get("inputs", []), *node.get("after", []), *node.get("phi", {}).values()]:
        users[value].append(node)

for node in reversed(function["nodes"]):
    name = node["id"]
    wanted_in = {home.get(user["id"]) for user in users[name]}
    is_free = "pin" not in node and "effects" not in node and not any("phi" in user for user in users[name])
    if is_free and len(wanted_in) == 1 and name in home and (target := wanted_in.pop()) != home[name]:
        listed = blocks[target]["nodes"]
        blocks[home[name]]["nodes"].remove(name)
        listed.insert(min(listed.index(user["id"]) for user in users[name]), name)
        home[name] = target

json.dump(problem, sys.stdout)
