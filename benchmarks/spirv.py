"""SPIR-V against spirv-val and lavapipe: python -m benchmarks.spirv

Needs SPIRV-Tools 2026.2, glslang, lavapipe and ../shared.
"""

from collections import Counter

from benchmarks.measure import figure, in_temporary_folder
from tests.kit.outside import disassemble, random_shader
from tests.kit.spirv_mutants import random_control_flow
from tests.kit.spirv_trials import mutant_verdict_trial, repair_trial, verdict_trial


def verdicts(folder):
    tally = Counter()
    for seed in range(21):
        tally.update(
            mutant_verdict_trial(
                disassemble(random_shader(seed, folder)), range(100 * seed, 100 * seed + 100)
            )
        )
    tally.update(verdict_trial(random_control_flow(seed, faults=3) for seed in range(1000)))
    figure("mutants and random control flow", tally["valid"] + tally["invalid"], at_least=2000)
    figure("  of which spirv-val accepts", tally["valid"])
    figure("  verdicts that differ from spirv-val's", tally["disagreed"], at_most=0)


def repairs(folder):
    tally = Counter()
    for seed in range(12):
        tally.update(
            repair_trial(disassemble(random_shader(seed, folder)), range(50 * seed, 50 * seed + 50), folder)
        )
    figure("broken mutants that keep their branches", tally["broken"])
    figure("  with several faults", tally["with several faults"])
    figure(
        "  per cent repaired, valid and writing the same buffer",
        100 * tally["repaired"] / tally["broken"],
        at_least=98,
    )
    figure("  per cent proved least", 100 * tally["proved least"] / tally["broken"])
    figure("  refused, with only merges moved or dropped", tally["refused, of merges alone"], at_most=0)
    figure("  valid, but lavapipe refuses it", tally["valid, but lavapipe refuses it"])
    figure("  repaired wrongly", tally["wrong"], at_most=0)


if __name__ == "__main__":
    in_temporary_folder(verdicts, repairs)
