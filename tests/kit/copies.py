"""Brute force and a minimum cut for problems in which a free node may have several copies. No declsched code is used."""

import itertools
from collections import defaultdict, deque
from fractions import Fraction

from tests.kit.oracle import Oracle


def may_copy(oracle, name):
    node = oracle.nodes[name]
    is_awaited = any(name in other.get("after", ()) for other in oracle.nodes.values())
    return "pin" not in node and "writes" not in node.get("effects", ()) and not is_awaited


def uses_of(oracle, name, blocks):
    """The live blocks where the nodes in `blocks` need it."""
    for user, homes in blocks.items():
        yield from (block for block in homes if name in oracle.needs(user) and block in oracle.live)
        phi = oracle.nodes[user].get("phi", {})
        yield from (pred for pred, value in phi.items() if value == name and pred in oracle.live)


def nearest(oracle, homes, block):
    above = [home for home in homes if home in oracle.dominators.get(block, ())]
    return max(above, key=lambda home: len(oracle.dominators[home]), default=None)


def placements(function, clone):
    """Each valid placement in which every copy has a use: the blocks of each node, and the problem with its copies.

    The problem has to list each free node after those that it uses.
    """
    oracle = Oracle(function)
    partial = [{name: (node["pin"],) for name, node in oracle.nodes.items() if "pin" in node}]
    for name in reversed([name for name, node in oracle.nodes.items() if "pin" not in node]):
        sizes = range(1, len(oracle.live) + 1) if clone and may_copy(oracle, name) else [1]
        options = [homes for size in sizes for homes in itertools.combinations(sorted(oracle.live), size)]
        partial = [
            blocks | {name: homes}
            for blocks in partial
            for homes in options
            if {nearest(oracle, homes, use) for use in uses_of(oracle, name, blocks)} == set(homes)
        ]
    for blocks in partial:
        copied, homes = _with_copies(function, oracle, blocks)
        members = ([name for name in homes if homes[name] == block] for block in oracle.blocks)
        if copied.placement_is_valid(homes) and all(map(copied.can_be_ordered, members)):
            yield blocks, copied, homes


def _with_copies(function, oracle, blocks):
    def copy(name, block):
        return f"{name}@{nearest(oracle, blocks[name], block) or blocks[name][0]}"

    nodes, homes = [], {}
    for name, node in oracle.nodes.items():
        for block in blocks[name]:
            renamed = {
                key: [copy(each, block) for each in node[key]] for key in ("inputs", "after") if key in node
            }
            renamed |= (
                {"phi": {pred: copy(each, pred) for pred, each in node["phi"].items()}}
                if "phi" in node
                else {}
            )
            nodes.append(node | renamed | {"id": f"{name}@{block}"})
            homes[nodes[-1]["id"]] = block
    return Oracle(function | {"nodes": nodes}), homes


def least_work(function):
    """With any number of copies. "The node is available in this block" forms a closure problem, which is a cut."""
    oracle = Oracle(function)
    depth = {block: len(above) for block, above in oracle.dominators.items()}
    parent = {b: max(oracle.dominators[b] - {b}, key=depth.get) for b in oracle.live if b != oracle.entry}
    frequency = {name: Fraction(str(block["freq"])) for name, block in oracle.blocks.items()}
    free = {name: node for name, node in oracle.nodes.items() if "pin" not in node}
    pins = {name: (node["pin"],) for name, node in oracle.nodes.items() if "pin" in node}
    room, endless, total = defaultdict(lambda: defaultdict(int)), float("inf"), 0
    for (name, node), block in itertools.product(free.items(), oracle.live):
        here, children = (name, block), [child for child in parent if parent[child] == block]
        weight = node.get("cost", 1) * (frequency[block] - sum(frequency[child] for child in children))
        total += min(weight, 0)
        room[here]["no"] += max(weight, 0)
        room["yes"][here] += endless if block in uses_of(oracle, name, pins) else 0
        room["yes"][here] += max(-weight, 0)
        for other in [(name, child) for child in children] + [
            (need, block) for need in node["inputs"] if need in free
        ]:
            room[here][other] = endless
        if any(pins[need][0] not in oracle.dominators[block] for need in node["inputs"] if need in pins):
            room[here]["no"] = endless
    while path := _path(room):
        amount = min(room[one][other] for one, other in path)
        total += amount
        for one, other in path:
            room[one][other] -= amount
            room[other][one] += amount
    return total + sum(oracle.nodes[name].get("cost", 1) * frequency[pin] for name, (pin,) in pins.items())


def _path(room):
    came, queue = {"yes": None}, deque(["yes"])
    while queue and "no" not in came:
        for other, left in room[one := queue.popleft()].items():
            if left > 0 and other not in came:
                came[other] = one
                queue.append(other)
    path, end = [], "no"
    while came.get(end):
        path.append((came[end], end))
        end = came[end]
    return path


def shared_values(rng, blocks, values):
    """Values with several uses, on a graph with branches that seldom run, so that copies often pay."""
    listed = [{"id": f"b{at}", "succs": [], "freq": 1} for at in range(blocks)]
    for at in range(1, blocks):
        (above := listed[rng.randrange(max(at - 3, 0), at)])["succs"].append(f"b{at}")
        listed[at]["freq"] = min(max(above["freq"] * rng.choice([0.25, 0.25, 0.25, 0.5, 1, 4]), 1 / 64), 16)
    for _ in range(rng.randint(0, blocks // 3)):
        rng.choice(listed)["succs"].append(f"b{rng.randrange(1, blocks)}")
    oracle = Oracle({"blocks": listed})
    names, homes = sorted(oracle.live), {"p": "b0", "q": rng.choice(sorted(oracle.live))}
    nodes = [{"id": name, "pin": home} for name, home in homes.items()]
    for at in range(values):
        block = rng.choice(["b0", homes["q"]])
        visible = [name for name, home in homes.items() if oracle.available(home, block)]
        inputs = rng.sample(visible[-4:], rng.randint(0, min(len(visible), 2)))
        nodes.append({"id": f"x{at}", "inputs": inputs, "cost": rng.choice([0, 1, 1, 3])})
        homes[f"x{at}"] = block
    for at in range(values):
        below = [name for name in names if oracle.available(homes[f"x{at}"], name)]
        is_used = any(f"x{at}" in node.get("inputs", ()) for node in nodes)
        for use in range(rng.randint(not is_used, 3)):
            nodes.append({"id": f"u{at}.{use}", "inputs": [f"x{at}"], "pin": rng.choice(below)})
    return {"name": "f", "blocks": listed, "nodes": nodes}
