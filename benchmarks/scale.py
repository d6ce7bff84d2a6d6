"""How `solve` grows with the size of one function: python -m benchmarks.scale"""

import json
import tempfile
from pathlib import Path

from benchmarks.measure import DECLSCHED, fastest, figure


def loops_in_a_row(count, scheduled):
    """Twenty nodes a loop. Twelve are invariants that depend on the entry alone, so their ranges are long."""
    blocks = [{"id": "entry", "succs": ["head0"], "nodes": ["n"]}]
    nodes = [{"id": "n", "op": "param", "pin": "entry"}]
    for loop in range(count):
        head, body, previous = f"head{loop}", f"body{loop}", f"head{loop - 1}" if loop else "entry"
        start = f"i{loop - 1}" if loop else "n"
        header = [
            {"id": f"i{loop}", "op": "phi", "pin": head, "phi": {previous: start, body: f"v{loop}.3"}},
            {"id": f"test{loop}", "op": "less", "inputs": [f"i{loop}", "n"]},
            {"id": f"br{loop}", "op": "branch", "inputs": [f"test{loop}"], "pin": head, "terminator": True},
        ]
        inner = [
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
    return {"declsched": 1, "functions": [{"name": "loops", "blocks": blocks, "nodes": nodes}]}


def main():
    for scheduled in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{count}.json") for count in (500, 5000)]
            for path in paths:
                path.write_text(json.dumps(loops_in_a_row(int(path.stem), scheduled)))
            commands = [(*DECLSCHED, "solve", path, "--json", "-o", Path(folder, "out")) for path in paths]
            small, large = fastest(commands, rounds=2)
        assert json.loads(large.output)["files"][0]["functions"][0]["status"] == "optimal"
        kind = "given a schedule" if scheduled else "no schedule"
        figure(f"100,000 nodes, {kind}: ms a node", large.seconds / 100, at_most=0.25)
        figure(f"100,000 nodes, {kind}: time over 10,000 nodes", large.seconds / small.seconds, at_most=13)
        figure(f"100,000 nodes, {kind}: MiB", large.mebibytes, at_most=2048)


if __name__ == "__main__":
    main()
