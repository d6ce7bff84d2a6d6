"""`compare` on Machine IR: what it proves of llc's own passes, and what it says of moves that change a program."""

import json
from collections import Counter, defaultdict
from itertools import product

from benchmarks.measure import DECLSCHED, figure, percent, run
from tests.kit import back_ends, mir_moves

_GPU = "amdgpu"
_TARGETS = ("x86-64", "aarch64", "riscv64", "thumb", _GPU)
_GPU_SOURCES = ("stb_small", "stb_write", "stb_vorbis")  # the others need exceptions or variable arguments
_SCHEDULERS = ("machine-scheduler", "postmisched", "post-RA-sched")
# The share of changed functions that has to be proved on a CPU. On the GPU only the schedulers have one.
_SHARES = {
    **dict.fromkeys(_SCHEDULERS, 98),
    **dict.fromkeys(("machine-sink", "postra-machine-sink", "machine-cse"), 95),
    **dict.fromkeys(("early-machinelicm", "machinelicm"), 90),
    "block-placement": 85,
    "lrshrink": None,
}
_GPU_SCHEDULERS_SHARE = 95


def llc_passes(job):
    targets = job.cases(_TARGETS, smallest=1)
    verdicts = defaultdict(Counter)  # by pass and target
    milliseconds, unchanged = {}, 0
    for target in targets:
        passes = ["--pass", "machine-scheduler"] if job.is_smallest else []
        command = "compare", "--llc", "llc-22 -O2", *_modules(job, target), *passes, "--json"
        timing = run(*DECLSCHED, *command, "--jobs", job.jobs, statuses=(0, 1, 3))
        (job.store / f"{target}.json").write_bytes(timing.output)
        instructions = 0
        for file in json.loads(timing.output)["files"]:
            changed = [function for function in file["functions"] if function.get("verdict") != "unchanged"]
            unchanged += len(file["functions"]) - len(changed)
            if "pass" not in file:
                raise RuntimeError(f"a pair could not be made: {file}")
            verdicts[file["pass"], target].update(function["verdict"] for function in changed)
            sizes = back_ends.sizes(file["path"], file["pass"]) if changed else {}
            instructions += sum(sizes[function["name"]] for function in changed)
        milliseconds[target] = 1000 * timing.cpu_seconds / instructions
    _report_shares(verdicts, targets)
    for target, value in milliseconds.items():
        figure("CPU time for an instruction of a changed function", value, "ms", column=target, at_most=1)
    total = sum(verdicts.values(), Counter())
    figure("Changed functions", total.total(), at_least=10_000 if job.size is None else None)
    figure("Changed functions that are called wrong", total["wrong"], of=total.total(), at_most=0)
    figure("Functions that a pass left as they were", unchanged)


def _modules(job, target):
    """Each source has debug information on every other target."""
    paths = []
    names = _GPU_SOURCES if target == _GPU else list(back_ends.SOURCES)
    for index, name in enumerate(names[:1] if job.is_smallest else names, _TARGETS.index(target)):
        whole = job.store / f"{name}.{target}.ll"
        if not whole.exists():
            whole.write_bytes(back_ends.module(name, target, job.folder, "-O2 -g" if index % 2 else "-O2"))
        paths.append(whole.with_suffix(".sample.ll"))
        paths[-1].write_bytes(
            back_ends.sample(whole.read_bytes(), job.size, f"{job.first_seed} {whole.name}")
        )
    return paths


def _report_shares(verdicts, targets):
    for name, share in _SHARES.items():
        for target in targets:
            if tally := verdicts[name, target]:
                figure(f"`{name}`", tally["proved"], column=target, of=tally.total())
        on_cpus = sum((verdicts[name, target] for target in targets if target != _GPU), Counter())
        gpu_share = _GPU_SCHEDULERS_SHARE if name in _SCHEDULERS else None
        for column, tally, least in (("CPUs", on_cpus, share), ("GPU", verdicts[name, _GPU], gpu_share)):
            if tally:
                figure(
                    f"`{name}`", percent(tally["proved"], tally.total()), "%", column=column, at_least=least
                )


def mir_mutants(job):
    settings = job.cases(list(product(mir_moves.TARGETS, mir_moves.STAGES)), smallest=1)
    verdicts, accesses = defaultdict(Counter), 0
    for setting, mutant, report, files in mir_moves.trial(settings, job.size, job.folder, job.first_seed):
        verdicts[mutant.kind][str(report.verdict)] += 1
        accesses += mutant.is_access
        if job.keep and report.verdict != "wrong":
            cause = report.warnings[0].message if report.warnings else ""
            print(*setting, mutant.name, mutant.original, mutant.kind, report.verdict, cause, sep="; ")
            for side, data in zip(("before", "after"), files(), strict=True):
                (job.keep / f"{'.'.join(setting)}.{mutant.name}.{side}.mir").write_bytes(data)
    for kind in mir_moves.SHARES:
        tally, name = verdicts[kind], f"Moved: {kind}"
        figure(name, tally.total(), column="Mutants")
        figure(name, tally["wrong"], column="Wrong")
        figure(name, tally["undecided"], column="Undecided")
        figure(name, tally["proved"] + tally["unchanged"], column="Proved", at_most=0)
    within = verdicts[mir_moves.OTHER] + verdicts[mir_moves.ACCESS]
    figure(
        "Mutants within a block that are called wrong",
        percent(within["wrong"], within.total()),
        "%",
        at_least=90,
    )
    figure("Mutants that move a memory access", accesses)
    figure("Mutants in all", sum(tally.total() for tally in verdicts.values()))
