"""Damages real pass logs and judges them: python -m benchmarks.fuzz_logs [COUNT]

A fault is any exit status but 0 to 3, or a clean log's prefix that gets status 0 or another verdict than the whole log did.
"""

import json
import random
import sys
from collections import Counter

from benchmarks.measure import figure, in_temporary_folder
from tests.kit.command import declsched
from tests.kit.logs import damaged, llvm_log, spirv_log
from tests.kit.outside import compile_glsl
from tests.kit.spirv_pairs import aliasing_shader


def judged(log):
    ran = declsched("compare", "--log", "-", "--json", stdin=log)
    files = json.loads(ran.output)["files"] if ran.output else []
    return ran, [[each["verdict"] for each in file["functions"]] for file in files if "pass" in file]


def fuzz(folder):
    count, rng, tally = int(sys.argv[1]) if sys.argv[1:] else 1000, random.Random(0), Counter()
    whole = llvm_log("clang-22")
    logs = [
        whole[: whole.index(b"*** IR Dump After InstCombinePass")],
        spirv_log(
            compile_glsl(aliasing_shader(1, size=1), folder), "--redundancy-elimination", "--merge-blocks"
        ),
    ]
    expected = [judged(log)[1] for log in logs]
    for number in range(count):
        log, is_prefix = logs[number % 2], number % 8 < 2
        data = log[: rng.randrange(len(log))] if is_prefix else damaged(log, rng)
        ran, verdicts = judged(data)
        is_fault = ran.status not in range(4) or (
            is_prefix
            and (
                verdicts != expected[number % 2][: len(verdicts)]
                or (ran.status == 0 and data.strip() != log.strip())
            )
        )
        tally["fault" if is_fault else "refused" if ran.status == 2 else "judged"] += 1
        if is_fault:
            print(f"log {number}: {ran.errors.partition(chr(10))[0]}")
    for name in ("judged", "refused"):
        figure(f"damaged logs {name}", tally[name])
    figure("faults", tally["fault"], at_most=0)


if __name__ == "__main__":
    in_temporary_folder(fuzz)
