"""A pass that asks where a value may go, puts it there, and asks again: python -m benchmarks.open_problem"""

import random
import statistics
import time

import declsched
from benchmarks.measure import figure
from tests.kit.shapes import loops_in_a_row


def main():
    (function,) = loops_in_a_row(100, scheduled=True)["functions"]
    problem, rng, times = declsched.Problem(), random.Random(1), []
    homes = {name: block["id"] for block in function["blocks"] for name in block["nodes"]}
    for block in function["blocks"]:
        problem.add_block(block["id"], block.get("succs", ()))
    for node in function["nodes"]:
        problem.add_node(**node, block=homes[node["id"]])
    values = [name for name in homes if name[0] in "in"]
    for step in range(1000):
        inputs = rng.sample(values, 2)
        start = time.perf_counter()
        places = declsched.where(problem, expr=f"add({', '.join(inputs)})")
        problem.add_node(f"new{step}", "add", inputs, block=places.best)
        times.append(time.perf_counter() - start)
        values.append(f"new{step}")
    declsched.assert_valid(problem)
    figure(
        "2,000 nodes, 1,000 rounds of ask and insert: median ms", 1000 * statistics.median(times), at_most=5
    )


if __name__ == "__main__":
    main()
