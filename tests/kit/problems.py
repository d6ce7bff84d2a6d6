"""Small random problems in the JSON format: irreducible loops, dead blocks and impossible uses included."""

import copy
import random

from hypothesis import strategies

from tests.kit.oracle import Oracle

rngs = strategies.integers(0, 2**32).map(random.Random)


def random_graph(rng, most_blocks=6, reducible=False):
    names = [f"b{index}" for index in range(rng.randint(2, most_blocks))]
    blocks = [
        {"id": name, "succs": [], "freq": rng.choice([0, 0.5, 1, 1, 2, 3, 10, 12.25])} for name in names
    ]
    for index, name in enumerate(names[1:], 1):
        if rng.random() < 0.93:
            blocks[rng.randrange(max(index - 2, 0), index)]["succs"].append(name)
    for _ in range(rng.randint(0, 3)):
        source = rng.randrange(len(names))
        targets = names[source + 1 :] if reducible else names[1:]
        blocks[source]["succs"] += rng.sample(targets, min(len(targets), 1))
    if reducible:
        oracle = Oracle({"blocks": blocks})
        for block in rng.sample(blocks, 2):
            headers = sorted(oracle.dominators.get(block["id"], set()) - {"b0"})
            block["succs"] += rng.sample(headers, min(len(headers), 1))
    for block in blocks:
        block["weights"] = [rng.randint(1, 9) for _ in block["succs"]]
    return blocks


def random_problem(rng, most_free=4, most_blocks=6):
    """Without a schedule. Each free node is used; about one problem in six has no solution."""
    has_writes = rng.random() < 0.25
    blocks = random_graph(rng, most_blocks, reducible=has_writes)
    oracle = Oracle({"blocks": blocks})
    live = sorted(oracle.live)
    nodes, homes = [{"id": "p", "pin": "b0"}], {"p": "b0"}

    def visible(block):
        careless = rng.random() < 0.04
        return [name for name, home in homes.items() if careless or oracle.available(home, block)]

    def add(node, block):
        nodes.append(node)
        homes[node["id"]] = block

    def some(names, most):
        return rng.sample(names[-4:], rng.randint(1, min(len(names), most)))

    for block in live:
        if block != "b0" and rng.random() < 0.3:
            add({"id": f"phi{block}", "pin": block, "phi": {}}, block)
        elif rng.random() < 0.3:
            add({"id": f"pin{block}", "pin": block}, block)
    for index in range(rng.randint(1, most_free)):
        block = rng.choice(live)
        node = {"id": f"x{index}", "inputs": some(visible(block), 2), "cost": rng.choice([0, 1, 1, 2, 5])}
        if rng.random() < 0.15:
            node["after"] = some(visible(block), 1)
        if rng.random() < (0.6 if has_writes else 0.2):
            node |= {
                "below": rng.choice(sorted(oracle.dominators[block])),
                "effects": ["writes" if has_writes else "traps"],
            }
        add(node, block)
    for node in nodes:
        if "phi" in node:
            preds = [block["id"] for block in blocks if node["pin"] in block["succs"]]
            node["phi"] = {pred: rng.choice(visible(pred)[-3:]) if pred in live else "p" for pred in preds}
    used = {name for node in nodes for name in [*node.get("inputs", []), *node.get("phi", {}).values()]}
    ended = set()
    for node in [
        node for node in nodes if "pin" not in node and (node["id"] not in used or rng.random() < 0.2)
    ]:
        block = rng.choice([block for block in live if node["id"] in visible(block)])
        is_terminator = block not in ended and rng.random() < 0.4
        ended.update([block] * is_terminator)
        nodes.append(
            {"id": f"use{node['id']}", "inputs": [node["id"]], "pin": block, "terminator": is_terminator}
        )
    return {"name": "f", "blocks": blocks, "nodes": nodes}


def with_schedule(function, rng, sloppiness=0.0):
    """A copy with a random schedule, which is valid if there is one and `sloppiness` is 0."""
    function, oracle = copy.deepcopy(function), Oracle(function)
    placements = list(oracle.placements())
    homes = (
        rng.choice(placements)
        if placements
        else {name: node.get("pin", "b0") for name, node in oracle.nodes.items()}
    )
    for name, node in oracle.nodes.items():
        if "pin" not in node and rng.random() < sloppiness:
            homes[name] = rng.choice(oracle.layout)
    for block in function["blocks"]:
        block["nodes"] = sorted((name for name in homes if homes[name] == block["id"]), key=oracle.rank)
        free = [name for name in block["nodes"] if "pin" not in oracle.nodes[name]]
        if free and rng.random() < sloppiness:
            block["nodes"].remove(moved := rng.choice(free))
            block["nodes"].insert(rng.randint(0, len(block["nodes"])), moved)
    layout = rng.choice(list(oracle.layouts()))
    if rng.random() < sloppiness:
        layout[1:] = rng.sample(layout[1:], len(layout) - 1)
    function["blocks"].sort(key=lambda block: layout.index(block["id"]))
    return function
