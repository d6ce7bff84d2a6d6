"""Is compare sound on LLVM? Execution is the judge: python -m benchmarks.llvm_mutants [MUTANTS [FIRST_SEED [DIR]]]

DIR gets each pair with a false verdict, and each that differs but is undecided.
"""

import sys
from collections import Counter
from itertools import count
from pathlib import Path

from benchmarks.measure import figure, in_temporary_folder
from tests.kit.llvm_mutants import PIPELINES, tally, trial

_PROGRAMS, _TRIES = 8, 16
_ABOUT_ALIASING = ("reorder", "hoist", "sink", "forward")


def mutants(folder):
    wanted, first = (int(each) for each in [*sys.argv[1:3], *["5000", "0"][len(sys.argv[1:3]) :]])
    total, kinds = Counter(), Counter()
    for batch in count(first):
        if kinds.total() >= wanted:
            break
        seeds = range(batch * _PROGRAMS, (batch + 1) * _PROGRAMS)
        cases = trial(
            seeds, PIPELINES[batch % len(PIPELINES)], (19, 22)[batch // len(PIPELINES) % 2], _TRIES, folder
        )
        total += tally(cases)
        kinds.update(case.kind for case in cases if case.kind != "pass")
        for index, case in enumerate(cases if sys.argv[3:] else ()):
            if (case.outcome.verdict != "wrong") != case.runs_alike and (
                case.kind == "pass" or not case.runs_alike
            ):
                stem = f"{batch}-{index}-{case.kind}-{case.outcome.verdict}"
                Path(sys.argv[3], f"{stem}.before.ll").write_text(case.before)
                Path(sys.argv[3], f"{stem}.after.ll").write_text(case.after)

    def among(group, *verdicts):
        return sum(
            number
            for (own, verdict), number in total.items()
            if own == group and verdict in (verdicts or [verdict])
        )

    figure("mutants of pass output", kinds.total())
    figure("  that move a memory access or forward a load", sum(kinds[kind] for kind in _ABOUT_ALIASING))
    figure("  that behave differently", among("different"))
    figure("    of which proved or unchanged", among("different", "proved", "unchanged"), at_most=0)
    figure("    per cent wrong", 100 * among("different", "wrong") / among("different"), at_least=70)
    figure("  that behave alike on the driver's inputs", among("alike"))
    figure("    per cent proved", 100 * among("alike", "proved", "unchanged") / among("alike"))
    figure(
        "    per cent wrong, on other inputs or by the letter", 100 * among("alike", "wrong") / among("alike")
    )
    figure("functions as the passes wrote them", among("pass"))
    figure("  of which wrong", among("pass", "wrong"), at_most=0)
    figure("  of which undecided", among("pass", "undecided"))


if __name__ == "__main__":
    in_temporary_folder(mutants)
