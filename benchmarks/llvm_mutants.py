"""Is compare sound on LLVM? Execution is the judge.

`--keep` gets each pair with a false verdict, and each that differs but is undecided.
"""

from collections import Counter
from itertools import count

from benchmarks.measure import figure, percent
from tests.kit.llvm_mutants import PIPELINES, tally, trial

_PROGRAMS, _TRIES = 8, 16
_RELEASES = (19, 22)
_ABOUT_ALIASING = ("reorder", "hoist", "sink", "forward")


def _keep(cases, batch, folder):
    for index, case in enumerate(cases):
        is_wrong = case.outcome.verdict == "wrong"
        is_false_alarm = is_wrong and case.runs_alike and case.kind == "pass"
        is_overlooked = not is_wrong and not case.runs_alike
        if is_false_alarm or is_overlooked:
            stem = f"{batch}-{index}-{case.kind}-{case.outcome.verdict}"
            (folder / f"{stem}.before.ll").write_text(case.before)
            (folder / f"{stem}.after.ll").write_text(case.after)


def report_mutants(name, about_aliasing, different, alike):
    """The last two count the verdicts on the mutants that behave differently, and on the others."""
    figure(name, different.total() + alike.total(), column="Mutants", at_least=1)
    figure(name, about_aliasing, column="About aliasing")
    figure(name, different.total(), column="Behave differently")
    figure(name, different["proved"] + different["unchanged"], column="Of those, proved", at_most=0)
    figure(name, percent(different["wrong"], different.total()), "%", column="Of those, `wrong`", at_least=70)
    figure(
        name, percent(alike["proved"] + alike["unchanged"], alike.total()), "%", column="Of the rest, proved"
    )
    figure(name, percent(alike["wrong"], alike.total()), "%", column="Of the rest, `wrong`")


def llvm_mutants(job):
    verdicts = {"pass": Counter(), "different": Counter(), "alike": Counter()}
    kinds, programs = Counter(), 1 if job.is_smallest else _PROGRAMS
    for batch in count(job.first_seed):
        if kinds.total() >= job.size:
            break
        turn, pipeline = divmod(batch, len(PIPELINES))
        seeds = range(batch * programs, (batch + 1) * programs)
        cases = trial(seeds, PIPELINES[pipeline], _RELEASES[turn % len(_RELEASES)], _TRIES, job.folder)
        for (group, verdict), number in tally(cases).items():
            verdicts[group][verdict] += number
        kinds.update(case.kind for case in cases if case.kind != "pass")
        if job.keep:
            _keep(cases, batch, job.keep)
    report_mutants(
        "LLVM IR", sum(kinds[kind] for kind in _ABOUT_ALIASING), verdicts["different"], verdicts["alike"]
    )
    written = verdicts["pass"]
    figure("Functions as opt wrote them that are `wrong`", written["wrong"], of=written.total(), at_most=0)
    figure("Those that are `undecided`", written["undecided"], of=written.total())
