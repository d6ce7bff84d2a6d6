"""An in-order machine that is stepped cycle by cycle, and random blocks and machines for it.

It shares no code with the product, and reads the JSON of a machine and of a problem as docs/cycles.md describes them.
"""

import math
from fractions import Fraction

OPS = ("add", "mul", "load", "store", "div")
WARM_UP, TRIPS = 8, 12


def random_machine(rng, is_plain=False):
    """A plain one has only latencies, single units and `busy`."""
    units = {"alu": rng.randint(1, 3), "mul": rng.randint(1, 2), "mem": 1}
    ops = {"param": {"latency": 1, "unit": "alu"}}
    for op in (*OPS[1:], "*"):
        cost = ops[op] = {"latency": rng.choice([0, 1, 1, 2, 3, 5]), "unit": rng.choice(list(units))}
        if rng.random() < 0.3:
            cost["busy"] = rng.randint(2, 4)
        if is_plain:
            continue
        if rng.random() < 0.2:
            cost["units"] = {"alu": 1, cost.pop("unit"): cost.pop("busy", 1)}
        cost["slots"] = rng.choice([1, 1, 1, 1, 2, 3])
        cost["opens"], cost["closes"] = rng.random() < 0.15, rng.random() < 0.15
        if rng.random() < 0.6:
            cost["write_back"] = [rng.randint(0, cost["latency"]), cost["latency"]]
        if rng.random() < 0.3:
            cost["forwarding"] = {rng.choice(["mul", "mul:1", "store:0"]): rng.randint(0, 3)}
    if not is_plain and rng.random() < 0.3:
        ops["add"] = {"latency": 0, "slots": 0}
    return {"declsched": 1, "machine": "random", "width": rng.randint(1, 3), "units": units, "ops": ops}


def random_block(rng, size, is_loop):
    """A function whose block `body` has so many nodes after its phis."""
    phis = [f"p{number}" for number in range(rng.randint(0, 3) if is_loop else 0)]
    values, nodes = ["x", *phis], [{"id": "x", "op": "param", "pin": "entry"}]
    for number in range(size):
        op = rng.choice(OPS)
        node = {"id": f"n{number}", "op": op, "inputs": rng.choices(values, k=rng.randint(1, 2))}
        if op in ("load", "store"):
            node |= {"pin": "body", "effects": ["reads" if op == "load" else "writes"]}
        if number == size - 1 and rng.random() < 0.5:
            node = {"id": node["id"], "op": "branch", "inputs": node["inputs"], "terminator": True}
        else:
            values.append(node["id"])
        nodes.append(node)
    body = phis + [node["id"] for node in nodes[1:]]
    nodes += [{"id": phi, "phi": {"entry": "x", "body": rng.choice(values)}} for phi in phis]
    blocks = [
        {"id": "entry", "succs": ["body"], "nodes": ["x"]},
        {"id": "body", "succs": ["body", "exit"] if is_loop else ["exit"], "nodes": body},
        {"id": "exit", "nodes": []},
    ]
    return {"blocks": blocks, "nodes": nodes}


class SteppedMachine:
    def __init__(self, machine, function, block="body"):
        self.machine, self.block = machine, block
        self.nodes = {node["id"]: node for node in function["nodes"]}
        (record,) = (record for record in function["blocks"] if record["id"] == block)
        self.given = [name for name in record["nodes"] if "phi" not in self.nodes[name]]
        self.is_loop = block in record.get("succs", ())

    def cost(self, name):
        ops = self.machine["ops"]
        return ops.get(self.nodes[name]["op"], ops["*"])

    def has_to_precede(self, one, other):
        """`one` is given first."""
        effects = [self.nodes[name].get("effects", []) for name in (one, other)]
        conflict = all(effects) and "writes" in effects[0] + effects[1]
        return conflict or one in self.nodes[other].get("inputs", ()) or self.nodes[other].get("terminator")

    def orders(self, placed=()):
        left = [name for name in self.given if name not in placed]
        if not left:
            yield placed
        for at, name in enumerate(left):
            if not any(self.has_to_precede(earlier, name) for earlier in left[:at]):
                yield from self.orders((*placed, name))

    def _inputs_ready(self, name, trip, issued):
        """The first cycle in which all of them are."""
        ready = 0
        for operand, value in enumerate(self.nodes[name].get("inputs", ())):
            when = trip
            while when >= 0 and self.block in self.nodes[value].get("phi", ()):
                value, when = self.nodes[value]["phi"][self.block], when - 1
            if when < 0 or value not in self.given:
                continue
            cost, op = self.cost(value), self.nodes[name]["op"]
            if cost.get("slots") == 0:
                ready = max(ready, issued[value, when])
            else:
                faster = cost.get("forwarding", {})
                latency = faster.get(f"{op}:{operand}", faster.get(op, cost["latency"]))
                ready = max(ready, issued[value, when] + latency)
        return ready

    def run(self, order, trips=1):
        """The cycle of each node in each trip, and the slots that have gone by at the end of each trip."""
        width, issued, ends = self.machine["width"], {}, []
        cycle, used, written = 0, 0, 0
        busy_until = {unit: [0] * count for unit, count in self.machine["units"].items()}
        for trip in range(trips):
            for name in order:
                cost, ready = self.cost(name), self._inputs_ready(name, trip, issued)
                if not (slots := cost.get("slots", 1)):
                    issued[name, trip] = ready
                    continue
                units = {cost["unit"]: cost.get("busy", 1)} if "unit" in cost else cost.get("units", {})
                first, last = cost.get("write_back", (math.inf, -math.inf))
                while (
                    cycle < ready
                    or any(min(busy_until[unit]) > cycle for unit in units)
                    or cycle + first < written
                    or (used and (cost.get("opens") or width - used < slots <= width))
                ):
                    cycle, used = cycle + 1, 0
                issued[name, trip], written = cycle, max(written, cycle + last)
                for unit, busy in units.items():
                    busy_until[unit] = [cycle + busy, *sorted(busy_until[unit])[1:]]
                cycle, used = cycle + (used + slots) // width, (used + slots) % width
                if used and cost.get("closes"):
                    cycle, used = cycle + 1, 0
            ends.append(cycle * width + used)
        return issued, ends

    def cycles(self, order):
        """A loop's period is exact if it repeats within 12 trips, and a fraction may remain."""
        if self.is_loop:
            _, ends = self.run(order, WARM_UP + TRIPS + 1)
            return Fraction(ends[-1] - ends[WARM_UP], TRIPS * self.machine["width"])
        issued, _ = self.run(order)
        issuing = [name for name in order if self.cost(name).get("slots") != 0]
        return max((issued[name, 0] + self.cost(name)["latency"] for name in issuing), default=0)

    def optimum(self):
        return math.ceil(min(map(self.cycles, self.orders())))
