"""A pass that asks where a value may go, puts it there, and asks again: open_problem.py PROBLEM.json ROUNDS

It prints the median milliseconds of a round. It imports declsched alone, so it runs on any checkout.
"""

import json
import random
import statistics
import sys
import time
from pathlib import Path

import declsched


def main(path, rounds):
    (function,) = json.loads(Path(path).read_text())["functions"]
    problem, homes = declsched.Problem(), {}
    for block in function["blocks"]:
        problem.add_block(block["id"], block.get("succs", ()))
        homes |= dict.fromkeys(block["nodes"], block["id"])
    for node in function["nodes"]:
        problem.add_node(**node, block=homes[node["id"]])
    values = [
        name for name in homes if name.startswith(("i", "n"))
    ]  # each loop's counter, and its next value
    rng, times = random.Random(1), []
    for step in range(int(rounds)):
        inputs = rng.sample(values, 2)
        start = time.perf_counter()
        places = declsched.where(problem, expr=f"add({', '.join(inputs)})")
        problem.add_node(f"new{step}", "add", inputs, block=places.best)
        times.append(time.perf_counter() - start)
        values.append(f"new{step}")
    declsched.assert_valid(problem)
    print(1000 * statistics.median(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
