"""Is any verdict of compare false? The exact oracle is the judge."""

import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from itertools import repeat
from unittest import mock

from benchmarks.measure import batches, figure, percent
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
    suffix = ".spvasm" if trial.source.is_shader else ".ll"
    for side, program in (("before", trial.source), ("after", trial.target)):
        (folder / f"{trial.verdict}-{seed}.{side}{suffix}").write_text(
            f"{text([program])}; {trial.summary}\n"
        )


def exact(job):
    _judge(job, searches=True)


def exact_proofs(job):
    """Without the search for witnesses, which takes most of the time."""
    _judge(job, searches=False)


def _judge(job, searches):
    counts, seconds, kept = Counter(), 0, 0
    with ProcessPoolExecutor(job.jobs) as pool:
        for more, false, spent in pool.map(_batch, batches(job.seeds, _BATCH), repeat(searches)):
            counts += more
            seconds += spent
            for seed, trial in false.items():
                print(f"seed {seed}: {trial.summary}", flush=True)
                if job.keep and kept < _MOST_KEPT:
                    _keep(job.keep, seed, shrunk(trial))
                    kept += 1

    def among(verdict):
        return sum(counts[verdict, truth] for truth in (*Truth, None))

    def accepted(truth):
        return counts["proved", truth] + counts["unchanged", truth]

    figure("Pairs" if searches else "Pairs, without a search for witnesses", counts.total())
    figure("Proved", percent(among("proved"), counts.total()), "%", at_least=33.3)
    figure("Proved or unchanged, though they differ", accepted(Truth.DIFFERS), at_most=0)
    figure("Proved or unchanged, and followed only to the oracle's bounds", accepted(Truth.OPEN))
    figure("`wrong`", among("wrong"))
    figure("`wrong`, though the target refines the source", counts["wrong", Truth.REFINES], at_most=0)
    figure("`wrong`, and not confirmed within the oracle's bounds", counts["wrong", Truth.OPEN])
    figure("CPU time for a pair", 1000 * seconds / counts.total(), "ms")
