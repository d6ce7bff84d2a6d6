"""Seeded mutants put to spirv-val and lavapipe. The tests run a few, and benchmarks/ thousands."""

import random
from collections import Counter

from tests.kit.command import rewrite, verify
from tests.kit.outside import buffers, spirv_val
from tests.kit.spirv_mutants import EDGE_KEEPING, KINDS, mutate


def mutants(text, seeds, kinds):
    for seed in seeds:
        rng = random.Random(seed)
        faults = rng.choices(kinds, k=rng.choice([1, 1, 1, 2, 3]))
        if mutant := mutate(text, seed, faults):
            yield faults, mutant


def verdict_trial(texts):
    tally = Counter()
    for text in texts:
        is_valid = spirv_val(text) == ""
        tally["valid" if is_valid else "invalid"] += 1
        tally["disagreed"] += verify(text).status != (0 if is_valid else 1)
    return tally


def mutant_verdict_trial(text, seeds):
    return verdict_trial(mutant for _, mutant in mutants(text, seeds, KINDS))


def repair_trial(text, seeds, folder):
    """Of the mutants that keep their branches and that spirv-val rejects."""
    tally, results = Counter(), []
    for faults, mutant in mutants(text, seeds, EDGE_KEEPING):
        if not spirv_val(mutant):
            continue
        ran, result = rewrite("repair", mutant)
        tally.update(["broken", *["with several faults"] * (len(faults) > 1)])
        if result is None:
            tally.update(
                ["refused", *["refused, of merges alone"] * (set(faults) <= {"merge_moved", "merge_dropped"})]
            )
        elif spirv_val(result):
            tally["wrong"] += 1
        else:
            results.append(result)
            tally["proved least"] += ran.functions[0]["status"] == "optimal"
    original, *digests = buffers([text, *results], folder)
    assert original is not None
    tally.update(
        {original: "repaired", None: "valid, but lavapipe refuses it"}.get(each, "wrong") for each in digests
    )
    return tally
