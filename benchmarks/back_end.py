"""`compare` on Machine IR: what it proves of llc's own passes, and what it says of moves that change a program."""

import json
import re
import shlex
import shutil
import time
from collections import Counter, defaultdict
from itertools import product
from typing import NamedTuple

import declsched
from benchmarks.measure import DECLSCHED, figure, percent, run
from declsched.formats.mir.pipeline import CODE_MOTION, LIST_PASSES, LlcPipeline
from declsched.support.collector import collector_paused
from tests.kit import back_ends, mir, mir_moves
from tests.kit.outside import call

_GPU = "amdgpu"
_CPUS = ("x86-64", "aarch64", "riscv64", "thumb")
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
_GPU_FLAGS = "-O2 -fmath-errno"  # llc cannot select the sine of a double, but can call it
_GPU_ROOM, _SMALLEST_ROOM = 5000, 200  # IR instructions that a module is cut down to
# It runs llc, keeps what that prints under the name of the option that stopped it, and notes llc's own time.
_WRAPPER = """folder=$1; shift
printed=$folder/other
for word; do case $word in -stop-*) printed=$folder/$word;; esac; done
llc-22 -O2 "$@" > "$printed"; status=$?
cat "$printed"; times >> "$folder/times"; exit $status
"""
_TIME = re.compile(r"(\d+)m([\d.]+)s")


class _Build(NamedTuple):
    source: str
    target: str
    flags: str
    room: int | None = None
    passes: tuple[str, ...] = CODE_MOTION

    def __str__(self):
        return f"{self.source}.{self.target}{self.flags.replace(' ', '')}"


def _builds():
    """In the order in which they run. Every other one has debug information."""
    builds = [_Build("stb_small", _GPU, f"{_GPU_FLAGS} -g", _GPU_ROOM)]
    builds += [
        _Build(source, _GPU, _GPU_FLAGS, _GPU_ROOM, _SCHEDULERS[:2]) for source in ("stb_write", "stb_vorbis")
    ]
    rounds = [(source, "-O2", _CPUS) for source in ("containers", "stb_small", "algorithms", "stb_text")]
    rounds += [("stb_write", "-O2", _CPUS[::2]), ("stb_vorbis", "-O2", _CPUS[1::2])]
    rounds += [(source, "-Os", _CPUS) for source in ("containers", "algorithms", "stb_vorbis", "stb_write")]
    for turn, (source, level, targets) in enumerate(rounds):
        for place, target in enumerate(targets, turn):
            builds.append(_Build(source, target, f"{level} -g" if place % 2 else level))
    return builds


def llc_passes(job):
    """It takes builds until enough functions have changed. With `--keep`, a run that was cut short goes on where it was."""
    builds = job.cases(_builds())
    if job.is_smallest:
        builds = [_Build("stb_small", _CPUS[0], "-O2", _SMALLEST_ROOM, _SCHEDULERS[:1])]
    verdicts, totals, changed = defaultdict(Counter), defaultdict(Counter), 0
    for build in builds:
        saved = job.results(f"{build}.{job.first_seed}.json")
        if not saved.exists():
            saved.write_text(json.dumps(_judged(build, job)))
        result = json.loads(saved.read_text())
        totals[build.target].update(result["totals"])
        for name, tally in result["verdicts"].items():
            verdicts[name, build.target].update(tally)
            changed += sum(tally.values())
        if changed >= job.size:
            break
    _report_shares(verdicts, [*_CPUS, _GPU])
    for name, key, most in (("Our CPU time", "ours", 1), ("llc's CPU time", "llc", None)):
        for target in filter(totals.__contains__, [*_CPUS, _GPU]):
            value = 1000 * totals[target][key] / totals[target]["instructions"]
            figure(
                f"{name} for an instruction of a changed function", value, "ms", column=target, at_most=most
            )
    total = sum(verdicts.values(), Counter())
    figure("Changed functions", changed, at_least=job.size)
    figure("Changed functions that are called wrong", total["wrong"], of=changed, at_most=0)
    figure("Instructions in the changed functions", sum(tally["instructions"] for tally in totals.values()))
    figure("Functions that a pass left as they were", sum(tally["unchanged"] for tally in totals.values()))


def _judged(build, job):
    """Runs the whole command on one build. The store gets each pair in which a function is not proved."""
    folder, path = job.folder / str(build), job.store / f"{build}.ll"
    folder.mkdir()
    (folder / "llc.sh").write_text(_WRAPPER)
    whole = back_ends.module(build.source, build.target, job.folder, build.flags)
    path.write_bytes(back_ends.sample(whole, build.room, f"{job.first_seed} {build}"))
    command = ["compare", "--llc", shlex.join(["sh", str(folder / "llc.sh"), str(folder)]), path, "--json"]
    if build.passes != CODE_MOTION:
        command += [word for name in build.passes for word in ("--pass", name)]
    timing = run(*DECLSCHED, *command, "--jobs", 1, statuses=(0, 1, 3))
    llc_seconds = sum(
        60 * int(minutes) + float(rest) for minutes, rest in _TIME.findall((folder / "times").read_text())
    )
    totals = Counter(ours=timing.cpu_seconds - llc_seconds, llc=llc_seconds)
    verdicts, files = defaultdict(Counter), json.loads(timing.output)["files"]
    if any("pass" not in file or file.get("error") for file in files):
        raise RuntimeError(f"a pair of {build} could not be made or read: {timing.output[-2000:]}")
    for file, (spelling, before, after) in zip(files, _pairs(whole, build.passes, folder), strict=True):
        changed = [function for function in file["functions"] if function["verdict"] != "unchanged"]
        sizes = back_ends.sizes(after.read_bytes())
        totals["unchanged"] += len(file["functions"]) - len(changed)
        totals["instructions"] += sum(sizes[function["name"]] for function in changed)
        verdicts[file["pass"]].update(function["verdict"] for function in changed)
        if unproved := [function for function in changed if function["verdict"] != "proved"]:
            (job.store / f"{build}.{spelling}.unproved.json").write_text(json.dumps(unproved, indent=1))
            shutil.copy(before, job.store / f"{build}.{spelling}.before.mir")
            shutil.copy(after, job.store / f"{build}.{spelling}.after.mir")
    shutil.rmtree(folder)
    return {"verdicts": verdicts, "totals": totals}


def _pairs(module, names, folder):
    """For each run of such a pass, what the wrapper has kept. Of two options for one point, the later one served."""
    triple = re.search(rb"(?m)^target triple.*", module)[0]
    pipeline = LlcPipeline.listed_in(
        call("llc-22", "-O2", LIST_PASSES, "-o", "-", data=triple).stderr.decode()
    )
    for machine_pass in pipeline.machine_passes():
        if machine_pass.name in names:
            sides = []
            for stop in (pipeline.stop_before(machine_pass), pipeline.stop_after(machine_pass)):
                printed = [folder / option for option in stop.options if (folder / option).exists()]
                sides.append(max(printed, key=lambda path: path.stat().st_mtime_ns))
            yield machine_pass.spelling, *sides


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


def _many_loops(count):
    loops = (
        f"for (int i = 0; i < n; i++) {{ int x = a[i] * k[{at}];"
        f" if (b[i] > {at}) {{ b[i] = x ^ (s + {at}); use(s); }} s += a[i + {at}] * (n + {at}); }}"
        for at in range(count)
    )
    return f"void use(int); int f(int *a, int *b, const int *k, int n) {{ int s = 0; {' '.join(loops)} return s; }}"


def _one_block(count):
    stores = (f"out[{at}] = (a[{at * 37 % 199}] * b[{at * 61 % 197}]) ^ {at};" for at in range(4 * count))
    return f"void f(int *restrict out, const int *restrict a, const int *restrict b) {{ {' '.join(stores)} }}"


_SHAPES = (
    ("Many loops", _many_loops, "machine-scheduler"),
    ("Many loops", _many_loops, "machine-sink"),
    ("One block", _one_block, "machine-scheduler"),
)
_GROWTH = 8


def mir_scaling(job):
    """In this process, so that starting it does not flatter the large function."""
    _seconds_for_an_instruction(_one_block(2), "machine-scheduler")  # the imports, the table and the rules
    for shape, source, name in job.cases(_SHAPES, smallest=1):
        row = f"{shape}, `{name}`"
        small, _ = _seconds_for_an_instruction(source(job.size), name)
        large, count = _seconds_for_an_instruction(source(job.size * _GROWTH), name)
        figure(row, count, column="Instructions")
        figure(row, 1000 * large, "ms", column="For an instruction", at_most=1)
        figure(row, large / small, "times", column="Against an eighth of the size", at_most=1.5)


def _seconds_for_an_instruction(source, name):
    options = (
        f"{mir.TARGETS['aarch64']} -O2 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -S -emit-llvm"
    )
    module = call("clang-22", *options.split(), "-x", "c", "-o", "-", "-", data=source.encode()).stdout
    pair = [
        call("llc-22", "-O2", f"-stop-{side}={name}", "-o", "-", data=module).stdout
        for side in ("before", "after")
    ]
    start = time.process_time()
    with collector_paused():
        (function,) = declsched.compare(*pair).functions
    seconds, count = time.process_time() - start, back_ends.sizes(pair[1])["f"]
    if function.verdict != "proved":
        raise RuntimeError(f"{name} on {count} instructions is {function.verdict}")
    return seconds / count, count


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
