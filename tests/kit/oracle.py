"""An independent checker and brute-force solver for the JSON format, straight from the definitions."""

import itertools
from fractions import Fraction


class Oracle:
    def __init__(self, function):
        self.blocks = {block["id"]: block for block in function["blocks"]}
        self.nodes = {node["id"]: node for node in function.get("nodes", [])}
        self.layout = list(self.blocks)
        self.entry = self.layout[0]
        self.order = {name: block.get("nodes", []) for name, block in self.blocks.items()}
        self.homes = {node: block for block, nodes in self.order.items() for node in nodes}
        self.has_schedule = any("nodes" in block for block in self.blocks.values())
        self.live = self.reached(self.entry)
        self.dominators = {
            block: {other for other in self.live if block not in self.reached(self.entry, without=other)}
            for block in self.live
        }

    def succs(self, block):
        return self.blocks[block].get("succs", [])

    def reached(self, start, without=None):
        found, pending = set(), [start]
        while pending:
            block = pending.pop()
            if block != without and block not in found:
                found.add(block)
                pending += self.succs(block)
        return found

    def available(self, home, block):
        return block not in self.live or home in self.dominators[block]

    def needs(self, name):
        return self.nodes[name].get("inputs", []) + self.nodes[name].get("after", [])

    def rank(self, name):
        return 0 if "phi" in self.nodes[name] else 2 if self.nodes[name].get("terminator") else 1

    def natural_loops(self):
        """Header to members. Right only for a reducible graph."""
        loops = {}
        for latch in self.live:
            for header in set(self.succs(latch)) & self.dominators[latch]:
                body = {block for block in self.live if latch in self.reached(block, without=header)}
                loops.setdefault(header, {header}).update(body)
        return loops

    def placement_is_valid(self, homes):
        for name, node in self.nodes.items():
            block = homes[name]
            if node.get("pin", block) != block or not self.available(node.get("below", block), block):
                return False
            if not all(self.available(homes[need], block) for need in self.needs(name)):
                return False
            if "phi" in node:
                if set(node["phi"]) != {pred for pred in self.blocks if block in self.succs(pred)}:
                    return False
                if not all(self.available(homes[value], pred) for pred, value in node["phi"].items()):
                    return False
            if "writes" in node.get("effects", []) and "pin" not in node:
                loops = self.natural_loops().values()
                if any(block in loop and node["below"] not in loop for loop in loops):
                    return False
        return True

    def order_is_valid(self, nodes):
        ranks = [self.rank(name) for name in nodes]
        in_order = all(
            need not in nodes[index:] for index, name in enumerate(nodes) for need in self.needs(name)
        )
        return in_order and ranks == sorted(ranks) and ranks.count(2) <= 1

    def can_be_ordered(self, nodes):
        listed = []
        while ready := [
            n for n in nodes if n not in listed and all(x in listed or x not in nodes for x in self.needs(n))
        ]:
            listed.append(min(ready, key=self.rank))
        return len(listed) == len(nodes) and self.order_is_valid(listed)

    def layout_is_valid(self, layout):
        return layout[0] == self.entry and all(
            layout.index(above) <= layout.index(block)
            for block in self.live
            for above in self.dominators[block]
        )

    def is_valid(self):
        return (
            sorted(node for nodes in self.order.values() for node in nodes) == sorted(self.nodes)
            and self.placement_is_valid(self.homes)
            and all(map(self.order_is_valid, self.order.values()))
            and self.layout_is_valid(self.layout)
        )

    # ---- Costs, for problems that give every frequency and weight ----

    def work(self, homes):
        return sum(
            node.get("cost", 1) * Fraction(str(self.blocks[homes[name]]["freq"]))
            for name, node in self.nodes.items()
        )

    def spill(self, homes, registers):
        """A value is live out of a block if a use lies ahead, on a path that does not pass its definition."""
        live = dict.fromkeys(self.live, 0)
        for value, block in itertools.product(self.nodes, self.live):
            ahead = set().union(*(self.reached(succ, without=homes[value]) for succ in self.succs(block)))
            uses = {homes[name] for name, node in self.nodes.items() if value in node.get("inputs", ())}
            handed = {
                pred
                for node in self.nodes.values()
                for pred, each in node.get("phi", {}).items()
                if each == value
            }
            live[block] += block in handed or bool(ahead & (uses | handed))
        return sum(
            Fraction(str(self.blocks[block]["freq"])) * max(count - registers, 0)
            for block, count in live.items()
        )

    def fallthrough(self, layout):
        following, cost = dict(itertools.pairwise(layout)), 0
        for name, block in self.blocks.items():
            weights = block.get("weights", [1] * len(self.succs(name)))
            for succ, weight in zip(self.succs(name), weights, strict=True):
                cost += (
                    Fraction(weight, sum(weights))
                    * Fraction(str(block["freq"]))
                    * (following.get(name) != succ)
                )
        return cost

    def placements(self):
        """Every assignment of blocks that can be completed to a valid schedule."""
        choices = [[node["pin"]] if "pin" in node else sorted(self.live) for node in self.nodes.values()]
        for blocks in itertools.product(*choices):
            homes = dict(zip(self.nodes, blocks, strict=True))
            members = ([name for name in homes if homes[name] == block] for block in self.blocks)
            if self.placement_is_valid(homes) and all(map(self.can_be_ordered, members)):
                yield homes

    def layouts(self):
        orders = ([self.entry, *rest] for rest in itertools.permutations(self.layout[1:]))
        return filter(self.layout_is_valid, orders)

    def best(self, objectives):
        """The least costs in the order listed, or None if there is no schedule. Every free node has to be used."""
        placements = list(self.placements())
        if not placements:
            return None
        depth = {block: len(above) for block, above in self.dominators.items()}
        latest = {name: max(depth.get(homes[name], 0) for homes in placements) for name in self.nodes}
        given_pairs = set(itertools.pairwise(self.layout)) if self.has_schedule else set()

        def of_placement(homes):
            moves = sum(homes[name] != block for name, block in self.homes.items())
            late = sum(latest[name] - depth.get(block, 0) for name, block in homes.items())
            return [
                {"work": self.work(homes), "moves": moves, "late": late}.get(name, 0) for name in objectives
            ]

        def of_layout(layout):
            moves = len(given_pairs - set(itertools.pairwise(layout)))
            return [
                {"fallthrough": self.fallthrough(layout), "moves": moves}.get(name, 0) for name in objectives
            ]

        parts = min(map(of_placement, placements)), min(map(of_layout, self.layouts()))
        return [one + other for one, other in zip(*parts, strict=True)]
