"""Random nests of floating control, an interpreter for them, and brute force. No declsched code is used."""

import itertools
from fractions import Fraction

from tests.kit.oracle import Oracle

MODULUS = 1009


class _Builder:
    def __init__(self, rng, budget):
        self.rng, self.budget = rng, budget
        self.blocks, self.nodes, self.regions = [], [], []

    def block(self, freq, *succs):
        self.blocks.append(
            {"id": f"b{len(self.blocks)}", "freq": freq, "succs": [succ["id"] for succ in succs]}
        )
        return self.blocks[-1]

    def node(self, op, *inputs, **keys):
        self.nodes.append({"id": f"n{len(self.nodes)}", "op": op, "inputs": list(inputs), **keys})
        return self.nodes[-1]["id"]

    def value(self, scope):
        """Something that can be computed wherever all of `scope` is available."""
        rng = self.rng
        if self.budget <= 0 or rng.random() < 0.2:
            return rng.choice(scope[-3:])
        self.budget -= 1
        return rng.choice([self.sum, self.sum, self.choice, self.choice, self.loop])(scope)

    def sum(self, scope):
        first = self.value(scope)
        return self.node("add", first, self.value([*scope, first]), cost=self.rng.randint(1, 4))

    def choice(self, scope):
        rng, join = self.rng, self.block(1)
        shares = rng.choice([[0.5, 0.5], [0.25, 0.75], [0.125, 0.125, 0.75]])
        arms = [self.block(share, join) for share in shares]
        fork = self.block(1, *arms)
        self.regions.append({"entry": fork["id"], "exit": join["id"]})
        self.node("branch", self.value(scope), pin=fork["id"], terminator=True)
        incoming = {}
        for arm in arms:
            inner = scope
            if rng.random() < 0.4:
                tie = rng.choice([{"pin": arm["id"]}, {"below": arm["id"], "effects": ["traps"]}])
                inner = [self.node("add", self.value(scope), **tie)]
            incoming[arm["id"]] = self.value(inner)
        return self.node("phi", pin=join["id"], phi=incoming)

    def loop(self, scope, entry=None):
        """Three trips. With `entry` it is fixed control that follows that block."""
        end, body = self.block(1), self.block(3)
        head = self.block(4, body, end)
        body["succs"] = [head["id"]]
        start = entry or self.block(1)
        start["succs"] = [head["id"]]
        self.regions += [] if entry else [{"entry": start["id"], "exit": end["id"]}]
        first, incoming = self.value(scope), {}
        carried = self.node("phi", pin=head["id"], phi=incoming)
        self.node("repeat", pin=head["id"], terminator=True)
        incoming |= {start["id"]: first, body["id"]: self.value([*scope, carried])}
        self.end = end
        return carried


def random_nest(rng, budget):
    builder = _Builder(rng, budget)
    last = builder.block(1)
    scope = [builder.node("param", pin="b0")]
    if rng.random() < 0.6:
        end = len(builder.blocks)
        scope.append(builder.loop(scope, entry=last))
        last = builder.blocks[end]
    builder.budget = max(builder.budget, 1)
    builder.node("return", builder.choice(scope), scope[-1], pin=last["id"], terminator=True)
    used = {name for node in builder.nodes for name in [*node["inputs"], *node.get("phi", {}).values()]}
    assert all(node["id"] in used or "pin" in node for node in builder.nodes)
    rest = builder.blocks[1:]
    return {
        "blocks": [builder.blocks[0], *rng.sample(rest, len(rest))],
        "nodes": rng.sample(builder.nodes, len(builder.nodes)),
        "regions": rng.sample(builder.regions, len(builder.regions)),
    }


def _apply(node, arguments, parameter):
    return parameter if node["op"] == "param" else (sum(arguments) * 31 + int(node["id"][1:])) % MODULUS


def on_demand(function, parameter):
    """What the graph computes, with no schedule: a phi asks its branch, or runs its loop."""
    oracle = Oracle(function)
    ends = {node["pin"]: node for node in oracle.nodes.values() if node.get("terminator")}

    def value(name, bound):
        node = oracle.nodes[name]
        if name in bound:
            return bound[name]
        if "phi" not in node:
            return _apply(node, [value(each, bound) for each in node["inputs"]], parameter)
        if ends.get(node["pin"], {}).get("op") == "repeat":
            body = oracle.succs(node["pin"])[0]
            (start,) = set(node["phi"]) - {body}
            carried = value(node["phi"][start], bound)
            for _ in range(3):
                carried = value(node["phi"][body], {**bound, name: carried})
            return carried
        fork = next(block for block in oracle.blocks if set(oracle.succs(block)) == set(node["phi"]))
        arms = oracle.succs(fork)
        return value(node["phi"][arms[value(ends[fork]["inputs"][0], bound) % len(arms)]], bound)

    (result,) = (node for node in ends.values() if node["op"] == "return")
    return [value(name, {}) for name in result["inputs"]]


def run(function, parameter):
    """What the scheduled function computes, block by block."""
    oracle = Oracle(function)
    values, trips, previous, block = {}, {}, None, oracle.entry
    while True:
        nodes, way = [oracle.nodes[name] for name in oracle.order[block]], 0
        values |= {node["id"]: values[node["phi"][previous]] for node in nodes if "phi" in node}
        for node in (node for node in nodes if "phi" not in node):
            arguments = [values[name] for name in node["inputs"]]
            if node["op"] == "return":
                return arguments
            if node["op"] == "repeat":
                trips[block] = (trips.get(block, 0) + 1) % 4
                way = trips[block] == 0
            elif node["op"] == "branch":
                way = arguments[0] % len(oracle.succs(block))
            else:
                values[node["id"]] = _apply(node, arguments, parameter)
        previous, block = block, oracle.succs(block)[way]


def least_work(function):
    """Tries every host for every region, and every block for every free node."""
    oracle = Oracle(function)
    regions = {region["entry"]: region["exit"] for region in function["regions"]}
    owner = {block: entry for entry in regions for block in oracle.reached(entry)}
    roots = {block: owner.get(block, oracle.entry) for block in oracle.blocks}
    above = {
        block: {other for other in oracle.reached(root) if block not in oracle.reached(root, without=other)}
        for block, root in roots.items()
    }
    free = [name for name, node in oracle.nodes.items() if "pin" not in node]
    needs = [(("node", name), ("node", need)) for name in oracle.nodes for need in oracle.needs(name)]
    needs += [
        (("end", pred), ("node", value))
        for node in oracle.nodes.values()
        for pred, value in node.get("phi", {}).items()
    ]
    needs += [
        (("node", name), ("start", node["below"])) for name, node in oracle.nodes.items() if "below" in node
    ]
    best = None
    for hosts in itertools.product(oracle.blocks, repeat=len(regions)):
        host = dict(zip(regions, hosts, strict=True))

        def outwards(block, thing, host=host):
            chain = [(block, thing)]
            while block in owner and len(chain) <= len(regions):
                block, thing = host[owner[block]], ("region", owner[block])
                chain.append((block, thing))
            return chain

        if any(outwards(block, None)[-1][0] in owner for block in oracle.blocks):
            continue
        frequency = dict.fromkeys(oracle.blocks, 1)
        for block in oracle.blocks:
            for each, _ in outwards(block, None):
                frequency[block] *= Fraction(oracle.blocks[each]["freq"])
        for blocks in itertools.product(oracle.blocks, repeat=len(free)):
            homes = {name: node.get("pin") for name, node in oracle.nodes.items()} | dict(
                zip(free, blocks, strict=True)
            )
            work = sum(node.get("cost", 1) * frequency[homes[name]] for name, node in oracle.nodes.items())
            if best is not None and work >= best:
                continue
            chains = [
                [outwards(homes[name] if kind == "node" else name, (kind, name)) for kind, name in pair]
                for pair in needs
            ]
            waits = [_wait(user, source, above, roots, regions) for user, source in chains]
            if None not in waits and _is_acyclic([pair for wait in waits for pair in wait]):
                best = work
    return best


def _wait(user, source, above, roots, regions):
    """None if the source is not available to the user. Else the order that a shared block needs, if any."""
    for source_block, source_thing in source:
        for user_block, user_thing in user:
            if roots[user_block] == roots[source_block]:
                if source_block not in above[user_block]:
                    return None
                return [(source_thing, user_thing)] * (source_block == user_block)
        if source_block not in above[regions[roots[source_block]]]:
            return None
    raise AssertionError("every chain ends in the fixed blocks")


def _is_acyclic(pairs):
    while pairs:
        waiting = {later for _, later in pairs}
        rest = [pair for pair in pairs if pair[0] in waiting]
        if len(rest) == len(pairs):
            return False
        pairs = rest
    return True


def splicings(function):
    """A function with one region, as plain problems: one for each fixed block, and each place among its pinned nodes."""
    oracle, (region,) = Oracle(function), function["regions"]
    inside = oracle.reached(region["entry"])
    for host in oracle.live:
        pinned = [
            name for name, node in oracle.nodes.items() if node.get("pin") == host and "phi" not in node
        ]
        may_stay = [name for name in pinned if not oracle.nodes[name].get("terminator")]
        for upper in (
            each for size in range(len(may_stay) + 1) for each in itertools.combinations(may_stay, size)
        ):
            lower, scale = f"{host}.2", oracle.blocks[host]["freq"]
            ways = {host: [region["entry"]], region["exit"]: [lower]}
            blocks = [
                {
                    "id": name,
                    "succs": ways.get(name, oracle.succs(name)),
                    "freq": block["freq"] * (scale if name in inside else 1),
                }
                for name, block in oracle.blocks.items()
            ]
            nodes = [
                node
                | ({"pin": lower} if name in pinned and name not in upper else {})
                | (
                    {"phi": {lower if pred == host else pred: each for pred, each in node["phi"].items()}}
                    if "phi" in node
                    else {}
                )
                for name, node in oracle.nodes.items()
            ]
            yield {
                "blocks": [*blocks, {"id": lower, "succs": oracle.succs(host), "freq": scale}],
                "nodes": nodes,
            }
