"""Problems in the JSON format that grow with one number, and have nothing random in them. They measure scaling."""

from __future__ import annotations

from declsched.formats.problem.records import VERSION, Record


def _problem(name: str, **parts: list[Record]) -> Record:
    return {"declsched": VERSION, "functions": [{"name": name, **parts}]}


def _diamond(
    index: int, condition: str, values: tuple[str, str]
) -> tuple[list[Record], list[Record], Record]:
    fork, left, right, join = (f"{part}{index}" for part in ("fork", "left", "right", "join"))
    blocks: list[Record] = [
        {"id": fork, "succs": [left, right]},
        {"id": left, "succs": [join]},
        {"id": right, "succs": [join]},
        {"id": join},
    ]
    nodes: list[Record] = [
        {"id": f"br{index}", "op": "branch", "inputs": [condition], "pin": fork, "terminator": True},
        {"id": f"v{index}", "op": "phi", "pin": join, "phi": dict(zip((left, right), values, strict=True))},
    ]
    return blocks, nodes, {"entry": fork, "exit": join}


def floating_diamonds(count: int, nested: bool) -> Record:
    """In a chain each tests the one before. Nested, each tests a division that is tied to the arm around it."""
    blocks: list[Record] = [{"id": "entry"}]
    nodes: list[Record] = [{"id": "p", "op": "param", "pin": "entry"}]
    regions: list[Record] = []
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
    return _problem("diamonds", blocks=blocks, nodes=nodes, regions=regions)


def loops_in_a_row(count: int, scheduled: bool) -> Record:
    """Twenty nodes a loop. Twelve are invariants that depend on the entry alone, so their ranges are long."""
    blocks: list[Record] = [{"id": "entry", "succs": ["head0"], "nodes": ["n"]}]
    nodes: list[Record] = [{"id": "n", "op": "param", "pin": "entry"}]
    for loop in range(count):
        head, body, previous = f"head{loop}", f"body{loop}", f"head{loop - 1}" if loop else "entry"
        start = f"i{loop - 1}" if loop else "n"
        header: list[Record] = [
            {"id": f"i{loop}", "op": "phi", "pin": head, "phi": {previous: start, body: f"v{loop}.3"}},
            {"id": f"test{loop}", "op": "less", "inputs": [f"i{loop}", "n"]},
            {"id": f"br{loop}", "op": "branch", "inputs": [f"test{loop}"], "pin": head, "terminator": True},
        ]
        inner: list[Record] = [
            {"id": f"k{loop}.{k}", "op": "mul", "inputs": [f"k{loop}.{k - 1}" if k % 3 else "n", "n"]}
            for k in range(12)
        ]
        inner += [
            {
                "id": f"v{loop}.{v}",
                "op": "add",
                "inputs": [f"v{loop}.{v - 1}" if v else f"i{loop}", f"k{loop}.{3 * v + 2}"],
            }
            for v in range(4)
        ]
        inner.append(
            {"id": f"st{loop}", "op": "store", "inputs": [f"v{loop}.3"], "pin": body, "effects": ["writes"]}
        )
        following = f"head{loop + 1}" if loop + 1 < count else "exit"
        blocks.append({"id": head, "succs": [body, following], "nodes": [node["id"] for node in header]})
        blocks.append({"id": body, "succs": [head], "nodes": [node["id"] for node in inner]})
        nodes += header + inner
    blocks.append({"id": "exit", "nodes": []})
    if not scheduled:
        blocks = [{key: value for key, value in block.items() if key != "nodes"} for block in blocks]
    return _problem("loops", blocks=blocks, nodes=nodes)
