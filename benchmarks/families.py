"""Problems that grow with one number."""


def _problem(name, blocks, nodes, regions):
    return {
        "declsched": 1,
        "functions": [{"name": name, "blocks": blocks, "nodes": nodes, "regions": regions}],
    }


def _diamond(index, condition, values):
    fork, left, right, join = (f"{part}{index}" for part in ("fork", "left", "right", "join"))
    blocks = [
        {"id": fork, "succs": [left, right]},
        {"id": left, "succs": [join]},
        {"id": right, "succs": [join]},
        {"id": join},
    ]
    nodes = [
        {"id": f"br{index}", "op": "branch", "inputs": [condition], "pin": fork, "terminator": True},
        {"id": f"v{index}", "op": "phi", "pin": join, "phi": dict(zip((left, right), values, strict=True))},
    ]
    return blocks, nodes, {"entry": fork, "exit": join}


def floating_diamonds(count, nested):
    """In a chain each tests the one before. Nested, each tests a division that is tied to the arm around it."""
    blocks = [{"id": "entry"}]
    nodes, regions = [{"id": "p", "op": "param", "pin": "entry"}], []
    for index in range(count):
        nodes += [{"id": f"{side}{index}", "op": "const"} for side in "ab"]
        if nested:
            condition = f"q{index - 1}" if index else "p"
            nodes.append(
                {
                    "id": f"q{index}",
                    "op": "div",
                    "inputs": [condition],
                    "below": f"left{index}",
                    "effects": ["traps"],
                }
            )
            values = f"v{index + 1}" if index + 1 < count else f"q{index}", f"b{index}"
        else:
            condition, values = f"v{index - 1}" if index else "p", (f"a{index}", f"b{index}")
        more_blocks, more_nodes, region = _diamond(index, condition, values)
        blocks, nodes, regions = blocks + more_blocks, nodes + more_nodes, [*regions, region]
    result = "v0" if nested else f"v{count - 1}"
    nodes.append({"id": "return", "inputs": [result], "pin": "entry", "terminator": True})
    return _problem("diamonds", blocks, nodes, regions)
