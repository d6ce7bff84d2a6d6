"""Verdicts on random funclets and convergence tokens, beside LLVM 22's: python -m benchmarks.placements"""

from benchmarks.measure import figure
from tests.kit.llvm_placements import random_funclets, random_tokens, trial

SEEDS = range(40, 640)  # the tests take the first 40


def main():
    for name, make in (("convergence tokens", random_tokens), ("funclets", random_funclets)):
        tally, disputed = trial(make, SEEDS)
        counts = f"{tally['valid']} valid and {tally['invalid']} invalid functions"
        figure(f"{name}, {counts}: verdicts that differ", len(disputed), at_most=0)


if __name__ == "__main__":
    main()
