"""`verify` on Machine IR, beside LLVM's machine verifier: python -m benchmarks.mir_placement [MUTANTS A SETTING]"""

import sys
import time
from itertools import product

import declsched
from benchmarks.measure import figure
from declsched.formats.mir.reader import MirFile
from declsched.support.text import Source
from tests.kit.mir import STAGES, TARGETS, compiled, trial

BUILDS = ((22, "-O2 -g"), (19, "-O2"))
SETTINGS = [(target, stage, *build) for target, stage, build in product(TARGETS, STAGES, BUILDS)]


def measure_real_output():
    files = [compiled(*setting) for setting in SETTINGS]
    start, instructions = time.process_time(), 0
    for data in files:
        file = MirFile(Source(data))
        for index in range(len(file.texts)):
            instructions += sum(len(block.instructions) for block in file.function(index).blocks)
    milliseconds = 1000 * (time.process_time() - start) / instructions
    figure(
        f"reading {instructions:,} instructions: ms of CPU time for each", round(milliseconds, 3), at_most=0.1
    )
    verdicts = [function for data in files for function in declsched.verify(data).functions]
    faulted = [verdict for verdict in verdicts if verdict.status != "valid" or verdict.warnings]
    figure(f"{len(verdicts)} functions as llc prints them: not valid, or warned of", len(faulted), at_most=0)


def main(count=18):
    measure_real_output()
    tally, disputed = trial(SETTINGS, int(count), seed=2)  # the tests take seed 0
    for setting, complaint, verdict, _ in disputed:
        print(setting, complaint or "llc accepts it", verdict.violations)
    counts = f"{tally['valid']} valid and {tally['invalid']} invalid mutants"
    figure(f"{counts}: verdicts that differ", len(disputed), at_most=0)


if __name__ == "__main__":
    main(*sys.argv[1:])
