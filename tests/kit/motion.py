"""Random scheduled problems with effects, and an interpreter that tells whether two schedules do the same."""

import random

from tests.kit.command import as_bytes, declsched
from tests.kit.oracle import Oracle
from tests.kit.problems import random_graph

_EFFECTS = [[], [], ["reads"], ["reads", "traps"], ["reads", "traps"], ["traps"], ["writes"], ["checks"]]


def effectful_problem(rng, tied=0.0):
    """Its nodes have distinct ops. With the chance `tied`, a read is tied below its block instead of pinned."""
    blocks = random_graph(rng, 7, reducible=rng.random() < 0.7)
    oracle = Oracle({"blocks": blocks})
    live = sorted(oracle.live, key=lambda name: (len(oracle.dominators[name]), name))
    nodes, homes = [{"id": "p", "op": "param", "pin": "b0"}], {"p": "b0"}

    def visible(block):
        return [name for name, home in homes.items() if oracle.available(home, block)]

    def add(block, **keys):
        nodes.append({"id": f"n{len(nodes)}", "op": f"op{len(nodes)}", **keys})
        homes[nodes[-1]["id"]] = block

    for block in live:
        if block != "b0" and rng.random() < 0.4:
            add(block, pin=block, phi={})
        for effects in rng.choices(_EFFECTS, k=rng.randint(0, 3)):
            inputs = [rng.choice(["p", *visible(block)[-3:]])]
            place = {"below": block} if "reads" in effects and rng.random() < tied else {"pin": block}
            add(block, inputs=inputs, **({"effects": effects, **place} if effects else {}))
        if rng.random() < 0.6:
            add(block, op="use", inputs=[rng.choice(visible(block)[-4:])], pin=block)
    for node in (node for node in nodes if "phi" in node):
        preds = [block["id"] for block in blocks if node["pin"] in block["succs"]]
        node["phi"] = {pred: rng.choice(visible(pred)[-3:]) if pred in live else "p" for pred in preds}
    for block in blocks:
        block["nodes"] = [name for name, home in homes.items() if home == block["id"]]
        if rng.random() < 0.7:
            del block["freq"]
    blocks.sort(key=lambda block: live.index(block["id"]) if block["id"] in live else len(live))
    return {"name": "f", "blocks": blocks, "nodes": nodes}


def _run(function, seed, branches, blocks_to_run=200):
    """What a run shows, in order, and each trapping operation that it ran with its inputs."""
    rng, values, memory, shown, risked = random.Random(seed), {}, 0, [], set()
    blocks, nodes = ({each["id"]: each for each in function[key]} for key in ("blocks", "nodes"))
    block, previous = function["blocks"][0], None
    for _ in range(blocks_to_run):
        members = [nodes[name] for name in block.get("nodes", ())]
        values |= {node["id"]: values[node["phi"][previous]] for node in members if "phi" in node}
        for node in (node for node in members if "phi" not in node):
            effects, inputs = node.get("effects", []), [values[name] for name in node.get("inputs", [])]
            values[node["id"]] = value = hash((node["op"], *inputs, memory * ("reads" in effects)))
            risked.update([value] * (effects != [] and set(effects) <= {"reads", "traps"}))
            memory = hash((memory, value)) if "writes" in effects else memory
            shown += [value] * (node["op"] == "use" or "writes" in effects or "checks" in effects)
            if "checks" in effects and rng.random() < 0.15:
                return shown, risked
        succs = block.get("succs", [])
        branches -= len(succs) > 1
        if not succs or branches < 0:
            return shown, risked
        previous, block = block["id"], blocks[rng.choice(succs) if len(succs) > 1 else succs[0]]
    return shown[:20], risked


def differs(before, after, trusts_paths=False):
    """Why `after` is no rescheduling of `before`, on one of some random paths."""
    for seed in range(40):
        (shown, _), (ours, risked) = (_run(each, seed, 12) for each in (before, after))
        if shown[: len(ours)] != ours[: len(shown)] or (len(shown) < 10 and shown != ours):
            return f"path {seed} shows something else"
        # A run that is cut short may stop between a hoisted read and its old place, so the earlier one gets further.
        if not trusts_paths and not risked <= _run(before, seed, 40, 600)[1]:
            return f"path {seed} runs something new that may trap"
    return None


def verdicts(before, after, folder):
    """What `compare` says of the functions."""
    for name, content in (("before", before), ("after", after)):
        (folder / name).write_bytes(as_bytes(content))
    return {
        each["verdict"]
        for each in declsched("compare", folder / "before", folder / "after", "--json").functions
    }
