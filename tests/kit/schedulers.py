"""Small schedulers for the JSON format, each right but for one fault: python schedulers.py PASS [FAULT] < in > out

They use nothing of declsched. Without a FAULT, each pass runs as it should.
"""

import json
import sys

FAULT = sys.argv[2] if sys.argv[2:] else "none"


def dominators(blocks, root):
    """For each block that `root` reaches: those that dominate it."""
    succs = {block["id"]: block.get("succs", []) for block in blocks}
    found, changed = {root: {root}}, True
    while changed:
        changed = False
        for block in list(found):
            for succ in succs[block]:
                above = (found.get(succ, found[block]) & found[block]) | {succ}
                changed |= found.get(succ) != above
                found[succ] = above
    return found


def needs(node):
    return node.get("inputs", []) + node.get("after", [])


class Function:
    def __init__(self, record):
        self.record, self.blocks = record, {block["id"]: block for block in record["blocks"]}
        self.nodes, self.entry = {node["id"]: node for node in record["nodes"]}, record["blocks"][0]["id"]
        self.above = dominators(record["blocks"], self.entry)
        self.home = {name: block["id"] for block in record["blocks"] for name in block.get("nodes", [])}

    def lowest(self, blocks):
        return max(blocks, key=lambda block: len(self.above[block]))

    def free(self):
        """Inputs first. What dead code holds or uses is left alone."""
        dead = [self.nodes[name] for name, block in self.home.items() if block not in self.above]
        held = {name for node in dead for name in (node["id"], *needs(node), *node.get("phi", {}).values())}
        held |= {
            value
            for node in self.nodes.values()
            for pred, value in node.get("phi", {}).items()
            if pred not in self.above
        }
        names = [
            name for name in self.home if name not in held and not {"pin", "below"} & self.nodes[name].keys()
        ]
        return sorted(names, key=lambda name: len(self.above[self.home[name]]))

    def move(self, name, block):
        """To just before its first user there, or the terminator."""
        if block != self.home[name]:
            self.blocks[self.home[name]]["nodes"].remove(name)
            listed, self.home[name] = self.blocks[block].setdefault("nodes", []), block
            stops = [
                at
                for at, other in enumerate(listed)
                if name in needs(self.nodes[other]) or self.nodes[other].get("terminator")
            ]
            listed.insert(min(stops, default=len(listed)), name)


def early(function):
    """Hoists each node to its lowest input. Mim's scheduler once overlooked an input that was a block's argument."""
    for name in function.free():
        inputs = needs(function.nodes[name])
        if FAULT == "forgets-arguments":
            inputs = [each for each in inputs if "phi" not in function.nodes[each]]
        function.move(name, function.lowest([function.entry, *(function.home[each] for each in inputs)]))


def late(function):
    """Sinks each node to the common dominator of its uses."""
    for name in reversed(function.free()):
        uses = [function.home[node["id"]] for node in function.nodes.values() if name in needs(node)]
        for node in function.nodes.values():
            for pred in (pred for pred, value in node.get("phi", {}).items() if value == name):
                uses.append(function.home[node["id"]] if FAULT == "phi-uses-in-its-block" else pred)
        if uses:
            function.move(name, function.lowest(set.intersection(*(function.above[block] for block in uses))))


def split(function, block, at, name):
    """The lower half takes the branch, and the merge of a selection."""
    lower = {key: block.pop(key) for key in ("succs", "weights", "switch") if key in block}
    if "merge" in block and ("continue" not in block or FAULT == "loop-merge-stays-below"):
        lower |= {key: block.pop(key) for key in ("merge", "continue") if key in block}
    elif block.get("continue") == block["id"]:
        block["continue"] = name
    lower |= {"id": name, "nodes": block["nodes"][at:]}
    block.update(succs=[name], nodes=block["nodes"][:at])
    function.record["blocks"].insert(function.record["blocks"].index(block) + 1, lower)
    function.blocks[name] = lower
    for node in function.nodes.values():
        if node["id"] in lower["nodes"] and "pin" in node:
            node["pin"] = name
        if block["id"] in node.get("phi", {}):
            node["phi"] = {
                name if pred == block["id"] else pred: value for pred, value in node["phi"].items()
            }
    return lower


def inline(function):
    """Cuts a block at its first call, as an inliner does. SPIRV-Tools' once left a loop's merge in the lower half."""
    for block in [block for block in function.record["blocks"] if block["id"] in function.above]:
        calls = [
            at for at, name in enumerate(block.get("nodes", [])) if function.nodes[name].get("op") == "call"
        ]
        if calls:
            split(function, block, calls[0] + 1, block["id"] + ".rest")


class Placer:
    """Schedules from nothing: each node and each region goes as early as it can, at the end of what is there.

    V8's scheduler once hung a diamond without regard to the diamond that it was nested in.
    """

    def __init__(self, function):
        self.function, self.record, self.nodes = function, function.record, function.nodes
        self.exits = {region["entry"]: region["exit"] for region in self.record.pop("regions", [])}
        self.owner = {
            block: entry for entry in self.exits for block in dominators(self.record["blocks"], entry)
        }
        self.home, self.next_piece = {}, {}  # a region goes by its entry
        for block in self.record["blocks"]:
            block["nodes"] = []

    def region_of(self, name):
        return self.owner.get(self.nodes[name].get("pin") or self.nodes[name].get("below"))

    def waits_for(self, item):
        if item not in self.exits:
            return needs(self.nodes[item]) + [self.region_of(item)] * (self.region_of(item) is not None)
        inside = [node for name, node in self.nodes.items() if self.region_of(name) == item]
        return [each for node in inside for each in (*needs(node), *node.get("phi", {}).values())]

    def behind(self, item):
        found = [item]
        for each in found:
            found += [] if each in self.home else sorted(set(self.waits_for(each)) - set(found))
        return found

    def tail(self, block):
        while block in self.next_piece:
            block = self.next_piece[block]
        return block

    def earliest(self, items, *blocks):
        for item in items:
            self.place(item)
        self.function.above = dominators(self.record["blocks"], self.function.entry)
        homes = [self.home[each] for each in items if each not in self.exits]
        return self.tail(self.function.lowest([self.function.entry, *homes, *blocks]))

    def place(self, item):
        if item in self.home:
            return
        if item in self.exits:
            inside = [each for each in self.behind(item) if item in self.behind(each)]
            outside = [need for each in inside for need in self.waits_for(each) if need not in inside]
            if FAULT == "ignores-nesting":
                self.earliest(outside)
                outside = [
                    each for each in outside if each in self.exits or self.home[each] not in self.owner
                ]
            self.hang(item, self.earliest(outside))
            return
        node = self.nodes[item]
        block = self.earliest(self.waits_for(item), *[node[key] for key in ("below", "pin") if key in node])
        self.home[item] = node["pin"] if "phi" in node else self.tail(node["pin"]) if "pin" in node else block
        self.function.blocks[self.home[item]]["nodes"].append(item)

    def hang(self, entry, host):
        blocks = self.function.blocks
        blocks[self.exits[entry]] |= {
            key: blocks[host].pop(key) for key in ("succs", "weights", "switch") if key in blocks[host]
        }
        blocks[host]["succs"], self.next_piece[host], self.home[entry] = [entry], self.exits[entry], host

    def run(self):
        ends = [name for name, node in self.nodes.items() if node.get("terminator")]
        fixed = [name for name, node in self.nodes.items() if "pin" in node and self.region_of(name) is None]
        for name in [*fixed, *self.nodes, *self.exits]:
            wanted = self.waits_for(name) if name in ends else [name]
            self.earliest([*wanted, *self.nodes.get(name, {}).get("phi", {}).values()])
        for name in ends:
            self.place(name)
        for name, node in self.nodes.items():
            node |= {"pin": self.home[name]} if "pin" in node else {}
            node |= (
                {"phi": {self.tail(pred): value for pred, value in node["phi"].items()}}
                if "phi" in node
                else {}
            )
        above = dominators(self.record["blocks"], self.function.entry)
        self.record["blocks"].sort(key=lambda block: len(above.get(block["id"], self.nodes)))
        for block in self.record["blocks"]:
            block["nodes"].sort(key=lambda name: "phi" not in self.nodes[name])


if __name__ == "__main__":
    problem = json.load(sys.stdin)
    for record in problem["functions"]:
        {"early": early, "late": late, "inline": inline, "place": lambda each: Placer(each).run()}[
            sys.argv[1]
        ](Function(record))
    json.dump(problem, sys.stdout)
