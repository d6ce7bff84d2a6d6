"""What `hunt` finds in real tools, and in declsched itself."""

import json
import shlex
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

import declsched
from benchmarks.measure import DECLSCHED, batches, figure, percent, run
from declsched.formats.workbench import workbench_for
from declsched.generators import families, programs
from declsched.hunting.trials import judge_all
from tests.kit import outside

FIVE_PASSES = (
    "--code-sink --loop-invariant-code-motion --merge-return --loop-unroll --eliminate-dead-branches".split()
)
MORE_PASSES = """-O --ccp --cfg-cleanup --merge-blocks --if-conversion --inline-entry-points-exhaustive --ssa-rewrite
--loop-unswitch --loop-peeling --loop-fission=1 --loop-unroll-partial=2 --eliminate-dead-code-aggressive""".split()
LLC = "llc-22 -mtriple=spirv-unknown-vulkan1.3-compute -filetype=obj {in} -o {out}"
SCHEDULER = shlex.join([sys.executable, "-S", str(outside.ROOT / "tests/kit/schedulers.py")])
FAULTS = {
    "A phi's use taken to be in its own block": "late phi-uses-in-its-block",
    "An overlooked block argument": "early forgets-arguments",
    "A diamond hung outside the one around it": "place ignores-nesting",
    "A loop merge left below a call": "inline loop-merge-stays-below",
}
_LAVAPIPE_SEEDS = 6
_TIMED_OUT = 124  # the status of `timeout`
_BATCH = 50
_QUIET_SEED = 2  # its first program gives no finding, which would take seconds to shrink


def _hunt(folder, format, commands, count, *options):
    """The report, and the CPU seconds that it took, those of the commands included."""
    arguments = ["--format", format, "--programs", count, "-o", folder, "--json", *options]
    for command in commands:
        arguments += ["--run", command]
    done = run(*DECLSCHED, "hunt", *arguments, statuses=(0, 1, 3))
    return json.loads(done.output), done.cpu_seconds


def _status(*command):
    return subprocess.run(list(map(str, command)), capture_output=True).returncode


def _is_confirmed(finding):
    """By spirv-val, by lavapipe, or by the end of the tool itself."""
    given = Path(finding["input"]).with_suffix(".spv")
    if given.exists() and outside.spirv_val(given.read_bytes()):
        return False
    if finding["kind"] == "invalid":
        return bool(outside.spirv_val(Path(finding["output"]).read_bytes()))
    if finding["kind"] == "wrong":
        runner = sys.executable, outside.shared("tools/run_compute.py"), given, finding["output"]
        return any(_status(*runner, "--seed", seed) == 1 for seed in range(_LAVAPIPE_SEEDS))
    status = _status("timeout", 10, given.with_name("again.sh"))
    return status == _TIMED_OUT if finding["kind"] == "hang" else status not in (0, 1)


def _report(name, report, seconds, least_signatures):
    findings, unconfirmed = report["findings"], 0
    for finding in findings:
        print(f"  {finding['command'].split()[1]}: {finding['kind']} [{finding['rule']}] {finding['detail']}")
        if not _is_confirmed(finding):
            print("    Nothing else confirms it.")
            unconfirmed += 1
    figure(name, report["programs"], column="Programs")
    figure(name, len(findings), "signatures", column="Found", at_least=least_signatures)
    figure(name, unconfirmed, column="Unconfirmed", at_most=0)
    if blocks := [finding["blocks"] for finding in findings]:
        figure(name, statistics.median(blocks), "blocks", column="Median case", at_most=7)
        figure(name, max(blocks), "blocks", column="Largest case")
    figure(name, seconds, "s", column="CPU time")


def hunt_passes(job):
    flags = job.cases(FIVE_PASSES + MORE_PASSES, smallest=1)
    commands = [f"spirv-opt {flag} {{in}} -o {{out}}" for flag in flags]
    report, seconds = _hunt(job.results("passes"), "spirv", commands, job.size, "--jobs", job.jobs)
    _report("spirv-opt", report, seconds, least_signatures=30)
    in_five = [finding for finding in report["findings"] if finding["command"].split()[1] in FIVE_PASSES]
    figure("Of those, in the five passes", len(in_five), "signatures", column="Found", at_least=10)


def hunt_llc(job):
    seed = _QUIET_SEED if job.is_smallest else 0
    report, seconds = _hunt(job.results("llc"), "llvm", [LLC], job.size, "--jobs", job.jobs, "--seed", seed)
    _report("llc 22 for Vulkan", report, seconds, least_signatures=1)


def hunt_copy(job):
    report, _ = _hunt(job.results("copy"), "spirv", ["cp {in} {out}"], job.size, "--jobs", job.jobs)
    figure("`cp`", report["programs"], column="Programs")
    figure("`cp`", len(report["findings"]), column="Found", at_most=0)


def hunt_known_faults(job):
    for number, name in enumerate(job.cases(FAULTS, smallest=1)):
        count, options = job.size, ()
        if FAULTS[name].startswith("place"):  # each of these programs has to be solved, too
            count, options = max(job.size // 5, 1), ("--unscheduled",)
        command = f"{SCHEDULER} {FAULTS[name]}"
        report, seconds = _hunt(job.folder / str(number), "json", [command], count, *options)
        blocks = [finding["blocks"] for finding in report["findings"]]
        assert blocks, f"{name} was not found"
        figure(name, min(blocks), "blocks", column="Smallest case", at_most=6)
        figure(name, max(blocks), "blocks", column="Largest case")
        figure(name, seconds, "s", column="CPU time to find and shrink", at_most=20)


def reduce(job):
    large, small = job.folder / "large.json", job.folder / "small.json"
    large.write_bytes(families.generate("loop-nests", job.size, 0))
    done = run(*DECLSCHED, "reduce", large, "--run", f"{SCHEDULER} late phi-uses-in-its-block", "-o", small)
    (before,) = json.loads(large.read_text())["functions"]
    (after,) = json.loads(small.read_text())["functions"]
    name = f"`reduce`, on {len(before['nodes'])} nodes in {len(before['blocks'])} blocks"
    figure(name, len(after["nodes"]), column="Nodes left", at_most=6)
    figure(name, len(after["blocks"]), column="Blocks left", at_most=4)
    figure(name, done.cpu_seconds, "s", column="CPU time", at_most=60)


def _our_results(format, is_unscheduled, numbers):
    """What each result is of, with the judgement on it."""
    series = programs.series(format, 0, None, is_unscheduled)
    tasks = [declsched.solve] if is_unscheduled else [declsched.solve, declsched.repair]
    for batch in batches(numbers, _BATCH):
        labels, pairs = [], []
        for number, program in zip(batch, programs.programs(series, batch), strict=True):
            sent = workbench_for(format).as_sent(program)
            for task in tasks:
                labels.append(f"{task.__name__}, {format} program {number}")
                pairs.append((sent, task(sent).to_bytes()))
        yield from zip(labels, judge_all(pairs), strict=True)


def hunt_ourselves(job):
    """As a hunt would, but in this process: starting declsched takes longer than solving such a program."""
    kinds = [("spirv", False), ("llvm", False), ("json", False), ("json", True)]
    numbers = range(max(job.size // len(kinds), 1))
    failures, scheduled = 0, Counter()
    for format, is_unscheduled in kinds:
        for label, judged in _our_results(format, is_unscheduled, numbers):
            failures += judged.fate == "failed"
            if not is_unscheduled:
                scheduled[judged.fate] += 1
            if judged.signature or judged.mishap:
                print(f"  {label}: {judged.signature or judged.mishap}")
    name = "`solve` and `repair`"
    figure(name, len(numbers) * len(kinds), column="Programs")
    figure(name, failures, column="Found", at_most=0)
    figure(
        name, percent(scheduled["passed"], scheduled.total()), "%", column="Proved, of those with a schedule"
    )
