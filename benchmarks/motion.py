"""What `--unpin` and `--clone` gain, and whether the results still do the same: python -m benchmarks.motion [PART...]

The parts are loops, stb, speed, programs, shaders and v8. They need valgrind and fonts-dejavu-core too. V8's traces are
built once, in the folder that DECLSCHED_SUITES names if it is set.
"""

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path
from statistics import geometric_mean

import declsched
from benchmarks.machine_code import WORKLOADS, measured
from benchmarks.measure import DECLSCHED, fastest, figure, in_temporary_folder
from benchmarks.suites import PROGRAMS, built, stb_command, stb_module
from tests.kit import llvm_trials
from tests.kit.llvm_trials import UNSCHEDULED, compiled, complaint, printed
from tests.kit.outside import SHARED, buffers, call, random_shader, spirv_val
from tests.kit.v8_trials import outside_complaint

_LICM = "-passes=function(loop-mssa(licm),sink)"
_SHADERS = 60


def opt(module, passes):
    return call("opt-19", "-S", passes, data=module).stdout


def moved(module):
    """The result of both options, and a count of the verdicts of `compare` on it."""
    result = declsched.solve(module, unpin=True, clone=True).to_bytes()
    return result, Counter(str(each.verdict) for each in declsched.compare(module, result).functions)


def show_proofs(name, verdicts):
    changed = verdicts.total() - verdicts["unchanged"]
    figure(f"{name}: changed functions", changed)
    figure("  of which compare does not prove", changed - verdicts["proved"], at_most=0)


def executed(module, folder, *flags):
    """What the program prints, and the instructions that each function of the module executes, with its callees."""
    names = re.findall(r"^define [^@]*@(\w+)", module.decode(), re.MULTILINE)
    call("llc-19", "-O2", "-relocation-model=pic", "-o", folder / "loops.s", data=module)
    sources = (folder / "loops.s", PROGRAMS / "loop_runs.c")
    call("clang-19", "-O1", *flags, *sources, "-lm", "-Wl,-z,now", "-o", folder / "run")
    counts = folder / "counts"
    done = call(
        "valgrind",
        "--tool=callgrind",
        "--compress-strings=no",
        f"--callgrind-out-file={counts}",
        folder / "run",
    )
    calls = dict(re.findall(r"^cfn=(\w+)\ncalls=1 .*\n\S+ (\d+)", counts.read_text(), re.MULTILINE))
    return done.stdout, {name: int(calls[name]) for name in names}


def loops(folder):
    """As the front end leaves them, and rotated as LLVM's own pipeline has them when licm runs."""
    sources = {PROGRAMS / "loops.c": (), SHARED / "faults/solve/invariants.c": ("-DINVARIANTS",)}
    for path, flags in ((path, flags) for path, flags in sources.items() if path.exists()):
        plain = compiled(path, f"{UNSCHEDULED} -fno-math-errno")
        for form, module in (
            ("plain", plain),
            ("rotated", opt(plain, "-passes=lower-expect,loop(loop-rotate)")),
        ):
            ours, verdicts = moved(module)
            versions = (module, opt(module, _LICM), ours)
            outputs, (given, theirs, counts) = zip(
                *(executed(each, folder, *flags) for each in versions), strict=True
            )
            assert len(set(outputs)) == 1
            show_proofs(f"{path.name}, {form}", verdicts)
            for name, count in counts.items():
                figure(
                    f"  {name}: {given[name]:,} -> {count:,}, over licm,sink",
                    count / theirs[name],
                    at_most=1.02,
                )


def stb(folder):
    for form in ("unscheduled", "O2"):
        module = stb_module(form)
        ours, verdicts = moved(module)
        assert not complaint(ours)
        show_proofs(f"stb, {form}", verdicts)
        runs = [measured(each, folder) for each in (module, opt(module, _LICM), ours)]
        assert runs[0][1] == runs[1][1] == runs[2][1]
        for name, (_, _, others) in (("the input", runs[0]), ("licm,sink", runs[1])):
            ratios = [count / other for count, other in zip(runs[2][2], others, strict=True)]
            figure(f"  executed instructions, per cent more than {name}", 100 * (geometric_mean(ratios) - 1))
            for ratio, workload in (each(zip(ratios, WORKLOADS, strict=True)) for each in (min, max)):
                figure(f"    in {workload}", 100 * (ratio - 1))


def speed(folder):
    (folder / "stb.ll").write_bytes(stb_module("O2"))
    clang = stb_command("O2", folder / "again.ll")
    solve = (*DECLSCHED, "solve", folder / "stb.ll", "--unpin", "--clone", "--json", "-o", folder / "out.ll")
    theirs, ours = fastest([clang, solve], rounds=2)
    statuses = Counter(each["status"] for each in json.loads(ours.output)["files"][0]["functions"])
    figure(
        f"stb: functions, of {statuses.total()}, that are not optimal",
        statuses.total() - statuses["optimal"],
        at_most=0,
    )
    figure("  solve with both options, over clang", ours.seconds / theirs.seconds, at_most=3)
    figure("  the same in CPU time", ours.cpu_seconds / theirs.cpu_seconds)


def programs(folder):
    verdicts = Counter()
    for name in ("guards.c", "hash.c", "throws.cpp", "tally.rs"):
        is_rust = name.endswith(".rs")
        for flags in ("-O", "-Copt-level=1") if is_rust else ("-O2", "-O2 -g", UNSCHEDULED):
            module = compiled(llvm_trials.PROGRAMS / name, flags)
            ours, found = moved(module)
            assert not complaint(ours) and printed(ours, folder, is_rust) == printed(module, folder, is_rust)
            verdicts += found
    show_proofs("C, C++ with exceptions, and Rust", verdicts)


def shaders(folder):
    verdicts, unlike = Counter(), 0
    for seed in range(_SHADERS):
        module = random_shader(seed, folder)
        ours, found = moved(module)
        assert not spirv_val(ours)
        before, after = buffers([module, ours], folder)
        verdicts, unlike = verdicts + found, unlike + (before is None or before != after)
    show_proofs(f"{_SHADERS} generated shaders", verdicts)
    figure("  shaders that lavapipe does not run the same", unlike, at_most=0)


def v8(folder):
    tally, ratios = Counter(), []
    for path in sorted(built("v8", Path(os.environ.get("DECLSCHED_SUITES", folder))).glob("*.json")):
        result = declsched.solve(path, clone=True)
        tally["rejected"] += outside_complaint(result.to_bytes(), folder) != ""
        tally.update(str(each.status) for each in result.functions)
        ratios += [each.cost["work"].after / each.cost["work"].before for each in result.functions]
    figure("V8's schedules", len(ratios))
    figure("  of which ours is optimal", tally["optimal"])
    figure("  that cost less than ours", sum(ratio > 1 for ratio in ratios), at_most=0)
    figure("  that cost more", sum(ratio < 1 for ratio in ratios))
    figure("  our work, per cent less", 100 * (1 - geometric_mean(ratios)))
    figure("  traces that the outside checker rejects", tally["rejected"], at_most=0)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (loops, stb, speed, programs, shaders, v8)}
    in_temporary_folder(*(parts[name] for name in sys.argv[1:] or parts))
