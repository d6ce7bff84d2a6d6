"""What `--unpin` and `--clone` gain, and whether the results still do the same."""

import re
from collections import Counter
from statistics import geometric_mean

import declsched
from benchmarks.machine_code import executed_stb, report_instructions
from benchmarks.measure import figure
from benchmarks.suites import PROGRAMS, STB_FORMS, stb_module, suite
from tests.kit import llvm_trials
from tests.kit.llvm_trials import UNSCHEDULED, compiled, complaint, printed
from tests.kit.outside import SHARED, call, random_shader, run_alike, spirv_val
from tests.kit.v8_trials import outside_complaint

_LICM = "function(loop-mssa(licm),sink)"
# Each file, with the flags for its driver, and whether it is rotated, as LLVM's own pipeline has it when licm runs.
_LOOPS = [
    (PROGRAMS / "loops.c", (), True),
    (PROGRAMS / "loops.c", (), False),
    (SHARED / "faults/solve/invariants.c", ("-DINVARIANTS",), True),
    (SHARED / "faults/solve/invariants.c", ("-DINVARIANTS",), False),
]
_BUILDS = [
    *(
        (name, flags)
        for name in ("guards.c", "hash.c", "throws.cpp")
        for flags in ("-O2", "-O2 -g", UNSCHEDULED)
    ),
    ("tally.rs", "-O"),
    ("tally.rs", "-Copt-level=1"),
]


def _opt(module, passes):
    return call("opt-19", "-S", f"-passes={passes}", data=module).stdout


def _moved(module, verdicts):
    """The result of both options. The verdicts of `compare` on it are counted."""
    result = declsched.solve(module, unpin=True, clone=True).to_bytes()
    verdicts.update(str(function.verdict) for function in declsched.compare(module, result).functions)
    return result


def _report_proofs(name, verdicts, differing):
    changed = verdicts.total() - verdicts["unchanged"]
    figure(name, differing, column="Invalid, or run differently", at_most=0)
    figure(name, verdicts["proved"], column="Changed functions that are proved", of=changed, at_least=changed)


def _executed_loops(module, flags, folder):
    """What the program prints, and the instructions that each function of the module executes, with its callees."""
    call("llc-19", "-O2", "-relocation-model=pic", "-o", folder / "loops.s", data=module)
    sources = (folder / "loops.s", PROGRAMS / "loop_runs.c")
    call("clang-19", "-O1", *flags, *sources, "-lm", "-Wl,-z,now", "-o", folder / "run")
    counts = folder / "counts"
    counting = ("--tool=callgrind", "--compress-strings=no", f"--callgrind-out-file={counts}")
    done = call("valgrind", *counting, folder / "run")
    calls = dict(re.findall(r"^cfn=(\w+)\ncalls=1 .*\n\S+ (\d+)", counts.read_text(), re.MULTILINE))
    names = re.findall(r"^define [^@]*@(\w+)", module.decode(), re.MULTILINE)
    return done.stdout, {name: int(calls[name]) for name in names}


def motion_loops(job):
    verdicts, differing = Counter(), 0
    for path, flags, is_rotated in _LOOPS[: job.size]:
        module = compiled(path, f"{UNSCHEDULED} -fno-math-errno")
        if is_rotated:
            module = _opt(module, "lower-expect,loop(loop-rotate)")
        expected, given = _executed_loops(module, flags, job.folder)
        _, theirs = _executed_loops(_opt(module, _LICM), flags, job.folder)
        output, ours = _executed_loops(_moved(module, verdicts), flags, job.folder)
        differing += output != expected
        savings = [100 * (1 - ours[loop] / given[loop]) for loop in ours]
        ratios = [ours[loop] / theirs[loop] for loop in ours]
        name = f"`{path.name}`, {'rotated' if is_rotated else 'not rotated'}"
        figure(name, min(savings), "%", column="Least saving")
        figure(name, max(savings), "%", column="Most")
        figure(name, min(ratios), "times", column="Over `licm,sink`, at best")
        figure(name, max(ratios), "times", column="At worst", at_most=1.02)
    _report_proofs("The loops", verdicts, differing)


def motion_stb(job):
    verdicts, invalid = Counter(), 0
    for form in job.cases(("O2", "unscheduled"), smallest=1):
        module = stb_module(form, job.size)
        result = _moved(module, verdicts)
        invalid += bool(complaint(result))
        ours = executed_stb(result, job.size, job.folder)
        for peer in job.cases(("the input", "`licm,sink`"), smallest=1):
            theirs = executed_stb(
                module if peer == "the input" else _opt(module, _LICM), job.size, job.folder
            )
            report_instructions(f"stb {STB_FORMS[form]}, against {peer}", ours, theirs)
    _report_proofs("stb", verdicts, invalid)


def motion_programs(job):
    verdicts, differing = Counter(), 0
    for name, flags in _BUILDS[: job.size]:
        is_rust = name.endswith(".rs")
        module = compiled(llvm_trials.PROGRAMS / name, flags)
        ours = _moved(module, verdicts)
        if complaint(ours) or printed(ours, job.folder, is_rust) != printed(module, job.folder, is_rust):
            differing += 1
    _report_proofs("C, C++ with exceptions and Rust", verdicts, differing)


def motion_shaders(job):
    verdicts, differing = Counter(), 0
    for seed in job.seeds:
        module = random_shader(seed, job.folder)
        ours = _moved(module, verdicts)
        if spirv_val(ours) or not run_alike([module, ours], job.folder):
            differing += 1
    _report_proofs("Generated shaders, on lavapipe", verdicts, differing)


def motion_v8(job):
    optimal, rejected, ratios = 0, 0, []
    for path in suite("V8", job):
        result = declsched.solve(path, clone=True)
        rejected += bool(outside_complaint(result.to_bytes(), job.folder))
        for function in result.functions:
            optimal += function.status == "optimal"
            ratios.append(function.cost["work"].after / function.cost["work"].before)
    figure("Graphs that are solved to `optimal`", optimal, of=len(ratios))
    figure("V8's schedule costs more `work`", sum(ratio < 1 for ratio in ratios))
    figure("V8's schedule costs less", sum(ratio > 1 for ratio in ratios), at_most=0)
    figure("Our saving, as a geometric mean", 100 * (1 - geometric_mean(ratios)), "%")
    figure("Traces that the outside checker rejects", rejected, at_most=0)
