"""Is any verdict of compare false? The exact oracle is the judge: python -m benchmarks.exact [PAIRS]"""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from itertools import compress
from pathlib import Path
from unittest import mock

from benchmarks.measure import figure
from tests.kit.exact.refinement import Truth
from tests.kit.exact.trials import pair_of, shrunk, text, tried

_BATCH = 200
_MOST_KEPT = 40


def _batch(seeds, searches):
    """The count of each verdict with each ruling, the false verdicts by their seeds, and the CPU time."""
    start, counts, false = time.process_time(), Counter(), {}
    no_search = mock.patch("declsched.comparison.witness.search.Witnesses.__iter__", lambda _: iter(()))
    with nullcontext() if searches else no_search:
        trials = tried(list(map(pair_of, seeds)))
    for seed, trial in zip(seeds, trials, strict=True):
        counts[trial.verdict, trial.ruling and trial.ruling.truth] += 1
        if trial.is_false:
            false[seed] = trial
    return counts, false, time.process_time() - start


def _keep(folder, seed, trial):
    folder.mkdir(parents=True, exist_ok=True)
    suffix = ".spvasm" if trial.source.is_shader else ".ll"
    for side, program in (("before", trial.source), ("after", trial.target)):
        (folder / f"{trial.verdict}-{seed}.{side}{suffix}").write_text(
            f"{text([program])}; {trial.summary}\n"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=int, nargs="?", default=100_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument(
        "--searched",
        type=int,
        help="search for witnesses, which takes most of the time, only in so many pairs",
    )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--keep", type=Path, help=f"a folder for the first {_MOST_KEPT} false verdicts, shrunk"
    )
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.pairs)
    counts, seconds, false_count = Counter(), 0, 0
    starts = range(0, len(seeds), _BATCH)
    batches = [seeds[start : start + _BATCH] for start in starts]
    searches = [options.searched is None or start < options.searched for start in starts]
    searched = sum(map(len, compress(batches, searches)))
    with ProcessPoolExecutor(options.jobs) as pool:
        for more, false, spent in pool.map(_batch, batches, searches):
            counts, seconds = counts + more, seconds + spent
            for seed, trial in false.items():
                print(f"seed {seed}: {trial.summary}", flush=True)
                false_count += 1
                if options.keep and false_count <= _MOST_KEPT:
                    _keep(options.keep, seed, shrunk(trial))

    def among(*verdicts, truths=(*Truth, None)):
        return sum(counts[verdict, truth] for verdict in verdicts for truth in truths)

    figure("pairs", counts.total())
    figure("  per cent proved", 100 * among("proved") / counts.total(), at_least=100 / 3)
    figure("  in which a witness was searched for, if there was no proof", searched)
    figure("  wrong", among("wrong"))
    figure(
        "  proved or unchanged, though they differ",
        among("proved", "unchanged", truths=[Truth.DIFFERS]),
        at_most=0,
    )
    figure("  wrong, though the target refines the source", among("wrong", truths=[Truth.REFINES]), at_most=0)
    figure(
        "  proved, and followed only to the oracle's bounds",
        among("proved", "unchanged", truths=[Truth.OPEN]),
    )
    figure("  wrong, and not confirmed within those bounds", among("wrong", truths=[Truth.OPEN]))
    figure("CPU milliseconds a pair", 1000 * seconds / counts.total())
    sys.exit(1 if false_count else 0)


if __name__ == "__main__":
    main()
