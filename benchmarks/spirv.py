"""SPIR-V against spirv-val and lavapipe: python -m benchmarks.spirv [speed | verdicts | repairs]

Needs SPIRV-Tools 2026.2, glslang, lavapipe and ../shared.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.measure import DECLSCHED, fastest, figure
from tests.support.outside import assemble, disassemble, random_shader
from tests.support.spirv_mutants import mutate, random_control_flow
from tests.support.spirv_trials import mutant_verdict_trial, repair_trial, verdict_trial


def speed(folder):
    small, large, broken = (folder / f"{name}.spv" for name in ("small", "large", "broken"))
    small.write_bytes(random_shader(7, folder, size=430))
    large.write_bytes(random_shader(7, folder, size=4300))
    broken.write_bytes(assemble(mutate(disassemble(large.read_bytes()), 1, ["merge_dropped"])))
    out = ("-o", folder / "out.spv")
    commands = [("verify", small), ("verify", large), ("repair", broken, *out), ("solve", large, *out)]
    validator, tenth, verify, repair, solve = fastest(
        [("spirv-val", large), *((*DECLSCHED, *each) for each in commands)]
    )
    figure("50,000 instructions: verify over spirv-val", verify.seconds / validator.seconds, at_most=5)
    figure("50,000 instructions: verify over a tenth of the size", verify.seconds / tenth.seconds, at_most=13)
    figure(
        "50,000 instructions: repair of a dropped merge over verify",
        repair.seconds / verify.seconds,
        at_most=3,
    )
    figure("50,000 instructions: solve over spirv-val", solve.seconds / validator.seconds)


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
    for part in (speed, verdicts, repairs):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as name:
                part(Path(name))
