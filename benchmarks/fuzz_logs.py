"""Damages real pass logs and judges them.

A fault is any exit status but 0 to 3, or a clean log's prefix that gets status 0 or another verdict than the whole log did.
"""

import json
import random
from collections import Counter

from benchmarks.measure import figure
from tests.kit.command import declsched
from tests.kit.logs import damaged, llvm_log, spirv_log
from tests.kit.outside import compile_glsl
from tests.kit.spirv_pairs import aliasing_shader


def _judged(log):
    """The run, and the verdicts on each pass."""
    ran = declsched("compare", "--log", "-", "--json", stdin=log)
    verdicts = []
    for file in json.loads(ran.output)["files"] if ran.output else ():
        if "pass" in file:
            verdicts.append([function["verdict"] for function in file["functions"]])
    return ran, verdicts


def fuzz_logs(job):
    whole = llvm_log("clang-22")
    shader = compile_glsl(aliasing_shader(1, size=1), job.folder)
    logs = [
        whole[: whole.index(b"*** IR Dump After InstCombinePass")],
        spirv_log(shader, "--redundancy-elimination", "--merge-blocks"),
    ]
    expected = {log: _judged(log)[1] for log in logs}
    rng, tally = random.Random(job.first_seed), Counter()
    for number in range(job.size):
        log = logs[number % len(logs)]
        is_prefix = number // len(logs) % 4 == 0
        data = log[: rng.randrange(len(log))] if is_prefix else damaged(log, rng)
        ran, verdicts = _judged(data)
        differs = verdicts != expected[log][: len(verdicts)]
        hides_the_cut = ran.status == 0 and data.strip() != log.strip()
        if ran.status not in range(4) or (is_prefix and (differs or hides_the_cut)):
            tally["fault"] += 1
            print(f"log {number}: status {ran.status}", *ran.errors.splitlines()[:1])
        else:
            tally["refused" if ran.status == 2 else "judged"] += 1
    figure("Damaged logs that are judged", tally["judged"])
    figure("Damaged logs that are refused", tally["refused"])
    figure("Damaged logs that end in a fault", tally["fault"], at_most=0)
